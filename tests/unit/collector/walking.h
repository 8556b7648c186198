/* walking.h: what the walker's tests share: its set-up, and libunwind as the reference. */
#pragma once

#define UNW_LOCAL_ONLY
#include <libunwind.h>
#include <signal.h>

#include "collector/unwind/walker.h"
#include "processor.h"
#include "tests/hosts/host.h"

enum {
    WALK_DEPTH = 256,
    WALK_MODULES = 64,
};

/* Innermost first, as frames. */
struct reference {
    uint64_t frames[WALK_DEPTH];
    size_t depth;
};

static inline struct region_header *attach_modules(void)
{
    static struct region_header header = {.module_count = 1};
    static struct region_module modules[WALK_MODULES];
    modules_attach(
        &(struct region){.header = &header, .modules = modules, .geometry.modules = WALK_MODULES});
    modules_scan();
    modules_own_number = FRAME_MARKER - 1; /* Here the walker shares a module with what it walks. */
    return &header;
}

static inline void walk_with_libunwind(ucontext_t *interrupted, struct reference *out)
{
    unw_cursor_t cursor;
    ucontext_t context = *interrupted;
    unw_init_local2(&cursor, (unw_context_t *)&context, UNW_INIT_SIGNAL_FRAME);
    bool is_exact = true;
    out->depth = 0;
    do {
        unw_word_t pc;
        unw_get_reg(&cursor, UNW_REG_IP, &pc);
        /* The trampoline's caller was interrupted, not calling. */
        bool is_trampoline = is_in_trampoline(pc);
        out->frames[out->depth++] = modules_frame(pc - !(is_exact || is_trampoline));
        is_exact = is_trampoline;
    } while (out->depth < WALK_DEPTH && unw_step(&cursor) > 0);
}

static inline bool stack_equals(struct stack stack, const struct reference *reference)
{
    bool is_equal = stack.depth == reference->depth;
    for (size_t index = 0; is_equal && index < stack.depth; index++)
        is_equal = stack.frames[stack.depth - 1 - index] == reference->frames[index];
    return is_equal;
}

/* sample.h: takes the stack and labels of the calling thread. Context: signal-safe. */
#pragma once

#include <errno.h>

#include "collector/ledger.h"
#include "collector/link.h"
#include "collector/locals.h"
#include "collector/protocol/control.h"
#include "collector/thread.h"
#include "collector/unwind/libunwind.h"

struct sample_scope {
    struct ledger_key key;
    uint64_t marker;
    int saved_errno;
    bool was_busy;
};

static inline bool sample_is_wanted(void)
{
    const struct region_header *header = storage_header();
    return header && !locals.is_ours && header->state < REGION_STOPPING &&
           control_is_recording(header);
}

/* Fills in `scope->key`, which lasts until sample_end(). Inlined, so that the frame whose registers
 * it takes is the caller's. */
[[gnu::always_inline]] static inline void sample_begin(struct sample_scope *scope,
                                                       enum region_entry_kind kind)
{
    scope->saved_errno = errno;
    scope->was_busy = locals_enter();
    struct thread *thread = scope->was_busy ? nullptr : thread_current();
    scope->key = (struct ledger_key){
        .kind = kind, .thread_name = thread_name(thread), .labels = thread_labels(locals.thread)};
    if (!thread) {
        scope->key.stack = ledger_marker_stack(MARKER_NO_STACK, &scope->marker);
    } else if (libunwind_is_loaded()) {
        scope->key.stack = libunwind_walk(&thread->walker, nullptr);
    } else {
        struct registers registers;
        registers_from_here(&registers);
        scope->key.stack = walker_walk(&thread->walker, &registers);
    }
}

static inline void sample_end(const struct sample_scope *scope)
{
    if (!scope->was_busy)
        link_maintain();
    locals_leave(scope->was_busy);
    errno = scope->saved_errno;
}

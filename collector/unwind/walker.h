/* walker.h: turns a thread's registers into its stack, without frame pointers.
 *
 * A walker remembers its last stack. A walk first checks, from the root, how much of that is still
 * in memory, and stops as soon as it reaches one of those frames: the rest is reused, hash
 * included. Context: signal-safe; one walker for each thread, which must not interrupt its own
 * walk. May change errno. */
#pragma once

#include "base/random.h"
#include "collector/protocol/frame.h"
#include "collector/unwind/modules.h"
#include "collector/unwind/step.h"

enum {
    WALKER_OWN_FRAMES = 16, /* Room for the collector's frames, which stacks leave out. */
    WALKER_CAPACITY = REGION_MAX_DEPTH + WALKER_OWN_FRAMES,
    WALKER_VIEWS = 4,
    STACK_HASH_FACTOR = 9,
};

/* Root first. A stack that does not reach its thread's entry point starts with MARKER_CUT. */
struct stack {
    const uint64_t *frames;
    uint32_t depth;
    bool is_cut;
    uint64_t hash;
};

/* A frame as the walk met it. */
struct walker_step {
    uintptr_t address; /* Within the instruction that was running or calling. */
    uintptr_t sp, fp;
    uint64_t frame;
    uint32_t rule;
    struct walker_marks {
        alignas(uint32_t) bool is_permanent; /* Aligned, so that one store sets all three. */
        bool is_plain; /* Its rule and words of the thread's own stack lead to its caller. */
        bool is_exact; /* It was interrupted, not calling. */
    } marks;
};

/* A frame of the last stack, with the hash and depth of that stack from its root to here. */
struct walker_memo {
    struct walker_step step;
    uint64_t hash;
    uint32_t depth;
    bool needs_fp; /* Whether this frame or a caller is found through the present frame pointer. */
};

/* The word of the stack that led from a memo to the one before it. Apart from the memos, so that
 * checking them all touches few cache lines. */
struct walker_link {
    uintptr_t place, return_address;
};

/* Private to this folder. */
struct walker {
    struct walker_step last_step; /* Where the last cut walk ended. */
    struct memory memory;
    uint32_t max_depth;
    uint32_t memo_count;
    uint32_t first_by_fp, first_unloadable; /* The outermost such memos, if below the count. */
    uint32_t poor_walks;                    /* How many in a row have reused little. */
    uint32_t next_view;
    bool has_unloadable_view;
    struct module_view views[WALKER_VIEWS];
    struct registers registers[2];
    struct row_machine machine;
    uint64_t frames[WALKER_CAPACITY];
    uint64_t tail_frames[WALKER_CAPACITY]; /* Filled from the end, which adjoins `steps`. */
    struct walker_step steps[WALKER_CAPACITY];
    struct walker_memo memos[WALKER_CAPACITY];
    struct walker_link links[WALKER_CAPACITY + 1]; /* From 1; the one at `memo_count` is broken. */
    void *addresses[WALKER_CAPACITY]; /* Room for the list that walker_adopt() takes. */
};

/* See memory_init() for `stack_top`. */
void walker_init(struct walker *walker, uintptr_t stack_top, uint32_t max_depth);

/* `registers` are those of an instruction about to run. The result lasts until the next walk. */
struct stack walker_walk(struct walker *walker, const struct registers *registers);

/* Whether the walk that gave `stack` was cut by nothing but the limit on depth. */
static inline bool walker_reached_root(const struct walker *walker, struct stack stack)
{
    return !stack.is_cut || stack.depth > walker->max_depth;
}

/* The same result from another unwinder's list: an exact address, then return addresses. */
struct stack walker_adopt(struct walker *walker, void *const *addresses, size_t count);

/* A polynomial in well-mixed frames, so that the slow multiplications do not wait for one another.
 * Mix the result once more before using a few of its bits. */
static inline uint64_t stack_hash_step(uint64_t hash, uint64_t frame)
{
    return hash * STACK_HASH_FACTOR +
           random_mix(frame ^ UINT64_C(0xe7037ed1a0b428db), UINT64_C(0x9e3779b97f4a7c15));
}

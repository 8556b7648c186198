/* heap.h: decides which allocations are sampled, and records them and their frees.
 * Context: allocator hooks; signal-safe. errno is left alone. */
#pragma once

#include <stdckdint.h>

#include "collector/live_set.h"
#include "collector/locals.h"

/* While sampling is off, a thread looks again after this many bytes. */
enum {
    HEAP_IDLE_COUNTDOWN = 64 * 1024
};

/* The mean gap for the calling thread, or 0 if it does not sample. */
uint64_t heap_interval(void);

/* All that an unsampled allocation pays. If it returns false, call heap_expire(). */
static inline bool heap_pass(size_t size)
{
    /* SIZE_MAX wraps round and passes, but no allocator has such a block to give. */
    uint64_t left;
    if (__builtin_expect(ckd_sub(&left, locals.countdown, size + 1), 0))
        return false;
    locals.countdown = left;
    return true;
}

/* Starts the next countdown, and samples the block if sampling is on. `block` may be NULL, for an
 * allocation that failed. Returns `block`. */
void *heap_expire(void *block, size_t size);

/* Call before the block is freed, and only if live_set_may_hold() it. */
void heap_forget(const void *block);

/* For a call that may fail to free the block: the first takes it out of the live set if it is
 * there, and the second then forgets it or puts it back. */
bool heap_suspend(const void *block, struct ledger_block *sample);
void heap_conclude(const void *block, const struct ledger_block *sample, bool is_freed);

/* Changes whenever a hook counts an allocation on this thread. A hook whose call led to another
 * hook, as operator new leads to malloc, sees the change and does not count it again. Nothing has
 * to be undone if the call throws. */
static inline uint64_t heap_progress(void)
{
    return locals.countdown + ((uint64_t)locals.expiries << 44);
}

/* Counts an allocation unless an inner hook has done so since `progress`. Returns `block`. */
static inline void *heap_count(void *block, size_t size, uint64_t progress)
{
    return heap_progress() != progress || heap_pass(size) ? block : heap_expire(block, size);
}

/* Makes the calling thread look at the settings at its next allocation. */
static inline void heap_restart(void)
{
    locals.countdown = 0;
    locals.heap_interval = 0;
    locals.reported_gap = (struct profcast_gap){};
}

/* The collector's own malloc, whichever one the loader chose for the program. */
void *hooks_malloc(size_t size);

/* counting.h: what the hooks of malloc and of an allocator's own calls have in common.
 * Context: allocator hooks. */
#pragma once

#include <stdckdint.h>

#include "collector/heap.h"

/* A product that overflows makes the call fail, so it never stands for a block. */
static inline size_t product(size_t count, size_t size)
{
    size_t total;
    return ckd_mul(&total, count, size) ? SIZE_MAX : total;
}

/* Resizing counts as a free and an allocation of the whole new size. A sampled block leaves the
 * live set before the call and goes back if the call fails. */
struct resize {
    struct ledger_block sample;
    bool is_sampled;
    uint64_t progress;
};

static inline void begin_resize(struct resize *resize, const void *block)
{
    resize->is_sampled = live_set_may_hold(block) && heap_suspend(block, &resize->sample);
    resize->progress = heap_progress();
}

static inline void *end_resize(const struct resize *resize, uintptr_t old, void *block, size_t size)
{
    if (resize->is_sampled)
        heap_conclude((const void *)old, &resize->sample, block || !size);
    return heap_count(block, size, resize->progress);
}

/* live_set.h: the sampled blocks that have not been freed, by address.
 *
 * Lock-free and re-entrant. A full set thins itself without bias. Context: signal-safe. May change
 * errno. */
#pragma once

#include "collector/ledger.h"
#include "collector/unwind/machine.h"

enum {
    LIVE_FILTER_BITS = 18,
    LIVE_FILTER_SIZE = 1 << LIVE_FILTER_BITS,
    LIVE_FILTER_FOLDED_SIZE = 1 << 14,
    LIVE_FILTER_FACTOR = 523,
    LIVE_FILTER_COUNT_BITS = 4,
    LIVE_FILTER_COUNT_LIMIT = (1 << LIVE_FILTER_COUNT_BITS) - 1,
    /* This many addresses in a row map to no counters but those of the first and the last. */
    LIVE_FILTER_RUN = (1 << (32 - LIVE_FILTER_BITS)) / LIVE_FILTER_FACTOR + 1,
};

/* Set in the address of a block that an allocator reported. The filter ignores it. */
static constexpr uint64_t LIVE_SET_REPORTED = UINT64_C(1) << (MACHINE_POINTER_TAG != 0 ? 55 : 61);

/* A block is known by its address without any tag. */
static inline uint64_t live_set_key(const void *address)
{
    return (uintptr_t)address & ~MACHINE_POINTER_TAG;
}

/* How many sampled blocks map to each counter. A counter that reaches its limit stays there. The
 * counts are kept twice: in full from index 0 up, as sums of live_filter_share(), and folded into
 * the indices below 0, which fit the first-level cache. */
typedef _Atomic uint8_t live_counter;
[[gnu::visibility("hidden")]]
extern live_counter live_filter[LIVE_FILTER_FOLDED_SIZE + LIVE_FILTER_SIZE];

/* LIVE_FILTER_FOLD until so many blocks are live that the folded counts say little, and then 0. */
[[gnu::visibility("hidden")]] extern _Atomic intptr_t live_filter_first_look;
#define LIVE_FILTER_FOLD (-(intptr_t)LIVE_FILTER_FOLDED_SIZE)

/* The factor is small, so that neighbouring blocks share a cache line of the filter, as they do of
 * the heap. It is odd, to spread large blocks, whose low bits are all alike. */
static inline uint32_t live_filter_hash(const void *address)
{
    return (uint32_t)(uintptr_t)address * LIVE_FILTER_FACTOR;
}

static inline live_counter *live_filter_at(const void *address, intptr_t fold)
{
    uint32_t index = live_filter_hash(address) >> (32 - LIVE_FILTER_BITS);
    return live_filter + LIVE_FILTER_FOLDED_SIZE + (index | fold);
}

/* What a block adds to its full counter: one to the count, and above that the hash's next bits. A
 * counter of one block can then turn away nearly all other addresses. */
static inline uint8_t live_filter_share(const void *address)
{
    uint32_t next_bits = live_filter_hash(address) << LIVE_FILTER_BITS >> 24;
    return (uint8_t)(next_bits & ~(uint32_t)LIVE_FILTER_COUNT_LIMIT) + 1;
}

/* The first look is all that most frees of an unsampled block pay. */
static inline bool live_set_may_hold(const void *address)
{
    intptr_t fold = atomic_load_explicit(&live_filter_first_look, memory_order_relaxed);
    if (__builtin_expect(!atomic_load_explicit(live_filter_at(address, fold), memory_order_relaxed),
                         1))
        return false;
    uint8_t sum = atomic_load_explicit(live_filter_at(address, 0), memory_order_relaxed);
    return sum == live_filter_share(address) || (sum & LIVE_FILTER_COUNT_LIMIT) > 1;
}

/* Makes live_set_may_hold() true for this address from now on. */
void live_set_flag(const void *address);

/* Keeps a block that the ledger has charged, or else removes it from the ledger. */
void live_set_put(const void *address, struct ledger_block block);

/* Returns false if the address was not sampled. The block is still charged in the ledger. */
bool live_set_take(const void *address, struct ledger_block *block);

/* Calls `visit` for every address in the range that is in the set, and perhaps for others. */
void live_set_visit_range(const void *start, size_t size, void (*visit)(const void *));

/* Carries every block over from the parent's ledger. Context: a forked child's only thread. */
void live_set_inherit(const struct region *parent);

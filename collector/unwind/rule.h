/* rule.h: a row of an unwind table in 32 bits, for the plain frames that make up nearly all code,
 * and the process-wide cache of such rules.
 *
 * The cache is keyed by frame, so by module and not by where it is loaded: dlclose invalidates
 * nothing. A slot is one word, so threads and handlers share it without a lock.
 * Context: signal-safe. */
#pragma once

#include <stdatomic.h>

#include "collector/protocol/frame.h"
#include "collector/unwind/row.h"

enum rule_kind {
    RULE_UNCACHED,
    /* These two are plain: the CFA is that register plus rule_cfa_offset(), and the return address
     * is at rule_return_place(). rule_fp_place() is that same word unless rule_restores_fp(). */
    RULE_FROM_SP,
    RULE_FROM_FP,
    RULE_OUTERMOST,
    RULE_GENERAL, /* Needs the whole row. */
    RULE_NO_TABLE,
    RULE_IN_LINK, /* As RULE_FROM_SP, but the return address is still in the link register. */
};

enum {
    RULE_SETS = 4096, /* The smallest page, so that loading a module keeps an address's set. */
    RULE_WAYS = 2,
    /* A plain rule reads only between this far below its register and the CFA. */
    RULE_REACH = 128,
};

static inline enum rule_kind rule_kind(uint32_t rule)
{
    return rule & ((1 << RULE_KIND_BITS) - 1);
}

/* A slot has a tag above a rule. The first way has the newer rule of each set. */
[[gnu::visibility("hidden")]] extern _Atomic uint64_t rule_cache[RULE_WAYS][RULE_SETS];

/* Both come from the address after the frame's, which is what a walk reads from the stack. */
static inline size_t rule_set(uint64_t return_address)
{
    return return_address % RULE_SETS;
}

/* The set gives the offset's low bits, so the sum tells the module too. An offset beyond a module's
 * first 4 GiB, or before its start, matches no slot. */
static inline uint64_t rule_tag(uint32_t module, uint64_t return_offset)
{
    return return_offset + module;
}

/* Where code is aligned, bits of the tag spread the rules over the sets that no address reaches. */
static inline _Atomic uint64_t *rule_slot(int way, size_t set, uint64_t tag)
{
    return &rule_cache[way][set ^ tag / RULE_SETS % MACHINE_CODE_ALIGNMENT];
}

/* Gives RULE_UNCACHED on a miss. */
static inline uint32_t rule_find(size_t set, uint64_t tag)
{
    uint64_t slot = atomic_load_explicit(rule_slot(0, set, tag), memory_order_relaxed);
    if (__builtin_expect(slot >> 32 == tag, 1))
        return (uint32_t)slot;
    slot = atomic_load_explicit(rule_slot(1, set, tag), memory_order_relaxed);
    return slot >> 32 == tag ? (uint32_t)slot : RULE_UNCACHED;
}

/* For a row whose CFA is the stack or frame pointer plus an offset. Gives RULE_GENERAL if the rest
 * does not fit. Each processor has its own. */
uint32_t rule_pack(const struct row *row);

/* Reads the image's tables for `address`, and caches the rule under `frame`. */
uint32_t rule_learn(struct row_machine *machine, const struct image *image, uintptr_t address,
                    uint64_t frame);

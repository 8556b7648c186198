/* ledger.h: charges samples to the region's entries.
 *
 * Lock-free and re-entrant. Two threads that meet a new stack at once may each make an entry for
 * it, and the engine sums them. Context: signal-safe. */
#pragma once

#include <sys/types.h>

#include "collector/storage.h"
#include "collector/unwind/walker.h"

[[gnu::visibility("hidden")]] extern const char ledger_no_name[REGION_NAME_SIZE];

struct ledger_key {
    enum region_entry_kind kind;
    struct stack stack;
    uint64_t routine;
    const char *thread_name;              /* REGION_NAME_SIZE bytes. */
    struct label_text labels, own_labels; /* The thread's, and the sampler's. */
};

/* What a sampled block stands for, in units of 2^-REGION_FRACTION_BITS. */
struct ledger_block {
    uint64_t objects, bytes;
    uint32_t entry;
    uint32_t entry_hash; /* Lets a forked child see that its parent has since reused the entry. */
};

/* Makes the entries that always exist. Context: before the region is published. */
void ledger_init(const struct region *region);

/* A stack of one marker frame, kept in `frame`. */
struct stack ledger_marker_stack(enum frame_marker marker, uint64_t *frame);

/* These do nothing in a process without a region. */

/* Charges time, which is signed for a correction. `count` is in units of 2^-REGION_FRACTION_BITS.
 */
void ledger_add(const struct ledger_key *key, uint64_t count, uint64_t nanoseconds);

/* For a stack that is charged again and again. The first gives 0 without a region, which the last
 * accepts. */
uint32_t ledger_pin(const struct ledger_key *key);
void ledger_add_to_pinned(uint32_t index, uint64_t nanoseconds);
void ledger_unpin(uint32_t index);

/* Add a sample to the timeline, if there is one. The second is for the wall sampler alone, which
 * gives the CLOCK_BOOTTIME at which it knows that the thread was there. */
void ledger_add_event(const struct ledger_key *key, pid_t thread);
void ledger_add_event_at(uint32_t pinned, pid_t thread, uint64_t time_ns);

/* Charges an allocation and fills in where. Returns false without a region. */
bool ledger_add_block(const struct ledger_key *key, struct ledger_block *block);

void ledger_remove_block(const struct ledger_block *block);

/* Changes what a live block stands for, without counting an allocation. */
void ledger_reweigh_block(struct ledger_block *block, uint64_t objects, uint64_t bytes);

/* Carries a block of the parent's over to a forked child. Context: the child's only thread. */
void ledger_inherit_block(const struct region *parent, struct ledger_block *block);

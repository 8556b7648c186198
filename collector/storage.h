/* storage.h: makes and holds this process's region. Context: signal-safe, except where stated. */
#pragma once

#include "collector/protocol/region.h"

enum {
    STORAGE_INDEX_SLOTS = 4 * REGION_MAX_ENTRIES
};

/* The kernel zeroes this in any forked child, so one that skipped the fork handlers finds no
 * region and leaves its parent's alone. */
struct storage {
    struct region region;
    alignas(64) _Atomic uint32_t index[STORAGE_INDEX_SLOTS]; /* The ledger's. */
};

[[gnu::visibility("hidden")]] extern struct storage *storage;

/* NULL when this process has no region. */
static inline struct region_header *storage_header(void)
{
    /* Acquire pairs with storage_publish(): the rest of the view is then seen too. */
    return storage ? __atomic_load_n(&storage->region.header, __ATOMIC_ACQUIRE) : nullptr;
}

/* Whether there is a region and this is not a vfork child, which shares its parent's memory. */
bool storage_is_ours(void);

/* Makes an empty region that is not yet in use. Returns 0 or a negative errno. A process that is
 * new from fork or exec has no mlockall in force yet, and is spared the system calls for that. */
int storage_create(struct region *region, bool is_new_process);

/* Makes `region` the one that storage_header() gives. */
void storage_publish(const struct region *region);

/* From now on the process has no region, though the memory stays mapped for those in mid-sample. */
void storage_withdraw(void);

/* A descriptor of the region, still owned here, or -1. If the host has closed ours, a process with
 * one thread moves the region to a new file. */
int storage_descriptor(void);

/* Closes the descriptor, for a process that will never have to register again. */
void storage_close_descriptor(void);

/* What a forked child holds of its parent's region until storage_release(). The parent looks alive
 * to its engine until then, so a tree has no gap between a parent's exit and its child's start. */
struct storage_inheritance {
    struct region region;
    int descriptor;
};
struct storage_inheritance storage_inherit(void);
void storage_release(const struct storage_inheritance *inheritance);

void storage_notice(enum region_notice notice);

static inline void storage_count(struct region_header *header, enum region_counter counter)
{
    atomic_fetch_add_explicit(&header->counters[counter], 1, memory_order_relaxed);
}

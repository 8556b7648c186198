/* budget.h: shares out the memory cap, and the scratch space that stands in for memory.
 *
 * Tables are admitted once and stay for as long as their module is open, so that no name depends
 * on what else was looked up. Caches are rebuilt from the tables and can go at any time. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum budget_use {
    BUDGET_NAMES,   /* Tables without which functions have no names. */
    BUDGET_DETAIL,  /* Tables that can be done without. These leave room for the former. */
    BUDGET_SCRATCH, /* Bytes in scratch files. */
};

struct budget {
    size_t max_memory;
    uint64_t max_scratch;
    char *scratch_dir;
    /* Frees the tables of one file that no module uses, or returns false. */
    bool (*release_idle)(struct budget *budget);
    /* The rest is private. */
    size_t tables, headroom;
    uint64_t scratch;
};

/* Returns 0, or -EFBIG if there is no room. */
int budget_take(struct budget *budget, enum budget_use use, uint64_t size);
void budget_return(struct budget *budget, enum budget_use use, uint64_t size);

/* Sets aside, for good, the memory that one passing job needs. Jobs run one at a time and so share
 * it. Returns 0 or -EFBIG. */
int budget_keep_headroom(struct budget *budget, uint64_t size);

/* What all caches together may hold: an eighth to a quarter of the cap. */
size_t budget_for_caches(const struct budget *budget);

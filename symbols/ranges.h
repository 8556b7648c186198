/* ranges.h: finds which of many address ranges hold an address. Ranges may nest or coincide.
 *
 * Add, sort, then search. A zeroed struct is an empty table. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "symbols/budget.h"

struct range {
    uint64_t start;
    uint32_t size;
    uint32_t value;
};

struct ranges {
    struct range *items;
    size_t count;
    struct budget *budget; /* Pays for the table if set; set it before the first add. */
    /* The rest is private. */
    size_t capacity;
    uint32_t longest;
};

/* Ignores a range that is empty or longer than 4 GiB. Returns 0, -ENOMEM or -EFBIG. */
int ranges_add(struct ranges *ranges, uint64_t start, uint64_t size, uint32_t value);

/* Also gives back spare capacity. */
void ranges_sort(struct ranges *ranges);

/* The range that holds `address` and starts last; of several, the one with the least value. NULL
 * when there is none. */
const struct range *ranges_find(const struct ranges *ranges, uint64_t address);

/* The next by value that holds `address` and starts where `previous` does, or NULL. */
const struct range *ranges_find_alias(const struct ranges *ranges, uint64_t address,
                                      const struct range *previous);

size_t ranges_memory(const struct ranges *ranges);

/* Leaves an empty table. */
void ranges_clear(struct ranges *ranges);

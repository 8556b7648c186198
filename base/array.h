/* array.h: growth and order for plain arrays. Context: ordinary thread. */
#pragma once

#include <stddef.h>

#define ARRAY_LENGTH(array) (sizeof(array) / sizeof((array)[0]))

/* Makes the malloc'ed array `items` hold at least `needed` items, keeping its contents, and
 * updates the size_t `capacity`. Gives 0, or -ENOMEM with both left as they were. */
#define ARRAY_RESERVE(items, capacity, needed) \
    ((needed) <= (capacity)                    \
         ? 0                                   \
         : array_grow(&(items), &(capacity), (needed), sizeof(typeof(*(items)))))

int array_grow(void *items_address, size_t *capacity, size_t needed, size_t item_size);

/* Orders uint64_t items, for qsort() and its kin. */
int array_compare_words(const void *left_item, const void *right_item);

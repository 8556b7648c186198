#include "symbols/ranges.h"

#include <errno.h>
#include <stdlib.h>

static int resize(struct ranges *ranges, size_t capacity)
{
    size_t old_size = ranges_memory(ranges), size = capacity * sizeof *ranges->items;
    if (ranges->budget && size > old_size &&
        budget_take(ranges->budget, BUDGET_NAMES, size - old_size))
        return -EFBIG;

    struct range *items = realloc(ranges->items, size);
    if (items) {
        ranges->items = items;
        ranges->capacity = capacity;
    }
    if (ranges->budget)
        budget_return(ranges->budget, BUDGET_NAMES,
                      (size > old_size ? size : old_size) - ranges_memory(ranges));
    return items ? 0 : -ENOMEM;
}

int ranges_add(struct ranges *ranges, uint64_t start, uint64_t size, uint32_t value)
{
    if (!size || size > UINT32_MAX)
        return 0;
    if (ranges->count == ranges->capacity) {
        /* Small steps, so that a table which fits the budget is not refused for its spare room. */
        int err = resize(ranges, ranges->capacity + ranges->capacity / 4 + 16);
        if (err)
            return err;
    }
    ranges->items[ranges->count++] = (struct range){start, (uint32_t)size, value};
    if (size > ranges->longest)
        ranges->longest = (uint32_t)size;
    return 0;
}

/* Searches run backwards, so the least value goes last. */
static int compare_ranges(const void *left_item, const void *right_item)
{
    const struct range *left = left_item, *right = right_item;
    if (left->start != right->start)
        return left->start < right->start ? -1 : 1;
    return (left->value < right->value) - (left->value > right->value);
}

void ranges_sort(struct ranges *ranges)
{
    if (!ranges->count)
        return;
    (void)resize(ranges, ranges->count); /* Failing leaves it roomy, which does no harm. */
    qsort(ranges->items, ranges->count, sizeof *ranges->items, compare_ranges);
}

static size_t count_starting_by(const struct ranges *ranges, uint64_t address)
{
    size_t low = 0, high = ranges->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (ranges->items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct range *ranges_find(const struct ranges *ranges, uint64_t address)
{
    size_t index = count_starting_by(ranges, address);
    while (index--) {
        const struct range *range = &ranges->items[index];
        if (address - range->start < range->size)
            return range;
        if (address - range->start >= ranges->longest)
            break;
    }
    return nullptr;
}

const struct range *ranges_find_alias(const struct ranges *ranges, uint64_t address,
                                      const struct range *previous)
{
    for (const struct range *range = previous;
         range > ranges->items && (--range)->start == previous->start;) {
        if (address - range->start < range->size)
            return range;
    }
    return nullptr;
}

size_t ranges_memory(const struct ranges *ranges)
{
    return ranges->capacity * sizeof *ranges->items;
}

void ranges_clear(struct ranges *ranges)
{
    if (ranges->budget)
        budget_return(ranges->budget, BUDGET_NAMES, ranges_memory(ranges));
    free(ranges->items);
    *ranges = (struct ranges){};
}

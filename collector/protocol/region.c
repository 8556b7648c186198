#include "collector/protocol/region.h"

#include <errno.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

size_t region_size(struct region_geometry geometry)
{
    return REGION_HEADER_SIZE + geometry.modules * sizeof(struct region_module) +
           geometry.entries * sizeof(struct region_entry) +
           geometry.cells * sizeof(struct region_cell);
}

struct region region_view(void *base, struct region_geometry geometry)
{
    struct region region = {.header = base, .geometry = geometry};
    region.modules = (struct region_module *)((char *)base + REGION_HEADER_SIZE);
    region.entries = (struct region_entry *)(region.modules + geometry.modules);
    region.cells = (struct region_cell *)(region.entries + geometry.entries);
    return region;
}

void *region_map_unlocked(int file, size_t size)
{
    void *start = mmap(nullptr, REGION_HEADER_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (start == MAP_FAILED)
        return start;
    munlock(start, REGION_HEADER_SIZE);
    void *whole = mremap(start, REGION_HEADER_SIZE, size, MREMAP_MAYMOVE);
    if (whole == MAP_FAILED)
        munmap(start, REGION_HEADER_SIZE);
    return whole;
}

/* Entries and cells have one size and both begin with their `next` field. */
static _Atomic uint32_t *link_of(void *items, uint32_t index)
{
    return (_Atomic uint32_t *)((char *)items + index * sizeof(struct region_cell));
}

static uint64_t next_head(uint64_t head, uint32_t index)
{
    return ((head >> 32) + 1) << 32 | index;
}

/* A fault runs through cold kernel code, and costs ten times the rest of a sample. So fresh items
 * get their pages in runs, which double up to a limit. If the kernel declines, they just fault. */
static void fill_pages_from(void *items, uint32_t index, uint32_t capacity)
{
    enum {
        SHORTEST_RUN = 64,
        LONGEST_RUN = 512
    };
    uint32_t run = index < LONGEST_RUN ? index : LONGEST_RUN;
    if (run < SHORTEST_RUN || index & (run - 1) || index + run > capacity)
        return;
    int saved_errno = errno;
    char *start = (char *)link_of(items, index);
    size_t into_page = (uintptr_t)start % getauxval(AT_PAGESZ);
    madvise(start - into_page, into_page + run * sizeof(struct region_cell), MADV_POPULATE_WRITE);
    errno = saved_errno;
}

static uint32_t pool_take(struct region_pool *pool, void *items, uint32_t capacity)
{
    /* Acquire pairs with the release in pool_give(). */
    uint64_t head = atomic_load_explicit(&pool->free_head, memory_order_acquire);
    while ((uint32_t)head && (uint32_t)head < capacity) {
        uint32_t next = atomic_load_explicit(link_of(items, (uint32_t)head), memory_order_relaxed);
        if (atomic_compare_exchange_weak(&pool->free_head, &head, next_head(head, next)))
            return (uint32_t)head;
    }
    uint32_t used = atomic_load_explicit(&pool->used, memory_order_relaxed);
    while (used < capacity) {
        if (atomic_compare_exchange_weak(&pool->used, &used, used + 1)) {
            fill_pages_from(items, used, capacity);
            return used;
        }
    }
    return 0;
}

/* Gives back a chain that is already linked from `first` to `last`. */
static void pool_give(struct region_pool *pool, void *items, uint32_t first, uint32_t last)
{
    /* Bounded, because the other side could keep changing the head on purpose. */
    enum {
        MAX_ATTEMPTS = 1000
    };
    uint64_t head = atomic_load_explicit(&pool->free_head, memory_order_relaxed);
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        atomic_store_explicit(link_of(items, last), (uint32_t)head, memory_order_relaxed);
        if (atomic_compare_exchange_strong(&pool->free_head, &head, next_head(head, first)))
            return;
    }
}

uint32_t region_take_entry(const struct region *region)
{
    return pool_take(&region->header->entry_pool, region->entries, region->geometry.entries);
}

uint32_t region_take_cell(const struct region *region)
{
    return pool_take(&region->header->cell_pool, region->cells, region->geometry.cells);
}

static uint32_t follow(const struct region *region, const _Atomic uint32_t *link)
{
    uint32_t cell = atomic_load_explicit(link, memory_order_relaxed);
    return cell < region->geometry.cells ? cell : 0;
}

void region_free_entry(const struct region *region, uint32_t index, size_t cell_count)
{
    uint32_t first = cell_count ? follow(region, &region->entries[index].next) : 0;
    uint32_t last = first;
    for (size_t seen = 1; last && seen < cell_count; seen++)
        last = follow(region, &region->cells[last].next);
    if (last)
        pool_give(&region->header->cell_pool, region->cells, first, last);
    pool_give(&region->header->entry_pool, region->entries, index, index);
}

struct region_extent region_read_stack(const struct region *region,
                                       const struct region_entry *entry, uint64_t *words)
{
    /* Read once: the checks must hold. */
    const volatile struct region_entry *shared = entry;
    struct region_extent extent = {shared->depth, shared->label_words};
    if (extent.depth > REGION_MAX_DEPTH || extent.label_words > LABELS_MAX_WORDS)
        return (struct region_extent){};
    const _Atomic uint32_t *link = &entry->next;
    for (size_t left = extent.depth + extent.label_words; left;) {
        uint32_t cell = follow(region, link);
        if (!cell)
            return (struct region_extent){};
        size_t count = left < REGION_CELL_FRAMES ? left : REGION_CELL_FRAMES;
        words = mempcpy(words, region->cells[cell].frames, count * sizeof *words);
        left -= count;
        link = &region->cells[cell].next;
    }
    return extent;
}

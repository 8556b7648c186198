/* custom.c: the C API through which arenas, pools and collectors report their blocks.
 *
 * Such blocks have addresses of their own in the live set, because an arena's first block lies at
 * the address of the chunk that holds it. */
#include "collector/heap.h"
#include "collector/include/profcast.h"
#include "collector/next.h"
#include "collector/poisson.h"
#include "collector/sample.h"

static const struct profcast_watcher *_Atomic watcher;

/* An upper bound, so that releasing a range costs nothing while no reported block is sampled. */
static _Atomic size_t sampled_count;

static const void *key_of(const void *block)
{
    return (const void *)((uintptr_t)block | LIVE_SET_REPORTED);
}

EXPORT void profcast_watch_blocks(const struct profcast_watcher *new_watcher)
{
    watcher = new_watcher;
}

EXPORT void *profcast_malloc_unsampled(size_t size)
{
    /* Through the hook, so that it is the allocator that free() will reach. */
    uint64_t countdown = locals.countdown;
    next_resolved();
    locals.countdown = UINT64_MAX;
    void *(*volatile allocate)(size_t) = malloc;
    void *block = allocate(size);
    locals.countdown = countdown;
    return block;
}

static void tell_death(const void *key)
{
    sampled_count--;
    const struct profcast_watcher *told = watcher;
    if (told && told->died)
        told->died(told->context, (void *)(live_set_key(key) & ~LIVE_SET_REPORTED));
}

static void forget(const void *key)
{
    struct ledger_block sample;
    if (heap_suspend(key, &sample)) {
        heap_conclude(key, &sample, true);
        tell_death(key);
    }
}

EXPORT void profcast_report_free(const void *block)
{
    if (live_set_may_hold(block))
        forget(key_of(block));
}

EXPORT void profcast_report_move(const void *block, const void *destination)
{
    struct ledger_block sample;
    if (!live_set_may_hold(block) || !heap_suspend(key_of(block), &sample))
        return;
    profcast_report_free(destination);
    heap_conclude(key_of(destination), &sample, false);
}

EXPORT void profcast_report_release(const void *start, size_t size)
{
    if (sampled_count)
        live_set_visit_range(key_of(start), size, forget);
}

[[gnu::noinline]] static void record(const void *block, size_t size, const char *type,
                                     uint64_t interval)
{
    if (!block || !sample_is_wanted())
        return;
    profcast_report_free(block);
    char label[LABELS_OWN_SIZE] = "type";
    size_t type_size = type ? strnlen(type, sizeof label - sizeof "type" - 1) : 0;
    struct sample_scope scope;
    sample_begin(&scope, ENTRY_HEAP);
    if (type_size) {
        memcpy(label + sizeof "type", type, type_size);
        scope.key.own_labels = (struct label_text){label, sizeof "type" + type_size + 1};
    }
    /* A gap here is in plain bytes, without the one that poisson.h adds to each block. */
    uint64_t objects = poisson_weigh(size - 1, interval).objects;
    struct ledger_block sample = {.objects = objects, .bytes = objects * size};
    bool is_recorded = ledger_add_block(&scope.key, &sample);
    if (is_recorded) {
        sampled_count++;
        live_set_put(key_of(block), sample);
    }
    sample_end(&scope);

    const struct profcast_watcher *told = watcher;
    if (is_recorded && told && told->sampled)
        told->sampled(told->context, (void *)live_set_key(block), size);
}

static void renew(struct profcast_gap *gap)
{
    struct region_header *header = storage_header();
    if (header && !(header->abilities & REGION_REPORTS_BLOCKS))
        header->abilities |= REGION_REPORTS_BLOCKS;
    gap->interval = heap_interval();
    gap->bytes = gap->interval ? poisson_gap(gap->interval, locals_random()) : HEAP_IDLE_COUNTDOWN;
}

EXPORT void profcast_cross_gap(struct profcast_gap *gap, const void *block, size_t size,
                               const char *type)
{
    if (!gap->interval) {
        /* That gap was no draw, so this block has yet to meet one. */
        renew(gap);
        if (size <= gap->bytes) {
            gap->bytes -= size;
            return;
        }
    }
    uint64_t interval = poisson_clamp(gap->interval);
    renew(gap);
    if (interval && size)
        record(block, size, type, interval);
}

EXPORT void profcast_report_alloc(const void *block, size_t size, const char *type)
{
    struct profcast_gap *gap = &locals.reported_gap;
    if (size <= gap->bytes)
        gap->bytes -= size;
    else
        profcast_cross_gap(gap, block, size, type);
}

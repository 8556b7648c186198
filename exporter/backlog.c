#include "exporter/backlog.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/log.h"
#include "pprof/compress.h"

/* The coarsest that merging and thinning may make a series, and where the passes start. */
static constexpr int64_t MAX_SPAN_NS = 300 * NS_PER_SECOND;
static constexpr int64_t FIRST_SPAN_NS = MAX_SPAN_NS / 512;

void backlog_init(struct backlog *backlog, uint64_t max_memory, struct spool *spool,
                  struct tally *tally, const char *place)
{
    *backlog =
        (struct backlog){.spool = spool, .tally = tally, .place = place, .max_memory = max_memory};
    TAILQ_INIT(&backlog->items);
}

/* Adds the item's costs to the totals, or with a `sign` of -1 takes them off. */
static void account(struct backlog *backlog, const struct backlog_item *item, int sign)
{
    int64_t memory = sign * (int64_t)(sizeof *item + (item->data ? item->entry.size : 0));
    int64_t disk = item->data ? 0 : sign * (int64_t)spool_cost(item->entry.size);
    backlog->memory += memory;
    backlog->disk += disk;
    backlog->unspooled_count += item->data ? sign : 0;
    tally_add(backlog->tally, TALLY_MEMORY_BYTES, memory);
    tally_add(backlog->tally, TALLY_SPOOL_BYTES, disk);
    tally_add(backlog->tally, TALLY_SPOOLED, item->data ? 0 : sign);
}

/* Links a copy of `model` after `previous`, or first if that is NULL. */
static struct backlog_item *insert(struct backlog *backlog, struct backlog_item *previous,
                                   struct backlog_item model)
{
    struct backlog_item *item = malloc(sizeof *item);
    if (!item) {
        free(model.data);
        return nullptr;
    }
    *item = model;
    if (previous)
        TAILQ_INSERT_AFTER(&backlog->items, previous, item, link);
    else
        TAILQ_INSERT_HEAD(&backlog->items, item, link);
    account(backlog, item, 1);
    tally_add(backlog->tally, TALLY_WAITING, 1);
    return item;
}

static void forget(struct backlog *backlog, struct backlog_item *item)
{
    TAILQ_REMOVE(&backlog->items, item, link);
    account(backlog, item, -1);
    tally_add(backlog->tally, TALLY_WAITING, -1);
    free(item->data);
    free(item);
}

static void discard(struct backlog *backlog, struct backlog_item *item)
{
    if (!item->data)
        spool_remove(backlog->spool, &item->entry);
    forget(backlog, item);
}

void backlog_remove(struct backlog *backlog, struct backlog_item *item, enum tally_row fate)
{
    tally_add(backlog->tally, fate, 1);
    discard(backlog, item);
}

void backlog_clear(struct backlog *backlog)
{
    for (struct backlog_item *item = TAILQ_FIRST(&backlog->items), *next; item; item = next) {
        next = TAILQ_NEXT(item, link);
        forget(backlog, item);
    }
}

void backlog_add(struct backlog *backlog, const struct parcel_summary *summary, struct bytes parcel)
{
    struct backlog_item model = {.entry = {.summary = *summary, .size = parcel.size},
                                 .data = parcel.data};
    if (!insert(backlog, TAILQ_LAST(&backlog->items, backlog_items), model))
        tally_add(backlog->tally, TALLY_DROPPED, 1);
}

void backlog_move_all(struct backlog *from, struct backlog *to)
{
    TAILQ_CONCAT(&to->items, &from->items, link);
    to->memory += from->memory;
    to->unspooled_count += from->unspooled_count;
    from->memory = from->unspooled_count = 0;
}

static void insert_by_time(void *context, const struct spool_entry *entry)
{
    struct backlog *backlog = context;
    struct backlog_item *previous = TAILQ_LAST(&backlog->items, backlog_items);
    while (previous && previous->entry.summary.time_ns > entry->summary.time_ns)
        previous = TAILQ_PREV(previous, backlog_items, link);
    struct backlog_item model = {.entry = *entry, .is_frozen = entry->was_attempted};
    if (insert(backlog, previous, model))
        tally_add(backlog->tally, TALLY_REPLAYED, 1);
}

void backlog_adopt(struct backlog *backlog)
{
    if (backlog->spool)
        spool_adopt(backlog->spool, insert_by_time, backlog);
}

int backlog_read(struct backlog *backlog, struct backlog_item *item, struct bytes *bytes,
                 struct parcel *parcel)
{
    *bytes = (struct bytes){};
    int err = item->data ? compress_pack(COMPRESS_NONE, item->data, item->entry.size, bytes)
                         : spool_read(backlog->spool, &item->entry, bytes);
    if (err == -ENOMEM || err == -EMFILE || err == -ENFILE)
        return err;
    if (!err && !parcel_open(*bytes, parcel) && parcel->kind == item->entry.summary.kind)
        return 0;

    free(bytes->data);
    *bytes = (struct bytes){};
    if (!item->data)
        spool_set_aside(backlog->spool, &item->entry);
    backlog_remove(backlog, item, TALLY_DAMAGED);
    return -EBADMSG;
}

uint64_t backlog_flight_allowance(const struct backlog *backlog)
{
    uint64_t disk = backlog->spool ? spool_share(backlog->spool) : UINT64_MAX;
    return MIN(backlog->max_memory, disk) / 3;
}

void backlog_mark_attempted(struct backlog *backlog, struct backlog_item *item)
{
    item->is_frozen = true;
    if (item->data)
        item->entry.was_attempted = true;
    else if (!item->entry.was_attempted)
        spool_mark_attempted(backlog->spool, &item->entry);
}

/* Returns false if the disk refuses. A parcel too large for the spool just stays in memory. */
static bool move_to_spool(struct backlog *backlog, struct backlog_item *item)
{
    if (!backlog->spool || !item->data ||
        spool_cost(item->entry.size) > spool_share(backlog->spool))
        return true;
    if (spool_write(backlog->spool, &item->entry, (struct bytes){item->data, item->entry.size}))
        return false;
    account(backlog, item, -1);
    free(item->data);
    item->data = nullptr;
    account(backlog, item, 1);
    return true;
}

static bool disk_is_over(const struct backlog *backlog)
{
    return backlog->spool && backlog->disk > spool_share(backlog->spool);
}

static bool is_over(const struct backlog *backlog)
{
    return backlog->memory > backlog->max_memory || disk_is_over(backlog);
}

static int64_t end_ns(const struct backlog_item *item)
{
    return item->entry.summary.time_ns + item->entry.summary.duration_ns;
}

/* The item that follows in the same stream, unless it is too far away to matter. */
static struct backlog_item *successor(struct backlog_item *item)
{
    const struct parcel_summary *own = &item->entry.summary;
    while ((item = TAILQ_NEXT(item, link))) {
        const struct parcel_summary *other = &item->entry.summary;
        if (other->stream == own->stream) /* Time runs backwards when the clock is set. */
            return other->time_ns >= own->time_ns && other->first_serial > own->last_serial
                       ? item
                       : nullptr;
        if (other->time_ns - own->time_ns > 2 * MAX_SPAN_NS)
            break;
    }
    return nullptr;
}

/* Gives the item that takes the place of both, or NULL. A damaged one is removed. */
static struct backlog_item *merge(struct backlog *backlog, struct backlog_item *earlier,
                                  struct backlog_item *later)
{
    struct bytes earlier_bytes = {}, later_bytes = {}, sum;
    struct parcel earlier_parcel, later_parcel;
    int err = backlog_read(backlog, earlier, &earlier_bytes, &earlier_parcel);
    if (!err)
        err = backlog_read(backlog, later, &later_bytes, &later_parcel);
    if (!err && (err = parcel_merge(&earlier_parcel, &later_parcel, &sum)))
        earlier->is_frozen = true; /* Or every pass would end at this pair. */
    free(earlier_bytes.data);
    free(later_bytes.data);
    if (err)
        return nullptr;

    struct parcel_summary summary = earlier->entry.summary;
    summary.last_serial = later->entry.summary.last_serial;
    summary.duration_ns = end_ns(later) - summary.time_ns;
    struct backlog_item model = {.entry = {.summary = summary, .size = sum.size}, .data = sum.data};
    struct backlog_item *merged = insert(backlog, earlier, model);
    if (!merged)
        return nullptr;
    bool is_safe = move_to_spool(backlog, merged);
    discard(backlog, earlier);
    backlog_remove(backlog, later, TALLY_MERGED);
    if (!is_safe)
        move_to_spool(backlog, merged); /* A full disk may have room now. */
    return merged;
}

/* Makes the stream coarser at `item`, up to `span_ns`. Gives the next item to look at, or NULL to
 * end the pass. */
static struct backlog_item *coarsen(struct backlog *backlog, struct backlog_item *item,
                                    int64_t span_ns)
{
    const struct parcel_summary *summary = &item->entry.summary;
    struct backlog_item *next = summary->kind == PROFILE_KILLED ? nullptr : successor(item);
    if (!next)
        return TAILQ_NEXT(item, link);

    if (!profile_kind_info(summary->kind)->is_snapshot) {
        if (!item->is_frozen && !next->is_frozen && end_ns(next) - summary->time_ns <= span_ns)
            item = merge(backlog, item, next);
    } else if (summary->kind == PROFILE_PEAK) {
        struct backlog_item *after = TAILQ_NEXT(item, link);
        if (!item->is_in_flight)
            backlog_remove(backlog, item, TALLY_THINNED);
        return after;
    } else {
        struct backlog_item *third = successor(next);
        if (third && !next->is_in_flight &&
            third->entry.summary.time_ns - summary->time_ns <= span_ns)
            backlog_remove(backlog, next, TALLY_THINNED);
    }
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it misses that removing `next` relinked `item`.
    return item ? TAILQ_NEXT(item, link) : nullptr;
}

/* The oldest item whose loss would help, with `killed` profiles last. The newest is never chosen,
 * so that one profile above the cap still gets through. */
static struct backlog_item *choose_victim(struct backlog *backlog)
{
    bool frees_disk = disk_is_over(backlog);
    struct backlog_item *item, *victim = nullptr;
    int best = -1;
    TAILQ_FOREACH (item, &backlog->items, link) {
        if (item->is_in_flight || !TAILQ_NEXT(item, link) || (frees_disk && item->data))
            continue;
        bool helps_most = frees_disk || item->data || !backlog->unspooled_count;
        int rank = 2 * (item->entry.summary.kind != PROFILE_KILLED) + helps_most;
        if (rank > best) {
            best = rank;
            victim = item;
        }
        if (rank == 3)
            break;
    }
    return victim;
}

void backlog_settle(struct backlog *backlog)
{
    struct backlog_item *item = TAILQ_LAST(&backlog->items, backlog_items);
    while (item && backlog->spool && backlog->unspooled_count && move_to_spool(backlog, item))
        item = TAILQ_PREV(item, backlog_items, link);

    /* Short spans go first, so that resolution falls evenly over the whole outage. */
    for (int64_t span_ns = FIRST_SPAN_NS; span_ns <= MAX_SPAN_NS; span_ns *= 2) {
        for (item = TAILQ_FIRST(&backlog->items); item && is_over(backlog);)
            item = coarsen(backlog, item, span_ns);
    }

    while (is_over(backlog) && (item = choose_victim(backlog))) {
        if (throttle_allows(&backlog->drops))
            log_message("the profiles waiting for %s have reached %s, so the oldest are being "
                        "dropped",
                        backlog->place,
                        disk_is_over(backlog) ? "spool.max_size" : "queue.max_size");
        backlog_remove(backlog, item, TALLY_DROPPED);
    }
}

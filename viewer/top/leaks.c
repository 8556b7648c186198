#include "viewer/top/leaks.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/clock.h"
#include "viewer/moment.h"
#include "viewer/printable.h"
#include "viewer/top/growth.h"
#include "viewer/units.h"

static constexpr double MINUTE_NS = 60 * NS_PER_SECOND;
static constexpr double HOUR_NS = 60 * MINUTE_NS;

/* What all the lives say of one stack. */
struct verdict {
    uint32_t stack;
    size_t growing_lives, steady_lives;
    size_t growing_snapshots, steady_snapshots;
    double highest_growing_bytes, highest_steady_bytes;
    /* Of the latest life in which it grew. `span_ns` is 0 if the snapshots have no times. */
    double gained_bytes, last_bytes, span_ns;
    int64_t last_ns;
};

/* A point of the current life, in a list of its stack's. */
struct link {
    uint32_t next; /* Plus one; 0 ends the list. */
    uint32_t place;
    float bytes;
};

struct inquiry {
    const struct levels *levels;
    struct verdict *verdicts;
    size_t life_count, rival_count;
    /* For the current life. */
    uint32_t *heads, *present;
    struct link *links;
    double *values;
    size_t present_count, link_capacity, value_capacity;
};

/* The observations that are judged, of the life that has `*length`; 0 if they are too few. A
 * program that frees everything as it exits has still grown until then. */
static size_t judged_length(const struct levels *levels, size_t first, size_t *length)
{
    *length = levels_life_length(levels, first);
    if (*length < GROWTH_MIN_SNAPSHOTS)
        return 0;
    return *length -
           (*length > GROWTH_MIN_SNAPSHOTS && levels->observations[first + *length - 1].is_at_exit);
}

static int link_points(struct inquiry *inquiry, const struct levels_observation *life, size_t count)
{
    uint32_t used = 0;
    for (uint32_t place = 0; place < count; place++) {
        size_t needed = used + life[place].point_count;
        if (needed >= UINT32_MAX || ARRAY_RESERVE(inquiry->links, inquiry->link_capacity, needed))
            return -ENOMEM;
        for (const struct levels_point *point = life[place].points; used < needed; point++) {
            uint32_t *head = &inquiry->heads[point->stack];
            if (!*head)
                inquiry->present[inquiry->present_count++] = point->stack;
            inquiry->links[used++] = (struct link){*head, place, point->bytes};
            *head = used;
        }
    }
    return 0;
}

/* False for a stack that is too rarely there to be growing, whose series would cost more time than
 * its points did. */
static bool fill_series(struct inquiry *inquiry, uint32_t stack, size_t count)
{
    size_t point_count = 0;
    for (uint32_t next = inquiry->heads[stack]; next; next = inquiry->links[next - 1].next)
        point_count++;
    if (point_count < count / 8)
        return false;
    for (size_t place = 0; place < count; place++)
        inquiry->values[place] = 0;
    for (uint32_t next = inquiry->heads[stack]; next; next = inquiry->links[next - 1].next)
        inquiry->values[inquiry->links[next - 1].place] += inquiry->links[next - 1].bytes;
    return true;
}

static void judge_stack(struct inquiry *inquiry, uint32_t stack,
                        const struct levels_observation *life, size_t count)
{
    const struct levels_stack *sums = &inquiry->levels->sums[stack];
    const struct levels_observation *last = &life[count - 1];
    struct growth growth = growth_judge(&(struct growth_series){
        .bytes = inquiry->values,
        .count = count,
        .interval_bytes = fmax(life->interval_bytes, last->interval_bytes),
        .block_bytes = sums->blocks > 0 ? sums->bytes / sums->blocks : 1,
        .rival_count = inquiry->rival_count,
        .scratch = inquiry->values + count,
    });
    struct verdict *verdict = &inquiry->verdicts[stack];
    if (!growth.keeps_growing) {
        verdict->steady_lives++;
        verdict->steady_snapshots += count;
        verdict->highest_steady_bytes = fmax(verdict->highest_steady_bytes, growth.level_bytes);
        return;
    }
    verdict->growing_snapshots += count;
    verdict->highest_growing_bytes = fmax(verdict->highest_growing_bytes, growth.level_bytes);
    if (verdict->growing_lives++ && last->time_ns < verdict->last_ns)
        return;
    verdict->stack = stack;
    verdict->gained_bytes = growth.bytes_per_snapshot * (double)(count - 1 - growth.first);
    verdict->last_bytes = inquiry->values[count - 1];
    verdict->last_ns = last->time_ns;
    verdict->span_ns =
        life[growth.first].time_ns ? (double)last->time_ns - (double)life[growth.first].time_ns : 0;
}

static int judge_life(struct inquiry *inquiry, const struct levels_observation *life, size_t count)
{
    if (ARRAY_RESERVE(inquiry->values, inquiry->value_capacity, 2 * count) ||
        link_points(inquiry, life, count))
        return -ENOMEM;
    while (inquiry->present_count) {
        uint32_t stack = inquiry->present[--inquiry->present_count];
        if (fill_series(inquiry, stack, count))
            judge_stack(inquiry, stack, life, count);
        inquiry->heads[stack] = 0;
    }
    inquiry->life_count++;
    return 0;
}

/* The series that could raise a false alarm: those with a few samples at the end of a life. */
static size_t count_rivals(const struct levels *levels)
{
    size_t rivals = 0;
    for (size_t first = 0, length; first < levels->observation_count; first += length) {
        size_t count = judged_length(levels, first, &length);
        const struct levels_observation *last = &levels->observations[first + count - !!count];
        for (size_t index = 0; count && index < last->point_count; index++)
            rivals += last->points[index].bytes >= 4 * last->interval_bytes;
    }
    return rivals ? rivals : 1;
}

/* A process that held as much without growing shows that the others were only warming up, unless
 * growth is what most of the snapshots show. */
static bool is_leak(const struct verdict *verdict)
{
    return verdict->growing_lives &&
           (verdict->highest_growing_bytes > verdict->highest_steady_bytes ||
            verdict->growing_snapshots > verdict->steady_snapshots);
}

static double speed_of(const struct verdict *verdict)
{
    return verdict->gained_bytes / (verdict->span_ns > 0 ? verdict->span_ns : HOUR_NS);
}

static int compare_verdicts(const void *left_verdict, const void *right_verdict)
{
    const struct verdict *left = left_verdict, *right = right_verdict;
    if (speed_of(left) != speed_of(right))
        return speed_of(left) > speed_of(right) ? -1 : 1;
    return left->stack < right->stack ? -1 : 1;
}

static void print_verdict(const struct verdict *verdict)
{
    bool is_long = verdict->span_ns >= HOUR_NS;
    if (verdict->span_ns > 0) {
        struct text *time = TEXT_BUFFER(32);
        moment_format(verdict->last_ns, time);
        printf("+%s per %s for %s, to %s at %s UTC",
               UNITS(speed_of(verdict) * (is_long ? HOUR_NS : MINUTE_NS), "bytes"),
               is_long ? "hour" : "minute", UNITS(verdict->span_ns, "nanoseconds"),
               UNITS(verdict->last_bytes, "bytes"), time->data);
    } else {
        printf("+%s, to %s", UNITS(verdict->gained_bytes, "bytes"),
               UNITS(verdict->last_bytes, "bytes"));
    }
    size_t lives = verdict->growing_lives + verdict->steady_lives;
    if (lives > 1)
        printf("; it grew in %zu of %zu processes", verdict->growing_lives, lives);
    printf("\n");
}

static void print_stack(const struct stacks *stacks, uint32_t stack, size_t max_depth)
{
    size_t depth;
    const uint32_t *names = stacks_path(stacks, stack, &depth);
    for (size_t frame = 0; frame < depth && frame < max_depth; frame++) {
        printf("       ");
        printable_put(stacks_name(stacks, names[frame]), stdout);
        printf("\n");
    }
    if (depth > max_depth)
        printf("       ... --leaks shows whole stacks\n");
}

static void print_report(struct inquiry *inquiry, size_t max_depth, size_t limit)
{
    const struct levels *levels = inquiry->levels;
    size_t count = 0;
    for (size_t stack = 0; stack < levels->stacks.paths.count; stack++) {
        if (is_leak(&inquiry->verdicts[stack]))
            inquiry->verdicts[count++] = inquiry->verdicts[stack];
    }
    qsort(inquiry->verdicts, count, sizeof *inquiry->verdicts, compare_verdicts);
    printf("leaks: %s stack%s growing; %zu heap snapshots", count ? UNITS(count, "count") : "no",
           count > 1 ? "s keep" : " keeps", levels->snapshot_count);
    if (inquiry->life_count)
        printf(", %zu process%s\n", inquiry->life_count, inquiry->life_count == 1 ? "" : "es");
    else
        printf(", all empty\n");
    for (size_t index = 0; index < count && index < limit; index++) {
        printf("%3zu. ", index + 1);
        print_verdict(&inquiry->verdicts[index]);
        print_stack(&levels->stacks, inquiry->verdicts[index].stack, max_depth);
    }
    report_rest(limit, count, "stack");
}

int leaks_print(struct levels *levels, size_t max_depth, const struct report_style *style)
{
    levels_sort(levels);
    size_t room = levels->stacks.paths.count + 1;
    struct inquiry inquiry = {
        .levels = levels,
        .verdicts = calloc(room, sizeof *inquiry.verdicts),
        .rival_count = count_rivals(levels),
        .heads = calloc(room, sizeof *inquiry.heads),
        .present = calloc(room, sizeof *inquiry.present),
    };
    int err = inquiry.verdicts && inquiry.heads && inquiry.present ? 0 : -ENOMEM;
    for (size_t first = 0, length; !err && first < levels->observation_count; first += length) {
        size_t count = judged_length(levels, first, &length);
        if (count)
            err = judge_life(&inquiry, &levels->observations[first], count);
    }
    /* Snapshots that are all empty do tell that nothing grows. */
    if (!err && !inquiry.life_count &&
        (levels->observation_count || levels->snapshot_count < GROWTH_MIN_SNAPSHOTS))
        err = -ENODATA;
    if (!err)
        print_report(&inquiry, max_depth, style->limit);
    free(inquiry.verdicts);
    free(inquiry.heads);
    free(inquiry.present);
    free(inquiry.links);
    free(inquiry.values);
    return err;
}

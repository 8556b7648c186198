/* A stretch of snapshots is cut into quarters, each standing for its median, which no spike moves.
 * A leak climbs from each quarter to the next, by more than noise can, and is not slowing down.
 * A single jump fails the first test, a busy but steady stack the second, and a cache the third. */
#include "viewer/top/growth.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static constexpr double FALSE_ALARM_CHANCE = 0.01;
static constexpr double LEAST_ENLARGEMENT = 1.45; /* Containers grow by a half, or double. */

/* The snapshots [first, end). */
struct stretch {
    size_t first, end;
};

struct summary {
    double low, median, high; /* The quartiles. */
    double middle;            /* Its place in the series. */
};

static int compare_values(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

/* Of part `part` out of `parts`. */
static struct stretch part_of(struct stretch whole, size_t part, size_t parts)
{
    size_t count = whole.end - whole.first;
    return (struct stretch){whole.first + count * part / parts,
                            whole.first + count * (part + 1) / parts};
}

static struct summary summarize(const struct growth_series *series, struct stretch stretch)
{
    size_t count = stretch.end - stretch.first;
    double *sorted = memcpy(series->scratch, series->bytes + stretch.first, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, compare_values);
    return (struct summary){sorted[count / 4], (sorted[(count - 1) / 2] + sorted[count / 2]) / 2,
                            sorted[count - 1 - count / 4],
                            (double)(stretch.first + stretch.end - 1) / 2};
}

/* The variance that sampling adds to each byte of an estimate: s (1 - p) / p for blocks of s bytes
 * that are sampled with chance p. It is the interval for small blocks, and 0 for huge ones. */
static double sampling_variance(const struct growth_series *series)
{
    return series->block_bytes / expm1(series->block_bytes / series->interval_bytes);
}

/* The variance of the difference between two levels whose sum is `both_bytes`, had the stack been
 * steady. Two bounds hold. At worst all blocks were replaced, and the levels are independent
 * Poisson counts. But blocks that stay keep their samples, so noise comes only from those that
 * moved, and a steady stack moves down as it moves up. */
static double noise_variance(const struct growth_series *series, struct stretch stretch,
                             double both_bytes)
{
    double moved = 0, squared_falls = 0;
    for (size_t index = stretch.first + 1; index < stretch.end; index++) {
        double step = series->bytes[index] - series->bytes[index - 1];
        moved += fabs(step);
        squared_falls += step < 0 ? step * step : 0;
    }
    return fmin(both_bytes * (sampling_variance(series) + series->block_bytes),
                moved * sampling_variance(series) + 2 * squared_falls);
}

static bool is_beyond_noise(const struct growth_series *series, struct stretch stretch, double low,
                            double high)
{
    double odds = (double)series->rival_count / FALSE_ALARM_CHANCE;
    double variance = noise_variance(series, stretch, low + high);
    /* In a few steps, a steady stack can happen never to fall, and hide how much it moves. */
    if ((double)(stretch.end - stretch.first - 1) < log2(odds))
        variance = fmax(variance, (low + high) * sampling_variance(series));
    /* A normal deviate passes z with a chance below exp(-z * z / 2). */
    return (high - low) * (high - low) >= 2 * log(odds) * variance;
}

/* Whether the last quarter is clearly flat, where `rate` should have shown. */
static bool has_stopped(const struct growth_series *series, struct stretch quarter, double rate)
{
    if (quarter.end - quarter.first < 2)
        return false;
    struct summary before = summarize(series, part_of(quarter, 0, 2));
    struct summary after = summarize(series, part_of(quarter, 1, 2));
    double rise = after.median - before.median, expected = rate * (after.middle - before.middle);
    double variance = noise_variance(series, quarter, before.median + after.median) +
                      expected * (sampling_variance(series) + series->block_bytes);
    return rise < expected / 4 && expected - rise > 2.5 * sqrt(variance);
}

/* A late stretch must also leave all earlier levels behind, which a sawtooth does not, and keep up
 * with the stretch before it, which the tail of a warm-up does not. */
static bool outgrows_the_past(const struct growth_series *series, struct stretch stretch,
                              double level, double rate)
{
    for (size_t index = 0; index < stretch.first; index++) {
        if (series->bytes[index] >= level)
            return false;
    }
    struct stretch previous = {stretch.first - (stretch.end - stretch.first) / 2, stretch.first};
    struct summary first = summarize(series, part_of(previous, 0, 2));
    struct summary last = summarize(series, part_of(previous, 1, 2));
    return rate >= 0.7 * (last.median - first.median) / (last.middle - first.middle);
}

/* Bytes for each snapshot, or 0 if the stretch does not keep growing. */
static double steady_rate(const struct growth_series *series, struct stretch stretch)
{
    struct summary quarters[4];
    for (size_t part = 0; part < 4; part++) {
        quarters[part] = summarize(series, part_of(stretch, part, 4));
        if (part && quarters[part].median <= quarters[part - 1].median)
            return 0;
    }
    double rise = quarters[3].median - quarters[0].median;
    double rate = rise / (quarters[3].middle - quarters[0].middle);
    double slowest = INFINITY, latest = 0;
    for (size_t part = 1; part < 4; part++) {
        latest = (quarters[part].median - quarters[part - 1].median) /
                 (quarters[part].middle - quarters[part - 1].middle);
        slowest = fmin(slowest, latest);
    }
    if (slowest < rate / 10 || latest < rate / 2 || quarters[3].low <= quarters[0].high)
        return 0;

    if (!is_beyond_noise(series, stretch, quarters[0].median, quarters[3].median) ||
        has_stopped(series, part_of(stretch, 3, 4), rate) ||
        (stretch.first && !outgrows_the_past(series, stretch, quarters[2].median, rate)))
        return 0;
    return rate;
}

/* A vector that is filled steadily is enlarged ever more rarely, and is flat in between. It keeps
 * growing if its last three changes were such steps, and the next is not overdue. */
static bool is_enlarged_on_time(const struct growth_series *series)
{
    const double *bytes = series->bytes;
    size_t steps[3], found = 0, last = series->count - 1;
    for (size_t index = last; index && found < 3; index--) {
        if (bytes[index] == bytes[index - 1])
            continue;
        if (bytes[index] < LEAST_ENLARGEMENT * bytes[index - 1] || bytes[index - 1] == 0)
            return false;
        steps[found++] = index;
    }
    if (found < 3)
        return false;
    double factor = bytes[last] / bytes[steps[0] - 1], gap = (double)(steps[0] - steps[1]);
    return gap > (double)(steps[1] - steps[2]) && (double)(last - steps[0]) <= factor * gap &&
           is_beyond_noise(series, (struct stretch){steps[2] - 1, last + 1}, bytes[steps[2] - 1],
                           bytes[last]);
}

struct growth growth_judge(const struct growth_series *series)
{
    struct stretch all = {0, series->count};
    struct growth growth = {.level_bytes = summarize(series, part_of(all, 3, 4)).median};
    /* The whole life; then its last half and quarter, for a leak after a warm-up or a late one. */
    for (size_t parts = 1; parts <= 4 && !growth.keeps_growing; parts *= 2) {
        size_t count = series->count / parts;
        if (count < GROWTH_MIN_SNAPSHOTS)
            break;
        growth.first = series->count - count;
        growth.bytes_per_snapshot = steady_rate(series, (struct stretch){growth.first, all.end});
        growth.keeps_growing = growth.bytes_per_snapshot > 0;
    }
    if (!growth.keeps_growing && is_enlarged_on_time(series)) {
        growth.first = 0;
        growth.bytes_per_snapshot =
            (series->bytes[all.end - 1] - series->bytes[0]) / (double)(all.end - 1);
        growth.keeps_growing = growth.bytes_per_snapshot > 0;
    }
    return growth;
}

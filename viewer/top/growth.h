/* growth.h: decides whether one stack's live bytes keep growing, in one life of one process. */
#pragma once

#include <stddef.h>

enum {
    GROWTH_MIN_SNAPSHOTS = 4
};

struct growth_series {
    const double *bytes;                /* At each snapshot, in order. */
    size_t count;                       /* At least GROWTH_MIN_SNAPSHOTS. */
    double interval_bytes, block_bytes; /* Mean bytes between samples, and in a block. */
    size_t rival_count; /* How many series are judged, each with its chance of a false alarm. */
    double *scratch;    /* Room for `count` values. */
};

struct growth {
    bool keeps_growing;
    double level_bytes; /* The median of the last quarter. */
    /* If it keeps growing: from this snapshot on, by so much for each one. */
    size_t first;
    double bytes_per_snapshot;
};

struct growth growth_judge(const struct growth_series *series);

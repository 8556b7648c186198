/* kind.h: the kinds of profile that profcast makes, and their sample types. */
#pragma once

enum profile_kind {
    PROFILE_CPU,
    PROFILE_ALLOC,
    PROFILE_HEAP,
    PROFILE_PEAK,
    PROFILE_KILLED,
    PROFILE_WALL,
    PROFILE_CONTENTION,
    PROFILE_KIND_COUNT,
};

struct profile_value_type {
    const char *type;
    const char *unit;
};

struct profile_kind_info {
    const char *name;                          /* As in file names: "cpu". */
    struct profile_value_type sample_types[2]; /* A count, then the default type. */
    struct profile_value_type period_type;
    bool is_snapshot; /* A level at one moment, never summed over time; otherwise a flow. */
};

const struct profile_kind_info *profile_kind_info(enum profile_kind kind);

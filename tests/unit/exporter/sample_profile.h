/* sample_profile.h: made-up profiles whose totals a test can work out. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "pprof/profile.h"

enum {
    SAMPLE_PERIOD = 10000000
};

struct sample_recipe {
    enum profile_kind kind;
    int64_t time_ns, duration_ns;
    /* Stack N, from 1, is main > branch_(N % 8) > leaf_N. It has the count N * weight, and
     * SAMPLE_PERIOD times that as its second value. */
    unsigned stacks;
    int64_t weight;
    unsigned name_padding; /* Two-byte characters after the name of each leaf. */
    const struct profile_label *labels;
    size_t label_count;
};

static inline void sample_check(int err)
{
    if (err)
        abort();
}

static inline uint32_t sample_frame(struct profile *profile, const char *prefix, unsigned number,
                                    unsigned padding)
{
    char *name = malloc(32 + 2 * (size_t)padding);
    sample_check(!name);
    char *end =
        name + (number ? sprintf(name, "%s_%u", prefix, number) : sprintf(name, "%s", prefix));
    for (unsigned count = 0; count < padding; count++)
        end += sprintf(end, "\xc3\xa9");
    struct profile_line line = {.name = name, .system_name = name, .filename = "sample.c"};
    uint32_t id;
    sample_check(profile_add_location(profile, 1, 0x1000 + number, &line, 1, &id));
    free(name);
    return id;
}

static inline struct profile *sample_profile(struct sample_recipe recipe)
{
    struct profile *profile;
    sample_check(profile_create_kind(recipe.kind, &profile));
    bool is_snapshot = profile_kind_info(recipe.kind)->is_snapshot;
    profile_set_timing(profile,
                       (struct profile_timing){recipe.time_ns, is_snapshot ? 0 : recipe.duration_ns,
                                               SAMPLE_PERIOD});
    struct profile_mapping mapping = {0x1000,        0x100000, 0,
                                      "/bin/sample", "abcd",   .has_functions = true};
    sample_check(profile_add_mapping(profile, &mapping, &(uint32_t){}));
    for (unsigned number = 1; number <= recipe.stacks; number++) {
        uint32_t stack[] = {sample_frame(profile, "leaf", number, recipe.name_padding),
                            sample_frame(profile, "branch", number % 8, 0),
                            sample_frame(profile, "main", 0, 0)};
        int64_t values[] = {number * recipe.weight, number * recipe.weight * SAMPLE_PERIOD};
        sample_check(
            profile_add_sample(profile, stack, 3, values, recipe.labels, recipe.label_count));
    }
    return profile;
}

/* profile.h: a pprof profile in memory.
 *
 * Adding is interning: equal mappings, functions and locations get one id, and samples with equal
 * stacks and labels are summed. Ids are 1, 2, 3... in table order. Strings are copied, with bytes
 * that are not UTF-8 replaced. Functions return 0 or a negative errno.
 * Context: ordinary thread; any number of readers, or one writer. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "pprof/kind.h"

struct profile;

struct profile_timing {
    int64_t time_ns; /* Since the epoch: a flow's start, or a snapshot's moment. */
    int64_t duration_ns;
    int64_t period;
};

struct profile_mapping {
    uint64_t memory_start, memory_limit, file_offset;
    const char *filename;
    const char *build_id; /* Lowercase hex, or "". */
    bool has_functions, has_filenames, has_line_numbers, has_inline_frames;
};

struct profile_line {
    const char *name;
    const char *system_name;
    const char *filename; /* "" when unknown. */
    int64_t start_line, line;
};

struct profile_label {
    const char *key;
    const char *text; /* NULL for a numeric label. */
    int64_t number;
    const char *unit; /* May be NULL. */
};

/* The caller owns *out. */
int profile_create(const struct profile_value_type *sample_types, size_t sample_type_count,
                   struct profile_value_type period_type, struct profile **out);
int profile_create_kind(enum profile_kind kind, struct profile **out);

/* Accepts NULL. */
void profile_destroy(struct profile *profile);

/* Chooses by its index the sample type that a viewer shows first. At first that is the last. */
void profile_set_default_sample_type(struct profile *profile, size_t index);

void profile_set_timing(struct profile *profile, struct profile_timing timing);
struct profile_timing profile_timing(const struct profile *profile);

/* The first mapping added is the main executable. */
int profile_add_mapping(struct profile *profile, const struct profile_mapping *mapping,
                        uint32_t *id);

/* `mapping_id` 0 means none. `lines` has the innermost inlined function first. */
int profile_add_location(struct profile *profile, uint32_t mapping_id, uint64_t address,
                         const struct profile_line *lines, size_t line_count, uint32_t *id);

/* `location_ids` has the leaf first; `values` has one value for each sample type. A label with
 * empty text, or the number 0 and no unit, is left out, as every reader would do. Returns -EINVAL
 * for an unknown location and -EOVERFLOW if a sum would not fit. `go tool pprof` can drop a sample
 * with no frames from its totals, so give an unknown stack a marker frame. */
int profile_add_sample(struct profile *profile, const uint32_t *location_ids, size_t depth,
                       const int64_t *values, const struct profile_label *labels,
                       size_t label_count);

/* The same in two steps, for samples that share their labels. */
int profile_add_label_set(struct profile *profile, const struct profile_label *labels, size_t count,
                          uint32_t *label_set);
int profile_add_sample_with_set(struct profile *profile, const uint32_t *location_ids, size_t depth,
                                const int64_t *values, uint32_t label_set);

/* A comment that is already there is not repeated. */
int profile_add_comment(struct profile *profile, const char *comment);

size_t profile_sample_count(const struct profile *profile);

/* The sum of one sample type over all samples, clamped to the range of the result. */
int64_t profile_total(const struct profile *profile, size_t sample_type);

/* tables.h: how a profile is stored. Private to this folder.
 *
 * Each row is the key of an intern table, so no row has padding. Rows name strings by their number
 * in `strings`, and other rows by id, which is the row's number plus one. */
#pragma once

#include "base/intern.h"
#include "pprof/profile.h"

struct value_type_row {
    uint32_t type, unit;
};

struct mapping_row {
    uint64_t memory_start, memory_limit, file_offset;
    uint32_t filename, build_id;
    uint16_t has_functions, has_filenames, has_line_numbers, has_inline_frames;
};

struct function_row {
    uint64_t name, system_name, filename;
    int64_t start_line;
};

struct line_row {
    uint64_t function_id;
    int64_t line, column;
};

struct location_row {
    uint64_t address;
    uint32_t mapping_id;
    uint32_t is_folded;
    struct line_row lines[];
};

struct label_row {
    int64_t number;
    uint64_t key;
    uint32_t text, unit;
};

struct sample_row {
    uint32_t label_set;
    uint32_t location_ids[];
};

/* Kept between merges, so that each costs no more than the profile that it adds. */
struct file_index {
    struct intern files; /* The first `mapping_count` mappings, without their addresses. */
    uint32_t *ids;       /* The first mapping of each. */
    size_t capacity;
    uint32_t mapping_count;
};

struct profile {
    struct intern strings;    /* Number 0 is "". */
    struct intern label_sets; /* Sorted arrays of label_row; number 0 is the empty one. */
    struct intern comments;   /* String numbers, as uint32_t. */
    struct intern mappings, functions, locations, samples;
    int64_t *values; /* sample_type_count for each sample. */
    size_t value_capacity;
    struct value_type_row *sample_types;
    size_t sample_type_count;
    struct value_type_row period_type;
    struct profile_timing timing;
    uint32_t default_sample_type, drop_frames, keep_frames, doc_url;
    struct file_index file_index;
    uint64_t *scratch;
    size_t scratch_capacity;
};

/* An empty profile whose types are all "". */
int tables_create(size_t sample_type_count, struct profile **out);

/* Room to assemble one row in, valid until the next call; NULL without memory. */
void *tables_scratch(struct profile *profile, size_t size);

/* `text` may be NULL, which stands for "". */
int tables_add_string(struct profile *profile, const char *text, uint32_t *number);

/* For mappings, functions and locations. */
int tables_add_row(struct intern *table, const void *row, size_t size, uint32_t *id);

/* Rearranges `labels`. */
int tables_add_label_set(struct profile *profile, struct label_row *labels, size_t count,
                         uint32_t *number);

/* Finds the sample, or adds it with values of 0. */
int tables_add_sample(struct profile *profile, const struct sample_row *row, size_t depth,
                      uint32_t *index);

/* Adds all of `values`, or returns -EOVERFLOW and adds none. */
int tables_add_values(struct profile *profile, uint32_t index, const int64_t *values);

int tables_add_comment(struct profile *profile, uint32_t string);

static inline size_t location_row_size(size_t line_count)
{
    return sizeof(struct location_row) + line_count * sizeof(struct line_row);
}

static inline size_t sample_row_size(size_t depth)
{
    return sizeof(struct sample_row) + depth * sizeof(uint32_t);
}

static inline const char *tables_string(const struct profile *profile, uint64_t number)
{
    return intern_key(&profile->strings, (uint32_t)number, nullptr);
}

static inline const struct mapping_row *tables_mapping(const struct profile *profile, uint32_t id)
{
    return intern_key(&profile->mappings, id - 1, nullptr);
}

static inline const struct function_row *tables_function(const struct profile *profile, uint64_t id)
{
    return intern_key(&profile->functions, (uint32_t)id - 1, nullptr);
}

static inline const struct location_row *tables_location(const struct profile *profile, uint32_t id,
                                                         size_t *line_count)
{
    size_t size;
    const struct location_row *row = intern_key(&profile->locations, id - 1, &size);
    *line_count = (size - sizeof *row) / sizeof *row->lines;
    return row;
}

static inline const struct label_row *tables_labels(const struct profile *profile, uint32_t set,
                                                    size_t *count)
{
    size_t size;
    const struct label_row *rows = intern_key(&profile->label_sets, set, &size);
    *count = size / sizeof *rows;
    return rows;
}

static inline const struct sample_row *tables_sample(const struct profile *profile, size_t index,
                                                     size_t *depth)
{
    size_t size;
    const struct sample_row *row = intern_key(&profile->samples, (uint32_t)index, &size);
    *depth = (size - sizeof *row) / sizeof *row->location_ids;
    return row;
}

static inline int64_t *tables_values(const struct profile *profile, size_t index)
{
    return profile->values + index * profile->sample_type_count;
}

static inline uint32_t tables_comment(const struct profile *profile, size_t index)
{
    return *(const uint32_t *)intern_key(&profile->comments, (uint32_t)index, nullptr);
}

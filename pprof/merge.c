#include "pprof/merge.h"

#include <errno.h>
#include <stdckdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "pprof/tables.h"

#define SKIPPED UINT32_MAX
#define MISSING SIZE_MAX

struct merger {
    struct profile *into;
    const struct profile *from;
    struct profile_filter filter;
    bool allows_missing_types;
    size_t *columns; /* For each sample type of `into`, its index in `from`, or MISSING. */
    /* What each row of `from` is in `into`; 0 until it is first needed. `label_sets` holds the
     * number plus one. */
    uint32_t *strings, *mappings, *functions, *locations, *label_sets;
    uint32_t *samples;
    uint32_t *sample_row; /* Apart from the profile's scratch, which the other rows use. */
    size_t sample_row_capacity;
    /* Set when memory runs out. Each copy_ function then gives 0 and adds no row. */
    bool failed;
};

static uint32_t copy_string(struct merger *merger, uint64_t number)
{
    uint32_t *copy = &merger->strings[number];
    if (number && !*copy &&
        tables_add_string(merger->into, tables_string(merger->from, number), copy))
        merger->failed = true;
    return *copy;
}

static uint32_t add_row(struct merger *merger, struct intern *table, const void *row, size_t size)
{
    uint32_t id = 0;
    merger->failed = merger->failed || tables_add_row(table, row, size, &id);
    return id;
}

/* The place for the id of the mapping that shows the same bytes as `row`, at whatever address.
 * It holds 0 if there is none yet. NULL without memory. */
static uint32_t *file_mapping(struct merger *merger, struct mapping_row row)
{
    if (row.filename || row.build_id) {
        row.memory_limit -= row.memory_start;
        row.memory_start = 0;
    }
    struct file_index *index = &merger->into->file_index;
    uint32_t number;
    int added = merger->failed || ARRAY_RESERVE(index->ids, index->capacity, index->files.count + 1)
                    ? -ENOMEM
                    : intern_add(&index->files, &row, sizeof row, &number);
    merger->failed = added < 0;
    if (added > 0)
        index->ids[number] = 0;
    return merger->failed ? nullptr : &index->ids[number];
}

static void index_new_mappings(struct merger *merger)
{
    struct profile *into = merger->into;
    for (uint32_t *count = &into->file_index.mapping_count; *count < into->mappings.count;
         ++*count) {
        uint32_t *id = file_mapping(merger, *tables_mapping(into, *count + 1));
        if (!id)
            return;
        if (!*id)
            *id = *count + 1;
    }
}

static uint32_t copy_mapping(struct merger *merger, uint32_t id)
{
    if (!id || merger->mappings[id])
        return merger->mappings[id];
    struct mapping_row row = *tables_mapping(merger->from, id);
    row.filename = copy_string(merger, row.filename);
    row.build_id = copy_string(merger, row.build_id);
    uint32_t *copy = file_mapping(merger, row);
    if (!copy)
        return 0;
    if (!*copy)
        *copy = add_row(merger, &merger->into->mappings, &row, sizeof row);
    return merger->mappings[id] = *copy;
}

static uint32_t copy_function(struct merger *merger, uint64_t id)
{
    if (merger->functions[id])
        return merger->functions[id];
    struct function_row row = *tables_function(merger->from, id);
    row.name = copy_string(merger, row.name);
    row.system_name = copy_string(merger, row.system_name);
    row.filename = copy_string(merger, row.filename);
    return merger->functions[id] = add_row(merger, &merger->into->functions, &row, sizeof row);
}

static uint32_t copy_location(struct merger *merger, uint32_t id)
{
    size_t line_count;
    const struct location_row *source = tables_location(merger->from, id, &line_count);
    size_t size = location_row_size(line_count);
    uint32_t mapping_id = copy_mapping(merger, source->mapping_id);
    struct location_row *row = tables_scratch(merger->into, size);
    if (!row || merger->failed) {
        merger->failed = true;
        return 0;
    }

    memcpy(row, source, size);
    row->mapping_id = mapping_id;
    if (mapping_id && row->address)
        row->address += tables_mapping(merger->into, mapping_id)->memory_start -
                        tables_mapping(merger->from, source->mapping_id)->memory_start;
    for (size_t index = 0; index < line_count; index++)
        row->lines[index].function_id = copy_function(merger, source->lines[index].function_id);
    return merger->locations[id] = add_row(merger, &merger->into->locations, row, size);
}

static uint32_t copy_label_set(struct merger *merger, uint32_t set)
{
    if (merger->label_sets[set])
        return merger->label_sets[set] - 1;
    size_t count, kept = 0;
    const struct label_row *source = tables_labels(merger->from, set, &count);
    struct label_row *rows = tables_scratch(merger->into, count * sizeof *rows);
    if (!rows) {
        merger->failed = true;
        return 0;
    }
    for (size_t index = 0; index < count; index++) {
        struct profile_label label = profile_label(merger->from, set, index);
        if (merger->filter.keep_label && !merger->filter.keep_label(merger->filter.context, &label))
            continue;
        struct label_row *row = &rows[kept++];
        row->number = source[index].number;
        row->key = copy_string(merger, source[index].key);
        row->text = copy_string(merger, source[index].text);
        row->unit = copy_string(merger, source[index].unit);
    }
    uint32_t copy = 0;
    merger->failed = merger->failed || tables_add_label_set(merger->into, rows, kept, &copy);
    merger->label_sets[set] = copy + 1;
    return copy;
}

static uint32_t add_marker(struct merger *merger, const char *name)
{
    struct profile_line line = {.name = name, .system_name = name};
    uint32_t id = 0;
    if (profile_add_location(merger->into, 0, 0, &line, 1, &id))
        merger->failed = true;
    return id;
}

/* Gives the sample's index in `into`, whose values are left alone. */
static uint32_t copy_sample(struct merger *merger, size_t index)
{
    struct profile_cut cut = {};
    if (merger->filter.cut)
        cut = merger->filter.cut(merger->filter.context, index);
    if (cut.skip)
        return SKIPPED;

    size_t source_depth, depth = 0;
    const struct sample_row *source = tables_sample(merger->from, index, &source_depth);
    size_t words = sample_row_size(source_depth + 1) / sizeof *merger->sample_row;
    if (ARRAY_RESERVE(merger->sample_row, merger->sample_row_capacity, words) ||
        !merger->sample_row) {
        merger->failed = true;
        return 0;
    }
    struct sample_row *row = (struct sample_row *)merger->sample_row;
    row->label_set = cut.drop_labels ? 0 : copy_label_set(merger, source->label_set);
    if (cut.leaf)
        row->location_ids[depth++] = add_marker(merger, cut.leaf);
    for (size_t frame = cut.dropped_frames; frame < source_depth; frame++) {
        uint32_t id = source->location_ids[frame], copy = merger->locations[id];
        row->location_ids[depth++] = copy ? copy : copy_location(merger, id);
    }
    uint32_t copy = 0;
    merger->failed = merger->failed || tables_add_sample(merger->into, row, depth, &copy);
    return copy;
}

static void copy_rows(struct merger *merger)
{
    const struct profile *from = merger->from;
    struct profile *into = merger->into;
    index_new_mappings(merger);
    if (from->mappings.count)
        copy_mapping(merger, 1);
    for (size_t index = 0; !merger->failed && index < from->samples.count; index++)
        merger->samples[index] = copy_sample(merger, index);
    for (size_t index = 0; index < from->comments.count; index++) {
        uint32_t comment = copy_string(merger, tables_comment(from, index));
        merger->failed = merger->failed || tables_add_comment(into, comment);
    }
}

/* Adds `sign` times each value, wrapping so that the opposite sign undoes it exactly.
 * Returns whether every sum fitted. */
static bool add_values(struct merger *merger, int sign)
{
    bool overflowed = false;
    for (size_t index = 0; index < merger->from->samples.count; index++) {
        if (merger->samples[index] == SKIPPED)
            continue;
        const int64_t *values = tables_values(merger->from, index);
        int64_t *sums = tables_values(merger->into, merger->samples[index]);
        for (size_t type = 0; type < merger->into->sample_type_count; type++) {
            int64_t value = merger->columns[type] == MISSING ? 0 : values[merger->columns[type]];
            overflowed |= sign > 0 ? ckd_add(&sums[type], sums[type], value)
                                   : ckd_sub(&sums[type], sums[type], value);
        }
    }
    return !overflowed;
}

static bool match_types(struct merger *merger)
{
    size_t count = merger->from->sample_type_count;
    for (size_t type = 0; type < merger->into->sample_type_count; type++) {
        struct profile_value_type wanted = profile_sample_type(merger->into, type);
        size_t step = 0;
        while (
            step < count &&
            !profile_types_match(wanted, profile_sample_type(merger->from, (type + step) % count)))
            step++;
        if (step == count && !merger->allows_missing_types)
            return false;
        merger->columns[type] = step == count ? MISSING : (type + step) % count;
    }
    return profile_types_match(profile_period_type(merger->into),
                               profile_period_type(merger->from));
}

static int merge(struct merger *merger)
{
    if (!match_types(merger))
        return -EINVAL;
    struct profile_timing timing = merger->into->timing, added = merger->from->timing;
    if (ckd_add(&timing.duration_ns, timing.duration_ns, added.duration_ns))
        return -EOVERFLOW;
    if (added.time_ns && (!timing.time_ns || added.time_ns < timing.time_ns))
        timing.time_ns = added.time_ns;
    if (!timing.period || added.period > timing.period)
        timing.period = added.period;

    /* Values change only after the last allocation, so that a failure counts nothing twice. */
    copy_rows(merger);
    if (merger->failed)
        return -ENOMEM;
    if (!add_values(merger, 1)) {
        add_values(merger, -1);
        return -EOVERFLOW;
    }
    merger->into->timing = timing;
    return 0;
}

static int run_merger(struct profile *into, const struct profile *from,
                      const struct profile_filter *filter, bool allows_missing_types)
{
    struct merger merger = {
        .into = into,
        .from = from,
        .filter = filter ? *filter : (struct profile_filter){},
        .allows_missing_types = allows_missing_types,
        .columns = calloc(into->sample_type_count, sizeof(size_t)),
        .strings = calloc(from->strings.count, sizeof(uint32_t)),
        .mappings = calloc(from->mappings.count + 1, sizeof(uint32_t)),
        .functions = calloc(from->functions.count + 1, sizeof(uint32_t)),
        .locations = calloc(from->locations.count + 1, sizeof(uint32_t)),
        .label_sets = calloc(from->label_sets.count, sizeof(uint32_t)),
        .samples = calloc(from->samples.count + 1, sizeof(uint32_t)),
    };
    int err = -ENOMEM;
    if (merger.columns && merger.strings && merger.mappings && merger.functions &&
        merger.locations && merger.label_sets && merger.samples)
        err = merge(&merger);

    free(merger.columns);
    free(merger.strings);
    free(merger.mappings);
    free(merger.functions);
    free(merger.locations);
    free(merger.label_sets);
    free(merger.samples);
    free(merger.sample_row);
    return err;
}

int profile_merge(struct profile *into, const struct profile *from,
                  const struct profile_filter *filter)
{
    return run_merger(into, from, filter, false);
}

int profile_merge_narrower(struct profile *into, const struct profile *from)
{
    return run_merger(into, from, nullptr, true);
}

static bool copy_field(struct profile *into, uint32_t *field, const struct profile *from,
                       uint32_t string)
{
    return !tables_add_string(into, tables_string(from, string), field);
}

static bool copy_type(struct profile *into, struct value_type_row *field,
                      const struct profile *from, struct value_type_row type)
{
    return copy_field(into, &field->type, from, type.type) &&
           copy_field(into, &field->unit, from, type.unit);
}

int profile_copy(const struct profile *from, const struct profile_filter *filter,
                 struct profile **out)
{
    struct profile *copy;
    if (tables_create(from->sample_type_count, &copy))
        return -ENOMEM;
    bool copied = copy_type(copy, &copy->period_type, from, from->period_type) &&
                  copy_field(copy, &copy->default_sample_type, from, from->default_sample_type) &&
                  copy_field(copy, &copy->drop_frames, from, from->drop_frames) &&
                  copy_field(copy, &copy->keep_frames, from, from->keep_frames) &&
                  copy_field(copy, &copy->doc_url, from, from->doc_url);
    for (size_t type = 0; copied && type < from->sample_type_count; type++)
        copied = copy_type(copy, &copy->sample_types[type], from, from->sample_types[type]);

    int err = copied ? profile_merge(copy, from, filter) : -ENOMEM;
    if (err) {
        profile_destroy(copy);
        return err;
    }
    *out = copy;
    return 0;
}

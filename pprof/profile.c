#include "pprof/profile.h"

#include <errno.h>
#include <string.h>

#include "base/array.h"
#include "pprof/tables.h"

static int add_value_type(struct profile *profile, struct profile_value_type type,
                          struct value_type_row *row)
{
    int err = tables_add_string(profile, type.type, &row->type);
    return err ? err : tables_add_string(profile, type.unit, &row->unit);
}

int profile_create(const struct profile_value_type *sample_types, size_t sample_type_count,
                   struct profile_value_type period_type, struct profile **out)
{
    if (!sample_type_count)
        return -EINVAL;
    struct profile *profile;
    int err = tables_create(sample_type_count, &profile);
    if (err)
        return err;

    err = add_value_type(profile, period_type, &profile->period_type);
    for (size_t index = 0; !err && index < sample_type_count; index++)
        err = add_value_type(profile, sample_types[index], &profile->sample_types[index]);
    if (err) {
        profile_destroy(profile);
        return err;
    }
    profile_set_default_sample_type(profile, sample_type_count - 1);
    *out = profile;
    return 0;
}

int profile_create_kind(enum profile_kind kind, struct profile **out)
{
    const struct profile_kind_info *info = profile_kind_info(kind);
    return profile_create(info->sample_types, ARRAY_LENGTH(info->sample_types), info->period_type,
                          out);
}

void profile_set_default_sample_type(struct profile *profile, size_t index)
{
    profile->default_sample_type = profile->sample_types[index].type;
}

void profile_set_timing(struct profile *profile, struct profile_timing timing)
{
    profile->timing = timing;
}

struct profile_timing profile_timing(const struct profile *profile)
{
    return profile->timing;
}

int profile_add_mapping(struct profile *profile, const struct profile_mapping *mapping,
                        uint32_t *id)
{
    struct mapping_row row = {
        .memory_start = mapping->memory_start,
        .memory_limit = mapping->memory_limit,
        .file_offset = mapping->file_offset,
        .has_functions = mapping->has_functions,
        .has_filenames = mapping->has_filenames,
        .has_line_numbers = mapping->has_line_numbers,
        .has_inline_frames = mapping->has_inline_frames,
    };
    if (tables_add_string(profile, mapping->filename, &row.filename) ||
        tables_add_string(profile, mapping->build_id, &row.build_id))
        return -ENOMEM;
    return tables_add_row(&profile->mappings, &row, sizeof row, id);
}

static bool is_string(const struct profile *profile, uint64_t number, const char *text)
{
    return !strcmp(tables_string(profile, number), text ? text : "");
}

static bool is_function(const struct profile *profile, uint32_t id, const struct profile_line *line)
{
    const struct function_row *row = tables_function(profile, id);
    return row->start_line == line->start_line && is_string(profile, row->name, line->name) &&
           is_string(profile, row->system_name, line->system_name) &&
           is_string(profile, row->filename, line->filename);
}

static int add_function(struct profile *profile, const struct profile_line *line, uint32_t *id)
{
    /* Locations mostly come in the order of their addresses, so the newest function is likely. */
    *id = (uint32_t)profile->functions.count;
    if (*id && is_function(profile, *id, line))
        return 0;
    uint32_t name, system_name, filename;
    if (tables_add_string(profile, line->name, &name) ||
        tables_add_string(profile, line->system_name, &system_name) ||
        tables_add_string(profile, line->filename, &filename))
        return -ENOMEM;
    struct function_row row = {name, system_name, filename, line->start_line};
    return tables_add_row(&profile->functions, &row, sizeof row, id);
}

int profile_add_location(struct profile *profile, uint32_t mapping_id, uint64_t address,
                         const struct profile_line *lines, size_t line_count, uint32_t *id)
{
    if (mapping_id > profile->mappings.count)
        return -EINVAL;
    struct location_row *row = tables_scratch(profile, location_row_size(line_count));
    if (!row)
        return -ENOMEM;
    *row = (struct location_row){.address = address, .mapping_id = mapping_id};
    for (size_t index = 0; index < line_count; index++) {
        uint32_t function_id;
        if (add_function(profile, &lines[index], &function_id))
            return -ENOMEM;
        row->lines[index] =
            (struct line_row){.function_id = function_id, .line = lines[index].line};
    }
    return tables_add_row(&profile->locations, row, location_row_size(line_count), id);
}

int profile_add_label_set(struct profile *profile, const struct profile_label *labels, size_t count,
                          uint32_t *label_set)
{
    struct label_row *rows = tables_scratch(profile, count * sizeof *rows);
    if (!rows)
        return -ENOMEM;
    for (size_t index = 0; index < count; index++) {
        const struct profile_label *label = &labels[index];
        uint32_t key, text, unit;
        if (tables_add_string(profile, label->key, &key) ||
            tables_add_string(profile, label->text, &text) ||
            tables_add_string(profile, label->text ? nullptr : label->unit, &unit))
            return -ENOMEM;
        rows[index] = (struct label_row){
            .key = key, .text = text, .number = label->text ? 0 : label->number, .unit = unit};
    }
    return tables_add_label_set(profile, rows, count, label_set);
}

int profile_add_sample(struct profile *profile, const uint32_t *location_ids, size_t depth,
                       const int64_t *values, const struct profile_label *labels,
                       size_t label_count)
{
    uint32_t label_set;
    int err = profile_add_label_set(profile, labels, label_count, &label_set);
    return err ? err : profile_add_sample_with_set(profile, location_ids, depth, values, label_set);
}

int profile_add_sample_with_set(struct profile *profile, const uint32_t *location_ids, size_t depth,
                                const int64_t *values, uint32_t label_set)
{
    if (label_set >= profile->label_sets.count)
        return -EINVAL;
    struct sample_row *row = tables_scratch(profile, sample_row_size(depth));
    if (!row)
        return -ENOMEM;
    row->label_set = label_set;
    for (size_t frame = 0; frame < depth; frame++) {
        if (!location_ids[frame] || location_ids[frame] > profile->locations.count)
            return -EINVAL;
        row->location_ids[frame] = location_ids[frame];
    }

    uint32_t index;
    int err = tables_add_sample(profile, row, depth, &index);
    return err ? err : tables_add_values(profile, index, values);
}

int profile_add_comment(struct profile *profile, const char *comment)
{
    uint32_t string;
    int err = tables_add_string(profile, comment, &string);
    return err ? err : tables_add_comment(profile, string);
}

size_t profile_sample_count(const struct profile *profile)
{
    return profile->samples.count;
}

int64_t profile_total(const struct profile *profile, size_t sample_type)
{
    __int128_t total = 0;
    for (size_t index = 0; index < profile->samples.count; index++)
        total += tables_values(profile, index)[sample_type];
    if (total > INT64_MAX)
        return INT64_MAX;
    return total < INT64_MIN ? INT64_MIN : (int64_t)total;
}

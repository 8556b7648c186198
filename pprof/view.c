#include "pprof/view.h"

#include <string.h>

#include "pprof/tables.h"

static struct profile_value_type value_type(const struct profile *profile,
                                            struct value_type_row row)
{
    return (struct profile_value_type){tables_string(profile, row.type),
                                       tables_string(profile, row.unit)};
}

size_t profile_sample_type_count(const struct profile *profile)
{
    return profile->sample_type_count;
}

struct profile_value_type profile_sample_type(const struct profile *profile, size_t index)
{
    return value_type(profile, profile->sample_types[index]);
}

struct profile_value_type profile_period_type(const struct profile *profile)
{
    return value_type(profile, profile->period_type);
}

size_t profile_default_sample_type(const struct profile *profile)
{
    size_t index = 0;
    while (index + 1 < profile->sample_type_count &&
           profile->sample_types[index].type != profile->default_sample_type)
        index++;
    return index;
}

bool profile_types_match(struct profile_value_type left, struct profile_value_type right)
{
    return !strcmp(left.type, right.type) && !strcmp(left.unit, right.unit);
}

bool profile_find_sample_type(const struct profile *profile, struct profile_value_type wanted,
                              size_t *index)
{
    for (*index = 0; *index < profile->sample_type_count; ++*index) {
        if (profile_types_match(profile_sample_type(profile, *index), wanted))
            return true;
    }
    return false;
}

struct profile_sample profile_sample(const struct profile *profile, size_t index)
{
    struct profile_sample sample = {.values = tables_values(profile, index)};
    const struct sample_row *row = tables_sample(profile, index, &sample.depth);
    sample.location_ids = row->location_ids;
    sample.label_set = row->label_set;
    tables_labels(profile, row->label_set, &sample.label_count);
    return sample;
}

size_t profile_label_set_count(const struct profile *profile)
{
    return profile->label_sets.count;
}

struct profile_label profile_label(const struct profile *profile, uint32_t label_set, size_t index)
{
    size_t count;
    const struct label_row *row = &tables_labels(profile, label_set, &count)[index];
    return (struct profile_label){
        .key = tables_string(profile, row->key),
        .text = row->text ? tables_string(profile, row->text) : nullptr,
        .number = row->number,
        .unit = row->unit ? tables_string(profile, row->unit) : nullptr,
    };
}

size_t profile_location_count(const struct profile *profile)
{
    return profile->locations.count;
}

struct profile_location profile_location(const struct profile *profile, uint32_t id)
{
    size_t line_count;
    const struct location_row *row = tables_location(profile, id, &line_count);
    return (struct profile_location){row->mapping_id, row->address, line_count};
}

static const struct line_row *line_row(const struct profile *profile, uint32_t location_id,
                                       size_t index)
{
    size_t line_count;
    return &tables_location(profile, location_id, &line_count)->lines[index];
}

struct profile_line profile_line(const struct profile *profile, uint32_t location_id, size_t index)
{
    const struct line_row *row = line_row(profile, location_id, index);
    struct profile_line line = profile_function(profile, (uint32_t)row->function_id);
    line.line = row->line;
    return line;
}

uint32_t profile_function_id(const struct profile *profile, uint32_t location_id, size_t index)
{
    return (uint32_t)line_row(profile, location_id, index)->function_id;
}

size_t profile_function_count(const struct profile *profile)
{
    return profile->functions.count;
}

struct profile_line profile_function(const struct profile *profile, uint32_t id)
{
    const struct function_row *row = tables_function(profile, id);
    return (struct profile_line){
        .name = tables_string(profile, row->name),
        .system_name = tables_string(profile, row->system_name),
        .filename = tables_string(profile, row->filename),
        .start_line = row->start_line,
    };
}

size_t profile_mapping_count(const struct profile *profile)
{
    return profile->mappings.count;
}

struct profile_mapping profile_mapping(const struct profile *profile, uint32_t id)
{
    const struct mapping_row *row = tables_mapping(profile, id);
    return (struct profile_mapping){
        .memory_start = row->memory_start,
        .memory_limit = row->memory_limit,
        .file_offset = row->file_offset,
        .filename = tables_string(profile, row->filename),
        .build_id = tables_string(profile, row->build_id),
        .has_functions = row->has_functions,
        .has_filenames = row->has_filenames,
        .has_line_numbers = row->has_line_numbers,
        .has_inline_frames = row->has_inline_frames,
    };
}

size_t profile_comment_count(const struct profile *profile)
{
    return profile->comments.count;
}

const char *profile_comment(const struct profile *profile, size_t index)
{
    return tables_string(profile, tables_comment(profile, index));
}

bool profile_has_comment(const struct profile *profile, const char *comment)
{
    uint32_t string;
    return intern_find(&profile->strings, comment, strlen(comment), &string) &&
           intern_find(&profile->comments, &string, sizeof string, &(uint32_t){});
}

const char *profile_next_comment(const struct profile *profile, const char *prefix, size_t *cursor)
{
    size_t length = strlen(prefix);
    while (*cursor < profile_comment_count(profile)) {
        const char *comment = profile_comment(profile, (*cursor)++);
        if (!strncmp(comment, prefix, length))
            return comment + length;
    }
    return nullptr;
}

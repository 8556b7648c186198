#include "viewer/stacks.h"

#include <errno.h>
#include <inttypes.h>
#include <stdckdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

const char *stacks_frame_name(const struct profile *profile, uint32_t location_id, size_t index,
                              struct text *buffer)
{
    struct profile_location location = profile_location(profile, location_id);
    if (location.line_count) {
        struct profile_line line = profile_line(profile, location_id, index);
        if (*line.name || *line.system_name)
            return *line.name ? line.name : line.system_name;
    }
    struct profile_mapping mapping = {.filename = ""};
    if (location.mapping_id)
        mapping = profile_mapping(profile, location.mapping_id);
    const char *file = basename(mapping.filename);
    if (*file && strlen(file) <= NAME_MAX)
        text_add(buffer, "%s+0x%" PRIx64, file,
                 location.address - mapping.memory_start + mapping.file_offset);
    else
        text_add(buffer, "0x%" PRIx64, location.address);
    return buffer->data;
}

const char *stacks_module(const struct profile *profile, uint32_t location_id)
{
    uint32_t mapping_id = profile_location(profile, location_id).mapping_id;
    return mapping_id ? basename(profile_mapping(profile, mapping_id).filename) : "";
}

struct reader {
    struct stacks *stacks;
    const struct profile *profile;
    struct patterns *hide;
    uint32_t *functions; /* By id: its frames' number plus one, EXPANSION_HIDDEN, or 0 until met. */
    struct expansion expansion;
};

static int add_name(struct stacks *stacks, const char *name, uint32_t *number)
{
    return intern_add(&stacks->names, name, strlen(name), number) < 0 ? -ENOMEM : 0;
}

static int number_frame(void *context, uint32_t id, size_t index, uint32_t *number)
{
    struct reader *reader = context;
    bool has_function = profile_location(reader->profile, id).line_count;
    uint32_t *known =
        &reader->functions[has_function ? profile_function_id(reader->profile, id, index) : 0];
    if (*known) {
        *number = *known == EXPANSION_HIDDEN ? *known : *known - 1;
        return 0;
    }
    struct text *buffer = TEXT_BUFFER(STACKS_ADDRESS_NAME_SIZE);
    const char *name = stacks_frame_name(reader->profile, id, index, buffer);
    *number = EXPANSION_HIDDEN;
    if (!patterns_match(reader->hide, name) && add_name(reader->stacks, name, number))
        return -ENOMEM;
    if (name != buffer->data)
        *known = *number == EXPANSION_HIDDEN ? *number : *number + 1;
    return 0;
}

static int read_stack(struct reader *reader, struct profile_sample sample, uint32_t *stack)
{
    size_t depth;
    uint32_t *path = expansion_of_sample(&reader->expansion, sample, &depth);
    if (!path || (!depth && add_name(reader->stacks, stacks_marker(sample), &path[depth++])))
        return -ENOMEM;
    int added = intern_add(&reader->stacks->paths, path, depth * sizeof *path, stack);
    return added < 0 ? added : 0;
}

int stacks_visit(struct stacks *stacks, const struct profile *profile, struct patterns *hide,
                 stacks_visitor *visit, void *context)
{
    struct reader reader = {
        .stacks = stacks,
        .profile = profile,
        .hide = hide,
        .functions = calloc(profile_function_count(profile) + 1, sizeof *reader.functions),
    };
    int err = reader.functions ? expansion_read(&reader.expansion, profile, EXPANSION_LEAF_FIRST,
                                                number_frame, &reader)
                               : -ENOMEM;
    for (size_t index = 0; !err && index < profile_sample_count(profile); index++) {
        struct profile_sample sample = profile_sample(profile, index);
        uint32_t stack;
        err = read_stack(&reader, sample, &stack);
        if (!err)
            err = visit(context, stack, sample);
    }
    free(reader.functions);
    expansion_clear(&reader.expansion);
    return err;
}

struct summing {
    struct stack_values *values;
    size_t sample_type;
};

static int add_value(void *context, uint32_t stack, struct profile_sample sample)
{
    const struct summing *summing = context;
    struct stack_values *values = summing->values;
    if (ARRAY_RESERVE(values->items, values->capacity, (size_t)stack + 1))
        return -ENOMEM;
    while (values->count <= stack)
        values->items[values->count++] = 0;
    int64_t *sum = &values->items[stack];
    return ckd_add(sum, *sum, sample.values[summing->sample_type]) ? -EOVERFLOW : 0;
}

int stacks_read(struct stacks *stacks, const struct profile *profile, size_t sample_type,
                struct patterns *hide, struct stack_values *values)
{
    return stacks_visit(stacks, profile, hide, add_value, &(struct summing){values, sample_type});
}

void stacks_clear(struct stacks *stacks)
{
    intern_clear(&stacks->names);
    intern_clear(&stacks->paths);
}

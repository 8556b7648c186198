#include "symbols/late_names.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/log.h"
#include "pprof/view.h"
#include "symbols/debug_index.h"
#include "symbols/elf_file.h"
#include "symbols/symbols.h"

struct naming {
    const struct profile *from;
    struct profile *into;
    struct late_names_tally *tally;
    struct debug_index index;
    struct symbols *symbols;
    uint32_t *location_ids; /* The new id for each old one. */
    /* Each mapping's locations as a list of ids, which ends with 0. */
    uint32_t *first_in_mapping, *next_in_mapping;
    /* Room for one location or sample. */
    struct profile_line *lines;
    uint32_t *stack;
    struct profile_label *labels;
    size_t line_capacity, stack_capacity, label_capacity;
};

/* A mapping, and what can name its addresses. */
struct target {
    uint32_t old_id, new_id;
    int fd;
    struct symbols_module *module; /* NULL if nothing can. */
    uint64_t bias;
};

static bool is_unnamed(const struct profile *profile, uint32_t location_id)
{
    return !profile_location(profile, location_id).line_count ||
           symbols_is_offset_name(profile_line(profile, location_id, 0).name);
}

static bool could_gain(const struct profile *profile, uint32_t location_id)
{
    size_t count = profile_location(profile, location_id).line_count;
    return is_unnamed(profile, location_id) ||
           (count == 1 && !profile_line(profile, location_id, 0).filename[0]);
}

static int list_locations(struct naming *naming)
{
    size_t count = profile_location_count(naming->from);
    naming->first_in_mapping = calloc(profile_mapping_count(naming->from) + 1, sizeof(uint32_t));
    naming->next_in_mapping = calloc(count + 1, sizeof(uint32_t));
    if (!naming->first_in_mapping || !naming->next_in_mapping)
        return -ENOMEM;
    for (uint32_t id = (uint32_t)count; id; id--) {
        uint32_t *first = &naming->first_in_mapping[profile_location(naming->from, id).mapping_id];
        naming->next_in_mapping[id] = *first;
        *first = id;
    }
    return 0;
}

static bool is_worth_opening(const struct naming *naming, uint32_t mapping_id)
{
    for (uint32_t id = naming->first_in_mapping[mapping_id]; id; id = naming->next_in_mapping[id]) {
        if (could_gain(naming->from, id))
            return true;
    }
    return false;
}

static int open_target(struct naming *naming, struct target *target,
                       struct profile_mapping *mapping)
{
    struct build_id id = build_id_parse(mapping->build_id);
    if (!id.size || !is_worth_opening(naming, target->old_id))
        return 0;
    const char *path = debug_index_find(&naming->index, mapping->build_id);
    target->fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    struct symbols_source source = {.fd = target->fd,
                                    .path = path ? path : mapping->filename,
                                    .path_is_trusted = path,
                                    .build_id = id.bytes,
                                    .build_id_size = id.size};
    int err = symbols_open(naming->symbols, &source, &target->module);
    if (!err)
        err = symbols_find_bias(target->module, mapping, &target->bias);
    if (err == -ENOENT) {
        if (path)
            log_message("%s has no segment that fits the profile's mapping of %s", path,
                        mapping->filename);
        symbols_close(target->module);
        target->module = nullptr;
        return 0;
    }
    struct profile_mapping found = {};
    if (!err)
        symbols_describe(target->module, &found);
    mapping->has_functions |= found.has_functions;
    mapping->has_filenames |= found.has_filenames;
    mapping->has_line_numbers |= found.has_line_numbers;
    mapping->has_inline_frames |= found.has_inline_frames;
    return err;
}

static int copy_location(struct naming *naming, const struct target *target, uint32_t id)
{
    struct profile_location location = profile_location(naming->from, id);
    bool was_unnamed = location.mapping_id && is_unnamed(naming->from, id), is_better = false;
    const struct profile_line *lines;
    size_t count;
    if (target->module && could_gain(naming->from, id)) {
        int err = symbols_resolve(target->module, location.address - target->bias, &lines, &count);
        if (err)
            return err;
        is_better = !symbols_is_offset_name(lines[0].name) && (was_unnamed || lines[0].filename[0]);
    }
    naming->tally->improved += is_better;
    if (was_unnamed)
        ++*(is_better ? &naming->tally->named : &naming->tally->unnamed);
    if (!is_better) {
        count = location.line_count;
        if (ARRAY_RESERVE(naming->lines, naming->line_capacity, count))
            return -ENOMEM;
        for (size_t i = 0; i < count; i++)
            naming->lines[i] = profile_line(naming->from, id, i);
        lines = naming->lines;
    }
    return profile_add_location(naming->into, target->new_id, location.address, lines, count,
                                &naming->location_ids[id]);
}

/* One mapping at a time, so that each file has the whole memory cap. */
static int copy_locations_of(struct naming *naming, uint32_t mapping_id)
{
    struct target target = {.old_id = mapping_id, .fd = -1};
    int err = 0;
    if (mapping_id) {
        struct profile_mapping mapping = profile_mapping(naming->from, mapping_id);
        err = open_target(naming, &target, &mapping);
        if (!err)
            err = profile_add_mapping(naming->into, &mapping, &target.new_id);
    }
    for (uint32_t id = naming->first_in_mapping[mapping_id]; !err && id;
         id = naming->next_in_mapping[id])
        err = copy_location(naming, &target, id);
    symbols_close(target.module);
    if (target.fd >= 0)
        close(target.fd);
    return err;
}

static int copy_sample(struct naming *naming, size_t index)
{
    struct profile_sample sample = profile_sample(naming->from, index);
    if (ARRAY_RESERVE(naming->stack, naming->stack_capacity, sample.depth) ||
        ARRAY_RESERVE(naming->labels, naming->label_capacity, sample.label_count))
        return -ENOMEM;
    for (size_t i = 0; i < sample.depth; i++)
        naming->stack[i] = naming->location_ids[sample.location_ids[i]];
    for (size_t i = 0; i < sample.label_count; i++)
        naming->labels[i] = profile_label(naming->from, sample.label_set, i);
    return profile_add_sample(naming->into, naming->stack, sample.depth, sample.values,
                              naming->labels, sample.label_count);
}

/* Gives `into` the types, timing and comments of `from`, and nothing else. */
static int start_copy(struct naming *naming)
{
    const struct profile *from = naming->from;
    size_t type_count = profile_sample_type_count(from);
    struct profile_value_type *types = calloc(type_count + 1, sizeof *types);
    if (!types)
        return -ENOMEM;
    for (size_t i = 0; i < type_count; i++)
        types[i] = profile_sample_type(from, i);
    int err = profile_create(types, type_count, profile_period_type(from), &naming->into);
    free(types);
    if (!err)
        profile_set_timing(naming->into, profile_timing(from));
    for (size_t i = 0; !err && i < profile_comment_count(from); i++)
        err = profile_add_comment(naming->into, profile_comment(from, i));
    return err;
}

static int read_folders(struct debug_index *index, const struct config_list *folders)
{
    for (size_t i = 0; i < folders->count; i++) {
        int err = debug_index_add_folder(index, folders->items[i]);
        if (err) {
            log_message("%s: %s", folders->items[i], strerrordesc_np(-err));
            return err;
        }
    }
    return 0;
}

int late_names_add(const struct profile *profile, const struct config *config, struct profile **out,
                   struct late_names_tally *tally)
{
    *tally = (struct late_names_tally){};
    struct naming naming = {.from = profile, .tally = tally};
    naming.location_ids = calloc(profile_location_count(profile) + 1, sizeof *naming.location_ids);
    int err = naming.location_ids ? symbols_create(config, false, &naming.symbols) : -ENOMEM;
    if (!err)
        err = read_folders(&naming.index, &config->symbols.debug_dirs);
    if (!err)
        err = start_copy(&naming);
    if (!err)
        err = list_locations(&naming);
    for (uint32_t id = 0; !err && id <= profile_mapping_count(profile); id++)
        err = copy_locations_of(&naming, id);
    for (size_t i = 0; !err && i < profile_sample_count(profile); i++)
        err = copy_sample(&naming, i);

    if (err)
        profile_destroy(naming.into);
    else
        *out = naming.into;
    symbols_destroy(naming.symbols);
    debug_index_clear(&naming.index);
    free(naming.location_ids);
    free(naming.first_in_mapping);
    free(naming.next_in_mapping);
    free(naming.lines);
    free(naming.stack);
    free(naming.labels);
    return err;
}

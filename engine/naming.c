#include "engine/naming.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "collector/protocol/frame.h"
#include "symbols/build_id.h"

static const char *const marker_names[MARKER_COUNT] = {
    [MARKER_CUT] = "[cut stack]",     [MARKER_TABLE_FULL] = "[table full]",
    [MARKER_PROFILER] = "[profcast]", [MARKER_NO_STACK] = "[no stack]",
    [MARKER_STARTUP] = "[startup]",   [MARKER_UNSAMPLED] = "[not sampled]",
    [MARKER_EXIT] = "[exit]",
};

static int open_symbols(const struct naming *naming, struct catalog_module *module)
{
    int descriptor = module->descriptor;
    if (module->is_generated) {
        int err = module->jit || descriptor < 0
                      ? 0
                      : jit_map_create(descriptor, naming->max_jit_memory, &module->jit);
        return err || !module->jit ? err : jit_map_refresh(module->jit);
    }
    if (module->symbols && module->symbols_have_file == (descriptor >= 0))
        return 0;
    symbols_close(module->symbols);
    module->symbols = nullptr;
    module->symbols_have_file = descriptor >= 0;
    struct symbols_source source = {.fd = descriptor,
                                    .path = module->record.path,
                                    .path_is_trusted = module->path_is_trusted,
                                    .build_id = module->record.build_id,
                                    .build_id_size = module->record.build_id_size};
    return symbols_open(naming->symbols, &source, &module->symbols);
}

static int add_mappings(const struct naming *naming, const struct catalog_module *module,
                        uint32_t ids[REGION_SEGMENTS])
{
    const struct region_module *record = &module->record;
    struct build_id id = build_id_from(record->build_id, record->build_id_size);
    char build_id[BUILD_ID_TEXT_SIZE];
    build_id_format(&id, build_id);

    int err = 0;
    for (size_t index = 0; !err && index < REGION_SEGMENTS && record->code[index].size; index++) {
        /* Whole pages, as the kernel maps them and as pprof expects. */
        const uint64_t page_mask = 4096 - 1;
        const struct region_segment *code = &record->code[index];
        uint64_t start = record->bias + code->address;
        struct profile_mapping mapping = {.memory_start = start & ~page_mask,
                                          .memory_limit =
                                              (start + code->size + page_mask) & ~page_mask,
                                          .file_offset = code->file_offset & ~page_mask,
                                          .filename = record->path,
                                          .build_id = build_id};
        symbols_describe(module->symbols, &mapping);
        err = profile_add_mapping(naming->profile, &mapping, &ids[index]);
    }
    return err;
}

static int find_module(struct naming *naming, struct catalog_module *module, uint32_t *index)
{
    if (ARRAY_RESERVE(naming->mapping_ids, naming->mapping_capacity, naming->modules.count + 1))
        return -ENOMEM;
    int added = intern_add(&naming->modules, &module->number, sizeof module->number, index);
    if (added <= 0)
        return added;
    memset(naming->mapping_ids[*index], 0, sizeof *naming->mapping_ids);
    int err = open_symbols(naming, module);
    return err || module->is_generated ? err
                                       : add_mappings(naming, module, naming->mapping_ids[*index]);
}

int naming_add_module(struct naming *naming, uint32_t number)
{
    uint32_t index;
    return find_module(naming, catalog_module(naming->catalog, number), &index);
}

static int add_named(const struct naming *naming, uint64_t address, const char *name, uint32_t *id)
{
    /* With no system name, no viewer tries to demangle or shorten the name. */
    struct profile_line line = {.name = name, .system_name = "", .filename = ""};
    return profile_add_location(naming->profile, 0, address, &line, 1, id);
}

static int add_code(const struct naming *naming, const struct catalog_module *module,
                    const uint32_t mapping_ids[REGION_SEGMENTS], uint64_t address,
                    struct naming_location *location)
{
    const struct profile_line *lines;
    size_t line_count;
    int err = symbols_resolve(module->symbols, address, &lines, &line_count);
    if (err)
        return err;
    uint32_t mapping_id = 0;
    for (size_t index = 0; index < REGION_SEGMENTS; index++) {
        if (address - module->record.code[index].address < module->record.code[index].size)
            mapping_id = mapping_ids[index];
    }
    const char *function = lines[line_count - 1].system_name;
    location->is_operator_new = !strncmp(function, "_Znwm", 5) || !strncmp(function, "_Znam", 5);
    return profile_add_location(naming->profile, mapping_id, module->record.bias + address, lines,
                                line_count, &location->id);
}

static int add_location(struct naming *naming, uint64_t frame, struct naming_location *location)
{
    uint64_t address = frame_address(frame);
    if (frame_module(frame) == FRAME_MARKER)
        return add_named(naming, 0, marker_names[address], &location->id);

    struct catalog_module *module = catalog_module(naming->catalog, frame_module(frame));
    uint32_t index;
    int err = module ? find_module(naming, module, &index) : 0;
    if (err)
        return err;
    if (module && !module->is_generated)
        return add_code(naming, module, naming->mapping_ids[index], address, location);

    char unknown[32];
    (void)snprintf(unknown, sizeof unknown, "[anon]+0x%" PRIx64, address);
    const char *name = module && module->jit ? jit_map_resolve(module->jit, address) : nullptr;
    return add_named(naming, address, name ? name : unknown, &location->id);
}

static int find_frame(struct naming *naming, uint64_t frame, uint32_t *index)
{
    struct naming_recent *recent =
        &naming->recent[frame * UINT64_C(0x9e3779b97f4a7c15) >> (64 - NAMING_RECENT_BITS)];
    if (recent->frame == frame && recent->ordinal) {
        *index = (uint32_t)recent->ordinal - 1;
        return 0;
    }
    if (ARRAY_RESERVE(naming->locations, naming->location_capacity, naming->frames.count + 1))
        return -ENOMEM;
    int added = intern_add(&naming->frames, &frame, sizeof frame, index);
    if (added < 0)
        return added;
    if (added)
        naming->locations[*index] = (struct naming_location){};
    *recent = (struct naming_recent){frame, (size_t)*index + 1};
    return 0;
}

int naming_locate(struct naming *naming, uint64_t frame, struct naming_location *location)
{
    uint32_t index;
    int err = find_frame(naming, frame, &index);
    if (!err && !naming->locations[index].id)
        err = add_location(naming, frame, &naming->locations[index]);
    if (!err)
        *location = naming->locations[index];
    return err;
}

int naming_expect(struct naming *naming, const uint64_t *frames, size_t count)
{
    int err =
        ARRAY_RESERVE(naming->expected, naming->expected_capacity, naming->expected_count + count);
    for (size_t index = 0; !err && index < count; index++)
        err = find_frame(naming, frames[index], &naming->expected[naming->expected_count++]);
    return err;
}

int naming_locate_expected(struct naming *naming)
{
    size_t count = naming->frames.count;
    struct {
        uint64_t frame; /* First, as the key of the sort. */
        uint32_t place;
    } *items = calloc(count + 1, sizeof *items);
    if (!items)
        return -ENOMEM;
    for (uint32_t place = 0; place < count; place++) {
        items[place].frame = *(const uint64_t *)intern_key(&naming->frames, place, nullptr);
        items[place].place = place;
    }
    qsort(items, count, sizeof *items, array_compare_words);
    int err = 0;
    for (size_t index = 0; !err && index < count; index++)
        err = add_location(naming, items[index].frame, &naming->locations[items[index].place]);
    free(items);
    return err;
}

void naming_clear(struct naming *naming)
{
    intern_clear(&naming->frames);
    intern_clear(&naming->modules);
    free(naming->locations);
    free(naming->expected);
    free(naming->mapping_ids);
}

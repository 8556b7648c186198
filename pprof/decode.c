#include "pprof/wire.h"

#include <errno.h>
#include <stdlib.h>

#include "pprof/profile.pb-c.h"
#include "pprof/scan.h"
#include "pprof/tables.h"

/* Two bytes of input can ask protobuf-c for a hundred of memory. */
static constexpr size_t PARSE_MEMORY_LIMIT = (size_t)2 << 30;
static constexpr int MAX_RECORDS =
    16000000; /* About what fits in that, but known before any of it is spent. */
static constexpr size_t BLOCK_SIZE = (size_t)64 << 10;

struct block {
    struct block *previous;
    uint64_t words[];
};

/* Serves protobuf-c's many small allocations, and frees them all at once. */
struct arena {
    struct block *last;
    char *next;
    size_t left, total;
    int err;
};

/* From a file's ids, which can be any numbers, to ours. */
struct id_map {
    uint32_t *ours; /* By id up to `count`, the usual case; then by number in `large_ids`. */
    size_t count;
    struct intern large_ids;
};

struct decoder {
    const Perftools__Profiles__Profile *wire;
    struct profile *profile;
    uint32_t *strings;
    struct id_map mappings, functions, locations;
    /* The first failure. A step that fails gives 0 in place of its result, which is harmless. */
    int err;
    const char *problem;
};

static void *arena_allocate(void *context, size_t size)
{
    struct arena *arena = context;
    size = (size | (sizeof(uint64_t) - 1)) + 1;
    if (size > arena->left) {
        size_t block_size = size > BLOCK_SIZE ? size : BLOCK_SIZE;
        arena->total += block_size;
        bool over_limit = arena->total > PARSE_MEMORY_LIMIT;
        struct block *block = over_limit ? nullptr : malloc(sizeof *block + block_size);
        if (!block) {
            arena->err = over_limit ? -EFBIG : -ENOMEM;
            return nullptr;
        }
        block->previous = arena->last;
        arena->last = block;
        arena->next = (char *)block->words;
        arena->left = block_size;
    }
    arena->next += size;
    arena->left -= size;
    return arena->next - size;
}

static void arena_keep(void *, void *)
{
}

static void arena_clear(struct arena *arena)
{
    while (arena->last) {
        struct block *block = arena->last;
        arena->last = block->previous;
        free(block);
    }
}

static void reject(struct decoder *decoder, const char *problem)
{
    if (!decoder->err) {
        decoder->err = -EBADMSG;
        decoder->problem = problem;
    }
}

static void note(struct decoder *decoder, int err)
{
    if (err == -EOVERFLOW)
        reject(decoder, "its values add up to more than 64 bits hold");
    else if (!decoder->err)
        decoder->err = err;
}

static void map_start(struct decoder *decoder, struct id_map *map, size_t count)
{
    map->count = count;
    map->ours = calloc(2 * count + 1, sizeof *map->ours);
    if (!map->ours)
        note(decoder, -ENOMEM);
}

static void map_clear(struct id_map *map)
{
    free(map->ours);
    intern_clear(&map->large_ids);
}

static void map_add_row(struct decoder *decoder, struct id_map *map, uint64_t id,
                        struct intern *table, const void *row, size_t size)
{
    size_t slot = id;
    if (id > map->count) {
        uint32_t number;
        if (intern_add(&map->large_ids, &id, sizeof id, &number) < 0) {
            note(decoder, -ENOMEM);
            return;
        }
        slot = map->count + 1 + number;
    }
    if (!id || map->ours[slot])
        reject(decoder, "an id is 0 or is used twice");
    else
        note(decoder, tables_add_row(table, row, size, &map->ours[slot]));
}

/* Gives 0 for an unknown id. */
static uint32_t map_find(const struct id_map *map, uint64_t id)
{
    if (id <= map->count)
        return map->ours[id];
    uint32_t number;
    return intern_find(&map->large_ids, &id, sizeof id, &number)
               ? map->ours[map->count + 1 + number]
               : 0;
}

static uint32_t decode_string(struct decoder *decoder, int64_t index)
{
    if ((uint64_t)index >= decoder->wire->n_string_table) {
        reject(decoder, "a string index is out of range");
        return 0;
    }
    if (index && !decoder->strings[index])
        note(decoder, tables_add_string(decoder->profile, decoder->wire->string_table[index],
                                        &decoder->strings[index]));
    return decoder->strings[index];
}

static struct value_type_row decode_value_type(struct decoder *decoder,
                                               const Perftools__Profiles__ValueType *type)
{
    struct value_type_row row;
    row.type = decode_string(decoder, type->type);
    row.unit = decode_string(decoder, type->unit);
    return row;
}

static void decode_header(struct decoder *decoder)
{
    const Perftools__Profiles__Profile *wire = decoder->wire;
    struct profile *profile = decoder->profile;
    if (wire->period_type)
        profile->period_type = decode_value_type(decoder, wire->period_type);
    for (size_t index = 0; index < wire->n_sample_type; index++)
        profile->sample_types[index] = decode_value_type(decoder, wire->sample_type[index]);
    for (size_t index = 0; index < wire->n_comment; index++)
        note(decoder, tables_add_comment(profile, decode_string(decoder, wire->comment[index])));
    profile->timing = (struct profile_timing){wire->time_nanos, wire->duration_nanos, wire->period};
    profile->default_sample_type = decode_string(decoder, wire->default_sample_type);
    profile->drop_frames = decode_string(decoder, wire->drop_frames);
    profile->keep_frames = decode_string(decoder, wire->keep_frames);
    profile->doc_url = decode_string(decoder, wire->doc_url);
}

static void decode_mapping(struct decoder *decoder, const Perftools__Profiles__Mapping *mapping)
{
    struct mapping_row row = {
        .memory_start = mapping->memory_start,
        .memory_limit = mapping->memory_limit,
        .file_offset = mapping->file_offset,
        .filename = decode_string(decoder, mapping->filename),
        .build_id = decode_string(decoder, mapping->build_id),
        .has_functions = mapping->has_functions != 0,
        .has_filenames = mapping->has_filenames != 0,
        .has_line_numbers = mapping->has_line_numbers != 0,
        .has_inline_frames = mapping->has_inline_frames != 0,
    };
    map_add_row(decoder, &decoder->mappings, mapping->id, &decoder->profile->mappings, &row,
                sizeof row);
}

static void decode_function(struct decoder *decoder, const Perftools__Profiles__Function *function)
{
    struct function_row row = {
        .name = decode_string(decoder, function->name),
        .system_name = decode_string(decoder, function->system_name),
        .filename = decode_string(decoder, function->filename),
        .start_line = function->start_line,
    };
    map_add_row(decoder, &decoder->functions, function->id, &decoder->profile->functions, &row,
                sizeof row);
}

static void decode_location(struct decoder *decoder, const Perftools__Profiles__Location *location)
{
    size_t size = location_row_size(location->n_line);
    struct location_row *row = tables_scratch(decoder->profile, size);
    if (!row) {
        note(decoder, -ENOMEM);
        return;
    }
    /* An unknown mapping is no mapping, as for `go tool pprof`. */
    *row = (struct location_row){.address = location->address,
                                 .mapping_id = map_find(&decoder->mappings, location->mapping_id),
                                 .is_folded = location->is_folded != 0};
    for (size_t index = 0; index < location->n_line; index++) {
        const Perftools__Profiles__Line *line = location->line[index];
        uint32_t function_id = map_find(&decoder->functions, line->function_id);
        if (!function_id)
            reject(decoder, "a line names an unknown function");
        row->lines[index] = (struct line_row){function_id, line->line, line->column};
    }
    map_add_row(decoder, &decoder->locations, location->id, &decoder->profile->locations, row,
                size);
}

static uint32_t decode_labels(struct decoder *decoder, const Perftools__Profiles__Sample *sample)
{
    struct label_row *rows = tables_scratch(decoder->profile, sample->n_label * sizeof *rows);
    if (!rows) {
        note(decoder, -ENOMEM);
        return 0;
    }
    for (size_t index = 0; index < sample->n_label; index++) {
        const Perftools__Profiles__Label *label = sample->label[index];
        rows[index] = (struct label_row){.key = decode_string(decoder, label->key)};
        rows[index].text = decode_string(decoder, label->str);
        if (!label->str) {
            rows[index].number = label->num;
            rows[index].unit = decode_string(decoder, label->num_unit);
        }
    }
    uint32_t label_set;
    note(decoder, tables_add_label_set(decoder->profile, rows, sample->n_label, &label_set));
    return label_set;
}

static void decode_sample(struct decoder *decoder, const Perftools__Profiles__Sample *sample)
{
    struct profile *profile = decoder->profile;
    if (sample->n_value != profile->sample_type_count)
        reject(decoder, "a sample does not have one value for each sample type");
    uint32_t label_set = decode_labels(decoder, sample);
    struct sample_row *row = tables_scratch(profile, sample_row_size(sample->n_location_id));
    if (!row) {
        note(decoder, -ENOMEM);
        return;
    }
    row->label_set = label_set;
    for (size_t frame = 0; frame < sample->n_location_id; frame++) {
        row->location_ids[frame] = map_find(&decoder->locations, sample->location_id[frame]);
        if (!row->location_ids[frame])
            reject(decoder, "a sample names an unknown location");
    }
    if (decoder->err)
        return;

    uint32_t index;
    int err = tables_add_sample(profile, row, sample->n_location_id, &index);
    note(decoder, err ? err : tables_add_values(profile, index, sample->value));
}

static void decode_tables(struct decoder *decoder)
{
    const Perftools__Profiles__Profile *wire = decoder->wire;
    if (!wire->n_string_table || *wire->string_table[0])
        reject(decoder, "its string table does not start with an empty string");
    if (!wire->n_sample_type)
        reject(decoder, "it has no sample types");
    if (decoder->err)
        return;

    decoder->strings = calloc(wire->n_string_table, sizeof *decoder->strings);
    note(decoder,
         decoder->strings ? tables_create(wire->n_sample_type, &decoder->profile) : -ENOMEM);
    map_start(decoder, &decoder->mappings, wire->n_mapping);
    map_start(decoder, &decoder->functions, wire->n_function);
    map_start(decoder, &decoder->locations, wire->n_location);
    if (decoder->err)
        return;

    decode_header(decoder);
    for (size_t index = 0; !decoder->err && index < wire->n_mapping; index++)
        decode_mapping(decoder, wire->mapping[index]);
    for (size_t index = 0; !decoder->err && index < wire->n_function; index++)
        decode_function(decoder, wire->function[index]);
    for (size_t index = 0; !decoder->err && index < wire->n_location; index++)
        decode_location(decoder, wire->location[index]);
    for (size_t index = 0; !decoder->err && index < wire->n_sample; index++)
        decode_sample(decoder, wire->sample[index]);
}

int profile_decode(const void *data, size_t size, struct profile **out, const char **problem)
{
    struct decoder decoder = {};
    struct arena arena = {};
    ProtobufCAllocator allocator = {arena_allocate, arena_keep, &arena};
    if (!size)
        reject(&decoder, "it is empty");
    else if (size > PROFILE_MAX_SIZE)
        note(&decoder, -EFBIG);
    else if (scan_exceeds_records(data, size, MAX_RECORDS))
        decoder = (struct decoder){.err = -EFBIG,
                                   .problem = "it is too large: the limit is 16 million records"};
    else
        decoder.wire = perftools__profiles__profile__unpack(&allocator, size, data);

    note(&decoder, arena.err);
    if (decoder.wire)
        decode_tables(&decoder);
    else
        reject(&decoder, "it is not a pprof profile, or it is cut short");

    arena_clear(&arena);
    free(decoder.strings);
    map_clear(&decoder.mappings);
    map_clear(&decoder.functions);
    map_clear(&decoder.locations);
    if (!decoder.err) {
        *out = decoder.profile;
        return 0;
    }
    profile_destroy(decoder.profile);
    if (!decoder.problem)
        decoder.problem = decoder.err == -EFBIG ? "it is too large" : "out of memory";
    if (problem)
        *problem = decoder.problem;
    return decoder.err;
}

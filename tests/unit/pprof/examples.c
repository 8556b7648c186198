#include "tests/unit/pprof/examples.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/random.h"
#include "pprof/view.h"
#include "tests/unit/unit.h"

struct profile *example_empty(void)
{
    struct profile *profile = nullptr;
    assert_int_equal(profile_create_kind(PROFILE_CPU, &profile), 0);
    return profile;
}

void example_add(struct profile *profile, const char *stack, int64_t value,
                 const struct profile_label *labels, size_t label_count)
{
    uint32_t ids[16];
    size_t depth = strlen(stack);
    for (size_t frame = 0; frame < depth; frame++) {
        struct profile_line line = {.name = (char[]){stack[frame], '\0'}};
        assert_int_equal(profile_add_location(profile, 0, 0, &line, 1, &ids[frame]), 0);
    }
    assert_int_equal(
        profile_add_sample(profile, ids, depth, (int64_t[]){1, value}, labels, label_count), 0);
}

static uint32_t add_random_location(struct profile *profile, uint64_t *seed)
{
    static const char *const names[] = {"main", "run", "f<int>(x)", "größe", ""};
    struct profile_line lines[3];
    size_t line_count = random_next(seed) % 4;
    for (size_t index = 0; index < line_count; index++) {
        const char *name = names[random_next(seed) % ARRAY_LENGTH(names)];
        lines[index] = (struct profile_line){name, "_Z1f", "a.c", 3, (int64_t)random_next(seed)};
    }
    uint32_t mapping_id = (uint32_t)(random_next(seed) % 3), id = 0;
    assert_int_equal(
        profile_add_location(profile, mapping_id, random_next(seed), lines, line_count, &id), 0);
    return id;
}

struct profile *example_random(uint64_t seed, size_t sample_count)
{
    static const struct profile_mapping mappings[] = {
        {0x1000, 0x9000, 0, "/bin/app", "ab12", true, false, true, false},
        {0xa000, UINT64_MAX, 0x2000, "/lib/c.so", "", false, true, false, true},
    };
    struct profile *profile = example_empty();
    uint32_t id, locations[200], stack[300];
    for (size_t index = 0; index < ARRAY_LENGTH(mappings); index++)
        assert_int_equal(profile_add_mapping(profile, &mappings[index], &id), 0);
    for (size_t index = 0; index < ARRAY_LENGTH(locations); index++)
        locations[index] = add_random_location(profile, &seed);

    for (size_t sample = 0; sample < sample_count; sample++) {
        size_t depth = 1 + random_next(&seed) % (sample % 8 ? 4 : ARRAY_LENGTH(stack));
        for (size_t frame = 0; frame < depth; frame++)
            stack[frame] = locations[random_next(&seed) % ARRAY_LENGTH(locations)];
        struct profile_label labels[] = {{.key = "thread", .text = sample % 2 ? "a" : "b"},
                                         {.key = "size", .number = INT64_MIN, .unit = "bytes"}};
        int64_t values[] = {1, (int64_t)random_next(&seed) / 100000};
        assert_int_equal(profile_add_sample(profile, stack, depth, values, labels, sample % 3), 0);
    }
    assert_int_equal(profile_add_comment(profile, "a comment"), 0);
    profile_set_timing(profile, (struct profile_timing){1700000000000000000, 15, 10000000});
    return profile;
}

void assert_samples(const struct profile *profile, const char *expected)
{
    char listed[1024] = "";
    FILE *stream = fmemopen(listed, sizeof listed, "w");
    for (size_t index = 0; index < profile_sample_count(profile); index++) {
        struct profile_sample sample = profile_sample(profile, index);
        for (size_t frame = 0; frame < sample.depth; frame++)
            fputs(profile_line(profile, sample.location_ids[frame], 0).name, stream);
        for (size_t number = 0; number < sample.label_count; number++) {
            struct profile_label label = profile_label(profile, sample.label_set, number);
            fprintf(stream, " %s=%s", label.key, label.text);
        }
        fprintf(stream, ":%" PRId64 ";", sample.values[profile_default_sample_type(profile)]);
    }
    fclose(stream);
    assert_string_equal(listed, expected);
}

static void print_mapping(FILE *stream, struct profile_mapping mapping)
{
    fprintf(stream, "[%" PRIx64 " %" PRIx64 " %" PRIx64 " %s %s %d%d%d%d]", mapping.memory_start,
            mapping.memory_limit, mapping.file_offset, mapping.filename, mapping.build_id,
            mapping.has_functions, mapping.has_filenames, mapping.has_line_numbers,
            mapping.has_inline_frames);
}

static void print_location(FILE *stream, const struct profile *profile, uint32_t id)
{
    struct profile_location location = profile_location(profile, id);
    fprintf(stream, "\n%" PRIx64, location.address);
    if (location.mapping_id)
        print_mapping(stream, profile_mapping(profile, location.mapping_id));
    for (size_t index = 0; index < location.line_count; index++) {
        struct profile_line line = profile_line(profile, id, index);
        fprintf(stream, "(%s %s %s %" PRId64 " %" PRId64 ")", line.name, line.system_name,
                line.filename, line.start_line, line.line);
    }
}

static void print_sample(FILE *stream, const struct profile *profile, struct profile_sample sample)
{
    for (size_t type = 0; type < profile_sample_type_count(profile); type++)
        fprintf(stream, "\n%s/%s %" PRId64, profile_sample_type(profile, type).type,
                profile_sample_type(profile, type).unit, sample.values[type]);
    for (size_t frame = 0; frame < sample.depth; frame++)
        print_location(stream, profile, sample.location_ids[frame]);
    for (int initial = 'a'; initial <= 'z'; initial++) {
        for (size_t index = 0; index < sample.label_count; index++) {
            struct profile_label label = profile_label(profile, sample.label_set, index);
            if (label.key[0] == initial)
                fprintf(stream, "{%s %s %" PRId64 " %s}", label.key, label.text ? label.text : "",
                        label.number, label.unit ? label.unit : "");
        }
    }
}

static char *describe(const struct profile *profile)
{
    char *text = nullptr;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    struct profile_timing timing = profile_timing(profile);
    fprintf(stream, "%" PRId64 " %" PRId64 " %" PRId64 " %s/%s %zu", timing.time_ns,
            timing.duration_ns, timing.period, profile_period_type(profile).type,
            profile_period_type(profile).unit, profile_default_sample_type(profile));
    if (profile_mapping_count(profile))
        print_mapping(stream, profile_mapping(profile, 1));
    for (size_t index = 0; index < profile_comment_count(profile); index++)
        fprintf(stream, "\n%s", profile_comment(profile, index));
    for (size_t index = 0; index < profile_sample_count(profile); index++)
        print_sample(stream, profile, profile_sample(profile, index));
    fclose(stream);
    return text;
}

void assert_same_profile(const struct profile *left, const struct profile *right)
{
    char *left_text = describe(left), *right_text = describe(right);
    assert_string_equal(left_text, right_text);
    free(left_text);
    free(right_text);
}

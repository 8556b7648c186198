#include <errno.h>
#include <string.h>

#include "pprof/merge.h"
#include "tests/unit/pprof/examples.h"
#include "tests/unit/unit.h"

static void a_merge_sums_values_and_durations_and_keeps_the_earliest_time(void **)
{
    struct profile *into = example_empty(), *from = example_empty();
    example_add(into, "ab", 1, nullptr, 0);
    profile_set_timing(into, (struct profile_timing){200, 10, 5});
    example_add(from, "cb", 2, nullptr, 0);
    example_add(from, "ab", 4, nullptr, 0);
    profile_set_timing(from, (struct profile_timing){100, 20, 3});

    assert_int_equal(profile_merge(into, from, nullptr), 0);

    assert_samples(into, "ab:5;cb:2;");
    assert_int_equal(profile_timing(into).time_ns, 100);
    assert_int_equal(profile_timing(into).duration_ns, 30);
    assert_int_equal(profile_timing(into).period, 5);
    profile_destroy(into);
    profile_destroy(from);
}

static void random_profiles_copy_exactly_and_merge_to_their_total(void **)
{
    struct profile *sum = example_empty();
    int64_t total = 0;
    for (uint64_t seed = 0; seed < 20; seed++) {
        struct profile *profile = example_random(seed % 15, 200), *copy;
        assert_int_equal(profile_copy(profile, nullptr, &copy), 0);
        assert_same_profile(profile, copy);

        assert_int_equal(profile_merge(sum, copy, nullptr), 0);

        total += profile_total(profile, 1);
        assert_int_equal(profile_total(sum, 1), total);
        profile_destroy(profile);
        profile_destroy(copy);
    }
    assert_int_equal(profile_comment_count(sum), 1);
    profile_destroy(sum);
}

static void merge_process(struct profile *into, uint64_t base, const char *build_id)
{
    struct profile *profile = example_empty();
    struct profile_mapping mapping = {.memory_start = base,
                                      .memory_limit = base + 0x1000,
                                      .filename = "/bin/app",
                                      .build_id = build_id};
    uint32_t id;
    assert_int_equal(profile_add_mapping(profile, &mapping, &id), 0);
    assert_int_equal(
        profile_add_location(profile, id, base + 0x10, &(struct profile_line){.name = "f"}, 1, &id),
        0);
    assert_int_equal(profile_add_sample(profile, &id, 1, (int64_t[]){1, 1}, nullptr, 0), 0);
    assert_int_equal(profile_merge(into, profile, nullptr), 0);
    profile_destroy(profile);
}

static void one_build_at_two_addresses_is_one_mapping(void **)
{
    struct profile *into = example_empty();

    merge_process(into, 0x5000, "aa");
    merge_process(into, 0x1000, "aa");
    merge_process(into, 0x5000, "bb");

    assert_samples(into, "f:2;f:1;");
    assert_int_equal(profile_mapping_count(into), 2);
    assert_int_equal(profile_location(into, 1).address, 0x5010);
    profile_destroy(into);
}

static bool keep_route(void *, const struct profile_label *label)
{
    return !strcmp(label->key, "route");
}

static struct profile_cut cut_from_table(void *cuts, size_t index)
{
    return ((const struct profile_cut *)cuts)[index];
}

static void a_filter_drops_labels_and_folds_stacks(void **)
{
    struct profile *profile = example_empty(), *copy;
    struct profile_label labels[] = {{.key = "route", .text = "/"}, {.key = "thread", .text = "t"}};
    example_add(profile, "ab", 1, labels, 2);
    example_add(profile, "ab", 2, labels, 1);
    example_add(profile, "cb", 4, labels, 2);
    example_add(profile, "db", 8, nullptr, 0);
    example_add(profile, "eb", 16, nullptr, 0);
    example_add(profile, "fb", 32, nullptr, 0);
    struct profile_cut cuts[] = {
        [2] = {.dropped_frames = 1, .leaf = "?", .drop_labels = true},
        [3] = {.dropped_frames = 1, .leaf = "?"},
        [4] = {.dropped_frames = SIZE_MAX, .leaf = "?"},
        [5] = {.skip = true},
    };

    assert_int_equal(
        profile_copy(profile, &(struct profile_filter){keep_route, cut_from_table, cuts}, &copy),
        0);

    assert_samples(copy, "ab route=/:3;?b:12;?:16;");
    assert_int_equal(profile_function_count(copy), 3);
    profile_destroy(profile);
    profile_destroy(copy);
}

static void sample_types_are_matched_by_name(void **)
{
    struct profile *from = example_empty(), *narrow, *heap;
    example_add(from, "a", 7, nullptr, 0);
    struct profile_value_type cpu = {"cpu", "nanoseconds"};
    assert_int_equal(profile_create(&cpu, 1, cpu, &narrow), 0);
    assert_int_equal(profile_create_kind(PROFILE_HEAP, &heap), 0);

    assert_int_equal(profile_merge(narrow, from, nullptr), 0);
    assert_int_equal(profile_merge(from, narrow, nullptr), -EINVAL);
    assert_int_equal(profile_merge(heap, from, nullptr), -EINVAL);

    assert_samples(narrow, "a:7;");
    profile_destroy(from);
    profile_destroy(narrow);
    profile_destroy(heap);
}

static void an_overflowing_merge_changes_no_value(void **)
{
    struct profile *into = example_empty(), *from = example_empty();
    example_add(into, "a", 1, nullptr, 0);
    example_add(into, "b", 2, nullptr, 0);
    example_add(from, "a", 4, nullptr, 0);
    example_add(from, "b", INT64_MAX, nullptr, 0);

    assert_int_equal(profile_merge(into, from, nullptr), -EOVERFLOW);

    assert_samples(into, "a:1;b:2;");
    profile_destroy(into);
    profile_destroy(from);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_merge_sums_values_and_durations_and_keeps_the_earliest_time),
        cmocka_unit_test(random_profiles_copy_exactly_and_merge_to_their_total),
        cmocka_unit_test(one_build_at_two_addresses_is_one_mapping),
        cmocka_unit_test(a_filter_drops_labels_and_folds_stacks),
        cmocka_unit_test(sample_types_are_matched_by_name),
        cmocka_unit_test(an_overflowing_merge_changes_no_value),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

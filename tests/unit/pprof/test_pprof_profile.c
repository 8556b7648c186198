#include <errno.h>

#include "base/array.h"
#include "pprof/view.h"
#include "tests/unit/pprof/examples.h"
#include "tests/unit/unit.h"

static void equal_stacks_with_equal_labels_are_summed(void **)
{
    struct profile *profile = example_empty();
    struct profile_label first = {.key = "k", .text = "1"}, second = {.key = "l", .text = "2"};

    example_add(profile, "ab", 1, nullptr, 0);
    example_add(profile, "ba", 2, nullptr, 0);
    example_add(profile, "ab", 4, (struct profile_label[]){first, second}, 2);
    example_add(profile, "ab", 8, (struct profile_label[]){second, first}, 2);
    example_add(profile, "ab", 16, &(struct profile_label){.key = "k", .text = ""}, 1);

    assert_samples(profile, "ab:17;ba:2;ab k=1 l=2:12;");
    assert_int_equal(profile_total(profile, 1), 31);
    assert_int_equal(profile_location_count(profile), 2);
    assert_int_equal(profile_function_count(profile), 2);
    profile_destroy(profile);
}

static void bytes_that_are_not_utf8_are_replaced(void **)
{
    static const char *const cases[][2] = {
        {"a é € 😀 \xf4\x8f\xbf\xbf", "a é € 😀 \xf4\x8f\xbf\xbf"},
        {"caf\xe9", "caf�"},
        {"cut \xe2\x82", "cut ��"},
        {"overlong \xc0\xaf", "overlong ��"},
        {"surrogate \xed\xa0\x80", "surrogate ���"},
        {"too high \xf4\x90\x80\x80", "too high ����"},
        {"\x80\xff.", "��."},
    };
    struct profile *profile = example_empty();
    for (size_t index = 0; index < ARRAY_LENGTH(cases); index++) {
        assert_int_equal(profile_add_comment(profile, cases[index][0]), 0);
        assert_string_equal(profile_comment(profile, index), cases[index][1]);
    }
    profile_destroy(profile);
}

static void unknown_ids_are_refused(void **)
{
    struct profile *profile = example_empty();
    uint32_t id = 1;

    assert_int_equal(profile_add_sample(profile, &id, 1, (int64_t[]){1, 1}, nullptr, 0), -EINVAL);
    assert_int_equal(profile_add_location(profile, 1, 0, nullptr, 0, &id), -EINVAL);

    assert_int_equal(profile_sample_count(profile), 0);
    profile_destroy(profile);
}

static void sums_never_wrap(void **)
{
    struct profile *profile = example_empty();
    example_add(profile, "", INT64_MAX, nullptr, 0);
    example_add(profile, "a", 1, nullptr, 0);

    assert_int_equal(profile_add_sample(profile, nullptr, 0, (int64_t[]){1, 1}, nullptr, 0),
                     -EOVERFLOW);

    assert_int_equal(profile_total(profile, 0), 2);
    assert_int_equal(profile_total(profile, 1), INT64_MAX);
    profile_destroy(profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_stacks_with_equal_labels_are_summed),
        cmocka_unit_test(bytes_that_are_not_utf8_are_replaced),
        cmocka_unit_test(unknown_ids_are_refused),
        cmocka_unit_test(sums_never_wrap),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

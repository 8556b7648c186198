#include "tests/unit/unit.h"

#include <stdckdint.h>
#include <stdlib.h>

#include "collector/protocol/frame.h"
#include "engine/weights.h"

enum {
    PERIOD_NS = 1000,
    ONE = 1 << REGION_FRACTION_BITS,
    ONE_BYTE = 1 << REGION_ENTRY_BYTE_FRACTION_BITS,
};

static struct sums sums;
static int64_t (*values)[2];

static int set_up(void **)
{
    sums = (struct sums){.max_memory = SIZE_MAX};
    return catalog_create(0, &sums.catalog);
}

static int tear_down(void **)
{
    free(values);
    sums_clear(&sums);
    catalog_destroy(sums.catalog);
    return 0;
}

/* Each has a stack of its own. */
static void add(struct sample_labels labels, int64_t count, int64_t amount)
{
    uint64_t frame = frame_make(FRAME_NO_MODULE, sums_count(&sums));
    sums_add(&sums, &(struct sample){&labels, &frame, 1, {count, amount}});
}

static void add_time(uint64_t routine, int64_t nanoseconds)
{
    add((struct sample_labels){.routine = routine}, 0, nanoseconds);
}

static void add_correction(uint64_t routine, int64_t nanoseconds)
{
    add((struct sample_labels){.routine = routine, .is_correction = true}, 0, nanoseconds);
}

static void assert_times(const int64_t *expected, size_t count)
{
    values = weights_compute(&sums, PROFILE_CPU, PERIOD_NS);
    assert_int_equal(sums_count(&sums), count);
    for (size_t index = 0; index < count; index++)
        assert_int_equal(values[index][1], expected[index]);
}

static int64_t total(int which)
{
    int64_t sum = 0;
    for (size_t index = 0; index < sums_count(&sums); index++)
        assert_false(ckd_add(&sum, sum, values[index][which]));
    return sum;
}

static void heap_fractions_are_rounded_once_for_the_whole_profile(void **)
{
    for (int index = 0; index < 1000; index++)
        add((struct sample_labels){}, ONE + ONE / 4, 100 * ONE_BYTE + ONE_BYTE / 2);

    values = weights_compute(&sums, PROFILE_HEAP, 0);

    assert_int_equal(total(0), 1250);
    assert_int_equal(total(1), 100500);
    for (int index = 0; index < 1000; index++)
        assert_in_range(values[index][0], 1, 2);
}

static void sample_count_is_the_time_over_the_period(void **)
{
    for (int index = 0; index < 100; index++)
        add_time(0, PERIOD_NS / 4);

    values = weights_compute(&sums, PROFILE_CPU, PERIOD_NS);

    assert_int_equal(total(0), 25);
    assert_int_equal(total(1), 25 * PERIOD_NS);
}

static void corrections_scale_the_samples_of_their_own_routine(void **)
{
    add_time(1, 1000);
    add_time(1, 3000);
    add_correction(1, 2000);
    add_time(2, 4000);
    add_correction(2, -1000);
    add_time(3, 500);

    assert_times((int64_t[]){1500, 4500, 0, 3000, 0, 500}, 6);
}

static void processes_of_one_program_share_corrections_and_other_programs_do_not(void **)
{
    add((struct sample_labels){.pid = 1, .program = "cc1"}, 0, 1000);
    add((struct sample_labels){.pid = 2, .program = "cc1", .is_correction = true}, 0, 1000);
    add((struct sample_labels){.pid = 3, .program = "as"}, 0, 1000);

    assert_times((int64_t[]){2000, 0, 1000}, 3);
}

static void routine_without_samples_keeps_its_net_correction(void **)
{
    add_correction(1, 800);
    add_correction(1, -200);
    add_correction(2, -300);

    assert_times((int64_t[]){600, 0, 0}, 3);
}

static void time_from_a_clock_is_never_scaled(void **)
{
    add((struct sample_labels){.is_exact = true}, 0, 700);
    add_time(0, 1000);
    add_correction(0, 1000);

    assert_times((int64_t[]){700, 2000, 0}, 3);
}

static void absurd_values_neither_overflow_nor_hide_the_others(void **)
{
    add_time(1, INT64_MAX);
    add_time(2, 1000);
    add_correction(2, INT64_MIN);
    add_time(3, 1000);

    assert_times((int64_t[]){0, 0, 0, 1000}, 4);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(heap_fractions_are_rounded_once_for_the_whole_profile),
        TEST(sample_count_is_the_time_over_the_period),
        TEST(corrections_scale_the_samples_of_their_own_routine),
        TEST(processes_of_one_program_share_corrections_and_other_programs_do_not),
        TEST(routine_without_samples_keeps_its_net_correction),
        TEST(time_from_a_clock_is_never_scaled),
        TEST(absurd_values_neither_overflow_nor_hide_the_others),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

#include <fenv.h>
#include <math.h>

#include "collector/poisson.h"
#include "collector/protocol/region.h"
#include "tests/unit/unit.h"

static constexpr double UNIT = 1 << REGION_FRACTION_BITS;

static const uint64_t intervals[] = {2, 3, 100, 1024, 512 << 10, 1 << 30, UINT64_C(1) << 40};

static void weights_are_the_inverse_of_the_chance(void **)
{
    for (size_t index = 0; index < sizeof intervals / sizeof *intervals; index++) {
        for (uint64_t size = 0; size < UINT64_C(1) << 46; size += size / 3 + 1) {
            double expected = -1 / expm1(-(double)(size + 1) / (double)intervals[index]);
            struct poisson_weight weight = poisson_weigh(size, intervals[index]);
            assert_true(fabs((double)weight.objects / UNIT / expected - 1) < 1 / UNIT);
            assert_int_equal(weight.bytes, weight.objects * size);
        }
    }
}

static void an_interval_of_one_records_every_block_exactly(void **)
{
    uint64_t random_state = 1;
    assert_int_equal(poisson_gap(1, &random_state), 0);
    for (uint64_t size = 0; size < 100; size++)
        assert_int_equal(poisson_weigh(size, 1).objects, 1 << REGION_FRACTION_BITS);
}

/* Kolmogorov's statistic, on a grid; 1.95 is its 99.9th percentile. */
static void gaps_are_exponential(void **)
{
    constexpr int DRAWS = 400000;
    constexpr int POINTS = 64;
    uint64_t random_state = 7;
    for (size_t index = 0; index < sizeof intervals / sizeof *intervals; index++) {
        uint64_t interval = intervals[index];
        uint64_t step = interval / 8 + 1;
        double counts[POINTS + 1] = {};
        double sum = 0;
        for (int draw = 0; draw < DRAWS; draw++) {
            uint64_t gap = poisson_gap(interval, &random_state);
            counts[gap / step < POINTS ? gap / step : POINTS]++;
            sum += (double)gap;
        }
        double below = 0;
        for (uint64_t point = 0; point < POINTS; point++) {
            below += counts[point] / DRAWS;
            double expected = -expm1(-(double)((point + 1) * step) / (double)interval);
            assert_true(fabs(below - expected) * sqrt(DRAWS) < 1.95);
        }
        double mean = 1 / expm1(1 / (double)interval);
        assert_true(fabs(sum / DRAWS - mean) < 4 * (double)interval / sqrt(DRAWS));
    }
}

static void floating_point_flags_stay_clear(void **)
{
    uint64_t random_state = 3;
    feclearexcept(FE_ALL_EXCEPT);
    poisson_weigh(poisson_gap(1000, &random_state), 777);
    assert_int_equal(fetestexcept(FE_ALL_EXCEPT), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(weights_are_the_inverse_of_the_chance),
        cmocka_unit_test(an_interval_of_one_records_every_block_exactly),
        cmocka_unit_test(gaps_are_exponential),
        cmocka_unit_test(floating_point_flags_stay_clear),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

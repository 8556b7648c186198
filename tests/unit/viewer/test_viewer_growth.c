/* Simulates the sampled heaps of stacks that leak and that do not. Generators are seeded. */
#include <math.h>

#include "base/random.h"
#include "tests/unit/unit.h"
#include "viewer/top/growth.h"

static constexpr double INTERVAL = 512.0 * 1024;
static constexpr int TRIALS = 1000;

enum {
    MAX_SNAPSHOTS = 240
};

/* The mean number of samples that the stack holds at `time`, which runs from 0 to 1. */
typedef double shape(double time);

struct workload {
    shape *samples;
    double survival; /* The chance that a block is still there one snapshot later. */
};

static unsigned draw_poisson(uint64_t *state, double mean)
{
    unsigned count = 0;
    while ((mean += log(random_unit(state))) > 0)
        count++;
    return count;
}

static void simulate(struct workload workload, uint64_t *state, double *bytes, size_t count)
{
    unsigned held = 0;
    double mean = 0;
    for (size_t index = 0; index < count; index++) {
        double next_mean = workload.samples((double)index / (double)(count - 1));
        double survival = mean > 0 ? fmin(workload.survival, next_mean / mean) : 0;
        for (unsigned sample = survival < 1 ? held : 0; sample; sample--)
            held -= random_unit(state) >= survival;
        held += draw_poisson(state, next_mean - mean * survival);
        mean = next_mean;
        bytes[index] = held * INTERVAL;
    }
}

static struct growth judge(const double *bytes, size_t count, double interval, double block_bytes)
{
    return growth_judge(
        &(struct growth_series){bytes, count, interval, block_bytes, 1, (double[MAX_SNAPSHOTS]){}});
}

static double share_reported(const char *name, struct workload workload, size_t count)
{
    uint64_t state = 1;
    double bytes[MAX_SNAPSHOTS], reports = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        simulate(workload, &state, bytes, count);
        reports += judge(bytes, count, INTERVAL, 64).keeps_growing;
    }
    print_message("%s, %zu snapshots: %.1f%%\n", name, count, 100 * reports / TRIALS);
    return reports / TRIALS;
}

static void assert_rarely_reported(const char *name, struct workload workload, double most)
{
    assert_true(share_reported(name, workload, 8) <= 0.05);
    assert_true(share_reported(name, workload, 40) <= most);
    assert_true(share_reported(name, workload, MAX_SNAPSHOTS) <= most);
}

static void assert_found(const char *name, struct workload workload, size_t fewest, double least)
{
    assert_true(share_reported(name, workload, fewest) >= least);
    assert_true(share_reported(name, workload, 40) >= least);
    assert_true(share_reported(name, workload, MAX_SNAPSHOTS) >= least);
}

static double steady(double)
{
    return 40;
}

static double large_and_steady(double time)
{
    return 10 * steady(time);
}

static double jump(double time)
{
    return time < 0.6 ? 10 : 200;
}

static double cache_filling_up(double time)
{
    return 200 * fmin(time / 0.7, 1);
}

static double cache_warming(double time)
{
    return 200 * -expm1(-5 * time);
}

static double sawtooth(double time)
{
    return 200 * fmod(time * 2.99, 1);
}

static double leak(double time)
{
    return 100 * time;
}

static double small_leak(double time)
{
    return 20 * time;
}

static double leak_on_a_large_base(double time)
{
    return 1000 + leak(time);
}

static double leak_after_warm_up(double time)
{
    return 500 * fmin(time / 0.1, 1) + 2 * leak(time);
}

static double late_leak(double time)
{
    return 10 + 400 * fmax(time - 0.5, 0);
}

static double leak_beside_churn(double time)
{
    return 40 + 4 * leak(time);
}

static void sampling_noise_is_no_leak(void **)
{
    assert_rarely_reported("short-lived blocks", (struct workload){steady, 0}, 0.01);
    assert_rarely_reported("long-lived blocks", (struct workload){steady, 0.9}, 0.01);
    assert_rarely_reported("many long-lived blocks", (struct workload){large_and_steady, 0.9},
                           0.01);
    assert_rarely_reported("very long-lived blocks", (struct workload){steady, 0.995}, 0.01);
}

static void growth_that_ends_is_no_leak(void **)
{
    assert_rarely_reported("one jump", (struct workload){jump, 1}, 0.01);
    assert_rarely_reported("one jump, with churn", (struct workload){jump, 0.5}, 0.01);
    assert_rarely_reported("a cache that fills up", (struct workload){cache_filling_up, 1}, 0.01);
    assert_rarely_reported("a cache that warms", (struct workload){cache_warming, 1}, 0.01);
    assert_rarely_reported("a sawtooth", (struct workload){sawtooth, 1}, 0.05);
}

static void leaks_are_found(void **)
{
    assert_found("50 MiB", (struct workload){leak, 1}, 8, 0.95);
    assert_found("10 MiB", (struct workload){small_leak, 1}, 8, 0.5);
    assert_found("50 MiB on 500 MiB", (struct workload){leak_on_a_large_base, 1}, 8, 0.95);
    assert_found("after a warm-up", (struct workload){leak_after_warm_up, 1}, 16, 0.9);
    assert_found("from half-way", (struct workload){late_leak, 1}, 8, 0.9);
    assert_found("with churn", (struct workload){leak_beside_churn, 0}, 8, 0.9);
}

static void the_rate_is_unbiased(void **)
{
    uint64_t generator = 1;
    double bytes[MAX_SNAPSHOTS], sum = 0, found = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        simulate((struct workload){leak, 1}, &generator, bytes, 101);
        struct growth growth = judge(bytes, 101, INTERVAL, 64);
        sum += growth.bytes_per_snapshot;
        found += growth.keeps_growing;
    }
    /* One trial's error is 12%, so the mean's is 0.4%. */
    assert_true(fabs(sum / found / INTERVAL - 1) < 0.02);
}

static void blocks_that_are_always_sampled_need_no_margin(void **)
{
    const double one_more_each_time[] = {100, 200, 300, 400};
    assert_true(judge(one_more_each_time, 4, 1, 100).keeps_growing);
    assert_false(judge(one_more_each_time, 4, INTERVAL, 100).keeps_growing);
}

static void a_vector_leaks_until_it_is_overdue_to_double(void **)
{
    double bytes[MAX_SNAPSHOTS];
    for (size_t index = 0; index < MAX_SNAPSHOTS; index++)
        bytes[index] = 0x1p20 * exp2(ceil(log2((double)index + 1)));
    for (size_t count = 16; count <= MAX_SNAPSHOTS; count++)
        assert_true(judge(bytes, count, INTERVAL, bytes[count - 1] / 2).keeps_growing);

    for (size_t index = 64; index < MAX_SNAPSHOTS; index++)
        bytes[index] = bytes[63];
    for (size_t count = 66; count <= MAX_SNAPSHOTS; count++)
        assert_false(judge(bytes, count, INTERVAL, bytes[count - 1] / 2).keeps_growing);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sampling_noise_is_no_leak),
        cmocka_unit_test(growth_that_ends_is_no_leak),
        cmocka_unit_test(leaks_are_found),
        cmocka_unit_test(the_rate_is_unbiased),
        cmocka_unit_test(blocks_that_are_always_sampled_need_no_margin),
        cmocka_unit_test(a_vector_leaks_until_it_is_overdue_to_double),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

/* Fails each allocation in turn. The linker sends this project's calls to the __wrap_ functions. */
#include <errno.h>
#include <stdlib.h>

#include "pprof/compress.h"
#include "pprof/merge.h"
#include "pprof/wire.h"
#include "tests/unit/pprof/examples.h"
#include "tests/unit/unit.h"

void *__real_malloc(size_t size), *__wrap_malloc(size_t size);
void *__real_calloc(size_t count, size_t size), *__wrap_calloc(size_t count, size_t size);
void *__real_reallocarray(void *old, size_t count, size_t size);
void *__wrap_reallocarray(void *old, size_t count, size_t size);

static size_t countdown; /* The allocation that takes it to 0 fails. */

static bool fails_now(void)
{
    return countdown && !--countdown;
}

void *__wrap_malloc(size_t size)
{
    return fails_now() ? nullptr : __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size)
{
    return fails_now() ? nullptr : __real_calloc(count, size);
}

void *__wrap_reallocarray(void *old, size_t count, size_t size)
{
    return fails_now() ? nullptr : __real_reallocarray(old, count, size);
}

/* Stops the countdown, and checks that `err` says whether an allocation failed. */
static bool allocation_failed(int err)
{
    bool failed = !countdown;
    countdown = 0;
    assert_int_equal(err, failed ? -ENOMEM : 0);
    return failed;
}

static void a_merge_that_runs_out_of_memory_can_be_repeated_and_counts_once(void **)
{
    struct profile *from = example_random(1, 100);
    size_t attempt = 0;
    for (bool failed = true; failed;) {
        struct profile *into = example_empty();
        example_add(into, "a", 7, nullptr, 0);
        countdown = ++attempt;

        failed = allocation_failed(profile_merge(into, from, nullptr));

        if (failed) {
            assert_int_equal(profile_total(into, 1), 7);
            assert_int_equal(profile_merge(into, from, nullptr), 0);
        }
        assert_int_equal(profile_total(into, 1), profile_total(from, 1) + 7);
        assert_int_equal(profile_sample_count(into), profile_sample_count(from) + 1);
        profile_destroy(into);
    }
    assert_true(attempt > 10);
    profile_destroy(from);
}

static int round_trip(const struct profile *profile, struct profile **out)
{
    struct bytes encoded = {}, packed = {}, unpacked = {};
    int err = profile_encode(profile, &encoded);
    if (!err)
        err = compress_pack(COMPRESS_GZIP, encoded.data, encoded.size, &packed);
    if (!err)
        err = compress_unpack(packed.data, packed.size, PROFILE_MAX_SIZE, &unpacked);
    if (!err)
        err = profile_decode(unpacked.data, unpacked.size, out, nullptr);
    free(encoded.data);
    free(packed.data);
    free(unpacked.data);
    return err;
}

static void encoding_and_decoding_report_every_failed_allocation(void **)
{
    struct profile *profile = example_random(2, 100), *decoded = nullptr;
    size_t attempt = 0;

    do
        countdown = ++attempt;
    while (allocation_failed(round_trip(profile, &decoded)));

    assert_true(attempt > 10);
    assert_same_profile(profile, decoded);
    profile_destroy(profile);
    profile_destroy(decoded);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_merge_that_runs_out_of_memory_can_be_repeated_and_counts_once),
        cmocka_unit_test(encoding_and_decoding_report_every_failed_allocation),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

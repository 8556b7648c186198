/* The bytes and names that the exporter leaves on disk or gets from a server. */
#include <errno.h>
#include <time.h>

#include "base/array.h"
#include "base/clock.h"
#include "exporter/grpc.h"
#include "exporter/profile_name.h"
#include "exporter/spool_entry.h"
#include "pprof/lull.h"
#include "tests/unit/exporter/sample_profile.h"
#include "tests/unit/unit.h"

static char series[] = "shop\0env\0prod";

static struct bytes pack_window(int64_t time_ns, int64_t weight)
{
    struct profile *profile =
        sample_profile((struct sample_recipe){PROFILE_CPU, time_ns, 10, 3, .weight = weight});
    char comment[LULL_COMMENT_SIZE];
    lull_format((struct lull){time_ns - 40, time_ns, .recorded_ns = 15}, PROFILE_CPU, comment);
    assert_int_equal(profile_add_comment(profile, comment), 0);
    struct bytes bytes;
    assert_int_equal(parcel_pack(PROFILE_CPU, (struct bytes){(uint8_t *)series, sizeof series},
                                 profile, COMPRESS_ZSTD, &bytes),
                     0);
    profile_destroy(profile);
    return bytes;
}

static void parcel_with_any_bit_flipped_or_any_end_cut_is_damaged(void **)
{
    struct bytes bytes = pack_window(100, 1);
    struct parcel parcel;
    assert_int_equal(parcel_open(bytes, &parcel), 0);

    for (size_t bit = 0; bit < 8 * bytes.size; bit++) {
        bytes.data[bit / 8] ^= (uint8_t)(1 << bit % 8);
        assert_int_equal(parcel_open(bytes, &parcel), -EBADMSG);
        bytes.data[bit / 8] ^= (uint8_t)(1 << bit % 8);
        assert_int_equal(parcel_open((struct bytes){bytes.data, bit / 8}, &parcel), -EBADMSG);
    }
    free(bytes.data);
}

static void merged_parcel_keeps_the_series_and_the_recorded_time(void **)
{
    struct bytes first = pack_window(100, 1), second = pack_window(150, 10), merged;
    struct parcel earlier, later, sum;
    assert_int_equal(parcel_open(first, &earlier) | parcel_open(second, &later), 0);

    assert_int_equal(parcel_merge(&earlier, &later, &merged), 0);

    struct profile *profile;
    assert_int_equal(parcel_open(merged, &sum), 0);
    assert_memory_equal(sum.series.data, series, sizeof series);
    assert_int_equal(parcel_decode(&sum, &profile), 0);
    assert_int_equal(profile_total(profile, 0), 66);
    assert_int_equal(profile_timing(profile).time_ns, 100);
    assert_int_equal(profile_timing(profile).duration_ns, 10 + 15 + 10);
    profile_destroy(profile);
    free(first.data);
    free(second.data);
    free(merged.data);
}

static void spool_name_is_read_only_in_its_exact_form(void **)
{
    struct spool_entry entry;
    assert_true(
        spool_entry_parse("0000000000000000100-15-00000000000000ab-3-7.heap.tried", &entry));
    assert_int_equal(entry.summary.time_ns, 100);
    assert_int_equal(entry.summary.stream, 0xab);
    assert_int_equal(entry.summary.last_serial, 7);
    assert_int_equal(entry.summary.kind, PROFILE_HEAP);
    assert_true(entry.was_attempted);

    assert_false(spool_entry_parse("100-15-00000000000000ab-3-7.heap.tried", &entry));
    assert_false(
        spool_entry_parse("0000000000000000100--15-00000000000000ab-3-7.heap.new", &entry));
    assert_false(
        spool_entry_parse("0000000000000000100-15-00000000000000ab-3-7.heap.new~", &entry));
}

static void file_names_have_the_date_that_libc_gives(void **)
{
    for (time_t second = 0; second < (time_t)140 * 366 * 86400; second += 86399) {
        char expected[64], name[NAME_MAX + 1];
        strftime(expected, sizeof expected, "a.cpu.%Y%m%dT%H%M%S000Z.00000000-0.pb.gz",
                 gmtime(&second));
        profile_name_format(&(struct profile_name){"a", .time_ns = second * (int64_t)NS_PER_SECOND},
                            name);
        assert_string_equal(name, expected);
    }
}

static void grpc_reply_is_judged_by_its_status_and_then_by_http(void **)
{
    static const struct {
        struct http_reply reply;
        enum verdict verdict;
    } cases[] = {
        {{200, true, .grpc_status = "0", .body_size = 5}, VERDICT_DELIVERED},
        {{200, true, .grpc_status = "0", .body = "\0\0\0\0\1", .body_size = 5}, VERDICT_DOUBTFUL},
        {{200, true, .grpc_status = "99"}, VERDICT_DOUBTFUL},
        {{200, true, .grpc_status = "4"}, VERDICT_UNAVAILABLE},
        {{200, true, .grpc_status = "12"}, VERDICT_REFUSED},
        {{200, true, .content_type = "application/grpc", .body_size = 5}, VERDICT_UNAVAILABLE},
        {{200, .is_whole = false}, VERDICT_UNAVAILABLE},
        {{200, true, .content_type = "text/html"}, VERDICT_REFUSED},
        {{502, .is_whole = true}, VERDICT_UNAVAILABLE},
        {{401, .is_whole = true}, VERDICT_REFUSED},
    };
    for (size_t index = 0; index < ARRAY_LENGTH(cases); index++)
        assert_int_equal(grpc_judge(&cases[index].reply).verdict, cases[index].verdict);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parcel_with_any_bit_flipped_or_any_end_cut_is_damaged),
        cmocka_unit_test(merged_parcel_keeps_the_series_and_the_recorded_time),
        cmocka_unit_test(spool_name_is_read_only_in_its_exact_form),
        cmocka_unit_test(file_names_have_the_date_that_libc_gives),
        cmocka_unit_test(grpc_reply_is_judged_by_its_status_and_then_by_http),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

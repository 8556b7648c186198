#include <stdlib.h>

#include "base/array.h"
#include "tests/unit/unit.h"
#include "viewer/moment.h"
#include "viewer/printable.h"
#include "viewer/units.h"

#define SECOND INT64_C(1000000000)
static constexpr int64_t MIDNIGHT = 1799020800 * SECOND; /* 2027-01-04, in UTC. */
#define AT(hour, minute) (MIDNIGHT + ((hour) * 3600 + (minute) * 60) * SECOND)

static void times_are_read_as_people_write_them(void **)
{
    static const struct {
        const char *text;
        int64_t time_ns;
    } cases[] = {
        {"90m", AT(10, 30)},
        {"1h30m", AT(10, 30)},
        {"2027-01-04", MIDNIGHT},
        {"2027-01-04 09:05", AT(9, 5)},
        {"2027-01-04T09:05", AT(9, 5)},
        {"2027-01-04 09:05:07 UTC", AT(9, 5) + 7 * SECOND},
        {"2027-01-04T09:05:00.25Z", AT(9, 5) + SECOND / 4},
        {"2027-01-04T09:05:00+01:00", AT(8, 5)},
        {"2027-01-04T09:05-0230", AT(11, 35)},
        {"20270104T090500123Z", AT(9, 5) + 123000000},
        {"20270104T090500Z", AT(9, 5)},
        {"@1799020860", AT(0, 1)},
        {"11:59", AT(11, 59)},
        {"12:01:00", AT(-12, 1)},
        {"12:30+01:00", AT(11, 30)},
    };
    for (size_t index = 0; index < ARRAY_LENGTH(cases); index++) {
        int64_t time_ns;
        if (!moment_parse(cases[index].text, AT(12, 0), &time_ns))
            fail_msg("%s was refused", cases[index].text);
        assert_int_equal(time_ns, cases[index].time_ns);
    }
}

static void what_is_no_time_is_refused(void **)
{
    static const char *const cases[] = {
        "",      "15",         "yesterday",       "2027-02-31",         "2027-01-04x",
        "25:00", "9999-01-01", "2027-01-04T09",   "2027-01-04 09:05.5", "20270104T0905Z",
        "-1h",   "@",          "@99999999999999", "09:05 CET",          "27-01-04",
    };
    for (size_t index = 0; index < ARRAY_LENGTH(cases); index++) {
        if (moment_parse(cases[index], AT(12, 0), &(int64_t){}))
            fail_msg("\"%s\" was taken", cases[index]);
    }
}

static void values_get_three_digits_and_a_fitting_unit(void **)
{
    assert_string_equal(UNITS(0, "bytes"), "0");
    assert_string_equal(UNITS(999, "bytes"), "999 B");
    assert_string_equal(UNITS(1000, "bytes"), "0.98 KiB");
    assert_string_equal(UNITS(-1.5 * (1 << 20), "bytes"), "-1.50 MiB");
    assert_string_equal(UNITS(9996000, "nanoseconds"), "10.0 ms");
    assert_string_equal(UNITS(999600000, "nanoseconds"), "1.00 s");
    assert_string_equal(UNITS(90, "seconds"), "90.0 s");
    assert_string_equal(UNITS(1200, "seconds"), "20.0 min");
    assert_string_equal(UNITS(INT64_MAX, "nanoseconds"), "2,562,048 h");
    assert_string_equal(UNITS(1234567, "count"), "1,234,567");
    assert_string_equal(UNITS(2.5, "count"), "2.50");
}

static void assert_printed_as(const char *text, const char *expected)
{
    char *printed;
    FILE *stream = open_memstream(&printed, &(size_t){});
    printable_put(text, stream);
    assert_int_equal(fclose(stream), 0);
    assert_string_equal(printed, expected);
    free(printed);
}

static void only_what_could_drive_a_terminal_is_replaced(void **)
{
    assert_printed_as("größe::<T>…", "größe::<T>…");
    assert_printed_as("a\033[2Jb\nc\177", "a?[2Jb?c?");
    assert_printed_as("a\xc2\x9bz\xe2\x80\xaez\xe2\x80\xac", "a?z?z?");
    assert_printed_as("a\x9bz\xe2", "a?z?");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times_are_read_as_people_write_them),
        cmocka_unit_test(what_is_no_time_is_refused),
        cmocka_unit_test(values_get_three_digits_and_a_fitting_unit),
        cmocka_unit_test(only_what_could_drive_a_terminal_is_replaced),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

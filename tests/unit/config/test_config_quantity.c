#include "base/array.h"
#include "base/clock.h"
#include "base/random.h"
#include "config/quantity.h"
#include "tests/unit/unit.h"

static void assert_reads(enum quantity quantity, const char *text, uint64_t expected)
{
    uint64_t value;
    if (!quantity_parse(quantity, text, &value))
        fail_msg("\"%s\" was refused", text);
    assert_int_equal(value, expected);
}

static void assert_refuses(enum quantity quantity, const char *const *texts, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        uint64_t value;
        if (quantity_parse(quantity, texts[index], &value))
            fail_msg("\"%s\" was accepted", texts[index]);
    }
}

static void durations_read_as_people_type_them(void **)
{
    assert_reads(QUANTITY_DURATION, "15s", 15 * NS_PER_SECOND);
    assert_reads(QUANTITY_DURATION, "1m30s", 90 * NS_PER_SECOND);
    assert_reads(QUANTITY_DURATION, " 1 min 30 sec ", 90 * NS_PER_SECOND);
    assert_reads(QUANTITY_DURATION, "1.5s", 1500 * NS_PER_MS);
    assert_reads(QUANTITY_DURATION, ".1s", 100 * NS_PER_MS);
    assert_reads(QUANTITY_DURATION, "0", 0);
}

static void k_is_binary_and_kb_is_decimal(void **)
{
    assert_reads(QUANTITY_SIZE, "512k", 524288);
    assert_reads(QUANTITY_SIZE, "512 KiB", 524288);
    assert_reads(QUANTITY_SIZE, "512kB", 512000);
    assert_reads(QUANTITY_SIZE, "1GB", 1000000000);
    assert_reads(QUANTITY_SIZE, "1.5Mi", 1572864);
    assert_reads(QUANTITY_SIZE, "18446744073709551615", UINT64_MAX);
}

static void rates_may_name_their_unit(void **)
{
    assert_reads(QUANTITY_RATE, "100Hz", 100);
    assert_reads(QUANTITY_RATE, "100.0", 100);
    assert_reads(QUANTITY_RATE, "1.5 kHz", 1500);
}

static void unclear_and_overflowing_numbers_are_refused(void **)
{
    static const char *const durations[] = {"",          "15",  "s",    "1m30", "30s1m",
                                            "1s1s",      "-1s", "1,5s", "1.s",  "999999999999s",
                                            "213503d24h"};
    static const char *const sizes[] = {
        "1.000", "1,000", "1 000",  "1.5",       "0.0001k",
        "1e6",   "0x10",  "1M512k", "16777216T", "18446744073709551616"};
    assert_refuses(QUANTITY_DURATION, durations, ARRAY_LENGTH(durations));
    assert_refuses(QUANTITY_SIZE, sizes, ARRAY_LENGTH(sizes));
}

static void every_printed_value_reads_back(void **)
{
    uint64_t seed = 1;
    for (unsigned round = 0; round < 20000; round++) {
        enum quantity quantity = round % (QUANTITY_DURATION + 1);
        uint64_t value = random_next(&seed);
        value >>= random_next(&seed) % 64;
        value <<= random_next(&seed) % 32;
        struct text *text = TEXT_BUFFER(64);

        quantity_format(quantity, value, text);

        assert_reads(quantity, text->data, value);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations_read_as_people_type_them),
        cmocka_unit_test(k_is_binary_and_kb_is_decimal),
        cmocka_unit_test(rates_may_name_their_unit),
        cmocka_unit_test(unclear_and_overflowing_numbers_are_refused),
        cmocka_unit_test(every_printed_value_reads_back),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

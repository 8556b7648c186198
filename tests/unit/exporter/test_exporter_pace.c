/* How back-off and concurrency answer a destination's outcomes. */
#include "base/clock.h"
#include "exporter/pace.h"
#include "tests/unit/unit.h"

static constexpr uint64_t NOW_NS = 1000 * NS_PER_SECOND;

/* The first pause is from 0.5 to 1 s. */
static struct pace at_full_width(void)
{
    struct pace pace;
    pace_init(&pace, 64 * NS_PER_SECOND);
    for (int count = 0; count < 100; count++)
        pace_note_delivery(&pace, pace.round, NS_PER_MS);
    assert_int_equal(pace.width, PACE_MAX_WIDTH);
    return pace;
}

static void failures_of_one_round_back_off_once(void **)
{
    struct pace pace = at_full_width();
    uint64_t round = pace.round;

    for (int count = 0; count < PACE_MAX_WIDTH; count++)
        assert_int_equal(pace_note_failure(&pace, round, NOW_NS, 0), count == 0);

    assert_int_equal(pace.width, 1);
    assert_in_range(pace.retry_at_ns - NOW_NS, NS_PER_SECOND / 2, NS_PER_SECOND);
    assert_true(pace_note_failure(&pace, pace.round, NOW_NS, 0));
    assert_in_range(pace.retry_at_ns - NOW_NS, NS_PER_SECOND, 2 * NS_PER_SECOND);
}

static void only_a_probe_ends_the_back_off(void **)
{
    struct pace pace = at_full_width();
    uint64_t round = pace.round;
    pace_note_failure(&pace, round, NOW_NS, 0);

    assert_false(pace_note_delivery(&pace, round, NS_PER_MS));
    assert_true(pace.retry_at_ns > NOW_NS && pace.width == 1);

    assert_true(pace_note_delivery(&pace, pace.round, NS_PER_MS));
    assert_int_equal(pace.retry_at_ns, 0);
    assert_in_range(pace.width, 2, PACE_MAX_WIDTH - 1);
}

static void longest_retry_after_of_a_round_holds(void **)
{
    struct pace pace = at_full_width();
    uint64_t round = pace.round;

    pace_note_failure(&pace, round, NOW_NS, 0);
    pace_note_failure(&pace, round, NOW_NS, 30 * NS_PER_SECOND);
    pace_note_failure(&pace, round, NOW_NS, 5 * NS_PER_SECOND);

    assert_int_equal(pace.retry_at_ns, NOW_NS + 30 * NS_PER_SECOND);
    assert_int_equal(pace.forbidden_until_ns, pace.retry_at_ns);
}

static void one_quick_reply_does_not_hide_a_slow_server(void **)
{
    struct pace pace = at_full_width();

    pace_note_delivery(&pace, pace.round, 500 * NS_PER_MS);
    pace_note_delivery(&pace, pace.round, NS_PER_MS);

    assert_in_range(pace.delivery_ns, 250 * NS_PER_MS, 500 * NS_PER_MS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(failures_of_one_round_back_off_once),
        cmocka_unit_test(only_a_probe_ends_the_back_off),
        cmocka_unit_test(longest_retry_after_of_a_round_holds),
        cmocka_unit_test(one_quick_reply_does_not_hide_a_slow_server),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

/* What a full backlog gives up, and in which order. */
#include "exporter/backlog.h"
#include "tests/unit/exporter/sample_profile.h"
#include "tests/unit/unit.h"

static constexpr int64_t WINDOW_NS = 15 * NS_PER_SECOND;

static struct tally tally;
static struct backlog backlog;

static int set_up(void **)
{
    tally = (struct tally){};
    backlog_init(&backlog, UINT64_MAX, nullptr, &tally, "the test");
    return 0;
}

static int tear_down(void **)
{
    backlog_clear(&backlog);
    return tally_get(&tally, TALLY_MEMORY_BYTES) || tally_get(&tally, TALLY_WAITING);
}

/* Each kind is one stream, and each profile has the total 1. */
static struct backlog_item *add(enum profile_kind kind, int64_t window)
{
    static uint64_t serial;
    serial++;
    struct profile *profile = sample_profile(
        (struct sample_recipe){kind, (window + 1) * WINDOW_NS, WINDOW_NS, 1, .weight = 1});
    struct profile_timing timing = profile_timing(profile);
    struct parcel_summary summary = {kind, kind, serial, serial, timing.time_ns, timing.duration_ns,
                                     false};
    struct bytes parcel;
    assert_int_equal(
        parcel_pack(kind, (struct bytes){(uint8_t *)"a", 2}, profile, COMPRESS_ZSTD, &parcel), 0);
    profile_destroy(profile);
    backlog_add(&backlog, &summary, parcel);
    return TAILQ_LAST(&backlog.items, backlog_items);
}

static void shrink_once(void)
{
    backlog.max_memory = backlog.memory - 1;
    backlog_settle(&backlog);
}

static int64_t total_of(struct backlog_item *item)
{
    struct bytes bytes;
    struct parcel parcel;
    struct profile *profile;
    assert_int_equal(backlog_read(&backlog, item, &bytes, &parcel), 0);
    assert_int_equal(parcel_decode(&parcel, &profile), 0);
    int64_t total = profile_total(profile, 0);
    profile_destroy(profile);
    free(bytes.data);
    return total;
}

static void a_day_of_outage_fits_in_five_minute_windows_before_any_drop(void **)
{
    backlog.max_memory = 600 * (sizeof(struct backlog_item) + add(PROFILE_CPU, 0)->entry.size);
    for (int64_t window = 1; window < 5760; window++) {
        add(PROFILE_CPU, window);
        backlog_settle(&backlog);
        assert_true(backlog.memory <= backlog.max_memory);
    }

    int64_t total = 0;
    struct backlog_item *item;
    TAILQ_FOREACH (item, &backlog.items, link) {
        assert_in_range(item->entry.summary.duration_ns, WINDOW_NS, 20 * WINDOW_NS);
        total += total_of(item);
    }
    assert_int_equal(total, 5760);
}

static void attempted_window_never_merges(void **)
{
    struct backlog_item *first = add(PROFILE_CPU, 0);
    backlog_mark_attempted(&backlog, first);
    add(PROFILE_CPU, 1);
    add(PROFILE_CPU, 2);

    shrink_once();

    assert_int_equal(total_of(first), 1);
    assert_int_equal(total_of(TAILQ_NEXT(first, link)), 2);
}

static void windows_far_apart_or_across_a_clock_step_never_merge(void **)
{
    add(PROFILE_CPU, 0);
    add(PROFILE_CPU, 20);
    add(PROFILE_CPU, 19);

    shrink_once();

    assert_int_equal(tally_get(&tally, TALLY_MERGED), 0);
    assert_int_equal(tally_get(&tally, TALLY_DROPPED), 1);
}

static void a_later_peak_makes_room_before_anything_is_dropped(void **)
{
    add(PROFILE_KILLED, 0);
    add(PROFILE_KILLED, 1);
    add(PROFILE_KILLED, 2);
    add(PROFILE_PEAK, 3);
    struct backlog_item *latest = add(PROFILE_PEAK, 4);

    shrink_once();

    assert_int_equal(tally_get(&tally, TALLY_THINNED), 1);
    assert_int_equal(TAILQ_PREV(latest, backlog_items, link)->entry.summary.kind, PROFILE_KILLED);
    assert_int_equal(tally_get(&tally, TALLY_WAITING), 4);
}

static void item_in_flight_and_the_newest_outlast_any_cap(void **)
{
    add(PROFILE_HEAP, 0);
    struct backlog_item *sent = add(PROFILE_HEAP, 1);
    sent->is_in_flight = true;
    struct backlog_item *newest = add(PROFILE_HEAP, 2);

    backlog.max_memory = 0;
    backlog_settle(&backlog);

    assert_ptr_equal(TAILQ_FIRST(&backlog.items), sent);
    assert_ptr_equal(TAILQ_NEXT(sent, link), newest);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(a_day_of_outage_fits_in_five_minute_windows_before_any_drop),
        TEST(attempted_window_never_merges),
        TEST(windows_far_apart_or_across_a_clock_step_never_merge),
        TEST(a_later_peak_makes_room_before_anything_is_dropped),
        TEST(item_in_flight_and_the_newest_outlast_any_cap),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

#include <errno.h>

#include "base/random.h"
#include "symbols/ranges.h"
#include "tests/unit/unit.h"

static void a_search_gives_every_range_that_holds_the_address_innermost_first(void **)
{
    struct ranges ranges = {};
    uint64_t random = 1;
    for (uint32_t i = 0; i < 300; i++) {
        uint64_t size = 1 + random_next(&random) % (i % 50 ? 8 : 400);
        assert_int_equal(ranges_add(&ranges, random_next(&random) % 3000, size, i), 0);
    }
    ranges_sort(&ranges);

    size_t aliases = 0;
    for (uint64_t address = 0; address < 3500; address++) {
        size_t expected = 0, found = 0;
        uint64_t last_start = 0;
        for (const struct range *item = ranges.items; item < ranges.items + ranges.count; item++) {
            if (address - item->start >= item->size || item->start < last_start)
                continue;
            expected = item->start == last_start ? expected + 1 : 1;
            last_start = item->start;
        }
        const struct range *last = nullptr;
        for (const struct range *range = ranges_find(&ranges, address); range;
             range = ranges_find_alias(&ranges, address, range), found++) {
            assert_int_equal(range->start, last_start);
            assert_in_range(address, range->start, range->start + range->size - 1);
            assert_true(!last || range->value > last->value);
            last = range;
        }
        aliases += found > 1;
        assert_int_equal(found, expected);
    }
    assert_true(aliases > 0);
    ranges_clear(&ranges);
}

static bool nothing_is_idle(struct budget *)
{
    return false;
}

static size_t fill(struct budget *budget)
{
    struct ranges ranges = {.budget = budget};
    int err;
    while (!(err = ranges_add(&ranges, ranges.count, 1, 0)))
        continue;
    assert_int_equal(err, -EFBIG);
    ranges_sort(&ranges);
    size_t memory = ranges_memory(&ranges);
    ranges_clear(&ranges);
    return memory;
}

static void a_table_stops_at_its_budget_and_gives_all_of_it_back(void **)
{
    struct budget budget = {.max_memory = 1 << 16, .release_idle = nothing_is_idle};

    size_t memory = fill(&budget);

    assert_in_range(memory, budget.max_memory / 2, budget.max_memory / 8 * 7);
    assert_int_equal(budget.tables, 0);
    assert_int_equal(fill(&budget), memory);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_search_gives_every_range_that_holds_the_address_innermost_first),
        cmocka_unit_test(a_table_stops_at_its_budget_and_gives_all_of_it_back),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

#include "tests/unit/unit.h"

#include "base/array.h"
#include "base/random.h"
#include "tests/unit/engine/specimen.h"

static void leave_alone(void *, void *)
{
}

static void destroy_all(struct profile *profiles[PROFILE_KIND_COUNT])
{
    for (int kind = 0; kind < PROFILE_KIND_COUNT; kind++)
        profile_destroy(profiles[kind]);
}

static void sound_region_gives_its_totals_once(void **)
{
    struct profile *profiles[PROFILE_KIND_COUNT];
    struct region_header *header = specimen_create();

    assert_true(specimen_read(header, leave_alone, nullptr, profiles));

    assert_int_equal(profile_total(profiles[PROFILE_CPU], 1), (SPECIMEN_STACKS + 1) * SPECIMEN_NS);
    for (int kind = PROFILE_ALLOC; kind <= PROFILE_PEAK; kind++)
        assert_int_equal(profile_total(profiles[kind], 1), SPECIMEN_STACKS * SPECIMEN_BYTES);
    destroy_all(profiles);
    free(header);
}

/* Random bits alone would nearly always fail the first check, so most values are near a bound. */
static void damage(void *region, void *seed)
{
    static const uint32_t bounds[] = {0,          48,         96,        REGION_MAX_DEPTH << 16,
                                      ENTRY_OPEN, 0xffff0000, UINT32_MAX};
    const size_t header_size = sizeof(struct region_header);
    for (uint64_t left = random_next(seed) % 200; left; left--) {
        size_t size = random_next(seed) % 32 ? region_size(specimen_geometry) : header_size;
        uint32_t value = (uint32_t)random_next(seed);
        if (random_next(seed) % 4)
            value = bounds[random_next(seed) % ARRAY_LENGTH(bounds)] + value % 16 - 8;
        memcpy((uint32_t *)region + random_next(seed) % (size / sizeof value), &value,
               sizeof value);
    }
}

static void random_damage_gives_a_refusal_or_sound_profiles(void **)
{
    enum {
        ROUNDS = 5000
    };
    int read_count = 0;
    for (uint64_t round = 0; round < ROUNDS; round++) {
        uint64_t seed = round;
        struct profile *profiles[PROFILE_KIND_COUNT] = {};
        struct region_header *header = specimen_create();
        damage(header, &seed);

        bool is_read = specimen_read(header, damage, &seed, profiles);

        for (int kind = 0; is_read && kind < PROFILE_KIND_COUNT; kind++)
            assert_in_range(profile_total(profiles[kind], 1), 0, INT64_MAX - 1);
        read_count += is_read;
        destroy_all(profiles);
        free(header);
    }
    assert_in_range(read_count, ROUNDS / 2, ROUNDS - 1);
}

static void stacks_that_loop_cost_no_more_than_the_table_holds(void **)
{
    struct profile *profiles[PROFILE_KIND_COUNT];
    struct region_header *header = specimen_create();
    struct region region = region_view(header, specimen_geometry);
    for (uint32_t index = 1; index < header->entry_pool.used; index++) {
        region.entries[index].depth = REGION_MAX_DEPTH;
        region.cells[region.entries[index].next].next = region.entries[index].next;
    }

    assert_true(specimen_read(header, leave_alone, nullptr, profiles));

    /* One long stack uses up most of the cells, and a second the rest. The others get a marker. */
    assert_int_equal(profile_sample_count(profiles[PROFILE_HEAP]), 3);
    assert_int_equal(profile_total(profiles[PROFILE_HEAP], 1), SPECIMEN_STACKS * SPECIMEN_BYTES);
    destroy_all(profiles);
    free(header);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sound_region_gives_its_totals_once),
        cmocka_unit_test(random_damage_gives_a_refusal_or_sound_profiles),
        cmocka_unit_test(stacks_that_loop_cost_no_more_than_the_table_holds),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

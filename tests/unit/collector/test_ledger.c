/* The region between its two sides: the collector's ledger and live set, and the engine's reader.
 */
#include <math.h>
#include <pthread.h>

#include "collector/live_set.h"
#include "collector/locals.h"
#include "collector/poisson.h"
#include "engine/reader.h"
#include "tests/unit/unit.h"

static constexpr int STACKS = 4000;
static constexpr int THREADS = 4;
static constexpr int ONE = 1 << REGION_FRACTION_BITS;
static constexpr int ONE_BYTE = 1 << REGION_ENTRY_BYTE_FRACTION_BITS;

/* Totals by the stack's number, with one more place for the marker of a full table. */
struct totals {
    int64_t cpu[STACKS + 1], bytes[STACKS + 1], objects[STACKS + 1];
    size_t garbled;
};

static struct region region;
static struct reader reader;
static struct totals taken;

/* Stack n has 1 + n % 50 frames, each of which tells n and its place. */
static struct ledger_key key_for(enum region_entry_kind kind, uint64_t number, uint64_t *frames)
{
    static const char name[REGION_NAME_SIZE] = "test";
    struct ledger_key key = {.kind = kind,
                             .stack = {.frames = frames, .depth = (uint32_t)(1 + number % 50)},
                             .thread_name = name};
    for (uint64_t index = 0; index < key.stack.depth; index++) {
        frames[index] = number << 8 | index;
        key.stack.hash = stack_hash_step(key.stack.hash + 1, frames[index]);
    }
    return key;
}

static void add_to(void *context, enum profile_kind kind, const struct sample *sample)
{
    struct totals *totals = context;
    uint64_t number = sample->frames[0] >> 8;
    if (sample->frames[0] == frame_make(FRAME_MARKER, MARKER_TABLE_FULL)) {
        number = STACKS;
    } else {
        totals->garbled += sample->depth != 1 + number % 50;
        for (uint64_t index = 0; index < sample->depth; index++)
            totals->garbled += sample->frames[index] != (number << 8 | index);
    }
    (kind == PROFILE_CPU ? totals->cpu : totals->bytes)[number] += sample->values[1];
    totals->objects[number] += sample->values[0];
}

static void take_flows(void)
{
    reader_take_flows(&reader, (struct reader_clock){0, UINT64_MAX},
                      (struct reader_sink){add_to, &taken});
}

static struct totals *read_level(enum reader_level level)
{
    static struct totals totals;
    totals = (struct totals){};
    struct sums sums = {.catalog = reader.catalog, .max_memory = SIZE_MAX};
    reader_add_level(&reader, level, 1, &sums);
    for (size_t index = 0; index < sums_count(&sums); index++) {
        struct sample sample = sums_get(&sums, index);
        add_to(&totals, PROFILE_HEAP, &sample);
    }
    sums_clear(&sums);
    return &totals;
}

static int64_t sum(const int64_t *values)
{
    int64_t total = 0;
    for (size_t number = 0; number <= STACKS; number++)
        total += values[number];
    return total;
}

static void allocate(uint64_t number, uintptr_t address, struct poisson_weight weight)
{
    uint64_t frames[50];
    struct ledger_key key = key_for(ENTRY_HEAP, number, frames);
    struct ledger_block block = {.objects = weight.objects, .bytes = weight.bytes};
    if (ledger_add_block(&key, &block))
        live_set_put((void *)address, block);
}

static void allocate_exactly(uint64_t number, uintptr_t address, uint64_t size)
{
    allocate(number, address, poisson_weigh(size, 1));
}

static void release(uintptr_t address)
{
    struct ledger_block block;
    if (live_set_may_hold((void *)address) && live_set_take((void *)address, &block))
        ledger_remove_block(&block);
}

static int open_region(void **)
{
    locals_reseed(99);
    assert_int_equal(storage_create(&region, true), 0);
    memset(storage->index, 0, sizeof storage->index);
    ledger_init(&region);
    storage_publish(&region);
    taken = (struct totals){};
    reader = (struct reader){};
    assert_int_equal(catalog_create(1, &reader.catalog), 0);
    return reader_open(&reader, region.header, region_size(region.geometry));
}

static int close_region(void **)
{
    reader_close(&reader);
    catalog_destroy(reader.catalog);
    struct storage_inheritance old = storage_inherit();
    storage_release(&old);
    return 0;
}

struct worker {
    pthread_t thread;
    uint64_t index;
    struct totals charged;
};

static _Atomic int workers_running;

/* Blocks are handed between threads, so most are freed by another than made them. */
static _Atomic uintptr_t handed_over[512];

static void *work(void *context)
{
    struct worker *worker = context;
    uint64_t random_state = worker->index;
    uint64_t frames[50];
    for (uint64_t round = 1; round <= 100000; round++) {
        /* The stacks in use drift, so entries keep falling idle and being made again. */
        uint64_t number = (round / 64 + random_next(&random_state) % 40) % STACKS;
        struct ledger_key key = key_for(ENTRY_CPU, number, frames);
        ledger_add(&key, 0, round);
        worker->charged.cpu[number] += (int64_t)round;

        uintptr_t address = (round * THREADS + worker->index) * 16;
        allocate_exactly(number, address, round % 100);
        worker->charged.bytes[number] += (int64_t)(round % 100 * ONE_BYTE);
        release(atomic_exchange(&handed_over[random_next(&random_state) % 512], address));
    }
    workers_running--;
    return nullptr;
}

static void nothing_is_lost_or_misplaced_while_entries_are_reused(void **)
{
    static struct worker workers[THREADS];
    workers_running = THREADS;
    for (uint64_t index = 0; index < THREADS; index++) {
        workers[index].index = index;
        assert_int_equal(pthread_create(&workers[index].thread, nullptr, work, &workers[index]), 0);
    }
    while (workers_running)
        take_flows();
    for (int index = 0; index < THREADS; index++)
        pthread_join(workers[index].thread, nullptr);
    for (int index = 0; index < 512; index++)
        release(handed_over[index]);
    take_flows();

    assert_int_equal(taken.garbled, 0);
    for (size_t number = 0; number <= STACKS; number++) {
        for (int index = 0; index < THREADS; index++) {
            taken.cpu[number] -= workers[index].charged.cpu[number];
            taken.bytes[number] -= workers[index].charged.bytes[number];
        }
        assert_int_equal(taken.cpu[number], 0);
        assert_int_equal(taken.bytes[number], 0);
    }
    assert_int_equal(region.header->live_bytes, 0);
    assert_int_equal(sum(read_level(READER_LIVE)->objects), 0);
}

static void charge_unique_stacks(uint64_t first, uint64_t count)
{
    uint64_t frames[50];
    for (uint64_t serial = first; serial < first + count; serial++) {
        struct ledger_key key = key_for(ENTRY_CPU, serial % STACKS, frames);
        key.stack.hash = stack_hash_step(key.stack.hash, serial);
        ledger_add(&key, 0, 10);
    }
}

static void a_full_table_keeps_the_weight_and_counts_the_loss(void **)
{
    enum {
        SAMPLES = REGION_MAX_ENTRIES + 5000
    };
    charge_unique_stacks(0, SAMPLES);
    take_flows();

    uint64_t lost = region.header->counters[COUNTER_LOST_SAMPLES];
    assert_in_range(lost, 5000, 5000 + ENTRY_INDEX_FIRST_FREE);
    assert_int_equal(region.header->counters[COUNTER_CPU_SAMPLES], SAMPLES);
    assert_int_equal(taken.cpu[STACKS], 10 * lost);
    assert_int_equal(sum(taken.cpu), 10 * SAMPLES);
}

static void ten_tables_of_stacks_fit_when_they_come_one_window_at_a_time(void **)
{
    enum {
        WINDOW = 5000,
        WINDOWS = 10 * REGION_MAX_ENTRIES / WINDOW
    };
    for (uint64_t window = 0; window < WINDOWS; window++) {
        charge_unique_stacks(window * WINDOW, WINDOW);
        take_flows();
    }

    assert_int_equal(region.header->counters[COUNTER_LOST_SAMPLES], 0);
    assert_int_equal(sum(taken.cpu), 10 * WINDOW * WINDOWS);
    assert_in_range(region.header->entry_pool.used, WINDOW, 2 * WINDOW + ENTRY_INDEX_FIRST_FREE);
}

static void the_peak_is_the_live_heap_at_its_highest(void **)
{
    enum {
        SLOTS = 300,
        SITES = 20
    };
    uint64_t sizes[SLOTS] = {};
    int64_t live[SITES] = {}, at_peak[SITES] = {};
    int64_t total = 0, peak = 0;
    uint64_t random_state = 5;

    for (int round = 0; round < 20000; round++) {
        uint64_t slot = random_next(&random_state) % SLOTS;
        uint64_t size = sizes[slot] ? 0 : 1 + random_next(&random_state) % 1000;
        if (size)
            allocate_exactly(slot % SITES, 16 + slot * 16, size);
        else
            release(16 + slot * 16);
        live[slot % SITES] += (int64_t)(size - sizes[slot]);
        total += (int64_t)(size - sizes[slot]);
        sizes[slot] = size;
        if (total > peak) {
            peak = total;
            memcpy(at_peak, live, sizeof live);
        }
        if (round % 100 == 0)
            take_flows();
    }
    for (uint64_t slot = 0; slot < SLOTS; slot++)
        release(16 + slot * 16);
    take_flows();
    take_flows();

    assert_int_equal(region.header->peak_bytes, peak * ONE);
    const struct totals *found = read_level(READER_AT_PEAK);
    for (int site = 0; site < SITES; site++)
        assert_int_equal(found->bytes[site], at_peak[site] * ONE_BYTE);
}

static void the_stated_capacity_is_exact(void **)
{
    enum {
        CAPACITY = 250000
    };
    for (uintptr_t block = 1; block <= CAPACITY; block++)
        allocate_exactly(block % 7, block * 48, 40);
    assert_int_equal(region.header->counters[COUNTER_THINNED_BLOCKS], 0);

    for (uintptr_t block = 2; block <= CAPACITY; block++)
        release(block * 48);

    assert_int_equal(region.header->live_bytes, 40 * ONE);
    assert_int_equal(read_level(READER_LIVE)->objects[1], ONE);
    release(48);
}

/* Two million samples of 512 KiB, against 1.3 million places. Sites differ in size and in age, and
 * half of each site's blocks are freed after the thinning. */
static void a_terabyte_past_the_capacity_stays_unbiased(void **)
{
    constexpr int SITES = 8;
    constexpr int EACH = 1 << 18;
    constexpr int INTERVAL = 512 << 10;
    for (uint64_t block = 0; block < SITES * EACH; block++)
        allocate(block / EACH, 16 + block * 4096,
                 poisson_weigh(16 << 2 * (block / EACH), INTERVAL));
    assert_true(region.header->live_bytes / ONE > UINT64_C(1) << 40);
    assert_true(region.header->counters[COUNTER_THINNED_BLOCKS] > 500000);
    for (uint64_t block = 0; block < SITES * EACH; block += 2)
        release(16 + block * 4096);

    const struct totals *live = read_level(READER_LIVE);
    for (int site = 0; site < SITES; site++) {
        struct poisson_weight weight = poisson_weigh(16 << 2 * site, INTERVAL);
        /* Four standard errors, for blocks that survive with a chance of at least a quarter. */
        double bound = 4 * sqrt(3.0 / (EACH / 2.0));
        double bytes = (double)live->bytes[site] * ONE / ONE_BYTE;
        assert_true(fabs(bytes / (double)weight.bytes / (EACH / 2.0) - 1) < bound);
        assert_true(fabs((double)live->objects[site] / (double)weight.objects / (EACH / 2.0) - 1) <
                    bound);
    }
    for (uint64_t block = 1; block < SITES * EACH; block += 2)
        release(16 + block * 4096);
    assert_int_equal(region.header->live_bytes, 0);
}

static void release_visited(const void *address)
{
    release((uintptr_t)address);
}

/* A short range is searched through the filter, and a long one through the keys. */
static void a_range_holds_its_first_byte_and_not_the_one_past_its_end(void **)
{
    const uintptr_t start = LIVE_SET_REPORTED | 100003;
    for (size_t size = 1; size < UINT64_C(1) << 40; size = size * 50 + 1) {
        allocate_exactly(0, start - 1, 1);
        allocate_exactly(0, start + size, 10);
        allocate_exactly(0, start & ~LIVE_SET_REPORTED, 100);
        allocate_exactly(0, start, 1000);
        if (size > 1)
            allocate_exactly(0, start + size - 1, 10000);

        live_set_visit_range((void *)start, size, release_visited);

        assert_int_equal(region.header->live_bytes, 111 * ONE);
        release(start - 1);
        release(start + size);
        release(start & ~LIVE_SET_REPORTED);
    }
}

static void ignore(void *, enum profile_kind, const struct sample *)
{
}

static void a_timeline_of_deep_stacks_leaves_room_for_the_profiles(void **)
{
    uint64_t frames[256] = {};
    struct ledger_key key = key_for(ENTRY_CPU, 0, frames);
    key.stack.depth = 256;
    region.header->wants_timeline = true;

    for (int event = 0; event < REGION_MAX_ENTRIES; event++)
        ledger_add_event(&key, 1);

    assert_in_range(region.header->cell_pool.used, REGION_MAX_CELLS / 8, REGION_MAX_CELLS / 4);
    reader_take_flows(&reader, (struct reader_clock){0, UINT64_MAX},
                      (struct reader_sink){ignore, nullptr});
    assert_int_equal(region.header->waiting_events, 0);
}

/* Between a fork and the child's first instruction, the parent runs on. */
static void blocks_whose_entries_the_parent_has_lost_share_one_marker(void **)
{
    static struct region_entry closed[1];
    const struct region parent = {.entries = closed};

    for (int count = 0; count < 1000; count++)
        ledger_inherit_block(&parent, &(struct ledger_block){.objects = ONE, .bytes = ONE});

    assert_int_equal(region.header->entry_pool.used, ENTRY_INDEX_FIRST_FREE + 1);
    assert_int_equal(region_live(&region.entries[ENTRY_INDEX_FIRST_FREE], 0), 1000 * ONE);
}

static void the_filter_holds_every_block_and_few_others_as_it_unfolds(void **)
{
    enum {
        BLOCKS = 10000,
        STEP = 200,
        PROBES = 10000
    };
    static uintptr_t addresses[BLOCKS];
    uint64_t random_state = 7;
    assert_int_equal(live_filter_first_look, LIVE_FILTER_FOLD);
    for (size_t count = 0; count < BLOCKS;) {
        for (size_t end = count + STEP; count < end; count++)
            allocate_exactly(1, addresses[count] = random_next(&random_state) >> 20 << 3, 1);
        for (size_t index = 0; index < count; index++)
            assert_true(live_set_may_hold((void *)addresses[index]));
        size_t looked_twice = 0, mistaken = 0;
        for (int probe = 0; probe < PROBES; probe++) {
            const void *address = (void *)random_next(&random_state);
            looked_twice += *live_filter_at(address, live_filter_first_look) != 0;
            mistaken += live_set_may_hold(address);
        }
        /* The first two levels hold 2,176 blocks at most, for 16,384 folded counters. */
        assert_true(looked_twice < PROBES / 7);
        /* At most 3.7% of full counters have one block, and pass one address in 16; 0.07% have
         * more. That makes 30 probes, with a standard deviation of 5.5. */
        assert_true(mistaken < 60);
    }
    for (size_t index = 0; index < BLOCKS; index++)
        release(addresses[index]);
    for (size_t index = 0; index < sizeof live_filter; index++)
        assert_int_equal(live_filter[index], 0);
}

static void blocks_that_share_a_counter_are_all_held_past_its_limit(void **)
{
    uint64_t random_state = 11;
    for (size_t count = 1; count <= 2 * (size_t)LIVE_FILTER_COUNT_LIMIT; count++) {
        uintptr_t addresses[2 * LIVE_FILTER_COUNT_LIMIT];
        for (size_t index = 0; index < count; index++) {
            do
                addresses[index] = random_next(&random_state) >> 20;
            while (live_filter_at((void *)addresses[index], 0) !=
                   live_filter_at(nullptr, 0) + count);
            allocate_exactly(1, addresses[index], 1);
        }
        for (size_t freed = 0; freed < count; freed++) {
            for (size_t index = freed; index < count; index++)
                assert_true(live_set_may_hold((void *)addresses[index]));
            release(addresses[freed]);
        }
        assert_int_equal(region_live(&region.entries[ENTRY_INDEX_FIRST_FREE], 0), 0);
        assert_int_equal(live_set_may_hold((void *)addresses[0]), count >= LIVE_FILTER_COUNT_LIMIT);
    }
}

#define REGION_TEST(name) cmocka_unit_test_setup_teardown(name, open_region, close_region)

int main(void)
{
    const struct CMUnitTest tests[] = {
        /* First, since the filter stays unfolded. */
        REGION_TEST(the_filter_holds_every_block_and_few_others_as_it_unfolds),
        REGION_TEST(blocks_that_share_a_counter_are_all_held_past_its_limit),
        REGION_TEST(nothing_is_lost_or_misplaced_while_entries_are_reused),
        REGION_TEST(a_full_table_keeps_the_weight_and_counts_the_loss),
        REGION_TEST(ten_tables_of_stacks_fit_when_they_come_one_window_at_a_time),
        REGION_TEST(the_peak_is_the_live_heap_at_its_highest),
        REGION_TEST(the_stated_capacity_is_exact),
        REGION_TEST(a_terabyte_past_the_capacity_stays_unbiased),
        REGION_TEST(a_range_holds_its_first_byte_and_not_the_one_past_its_end),
        REGION_TEST(a_timeline_of_deep_stacks_leaves_room_for_the_profiles),
        REGION_TEST(blocks_whose_entries_the_parent_has_lost_share_one_marker),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

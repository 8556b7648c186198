#include "collector/live_set.h"

#include <sys/mman.h>

#include "collector/locals.h"
#include "collector/sparse.h"

/* The set is a row of ever larger tables. A block goes into its bucket in the first table that has
 * room there, and a search reads that one bucket in each, so nothing moves and nothing is marked
 * as deleted. */
enum {
    WAYS = 8,
    LEVELS = 5,
    FIRST_LEVEL_BITS = 4,
    FIRST_UNFOLDED_LEVEL = 2, /* It is needed at about 800 blocks: one folded counter in 20. */
};
static const int level_bits[LEVELS] = {FIRST_LEVEL_BITS, 8, 12, 15, 17};

/* Bits above the address in a key. Only the thread that set LOCKED touches the block. */
static constexpr uint64_t LOCKED = UINT64_C(1) << 63;
static constexpr uint64_t FREED_MEANWHILE = UINT64_C(1) << 62;

struct bucket {
    alignas(64) _Atomic uint64_t keys[WAYS];
    struct ledger_block blocks[WAYS];
};

SPARSE live_counter live_filter[LIVE_FILTER_FOLDED_SIZE + LIVE_FILTER_SIZE];
_Atomic intptr_t live_filter_first_look = LIVE_FILTER_FOLD;

SPARSE static struct bucket first_level[1 << FIRST_LEVEL_BITS];
static struct bucket *_Atomic levels[LEVELS] = {first_level};

/* `limit` is also the mask of the count. */
static void counter_add(live_counter *counter, int change, uint8_t limit)
{
    uint8_t sum = atomic_load_explicit(counter, memory_order_relaxed);
    while ((sum & limit) != limit &&
           !atomic_compare_exchange_weak(counter, &sum, (uint8_t)(sum + change)))
        continue;
}

static void filter_add(uint64_t key, int change)
{
    const void *address = (const void *)key;
    counter_add(live_filter_at(address, 0), change * live_filter_share(address),
                LIVE_FILTER_COUNT_LIMIT);
    counter_add(live_filter_at(address, LIVE_FILTER_FOLD), change, UINT8_MAX);
}

/* Whether any block has this address's full counter. */
static bool is_counted(uint64_t address)
{
    return atomic_load_explicit(live_filter_at((const void *)address, 0), memory_order_relaxed);
}

void live_set_flag(const void *address)
{
    filter_add((uintptr_t)address, 1);
}

static struct bucket *bucket_in(struct bucket *table, int level, uint64_t address)
{
    uint64_t hash =
        random_mix(address, UINT64_C(0x9e3779b97f4a7c15)) * UINT64_C(0xd6e8feb86659fd93);
    return &table[hash >> (64 - level_bits[level])];
}

static struct bucket *make_level(int level)
{
    if (level == FIRST_UNFOLDED_LEVEL)
        live_filter_first_look = 0;
    size_t size = sizeof(struct bucket) << level_bits[level];
    struct bucket *table = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (table == MAP_FAILED)
        return nullptr;
    madvise(table, size, MADV_NOHUGEPAGE);
    struct bucket *other = nullptr;
    if (atomic_compare_exchange_strong(&levels[level], &other, table))
        return table;
    munmap(table, size);
    return other;
}

static bool try_lock(_Atomic uint64_t *key, uint64_t expected, uint64_t locked)
{
    return atomic_load_explicit(key, memory_order_relaxed) == expected &&
           atomic_compare_exchange_strong(key, &expected, locked);
}

static void fill_and_unlock(struct bucket *bucket, int way, uint64_t address,
                            struct ledger_block block)
{
    bucket->blocks[way] = block;
    filter_add(address, 1);
    /* Release pairs with the next thread's locking of the key. */
    atomic_store_explicit(&bucket->keys[way], address, memory_order_release);
}

/* One of two blocks survives, with a chance in proportion to its bytes, and its weights are divided
 * by that chance. Each keeps its expected weight, and the sum of bytes stays exact. Returns whether
 * `newcomer` is the survivor; the other has left the ledger. */
static bool merge(struct ledger_block *resident, struct ledger_block *newcomer)
{
    /* One unit more each, so that a block of no bytes still has a chance. */
    uint64_t resident_share = resident->bytes + 1;
    uint64_t newcomer_share = newcomer->bytes + 1;
    uint64_t shares = resident_share + newcomer_share;
    bool newcomer_wins =
        (uint64_t)((__uint128_t)random_next(locals_random()) * shares >> 64) < newcomer_share;
    struct ledger_block *survivor = newcomer_wins ? newcomer : resident;
    ledger_remove_block(newcomer_wins ? resident : newcomer);
    uint64_t objects = (uint64_t)((__uint128_t)survivor->objects * shares / (survivor->bytes + 1));
    ledger_reweigh_block(survivor, objects, shares - 2);
    return newcomer_wins;
}

static void thin(struct bucket *bucket, uint64_t address, struct ledger_block block)
{
    struct region_header *header = storage_header();
    if (header)
        storage_count(header, COUNTER_THINNED_BLOCKS);
    uint64_t first_way = random_next(locals_random());
    for (int tried = 0; tried < WAYS; tried++) {
        int way = (int)((first_way + (uint64_t)tried) % WAYS);
        uint64_t resident = atomic_load(&bucket->keys[way]);
        if (resident & LOCKED || !try_lock(&bucket->keys[way], resident, resident | LOCKED))
            continue;
        if (!resident || merge(&bucket->blocks[way], &block)) {
            if (resident)
                filter_add(resident, -1);
            fill_and_unlock(bucket, way, address, block);
        } else if (!try_lock(&bucket->keys[way], resident | LOCKED, resident)) {
            ledger_remove_block(&bucket->blocks[way]);
            filter_add(resident, -1);
            atomic_store(&bucket->keys[way], 0);
        }
        return;
    }
    ledger_remove_block(&block); /* Eight other threads are changing this very bucket. */
}

void live_set_put(const void *address, struct ledger_block block)
{
    struct bucket *bucket = nullptr;
    for (int level = 0; level < LEVELS; level++) {
        struct bucket *table = atomic_load_explicit(&levels[level], memory_order_acquire);
        if (!table && !(table = make_level(level)))
            break;
        bucket = bucket_in(table, level, live_set_key(address));
        for (int way = 0; way < WAYS; way++) {
            if (try_lock(&bucket->keys[way], 0, LOCKED)) {
                fill_and_unlock(bucket, way, live_set_key(address), block);
                return;
            }
        }
    }
    thin(bucket, live_set_key(address), block);
}

static bool take_from(struct bucket *bucket, int way, uint64_t address, struct ledger_block *block)
{
    _Atomic uint64_t *key = &bucket->keys[way];
    for (uint64_t found = atomic_load(key); (found & ~LOCKED) == address;) {
        /* A thread that is thinning this block removes it for us, so a free never waits. */
        uint64_t claimed = found & LOCKED ? found | FREED_MEANWHILE : LOCKED;
        if (!atomic_compare_exchange_weak(key, &found, claimed))
            continue;
        if (found & LOCKED)
            return false;
        *block = bucket->blocks[way];
        atomic_store_explicit(key, 0, memory_order_release);
        filter_add(address, -1);
        return true;
    }
    return false;
}

bool live_set_take(const void *address, struct ledger_block *block)
{
    if (!address)
        return false;
    for (int level = 0; level < LEVELS; level++) {
        struct bucket *table = atomic_load_explicit(&levels[level], memory_order_acquire);
        if (!table)
            break;
        struct bucket *bucket = bucket_in(table, level, live_set_key(address));
        for (int way = 0; way < WAYS; way++) {
            uint64_t key = atomic_load_explicit(&bucket->keys[way], memory_order_relaxed);
            if ((key & ~LOCKED) == live_set_key(address) &&
                take_from(bucket, way, live_set_key(address), block))
                return true;
        }
    }
    return false;
}

static void search_filter(uintptr_t start, size_t size, void (*visit)(const void *))
{
    for (uintptr_t run = start; run - start < size; run += LIVE_FILTER_RUN) {
        uintptr_t last = run + LIVE_FILTER_RUN - 1;
        if (!is_counted(run) && !is_counted(last))
            continue;
        for (uintptr_t address = run; address <= last && address - start < size; address++) {
            if (live_set_may_hold((void *)address))
                visit((void *)address);
        }
    }
}

void live_set_visit_range(const void *start, size_t size, void (*visit)(const void *))
{
    /* Whichever is shorter: the filter's counters for the range, or every key. */
    int level_count = 1;
    while (level_count < LEVELS && levels[level_count])
        level_count++;
    if (size / LIVE_FILTER_RUN < (size_t)WAYS << level_bits[level_count - 1]) {
        search_filter(live_set_key(start), size, visit);
        return;
    }
    for (int level = 0; level < level_count; level++) {
        const struct bucket *table = levels[level];
        for (size_t place = 0; place < (size_t)WAYS << level_bits[level]; place++) {
            uint64_t key = atomic_load_explicit(&table[place / WAYS].keys[place % WAYS],
                                                memory_order_relaxed) &
                           ~LOCKED;
            if (key - live_set_key(start) < size)
                visit((void *)key);
        }
    }
}

void live_set_inherit(const struct region *parent)
{
    for (int level = 0; level < LEVELS && levels[level]; level++) {
        struct bucket *end = levels[level] + ((size_t)1 << level_bits[level]);
        for (struct bucket *bucket = levels[level]; bucket < end; bucket++) {
            for (int way = 0; way < WAYS; way++) {
                uint64_t key = atomic_load_explicit(&bucket->keys[way], memory_order_relaxed);
                if (key & LOCKED) /* By a thread that the child does not have. */
                    bucket->keys[way] = 0;
                else if (key)
                    ledger_inherit_block(parent, &bucket->blocks[way]);
            }
        }
    }
}

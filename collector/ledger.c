#include "collector/ledger.h"
#include "base/clock.h"
#include "collector/sparse.h"

/* The index is only a cache from hashes to entries: a slot has part of the hash above an entry's
 * number, and the entry itself has the last word. */
enum {
    INDEX_WAYS = 8,
    INDEX_ENTRY_BITS = 16,
    INDEX_MIN_SLOTS = 512,
};

static_assert(REGION_MAX_ENTRIES <= 1 << INDEX_ENTRY_BITS, "a slot must hold an entry's number");

struct draft {
    struct ledger_key key;
    uint64_t hash;
    uint8_t inherited;
};

const char ledger_no_name[REGION_NAME_SIZE];

static bool current_region(struct region *region)
{
    if (!storage_header())
        return false;
    *region = storage->region;
    return region->header != nullptr;
}

static uint64_t hash_key(const struct ledger_key *key)
{
    uint64_t name[2];
    memcpy(name, key->thread_name, sizeof name);
    uint64_t labels = stack_hash_step(stack_hash_step(key->kind, name[0]), name[1]);
    labels = random_hash_bytes(labels, key->labels.bytes, key->labels.size);
    labels = random_hash_bytes(labels, key->own_labels.bytes, key->own_labels.size);
    return stack_hash_step(stack_hash_step(labels, key->routine), key->stack.hash);
}

/* The index grows with the table, so that a small process touches little of it. A step up forgets
 * most slots, which costs one more entry for each stack that is still in use. */
static _Atomic uint32_t *bucket_of(const struct region *region, uint64_t hash)
{
    uint32_t used = atomic_load_explicit(&region->header->entry_pool.used, memory_order_relaxed);
    uint32_t slots = INDEX_MIN_SLOTS;
    while (slots < STORAGE_INDEX_SLOTS && slots / 2 < used)
        slots *= 8;
    return &storage->index[hash & (slots - INDEX_WAYS)];
}

static uint32_t tag_of(uint64_t hash)
{
    return (uint32_t)(hash >> 48) << INDEX_ENTRY_BITS;
}

static void unpin(struct region_entry *entry)
{
    /* Release pairs with the engine's closing of the entry: it then sees the charge. */
    atomic_fetch_sub_explicit(&entry->pins, 1, memory_order_release);
}

static uint32_t pin_existing(const struct region *region, uint64_t hash)
{
    _Atomic uint32_t *bucket = bucket_of(region, hash);
    for (int way = 0; way < INDEX_WAYS; way++) {
        uint32_t index = atomic_load_explicit(&bucket[way], memory_order_relaxed) ^ tag_of(hash);
        if (!index || index >= region->geometry.entries)
            continue;
        struct region_entry *entry = &region->entries[index];
        /* Acquire pairs with the release that opened the entry. */
        if (atomic_fetch_add_explicit(&entry->pins, 1, memory_order_acquire) & ENTRY_OPEN &&
            entry->hash == hash)
            return index;
        unpin(entry);
        atomic_store_explicit(&bucket[way], 0, memory_order_relaxed);
    }
    return 0;
}

static bool slot_is_stale(const struct region *region, uint32_t slot)
{
    uint32_t index = slot & ((1 << INDEX_ENTRY_BITS) - 1);
    if (!index || index >= region->geometry.entries)
        return true;
    const struct region_entry *entry = &region->entries[index];
    return !(atomic_load_explicit(&entry->pins, memory_order_relaxed) & ENTRY_OPEN) ||
           tag_of(atomic_load_explicit(&entry->hash, memory_order_relaxed)) != (slot ^ index);
}

static void add_to_index(const struct region *region, uint64_t hash, uint32_t index)
{
    _Atomic uint32_t *bucket = bucket_of(region, hash);
    uint32_t way = 0;
    while (way < INDEX_WAYS &&
           !slot_is_stale(region, atomic_load_explicit(&bucket[way], memory_order_relaxed)))
        way++;
    atomic_store_explicit(&bucket[way < INDEX_WAYS ? way : index % INDEX_WAYS],
                          tag_of(hash) | index, memory_order_relaxed);
}

static size_t words_for(struct label_text text)
{
    return (text.size + 7) / 8;
}

/* Each part begins at a new word. */
static bool write_cells(const struct region *region, uint32_t index, const struct ledger_key *key)
{
    const struct label_text parts[] = {
        {(const char *)key->stack.frames, key->stack.depth * sizeof(uint64_t)},
        key->labels,
        key->own_labels};
    _Atomic uint32_t *link = &region->entries[index].next;
    struct region_cell *cell = nullptr;
    size_t written = 0;
    for (size_t part = 0; part < 3; part++) {
        for (size_t done = 0; done < parts[part].size;) {
            size_t place = written % REGION_CELL_FRAMES;
            if (!place) {
                uint32_t number = region_take_cell(region);
                if (!number) {
                    region_free_entry(region, index, region_cells_for(written));
                    return false;
                }
                atomic_store_explicit(link, number, memory_order_relaxed);
                cell = &region->cells[number];
                link = &cell->next;
            }
            size_t room = (REGION_CELL_FRAMES - place) * sizeof(uint64_t);
            struct label_text piece = {parts[part].bytes + done, parts[part].size - done < room
                                                                     ? parts[part].size - done
                                                                     : room};
            cell->frames[place + words_for(piece) - 1] = 0;
            memcpy(&cell->frames[place], piece.bytes, piece.size);
            written += words_for(piece);
            done += piece.size;
        }
    }
    return true;
}

static uint32_t pin_new(const struct region *region, const struct draft *draft)
{
    uint32_t index = region_take_entry(region);
    if (!index || !write_cells(region, index, &draft->key))
        return 0;

    struct region_entry *entry = &region->entries[index];
    atomic_store_explicit(&entry->hash, draft->hash, memory_order_relaxed);
    entry->kind = (uint8_t)draft->key.kind;
    entry->inherited = draft->inherited;
    entry->depth = (uint16_t)draft->key.stack.depth;
    entry->label_words = (uint8_t)(words_for(draft->key.labels) + words_for(draft->key.own_labels));
    entry->routine = draft->key.routine;
    memcpy(entry->thread, draft->key.thread_name, sizeof entry->thread);
    for (int which = 0; which < 2; which++) {
        atomic_store_explicit(&entry->added[which], 0, memory_order_relaxed);
        atomic_store_explicit(&entry->removed[which], 0, memory_order_relaxed);
        atomic_store_explicit(&entry->at_peak[which], 0, memory_order_relaxed);
        atomic_store_explicit(&entry->taken[which], 0, memory_order_relaxed);
    }
    /* An addition, not a store: a thread with a stale slot may hold a pin just now. */
    atomic_fetch_add_explicit(&entry->pins, ENTRY_OPEN + 1, memory_order_release);
    return index;
}

static uint32_t pin_new_or_overflow(const struct region *region, const struct draft *draft)
{
    uint32_t index = pin_new(region, draft);
    if (index) {
        add_to_index(region, draft->hash, index);
        return index;
    }
    index = draft->key.kind == ENTRY_CPU_CORRECTION ? ENTRY_CPU : draft->key.kind;
    atomic_fetch_add_explicit(&region->entries[index].pins, 1, memory_order_relaxed);
    return index;
}

static uint32_t pin(const struct region *region, const struct ledger_key *key)
{
    uint64_t hash = hash_key(key);
    uint32_t index = pin_existing(region, hash);
    return index ? index : pin_new_or_overflow(region, &(struct draft){*key, hash, 0});
}

struct stack ledger_marker_stack(enum frame_marker marker, uint64_t *frame)
{
    *frame = frame_make(FRAME_MARKER, marker);
    return (struct stack){.frames = frame, .depth = 1, .hash = stack_hash_step(1, *frame)};
}

void ledger_init(const struct region *region)
{
    uint64_t frame;
    struct draft draft = {.key = {.kind = ENTRY_CPU,
                                  .stack = ledger_marker_stack(MARKER_TABLE_FULL, &frame),
                                  .thread_name = ledger_no_name}};
    /* Their first pins are never released. */
    for (; (int)draft.key.kind < ENTRY_INDEX_FIRST_FREE; draft.key.kind++)
        pin_new(region, &draft);
}

static void count_sample(struct region_header *header, const struct ledger_key *key, uint32_t index)
{
    storage_count(header, COUNTER_CPU_SAMPLES + (key->kind - ENTRY_CPU));
    if (index < ENTRY_INDEX_FIRST_FREE ||
        key->stack.frames[0] == frame_make(FRAME_MARKER, MARKER_NO_STACK))
        storage_count(header, COUNTER_LOST_SAMPLES);
    else if (key->stack.is_cut)
        storage_count(header, COUNTER_CUT_STACKS);
}

void ledger_add(const struct ledger_key *key, uint64_t count, uint64_t nanoseconds)
{
    struct region region;
    if (!current_region(&region))
        return;
    uint32_t index = pin(&region, key);
    struct region_entry *entry = &region.entries[index];
    if (key->kind != ENTRY_CPU_CORRECTION)
        count_sample(region.header, key, index);
    if (count)
        atomic_fetch_add_explicit(&entry->added[0], count, memory_order_relaxed);
    /* A correction with no entry is left to the engine, which checks the process's own clock. */
    if (key->kind != ENTRY_CPU_CORRECTION || index >= ENTRY_INDEX_FIRST_FREE)
        atomic_fetch_add_explicit(&entry->added[1], nanoseconds, memory_order_relaxed);
    unpin(entry);
}

uint32_t ledger_pin(const struct ledger_key *key)
{
    struct region region;
    if (!current_region(&region))
        return 0;
    uint32_t index = pin(&region, key);
    count_sample(region.header, key, index);
    return index;
}

void ledger_add_to_pinned(uint32_t index, uint64_t nanoseconds)
{
    struct region region;
    if (current_region(&region))
        atomic_fetch_add_explicit(&region.entries[index].added[1], nanoseconds,
                                  memory_order_relaxed);
}

void ledger_unpin(uint32_t index)
{
    struct region region;
    if (index && current_region(&region))
        unpin(&region.entries[index]);
}

/* The key of an existing entry, in room for REGION_MAX_WORDS. */
static struct ledger_key read_key(const struct region *region, const struct region_entry *entry,
                                  uint64_t *words)
{
    struct region_extent extent = region_read_stack(region, entry, words);
    return (struct ledger_key){
        .kind = entry->kind,
        .stack = {.frames = words, .depth = (uint32_t)extent.depth},
        .thread_name = entry->thread,
        .labels = {(const char *)(words + extent.depth), extent.label_words * sizeof *words}};
}

/* Each is an entry of its own, outside the index. They get a quarter of the tables at most, so that
 * a stalled engine costs the timeline and not the profiles. */
static bool has_room_for_event(struct region *region)
{
    return current_region(region) && region->header->wants_timeline &&
           region->header->waiting_events < region->geometry.entries / 4;
}

static void add_event(const struct region *region, const struct ledger_key *key, pid_t thread,
                      uint64_t time_ns)
{
    struct draft draft = {.key = *key};
    draft.key.kind = ENTRY_EVENT;
    draft.key.routine = 0;
    uint32_t index = pin_new(region, &draft);
    if (!index)
        return;
    struct region_entry *entry = &region->entries[index];
    region->header->waiting_events += region_event_cost(entry);
    entry->added[0] = (uint64_t)thread;
    entry->added[1] = time_ns;
    unpin(entry);
}

void ledger_add_event(const struct ledger_key *key, pid_t thread)
{
    struct region region;
    if (has_room_for_event(&region))
        add_event(&region, key, thread, clock_ns(CLOCK_BOOTTIME));
}

void ledger_add_event_at(uint32_t pinned, pid_t thread, uint64_t time_ns)
{
    SPARSE static uint64_t words[REGION_MAX_WORDS];
    struct region region;
    if (!has_room_for_event(&region))
        return;
    struct ledger_key key = read_key(&region, &region.entries[pinned], words);
    add_event(&region, &key, thread, time_ns);
}

/* A new peak only starts an epoch. Each entry saves what it held at that peak when it next
 * changes, so an entry of an older epoch still holds it. */
static void save_peak(const struct region *region, struct region_entry *entry)
{
    /* In this order, so that a slow thread cannot put an older epoch back. The first acquire pairs
     * with the exchange below, the second with the release in change_total(). */
    uint32_t saved = atomic_load_explicit(&entry->peak_epoch, memory_order_acquire);
    uint32_t epoch = atomic_load_explicit(&region->header->peak_epoch, memory_order_acquire);
    if (saved == epoch)
        return;
    uint64_t live[2] = {region_live(entry, 0), region_live(entry, 1)};
    if (!atomic_compare_exchange_strong(&entry->peak_epoch, &saved, epoch))
        return;
    for (int which = 0; which < 2; which++)
        atomic_store_explicit(&entry->at_peak[which], live[which], memory_order_relaxed);
}

static void change_total(struct region_header *header, uint64_t bytes)
{
    uint64_t live =
        atomic_fetch_add_explicit(&header->live_bytes, bytes, memory_order_relaxed) + bytes;
    uint64_t peak = atomic_load_explicit(&header->peak_bytes, memory_order_relaxed);
    while (live > peak) {
        if (atomic_compare_exchange_weak(&header->peak_bytes, &peak, live)) {
            atomic_fetch_add_explicit(&header->peak_epoch, 1, memory_order_release);
            return;
        }
    }
}

static uint64_t entry_bytes(const struct ledger_block *block)
{
    const int shift = REGION_FRACTION_BITS - REGION_ENTRY_BYTE_FRACTION_BITS;
    return (block->bytes + (UINT64_C(1) << (shift - 1))) >> shift;
}

static void add_block_at(const struct region *region, uint32_t index, struct ledger_block *block)
{
    struct region_entry *entry = &region->entries[index];
    block->entry = index;
    block->entry_hash = (uint32_t)atomic_load_explicit(&entry->hash, memory_order_relaxed);
    save_peak(region, entry);
    atomic_fetch_add_explicit(&entry->added[0], block->objects, memory_order_relaxed);
    atomic_fetch_add_explicit(&entry->added[1], entry_bytes(block), memory_order_relaxed);
    change_total(region->header, block->bytes);
}

bool ledger_add_block(const struct ledger_key *key, struct ledger_block *block)
{
    struct region region;
    if (!current_region(&region))
        return false;
    uint32_t index = pin(&region, key);
    count_sample(region.header, key, index);
    add_block_at(&region, index, block);
    return true;
}

/* `after` may weigh more than `before`. */
static void replace_weights(const struct region *region, const struct ledger_block *before,
                            const struct ledger_block *after)
{
    struct region_entry *entry = &region->entries[before->entry];
    save_peak(region, entry);
    /* Release pairs with the acquire in region_live(). */
    atomic_fetch_add_explicit(&entry->removed[0], before->objects - after->objects,
                              memory_order_release);
    atomic_fetch_add_explicit(&entry->removed[1], entry_bytes(before) - entry_bytes(after),
                              memory_order_release);
    change_total(region->header, after->bytes - before->bytes);
}

void ledger_remove_block(const struct ledger_block *block)
{
    struct region region;
    if (!current_region(&region))
        return;
    replace_weights(&region, block, &(struct ledger_block){});
    unpin(&region.entries[block->entry]);
}

void ledger_reweigh_block(struct ledger_block *block, uint64_t objects, uint64_t bytes)
{
    struct region region;
    if (current_region(&region))
        replace_weights(&region, block, &(struct ledger_block){.objects = objects, .bytes = bytes});
    block->objects = objects;
    block->bytes = bytes;
}

static bool entry_still_holds(const struct region_entry *entry, const struct ledger_block *block)
{
    return entry->pins & ENTRY_OPEN && (uint32_t)entry->hash == block->entry_hash;
}

void ledger_inherit_block(const struct region *parent, struct ledger_block *block)
{
    SPARSE static uint64_t words[REGION_MAX_WORDS];
    const struct region *region = &storage->region;
    const struct region_entry *source = &parent->entries[block->entry];

    struct draft draft = {.hash = stack_hash_step(1, source->hash),
                          .inherited =
                              (uint8_t)(source->inherited + (source->inherited <= REGION_LINEAGE))};
    uint32_t index = entry_still_holds(source, block) ? pin_existing(region, draft.hash) : 0;
    if (!index) {
        draft.key = read_key(parent, source, words);
        /* The parent runs on, and may have freed the block and lost the entry meanwhile. The fence
         * keeps the copy ahead of the second look. */
        atomic_thread_fence(memory_order_acquire);
        if (!draft.key.stack.depth || !entry_still_holds(source, block)) {
            draft.key = (struct ledger_key){.kind = ENTRY_HEAP,
                                            .stack = ledger_marker_stack(MARKER_NO_STACK, words),
                                            .thread_name = ledger_no_name};
            draft.hash = stack_hash_step(1, draft.key.stack.hash);
            draft.inherited = 1;
            index = pin_existing(region, draft.hash);
        }
    }
    if (!index)
        index = pin_new_or_overflow(region, &draft);
    add_block_at(region, index, block);
    /* The allocation is the parent's to report. */
    for (int which = 0; which < 2; which++)
        region->entries[index].taken[which] = region->entries[index].added[which];
}

#include "engine/reader.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "collector/protocol/control.h"
#include "collector/protocol/frame.h"

/* One pass over the entries. */
struct pass {
    struct reader *reader;
    uint32_t entry_count;
    uint32_t peak_epoch;
    /* Sound stacks share no cells, so this bounds the work on a damaged region. */
    size_t cells_left;
    struct sample_labels labels;
    uint64_t frames[REGION_MAX_WORDS];
};

static void copy_name(char *to, const char *from, size_t size)
{
    memcpy(to, from, size);
    size_t length = strnlen(to, size - 1);
    memset(to + length, 0, size - length);
}

int reader_open(struct reader *reader, void *base, size_t size)
{
    struct region_header header;
    if (size < REGION_HEADER_SIZE)
        return -EPROTO;
    memcpy(&header, base, offsetof(struct region_header, state));
    struct region_geometry geometry = header.geometry;
    if (header.magic != REGION_MAGIC || header.version != REGION_VERSION ||
        geometry.entries > REGION_MAX_ENTRIES || geometry.cells > REGION_MAX_CELLS ||
        geometry.modules > REGION_MAX_MODULES || region_size(geometry) != size)
        return -EPROTO;

    reader->region = region_view(base, geometry);
    reader->id = header.id;
    memcpy(reader->lineage, header.lineage, sizeof reader->lineage);
    reader->labels = (struct sample_labels){.pid = header.pid};
    copy_name(reader->labels.program, header.program, sizeof header.program);
    return 0;
}

void reader_close(struct reader *reader)
{
    for (size_t index = 0; index < reader->module_count; index++)
        catalog_release(reader->catalog, reader->modules[index]);
    free(reader->modules);
    reader->modules = nullptr;
    reader->module_count = reader->module_capacity = 0;
    reader->region = (struct region){};
}

static void refresh_module(struct reader *reader, size_t index)
{
    const struct region_module *shared = &reader->region.modules[index];
    const struct catalog_module *known = catalog_module(reader->catalog, reader->modules[index]);
    /* Loading these first makes what they announce complete in the copy. */
    bool has_file = shared->has_file;
    bool is_ready = index ? shared->ready : has_file;
    if (!is_ready || (known && (known->record.has_file || !has_file)))
        return;
    struct region_module record;
    memcpy(&record, shared, sizeof record);
    record.has_file = has_file;
    catalog_release(reader->catalog, reader->modules[index]);
    reader->modules[index] =
        (uint16_t)catalog_acquire(reader->catalog, &record, !index, reader->paths_are_trusted);
}

bool reader_refresh_modules(struct reader *reader)
{
    size_t count = reader->region.header->module_count;
    count = count < reader->region.geometry.modules ? count : reader->region.geometry.modules;
    if (!ARRAY_RESERVE(reader->modules, reader->module_capacity, count)) {
        while (reader->module_count < count)
            reader->modules[reader->module_count++] = FRAME_NO_MODULE;
    }
    bool lacks_file = false;
    for (size_t index = 0; index < reader->module_count; index++) {
        refresh_module(reader, index);
        lacks_file |= catalog_lacks_file(reader->catalog, reader->modules[index]);
    }
    return lacks_file;
}

static uint64_t translate(struct reader *reader, uint64_t frame)
{
    uint32_t index = frame_module(frame);
    if (index == FRAME_MARKER && frame_address(frame) < MARKER_COUNT)
        return frame;
    /* The process may have met the module since this pass began. */
    if (index && index < reader->region.geometry.modules && !reader->has_looked_again &&
        (index >= reader->module_count || !reader->modules[index])) {
        reader_refresh_modules(reader);
        reader->has_looked_again = index >= reader->module_count || !reader->modules[index];
    }
    uint32_t number = index < reader->module_count ? reader->modules[index] : FRAME_NO_MODULE;
    return number || !index ? frame_make(number, frame_address(frame))
                            : frame_make(FRAME_MARKER, MARKER_NO_STACK);
}

static void begin_pass(struct pass *pass, struct reader *reader)
{
    const struct region *region = &reader->region;
    uint32_t used = region->header->entry_pool.used;
    pass->reader = reader;
    pass->entry_count = used < region->geometry.entries ? used : region->geometry.entries;
    pass->peak_epoch = region->header->peak_epoch;
    pass->cells_left = region->geometry.cells;
    reader->has_looked_again = false;
    reader_refresh_modules(reader);
}

/* NULL unless the entry is complete. Only an engine closes entries, so it then stays so. */
static struct region_entry *open_entry(const struct pass *pass, uint32_t index)
{
    struct region_entry *entry = &pass->reader->region.entries[index];
    return atomic_load_explicit(&entry->pins, memory_order_acquire) & ENTRY_OPEN ? entry : nullptr;
}

/* From the words in `pass->frames`. */
static struct sample make_sample(struct pass *pass, struct region_extent extent, const char *thread)
{
    for (size_t index = 0; index < extent.depth; index++)
        pass->frames[index] = translate(pass->reader, pass->frames[index]);
    if (!extent.depth) {
        extent = (struct region_extent){.depth = 1};
        pass->frames[0] = frame_make(FRAME_MARKER, MARKER_NO_STACK);
    }
    pass->labels = pass->reader->labels;
    pass->labels.text_words = (uint16_t)extent.label_words;
    copy_name(pass->labels.thread, thread, sizeof pass->labels.thread);
    return (struct sample){.labels = &pass->labels, .frames = pass->frames, .depth = extent.depth};
}

static struct sample read_sample(struct pass *pass, const struct region_entry *entry)
{
    struct region_extent extent = {};
    if (pass->cells_left)
        extent = region_read_stack(&pass->reader->region, entry, pass->frames);
    size_t cells = extent.depth ? region_cells_for(extent.depth + extent.label_words) : 1;
    pass->cells_left -= cells < pass->cells_left ? cells : pass->cells_left;
    struct sample sample = make_sample(pass, extent, entry->thread);
    uint64_t routine = entry->routine;
    pass->labels.routine = routine ? translate(pass->reader, routine) : 0;
    return sample;
}

void reader_add_crash(struct reader *reader, struct sums *sums)
{
    const struct region_crash *crash = &reader->region.header->crash;
    struct pass pass;
    begin_pass(&pass, reader);
    memcpy(pass.frames, crash->frames, sizeof crash->frames);
    size_t depth = *(const volatile uint32_t *)&crash->depth;
    struct sample sample =
        make_sample(&pass, (struct region_extent){.depth = depth <= REGION_CRASH_DEPTH ? depth : 0},
                    crash->thread);
    sample.values[0] = 1 << REGION_FRACTION_BITS;
    sums_add(sums, &sample);
}

bool reader_records_cpu(const struct reader *reader)
{
    return reader->region.header->cpu_rate && control_is_recording(reader->region.header);
}

void reader_give_marker(struct sample_labels labels, enum frame_marker marker, uint64_t nanoseconds,
                        struct reader_sink sink)
{
    uint64_t frame = frame_make(FRAME_MARKER, marker);
    labels.is_exact = true;
    struct sample sample = {&labels, &frame, 1, {0, (int64_t)nanoseconds}};
    if (sample.values[1] > 0)
        sink.take(sink.context, PROFILE_CPU, &sample);
}

void reader_take_startup(struct reader *reader, uint64_t accounted_ns, struct reader_sink sink)
{
    struct region_header *header = reader->region.header;
    uint64_t startup_ns = header->startup_cpu_ns;
    uint64_t untouched = 0;
    if (atomic_compare_exchange_strong(&header->accounted_cpu_ns, &untouched, startup_ns) &&
        reader_records_cpu(reader))
        reader_give_marker(reader->labels, MARKER_STARTUP, startup_ns - accounted_ns, sink);
}

static uint64_t untaken(const struct region_entry *entry, int which)
{
    /* Acquire pairs with the store of an event's time: its thread is then seen too. */
    return atomic_load_explicit(&entry->added[which], memory_order_acquire) -
           atomic_load_explicit(&entry->taken[which], memory_order_relaxed);
}

static uint64_t at_peak(const struct pass *pass, const struct region_entry *entry, int which)
{
    bool is_saved = (int32_t)(entry->peak_epoch - pass->peak_epoch) >= 0;
    return is_saved ? entry->at_peak[which] : region_live(entry, which);
}

static bool is_idle(const struct pass *pass, const struct region_entry *entry)
{
    return !untaken(entry, 0) && !untaken(entry, 1) &&
           (entry->kind != ENTRY_HEAP || !at_peak(pass, entry, 0));
}

static void free_if_idle(const struct pass *pass, uint32_t index, struct region_entry *entry)
{
    uint32_t unpinned = ENTRY_OPEN;
    if (index < ENTRY_INDEX_FIRST_FREE || entry->pins != unpinned || !is_idle(pass, entry) ||
        !atomic_compare_exchange_strong(&entry->pins, &unpinned, 0))
        return;
    /* A whole charge may have come and gone between the look and the closing. */
    size_t depth = (size_t)entry->depth + entry->label_words;
    if (is_idle(pass, entry))
        region_free_entry(&pass->reader->region, index,
                          depth <= REGION_MAX_WORDS ? region_cells_for(depth) : 0);
    else
        atomic_fetch_add(&entry->pins, ENTRY_OPEN);
}

static enum profile_kind flow_of(uint8_t kind)
{
    switch (kind) {
    case ENTRY_HEAP:
        return PROFILE_ALLOC;
    case ENTRY_WALL:
        return PROFILE_WALL;
    case ENTRY_CONTENTION:
        return PROFILE_CONTENTION;
    case ENTRY_EVENT:
        return READER_EVENT;
    default:
        return PROFILE_CPU;
    }
}

/* The share of the CPU samples that the process's clock has room for. */
static double cpu_share(const struct pass *pass, uint64_t accounted_ns, uint64_t at_most_ns)
{
    uint64_t waiting_ns = 0;
    for (uint32_t index = 1; index < pass->entry_count; index++) {
        const struct region_entry *entry = open_entry(pass, index);
        if (entry && flow_of(entry->kind) == PROFILE_CPU)
            waiting_ns += untaken(entry, 1);
    }
    uint64_t room_ns = at_most_ns > accounted_ns ? at_most_ns - accounted_ns : 0;
    return (int64_t)waiting_ns > 0 && waiting_ns > room_ns ? (double)room_ns / (double)waiting_ns
                                                           : 1;
}

/* Returns the CPU time that it took. */
static uint64_t take_flow(struct pass *pass, struct region_entry *entry, uint8_t kind,
                          double cpu_share, struct reader_sink sink)
{
    struct sample sample = read_sample(pass, entry);
    pass->labels.is_correction = kind == ENTRY_CPU_CORRECTION;
    for (int which = 0; which < 2; which++) {
        uint64_t added = entry->added[which];
        sample.values[which] = (int64_t)(added - atomic_exchange(&entry->taken[which], added));
    }
    bool is_cpu = flow_of(kind) == PROFILE_CPU;
    /* Below 1, the share keeps even the largest value in range. */
    if (is_cpu && cpu_share < 1)
        sample.values[1] = (int64_t)((double)sample.values[1] * cpu_share);
    if (kind == ENTRY_EVENT)
        pass->reader->region.header->waiting_events -= region_event_cost(entry);
    if (kind != ENTRY_CPU_CORRECTION && (sample.values[0] < 0 || sample.values[1] < 0))
        return 0;
    sink.take(sink.context, flow_of(kind), &sample);
    return is_cpu ? (uint64_t)sample.values[1] : 0;
}

void reader_take_flows(struct reader *reader, struct reader_clock clock, struct reader_sink sink)
{
    struct region_header *header = reader->region.header;
    struct pass pass;
    begin_pass(&pass, reader);
    uint64_t accounted_ns = header->accounted_cpu_ns;
    uint64_t cpu_ns = atomic_exchange(&header->skipped_cpu_ns, 0);
    double share = cpu_share(&pass, accounted_ns + cpu_ns, clock.at_most_ns);
    /* An entry that is in use again and again stays, unless its room is needed. */
    bool frees_at_once = reader_is_crowded(reader);

    for (uint32_t index = 1; index < pass.entry_count; index++) {
        struct region_entry *entry = open_entry(&pass, index);
        if (!entry)
            continue;
        uint8_t kind = entry->kind;
        /* An event is complete once it has its time. */
        bool has_flow = untaken(entry, 1) || (kind != ENTRY_EVENT && untaken(entry, 0));
        if (has_flow)
            cpu_ns += take_flow(&pass, entry, kind, share, sink);
        if (!has_flow || frees_at_once || kind == ENTRY_EVENT)
            free_if_idle(&pass, index, entry);
    }

    uint64_t unsampled_ns = clock.at_least_ns - accounted_ns - cpu_ns;
    if ((int64_t)unsampled_ns > 0) {
        cpu_ns += unsampled_ns;
        if (reader_records_cpu(reader))
            reader_give_marker(reader->labels, MARKER_UNSAMPLED, unsampled_ns, sink);
    }
    /* Fails if the process has started again meanwhile, and set a new beginning. */
    atomic_compare_exchange_strong(&header->accounted_cpu_ns, &accounted_ns, accounted_ns + cpu_ns);
    header->drained_at_ns = clock_ns(CLOCK_REALTIME);
}

void reader_add_level(struct reader *reader, enum reader_level level, uint32_t generations,
                      struct sums *sums)
{
    struct pass pass;
    begin_pass(&pass, reader);
    for (uint32_t index = 1; index < pass.entry_count; index++) {
        const struct region_entry *entry = open_entry(&pass, index);
        if (!entry || entry->kind != ENTRY_HEAP || !(generations >> (entry->inherited % 32) & 1))
            continue;
        int64_t values[2];
        for (int which = 0; which < 2; which++)
            values[which] = (int64_t)(level == READER_LIVE ? region_live(entry, which)
                                                           : at_peak(&pass, entry, which));
        if (values[0] <= 0 || values[1] < 0)
            continue;
        struct sample sample = read_sample(&pass, entry);
        memcpy(sample.values, values, sizeof values);
        sums_add(sums, &sample);
    }
}

bool reader_is_crowded(const struct reader *reader)
{
    const struct region *region = &reader->region;
    return region->header->entry_pool.used > region->geometry.entries / 4 ||
           region->header->cell_pool.used > region->geometry.cells / 4;
}

/* region.h: the layout of the memory that one process shares with its engine.
 *
 * The region holds state, not events: an entry for each distinct stack, with running counters. It
 * has no pointers, and pages are touched only as it fills. The collector makes entries and adds
 * to them; the engine takes the differences and frees idle entries. Neither waits for the other,
 * and each checks every index that it reads here. */
#pragma once

#include "collector/protocol/labels.h"
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#define REGION_MAGIC UINT64_C(0x74736163666f7270)

enum {
    REGION_VERSION = 1,
    REGION_HEADER_SIZE = 4096,
    REGION_MAX_ENTRIES = 1 << 16,
    REGION_MAX_CELLS = 1 << 18,
    REGION_MAX_MODULES = 1 << 12,
    REGION_MAX_DEPTH = 1024 + 1, /* The most frames, and the marker of a cut stack. */
    REGION_MAX_WORDS = REGION_MAX_DEPTH + LABELS_MAX_WORDS,
    REGION_CELL_FRAMES = 15,
    REGION_CRASH_DEPTH = 128,
    REGION_CRASH_SECONDS = 10, /* A process that lives this long after a signal has recovered. */
    REGION_LINEAGE = 4,
    REGION_NAME_SIZE = 16,
    REGION_PROGRAM_SIZE = 48,
    REGION_SEGMENTS = 4,
    REGION_REAPED = 256,
    REGION_PID_BITS = 22,
    /* Heap counters have this many bits after the binary point, so weights round after summing. */
    REGION_FRACTION_BITS = 16,
    /* An entry's bytes have fewer: a loop that resizes a large block passes 2^48 within seconds. */
    REGION_ENTRY_BYTE_FRACTION_BITS = 8,
    REGION_HEARTBEAT_STALE_SECONDS = 3,
};

enum region_state {
    REGION_RUNNING,
    REGION_EXECUTING,
    REGION_EXITED,
    /* Nothing is sampled in these two. In the first, the heap is still wanted for a last window. */
    REGION_STOPPING,
    REGION_STOPPED,
};

/* What the collector wants a person to know; each is a bit number in `notices`. */
enum region_notice {
    NOTICE_ALLOCATOR_HIDDEN,
    NOTICE_SIGNAL_TAKEN,
    NOTICE_TIMER_REFUSED,
    NOTICE_THREAD_BLOCKS_SIGNAL,
    NOTICE_NO_LIBUNWIND,
    NOTICE_SANDBOXED,
    NOTICE_WALL_UNREADABLE,
    NOTICE_COUNT,
};

/* Bits in `pinned`: the rates that the process chose itself, which a sidecar leaves alone. */
enum {
    REGION_PINS_CPU_RATE = 1,
    REGION_PINS_HEAP_INTERVAL = 2,
    REGION_PINS_DUTY = 4,
};

/* Bits in `abilities`. */
enum {
    REGION_HAS_TIMERS = 1,
    REGION_HAS_WALL_SAMPLER = 2,
    REGION_REPORTS_BLOCKS = 4, /* An allocator uses the C API. */
};

enum region_counter {
    COUNTER_CPU_SAMPLES,
    COUNTER_HEAP_SAMPLES,
    COUNTER_WALL_SAMPLES,
    COUNTER_CONTENTION_SAMPLES,
    COUNTER_LOST_SAMPLES, /* Their weight is kept, under a marker frame. */
    COUNTER_CUT_STACKS,
    COUNTER_THINNED_BLOCKS,
    /* Summed over the wall sampler's rounds. */
    COUNTER_THREADS_SEEN,
    COUNTER_THREADS_SAMPLED,
    COUNTER_THREADS_GONE,
    COUNTER_THREADS_FAILED,
    COUNTER_COUNT,
};

struct region_crash {
    _Atomic uint64_t at_ns;    /* Since the epoch. */
    _Atomic int32_t signal;    /* -1 claims the record; the number is set last. */
    _Atomic uint32_t is_fatal; /* The process is about to die of it. */
    uint32_t depth;
    char thread[REGION_NAME_SIZE];
    uint64_t frames[REGION_CRASH_DEPTH];
};

struct region_geometry {
    uint32_t entries, cells, modules;
};

/* Hands out the items of one array. Index 0 is never handed out and means "none". */
struct region_pool {
    _Atomic uint64_t free_head; /* A change count above an index; the count defeats ABA. */
    _Atomic uint32_t used;      /* Items from this index on have never been used. */
};

struct region_header {
    /* Fixed before the region is registered. */
    uint64_t magic;
    uint32_t version;
    struct region_geometry geometry;
    uint64_t id;
    uint64_t lineage[REGION_LINEAGE]; /* The ids of the forking parent, its parent, and so on. */
    uint64_t startup_cpu_ns;          /* The process's CPU clock when sampling began. */
    uint32_t follows_exec;            /* That clock may include an earlier program's time. */
    int32_t pid;                      /* In the process's own namespace. */

    char program[REGION_PROGRAM_SIZE];

    /* Written by the collector. */
    _Atomic uint32_t state;
    _Atomic uint32_t notices;
    _Atomic uint32_t abilities;
    _Atomic uint32_t module_count;
    _Atomic uint32_t thread_count;
    _Atomic uint32_t flushes_requested;
    _Atomic uint64_t settled_cpu_ns;  /* The process's CPU clock at its last exit, exec or flush. */
    _Atomic uint64_t resident_bytes;  /* Its largest resident size at that moment. */
    _Atomic uint64_t children_cpu_ns; /* What its reaped children had used by then. */
    _Atomic int32_t parent_pid;       /* Its parent then. */
    _Atomic uint32_t reaped_count;

    /* Set by the collector at the start, then by the engine. */
    _Atomic uint64_t cpu_rate;
    _Atomic uint64_t heap_interval;
    _Atomic uint64_t wall_rate;
    _Atomic uint64_t contention_interval_ns;
    _Atomic uint32_t pinned;
    _Atomic uint32_t wants_timeline;
    _Atomic uint64_t duty_begins_ns, duty_period_ns, duty_length_ns; /* See control.h. */
    _Atomic uint64_t paused_at_ns, paused_ns;
    _Atomic uint64_t drained_at_ns;    /* Since the epoch: where the flows not yet taken begin. */
    _Atomic uint64_t drained_pause_ns; /* How long the process had been paused by then. */
    _Atomic uint64_t accounted_cpu_ns; /* How much of the process's CPU clock is in profiles. */

    /* Written by the engine. */
    _Atomic uint64_t engine_id;         /* The collector clears it when it registers. */
    _Atomic uint64_t heartbeat_seconds; /* CLOCK_REALTIME, which all namespaces share. */
    _Atomic uint32_t files_wanted;      /* Rises when the engine lacks module files. */
    _Atomic uint32_t flushes_begun;     /* These two are futex words. */
    _Atomic uint32_t flushes_done;
    _Atomic uint32_t flush_delivered; /* Whether the last flush reached every destination. */

    /* Written at every sample, so kept off the cache lines above. */
    alignas(64) _Atomic uint64_t live_bytes;
    _Atomic uint64_t peak_bytes;
    _Atomic uint32_t peak_epoch; /* Rises with each new peak. */
    _Atomic uint64_t counters[COUNTER_COUNT];
    _Atomic uint64_t skipped_cpu_ns; /* Met by ticks while nothing was recorded. */
    _Atomic uint32_t waiting_events; /* The region_event_cost() of those not yet taken. */
    struct region_pool entry_pool, cell_pool;

    struct region_crash crash;

    /* A ring of the children that exited: the CPU microseconds of each, its own reaped children's
     * included, above its pid. The engine clears what it has used. */
    _Atomic uint64_t reaped[REGION_REAPED];
};

enum region_entry_kind {
    ENTRY_CPU = 1,
    ENTRY_HEAP,
    ENTRY_WALL,
    ENTRY_CONTENTION,
    /* Signed: what the clocks of a start routine's threads show beyond their samples' weights. */
    ENTRY_CPU_CORRECTION,
    /* One sample for the timeline. Its counters are the thread's id and CLOCK_BOOTTIME. */
    ENTRY_EVENT,
};

/* Each kind below this has a permanent entry at its own number, charged when the tables are full.
 */
enum {
    ENTRY_INDEX_FIRST_FREE = ENTRY_CPU_CORRECTION
};

/* In `pins`: the entry's stack and labels are complete and will not change while this is set. */
#define ENTRY_OPEN UINT32_C(0x80000000)

/* Counters come in pairs: objects and bytes, or samples and nanoseconds. They wrap around. */
struct region_entry {
    _Atomic uint32_t next; /* The next free entry; while in use, the first cell of the stack. */
    _Atomic uint32_t pins; /* ENTRY_OPEN, plus one for each live block and each charge under way. */
    _Atomic uint64_t hash;
    uint8_t kind;
    uint8_t inherited; /* 0, or 1 + the place in `lineage` of the process that allocated. */
    uint16_t depth;
    _Atomic uint32_t peak_epoch; /* The peak that `at_peak` describes. */
    uint64_t routine;            /* The frame of the thread's start routine, for CPU entries. */
    char thread[REGION_NAME_SIZE];
    _Atomic uint64_t added[2];
    _Atomic uint64_t removed[2];
    _Atomic uint64_t at_peak[2];
    _Atomic uint64_t taken[2]; /* The part of `added` that an engine has exported. */
    uint8_t label_words;       /* They follow the frames in the cells. */
    uint8_t unused[15];
};

/* Part of a stack, root first, and then of its labels. */
struct region_cell {
    _Atomic uint32_t next;
    uint32_t unused;
    uint64_t frames[REGION_CELL_FRAMES];
};

/* Tells files apart without naming them. */
struct region_file_identity {
    uint64_t device, inode, size, modified_ns;
};

struct region_segment {
    uint64_t address, size, file_offset;
};

/* Module 0 stands for generated code, and its file is the process's perf map. */
struct region_module {
    _Atomic uint32_t ready;    /* Everything but `file` is complete. */
    _Atomic uint32_t has_file; /* `file` describes the descriptor that the collector sent. */
    struct region_file_identity file;
    uint64_t bias;
    struct region_segment code[REGION_SEGMENTS];
    uint8_t build_id[32];
    uint8_t build_id_size;
    uint8_t is_program;
    char path[334];
};

static_assert(sizeof(struct region_header) <= REGION_HEADER_SIZE, "the header outgrew its page");
static_assert(sizeof(struct region_entry) == 128, "an entry is two cache lines");
static_assert(sizeof(struct region_cell) == 128, "pools index entries and cells alike");
static_assert(sizeof(struct region_module) == 512, "modules must not straddle pages");

/* One side's private view of a mapped region. */
struct region {
    struct region_header *header;
    struct region_module *modules;
    struct region_entry *entries;
    struct region_cell *cells;
    struct region_geometry geometry;
};

/* Everything below is signal-safe and lock-free. */

size_t region_size(struct region_geometry geometry);
struct region region_view(void *base, struct region_geometry geometry);

/* A shared, writable mmap of the file that mlockall(MCL_FUTURE) neither fills nor counts. */
void *region_map_unlocked(int file, size_t size);

/* Give 0 when the array is full. */
uint32_t region_take_entry(const struct region *region);
uint32_t region_take_cell(const struct region *region);

/* Frees a closed entry and the first `cell_count` cells of its stack. */
void region_free_entry(const struct region *region, uint32_t index, size_t cell_count);

static inline size_t region_cells_for(size_t depth)
{
    return (depth + REGION_CELL_FRAMES - 1) / REGION_CELL_FRAMES;
}

/* In entries, or in their share of the cells if that is more. */
static inline uint32_t region_event_cost(const struct region_entry *entry)
{
    const size_t cells_per_entry = REGION_MAX_CELLS / REGION_MAX_ENTRIES;
    size_t cells = region_cells_for((size_t)entry->depth + entry->label_words);
    return (uint32_t)((cells + cells_per_entry - 1) / cells_per_entry);
}

/* Copies an entry's stack and then its labels, to room for REGION_MAX_WORDS. The depth is 0 if the
 * entry is damaged. */
struct region_extent {
    size_t depth, label_words;
};
struct region_extent region_read_stack(const struct region *region,
                                       const struct region_entry *entry, uint64_t *words);

/* What an entry's blocks that are not yet freed weigh. */
static inline uint64_t region_live(const struct region_entry *entry, int which)
{
    /* Acquire pairs with the release of a removal: its addition is then seen too. */
    uint64_t removed = atomic_load_explicit(&entry->removed[which], memory_order_acquire);
    return atomic_load_explicit(&entry->added[which], memory_order_relaxed) - removed;
}

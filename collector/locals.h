/* locals.h: the collector's few words of thread-local storage. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "base/random.h"
#include "collector/include/profcast.h"

struct locals {
    uint64_t countdown;     /* Bytes until the next heap sample. */
    uint64_t heap_interval; /* The mean that `countdown` was drawn with; 0 if it is no draw. */
    uint64_t random_state;  /* 0 until seeded. */
    uint64_t blocking_mask; /* The host's last signal mask with the timers' signal in it, or 0. */
    struct profcast_gap reported_gap; /* For the blocks of profcast_report_alloc(). */
    struct thread *thread;
    uint32_t expiries; /* How often the countdown has run out. */
    bool is_busy;      /* In the collector: a sample that interrupts must not use the walker. */
    bool is_ours;      /* An engine thread, or a call that starts one: never sampled. */
    bool has_ended;
    bool is_resolving;
};

/* Initial-exec, because the general model can call malloc. */
[[gnu::tls_model("initial-exec"),
  gnu::visibility("hidden")]] extern thread_local struct locals locals;

/* Marks the thread busy and returns what to pass to locals_leave(). Context: signal-safe. */
static inline bool locals_enter(void)
{
    bool was_busy = locals.is_busy;
    locals.is_busy = true;
    atomic_signal_fence(memory_order_seq_cst);
    return was_busy;
}

static inline void locals_leave(bool was_busy)
{
    atomic_signal_fence(memory_order_seq_cst);
    locals.is_busy = was_busy;
}

/* The thread's generator. Context: signal-safe. */
uint64_t *locals_random(void);

/* Gives the process a stream of seeds of its own. Context: before sampling in this process. */
void locals_reseed(uint64_t seed);

/* cpu.h: a CPU-clock timer for each thread, and the weights of its samples.
 *
 * The kernel looks at such timers only on its tick, so a thread's first timer is due at once and
 * its sample weighs one tick: every tick that meets the thread then has the same expected weight,
 * however short the thread. Later timers start at a random phase, and their samples weigh the
 * period times the expiries. When the thread ends, the difference from its clock goes to its start
 * routine as a correction, which the engine spreads over that routine's samples.
 * Context: signal-safe. May change errno. */
#pragma once

#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>

struct thread;

struct cpu_timer {
    _Atomic bool exists;
    _Atomic bool is_muted;
    int id;
    uint64_t routine; /* A frame. */
    _Atomic uint64_t period_ns;
    _Atomic uint64_t charged_ns; /* The thread's clock as far as the ledger has it. */
};

/* Any thread's CPU time, or 0 if it has ended. */
uint64_t cpu_clock_ns(const struct thread *thread);

void cpu_timer_create(struct thread *thread);
void cpu_timer_restart(struct thread *thread);
void cpu_timer_delete(struct thread *thread);

/* Charges the correction for the time up to now. */
void cpu_timer_settle(struct thread *thread);

/* Leaves the calling thread's time to its next correction. This is for the collector's work as a
 * thread begins or ends, where one tick would be scaled up to stand for many short threads, and for
 * the last correction and flush, where it would count twice or make a window of its own. */
void cpu_mute(bool is_muted);

/* These act on every thread. */
void cpu_restart_all(void);
void cpu_settle_all(void);
void cpu_delete_all(void);

/* Whether a signal came from one of our timers. */
bool cpu_is_tick(const siginfo_t *info);

void cpu_handle_tick(const siginfo_t *info, ucontext_t *context);

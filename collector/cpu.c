#include "collector/cpu.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "collector/ledger.h"
#include "collector/link.h"
#include "collector/locals.h"
#include "collector/protocol/control.h"
#include "collector/signal_share.h"
#include "collector/thread.h"
#include "collector/unwind/libunwind.h"

/* A timer's value is its thread's record below this mark, which no pointer of the host's has. */
static constexpr uint64_t TICK_MARK = UINT64_C(0xca57) << 48;
static constexpr uint64_t TICK_MARK_MASK = UINT64_C(0xffff) << 48;

/* Values of `period_ns` that are no period. */
enum {
    PERIOD_DISARMED,
    PERIOD_FIRST_TICK,
    PERIOD_WATCHING, /* The rate is 0, and a rare tick looks whether the engine has raised it. */
};

enum {
    MAX_RATE = 100000
};

static uint64_t kernel_tick_ns(void)
{
    static _Atomic uint64_t tick_ns;
    struct timespec resolution;
    if (!tick_ns && !clock_getres(CLOCK_MONOTONIC_COARSE, &resolution))
        tick_ns = timespec_to_ns(resolution);
    return tick_ns;
}

/* The kernel's encoding, as pthread_getcpuclockid makes it from a handle that we do not have. */
static clockid_t clock_of(const struct thread *thread)
{
    return (clockid_t)(~(uint32_t)thread->id << 3 | 6);
}

uint64_t cpu_clock_ns(const struct thread *thread)
{
    return clock_ns(clock_of(thread));
}

/* Returns false during a pause, when the time is only noted so that the engine does not miss it. */
static bool is_recorded(uint64_t nanoseconds)
{
    struct region_header *header = storage_header();
    if (!header || control_is_recording(header))
        return true;
    header->skipped_cpu_ns += nanoseconds;
    return false;
}

static uint64_t wanted_period(void)
{
    const struct region_header *header = storage_header();
    if (!header || header->state >= REGION_STOPPING)
        return PERIOD_DISARMED;
    uint64_t rate = header->cpu_rate;
    return rate ? NS_PER_SECOND / (rate < MAX_RATE ? rate : MAX_RATE) : PERIOD_WATCHING;
}

static void arm(struct cpu_timer *timer, uint64_t period)
{
    struct itimerspec times = {};
    if (period == PERIOD_FIRST_TICK) {
        times.it_value.tv_nsec = 1;
    } else if (period == PERIOD_WATCHING) {
        times.it_value = times.it_interval = timespec_from_ns(NS_PER_SECOND / 4);
    } else if (period != PERIOD_DISARMED) {
        times.it_value = timespec_from_ns(1 + random_next(locals_random()) % period);
        times.it_interval = timespec_from_ns(period);
    }
    timer->period_ns = period;
    syscall(SYS_timer_settime, timer->id, 0, &times, nullptr);
}

void cpu_timer_restart(struct thread *thread)
{
    thread->timer.charged_ns = cpu_clock_ns(thread);
    arm(&thread->timer, PERIOD_FIRST_TICK);
}

static uint64_t routine_frame(const struct thread *thread)
{
    struct module_view view;
    uintptr_t address = (uintptr_t)thread->routine;
    return address && modules_find(address, &view) ? address + view.frame_delta : 0;
}

void cpu_timer_create(struct thread *thread)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
                             .sigev_signo = signal_share_number(),
                             .sigev_value.sival_ptr = (void *)(TICK_MARK | (uintptr_t)thread),
                             ._sigev_un._tid = thread->id};
    struct cpu_timer *timer = &thread->timer;
    timer->exists = false;
    if (syscall(SYS_timer_create, clock_of(thread), &event, &timer->id)) {
        if (errno != EINVAL) /* That is a found thread that has ended since. */
            storage_notice(NOTICE_TIMER_REFUSED);
        return;
    }
    timer->routine = routine_frame(thread);
    /* A new thread's start counts for its routine. Any other's past is already accounted for. */
    const struct region_header *header = storage_header();
    bool is_new = thread->routine && header && thread->id != header->pid;
    timer->charged_ns = is_new ? 0 : cpu_clock_ns(thread);
    timer->period_ns = PERIOD_FIRST_TICK;
    timer->exists = true;
    arm(timer, PERIOD_FIRST_TICK);
}

void cpu_timer_delete(struct thread *thread)
{
    if (atomic_exchange(&thread->timer.exists, false))
        syscall(SYS_timer_delete, thread->timer.id);
}

/* On a crowded core a thread can run for long between ticks, which is still sampling error. Time
 * with the signal held back or taken is not, and must not be spread over stacks that did not use
 * it: the engine finds it in the process's clock. Only the thread itself can tell which it was. */
static bool is_sampling_error(const struct thread *thread, int64_t gap_ns, uint64_t period)
{
    enum {
        USUAL_MISSED_TICKS = 16
    };
    int64_t usual_ns = (int64_t)(period + USUAL_MISSED_TICKS * kernel_tick_ns());
    if (gap_ns <= usual_ns)
        return gap_ns >= -usual_ns;
    if (thread != locals.thread)
        return false;
    bool was_held = signal_share_hold();
    signal_share_resume(was_held);
    signal_share_check();
    const struct region_header *header = storage_header();
    return !was_held && header && !(header->notices & 1U << NOTICE_SIGNAL_TAKEN);
}

void cpu_timer_settle(struct thread *thread)
{
    struct cpu_timer *timer = &thread->timer;
    uint64_t period = wanted_period();
    if (!timer->exists || thread->state != THREAD_RUNNING || period <= PERIOD_WATCHING ||
        timer->period_ns == PERIOD_WATCHING)
        return;
    uint64_t now = cpu_clock_ns(thread);
    if (!now)
        return;
    int64_t correction = (int64_t)(now - atomic_exchange(&timer->charged_ns, now));
    if (!is_sampling_error(thread, correction, period) || !is_recorded((uint64_t)correction))
        return;

    uint64_t marker;
    struct ledger_key key = {.kind = ENTRY_CPU_CORRECTION,
                             .stack = ledger_marker_stack(MARKER_UNSAMPLED, &marker),
                             .routine = timer->routine,
                             .thread_name = ledger_no_name};
    ledger_add(&key, 0, (uint64_t)correction);
}

void cpu_mute(bool is_muted)
{
    if (locals.thread)
        locals.thread->timer.is_muted = is_muted;
}

static void for_each_timer(void (*action)(struct thread *))
{
    for (struct thread *thread = thread_first(); thread; thread = thread->next) {
        if (thread->timer.exists)
            action(thread);
    }
}

void cpu_restart_all(void)
{
    for_each_timer(cpu_timer_restart);
}

void cpu_settle_all(void)
{
    for_each_timer(cpu_timer_settle);
}

void cpu_delete_all(void)
{
    for_each_timer(cpu_timer_delete);
}

bool cpu_is_tick(const siginfo_t *info)
{
    return info->si_code == SI_TIMER &&
           ((uintptr_t)info->si_value.sival_ptr & TICK_MARK_MASK) == TICK_MARK;
}

static void sample(struct thread *thread, const ucontext_t *context, bool was_busy, uint64_t weight)
{
    uint64_t marker;
    struct ledger_key key = {.kind = ENTRY_CPU,
                             .routine = thread->timer.routine,
                             .thread_name = thread_name(was_busy ? nullptr : thread),
                             .labels = thread_labels(thread)};
    thread->timer.charged_ns += weight;
    if (!is_recorded(weight)) {
        if (thread->wall.is_open)
            wall_account_charge_running(thread, cpu_clock_ns(thread));
        return;
    }
    struct registers registers;
    registers_from_signal(&registers, context);
    if (was_busy)
        key.stack = ledger_marker_stack(MARKER_PROFILER, &marker);
    else if (libunwind_is_loaded())
        key.stack = libunwind_walk(&thread->walker, &registers);
    else
        key.stack = walker_walk(&thread->walker, &registers);
    ledger_add(&key, 0, weight);
    ledger_add_event(&key, thread->id);
    wall_account_tick(thread, key);
}

/* The correction at exec or exit has counted the expiries that were overdue, and no later one would
 * take them back, so from then on a tick goes by the clock. */
static uint64_t weight_of_tick(const struct thread *thread, uint64_t period, const siginfo_t *info)
{
    const struct region_header *header = storage_header();
    if (header && header->state != REGION_RUNNING) {
        int64_t uncharged_ns = (int64_t)(cpu_clock_ns(thread) - thread->timer.charged_ns);
        return uncharged_ns > 0 ? (uint64_t)uncharged_ns : 0;
    }
    return period == PERIOD_FIRST_TICK ? kernel_tick_ns()
                                       : period * (1 + (uint64_t)info->si_overrun);
}

void cpu_handle_tick(const siginfo_t *info, ucontext_t *context)
{
    if (!storage_header())
        return;
    struct thread *owner = (struct thread *)((uintptr_t)info->si_value.sival_ptr ^ TICK_MARK);
    struct thread *thread = thread_for_tick(owner, context);
    if (!thread || !thread->timer.exists)
        return;

    bool was_busy = locals_enter();
    struct cpu_timer *timer = &thread->timer;
    uint64_t period = timer->period_ns;
    uint64_t wanted = wanted_period();
    if (wanted > PERIOD_WATCHING && period != PERIOD_FIRST_TICK && period <= PERIOD_WATCHING)
        timer->charged_ns = cpu_clock_ns(thread);
    else if (wanted > PERIOD_WATCHING && !timer->is_muted)
        sample(thread, context, was_busy, weight_of_tick(thread, period, info));

    /* A loop, so that a restart from another thread is not overwritten. */
    for (; period != wanted; wanted = wanted_period())
        arm(timer, period = wanted);

    if (!was_busy)
        link_maintain();
    locals_leave(was_busy);
}

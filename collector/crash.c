#include "collector/crash.h"

#include <errno.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "collector/embed.h"
#include "collector/lifecycle.h"
#include "collector/link.h"
#include "collector/locals.h"
#include "collector/next.h"
#include "collector/sparse.h"
#include "collector/storage.h"
#include "collector/thread.h"

enum {
    FATAL_SIGNALS =
        1 << SIGSEGV | 1 << SIGBUS | 1 << SIGILL | 1 << SIGFPE | 1 << SIGABRT | 1 << SIGTRAP,
    SIGNAL_LIMIT = SIGSEGV + 1,
    BEING_WRITTEN = -1, /* In place of a record's signal. */
};

static _Atomic bool is_started;
SPARSE static struct sigaction host_actions[SIGNAL_LIMIT];

bool crash_watches(int number)
{
    return is_started && number > 0 && number < SIGNAL_LIMIT && FATAL_SIGNALS >> number & 1;
}

/* Returns the signal that the record held, or BEING_WRITTEN if the caller may not change it. */
static int claim(struct region_crash *crash)
{
    return crash->is_fatal ? BEING_WRITTEN : atomic_exchange(&crash->signal, BEING_WRITTEN);
}

/* Returns the record's time, or 0. A crash handler often ends by raising a signal itself, so an
 * earlier record stays while its signal is blocked. Otherwise its handler has jumped out. */
static uint64_t record(struct region_crash *crash, int number, const ucontext_t *context)
{
    int earlier = claim(crash);
    if (earlier == BEING_WRITTEN)
        return 0;
    uint64_t now_ns = clock_ns(CLOCK_REALTIME);
    if (earlier && sigismember(&context->uc_sigmask, earlier) == 1 &&
        now_ns - crash->at_ns < REGION_CRASH_SECONDS * NS_PER_SECOND) {
        crash->signal = earlier;
        return 0;
    }
    crash->at_ns = now_ns;
    bool was_busy = locals_enter();
    crash->depth = 0;
    if (!was_busy && locals.thread) {
        struct registers registers;
        registers_from_signal(&registers, context);
        struct stack stack = walker_walk(&locals.thread->walker, &registers);
        crash->depth = stack.depth < REGION_CRASH_DEPTH ? stack.depth : REGION_CRASH_DEPTH;
        memcpy(crash->frames, stack.frames + stack.depth - crash->depth,
               crash->depth * sizeof *crash->frames);
        if (crash->depth < stack.depth)
            crash->frames[0] = frame_make(FRAME_MARKER, MARKER_CUT);
        link_maintain();
    }
    memcpy(crash->thread, thread_name(was_busy ? nullptr : locals.thread), sizeof crash->thread);
    locals_leave(was_busy);
    crash->signal = number;
    return now_ns;
}

/* Unless another thread has made a record since. */
static void erase(struct region_crash *crash, uint64_t recorded_ns)
{
    int number = claim(crash);
    if (number != BEING_WRITTEN)
        crash->signal = crash->at_ns == recorded_ns ? 0 : number;
}

void crash_note_exit(int status)
{
    if (is_started && !status && storage_is_ours())
        erase(&storage_header()->crash, storage_header()->crash.at_ns);
}

static void die(struct region_header *header, int number, siginfo_t *info)
{
    if (header)
        header->crash.is_fatal = true;
    /* An engine in this process has to print the stack before it dies too. */
    if (header && embed_is_running() && !locals.is_ours) {
        lifecycle_settle();
        link_flush();
    }
    /* It arrives when this handler returns, so a core dump has the original registers. */
    next.sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, nullptr);
    next.syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), number, info);
}

static void handle(int number, siginfo_t *info, void *context);

/* A handler that wants the process to end restores the default action, or raises the signal. */
static bool host_has_recovered(int number)
{
    struct sigaction real;
    sigset_t pending;
    return host_actions[number].sa_handler != SIG_DFL && !next.sigaction(number, nullptr, &real) &&
           real.sa_sigaction == handle && !sigpending(&pending) && !sigismember(&pending, number);
}

static void handle(int number, siginfo_t *info, void *context)
{
    int saved_errno = errno;
    struct sigaction action = host_actions[number];
    struct region_header *header = storage_is_ours() ? storage_header() : nullptr;
    uint64_t recorded_ns = header ? record(&header->crash, number, context) : 0;
    if (action.sa_handler == SIG_DFL) {
        die(header, number, info);
        errno = saved_errno;
        return;
    }
    /* The kernel has removed our handler along with the host's. */
    if (action.sa_flags & SA_RESETHAND) {
        struct sigaction reset = action;
        reset.sa_handler = SIG_DFL;
        crash_action(number, &reset, nullptr);
    }
    errno = saved_errno;
    /* The kernel passes all three arguments with or without SA_SIGINFO. */
    action.sa_sigaction(number, info, context);

    /* Virtual machines take such signals all the time. A handler may also have forked. */
    saved_errno = errno;
    if (recorded_ns && storage_header() == header && host_has_recovered(number))
        erase(&header->crash, recorded_ns);
    errno = saved_errno;
}

int crash_action(int number, const struct sigaction *action, struct sigaction *old)
{
    if (!crash_watches(number))
        return next.sigaction(number, action, old);

    struct sigaction previous = host_actions[number];
    struct sigaction wrapper;
    /* A vfork child must not change its parent's memory. A host that has read the real action by a
     * system call of its own may be putting ours back. */
    if (action && action->sa_handler != SIG_IGN && action->sa_sigaction != handle &&
        storage_is_ours()) {
        host_actions[number] = wrapper = *action;
        wrapper.sa_sigaction = handle;
        /* The default action needs our own stack, for the signal that an overflow raises. */
        wrapper.sa_flags =
            SA_SIGINFO | (action->sa_handler == SIG_DFL ? SA_ONSTACK : action->sa_flags);
        action = &wrapper;
    }
    if (next.sigaction(number, action, old))
        return -1;
    if (old && old->sa_sigaction == handle)
        *old = previous;
    return 0;
}

/* Sets each action again, which wraps it if there is a region and unwraps it if there is none. */
static void renew_actions(void)
{
    for (int number = 1; number < SIGNAL_LIMIT; number++) {
        struct sigaction action;
        if (crash_watches(number) && !crash_action(number, nullptr, &action))
            crash_action(number, &action, nullptr);
    }
}

void crash_start(void)
{
    if (!atomic_exchange(&is_started, true))
        renew_actions();
}

void crash_retire(void)
{
    renew_actions();
}

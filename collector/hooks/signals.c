/* signals.c: the calls through which a host could block, take or receive the timers' signal. */
#undef _FORTIFY_SOURCE /* It would define ppoll. */
#include <errno.h>

#include "collector/locals.h"
#include "collector/next.h"
#include "collector/signal_share.h"
#include "collector/signal_stack.h"
#include "collector/storage.h"

EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    next_resolved();
    return signal_share_action(number, action, old);
}

EXPORT extern typeof(sigaction) __sigaction __attribute__((alias("sigaction"), nothrow, leaf));

EXPORT int __ppoll_chk(struct pollfd *items, nfds_t count, const struct timespec *timeout,
                       const sigset_t *mask, size_t size);
int __ppoll_chk(struct pollfd *items, nfds_t count, const struct timespec *timeout,
                const sigset_t *mask, size_t size)
{
    if (size / sizeof *items < count)
        abort();
    return ppoll(items, count, timeout, mask);
}

EXPORT int pthread_sigmask(int how, const sigset_t *set, sigset_t *old)
{
    next_resolved();
    return signal_share_mask(how, set, old);
}

EXPORT int sigprocmask(int how, const sigset_t *set, sigset_t *old)
{
    next_resolved();
    int err = signal_share_mask(how, set, old);
    if (err)
        errno = err;
    return err ? -1 : 0;
}

EXPORT int sigaltstack(const stack_t *wanted, stack_t *old)
{
    const struct next *real = next_resolved();
    if (!locals.thread || !signal_share_number() || (wanted && !storage_is_ours()))
        return real->sigaltstack(wanted, old);
    return signal_stack_change(locals.thread, wanted, old);
}

/* In `call`, `used` is the mask to pass on. */
#define WAIT_UNDER(mask, call)                                   \
    struct signal_share_wait wait;                               \
    const sigset_t *used = signal_share_begin_wait(mask, &wait); \
    return signal_share_end_wait(&wait, next_resolved()->call)

EXPORT int sigsuspend(const sigset_t *mask)
{
    WAIT_UNDER(mask, sigsuspend(used));
}

EXPORT int ppoll(struct pollfd *items, nfds_t count, const struct timespec *timeout,
                 const sigset_t *mask)
{
    WAIT_UNDER(mask, ppoll(items, count, timeout, used));
}

EXPORT int pselect(int count, fd_set *readable, fd_set *writable, fd_set *exceptional,
                   const struct timespec *timeout, const sigset_t *mask)
{
    WAIT_UNDER(mask, pselect(count, readable, writable, exceptional, timeout, used));
}

EXPORT int epoll_pwait(int epoll, struct epoll_event *events, int capacity, int timeout,
                       const sigset_t *mask)
{
    WAIT_UNDER(mask, epoll_pwait(epoll, events, capacity, timeout, used));
}

EXPORT int epoll_pwait2(int epoll, struct epoll_event *events, int capacity,
                        const struct timespec *timeout, const sigset_t *mask)
{
    WAIT_UNDER(mask, epoll_pwait2(epoll, events, capacity, timeout, used));
}

static int wait_for_host_signal(const sigset_t *set, siginfo_t *info,
                                const struct timespec *timeout)
{
    siginfo_t room;
    info = info ? info : &room;
    /* A tick can only have been pending already, so no time has passed when one is skipped. */
    for (;;) {
        int number = next_resolved()->sigtimedwait(set, info, timeout);
        if (number < 0 || !cpu_is_tick(info))
            return number;
    }
}

EXPORT int sigtimedwait(const sigset_t *set, siginfo_t *info, const struct timespec *timeout)
{
    return wait_for_host_signal(set, info, timeout);
}

EXPORT int sigwaitinfo(const sigset_t *set, siginfo_t *info)
{
    return wait_for_host_signal(set, info, nullptr);
}

EXPORT int sigwait(const sigset_t *set, int *number)
{
    int received;
    do
        received = wait_for_host_signal(set, nullptr, nullptr);
    while (received < 0 && errno == EINTR);
    if (received < 0)
        return errno;
    *number = received;
    return 0;
}

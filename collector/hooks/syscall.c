/* syscall.c: syscall(), by which a host would otherwise get round the other hooks. */
#include <linux/seccomp.h>
#include <stdarg.h>
#include <string.h>
#include <sys/syscall.h>

#include "collector/hooks/confinement.h"
#include "collector/next.h"
#include "collector/signal_share.h"

struct kernel_action {
    sighandler_t handler;
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

/* Process launchers reset every signal this way, in a forked child that already has a timer. */
[[gnu::noinline]] static long change_shared_action(const struct kernel_action *wanted,
                                                   struct kernel_action *old)
{
    struct sigaction action = {};
    struct sigaction previous;
    if (wanted) {
        action = (struct sigaction){.sa_handler = wanted->handler, .sa_flags = (int)wanted->flags};
        memcpy(&action.sa_mask, &wanted->mask, sizeof wanted->mask);
    }
    if (signal_share_action(signal_share_number(), wanted ? &action : nullptr, &previous))
        return -1;
    if (old)
        *old = (struct kernel_action){previous.sa_handler, (unsigned int)previous.sa_flags,
                                      previous.sa_restorer, previous.sa_mask.__val[0]};
    return 0;
}

static bool installs_filter(unsigned int operation, unsigned int flags, long filter)
{
    /* Otherwise the call only asks whether the kernel has a feature. */
    return (operation == SECCOMP_SET_MODE_FILTER && filter) ||
           (operation == SECCOMP_SET_MODE_STRICT && !flags);
}

EXPORT long syscall(long number, ...)
{
    va_list list;
    va_start(list, number);
    long values[6];
    for (int index = 0; index < 6; index++)
        values[index] = va_arg(list, long);
    va_end(list);

    const struct next *real = next_resolved();
    int first = (int)values[0];
    switch (number) {
    case SYS_rt_sigaction:
        if (first && first == signal_share_number() && (int)values[3] == sizeof(uint64_t))
            return change_shared_action((void *)values[1], (void *)values[2]);
        break;
    case SYS_sigaltstack:
        return sigaltstack((void *)values[0], (void *)values[1]);
    case SYS_seccomp:
        if (installs_filter((unsigned int)first, (unsigned int)values[1], values[2]))
            confinement_before_seccomp();
        break;
    case SYS_prctl:
        return prctl(first, values[1], values[2], values[3], values[4]);
    case SYS_capset:
        return capset((void *)values[0], (void *)values[1]);
    case SYS_unshare:
        return unshare(first);
    case SYS_setns:
        return setns(first, (int)values[1]);
    case SYS_execve:
        return execve((void *)values[0], (void *)values[1], (void *)values[2]);
    case SYS_execveat:
        return execveat(first, (void *)values[1], (void *)values[2], (void *)values[3],
                        (int)values[4]);
    case SYS_exit_group:
        _exit(first);
    default:
        break;
    }
    return real->syscall(number, values[0], values[1], values[2], values[3], values[4], values[5]);
}

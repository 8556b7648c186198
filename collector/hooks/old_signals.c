/* old_signals.c: the signal calls of ISO C, System V and BSD. glibc builds them on its own
 * sigaction and sigprocmask, out of the reach of those hooks. */

#include "collector/crash.h"
#include "collector/next.h"
#include "collector/signal_share.h"

static bool is_shared(int number)
{
    return (number && number == signal_share_number()) || crash_watches(number);
}

static sighandler_t set_handler(int number, sighandler_t handler, int flags)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
    struct sigaction old;
    next_resolved();
    return signal_share_action(number, &action, &old) ? SIG_ERR : old.sa_handler;
}

static _Atomic bool interrupts_calls[NSIG];

EXPORT sighandler_t signal(int number, sighandler_t handler)
{
    if (!is_shared(number) || handler == SIG_ERR)
        return signal_share_replaced(number, next_resolved()->signal(number, handler));
    return set_handler(number, handler, interrupts_calls[number] ? 0 : SA_RESTART);
}

EXPORT sighandler_t sysv_signal(int number, sighandler_t handler)
{
    if (!is_shared(number) || handler == SIG_ERR)
        return signal_share_replaced(number, next_resolved()->sysv_signal(number, handler));
    return set_handler(number, handler, (int)(SA_RESETHAND | SA_NODEFER));
}

/* The other names under which glibc's headers reach the same functions. */
#define ALIAS(name, target) \
    EXPORT extern typeof(target)(name) __attribute__((alias(#target), nothrow, leaf))
ALIAS(bsd_signal, signal);
ALIAS(ssignal, signal);
ALIAS(__sysv_signal, sysv_signal);

EXPORT int siginterrupt(int number, int interrupts)
{
    if (!is_shared(number))
        return next_resolved()->siginterrupt(number, interrupts);
    struct sigaction action;
    signal_share_action(number, nullptr, &action);
    action.sa_flags = interrupts ? action.sa_flags & ~SA_RESTART : action.sa_flags | SA_RESTART;
    interrupts_calls[number] = interrupts;
    return signal_share_action(number, &action, nullptr);
}

EXPORT int sigignore(int number)
{
    return set_handler(number, SIG_IGN, 0) == SIG_ERR ? -1 : 0;
}

static int change_one(int how, int number, sigset_t *old)
{
    sigset_t set;
    sigemptyset(&set);
    return sigaddset(&set, number) ? -1 : sigprocmask(how, &set, old);
}

EXPORT int sighold(int number)
{
    return change_one(SIG_BLOCK, number, nullptr);
}

EXPORT int sigrelse(int number)
{
    return change_one(SIG_UNBLOCK, number, nullptr);
}

EXPORT sighandler_t sigset(int number, sighandler_t handler)
{
    bool holds = handler == SIG_HOLD;
    struct sigaction old;
    sigset_t mask;
    if (sigaction(number, holds ? nullptr : &(struct sigaction){.sa_handler = handler}, &old) ||
        change_one(holds ? SIG_BLOCK : SIG_UNBLOCK, number, &mask))
        return SIG_ERR;
    return sigismember(&mask, number) ? SIG_HOLD : old.sa_handler;
}

/* What the headers call for sigpause. */
EXPORT int __xpg_sigpause(int number);
int __xpg_sigpause(int number)
{
    sigset_t mask;
    return sigprocmask(SIG_BLOCK, nullptr, &mask) || sigdelset(&mask, number) ? -1
                                                                              : sigsuspend(&mask);
}

/* A BSD mask is an int with the first 32 signals. */
static int change_bsd_mask(int how, int mask)
{
    sigset_t old;
    return sigprocmask(how, &(sigset_t){{(unsigned int)mask}}, &old) ? -1 : (int)old.__val[0];
}

EXPORT int sigblock(int mask)
{
    return change_bsd_mask(SIG_BLOCK, mask);
}

EXPORT int sigsetmask(int mask)
{
    return change_bsd_mask(SIG_SETMASK, mask);
}

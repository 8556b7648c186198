#include "collector/signal_share.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>

#include "collector/cpu.h"
#include "collector/crash.h"
#include "collector/locals.h"
#include "collector/next.h"
#include "collector/signal_stack.h"
#include "collector/storage.h"

static _Atomic int shared;
static struct sigaction host_action;

static _Atomic bool is_given_up;

/* A bit for each signal: whether the host has set a handler, whether we changed that handler's
 * mask, and whether the mask as the host set it has our signal. */
static _Atomic uint64_t actions_handled, actions_adjusted, actions_masking;

static void handle(int number, siginfo_t *info, void *context);

int signal_share_number(void)
{
    return atomic_load_explicit(&shared, memory_order_relaxed);
}

static bool has_handler(const struct sigaction *action)
{
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

static int install(int number)
{
    /* A host that handles the signal chooses whether it interrupts calls. */
    int restart = has_handler(&host_action) ? host_action.sa_flags & SA_RESTART : SA_RESTART;
    struct sigaction action = {.sa_sigaction = handle,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | restart};
    /* All bits, glibc's own included: cancellation must not unwind a sample. */
    memset(&action.sa_mask, 0xff, sizeof action.sa_mask);
    return next.sigaction(number, &action, nullptr);
}

static uint64_t bit_of(int number)
{
    return UINT64_C(1) << (number - 1);
}

/* The kernel uses one word of a set, and callers such as Go's runtime supply no more. */
static uint64_t bits_of(const sigset_t *set)
{
    uint64_t bits;
    memcpy(&bits, set, sizeof bits);
    return bits;
}

static const sigset_t *set_of(uint64_t bits, sigset_t *room)
{
    sigemptyset(room);
    return memcpy(room, &bits, sizeof bits);
}

/* Returns the real mask before the change. */
static uint64_t change_own_mask(int how, int number)
{
    sigset_t set, old;
    return next.pthread_sigmask(how, set_of(bit_of(number), &set), &old) ? 0 : bits_of(&old);
}

/* siglongjmp, setcontext and the return from a handler change the mask without a hook. So the host
 * counts as blocking our signal only while the others that it blocked with it still are. */
static uint64_t host_mask(uint64_t real)
{
    uint64_t ours = locals.blocking_mask & bit_of(signal_share_number());
    return locals.blocking_mask & ~ours & ~real ? real : real | ours;
}

/* glibc keeps the first two real-time signals for itself. */
static uint64_t unblockable(void)
{
    return bit_of(SIGKILL) | bit_of(SIGSTOP) | bit_of(__SIGRTMIN) | bit_of(__SIGRTMIN + 1);
}

static void note_host_mask(uint64_t mask)
{
    mask &= ~unblockable();
    if (mask & bit_of(signal_share_number()))
        locals.blocking_mask = mask;
    else if (host_mask(mask) != mask)
        locals.blocking_mask = 0;
}

static void raise_again(int number, siginfo_t *info)
{
    /* Given its own thread id, the kernel takes any siginfo and sends it to the whole process. */
    if (info->si_code == SI_TKILL)
        syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), number, info);
    else
        syscall(SYS_rt_sigqueueinfo, gettid(), number, info);
}

/* A tick that is pending would absorb the signal, which does not queue, so it is taken first. */
[[gnu::noinline]] static void leave_pending(int number, siginfo_t *info)
{
    uint64_t wanted = bit_of(number);
    siginfo_t later;
    bool has_later =
        syscall(SYS_rt_sigtimedwait, &wanted, &later, &(struct timespec){}, sizeof wanted) > 0;
    raise_again(number, info);
    if (has_later && !cpu_is_tick(&later))
        raise_again(number, &later);
}

static void call_host_handler(const struct sigaction *action, int number, siginfo_t *info,
                              ucontext_t *context)
{
    if (action->sa_flags & SA_RESETHAND)
        host_action.sa_handler = SIG_DFL;
    uint64_t bits = bits_of(&action->sa_mask) | bits_of(&context->uc_sigmask) |
                    (action->sa_flags & SA_NODEFER ? 0 : bit_of(number));
    sigset_t mask;
    next.pthread_sigmask(SIG_SETMASK, set_of(bits, &mask), nullptr);
    if (action->sa_flags & SA_SIGINFO)
        action->sa_sigaction(number, info, context);
    else
        action->sa_handler(number);
}

static void pass_to_host(int number, siginfo_t *info, ucontext_t *context)
{
    struct sigaction action = host_action; /* Another thread may be changing it. */
    if (host_mask(bits_of(&context->uc_sigmask) & ~bit_of(number)) & bit_of(number)) {
        if (storage_is_ours()) {
            storage_notice(NOTICE_SIGNAL_TAKEN);
            is_given_up = true;
            cpu_delete_all();
        }
        sigaddset(&context->uc_sigmask, number);
        leave_pending(number, info);
    } else if (has_handler(&action)) {
        call_host_handler(&action, number, info, context);
    } else if (action.sa_handler == SIG_DFL && number != SIGURG && number != SIGWINCH) {
        next.sigaction(number, &action, nullptr);
        raise_again(number, info);
    }
}

static void handle(int number, siginfo_t *info, void *context)
{
    int saved_errno = errno;
    if (cpu_is_tick(info))
        cpu_handle_tick(info, context);
    else
        pass_to_host(number, info, context);
    errno = saved_errno;
}

static void set_bit(_Atomic uint64_t *bits, int number, bool value)
{
    if (value != ((*bits & bit_of(number)) != 0))
        atomic_fetch_xor(bits, bit_of(number));
}

/* A tick must not land on top of a handler that has already used part of the alternate stack. Any
 * other handler is sampled like the rest of the program. */
static int change_other_action(int number, const struct sigaction *action, struct sigaction *old)
{
    int ours = signal_share_number();
    bool was_masking = actions_masking & bit_of(number);
    bool was_adjusted = actions_adjusted & bit_of(number);
    bool adjusts = action && ours && has_handler(action);
    bool masks = adjusts && sigismember(&action->sa_mask, ours) == 1;
    bool is_on_stack = action && action->sa_flags & SA_ONSTACK;
    struct sigaction adjusted;
    if (adjusts) {
        adjusted = *action;
        (is_on_stack ? sigaddset : sigdelset)(&adjusted.sa_mask, ours);
    }
    if (crash_action(number, adjusts ? &adjusted : action, old))
        return -1;
    if (old && was_adjusted && has_handler(old))
        (was_masking ? sigaddset : sigdelset)(&old->sa_mask, ours);
    if (adjusts || (action && !ours && has_handler(action))) {
        set_bit(&actions_adjusted, number, adjusts);
        set_bit(&actions_masking, number, masks);
        set_bit(&actions_handled, number, true);
    }
    return 0;
}

int signal_share_action(int number, const struct sigaction *action, struct sigaction *old)
{
    if (number < 1 || number >= NSIG)
        return next.sigaction(number, action, old);
    if (number != signal_share_number())
        return change_other_action(number, action, old);

    /* A process with no timers changes the real action, and no memory that it may share. */
    struct sigaction previous = host_action;
    if (!storage_is_ours()) {
        struct sigaction real;
        if (next.sigaction(number, action, &real))
            return -1;
        if (real.sa_sigaction != handle)
            previous = real;
    } else if (action) {
        bool was_held = signal_share_hold();
        host_action = *action;
        install(number);
        signal_share_resume(was_held);
    }
    if (old)
        *old = previous;
    return 0;
}

sighandler_t signal_share_replaced(int number, sighandler_t old)
{
    if (old != SIG_ERR && old != SIG_DFL && old != SIG_IGN)
        set_bit(&actions_adjusted, number, false);
    return old;
}

int signal_share_mask(int how, const sigset_t *set, sigset_t *old)
{
    int number = signal_share_number();
    if (!number || locals.is_ours)
        return next.pthread_sigmask(how, set, old);

    uint64_t ours = bit_of(number);
    uint64_t named = set ? bits_of(set) : 0;
    uint64_t applied = named;
    if (set && !is_given_up && !signal_stack_has_room())
        applied = how == SIG_UNBLOCK ? named & ~ours : named | ours;
    else if (how != SIG_UNBLOCK && !is_given_up && storage_header())
        applied = named & ~ours;

    /* A signal that this call unblocks arrives before it returns. */
    uint64_t blocking_mask = locals.blocking_mask;
    if (set && (how == SIG_SETMASK ? ~named : how == SIG_UNBLOCK ? named : 0) & ours)
        locals.blocking_mask = 0;
    sigset_t room, real;
    int err = next.pthread_sigmask(how, set ? set_of(applied, &room) : nullptr, &real);
    locals.blocking_mask = blocking_mask;
    if (err)
        return err;

    uint64_t before = host_mask(bits_of(&real));
    if (set)
        note_host_mask(how == SIG_SETMASK ? named
                       : how == SIG_BLOCK ? before | named
                                          : before & ~named);
    if (old)
        memcpy(old, &before, sizeof before);
    return 0;
}

bool signal_share_is_blocked(void)
{
    sigset_t mask;
    return locals.blocking_mask && !signal_share_mask(SIG_BLOCK, nullptr, &mask) &&
           bits_of(&mask) & bit_of(signal_share_number());
}

const sigset_t *signal_share_begin_wait(const sigset_t *wanted, struct signal_share_wait *wait)
{
    int number = signal_share_number();
    wait->blocking_mask = locals.blocking_mask;
    if (!number || !wanted || bits_of(wanted) & bit_of(number))
        return wanted;
    locals.blocking_mask = 0;
    return has_handler(&host_action) ? wanted
                                     : set_of(bits_of(wanted) | bit_of(number), &wait->mask);
}

int signal_share_end_wait(const struct signal_share_wait *wait, int result)
{
    locals.blocking_mask = wait->blocking_mask;
    return result;
}

bool signal_share_blocks_the_rest(void)
{
    int number = signal_share_number();
    sigset_t mask;
    return number && !next.pthread_sigmask(SIG_BLOCK, nullptr, &mask) &&
           !~(bits_of(&mask) | bit_of(number) | unblockable());
}

void signal_share_unblock(bool inherits_block)
{
    int number = signal_share_number();
    if (!number)
        return;
    /* Held first, so that a signal of the host's that is pending finds the mask noted. */
    uint64_t mask =
        host_mask(change_own_mask(SIG_BLOCK, number)) | (inherits_block ? bit_of(number) : 0);
    note_host_mask(mask);
    if (!is_given_up || !(mask & bit_of(number)))
        change_own_mask(SIG_UNBLOCK, number);
}

bool signal_share_hold(void)
{
    int number = signal_share_number();
    return !number || change_own_mask(SIG_BLOCK, number) & bit_of(number);
}

void signal_share_resume(bool was_held)
{
    if (!was_held)
        change_own_mask(SIG_UNBLOCK, signal_share_number());
}

static bool handler_is_installed(int ours)
{
    struct sigaction real;
    return !next.sigaction(ours, nullptr, &real) && real.sa_sigaction == handle;
}

/* exec deletes the timers and drops a pending tick. */
struct signal_share_exec signal_share_before_exec(void)
{
    int ours = signal_share_number();
    struct signal_share_exec undo = {.was_held = !signal_share_is_blocked() || signal_share_hold()};
    undo.was_ignored = ours && host_action.sa_handler == SIG_IGN && handler_is_installed(ours) &&
                       !next.sigaction(ours, &host_action, nullptr);
    return undo;
}

void signal_share_after_exec(struct signal_share_exec undo)
{
    if (undo.was_ignored)
        install(signal_share_number());
    signal_share_resume(undo.was_held);
}

void signal_share_check(void)
{
    int ours = signal_share_number();
    if (ours && !handler_is_installed(ours))
        storage_notice(NOTICE_SIGNAL_TAKEN);
}

bool signal_share_is_usable(void)
{
    return signal_share_number() && !is_given_up;
}

int signal_share_start(int number)
{
    if (next.sigaction(number, nullptr, &host_action) || install(number))
        return -errno;
    shared = number;
    for (int other = 1; other < NSIG; other++) {
        struct sigaction action;
        if (other != number && actions_handled & bit_of(other) &&
            !crash_action(other, nullptr, &action))
            change_other_action(other, &action, nullptr);
    }
    return 0;
}

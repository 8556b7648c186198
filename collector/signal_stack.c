#include "collector/signal_stack.h"

#include <errno.h>

#include "collector/live_set.h"
#include "collector/locals.h"
#include "collector/next.h"

/* What a tick may use beyond the kernel's frame; a test holds the handler to it. */
enum {
    HANDLER_STACK_SIZE = 3072
};

static stack_t own_stack(struct thread *thread)
{
    return (stack_t){.ss_sp = thread->signal_stack, .ss_size = sizeof thread->signal_stack};
}

static size_t tick_size(void)
{
    return (size_t)sysconf(_SC_MINSIGSTKSZ) + HANDLER_STACK_SIZE;
}

static bool is_enough(const stack_t *stack)
{
    return !(stack->ss_flags & SS_DISABLE) && stack->ss_size >= tick_size();
}

bool signal_stack_has_room(void)
{
    const stack_t *host = locals.thread ? &locals.thread->host_signal_stack : nullptr;
    uintptr_t left = host ? (uintptr_t)__builtin_frame_address(0) - (uintptr_t)host->ss_sp : 0;
    return !host || left >= host->ss_size || left >= tick_size();
}

void signal_stack_install(struct thread *thread)
{
    stack_t own = own_stack(thread);
    stack_t *host = &thread->host_signal_stack;
    if (!next.sigaltstack(&own, host) && is_enough(host)) {
        next.sigaltstack(host, nullptr);
        /* This sends its free down the path that calls signal_stack_before_free(). */
        live_set_flag(host->ss_sp);
    }
}

void signal_stack_before_free(const void *block)
{
    struct thread *thread = locals.thread;
    if (!block || !thread || block != thread->host_signal_stack.ss_sp || !storage_is_ours())
        return;
    int saved_errno = errno;
    stack_t own = own_stack(thread);
    next.sigaltstack(&own, nullptr);
    errno = saved_errno;
}

void signal_stack_install_on_return(struct thread *thread, ucontext_t *context)
{
    if (context->uc_stack.ss_size && context->uc_stack.ss_sp != thread->signal_stack)
        thread->host_signal_stack = context->uc_stack;
    if (!is_enough(&context->uc_stack))
        context->uc_stack = own_stack(thread);
}

bool signal_stack_remove(struct thread *thread)
{
    stack_t current;
    if (next.sigaltstack(nullptr, &current) || current.ss_sp != thread->signal_stack)
        return true;
    return !next.sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, nullptr);
}

int signal_stack_change(struct thread *thread, const stack_t *wanted, stack_t *old)
{
    /* The kernel judges the request, and no tick may come while a small stack is in place. */
    sigset_t all, mask;
    sigfillset(&all);
    if (wanted)
        next.pthread_sigmask(SIG_BLOCK, &all, &mask);
    stack_t previous;
    int result = next.sigaltstack(wanted, &previous);
    int saved_errno = errno;
    if (!result && previous.ss_sp == thread->signal_stack) {
        int on_stack = thread->host_signal_stack.ss_size ? previous.ss_flags & SS_ONSTACK : 0;
        previous = thread->host_signal_stack;
        previous.ss_flags |= on_stack;
    }
    if (!result && wanted)
        signal_stack_install(thread);
    if (wanted)
        next.pthread_sigmask(SIG_SETMASK, &mask, nullptr);
    if (!result && old)
        *old = previous;
    errno = saved_errno;
    return result;
}

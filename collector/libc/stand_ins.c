#include "collector/libc/stand_ins.h"

#include <errno.h>
#include <sys/syscall.h>

#include "collector/hooks/counting.h"
#include "collector/libc/lookup.h"
#include "collector/next.h"

/* Before glibc 2.34 these are libpthread's, which a plug-in may load at any time. */
// NOLINTBEGIN(bugprone-macro-parentheses): `parameters` and `arguments` bring their own.
#define FIND_LATE(name, failure, parameters, arguments)           \
    static int stand_in_##name parameters                         \
    {                                                             \
        typeof(name) *found = (typeof(name) *)lookup_next(#name); \
        return found ? found arguments : failure;                 \
    }
// NOLINTEND(bugprone-macro-parentheses)

FIND_LATE(pthread_create, ENOSYS,
          (pthread_t * handle, const pthread_attr_t *attributes, void *(*routine)(void *),
           void *argument),
          (handle, attributes, routine, argument))
FIND_LATE(thrd_create, thrd_error, (thrd_t * handle, thrd_start_t routine, void *argument),
          (handle, routine, argument))
FIND_LATE(pthread_setname_np, ENOSYS, (pthread_t handle, const char *name), (handle, name))

static typeof(sigprocmask) *next_sigprocmask;

static int stand_in_pthread_sigmask(int how, const sigset_t *set, sigset_t *old)
{
    return next_sigprocmask(how, set, old) ? errno : 0;
}

static sighandler_t stand_in_sysv_signal(int number, sighandler_t handler)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = (int)(SA_RESETHAND | SA_NODEFER)};
    struct sigaction old;
    return next.sigaction(number, &action, &old) ? SIG_ERR : old.sa_handler;
}

static void *stand_in_reallocarray(void *block, size_t count, size_t size)
{
    return realloc(block, product(count, size));
}

static void *stand_in_pvalloc(size_t size)
{
    size_t page_size = (size_t)getpagesize();
    return valloc(product(size / page_size + (size % page_size != 0), page_size));
}

static int stand_in_execveat(int directory, const char *path, char *const arguments[],
                             char *const environment[], int flags)
{
    return (int)next.syscall(SYS_execveat, directory, path, arguments, environment, flags);
}

/* As on a kernel that lacks it, which callers expect. */
static int stand_in_epoll_pwait2(int, struct epoll_event *, int, const struct timespec *,
                                 const sigset_t *)
{
    errno = ENOSYS;
    return -1;
}

void stand_ins_fill(void)
{
#define FILL(name) next.name = next.name ? next.name : stand_in_##name
    next_sigprocmask = (typeof(sigprocmask) *)lookup_next("sigprocmask");
    FILL(pthread_create);
    FILL(thrd_create);
    FILL(pthread_setname_np);
    FILL(pthread_sigmask);
    FILL(sysv_signal);
    FILL(reallocarray);
    FILL(pvalloc);
    FILL(execveat);
    FILL(epoll_pwait2);
    /* What a program that found no _Fork would have called. */
    next._Fork = next._Fork ? next._Fork : (typeof(fork) *)lookup_next("fork");
}

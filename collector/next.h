/* next.h: the definitions that the hooks stand in front of. */
#pragma once

#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/select.h>
#include <sys/wait.h>
#include <threads.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))

/* clang-format off */
#define NEXT_FUNCTIONS(X) \
    X(free) X(malloc) X(calloc) X(realloc) X(reallocarray) X(memalign) X(posix_memalign) \
    X(aligned_alloc) X(valloc) X(pvalloc) \
    X(sigaction) X(signal) X(sysv_signal) X(pthread_sigmask) X(sigaltstack) X(sigsuspend) \
    X(sigtimedwait) X(ppoll) X(pselect) X(epoll_pwait) X(epoll_pwait2) \
    X(pthread_create) X(thrd_create) X(pthread_setname_np) X(prctl) X(syscall) \
    X(execve) X(execvpe) X(execveat) X(fexecve) X(exit) X(_exit) X(_Fork) X(daemon) \
    X(wait4) X(waitpid) X(mlockall) X(unshare) X(setns)
/* clang-format on */

struct next {
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are member names
#define DECLARE_FUNCTION(name) typeof(name) *name;
    // NOLINTEND(bugprone-macro-parentheses)
    NEXT_FUNCTIONS(DECLARE_FUNCTION)
    int (*siginterrupt)(int, int); /* Apart, because its declaration is deprecated. */
    _Atomic bool is_resolved;
};

/* `free` and `malloc` are always callable; the rest only after next_resolved(). */
[[gnu::visibility("hidden")]] extern struct next next;

void next_resolve(void);

/* Looks everything up at the first call, which comes before the process has threads or handlers:
 * a later dlsym would be unsafe in a handler and would clear the host's dlerror(). */
static inline const struct next *next_resolved(void)
{
    if (__builtin_expect(!atomic_load_explicit(&next.is_resolved, memory_order_acquire), 0))
        next_resolve();
    return &next;
}

/* The lookup may allocate before it has found the allocator, and is served from here. */
[[gnu::visibility("hidden")]] extern char next_early_buffer[4096];

static inline bool next_owns(const void *block)
{
    return (uintptr_t)block - (uintptr_t)next_early_buffer < sizeof next_early_buffer;
}

/* realloc for such a block. */
void *next_replace_early(const void *block, size_t size);

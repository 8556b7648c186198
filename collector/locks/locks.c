/* locks.c: libprofcast-locks.so, which times the waits for pthread mutexes and read-write locks.
 *
 * It is a library of its own so that programs that do not ask for it pay nothing. */
#include <dlfcn.h>
#include <errno.h>
#include <profcast.h>
#include <pthread.h>

#include "base/clock.h"
#include "collector/libc/lookup.h"
#include "collector/libc/optional.h"

OPTIONAL_IMPORT(typeof(dlsym), dlsym);
OPTIONAL_IMPORT(typeof(_dl_find_object), _dl_find_object);
OPTIONAL_IMPORT(typeof(pthread_mutex_trylock), pthread_mutex_trylock);
OPTIONAL_IMPORT(typeof(pthread_rwlock_tryrdlock), pthread_rwlock_tryrdlock);
OPTIONAL_IMPORT(typeof(pthread_rwlock_trywrlock), pthread_rwlock_trywrlock);
/* Weak, because naming libprofcast.so as needed would stop a program whose loader cannot find it.
 */
#pragma weak profcast_report_wait

/* A libc that has these two is a glibc that has the other optional imports too. */
static bool can_time(void)
{
    return optional__dl_find_object && &optional___libc_single_threaded && profcast_report_wait;
}

/* Bits of a glibc mutex's kind, which static initializers have made part of its ABI. */
enum {
    KIND_ROBUST = 16,
    KIND_SHARED = 128
};

/* In place of an attempt's result: there will be no wait to time. */
enum {
    UNTRIED = -1
};

typedef struct {
    int result;
    uint64_t waited_ns;
} timed_lock;

/* A lone thread has no one to wait for, except at a mutex that it shares with other processes. */
static inline int try_mutex(pthread_mutex_t *lock)
{
    int kind = __atomic_load_n(&lock->__data.__kind, __ATOMIC_RELAXED);
    /* An attempt on a robust mutex that cannot be recovered leaves it locked for ever. */
    if (__builtin_expect(kind & KIND_ROBUST, 0))
        return __atomic_load_n(&lock->__data.__lock, __ATOMIC_RELAXED) ? EBUSY : UNTRIED;
    bool is_alone = optional_is_single_threaded() && !(kind & KIND_SHARED);
    return is_alone ? UNTRIED : optional_pthread_mutex_trylock(lock);
}

/* A lock that is free costs one attempt, as it does without us, and none of the saved registers
 * that a wait needs. Each definition is looked up before main, so that no later dlsym clears the
 * host's dlerror, or at its first call if that comes sooner. Where nothing can be timed it goes
 * into `untimed_`, and may be missing until a plug-in loads an old glibc's libpthread. */
// NOLINTBEGIN(bugprone-macro-parentheses): `parameters` and `arguments` bring their own.
#define TIMED(name, attempt, parameters, arguments)                         \
    static typeof(name) *next_##name, *untimed_##name;                      \
    [[gnu::constructor]] static void find_##name(void)                      \
    {                                                                       \
        if (can_time())                                                     \
            next_##name = (typeof(name) *)optional_dlsym(RTLD_NEXT, #name); \
        else if (!untimed_##name)                                           \
            untimed_##name = (typeof(name) *)lookup_next(#name);            \
    }                                                                       \
    [[gnu::noinline]] static timed_lock time_##name parameters              \
    {                                                                       \
        uint64_t began_ns = clock_ns(CLOCK_MONOTONIC);                      \
        int result = next_##name arguments;                                 \
        return (timed_lock){result, clock_ns(CLOCK_MONOTONIC) - began_ns};  \
    }                                                                       \
    [[gnu::visibility("default")]] int name parameters                      \
    {                                                                       \
        if (__builtin_expect(!next_##name, 0)) {                            \
            find_##name();                                                  \
            if (!can_time())                                                \
                return untimed_##name ? untimed_##name arguments : ENOSYS;  \
        }                                                                   \
        int result = attempt(lock);                                         \
        if (__builtin_expect(!result, 1))                                   \
            return 0;                                                       \
        if (result == UNTRIED)                                              \
            return next_##name arguments;                                   \
        if (result != EBUSY)                                                \
            return result;                                                  \
        timed_lock timed = time_##name arguments;                           \
        profcast_report_wait(timed.waited_ns);                              \
        return timed.result;                                                \
    }

#define FAMILY(type, prefix, verb, attempt)                                          \
    TIMED(prefix##verb, attempt, (type * lock), (lock))                              \
    TIMED(prefix##timed##verb, attempt, (type * lock, const struct timespec *until), \
          (lock, until))                                                             \
    TIMED(prefix##clock##verb, attempt,                                              \
          (type * lock, clockid_t clock_id, const struct timespec *until),           \
          (lock, clock_id, until))

FAMILY(pthread_mutex_t, pthread_mutex_, lock, try_mutex)
FAMILY(pthread_rwlock_t, pthread_rwlock_, rdlock, optional_pthread_rwlock_tryrdlock)
FAMILY(pthread_rwlock_t, pthread_rwlock_, wrlock, optional_pthread_rwlock_trywrlock)
// NOLINTEND(bugprone-macro-parentheses)

/* threads.c: the start and end of each thread, and changes to its name. */
#include <errno.h>

#include "collector/api.h"
#include "collector/libc/optional.h"
#include "collector/locals.h"
#include "collector/next.h"
#include "collector/thread.h"
#include "collector/wall.h"

/* The host's threads are counted even while sampling is off: if main ends by pthread_exit, an
 * engine in this process has to end with the last of them. */
static _Atomic uint32_t census = 1;
static pthread_key_t census_key;
static bool has_census_key;

static void leave_census(void *)
{
    /* No destructor is sure to follow, so a record made from now on might never be released. */
    if (!locals.thread)
        locals.has_ended = true;
    if (atomic_fetch_sub(&census, 1) == 1) {
        api_before_exit();
        wall_stop();
    }
}

static void create_census_key(void)
{
    has_census_key = !pthread_key_create(&census_key, leave_census);
}

static void leave_census_at_end(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_census_key);
    if (has_census_key)
        pthread_setspecific(census_key, &census);
}

static void restart_census(void)
{
    census = 1;
    leave_census_at_end();
}

[[gnu::constructor]] static void count_main_thread(void)
{
    if (!optional_all_exist())
        return;
    pthread_atfork(nullptr, nullptr, restart_census);
    leave_census_at_end();
}

/* A C11 thread's routine returns an int in the same register. */
static void *run_thread(void *record)
{
    struct thread *thread = record;
    void *(*routine)(void *) = thread->routine;
    void *argument = thread->argument;
    if (!thread->is_ours)
        leave_census_at_end();
    thread_begin(thread);
    errno = 0;
    return routine(argument);
}

static struct thread *reserve(void *(*routine)(void *), void *argument)
{
    int saved_errno = errno;
    struct thread *thread = optional_all_exist() ? thread_reserve() : nullptr;
    if (thread) {
        thread->routine = routine;
        thread->argument = argument;
        census += !thread->is_ours;
    }
    errno = saved_errno;
    return thread;
}

static void cancel_reservation(struct thread *thread)
{
    census -= !thread->is_ours;
    thread_release(thread);
}

EXPORT int pthread_create(pthread_t *handle, const pthread_attr_t *attributes,
                          void *(*routine)(void *), void *argument)
{
    const struct next *real = next_resolved();
    struct thread *thread = reserve(routine, argument);
    if (!thread)
        return real->pthread_create(handle, attributes, routine, argument);
    sigset_t mask;
    if (attributes && !pthread_attr_getsigmask_np(attributes, &mask))
        thread->inherits_block = false; /* It starts with that mask, not with its creator's. */
    int err = real->pthread_create(handle, attributes, run_thread, thread);
    if (err)
        cancel_reservation(thread);
    return err;
}

EXPORT int thrd_create(thrd_t *handle, thrd_start_t routine, void *argument)
{
    const struct next *real = next_resolved();
    struct thread *thread = reserve((void *(*)(void *))(void (*)(void))routine, argument);
    if (!thread)
        return real->thrd_create(handle, routine, argument);
    int result = real->thrd_create(handle, (thrd_start_t)(void (*)(void))run_thread, thread);
    if (result != thrd_success)
        cancel_reservation(thread);
    return result;
}

EXPORT int pthread_setname_np(pthread_t handle, const char *name)
{
    int err = next_resolved()->pthread_setname_np(handle, name);
    thread_names_changed();
    return err;
}

/* Starts the profiler itself, late. */
#include <profcast.h>
#include <semaphore.h>
#include <sys/mman.h>

#include "tests/hosts/safety_case.h"

static sem_t has_started, is_waiting;

static void *wait_for_start(void *unused)
{
    sem_post(&is_waiting);
    CHECK(!sem_wait(&has_started));
    return unused;
}

static void *work_after_start(void *unused)
{
    return work_on_thread(wait_for_start(unused));
}

/* Threads from before the start, of which one ends without ever being sampled. */
CASE(has_early_threads)
{
    CHECK(!sem_init(&has_started, 0, 0) && !sem_init(&is_waiting, 0, 0));
    spawn(wait_for_start);
    spawn(work_after_start);
    CHECK(!sem_wait(&is_waiting) && !sem_wait(&is_waiting));
    CHECK(!profcast_start(nullptr) && !sem_post(&has_started) && !sem_post(&has_started));
    printf("written at exit\n");
    pthread_exit(nullptr);
}

CASE(loads_a_library_that_starts)
{
    CHECK(dlopen(arguments[0], RTLD_NOW));
    work();
}

CASE(survives_a_refusal)
{
    CHECK(profcast_start(nullptr) == -EPERM);
    work();
}

CASE(starts_with_locked_memory)
{
    CHECK(!mlockall(MCL_CURRENT | MCL_FUTURE) && !profcast_start(nullptr));
    work();
    CHECK(!profcast_flush());
    CHECK(status_field("RssShmem:", 10) < 4096);
}

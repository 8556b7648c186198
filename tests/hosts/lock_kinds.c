/* Uses robust, recursive and process-shared mutexes, and prints how long it waited for the last. */
#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/hosts/host.h"

static pthread_mutex_t *make(int (*set)(pthread_mutexattr_t *, int), int value)
{
    pthread_mutex_t *lock =
        mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_mutexattr_t attributes;
    CHECK(!pthread_mutexattr_init(&attributes) && !set(&attributes, value));
    CHECK(!pthread_mutex_init(lock, &attributes));
    return lock;
}

FRAME void wait_for_child(void)
{
    pthread_mutex_t *lock = make(pthread_mutexattr_setpshared, PTHREAD_PROCESS_SHARED);
    int ends[2];
    CHECK(!pipe(ends));
    char byte = 0;
    if (!fork()) {
        CHECK(!pthread_mutex_lock(lock) && write(ends[1], &byte, 1) == 1);
        usleep(500000);
        _exit(pthread_mutex_unlock(lock));
    }
    CHECK(read(ends[0], &byte, 1) == 1);
    uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    CHECK(!pthread_mutex_lock(lock));
    printf("waited %lu\n", clock_ns(CLOCK_MONOTONIC) - start_ns);
    CHECK(wait(nullptr) > 0);
}

static void *take(void *lock)
{
    return (void *)(intptr_t)pthread_mutex_lock(lock);
}

static intptr_t take_on_thread(pthread_mutex_t *lock)
{
    pthread_t thread;
    void *result;
    CHECK(!pthread_create(&thread, nullptr, take, lock) && !pthread_join(thread, &result));
    return (intptr_t)result;
}

int main(void)
{
    wait_for_child(); /* While this process has one thread. */

    pthread_mutex_t *lock = make(pthread_mutexattr_setrobust, PTHREAD_MUTEX_ROBUST);
    CHECK(!take_on_thread(lock) && pthread_mutex_lock(lock) == EOWNERDEAD);
    CHECK(!pthread_mutex_unlock(lock));
    for (int round = 0; round < 2; round++)
        CHECK(pthread_mutex_lock(lock) == ENOTRECOVERABLE);
    CHECK(take_on_thread(lock) == ENOTRECOVERABLE);

    lock = make(pthread_mutexattr_settype, PTHREAD_MUTEX_RECURSIVE);
    for (int round = 0; round < 4; round++)
        CHECK(!(round < 2 ? pthread_mutex_lock : pthread_mutex_unlock)(lock));
    CHECK(!take_on_thread(lock));
    return 0;
}

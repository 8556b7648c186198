/* An unmodified program that uses almost no CPU: one thread sleeps while it holds a lock.
 *
 *   profcast run --wall-rate 50 --contention-interval 1ms --timeline-file t.pftrace --
 * example_waiting
 */
#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t account = PTHREAD_MUTEX_INITIALIZER;

static void *deposit(void *unused)
{
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    pthread_mutex_lock(&account);
    clock_gettime(CLOCK_MONOTONIC, &end);
    pthread_mutex_unlock(&account);
    printf("waited %ld ns\n",
           (end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec);
    return unused;
}

int main(void)
{
    pthread_t thread;
    pthread_mutex_lock(&account);
    if (pthread_create(&thread, NULL, deposit, NULL))
        return 1;
    sleep(1); // NOLINT(clang-analyzer-unix.BlockInCriticalSection): the wait
    pthread_mutex_unlock(&account);
    return pthread_join(thread, NULL);
}

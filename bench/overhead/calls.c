/* Prints what the calls of the optional features cost.
 *   calls labels   nanoseconds to set a label or a span and restore it
 *   calls lock     nanoseconds to take and release a free mutex, in a program with threads
 *   calls idle N   microseconds of CPU for each second in which N threads wait */
#include <profcast.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "tests/hosts/host.h"

static constexpr int ROUNDS = 20000000;
static constexpr int IDLE_SECONDS = 5;

#define TIME(name, statements)                                                                    \
    do {                                                                                          \
        uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);                                    \
        for (int round = 0; round < ROUNDS; round++) {                                            \
            statements;                                                                           \
        }                                                                                         \
        printf(name "_ns %f\n", (double)(clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) / ROUNDS); \
    } while (0)

static void *wait_for_ever(void *unused)
{
    pause();
    return unused;
}

int main(int argc, char **argv)
{
    CHECK(argc >= 2);
    pthread_t thread;
    for (long count = argc > 2 ? strtol(argv[2], nullptr, 10) : 1; count; count--)
        CHECK(!pthread_create(&thread, nullptr, wait_for_ever, nullptr));

    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    const uint8_t id[16] = {1};
    if (!strcmp(argv[1], "labels")) {
        TIME("label",
             profcast_restore(profcast_label("route", round % 2 ? "/api/v1/search" : "/")));
        TIME("span", profcast_restore(profcast_span(id, id)));
    } else if (!strcmp(argv[1], "lock")) {
        TIME("lock", pthread_mutex_lock(&mutex); pthread_mutex_unlock(&mutex));
    } else {
        sleep(2 * IDLE_SECONDS); /* Until each thread has had its first visit. */
        uint64_t start_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
        sleep(IDLE_SECONDS);
        printf("second_us %lu\n",
               (clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start_ns) / IDLE_SECONDS / 1000);
    }
    return 0;
}

/* Threads whose wall time is easy to count twice, lose or misplace. Usage: linked_wall_edges CASE
 */
#include <alloca.h>
#include <profcast.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "tests/hosts/host.h"

static pthread_barrier_t started;

static void *sleep_named(void *name)
{
    uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    pthread_setname_np(pthread_self(), name);
    usleep(strcmp(name, "brief") ? 1000000 : 100000);
    printf("%s %lu\n", (char *)name, clock_ns(CLOCK_MONOTONIC) - start_ns);
    return nullptr;
}

/* The label gives it a second record, and it blocks before any tick. */
static void *early(void *name)
{
    pthread_setname_np(pthread_self(), name);
    pthread_barrier_wait(&started);
    profcast_label("job", "early");
    return sleep_named(name);
}

FRAME void stretch(size_t size, unsigned microseconds)
{
    keep(alloca(size));
    usleep(microseconds);
}

FRAME void earlier_caller(size_t size)
{
    keep(alloca(size));
    stretch(16, 0);
}

/* The second call's untouched memory holds the frames of the first. */
FRAME void stale(size_t size)
{
    keep(alloca(size));
    earlier_caller(2 * size);
    stretch(16 * size, 500000);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    pthread_t thread;
    bool is_early = !strcmp(argv[1], "early");
    pthread_barrier_init(&started, nullptr, 2);
    if (is_early) {
        CHECK(!pthread_create(&thread, nullptr, early, argv[1]));
        usleep(50000);
    }
    uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    CHECK(!profcast_start(nullptr));
    for (int round = 0; round < 5 && !strcmp(argv[1], "restarted"); round++) {
        profcast_stop();
        CHECK(!profcast_start(nullptr));
    }
    if (!strcmp(argv[1], "stale")) {
        usleep(0); /* Lazy binding would write over the frames. */
        stale(2048);
        return 0;
    }
    if (is_early) {
        pthread_barrier_wait(&started);
    } else {
        start_ns = clock_ns(CLOCK_MONOTONIC);
        CHECK(!pthread_create(&thread, nullptr, sleep_named, argv[1]));
    }
    CHECK(!pthread_join(thread, nullptr));
    printf("at_most %lu\n", clock_ns(CLOCK_MONOTONIC) - start_ns);
    return 0;
}

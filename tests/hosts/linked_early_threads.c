/* Starts threads before it starts the profiler, and exercises the whole C API. */
#include <errno.h>
#include <profcast.h>
#include <pthread.h>

#include "tests/hosts/host.h"

static pthread_barrier_t barrier;

FRAME void *early_thread(void *unused)
{
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    burn_ms(400);
    free(keep(malloc(64 << 20)));
    return unused;
}

FRAME void while_stopped(void)
{
    burn_ms(200);
    free(keep(malloc(64 << 20)));
}

FRAME void after_restart(void)
{
    burn_ms(400);
    keep(malloc(32 << 20));
} // NOLINT(clang-analyzer-unix.Malloc): the block is meant to stay live

int main(void)
{
    /* Or printf would allocate a buffer, which may be sampled after the counters are read. */
    CHECK(!setvbuf(stdout, nullptr, _IONBF, 0));
    struct profcast_counters counters = {.size = sizeof counters};
    CHECK(profcast_flush() == -ESRCH && profcast_read_counters(&counters) == -ESRCH);
    CHECK(!profcast_stop());
    pthread_t threads[2];
    pthread_barrier_init(&barrier, nullptr, 3);
    for (int index = 0; index < 2; index++)
        CHECK(!pthread_create(&threads[index], nullptr, early_thread, nullptr));
    pthread_barrier_wait(&barrier);
    while_stopped();

    const char *bad[] = {"heap.intervall=1MiB", nullptr};
    CHECK(profcast_start(&(struct profcast_options){sizeof(struct profcast_options),
                                                    .settings = bad}) == -EINVAL);
    struct profcast_options options = {.size = sizeof options, .service = "early"};
    CHECK(!profcast_start(&options) && !profcast_start(nullptr));
    pthread_barrier_wait(&barrier);
    for (int index = 0; index < 2; index++)
        CHECK(!pthread_join(threads[index], nullptr));
    CHECK(!profcast_flush() && !profcast_stop() && profcast_flush() == -ESRCH);

    while_stopped();
    CHECK(!profcast_start(&options));
    after_restart();
    CHECK(!profcast_read_counters(&counters));
    printf("cpu_samples %lu\nheap_samples %lu\nlost_samples %lu\nlive_bytes %lu\n",
           counters.cpu_samples, counters.heap_samples, counters.lost_samples, counters.live_bytes);
    return 0;
}

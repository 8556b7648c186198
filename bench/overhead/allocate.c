/* Frees and allocates in a loop, and prints the CPU nanoseconds of the loop for each pair.
 * Usage: allocate SIZE PAIRS THREADS LIVE_GIB
 * SIZE 0 means sizes that are log-uniform from 16 B to 8 KiB, over 2,048 slots. */
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>

#include "base/random.h"
#include "bench/overhead/deep.h"

enum {
    SLOTS = 2048,
    PLAN = 1 << 14,
    MAX_THREADS = 1024
};

static size_t size, pairs;
static struct {
    uint16_t slot, size;
} plan[PLAN];
static _Atomic uint64_t loop_ns;

FRAME void loop(void)
{
    void *slots[SLOTS] = {};
    uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    for (size_t pair = 0; size && pair < pairs; pair++)
        free(keep(malloc(size)));
    for (size_t pair = 0; !size && pair < pairs; pair++) {
        /* The slots drift against the sizes, so the pattern does not repeat with the plan. */
        void **slot = &slots[(plan[pair % PLAN].slot + pair / PLAN) % SLOTS];
        free(*slot);
        *slot = keep(malloc(plan[pair % PLAN].size));
    }
    loop_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    for (size_t slot = 0; slot < SLOTS; slot++)
        free(slots[slot]);
}

static void *run(void *unused)
{
    descend(loop, UINT64_C(0x1b1b1b1b1b1b1b1b));
    return unused;
}

int main(int argc, char **argv)
{
    CHECK(argc == 5);
    size = strtoul(argv[1], nullptr, 10);
    size_t thread_count = strtoul(argv[3], nullptr, 10);
    CHECK(thread_count && thread_count <= MAX_THREADS);
    pairs = strtoul(argv[2], nullptr, 10) / thread_count;
    uint64_t random_state = 1;
    for (size_t index = 0; index < PLAN; index++) {
        plan[index].slot = random_next(&random_state) % SLOTS;
        plan[index].size = (uint16_t)(16 * pow(512, random_unit(&random_state)));
    }
    /* Never touched, so that it costs address space and little memory. */
    for (size_t live = 0; live < strtoul(argv[4], nullptr, 10) << 30; live += 96 << 10)
        keep(malloc(96 << 10));

    pthread_t threads[MAX_THREADS];
    for (size_t index = 1; index < thread_count; index++)
        CHECK(!pthread_create(&threads[index], nullptr, run, nullptr));
    run(nullptr);
    for (size_t index = 1; index < thread_count; index++)
        pthread_join(threads[index], nullptr);
    printf("loop_ns %f\n", (double)loop_ns / (double)(pairs * thread_count));
    print_rusage();
    return 0;
}

/* Burns the same CPU time in each of three groups, and prints what their clocks say.
 * Usage: cpu_groups MILLISECONDS */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

#include "tests/hosts/host.h"

static int milliseconds;
static _Atomic uint64_t long_ns, short_ns, blocking_ns;

/* Reads the CPU clock often, the hard case: on a crowded core it then evades many ticks. Returns
 * the last reading, so that the caller has no system call of its own for a tick to meet. */
FRAME uint64_t burn_in_steps(int total_ms)
{
    uint64_t now_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    for (uint64_t end_ns = now_ns + (uint64_t)total_ms * NS_PER_MS; now_ns < end_ns;) {
        burn_ms(0.005);
        now_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    }
    return now_ns;
}

FRAME void *long_thread(void *unused)
{
    long_ns += burn_in_steps(milliseconds);
    return unused;
}

FRAME void *short_thread(void *unused)
{
    short_ns += burn_in_steps(1);
    return unused;
}

FRAME void *blocking_thread(void *unused)
{
    sigset_t all;
    sigfillset(&all);
    CHECK(!pthread_sigmask(SIG_BLOCK, &all, nullptr));
    blocking_ns += burn_in_steps(milliseconds);
    return unused;
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    milliseconds = (int)strtol(argv[1], nullptr, 10);
    pthread_t threads[3];
    CHECK(!pthread_create(&threads[0], nullptr, long_thread, nullptr));
    CHECK(!pthread_create(&threads[1], nullptr, blocking_thread, nullptr));
    for (int count = 0; count < milliseconds; count++) {
        CHECK(!pthread_create(&threads[2], nullptr, short_thread, nullptr));
        CHECK(!pthread_join(threads[2], nullptr));
    }
    CHECK(!pthread_join(threads[0], nullptr) && !pthread_join(threads[1], nullptr));
    printf("long_thread %lu\nshort_thread %lu\nblocking_thread %lu\n", long_ns, short_ns,
           blocking_ns);
    print_rusage();
    return 0;
}

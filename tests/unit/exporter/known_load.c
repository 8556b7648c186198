/* A program with known CPU and heap. It obeys each character on stdin, and answers with a line:
 * 'r' runs a round, 'k' kills it, and 't' exits from another thread. */
#include <pthread.h>
#include <signal.h>

#include "tests/hosts/host.h"

enum {
    BLOCK_SIZE = 1 << 20
};

/* It reads the clock rarely: on a busy machine that call yields the CPU, and ticks then miss it. */
FRAME void burn_cpu(void)
{
    uint64_t end_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + 200 * NS_PER_MS;
    while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns) {
        for (volatile int round = 0; round < 20000000; round = round + 1)
            continue;
    }
}

FRAME void hold_memory(void)
{
    for (int count = 0; count < 10; count++)
        keep(malloc(BLOCK_SIZE));
}

FRAME void churn_memory(void)
{
    for (int count = 0; count < 20; count++)
        free(keep(malloc(BLOCK_SIZE)));
}

static void *exit_program(void *)
{
    exit(0);
}

int main(void)
{
    for (int command; (command = getchar()) != EOF;) {
        pthread_t thread;
        if (command == 'k')
            raise(SIGKILL);
        if (command == 't' && !pthread_create(&thread, nullptr, exit_program, nullptr))
            pthread_join(thread, nullptr);
        burn_cpu();
        hold_memory();
        churn_memory();
        puts("done");
        fflush(stdout);
    }
    return 0;
}

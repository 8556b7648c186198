/* Allocates a block after each equal piece of work, and prints the times before and after.
 * Usage: duty_clock MILLISECONDS */
#include <unistd.h>

#include "tests/hosts/host.h"
#include "tests/hosts/ticks.h"

FRAME void work(void)
{
    for (int count = 0; count < 30; count++)
        spin_briefly();
}

FRAME void tick(void)
{
    free(keep(malloc(100)));
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    uint64_t end_ns = clock_ns(CLOCK_REALTIME) + strtoul(argv[1], nullptr, 10) * NS_PER_MS;
    for (uint64_t before_ns; (before_ns = clock_ns(CLOCK_REALTIME)) < end_ns; work()) {
        tick();
        printf("%lu %lu\n", before_ns, clock_ns(CLOCK_REALTIME));
    }
    print_rusage();
    return 0;
}

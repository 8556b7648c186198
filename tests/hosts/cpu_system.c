/* Spends its time in the kernel: in many short calls, then in a few long ones. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/hosts/host.h"

FRAME void short_calls(void)
{
    static char buffer[1 << 16];
    int zero = open("/dev/zero", O_RDONLY);
    for (int count = 0; count < 30000; count++)
        CHECK(read(zero, buffer, sizeof buffer) > 0);
    close(zero);
}

FRAME void long_calls(void)
{
    const size_t size = 256 << 20;
    void *pages = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    CHECK(pages != MAP_FAILED && !munmap(pages, size));
}

/* The clock is read rarely. Each reading lets the scheduler switch threads between ticks, so on a
 * crowded core one sample could stand for a long stretch of both kinds of work. */
static void repeat(void (*work)(void), const char *name)
{
    uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    while (clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns < 1000 * NS_PER_MS)
        work();
    printf("%s %lu\n", name, clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
}

int main(void)
{
    repeat(short_calls, "short_calls");
    repeat(long_calls, "long_calls");
    print_rusage();
    return 0;
}

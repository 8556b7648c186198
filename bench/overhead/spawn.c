/* What it costs to start a process.
 *   spawn exec|fork COUNT   the mean CPU microseconds of a child that ends at once
 *   spawn now               the monotonic clock, in microseconds, on entering main, and resident
 * KiB */
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/hosts/host.h"

static long resident_kib(void)
{
    char text[4096] = "";
    FILE *rollup = fopen("/proc/self/smaps_rollup", "re");
    CHECK(rollup && fread(text, 1, sizeof text - 1, rollup));
    (void)fclose(rollup);
    return strtol(strstr(text, "Rss:") + strlen("Rss:"), nullptr, 10);
}

static void run_child(bool executes, char *self)
{
    pid_t child = 0;
    if (executes)
        CHECK(!posix_spawn(&child, self, nullptr, nullptr, (char *[]){self, nullptr}, environ));
    else if (!(child = fork()))
        _exit(0);
    int status;
    CHECK(waitpid(child, &status, 0) == child && !status);
}

static double cpu_us(int whose)
{
    struct rusage usage;
    CHECK(!getrusage(whose, &usage));
    return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1e6 +
           (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec);
}

int main(int argc, char **argv)
{
    double now_us = (double)clock_ns(CLOCK_MONOTONIC) / 1e3;
    free(keep(malloc(1))); /* Any real program sets its allocator up. */
    if (argc == 2)
        printf("now_us %f\nresident_kib %ld\n", now_us, resident_kib());
    if (argc < 3)
        return 0;
    long count = strtol(argv[2], nullptr, 10);
    double before_us = cpu_us(RUSAGE_SELF) + cpu_us(RUSAGE_CHILDREN);
    for (long child = 0; child < count; child++)
        run_child(!strcmp(argv[1], "exec"), argv[0]);
    printf("child_us %f\n",
           (cpu_us(RUSAGE_SELF) + cpu_us(RUSAGE_CHILDREN) - before_us) / (double)count);
    return 0;
}

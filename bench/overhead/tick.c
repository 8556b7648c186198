/* Prints the mean nanoseconds that a profiler's handler takes for real ticks, 34 frames deep.
 * Without a signal, prints what it costs to send and take an empty one.
 * Usage: tick [SIGNAL-NUMBER] */
#include <dlfcn.h>
#include <signal.h>
#include <sys/syscall.h>

#include "bench/overhead/deep.h"

enum {
    WARM_UP_TICKS = 20,
    TICKS = 200
};

/* The kernel's own form. */
static struct {
    void (*handler)(int, siginfo_t *, void *);
    uint64_t flags, restorer, mask;
} profiler;

static volatile uint64_t ticks, handler_ns;

static void time_handler(int number, siginfo_t *info, void *context)
{
    clock_ns(CLOCK_MONOTONIC); /* Brings the clock's own code into the cache. */
    uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    profiler.handler(number, info, context);
    uint64_t end_ns = clock_ns(CLOCK_MONOTONIC);
    if (ticks++ >= WARM_UP_TICKS)
        handler_ns += end_ns - start_ns - (clock_ns(CLOCK_MONOTONIC) - end_ns);
}

FRAME void spin(void)
{
    for (volatile int round = 0; round < 1000; round++)
        continue;
}

/* By libc's own syscall(), since a profiler may hook it. */
static long kernel_sigaction(long number, const void *action, void *old)
{
    long (*real)(long, ...) = dlsym(dlopen("libc.so.6", RTLD_NOW), "syscall");
    return real(SYS_rt_sigaction, number, action, old, 8);
}

static void do_nothing(int)
{
}

static int time_empty_signals(void)
{
    enum {
        SIGNALS = 200000
    };
    CHECK(signal(SIGUSR1, do_nothing) != SIG_ERR);
    uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    for (int count = 0; count < SIGNALS; count++)
        CHECK(!raise(SIGUSR1));
    printf("signal_ns %lu\n", (clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) / SIGNALS);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return time_empty_signals();
    long number = strtol(argv[1], nullptr, 10);
    CHECK(!kernel_sigaction(number, nullptr, &profiler) && profiler.handler);
    typeof(profiler) timed = profiler;
    timed.handler = time_handler;
    CHECK(!kernel_sigaction(number, &timed, nullptr));
    /* The innermost three frames vary. */
    for (uint64_t round = 0; ticks < WARM_UP_TICKS + TICKS; round++)
        descend(spin, round % 64);
    printf("handler_ns %f\n", (double)handler_ns / (double)(ticks - WARM_UP_TICKS));
    return 0;
}

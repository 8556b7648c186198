/* wait.c: notes what each reaped child cost in all. The kernel's teardown comes after the child's
 * last look at its own clock, and only its parent is told. Context: signal-safe. */
#include <sys/resource.h>

#include "base/clock.h"
#include "collector/next.h"
#include "collector/storage.h"

static pid_t wait_and_note(pid_t wanted, int *status, int options, struct rusage *usage)
{
    int own_status;
    struct rusage own_usage;
    status = status ? status : &own_status;
    usage = usage ? usage : &own_usage;
    pid_t child = next_resolved()->wait4(wanted, status, options, usage);
    struct region_header *header = storage_header();
    if (child > 0 && WIFEXITED(*status) && header) {
        uint64_t microseconds = rusage_cpu_ns(usage) / 1000;
        header->reaped[header->reaped_count++ % REGION_REAPED] =
            microseconds << REGION_PID_BITS | (uint64_t)child;
    }
    return child;
}

/* Not every libc makes wait4 a cancellation point. Our own wait4 must not come this way, because
 * the next waitpid may call it. */
static pid_t wait_without_usage(pid_t wanted, int *status, int options)
{
    return storage_header() ? wait_and_note(wanted, status, options, nullptr)
                            : next_resolved()->waitpid(wanted, status, options);
}

EXPORT pid_t wait4(pid_t wanted, int *status, int options, struct rusage *usage)
{
    return wait_and_note(wanted, status, options, usage);
}

EXPORT pid_t wait3(int *status, int options, struct rusage *usage)
{
    return wait_and_note(-1, status, options, usage);
}

EXPORT pid_t waitpid(pid_t wanted, int *status, int options)
{
    return wait_without_usage(wanted, status, options);
}

EXPORT pid_t wait(int *status)
{
    return wait_without_usage(-1, status, 0);
}

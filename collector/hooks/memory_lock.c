/* memory_lock.c: mlockall, which would otherwise fill the whole region and count it against the
 * host's limit. It is done one mapping at a time, leaving out ours. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "collector/embed.h"
#include "collector/next.h"
#include "collector/storage.h"

/* Returns the size of the host's mappings, or SIZE_MAX if they cannot be listed. */
static size_t visit_mappings(bool locks, int flags)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return SIZE_MAX;
    size_t total = 0;
    char *line = nullptr;
    for (size_t capacity = 0; getline(&line, &capacity, maps) > 0;) {
        char *dash;
        void *start = (void *)strtoul(line, &dash, 16);
        size_t size = strtoul(dash + 1, nullptr, 16) - (uintptr_t)start;
        /* By name, because an embedded engine maps the region a second time. */
        bool is_ours = start == storage || strstr(line, "/memfd:profcast ");
        total += is_ours ? 0 : size;
        /* Like mlockall itself, this ignores mappings that cannot be filled. */
        if (locks && is_ours)
            munlock(start, size);
        else if (locks)
            mlock2(start, size, flags & MCL_ONFAULT ? MLOCK_ONFAULT : 0);
    }
    free(line);
    (void)fclose(maps);
    return total;
}

/* An engine that has just started could map the region where a line that we have read showed
 * something else. */
static void await_embedded_engine(void)
{
    const struct region_header *header = storage_header();
    for (int left_ms = 1000; left_ms && header && embed_is_running() && !header->engine_id;
         left_ms--)
        next.syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = NS_PER_MS}, nullptr);
}

EXPORT int mlockall(int flags)
{
    const struct next *real = next_resolved();
    int saved_errno = errno;
    size_t host_size =
        flags & MCL_CURRENT && storage_is_ours() ? visit_mappings(false, 0) : SIZE_MAX;
    if (host_size == SIZE_MAX)
        return real->mlockall(flags);

    await_embedded_engine();
    /* The kernel judges the request without filling anything. Only a refusal that our own
     * mappings caused is overruled. */
    struct rlimit limit;
    if (real->mlockall(flags | MCL_ONFAULT) &&
        (errno != ENOMEM || getrlimit(RLIMIT_MEMLOCK, &limit) || host_size > limit.rlim_cur))
        return -1;
    visit_mappings(true, flags);
    errno = saved_errno;
    return flags & MCL_FUTURE ? real->mlockall(flags & ~MCL_CURRENT) : 0;
}

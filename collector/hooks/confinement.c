/* confinement.c: the calls by which a host restricts itself, and which the collector's timers
 * or threads would otherwise make fail or fatal. */
#include <errno.h>
#include <linux/seccomp.h>
#include <stdarg.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "collector/api.h"
#include "collector/hooks/confinement.h"
#include "collector/lifecycle.h"
#include "collector/locals.h"
#include "collector/next.h"
#include "collector/storage.h"
#include "collector/thread.h"
#include "collector/wall.h"

/* Programs that the host runs inherit its filter. In place, because shells define their own setenv.
 */
static void disable_descendants(void)
{
    const char disabled[] = CONFIG_TREE_VARIABLE "=" TREE_DISABLED;
    for (char **item = environ; item && *item; item++) {
        if (!strncmp(*item, disabled, sizeof CONFIG_TREE_VARIABLE) &&
            strlen(*item) >= sizeof disabled)
            memcpy(*item, disabled, sizeof disabled);
    }
}

void confinement_before_seccomp(void)
{
    if (!storage_header())
        disable_descendants();
    if (!storage_is_ours())
        return;
    disable_descendants();
    storage_notice(NOTICE_SANDBOXED);
    api_before_exit();
    lifecycle_retire();
}

/* Capabilities belong to a thread, and glibc aborts if setgid or the like then fails on only some.
 * So a host with one thread has ours made again in its image. One with more has that trouble
 * without us, and may be in a signal handler. */
static void share_capabilities(void)
{
    if (!storage_is_ours() || storage_header()->thread_count != 1 || locals.is_ours)
        return;
    int saved_errno = errno;
    if (api_park_engine())
        api_unpark_engine();
    if (wall_stop())
        wall_start();
    errno = saved_errno;
}

int capset(void *header, const void *data)
{
    int result = (int)next_resolved()->syscall(SYS_capset, header, data);
    if (!result)
        share_capabilities();
    return result;
}

EXPORT int prctl(int option, ...)
{
    va_list list;
    va_start(list, option);
    unsigned long values[4];
    for (int index = 0; index < 4; index++)
        values[index] = va_arg(list, unsigned long);
    va_end(list);

    /* With no filter, the call only asks whether the kernel has the feature. */
    if (option == PR_SET_SECCOMP && (values[0] == SECCOMP_MODE_STRICT || values[1]))
        confinement_before_seccomp();
    int result = next_resolved()->prctl(option, values[0], values[1], values[2], values[3]);
    if (option == PR_SET_NAME)
        thread_names_changed();
    if (option == PR_SET_SECUREBITS && !result)
        share_capabilities();
    return result;
}

/* Entering a user namespace needs a process with one thread. */
static int retry_without_engine(int (*call)(int, int), int first, int second)
{
    enum {
        ATTEMPTS = 100
    };
    int result = call(first, second);
    if (!result || errno != EINVAL)
        return result;
    bool had_engine = api_park_engine();
    if (!wall_stop() && !had_engine)
        return result;
    /* The kernel counts a thread for a moment after it has been joined. */
    for (int attempt = 0; attempt < ATTEMPTS && (result = call(first, second)) && errno == EINVAL;
         attempt++)
        syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = NS_PER_MS}, nullptr);
    int saved_errno = errno;
    if (had_engine)
        api_unpark_engine();
    wall_start();
    errno = saved_errno;
    return result;
}

static int call_unshare(int flags, int)
{
    return next.unshare(flags);
}

EXPORT int unshare(int flags)
{
    next_resolved();
    return retry_without_engine(call_unshare, flags, 0);
}

EXPORT int setns(int file, int type)
{
    return retry_without_engine(next_resolved()->setns, file, type);
}

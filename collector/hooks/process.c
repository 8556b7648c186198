/* process.c: the ways in which a process ends or becomes another, apart from fork and exit's own
 * handlers. All but exit and daemon are signal-safe, and safe in a vfork child. */
#include <alloca.h>
#include <errno.h>
#include <stdarg.h>
#include <stddef.h>

#include "collector/api.h"
#include "collector/crash.h"
#include "collector/embed.h"
#include "collector/lifecycle.h"
#include "collector/link.h"
#include "collector/next.h"
#include "collector/signal_share.h"
#include "collector/wall_visit.h"

/* An engine in this process ends with it, and so must deliver first. */
static void flush_embedded_engine(void)
{
    int saved_errno = errno;
    if (embed_is_running())
        link_flush();
    errno = saved_errno;
}

EXPORT void exit(int status)
{
    api_before_exit();
    next_resolved()->exit(status);
    unreachable();
}

EXPORT void _exit(int status)
{
    crash_note_exit(status);
    lifecycle_exit();
    flush_embedded_engine();
    next_resolved()->_exit(status);
    unreachable();
}

EXPORT void _Exit(int status)
{
    _exit(status);
}

EXPORT pid_t _Fork(void)
{
    const struct next *real = next_resolved();
    /* Starting an agent for an embedded engine's children is not signal-safe. */
    bool is_followed = !embed_is_running();
    wall_visit_before_fork();
    if (is_followed)
        lifecycle_before_fork();
    pid_t child = real->_Fork();
    if (is_followed)
        (child ? lifecycle_in_parent : lifecycle_in_child)();
    wall_visit_after_fork(!child);
    return child;
}

/* The parent's _exit is inside libc, out of the hook's reach. */
EXPORT int daemon(int keeps_directory, int keeps_stdio)
{
    pid_t parent = getpid();
    enum region_state state = lifecycle_leave(REGION_EXITED);
    flush_embedded_engine();
    int result = next_resolved()->daemon(keeps_directory, keeps_stdio);
    if (getpid() == parent)
        lifecycle_restore(state);
    return result;
}

struct exec_undo {
    enum region_state state;
    struct signal_share_exec signal;
};

static struct exec_undo before_exec(void)
{
    next_resolved();
    struct exec_undo undo = {.state = lifecycle_leave(REGION_EXECUTING)};
    flush_embedded_engine();
    undo.signal = signal_share_before_exec();
    return undo;
}

static int after_failed_exec(struct exec_undo undo, int result)
{
    int saved_errno = errno;
    signal_share_after_exec(undo.signal);
    lifecycle_restore(undo.state);
    errno = saved_errno;
    return result;
}

static int exec_path(const char *path, char *const *arguments, char *const *environment)
{
    struct exec_undo undo = before_exec();
    return after_failed_exec(undo, next.execve(path, arguments, environment));
}

static int exec_search(const char *name, char *const *arguments, char *const *environment)
{
    struct exec_undo undo = before_exec();
    return after_failed_exec(undo, next.execvpe(name, arguments, environment));
}

EXPORT int execve(const char *path, char *const arguments[], char *const environment[])
{
    return exec_path(path, arguments, environment);
}

EXPORT int execv(const char *path, char *const arguments[])
{
    return exec_path(path, arguments, environ);
}

EXPORT int execvpe(const char *name, char *const arguments[], char *const environment[])
{
    return exec_search(name, arguments, environment);
}

EXPORT int execvp(const char *name, char *const arguments[])
{
    return exec_search(name, arguments, environ);
}

EXPORT int fexecve(int file, char *const arguments[], char *const environment[])
{
    struct exec_undo undo = before_exec();
    return after_failed_exec(undo, next.fexecve(file, arguments, environment));
}

EXPORT int execveat(int directory, const char *path, char *const arguments[],
                    char *const environment[], int flags)
{
    struct exec_undo undo = before_exec();
    return after_failed_exec(undo, next.execveat(directory, path, arguments, environment, flags));
}

static int exec_list(typeof(exec_path) *exec, const char *file, const char *first, va_list rest,
                     bool lists_environment)
{
    va_list counted;
    va_copy(counted, rest);
    size_t count = 1;
    for (const char *argument = first; argument; argument = va_arg(counted, const char *))
        count++;
    va_end(counted);

    char **arguments = alloca(count * sizeof *arguments);
    arguments[0] = (char *)first;
    for (size_t index = 1; index < count; index++)
        arguments[index] = va_arg(rest, char *);
    return exec(file, arguments, lists_environment ? va_arg(rest, char **) : environ);
}

#define DEFINE_LIST_EXEC(name, exec, lists_environment)                     \
    EXPORT int name(const char *file, const char *first, ...)               \
    {                                                                       \
        va_list rest;                                                       \
        va_start(rest, first);                                              \
        int result = exec_list(exec, file, first, rest, lists_environment); \
        va_end(rest);                                                       \
        return result;                                                      \
    }

DEFINE_LIST_EXEC(execl, exec_path, false)
DEFINE_LIST_EXEC(execle, exec_path, true)
DEFINE_LIST_EXEC(execlp, exec_search, false)

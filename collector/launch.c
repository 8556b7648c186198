#include "collector/launch.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/array.h"
#include "base/log.h"
#include "collector/next.h"
#include "collector/protocol/tree.h"

enum {
    REPLY_TIMEOUT_MS = 10000,
    EXIT_NOT_RUN = 127
};

struct command {
    char *path;
    char **arguments;
    char **environment;
    const char *directory;
    int reply;
};

const char *launch_library_path(void)
{
    Dl_info info;
    return dladdr((void *)launch_library_path, &info) ? info.dli_fname : "";
}

const char *launch_program_name(void)
{
    const char *path = (const char *)getauxval(AT_EXECFN);
    bool is_nameless = !path || !strncmp(path, "/proc/", 6) || !strncmp(path, "/dev/fd/", 8);
    return is_nameless ? program_invocation_short_name : basename(path);
}

char *launch_companion(enum installation_folder folder, const char *name)
{
    return installation_find(launch_library_path(), INSTALLATION_LIBRARIES, folder, name);
}

/* A fork that runs no handlers, whose end sends no signal and is seen by no ordinary wait. */
static pid_t fork_unseen(void)
{
    return (pid_t)next.syscall(SYS_clone, 0, nullptr, nullptr, nullptr, 0);
}

/* Runs in a copy of the host, where only system calls are safe. exec makes a process an ordinary
 * child again, so the agent is a grandchild, and is orphaned. A host that adopts orphans would find
 * it after all, and for such a host this process stays as its parent. */
[[noreturn]] static void run_intermediate(const struct command *command, bool stays)
{
    setsid();
    if (command->reply == STDOUT_FILENO)
        fcntl(STDOUT_FILENO, F_SETFD, 0);
    else
        dup2(command->reply, STDOUT_FILENO);
    close_range(STDERR_FILENO + 1, ~0U, 0);
    if (!command->directory || !chdir(command->directory)) {
        // NOLINTNEXTLINE(*.vfork,bugprone-unsafe-functions): the child only calls exec
        if (vfork() == 0) {
            // NOLINTNEXTLINE(clang-analyzer-unix.Vfork): this is execve
            next.execve(command->path, command->arguments, command->environment);
            _exit(EXIT_NOT_RUN);
        }
    }
    close_range(0, ~0U, 0);
    while (stays && next.syscall(SYS_wait4, -1, nullptr, 0, nullptr) > 0)
        continue;
    next._exit(0);
    unreachable();
}

/* The agent writes one line, or nothing if it failed and has said why. */
static char *read_reply(int reply)
{
    char *text = malloc(TREE_MAX_TEXT);
    size_t size = 0;
    while (text && (!size || text[size - 1] != '\n')) {
        int ready = poll(&(struct pollfd){.fd = reply, .events = POLLIN}, 1, REPLY_TIMEOUT_MS);
        ssize_t got = ready > 0 ? read(reply, text + size, TREE_MAX_TEXT - size) : ready;
        if (got > 0) {
            size += (size_t)got;
        } else if (!got || errno != EINTR) {
            free(text);
            return nullptr;
        }
    }
    char *line = text ? strndup(text, size - 1) : nullptr;
    free(text);
    return line;
}

static char *run(struct command *command)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return nullptr;
    command->reply = ends[1];
    int is_subreaper = 0;
    next.prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper);
    bool stays = is_subreaper || getpid() == 1;

    /* No handler of the host's may run in the copy. */
    sigset_t all, mask;
    sigfillset(&all);
    next.pthread_sigmask(SIG_SETMASK, &all, &mask);
    pid_t intermediate = fork_unseen();
    if (!intermediate)
        run_intermediate(command, stays);
    close(ends[1]);
    if (intermediate > 0 && !stays)
        waitpid(intermediate, nullptr, __WCLONE);
    next.pthread_sigmask(SIG_SETMASK, &mask, nullptr);

    char *text = read_reply(ends[0]);
    close(ends[0]);
    return text;
}

static char **without_preload(char *const *environment)
{
    size_t count = 0;
    while (environment && environment[count])
        count++;
    char **kept = calloc(count + 1, sizeof *kept);
    for (size_t from = 0, to = 0; kept && from < count; from++) {
        if (strncmp(environment[from], "LD_PRELOAD=", strlen("LD_PRELOAD=")) != 0 &&
            strncmp(environment[from], "LD_LIBRARY_PATH=", strlen("LD_LIBRARY_PATH=")) != 0)
            kept[to++] = environment[from];
    }
    return kept;
}

char *launch_agent(const struct launch *launch)
{
    char pid[16];
    (void)snprintf(pid, sizeof pid, "%d", getpid());
    char *start[] = {"profcast", LAUNCH_VERB, pid, (char *)launch_program_name()};
    struct command command = {
        .path = launch_companion(INSTALLATION_COMMAND, "profcast"),
        .arguments = calloc(ARRAY_LENGTH(start) + launch->flag_count + 1, sizeof(char *)),
        .environment = without_preload(launch->environment),
        .directory = launch->directory,
    };
    char *text = nullptr;
    if (!command.path || access(command.path, X_OK)) {
        log_message(
            "cannot run the profcast command, which must be beside or installed with %s: %s",
            launch_library_path(), strerror(errno));
    } else if (command.arguments && command.environment) {
        memcpy(command.arguments, start, sizeof start);
        for (size_t index = 0; index < launch->flag_count; index++)
            command.arguments[ARRAY_LENGTH(start) + index] = launch->flags[index];
        text = run(&command);
    }
    free(command.path);
    free(command.arguments);
    free(command.environment);
    return text;
}

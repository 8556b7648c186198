#include "symbols/debuginfod.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"

static constexpr uint64_t SLOW_FAILURE_NS = 5 * NS_PER_SECOND;
static constexpr uint64_t PAUSE_NS = 300 * NS_PER_SECOND;

enum {
    MAX_VARIABLES = 48
};

/* A variable's first occurrence counts: the servers are ours, and the limits only defaults. */
static void build_environment(const struct debuginfod *client, char *variables[MAX_VARIABLES])
{
    static const char *const inherited[] = {"HOME=*", "XDG_CACHE_HOME=*", "DEBUGINFOD_*",
                                            "*_proxy=*", "*_PROXY=*"};
    static char *const defaults[] = {"DEBUGINFOD_TIMEOUT=10", "DEBUGINFOD_MAXTIME=120",
                                     "DEBUGINFOD_RETRY_LIMIT=0", nullptr};
    size_t count = 0;
    variables[count++] = client->urls_variable;
    for (char **variable = environ; variable && *variable; variable++) {
        bool is_inherited = false;
        for (size_t i = 0; i < ARRAY_LENGTH(inherited); i++)
            is_inherited |= !fnmatch(inherited[i], *variable, 0);
        if (is_inherited && count < MAX_VARIABLES - ARRAY_LENGTH(defaults))
            variables[count++] = *variable;
    }
    memcpy(variables + count, defaults, sizeof defaults);
}

/* Returns 0 or a positive errno. */
static int start_client(const struct debuginfod *client, const struct build_id *id, int output,
                        pid_t *pid)
{
    char id_text[BUILD_ID_TEXT_SIZE], *variables[MAX_VARIABLES];
    build_id_format(id, id_text);
    build_environment(client, variables);
    char *arguments[] = {"debuginfod-find", "debuginfo", id_text, nullptr};

    posix_spawn_file_actions_t actions;
    int err = posix_spawn_file_actions_init(&actions);
    if (err)
        return err;
    if (posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO) ||
        posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0) ||
        posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1))
        err = ENOMEM;
    else
        err = posix_spawnp(pid, arguments[0], &actions, nullptr, arguments, variables);
    posix_spawn_file_actions_destroy(&actions);
    return err;
}

/* Gives the first line of the client's output, which is the file's path in its cache. */
static int run_client(const struct debuginfod *client, const struct build_id *id,
                      char path[PATH_MAX])
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return errno;
    pid_t pid;
    int err = start_client(client, id, ends[1], &pid);
    close(ends[1]);
    size_t length = 0;
    for (ssize_t count; !err && (count = TEMP_FAILURE_RETRY(
                                     read(ends[0], path + length, PATH_MAX - 1 - length))) > 0;)
        length += (size_t)count;
    close(ends[0]);
    if (!err)
        (void)TEMP_FAILURE_RETRY(waitpid(pid, nullptr, 0));
    path[length] = '\0';
    path[strcspn(path, "\n")] = '\0';
    return err;
}

int debuginfod_fetch(struct debuginfod *client, const struct build_id *id, struct elf_file **out)
{
    uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    if (!client->urls_variable || !id->size || start_ns < client->paused_until_ns)
        return -EINVAL;

    char path[PATH_MAX] = "";
    int err = run_client(client, id, path);
    if (!err && path[0])
        return elf_file_open_path(path, out);

    uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    if (err) {
        log_message("cannot run debuginfod-find, which symbols.debuginfod needs: %s",
                    strerrordesc_np(err));
        client->paused_until_ns = err == ENOENT ? UINT64_MAX : now_ns + PAUSE_NS;
    } else if (now_ns - start_ns > SLOW_FAILURE_NS) {
        /* Otherwise a dead server would cost its timeout again for each of a host's libraries. */
        log_message("debuginfod was slow and gave no file; not asking it for five minutes");
        client->paused_until_ns = now_ns + PAUSE_NS;
    }
    return -EINVAL;
}

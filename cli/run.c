/* run.c: `profcast run`, which starts a command with the collector preloaded, and an agent for it.
 *
 * The agent is a process of its own, outside the command's process group. It thus outlives a kill
 * of the group, can go on after we return, and cannot take the command's parent down with it. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"
#include "cli/preloading.h"
#include "cli/relay.h"
#include "cli/serve.h"
#include "cli/verbs.h"
#include "engine/intake.h"
#include "exporter/exporter.h"

enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127
};

static const char usage[] =
    "Usage: profcast run [FLAGS] -- COMMAND [ARGUMENT...]\n\n"
    "Runs the command and profiles it and its descendants. The exit status is the command's.";

struct run {
    struct config *config;
    char *library;
    char **command;
    struct tree tree;
    char socket[INTAKE_NAME_SIZE];
    struct relay relay;
    pid_t agent;
    int control; /* -1 with a sidecar. */
};

static bool release_command(int control)
{
    return send(control, "", 1, MSG_NOSIGNAL) == 1;
}

/* The command waits until we have left its group and no setting can fail any more. Only `listen`
 * takes a running engine to tell; without it the engine starts while the command loads. */
[[noreturn]] static void be_agent(const struct run *run, int listener, int control)
{
    serve_detach(listener, control);
    bool releases_early = !run->config->listen;
    if (releases_early && (exporter_prepare(run->config) || !release_command(control)))
        _exit(EXIT_FAILURE);
    int signals;
    struct engine_options options = {run->config, TREE_HOME_RUN, listener, run->tree.token};
    struct engine *engine = serve_begin(&options, &signals);
    if (!engine && releases_early)
        log_message("%s runs without profiling", run->command[0]);
    /* Read even without an engine: a message left unread would reset the other end. */
    pid_t first;
    bool is_released = releases_early || (engine && release_command(control));
    if (is_released && recv(control, &first, sizeof first, 0) == sizeof first && engine)
        serve_tree(engine, signals, first, control);
    else
        engine_destroy(engine);
    _exit(EXIT_SUCCESS);
}

static bool start_agent(struct run *run)
{
    int ends[2];
    int listener = intake_listen_for_tree(&run->tree, run->socket);
    if (listener < 0)
        return false;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) || (run->agent = fork()) < 0) {
        log_message("cannot start the agent: %s", strerror(errno));
        return false;
    }
    if (!run->agent)
        be_agent(run, listener, ends[1]);
    close(listener);
    close(ends[1]);
    run->control = ends[0];
    return true;
}

[[noreturn]] static void be_command(struct run *run, const int gate[2])
{
    close(gate[1]);
    run->tree.first_pid = (uint64_t)getpid();
    char *text = tree_format(run->config, &run->tree, basename(run->command[0]));
    bool is_ready =
        text && preloading_set_environment(run->library, run->config->contention.interval_ns, text);
    while (read(gate[0], &(char){}, 1) > 0)
        continue;
    if (is_ready) {
        relay_restore(&run->relay);
        execvp(run->command[0], run->command);
    }
    log_message("cannot run %s: %s", run->command[0], strerror(errno));
    _exit(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

static void finish_agent(struct run *run, int status)
{
    struct serve_ending ending = {.has_exited = WIFEXITED(status)};
    /* Nothing outlives PID 1. */
    ending.has_descendants =
        getpid() != 1 && relay_list_children(run->agent, ending.orphans, SERVE_MAX_ORPHANS);
    if (send(run->control, &ending, sizeof ending, MSG_NOSIGNAL) < 0)
        log_message("the agent ended early, so what it had not written is lost");
    else if (relay_await_close(&run->relay, run->control) && !ending.has_descendants)
        waitpid(run->agent, nullptr, 0);
    else if (run->relay.agent_is_stopped)
        log_message("the agent is stopped; it will write the last profiles when it is continued");
}

static int supervise(struct run *run, char **argv)
{
    relay_begin(&run->relay);
    if (!run->config->agent.socket && !start_agent(run))
        return EXIT_USAGE;
    preloading_check_command(run->command[0]);
    /* The command waits for this pipe to close, so that no signal finds it without the witness. */
    int gate[2];
    pid_t child = pipe2(gate, O_CLOEXEC) ? -1 : fork();
    if (!child)
        be_command(run, gate);
    if (child < 0) {
        log_message("cannot run %s: %s", run->command[0], strerror(errno));
        return EXIT_CANNOT_RUN;
    }
    if (run->control >= 0)
        send(run->control, &child, sizeof child, MSG_NOSIGNAL);
    relay_start_witness(&run->relay, argv);
    /* A folder or address that cannot work stops us before the command. */
    if (run->control >= 0 && recv(run->control, &(char){}, 1, 0) != 1) {
        kill(child, SIGKILL);
        waitpid(child, nullptr, 0);
        return EXIT_USAGE;
    }
    /* A pipe must see its end when the command closes it. */
    serve_close_others(run->control, run->relay.witness_socket);

    run->relay.agent = run->agent;
    int status = relay_wait(&run->relay, child);
    if (run->control >= 0)
        finish_agent(run, status);
    return relay_mirror(status);
}

/* Without "--", the command begins at the first word that is no flag and no flag's value. */
static size_t count_flags(char **arguments)
{
    size_t count = 0;
    while (arguments[count] && arguments[count][0] == '-' && strcmp(arguments[count], "--") != 0) {
        bool takes_next = !strchr(arguments[count], '=') && arguments[count + 1] &&
                          strcmp(arguments[count + 1], "--") != 0;
        count += takes_next ? 2 : 1;
    }
    return count;
}

int run_main(int, char **argv)
{
    char **flags = argv + 1;
    size_t flag_count = count_flags(flags);
    if (verbs_print_help(flags, flag_count, usage))
        return EXIT_SUCCESS;
    struct run run = {.command = flags + flag_count, .tree.home = TREE_HOME_RUN, .control = -1};
    if (run.command[0] && !strcmp(run.command[0], "--"))
        run.command++;

    int status = EXIT_USAGE;
    run.config = verbs_load_config(flags, flag_count);
    if (run.config && !run.command[0])
        log_message("no command to run; write `profcast run [FLAGS] -- COMMAND`");
    else if (run.config &&
             (run.library = preloading_find_library(run.config->contention.interval_ns)))
        status = supervise(&run, argv);
    free(run.library);
    config_destroy(run.config);
    return status;
}

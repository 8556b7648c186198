/* relay.h: stands between a command and whoever started `profcast run`, without being noticed.
 *
 * The command stays in our process group, so the terminal and job control reach it directly. A
 * signal sent to us alone is passed on; one sent to the whole group must not arrive twice. */
#pragma once

#include <signal.h>
#include <sys/types.h>

struct relay {
    sigset_t inherited_mask;
    struct sigaction inherited_child_action;
    pid_t agent; /* A child whose stops are noted, so that nobody waits for it. */
    bool agent_is_stopped;
    int witness_socket; /* To be kept open. */
    pid_t witness;      /* Private. */
};

/* Blocks every signal. Call it before any child is started. */
void relay_begin(struct relay *relay);

/* Gives a child the signal state that we were started with. */
void relay_restore(const struct relay *relay);

/* Starts the process that tells a signal to the group from one to us alone. Call it after the
 * command's fork. `argv` is this process's, to the end. */
void relay_start_witness(struct relay *relay, char **argv);

/* Passes signals on, reaps orphans and mirrors stops until `child` ends. Returns its wait status.
 */
int relay_wait(struct relay *relay, pid_t child);

/* Lists as many of our children as fit, other than `except`. Returns whether there may be any. */
bool relay_list_children(pid_t except, pid_t *children, size_t capacity);

/* Waits for `descriptor` to close, unless we are asked to end or the agent is stopped. Returns
 * whether it did close. */
bool relay_await_close(struct relay *relay, int descriptor);

/* Ends as a process with this wait status did, or returns the exit status to use. */
int relay_mirror(int status);

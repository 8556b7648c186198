#include "cli/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/serve.h"

enum {
    WITNESS_TIMEOUT_MS = 1000
};

void relay_begin(struct relay *relay)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &relay->inherited_mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &relay->inherited_child_action);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

void relay_restore(const struct relay *relay)
{
    sigaction(SIGCHLD, &relay->inherited_child_action, nullptr);
    sigprocmask(SIG_SETMASK, &relay->inherited_mask, nullptr);
}

/* A signal does not say whether it was sent to a process or to its group. So a second process in
 * the group is asked whether it got the same one. It has another name, so that `pkill profcast`
 * does not look like a signal to the group. */
[[noreturn]] static void be_witness(int socket, char **argv)
{
    prctl(PR_SET_NAME, "signal-witness");
    memset(program_invocation_name, 0, strlen(program_invocation_name));
    for (; *argv; argv++)
        memset(*argv, 0, strlen(*argv));
    serve_close_others(socket, -1);
    close(STDERR_FILENO);

    for (siginfo_t asked, own; recv(socket, &asked, sizeof asked, 0) == sizeof asked;) {
        sigset_t set;
        sigemptyset(&set);
        sigaddset(&set, asked.si_signo);
        /* A service manager signals the processes of a unit one after another. */
        struct timespec patience = timespec_from_ns(2 * NS_PER_MS);
        bool has_same = sigtimedwait(&set, &own, &patience) > 0 && own.si_pid == asked.si_pid;
        send(socket, &has_same, sizeof has_same, MSG_NOSIGNAL);
    }
    _exit(0);
}

void relay_start_witness(struct relay *relay, char **argv)
{
    int ends[2] = {-1, -1};
    relay->witness = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) ? -1 : fork();
    if (!relay->witness)
        be_witness(ends[1], argv);
    if (ends[1] >= 0)
        close(ends[1]);
    relay->witness_socket = ends[0];
}

static void end_witness(struct relay *relay)
{
    if (relay->witness > 0) {
        kill(relay->witness, SIGKILL);
        waitpid(relay->witness, nullptr, 0);
    }
    relay->witness = -1;
}

static bool reached_group(struct relay *relay, const siginfo_t *info)
{
    bool has_same;
    struct pollfd answer = {.fd = relay->witness_socket, .events = POLLIN};
    if (relay->witness > 0 && send(answer.fd, info, sizeof *info, MSG_NOSIGNAL) > 0 &&
        poll(&answer, 1, WITNESS_TIMEOUT_MS) > 0 && recv(answer.fd, &has_same, 1, 0) == 1)
        return has_same;
    end_witness(relay);
    return info->si_code == SI_KERNEL; /* The terminal signals whole groups. */
}

static bool is_stop_signal(int number)
{
    return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

/* A stop signal and SIGCONT each cancel the other where it is pending, as it may have been in the
 * witness. To pass the earlier one on would undo the later. */
static bool is_overtaken(int number)
{
    sigset_t pending;
    sigpending(&pending);
    if (number != SIGCONT)
        return is_stop_signal(number) && sigismember(&pending, SIGCONT);
    return sigismember(&pending, SIGTSTP) || sigismember(&pending, SIGTTIN) ||
           sigismember(&pending, SIGTTOU);
}

static void pass_on(struct relay *relay, pid_t child, const siginfo_t *info)
{
    if ((reached_group(relay, info) && getpgid(child) == getpgrp()) || is_overtaken(info->si_signo))
        return;
    /* A command that signals its parent means whoever started us. */
    pid_t target = info->si_code <= 0 && info->si_pid == child ? getppid() : child;
    if (target && info->si_code == SI_QUEUE)
        sigqueue(target, info->si_signo, info->si_value);
    else if (target)
        kill(target, info->si_signo);
}

static void suffer(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    (void)signal(number, SIG_DFL);
    (void)raise(number);
    sigprocmask(SIG_UNBLOCK, &set, nullptr);
    sigprocmask(SIG_BLOCK, &set, nullptr);
}

static bool is_foreground_job(void)
{
    int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool is_foreground = terminal >= 0 && tcgetpgrp(terminal) == getpgrp();
    if (terminal >= 0)
        close(terminal);
    return is_foreground;
}

/* Returns whether `child` has ended. Notes whether it has stopped, or runs again. */
static bool reap(struct relay *relay, pid_t child, int *status, int *stop_signal)
{
    int any_status;
    for (pid_t pid; (pid = waitpid(-1, &any_status, WNOHANG | WUNTRACED | WCONTINUED)) > 0;) {
        bool has_ended = WIFEXITED(any_status) || WIFSIGNALED(any_status);
        if (pid == relay->witness && has_ended)
            relay->witness = -1;
        if (pid == relay->agent)
            relay->agent_is_stopped = WIFSTOPPED(any_status);
        if (pid != child)
            continue;
        *status = any_status;
        *stop_signal = WIFSTOPPED(any_status) ? WSTOPSIG(any_status) : 0;
        if (has_ended)
            return true;
    }
    return false;
}

int relay_wait(struct relay *relay, pid_t child)
{
    sigset_t all;
    sigfillset(&all);
    int status = 0;
    int stop_signal = 0;
    bool is_asked_to_stop = false;
    for (bool has_ended = false; !has_ended;) {
        siginfo_t info;
        int number = sigwaitinfo(&all, &info);
        if (number == SIGCHLD)
            has_ended = reap(relay, child, &status, &stop_signal);
        else if (number > 0 && info.si_pid != getpid())
            pass_on(relay, child, &info);
        is_asked_to_stop = is_stop_signal(number) || (is_asked_to_stop && number != SIGCONT);
        /* A shell must see its job stop. Whoever stopped the command alone will wake it alone. */
        if (stop_signal && !has_ended && (is_asked_to_stop || is_foreground_job())) {
            suffer(stop_signal);
            stop_signal = 0;
            is_asked_to_stop = false;
        }
    }
    end_witness(relay);
    return status;
}

bool relay_list_children(pid_t except, pid_t *children, size_t capacity)
{
    while (waitpid(-1, nullptr, WNOHANG) > 0)
        continue;
    FILE *list = fopen("/proc/thread-self/children", "re");
    if (!list)
        return true;
    bool has_any = false;
    char *word = nullptr;
    for (size_t count = 0, size = 0; count < capacity && getdelim(&word, &size, ' ', list) > 0;) {
        pid_t pid = (pid_t)strtol(word, nullptr, 10);
        has_any |= pid != except;
        /* /proc may be another namespace's. */
        if (pid != except && !waitid(P_PID, pid, &(siginfo_t){}, WEXITED | WNOHANG | WNOWAIT))
            children[count++] = pid;
    }
    free(word);
    (void)fclose(list);
    return has_any;
}

bool relay_await_close(struct relay *relay, int descriptor)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGTERM);
    /* One that came before now was meant for the command. */
    while (sigtimedwait(&set, nullptr, &(struct timespec){}) > 0)
        continue;
    sigaddset(&set, SIGCHLD);
    struct pollfd items[] = {{descriptor, POLLIN, 0},
                             {signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK), POLLIN, 0}};
    do
        reap(relay, 0, &(int){}, &(int){});
    while (!relay->agent_is_stopped && poll(items, 2, -1) > 0 && !items[0].revents &&
           serve_take_signal(items[1].fd) == SIGCHLD);
    return items[0].revents;
}

int relay_mirror(int status)
{
    if (WIFEXITED(status))
        return WEXITSTATUS(status);
    /* The command has left its own core dump. */
    prctl(PR_SET_DUMPABLE, 0);
    suffer(WTERMSIG(status));
    return 128 + WTERMSIG(status); /* PID 1 cannot be ended that way. */
}

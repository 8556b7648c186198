#include "cli/serve.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "engine/intake.h"

/* A process that has just been started is unknown until it has loaded the library. */
static constexpr uint64_t DESERTED_LIMIT_NS = 1500 * NS_PER_MS;

/* A service manager signals a whole tree at once, and the shutdown is worth a profile too. */
static constexpr uint64_t TERMINATION_GRACE_NS = 3 * NS_PER_SECOND;

/* Every window needs the same few megabytes, which would be faulted in anew each time. Once glibc
 * has unmapped a block, it keeps twice that much. Unlike mallopt(), this lets it go on adapting. */
static void keep_working_memory(void)
{
    void *volatile block = malloc(4 << 20);
    free(block);
}

struct engine *serve_begin(const struct engine_options *options, int *signals)
{
    sigset_t set;
    sigfillset(&set);
    sigprocmask(SIG_SETMASK, &set, nullptr);
    sigemptyset(&set);
    sigaddset(&set, SIGHUP);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGTERM);
    *signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);

    keep_working_memory();

    struct rlimit limit;
    if (!getrlimit(RLIMIT_NOFILE, &limit))
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    struct engine *engine = nullptr;
    return engine_create(options, &engine) ? nullptr : engine;
}

int serve_take_signal(int signals)
{
    struct signalfd_siginfo info;
    return read(signals, &info, sizeof info) == sizeof info ? (int)info.ssi_signo : 0;
}

void serve_silence(int descriptor)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (null >= 0 && null != descriptor) {
        dup2(null, descriptor);
        close(null);
    }
}

void serve_close_others(int first_kept, int second_kept)
{
    int kept[] = {first_kept < second_kept ? first_kept : second_kept,
                  first_kept < second_kept ? second_kept : first_kept};
    unsigned from = STDERR_FILENO + 1;
    for (int index = 0; index < 2; index++) {
        if (kept[index] < (int)from)
            continue;
        if (kept[index] > (int)from)
            close_range(from, (unsigned)kept[index] - 1, 0);
        from = (unsigned)kept[index] + 1;
    }
    close_range(from, ~0U, 0);
    serve_silence(STDIN_FILENO);
    serve_silence(STDOUT_FILENO);
}

void serve_detach(int first_kept, int second_kept)
{
    setsid();
    if (chdir("/"))
        log_message("cannot leave the working directory: %s", strerror(errno));
    serve_close_others(first_kept, second_kept);
}

struct watch {
    struct engine *engine;
    uint64_t ends_ns;
    struct pollfd items[2]; /* The signals, and what tells of the first process's end. */
};

/* Returns false once a signal's grace is over. */
static bool step(struct watch *watch)
{
    engine_step(watch->engine, watch->items, 2);
    int number = watch->items[0].revents ? serve_take_signal(watch->items[0].fd) : 0;
    uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    if (number && number != SIGHUP && watch->ends_ns == UINT64_MAX)
        watch->ends_ns = now_ns + TERMINATION_GRACE_NS;
    return now_ns < watch->ends_ns;
}

/* Returns false if the agent has to end first. */
static bool await_first(struct watch *watch, pid_t first, int *control, struct serve_ending *ending)
{
    int pidfd = pidfd_open(first, 0);
    bool is_running = true;
    for (bool has_ended = false; is_running && !has_ended;) {
        watch->items[1].fd = *control >= 0 ? *control : pidfd;
        is_running = step(watch);
        if (*control < 0) {
            has_ended = pidfd >= 0 ? watch->items[1].revents : kill(first, 0) && errno == ESRCH;
        } else if (watch->items[1].revents) {
            has_ended = read(*control, ending, sizeof *ending) == sizeof *ending;
            if (!has_ended) {
                /* `profcast run` was killed, and whoever reads its stderr awaits the end. */
                intake_close(control);
                serve_silence(STDERR_FILENO);
            }
        }
    }
    watch->items[1].fd = -1;
    intake_close(&pidfd);
    return is_running;
}

/* Returns false if the agent has to end first. */
static bool await_orphans(struct watch *watch, const struct serve_ending *ending)
{
    bool is_running = true;
    int pidfds[SERVE_MAX_ORPHANS];
    for (size_t index = 0; index < SERVE_MAX_ORPHANS; index++)
        pidfds[index] = pidfd_open(ending->orphans[index], 0);
    for (size_t index = 0; index < SERVE_MAX_ORPHANS; index++) {
        watch->items[1] = (struct pollfd){pidfds[index], POLLIN, 0};
        while (is_running && pidfds[index] >= 0 && !watch->items[1].revents)
            is_running = step(watch);
        intake_close(&pidfds[index]);
    }
    watch->items[1].fd = -1;
    return is_running;
}

static void await_descendants(struct watch *watch, const struct serve_ending *ending)
{
    bool is_running = await_orphans(watch, ending);
    uint64_t earliest_end_ns = clock_ns(CLOCK_MONOTONIC) + DESERTED_LIMIT_NS;
    while (is_running && (clock_ns(CLOCK_MONOTONIC) < earliest_end_ns ||
                          engine_deserted_ns(watch->engine) < DESERTED_LIMIT_NS))
        is_running = step(watch);
}

void serve_tree(struct engine *engine, int signals, pid_t first, int control)
{
    struct watch watch = {engine, UINT64_MAX, {{signals, POLLIN, 0}, {-1, POLLIN, 0}}};
    struct serve_ending ending = {.has_descendants = true};
    engine_follow_first(engine, first);
    if (await_first(&watch, first, &control, &ending)) {
        engine_end_first(engine, ending.has_exited);
        if (control >= 0) {
            engine_deliver(engine);
            engine_log_summary(engine);
        }
        if (ending.has_descendants) {
            serve_silence(STDERR_FILENO);
            intake_close(&control);
            await_descendants(&watch, &ending);
        }
    }
    engine_destroy(engine);
}

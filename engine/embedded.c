/* embedded.c: the engine's home in a host's own process, as a module that the collector loads. */
#include "collector/protocol/embedded.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "engine/engine.h"
#include "engine/intake.h"
#include "exporter/libcurl.h"
#include "exporter/scrape.h"

static constexpr uint64_t STOP_DEADLINE_NS = 6 * NS_PER_SECOND;

struct home {
    struct config *config;
    struct tree tree;
    char socket[INTAKE_NAME_SIZE];
    pthread_t thread;
    sem_t started;
    int error;
    _Atomic bool is_stopping;
};

static struct home *current;

/* The last home, once its threads have ended. */
static struct home *stopped;

/* With a descriptor table of their own, the engine's threads cannot take the host's numbers, leak
 * into its children, or have a descriptor closed under them. Only stderr is carried over. */
static int leave_host_descriptors(void)
{
    if (close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_UNSHARE)) {
        int err = -errno;
        log_message("cannot start the engine, which needs close_range (Linux 5.9): %s",
                    strerror(-err));
        return err;
    }
    close_range(STDIN_FILENO, STDOUT_FILENO, 0);
    int filler;
    do
        filler = open("/dev/null", O_RDWR | O_CLOEXEC);
    while (filler >= 0 && filler <= STDERR_FILENO);
    intake_close(&filler);
    return 0;
}

static int create_engine(struct home *home, struct engine **engine)
{
    int err = leave_host_descriptors();
    int listener = err ? err : intake_listen_for_tree(&home->tree, home->socket);
    if (listener < 0)
        return listener;
    struct engine_options options = {home->config, TREE_HOME_EMBEDDED, listener, home->tree.token};
    return engine_create(&options, engine);
}

static void *run(void *context)
{
    struct home *home = context;
    struct engine *engine = nullptr;
    pthread_setname_np(pthread_self(), EMBEDDED_THREAD_NAME);
    home->error = create_engine(home, &engine);
    sem_post(&home->started);
    while (engine && !home->is_stopping)
        engine_step(engine, nullptr, 0);
    engine_destroy(engine);
    return nullptr;
}

/* The host's threads cannot reach the engine's descriptors, but they can connect to its socket. */
static void wake(const struct home *home)
{
    struct sockaddr_un address;
    socklen_t length = message_address(home->socket, &address);
    int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (connection >= 0)
        (void)connect(connection, (struct sockaddr *)&address, length);
    intake_close(&connection);
}

static void free_home(struct home *home)
{
    if (home)
        config_destroy(home->config);
    free(home);
}

static void stop(void)
{
    struct home *home = current;
    current = nullptr;
    home->is_stopping = true;
    wake(home);
    struct timespec deadline = timespec_from_ns(clock_ns(CLOCK_MONOTONIC) + STOP_DEADLINE_NS);
    if (pthread_clockjoin_np(home->thread, nullptr, CLOCK_MONOTONIC, &deadline))
        pthread_detach(home->thread); /* It keeps what it is using. */
    else
        stopped = home;
}

static int start_thread(struct home *home)
{
    /* It must never take a signal that the host means for one of its own threads. */
    sigset_t all;
    sigfillset(&all);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setsigmask_np(&attributes, &all);
    sem_init(&home->started, 0, 0);
    int err = -pthread_create(&home->thread, &attributes, run, home);
    pthread_attr_destroy(&attributes);
    if (err) {
        log_message("cannot start the engine's thread: %s", strerror(-err));
        return err;
    }
    while (sem_wait(&home->started))
        continue;
    if (home->error)
        pthread_join(home->thread, nullptr);
    return home->error;
}

/* On the caller's thread, which may hold the loader's lock and is waiting for ours. Later, loading
 * would also race with the host's fork and setenv. A failure is reported where they are used. */
static void load_libraries(const struct config *config)
{
    if (config->pyroscope.url || config->parca.url)
        libcurl_load();
    if (config->listen)
        scrape_load_library();
}

/* Takes `home`. */
static int open_home(struct home *home, const char *program, char **tree_text)
{
    *home = (struct home){.config = home->config,
                          .tree = {.home = TREE_HOME_EMBEDDED, .first_pid = (uint64_t)getpid()}};
    int err = 0;
    if (!home->config->agent.socket) {
        load_libraries(home->config);
        err = start_thread(home);
    }
    bool has_thread = !err && !home->config->agent.socket;
    if (!err && !(*tree_text = tree_format(home->config, &home->tree, program)))
        err = -ENOMEM;

    if (!has_thread) {
        free_home(home);
        return err;
    }
    current = home;
    if (err)
        stop();
    return err;
}

static struct home *take_stopped(void)
{
    struct home *home = stopped;
    stopped = nullptr;
    return home;
}

static int start(char *const *environment, char *const *flags, size_t flag_count,
                 const char *program, char **tree_text)
{
    free_home(take_stopped());
    struct home *home = calloc(1, sizeof *home);
    if (!home)
        return -ENOMEM;
    struct config_error error;
    struct config_input input = {environment, flags, flag_count, config_read_yaml};
    int err = config_load(&input, &home->config, &error);
    if (!err)
        return open_home(home, program, tree_text);
    log_message("%s", error.message);
    free_home(home);
    return err;
}

static int restart(const char *program, char **tree_text)
{
    struct home *home = take_stopped();
    return home ? open_home(home, program, tree_text) : -ETIMEDOUT;
}

[[gnu::visibility("default")]] const struct embedded_engine profcast_embedded_engine = {
    .version = REGION_VERSION, .start = start, .restart = restart, .stop = stop};

#include "engine/engine.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include "base/log.h"
#include "base/random.h"
#include "engine/roster.h"
#include "engine/service.h"
#include "engine/taps.h"
#include "engine/window.h"

static constexpr uint64_t FAST_BEAT_NS = 50 * NS_PER_MS;
#define SLOW_BEAT_NS NS_PER_SECOND
static constexpr uint64_t EMPTY_SERVICE_PATIENCE_NS = 300 * NS_PER_SECOND;

enum {
    AGENT_SUMS_MEMORY = 64 << 20,
    EMBEDDED_SUMS_MEMORY = 8 << 20,
    AGENT_JIT_MEMORY = 16 << 20,
    EMBEDDED_JIT_MEMORY = 4 << 20,
    RESERVED_DESCRIPTORS = 160,
    DESCRIPTORS_PER_CLIENT = 3,
    MAX_MODULE_FILES = 16384,
};

static size_t smaller(size_t left, size_t right)
{
    return left < right ? left : right;
}

/* Half of what is left after the exporter's and the intake's: one half each for clients and files.
 */
static size_t descriptor_share(void)
{
    struct rlimit limit;
    size_t all = getrlimit(RLIMIT_NOFILE, &limit) ? 1024 : limit.rlim_cur;
    return (all - smaller(all / 4, RESERVED_DESCRIPTORS)) / 2;
}

static void adopt_config(struct engine *engine, const struct config *config)
{
    engine->config = config;
    engine->tools.labels = config->labels;
    engine->duty = duty_from_config(config);
    engine->max_clients =
        smaller(config->agent.max_clients, descriptor_share() / DESCRIPTORS_PER_CLIENT);
}

static int start_parts(struct engine *engine, const struct engine_options *options)
{
    int err = intake_create(options->listener, options->token, &engine->intake);
    engine->deaths = epoll_create1(EPOLL_CLOEXEC);
    engine->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    engine->exits = calloc(1, sizeof *engine->exits);
    if (!err && (engine->deaths < 0 || engine->wake < 0 || !engine->exits))
        err = -errno;
    err =
        err ? err : catalog_create(smaller(descriptor_share(), MAX_MODULE_FILES), &engine->catalog);
    err = err ? err
              : symbols_create(engine->config, engine->home == TREE_HOME_EMBEDDED,
                               &engine->tools.symbols);
    err = err ? err : builder_start(&engine->tools, engine->wake, &engine->builder);
    if (err) {
        log_message("cannot start the engine: %s", strerror(-err));
        return err;
    }
    err = exporter_start(engine->config, &engine->tools.exporter);
    return err ? err : taps_listen(engine, engine->config, engine->tools.exporter);
}

int engine_create(const struct engine_options *options, struct engine **out)
{
    struct engine *engine = malloc(sizeof *engine);
    if (!engine) {
        intake_close(&(int){options->listener});
        log_message("cannot start the engine: %s", strerror(ENOMEM));
        return -ENOMEM;
    }
    bool is_embedded = options->home == TREE_HOME_EMBEDDED;
    *engine = (struct engine){
        .home = options->home,
        .id = random_seed() | 1,
        .max_sums_memory = is_embedded ? EMBEDDED_SUMS_MEMORY : AGENT_SUMS_MEMORY,
        .tools.max_jit_memory = is_embedded ? EMBEDDED_JIT_MEMORY : AGENT_JIT_MEMORY,
        .beat_ns = FAST_BEAT_NS,
        .deserted_since_ns = clock_ns(CLOCK_MONOTONIC),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .tap_answered = PTHREAD_COND_INITIALIZER,
    };
    TAILQ_INIT(&engine->replaced);
    TAILQ_INIT(&engine->services);
    TAILQ_INIT(&engine->open_taps);
    TAILQ_INIT(&engine->new_taps);
    adopt_config(engine, options->config);

    int err = start_parts(engine, options);
    if (err)
        engine_destroy(engine);
    else
        *out = engine;
    return err;
}

static void take_finished_jobs(struct engine *engine, bool waits)
{
    for (struct job *job; (job = builder_take_finished(engine->builder, waits));) {
        if (job->purpose == JOB_EXPORT)
            window_job_done(engine, job);
        else if (job->purpose == JOB_ANSWER)
            taps_job_done(engine, job);
        else if (job->purpose == JOB_FLUSH)
            roster_flush_done(engine, job);
        else
            job_destroy(job);
    }
}

/* Twice, because a process's last messages are read only after its end has been noticed. */
static void catch_up(struct engine *engine)
{
    roster_beat(engine);
    roster_beat(engine);
}

static void close_all_windows(struct engine *engine)
{
    struct service *service;
    TAILQ_FOREACH (service, &engine->services, link)
        window_close(engine, service);
}

void engine_destroy(struct engine *engine)
{
    if (!engine)
        return;
    if (engine->tools.exporter) {
        catch_up(engine);
        if (!engine->first_has_ended || engine->has_outlived_first || !engine->client_count)
            close_all_windows(engine);
        timeline_export(engine);
        take_finished_jobs(engine, true);
    }
    /* Before the heartbeats stop, so that clients do not register with this engine again. */
    intake_destroy(engine->intake);
    roster_clear(engine);
    taps_stop(engine);
    builder_stop(engine->builder);
    /* A flush has just given the servers their chance, unless more has come since. A sidecar may
     * have nothing but an earlier run's spool, which goes when its pod does. */
    bool waits = engine->has_unflushed_jobs || engine->home == TREE_HOME_SIDECAR;
    exporter_stop(engine->tools.exporter, waits ? BUILDER_FLUSH_NS : 0);
    while (!TAILQ_EMPTY(&engine->services))
        service_remove(engine, TAILQ_FIRST(&engine->services));
    timeline_clear(&engine->timeline);
    catalog_destroy(engine->catalog);
    symbols_destroy(engine->tools.symbols);
    intern_clear(&engine->things_said);
    intake_close(&engine->deaths);
    intake_close(&engine->wake);
    free(engine->exits);
    free(engine);
}

static void beat(struct engine *engine, uint64_t now_ns)
{
    uint64_t slower_ns = 2 * engine->beat_ns < SLOW_BEAT_NS ? 2 * engine->beat_ns : SLOW_BEAT_NS;
    engine->next_beat_ns = UINT64_MAX;
    engine->beat_ns = roster_beat(engine) ? FAST_BEAT_NS : slower_ns;
    if (engine->next_beat_ns)
        engine->next_beat_ns = now_ns + engine->beat_ns;
    intake_tidy(engine->intake);
    if (builder_is_idle(engine->builder))
        catalog_sweep(engine->catalog);
}

/* Returns when the next one is due. */
static uint64_t close_due_windows(struct engine *engine, uint64_t now_ns)
{
    uint64_t next_ns = UINT64_MAX;
    for (struct service *service = TAILQ_FIRST(&engine->services), *following; service;
         service = following) {
        following = TAILQ_NEXT(service, link);
        if (window_is_due(engine, service, now_ns)) {
            window_close(engine, service);
            if (TAILQ_EMPTY(&service->clients) && !service->jobs_under_way &&
                service->empty_since_ns + EMPTY_SERVICE_PATIENCE_NS < now_ns) {
                service_remove(engine, service);
                continue;
            }
        }
        if (!service->jobs_under_way && service->closes_ns < next_ns)
            next_ns = service->closes_ns;
    }
    return next_ns;
}

/* Returns how long there is nothing more to do. */
static uint64_t do_timed_work(struct engine *engine)
{
    uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    /* A new process may fill its tables within the second. */
    if (engine->has_new_client && engine->next_beat_ns > now_ns + FAST_BEAT_NS) {
        engine->beat_ns = FAST_BEAT_NS;
        engine->next_beat_ns = now_ns + FAST_BEAT_NS;
    }
    engine->has_new_client = false;
    if (now_ns >= engine->next_beat_ns)
        beat(engine, now_ns);
    uint64_t next_ns = smaller(close_due_windows(engine, now_ns), taps_advance(engine, now_ns));
    next_ns = smaller(next_ns, engine->next_beat_ns);
    now_ns = clock_ns(CLOCK_MONOTONIC);
    return next_ns > now_ns ? next_ns - now_ns : 0;
}

void engine_step(struct engine *engine, struct pollfd *watched, size_t watched_count)
{
    enum {
        MESSAGES,
        DEATHS,
        WAKE,
        OWN_COUNT
    };
    struct pollfd items[OWN_COUNT + ENGINE_MAX_WATCHED] = {
        [MESSAGES] = {.fd = intake_descriptor(engine->intake), .events = POLLIN},
        [DEATHS] = {.fd = engine->deaths, .events = POLLIN},
        [WAKE] = {.fd = engine->wake, .events = POLLIN},
    };
    for (size_t index = 0; index < watched_count; index++)
        items[OWN_COUNT + index] = (struct pollfd){watched[index].fd, watched[index].events, 0};
    struct timespec timeout = timespec_from_ns(engine->idle_for_ns);
    ppoll(items, OWN_COUNT + watched_count, &timeout, nullptr);
    for (size_t index = 0; index < watched_count; index++)
        watched[index].revents = items[OWN_COUNT + index].revents;

    bool had_clients = engine->counts.processes_live;
    if (items[MESSAGES].revents)
        roster_take_messages(engine);
    if (items[DEATHS].revents)
        roster_take_deaths(engine);
    if (items[WAKE].revents) {
        eventfd_read(engine->wake, &(eventfd_t){});
        take_finished_jobs(engine, false);
    }
    engine->idle_for_ns = do_timed_work(engine);
    engine->has_outlived_first = engine->first_has_ended;
    /* The tree is over, and its last samples need not wait for the clock. */
    if (engine->first_has_ended && had_clients && !engine->counts.processes_live)
        close_all_windows(engine);
}

void engine_follow_first(struct engine *engine, pid_t pid)
{
    engine->first_pid = pid;
}

void engine_end_first(struct engine *engine, bool has_exited)
{
    catch_up(engine);
    roster_end_first(engine, has_exited);
    timeline_export(engine);
}

void engine_deliver(struct engine *engine)
{
    take_finished_jobs(engine, true);
    exporter_flush(engine->tools.exporter, BUILDER_FLUSH_NS);
    engine->has_unflushed_jobs = false;
}

uint64_t engine_deserted_ns(const struct engine *engine)
{
    return engine->client_count ? 0 : clock_ns(CLOCK_MONOTONIC) - engine->deserted_since_ns + 1;
}

int engine_reconfigure(struct engine *engine, const struct config *config)
{
    struct builder_tools old = engine->tools;
    struct builder_tools fresh = old;
    fresh.exporter = nullptr;
    int err = symbols_create(config, false, &fresh.symbols);
    if (err) {
        log_message("cannot take on new settings: %s", strerror(-err));
        return err;
    }
    err = exporter_start(config, &fresh.exporter);
    if (!err) {
        /* What was sampled under the old settings goes to the old destinations. */
        close_all_windows(engine);
        take_finished_jobs(engine, true);
        taps_stop(engine);
        err = taps_listen(engine, config, fresh.exporter);
        if (err)
            taps_listen(engine, engine->config, old.exporter);
    }
    if (!err) {
        catalog_close_symbols(engine->catalog);
        engine->tools = fresh;
        /* Each end reads the cut in its own way. */
        if (config->timeline.keep != engine->config->timeline.keep)
            engine->timeline.cut_ns = 0;
        adopt_config(engine, config);
        struct service *service;
        TAILQ_FOREACH (service, &engine->services, link)
            service->closes_ns = service->began_ns + config->window_ns;
        roster_beat(engine);
        engine->idle_for_ns = 0;
    }
    const struct builder_tools *unused = err ? &fresh : &old;
    exporter_stop(unused->exporter, NS_PER_SECOND);
    symbols_destroy(unused->symbols);
    return err;
}

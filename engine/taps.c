#include "engine/taps.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

#include "engine/metrics.h"
#include "engine/window.h"

/* Lives on the stack of the thread that waits for it. */
struct tap {
    const char *wanted_name; /* May be NULL. */
    enum profile_kind kind;
    uint64_t duration_ns;

    char *name;
    uint64_t began_at_ns, began_ns;
    struct sums sums;
    TAILQ_ENTRY(tap) link;

    bool is_answered;
    int error;
    struct profile *profile;
};

static int collect(void *context, const char *service, enum profile_kind kind, uint64_t duration_ns,
                   struct profile **out)
{
    struct engine *engine = context;
    struct tap tap = {.wanted_name = service, .kind = kind, .duration_ns = duration_ns};
    pthread_mutex_lock(&engine->lock);
    if (engine->refuses_taps) {
        tap.error = -ECANCELED;
    } else {
        TAILQ_INSERT_TAIL(&engine->new_taps, &tap, link);
        eventfd_write(engine->wake, 1);
        while (!tap.is_answered)
            pthread_cond_wait(&engine->tap_answered, &engine->lock);
    }
    pthread_mutex_unlock(&engine->lock);
    *out = tap.profile;
    return tap.error;
}

static void list_services(void *context, scrape_service_visitor *visit, void *visitor_context)
{
    struct engine *engine = context;
    struct intern names = {};
    uint32_t id;
    const struct service *service;
    pthread_mutex_lock(&engine->lock);
    TAILQ_FOREACH (service, &engine->services, link) {
        if (intern_add(&names, service->name, strlen(service->name), &id))
            visit(visitor_context, service->name);
    }
    pthread_mutex_unlock(&engine->lock);
    intern_clear(&names);
}

static void set_refusing(struct engine *engine, bool refuses)
{
    pthread_mutex_lock(&engine->lock);
    engine->refuses_taps = refuses;
    pthread_mutex_unlock(&engine->lock);
}

int taps_listen(struct engine *engine, const struct config *config, struct exporter *exporter)
{
    set_refusing(engine, false);
    struct scrape_source source = {engine, collect, list_services, metrics_read, exporter};
    return scrape_start(config, &source, &engine->scrape);
}

static void answer(struct engine *engine, struct tap *tap, int error)
{
    sums_clear(&tap->sums);
    free(tap->name);
    pthread_mutex_lock(&engine->lock);
    tap->error = error;
    tap->is_answered = true;
    pthread_cond_broadcast(&engine->tap_answered);
    pthread_mutex_unlock(&engine->lock);
}

static struct tap *take_first(struct engine *engine, struct tap_list *taps)
{
    pthread_mutex_lock(&engine->lock);
    struct tap *tap = TAILQ_FIRST(taps);
    if (tap)
        TAILQ_REMOVE(taps, tap, link);
    pthread_mutex_unlock(&engine->lock);
    return tap;
}

void taps_stop(struct engine *engine)
{
    set_refusing(engine, true);
    for (struct tap *tap; (tap = take_first(engine, &engine->new_taps)) ||
                          (tap = take_first(engine, &engine->open_taps));)
        answer(engine, tap, -ECANCELED);
    scrape_stop(engine->scrape);
    engine->scrape = nullptr;
}

void taps_offer(struct engine *engine, const struct service *service, enum profile_kind kind,
                const struct sample *sample)
{
    struct tap *tap;
    TAILQ_FOREACH (tap, &engine->open_taps, link) {
        if (tap->kind == kind && tap->duration_ns && !strcmp(tap->name, service->name))
            sums_add(&tap->sums, sample);
    }
}

static int choose_name(const struct engine *engine, struct tap *tap)
{
    const char *name = nullptr;
    const struct service *service;
    TAILQ_FOREACH (service, &engine->services, link) {
        if (tap->wanted_name && strcmp(tap->wanted_name, service->name) != 0)
            continue;
        if (name && strcmp(name, service->name) != 0)
            return -EINVAL;
        name = service->name;
    }
    if (!name)
        return -ENOENT;
    tap->name = strdup(name);
    return tap->name ? 0 : -ENOMEM;
}

static void drain(struct engine *engine, const char *name)
{
    struct service *service;
    struct client *client;
    TAILQ_FOREACH (service, &engine->services, link) {
        if (strcmp(service->name, name) != 0)
            continue;
        TAILQ_FOREACH (client, &service->clients, link)
            window_drain(engine, client, true);
    }
}

static void open_tap(struct engine *engine, struct tap *tap)
{
    int err = choose_name(engine, tap);
    if (err) {
        answer(engine, tap, err);
        return;
    }
    /* What came before the request goes to the windows alone. */
    drain(engine, tap->name);
    tap->sums = engine_new_sums(engine);
    tap->began_at_ns = clock_ns(CLOCK_REALTIME);
    tap->began_ns = clock_ns(CLOCK_MONOTONIC);
    TAILQ_INSERT_TAIL(&engine->open_taps, tap, link);
}

static void add_service(struct tap *tap, struct service *service, struct profile_timing *timing)
{
    timing->period = service->periods[tap->kind];
    if (tap->kind == PROFILE_HEAP) {
        window_add_heap(service, &tap->sums);
    } else if (!tap->duration_ns) {
        for (size_t index = 0; index < sums_count(&service->totals[tap->kind]); index++) {
            struct sample sample = sums_get(&service->totals[tap->kind], index);
            sums_add(&tap->sums, &sample);
        }
    }
}

static void end_tap(struct engine *engine, struct tap *tap)
{
    drain(engine, tap->name);
    TAILQ_REMOVE(&engine->open_taps, tap, link);
    struct profile_timing timing = {.time_ns = (int64_t)clock_ns(CLOCK_REALTIME)};
    if (tap->kind != PROFILE_HEAP && tap->duration_ns) {
        timing.time_ns = (int64_t)tap->began_at_ns;
        timing.duration_ns = (int64_t)(clock_ns(CLOCK_MONOTONIC) - tap->began_ns);
    }
    struct service *service;
    TAILQ_FOREACH (service, &engine->services, link) {
        if (!strcmp(service->name, tap->name))
            add_service(tap, service, &timing);
    }
    struct job *job = job_create(JOB_ANSWER, tap->kind, &tap->sums, nullptr);
    if (!job) {
        answer(engine, tap, -ENOMEM);
        return;
    }
    job->timing = timing;
    job->owner = tap;
    builder_submit(engine->builder, job);
}

uint64_t taps_advance(struct engine *engine, uint64_t now_ns)
{
    if (!engine->scrape)
        return UINT64_MAX;
    for (struct tap *tap; (tap = take_first(engine, &engine->new_taps));)
        open_tap(engine, tap);

    uint64_t next_ns = UINT64_MAX;
    for (struct tap *tap = TAILQ_FIRST(&engine->open_taps), *following; tap; tap = following) {
        following = TAILQ_NEXT(tap, link);
        uint64_t ends_ns = tap->began_ns + tap->duration_ns;
        if (ends_ns <= now_ns)
            end_tap(engine, tap);
        else if (ends_ns < next_ns)
            next_ns = ends_ns;
    }
    return next_ns;
}

void taps_job_done(struct engine *engine, struct job *job)
{
    struct tap *tap = job->owner;
    if (!job->error) {
        tap->profile = job->profile;
        job->profile = nullptr;
    }
    answer(engine, tap, job->error);
    job_destroy(job);
}

#include "engine/service.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_SERVICES = 1024
};

static int compare_series(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

void service_open_window(const struct engine *engine, struct service *service)
{
    uint64_t length_ns = engine->config->window_ns;
    service->began_at_ns = clock_ns(CLOCK_REALTIME);
    service->began_ns = clock_ns(CLOCK_MONOTONIC);
    /* Windows that close on time keep their rhythm. */
    bool is_on_time = service->began_ns - service->closes_ns < length_ns / 2;
    service->closes_ns = (is_on_time ? service->closes_ns : service->began_ns) + length_ns;
    service->notices = 0;
    service->paused_ns = UINT64_MAX;
}

static void free_service(struct service *service)
{
    for (int kind = 0; kind < PROFILE_KIND_COUNT; kind++) {
        sums_clear(&service->flows[kind]);
        sums_clear(&service->totals[kind]);
    }
    sums_clear(&service->peak);

    free(service->series);
    free(service->name);
    free(service);
}

static struct service *add_service(struct engine *engine, const char *series)
{
    struct service *service =
        engine->service_count < MAX_SERVICES ? calloc(1, sizeof *service) : nullptr;
    if (!service)
        return nullptr;
    for (int kind = 0; kind < PROFILE_KIND_COUNT; kind++)
        service->flows[kind] = service->totals[kind] = service->peak = engine_new_sums(engine);
    service->periods[PROFILE_CONTENTION] = 1;
    service->series = strdup(series);
    service->name = strdup(series);
    if (!service->series || !service->name ||
        !tsearch(service, &engine->services_by_series, compare_series)) {
        free_service(service);
        return nullptr;
    }
    tree_next_item(&(char *){service->name});
    TAILQ_INIT(&service->clients);
    service_open_window(engine, service);
    engine->service_count++;
    pthread_mutex_lock(&engine->lock);
    TAILQ_INSERT_TAIL(&engine->services, service, link);
    pthread_mutex_unlock(&engine->lock);
    return service;
}

struct service *service_find(struct engine *engine, const char *series, uint64_t began_at_ns)
{
    struct service **found = tfind(&series, &engine->services_by_series, compare_series);
    struct service *service = found ? *found : add_service(engine, series);
    if (!service || service->has_closed_window)
        return service;
    /* A process that ran before this engine did brings samples from that time. */
    uint64_t earlier_ns = service->began_at_ns - began_at_ns;
    if (began_at_ns < service->began_at_ns && earlier_ns < service->began_ns) {
        service->began_at_ns -= earlier_ns;
        service->began_ns -= earlier_ns;
    }
    return service;
}

void service_remove(struct engine *engine, struct service *service)
{
    pthread_mutex_lock(&engine->lock);
    TAILQ_REMOVE(&engine->services, service, link);
    pthread_mutex_unlock(&engine->lock);
    tdelete(service, &engine->services_by_series, compare_series);
    engine->service_count--;
    free_service(service);
}

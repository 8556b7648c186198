#include "engine/window.h"

#include <inttypes.h>

#include "engine/notices.h"
#include "engine/service.h"
#include "engine/taps.h"
#include "engine/timeline.h"

enum {
    MAX_WINDOWS_OF_BACKLOG = 4,
    ALL_GENERATIONS = -1,
};

struct drain {
    struct engine *engine;
    struct service *service;
};

static void take_sample(void *context, enum profile_kind kind, const struct sample *sample)
{
    const struct drain *drain = context;
    struct service *service = drain->service;
    if (kind == READER_EVENT) {
        timeline_add(drain->engine, sample);
        return;
    }
    sums_add(&service->flows[kind], sample);
    taps_offer(drain->engine, service, kind, sample);
    if ((kind == PROFILE_ALLOC || kind == PROFILE_CONTENTION) && drain->engine->scrape) {
        /* Without labels, or the totals would grow with every process that ever ran. */
        struct sample unlabelled = *sample;
        unlabelled.labels = &(struct sample_labels){};
        sums_add(&service->totals[kind], &unlabelled);
    }
}

static void note_period(struct service *service, enum profile_kind kind, uint64_t rate)
{
    if (rate && rate <= NS_PER_SECOND)
        service->periods[kind] = (int64_t)(NS_PER_SECOND / rate);
}

static void note_settings(struct service *service, const struct region_header *header)
{
    note_period(service, PROFILE_CPU, header->cpu_rate);
    note_period(service, PROFILE_WALL, header->wall_rate);
    int64_t interval = (int64_t)header->heap_interval;
    for (enum profile_kind kind = PROFILE_ALLOC; interval > 0 && kind <= PROFILE_KILLED; kind++)
        service->periods[kind] = interval;
    service->duty = control_duty(header);
    service->has_paused |= header->paused_ns || header->paused_at_ns;
}

/* The region records what was taken, so that no later engine takes it again. */
static void take_pauses(struct client *client)
{
    struct region_header *header = client_header(client);
    uint64_t total_ns = control_paused_ns(header, clock_ns(CLOCK_REALTIME));
    uint64_t taken_ns = header->drained_pause_ns;
    if (total_ns > taken_ns) {
        client->paused_ns += total_ns - taken_ns;
        header->drained_pause_ns = total_ns;
    }
}

void window_note_pauses(struct client *client)
{
    uint64_t new_ns = client->paused_ns;
    client->paused_ns = 0;
    /* One that ends while paused says nothing of the rest of the window. */
    bool has_say = client->fate == CLIENT_ALIVE || !client_header(client)->paused_at_ns ||
                   client->wants_last_heap;
    if (has_say && new_ns < client->service->paused_ns)
        client->service->paused_ns = new_ns;
}

void window_take_startup(struct engine *engine, struct client *client, uint64_t accounted_ns)
{
    struct drain drain = {engine, client->service};
    reader_take_startup(&client->reader, accounted_ns, (struct reader_sink){take_sample, &drain});
}

void window_take_exits(struct engine *engine, struct client *parent)
{
    struct drain drain = {engine, parent->service};
    exits_take(engine->exits, parent, (struct reader_sink){take_sample, &drain});
}

uint64_t window_drain(struct engine *engine, struct client *client, bool asks_kernel)
{
    struct drain drain = {engine, client->service};
    struct client_usage usage = client_usage(client, asks_kernel);
    notices_collect(engine, client);
    window_take_exits(engine, client);
    reader_take_flows(&client->reader, usage.clock, (struct reader_sink){take_sample, &drain});
    take_pauses(client);
    note_settings(client->service, client_header(client));
    return usage.resident_bytes;
}

void window_note_peak(struct client *client)
{
    struct service *service = client->service;
    uint64_t peak_bytes = client_header(client)->peak_bytes;
    if (peak_bytes <= service->peak_bytes)
        return;
    service->peak_bytes = peak_bytes;
    sums_clear(&service->peak);
    reader_add_level(&client->reader, READER_AT_PEAK, ALL_GENERATIONS, &service->peak);
}

/* NULL if the profile is lost. */
static struct job *begin_job(struct engine *engine, struct service *service, enum profile_kind kind,
                             struct sums *sums)
{
    engine->counts.region[COUNTER_LOST_SAMPLES] += sums->folded_samples;
    bool has_room = builder_backlog_bytes(engine->builder) <
                    MAX_WINDOWS_OF_BACKLOG * PROFILE_KIND_COUNT * engine->max_sums_memory;
    struct job *job = has_room ? job_create(JOB_EXPORT, kind, sums, service->series) : nullptr;
    if (!job) {
        sums_clear(sums);
        engine->counts.profiles_lost++;
        notices_say_once(engine, "out of memory for a %s profile", profile_kind_info(kind)->name);
        return nullptr;
    }
    job->owner = service;
    if (profile_kind_info(kind)->is_snapshot && (service->has_paused || service->duty.begins_ns))
        job_comment(
            job, "partial: it has only the blocks that were allocated while samples were recorded");
    job->timing = (struct profile_timing){.time_ns = (int64_t)clock_ns(CLOCK_REALTIME),
                                          .period = service->periods[kind]};
    for (enum region_notice notice = 0; notice < NOTICE_COUNT; notice++) {
        if (service->notices >> notice & 1)
            job_comment(job, "a process has a notice: %s", notices_text(notice));
    }
    return job;
}

static void submit(struct engine *engine, struct job *job)
{
    if (job) {
        ((struct service *)job->owner)->jobs_under_way++;
        engine->has_unflushed_jobs = true;
        builder_submit(engine->builder, job);
    }
}

void window_job_done(struct engine *engine, struct job *job)
{
    struct service *service = job->owner;
    service->jobs_under_way--;
    /* Corrections can cancel all of a window's samples, and then it has no file. */
    if (!job->error && job->profile && !profile_sample_count(job->profile))
        service->lulls[job->kind] = lull_join(job->lull, service->lulls[job->kind]);
    engine->counts.profiles_lost += job->error != 0;
    job_destroy(job);
}

void window_export_killed(struct engine *engine, struct client *client)
{
    struct sums sums = engine_new_sums(engine);
    reader_add_level(&client->reader, READER_LIVE, ALL_GENERATIONS, &sums);
    if (sums_count(&sums))
        submit(engine, begin_job(engine, client->service, PROFILE_KILLED, &sums));
    sums_clear(&sums);
}

static bool is_in_heap(const struct client *client)
{
    const struct region_header *header = client_header(client);
    bool is_running = client->fate == CLIENT_ALIVE && header->state <= REGION_EXECUTING;
    return (is_running || client->wants_last_heap) && header->heap_interval &&
           (!(header->notices & 1U << NOTICE_ALLOCATOR_HIDDEN) ||
            header->abilities & REGION_REPORTS_BLOCKS);
}

/* A block counts once, in the process that allocated it. When that process is gone, its nearest
 * and then youngest descendant has the best copy, and adopts it. */
static void choose_generations(struct service *service)
{
    struct intern counted = {};
    struct client *client;
    uint32_t index;
    TAILQ_FOREACH (client, &service->clients, link) {
        client->generations = is_in_heap(client);
        if (client->generations)
            intern_add(&counted, &client->id, sizeof client->id, &index);
    }
    for (int place = 0; place < REGION_LINEAGE; place++) {
        TAILQ_FOREACH_REVERSE (client, &service->clients, client_list, link) {
            const uint64_t *ancestor = &client->reader.lineage[place];
            if (client->generations && *ancestor &&
                intern_add(&counted, ancestor, sizeof *ancestor, &index) > 0)
                client->generations |= 2U << place;
        }
    }
    intern_clear(&counted);
}

bool window_add_heap(struct service *service, struct sums *sums)
{
    choose_generations(service);
    bool has_heap = false;
    struct client *client;
    TAILQ_FOREACH (client, &service->clients, link) {
        if (client->generations)
            reader_add_level(&client->reader, READER_LIVE, client->generations, sums);
        has_heap |= client->generations != 0;
    }
    return has_heap;
}

bool window_is_due(const struct engine *engine, const struct service *service, uint64_t now_ns)
{
    /* While the last window is still being named, this one grows longer instead of queueing. */
    size_t memory = 0;
    for (int kind = 0; kind < PROFILE_KIND_COUNT; kind++)
        memory += sums_memory(&service->flows[kind]);
    return !service->jobs_under_way &&
           (now_ns >= service->closes_ns || memory > engine->max_sums_memory / 2);
}

static void tell_of_lull(struct job *job, const struct service *service, enum profile_kind kind)
{
    if (!service->lulls[kind].recorded_ns)
        return;
    char comment[LULL_COMMENT_SIZE];
    lull_format(service->lulls[kind], kind, comment);
    job_comment(job, "%s", comment);
}

/* A flow's duration is the time in which samples were recorded, so that rates come out right. */
static void export_flow(struct engine *engine, struct service *service, enum profile_kind kind,
                        uint64_t window_ns, uint64_t covered_ns)
{
    struct sums *sums = &service->flows[kind];
    struct lull window = {(int64_t)service->began_at_ns,
                          (int64_t)(service->began_at_ns + window_ns), (int64_t)covered_ns};
    if (!sums_count(sums)) {
        if (!TAILQ_EMPTY(&service->clients))
            service->lulls[kind] = lull_join(service->lulls[kind], window);
        return;
    }
    struct job *job = begin_job(engine, service, kind, sums);
    if (!job)
        return;
    /* A sample taken at the very end of a stretch can arrive in a window that covers nothing. */
    job->timing.time_ns = (int64_t)(covered_ns ? duty_next(service->duty, service->began_at_ns)
                                               : service->began_at_ns);
    job->timing.duration_ns = (int64_t)(covered_ns ? covered_ns : window_ns);
    if (covered_ns < window_ns)
        job_comment(job, "recorded for %" PRIu64 " of the %" PRIu64 " ns from %" PRIu64, covered_ns,
                    window_ns, service->began_at_ns);
    tell_of_lull(job, service, kind);
    job->lull = lull_join(service->lulls[kind], window);
    service->lulls[kind] = (struct lull){};
    service->has_exported[kind] = true;
    submit(engine, job);
}

static void export_heap(struct engine *engine, struct service *service, uint64_t resident_bytes)
{
    struct sums sums = engine_new_sums(engine);
    bool has_begun = clock_ns(CLOCK_REALTIME) >= service->duty.begins_ns;
    struct job *job = has_begun && window_add_heap(service, &sums)
                          ? begin_job(engine, service, PROFILE_HEAP, &sums)
                          : nullptr;
    struct client *client;
    TAILQ_FOREACH (client, &service->clients, link) {
        uint64_t highest_bytes = client_header(client)->resident_bytes;
        if (job && client->wants_last_heap && highest_bytes)
            job_comment(job, "max_resident_bytes=%" PRIu64, highest_bytes);
        client->has_last_heap |= client->wants_last_heap;
        client->wants_last_heap = false;
    }
    if (job && resident_bytes)
        job_comment(job, "resident_bytes=%" PRIu64, resident_bytes);
    for (enum profile_kind kind = 0; job && kind < PROFILE_KIND_COUNT; kind++) {
        if (service->has_exported[kind])
            tell_of_lull(job, service, kind);
    }
    submit(engine, job);
}

void window_close(struct engine *engine, struct service *service)
{
    uint64_t resident_bytes = 0;
    struct client *client;
    TAILQ_FOREACH (client, &service->clients, link) {
        uint64_t resident = window_drain(engine, client, true);
        resident_bytes += is_in_heap(client) ? resident : 0;
        window_note_peak(client);
        window_note_pauses(client);
    }
    uint64_t duration_ns = clock_ns(CLOCK_MONOTONIC) - service->began_ns;
    uint64_t covered_ns =
        duty_time(service->duty, service->began_at_ns, service->began_at_ns + duration_ns);
    if (service->paused_ns != UINT64_MAX)
        covered_ns -= service->paused_ns < covered_ns ? service->paused_ns : covered_ns;
    for (enum profile_kind kind = 0; kind < PROFILE_KIND_COUNT; kind++)
        export_flow(engine, service, kind, duration_ns, covered_ns);
    export_heap(engine, service, resident_bytes);
    if (sums_count(&service->peak))
        submit(engine, begin_job(engine, service, PROFILE_PEAK, &service->peak));

    service->has_closed_window = true;
    uint64_t ended_ns = service->began_ns + duration_ns;
    service_open_window(engine, service);
    /* The next window begins where this one ended, not where the work on it did. */
    service->began_at_ns -= service->began_ns - ended_ns;
    service->began_ns = ended_ns;
}

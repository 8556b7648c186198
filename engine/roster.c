#include "engine/roster.h"

#include <errno.h>
#include <search.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/array.h"
#include "engine/crash_report.h"
#include "engine/flush.h"
#include "engine/notices.h"
#include "engine/service.h"
#include "engine/window.h"

enum {
    MAX_MESSAGES_IN_A_ROW = 1024,
    MAX_FILE_REQUESTS = 3,
};

/* With no pidfd to say that it has died, a process that called exec is awaited for this long. */
static constexpr uint64_t EXEC_PATIENCE_NS = 5 * NS_PER_SECOND;

static int compare_processes(const void *left, const void *right)
{
    return memcmp(&((const struct client *)left)->process, &((const struct client *)right)->process,
                  sizeof(struct client_process));
}

static struct client *find_by_id(struct engine *engine, uint64_t id)
{
    struct client **found = tfind(&id, &engine->clients_by_id, array_compare_words);
    return found ? *found : nullptr;
}

static struct client *find_same_process(struct engine *engine, const struct client *client)
{
    struct client **found = tfind(client, &engine->clients_by_process, compare_processes);
    return found ? *found : nullptr;
}

static void leave_service(struct engine *engine, struct client *client)
{
    TAILQ_REMOVE(&client->service->clients, client, link);
    client->service->empty_since_ns = clock_ns(CLOCK_MONOTONIC);
    client->service = nullptr;
    tdelete(client, &engine->clients_by_id, array_compare_words);
    client_close_region(client);
}

static void stop_watching(const struct engine *engine, const struct client *client)
{
    if (client->pidfd >= 0)
        epoll_ctl(engine->deaths, EPOLL_CTL_DEL, client->pidfd, nullptr);
}

static void forget(struct engine *engine, struct client *client)
{
    engine->counts.processes_live -= client->fate == CLIENT_ALIVE;
    if (client->service)
        leave_service(engine, client);
    else
        TAILQ_REMOVE(&engine->replaced, client, link);
    if (find_same_process(engine, client) == client)
        tdelete(client, &engine->clients_by_process, compare_processes);
    stop_watching(engine, client);
    client_destroy(client);
    if (!--engine->client_count)
        engine->deserted_since_ns = clock_ns(CLOCK_MONOTONIC);
}

static bool is_first(const struct engine *engine, const struct client *client)
{
    return engine->first_pid && !engine->first_has_ended &&
           client->process.pid == engine->first_pid;
}

static void take_killed(struct engine *engine, struct client *client)
{
    engine->counts.processes_killed++;
    window_export_killed(engine, client);
}

static void take_last_samples(struct engine *engine, struct client *client, enum client_fate fate)
{
    engine->counts.processes_live--;
    client->fate = fate;
    if (fate == CLIENT_CLAIMED)
        return;
    window_drain(engine, client, false);
    window_note_peak(client);
    crash_report_begin(engine, client);
    /* The first process is read again when its window closes. */
    if (!is_first(engine, client) || fate == CLIENT_REPLACED)
        window_note_pauses(client);
    client->accounted_cpu_ns = client_header(client)->accounted_cpu_ns;
    client->ended_at_ns = clock_ns(CLOCK_MONOTONIC);
    exits_note(engine->exits, client);
}

/* Returns whether the client is still running. Otherwise it may have been freed. */
static bool look(struct engine *engine, struct client *client)
{
    if (client->fate != CLIENT_ALIVE)
        return false;
    enum client_fate fate = client_look(client, engine->id);
    if (fate == CLIENT_ALIVE)
        return true;
    /* Its last files may still be in the socket. */
    if (!client->is_ending && reader_refresh_modules(&client->reader)) {
        client->is_ending = true;
        engine->next_beat_ns = 0;
        return false;
    }
    take_last_samples(engine, client, fate);
    if (fate == CLIENT_REPLACED) {
        leave_service(engine, client);
        client->is_ending = false;
        TAILQ_INSERT_TAIL(&engine->replaced, client, link);
    } else if (fate != CLIENT_CLAIMED && is_first(engine, client)) {
        stop_watching(engine, client);
    } else {
        if (fate == CLIENT_KILLED)
            take_killed(engine, client);
        forget(engine, client);
    }
    return false;
}

void roster_flush_done(struct engine *engine, struct job *job)
{
    struct client *client = find_by_id(engine, job->requester);
    if (client && flush_end(client, job))
        engine->next_beat_ns = 0;
    job_destroy(job);
}

static void serve(struct engine *engine, struct client *client)
{
    struct region_header *header = client_header(client);
    header->engine_id = engine->id;
    header->heartbeat_seconds = clock_ns(CLOCK_REALTIME) / NS_PER_SECOND;
    if (engine->home == TREE_HOME_SIDECAR && !(header->pinned & REGION_PINS_CPU_RATE))
        header->cpu_rate = engine->config->cpu.rate;
    if (engine->home == TREE_HOME_SIDECAR && !(header->pinned & REGION_PINS_HEAP_INTERVAL))
        header->heap_interval = engine->config->heap.interval;
    if (engine->home == TREE_HOME_SIDECAR && !(header->pinned & REGION_PINS_DUTY))
        control_set_duty(header, engine->duty);
    header->wants_timeline = engine->config->timeline.file != nullptr;
    if (header->crash.is_fatal)
        crash_report_begin(engine, client);
    /* Now, while whoever started the program is still looking at its output. */
    if (flush_begin(engine, client) && client->has_last_heap &&
        (is_first(engine, client) || engine->home == TREE_HOME_EMBEDDED))
        notices_say_if_silent(engine);
}

/* Ends the program that this process ran before, and returns how much of the process's CPU clock
 * that has accounted for. */
static uint64_t succeed(struct engine *engine, const struct client *client)
{
    struct client *earlier = find_same_process(engine, client);
    if (!earlier || !client_header(client)->follows_exec)
        return 0;
    if (earlier->fate == CLIENT_ALIVE) {
        /* Without a pid of ours to compare, it may be a namesake in another namespace. */
        bool is_executing = client_header(earlier)->state == REGION_EXECUTING;
        if ((client_is_dead(earlier) && !is_executing) ||
            (!client->process.pid && client_holds_region(earlier)))
            return 0;
        take_last_samples(engine, earlier, CLIENT_REPLACED);
    }
    if (earlier->fate != CLIENT_REPLACED)
        return 0;
    uint64_t accounted_ns = earlier->accounted_cpu_ns;
    engine->counts.processes_seen--;
    forget(engine, earlier);
    return accounted_ns;
}

static int enrol(struct engine *engine, struct client *client, const char *series)
{
    client->service = service_find(engine, series, client_header(client)->drained_at_ns);
    if (!client->service || !tsearch(client, &engine->clients_by_id, array_compare_words))
        return -ENOMEM;
    TAILQ_INSERT_TAIL(&client->service->clients, client, link);
    engine->client_count++;
    engine->counts.processes_seen++;
    engine->counts.processes_live++;

    window_take_startup(engine, client, succeed(engine, client));
    struct client **slot = tsearch(client, &engine->clients_by_process, compare_processes);
    if (slot)
        *slot = client;
    if (client->pidfd >= 0)
        epoll_ctl(engine->deaths, EPOLL_CTL_ADD, client->pidfd,
                  &(struct epoll_event){.events = EPOLLIN | EPOLLONESHOT, .data.ptr = client});
    return 0;
}

static struct client *admit(struct engine *engine, struct registration *registration)
{
    /* A sidecar's clients have file systems of their own, whoever they run as. */
    bool paths_are_trusted =
        engine->home != TREE_HOME_SIDECAR && registration->peer.uid == geteuid();
    struct client *client = nullptr;
    int err = engine->client_count < engine->max_clients
                  ? client_open(registration, engine->catalog, paths_are_trusted, &client)
                  : -EUSERS;
    if (!err && (err = enrol(engine, client, registration->series)))
        client_destroy(client);
    if (!err)
        return client;

    engine->counts.processes_refused++;
    if (err == -EUSERS)
        notices_say_once(engine,
                         "not following more than %zu processes; see agent.max_clients and "
                         "`ulimit -n`",
                         engine->max_clients);
    else
        notices_say_once(engine, "cannot follow a process: %s",
                         err == -EPROTO ? "it sent no sound region" : strerror(-err));
    return nullptr;
}

static const char *failure_text(int error_number)
{
    if (error_number == EBADF)
        return "it has closed the descriptor of its region";
    if (error_number == ENOEXEC)
        return "it does not use the C library, like Go without cgo";
    if (error_number == EMEDIUMTYPE)
        return "it is built with a sanitizer";
    if (error_number == ETOOMANYREFS)
        return "too many others were waiting for the agent; see `ulimit -n`";
    return strerror(error_number);
}

static void take_message(struct engine *engine, struct registration *registration)
{
    if (registration->message.failure) {
        engine->counts.processes_refused++;
        notices_say_once(engine, "a process could not register and is not profiled: %s",
                         failure_text(registration->message.failure));
    }
    for (; registration->file_count; registration->file_count--) {
        if (!catalog_add_file(engine->catalog, registration->files[registration->file_count - 1]))
            notices_say_once(engine, "too many module files; some frames will have no names");
    }

    struct client *client = find_by_id(engine, registration->message.region_id);
    /* It has moved its region to a new file, or started again as another service. */
    if (client && registration->region >= 0 && client->fate == CLIENT_ALIVE &&
        client->process.pid == registration->peer.pid &&
        (client_header(client)->engine_id == UINT64_MAX ||
         strcmp(client->service->series, registration->series) != 0)) {
        engine->counts.processes_seen--;
        forget(engine, client);
        client = nullptr;
    }
    bool is_new = !client && registration->region >= 0;
    if (is_new)
        client = admit(engine, registration);
    if (!client || client->fate != CLIENT_ALIVE)
        return;
    reader_refresh_modules(&client->reader);
    uint64_t owner = client_header(client)->engine_id;
    if (is_new || !owner || owner == engine->id)
        serve(engine, client);
    engine->has_new_client |= is_new;
}

void roster_take_messages(struct engine *engine)
{
    struct registration registration;
    for (int taken = 0; taken < MAX_MESSAGES_IN_A_ROW && intake_next(engine->intake, &registration);
         taken++) {
        take_message(engine, &registration);
        intake_finish(&registration);
    }
}

void roster_take_deaths(struct engine *engine)
{
    struct epoll_event event;
    while (epoll_wait(engine->deaths, &event, 1, 0) > 0) {
        struct client *client = event.data.ptr;
        /* One that called exec is left to the beats, which first read its successor's message. */
        if (client->service)
            look(engine, client);
    }
}

static bool has_many_new_samples(const struct client *client)
{
    const struct region_header *header = client_header(client);
    uint64_t new_samples = 0;
    for (int counter = COUNTER_CPU_SAMPLES; counter <= COUNTER_CONTENTION_SAMPLES; counter++)
        new_samples += header->counters[counter] - client->counted[counter];
    return new_samples > client->reader.region.geometry.entries / 32;
}

static bool visit(struct engine *engine, struct client *client)
{
    if (!look(engine, client))
        return false;
    serve(engine, client);
    window_take_exits(engine, client);
    if (!reader_refresh_modules(&client->reader)) {
        client->file_requests = 0;
    } else if (client->file_requests < MAX_FILE_REQUESTS) {
        client->file_requests++;
        client_header(client)->files_wanted++;
    }

    bool is_fast = has_many_new_samples(client);
    if ((is_fast && reader_is_crowded(&client->reader)) || client_header(client)->waiting_events)
        window_drain(engine, client, false);
    else
        notices_collect(engine, client);
    return is_fast;
}

static void say_if_first_was_lost(struct engine *engine, const struct client *replaced)
{
    if (is_first(engine, replaced))
        notices_say_once(engine,
                         "%s has called exec, and the new program is not profiled: it is static or "
                         "setuid, or LD_PRELOAD was taken out of its environment",
                         replaced->reader.labels.program);
}

static void forget_replaced(struct engine *engine)
{
    uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    for (struct client *client = TAILQ_FIRST(&engine->replaced), *following; client;
         client = following) {
        following = TAILQ_NEXT(client, link);
        /* Seen dead at the beat before, so its successor's message has been read since. */
        bool was_dead = client->is_ending;
        bool is_overdue = now_ns - client->ended_at_ns > EXEC_PATIENCE_NS;
        client->is_ending = client->pidfd >= 0 ? client_is_dead(client) : is_overdue;
        if (was_dead || is_overdue)
            say_if_first_was_lost(engine, client);
        if (was_dead)
            forget(engine, client);
    }
}

bool roster_beat(struct engine *engine)
{
    bool is_fast = false;
    roster_take_messages(engine);
    forget_replaced(engine);
    struct service *service;
    TAILQ_FOREACH (service, &engine->services, link) {
        for (struct client *client = TAILQ_FIRST(&service->clients), *following; client;
             client = following) {
            following = TAILQ_NEXT(client, link);
            is_fast |= visit(engine, client);
        }
    }
    return is_fast;
}

void roster_end_first(struct engine *engine, bool has_exited)
{
    struct client *client;
    TAILQ_FOREACH (client, &engine->replaced, link)
        say_if_first_was_lost(engine, client);
    struct service *service;
    TAILQ_FOREACH (service, &engine->services, link) {
        struct client *first = nullptr;
        TAILQ_FOREACH (client, &service->clients, link)
            first = is_first(engine, client) ? client : first;
        /* A child made by a raw clone may be keeping its lock. */
        if (first && first->fate == CLIENT_ALIVE)
            take_last_samples(engine, first,
                              client_header(first)->state == REGION_RUNNING ? CLIENT_KILLED
                                                                            : CLIENT_EXITED);
        if (first && first->fate == CLIENT_KILLED && !has_exited)
            take_killed(engine, first);
        if (first)
            first->wants_last_heap = client_header(first)->state != REGION_STOPPED;
        if (!first || !first->has_last_heap)
            window_close(engine, service);
        if (first)
            forget(engine, first);
    }
    engine->first_has_ended = true;
}

void roster_clear(struct engine *engine)
{
    struct service *service;
    TAILQ_FOREACH (service, &engine->services, link) {
        while (!TAILQ_EMPTY(&service->clients)) {
            struct client *client = TAILQ_FIRST(&service->clients);
            /* So that it looks for the next engine at once. */
            if (client_header(client)->engine_id == engine->id)
                client_header(client)->heartbeat_seconds = 0;
            forget(engine, client);
        }
    }
    while (!TAILQ_EMPTY(&engine->replaced))
        forget(engine, TAILQ_FIRST(&engine->replaced));
}

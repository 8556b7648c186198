#include "engine/flush.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "engine/window.h"

static void wake_waiters(_Atomic uint32_t *word, uint32_t value)
{
    *word = value;
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
}

bool flush_begin(struct engine *engine, struct client *client)
{
    struct region_header *header = client_header(client);
    uint32_t request = header->flushes_requested;
    if (request == header->flushes_done)
        return false;
    /* Also for one that has to wait its turn, which would otherwise take us for stopped. */
    wake_waiters(&header->flushes_begun, request);
    struct job *job =
        client->is_flushing ? nullptr : job_create(JOB_FLUSH, PROFILE_CPU, nullptr, nullptr);
    if (!job)
        return false;
    job->requester = client->id;
    client->is_flushing = true;
    client->flush_request = request;
    client->has_last_heap = false;
    client->wants_last_heap = header->state == REGION_EXITED || header->state == REGION_STOPPING;
    window_close(engine, client->service);
    timeline_export(engine);
    engine->has_unflushed_jobs = false;
    builder_submit(engine->builder, job);
    return true;
}

bool flush_end(struct client *client, const struct job *job)
{
    if (!client->is_flushing)
        return false;
    struct region_header *header = client_header(client);
    client->is_flushing = false;
    header->flush_delivered = job->is_delivered;
    wake_waiters(&header->flushes_done, client->flush_request);
    return header->flushes_requested != client->flush_request;
}

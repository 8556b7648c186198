#include "engine/builder.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/log.h"
#include "collector/protocol/tree.h"
#include "engine/crash_report.h"

enum {
    STACK_SIZE = 8 << 20
};

STAILQ_HEAD(job_queue, job);

struct builder {
    const struct builder_tools *tools;
    int wake;
    pthread_t thread;
    size_t job_count, backlog_bytes; /* The loop's alone. */

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct job_queue waiting, finished;
    bool is_stopping;
};

static void add_label(struct config_map *labels, char *key, char *value)
{
    for (size_t index = 0; index < labels->count; index++) {
        if (!strcmp(labels->pairs[index].key, key))
            return;
    }
    if (labels->count < CONFIG_MAX_LABELS)
        labels->pairs[labels->count++] = (struct config_pair){key, value};
}

static void export(const struct builder_tools *tools, struct job *job)
{
    if (!profile_sample_count(job->profile) && !profile_kind_info(job->kind)->is_snapshot)
        return;
    struct config_pair pairs[CONFIG_MAX_LABELS];
    char *items = job->series;
    struct exporter_series series = {.service = tree_next_item(&items), .labels.pairs = pairs};
    for (char *key, *value; (key = tree_next_item(&items)) && (value = tree_next_item(&items));)
        add_label(&series.labels, key, value);
    for (size_t index = 0; index < tools->labels.count; index++)
        add_label(&series.labels, tools->labels.pairs[index].key, tools->labels.pairs[index].value);
    exporter_submit(tools->exporter, &series, job->kind, job->profile);
    job->profile = nullptr;
}

static void do_job(const struct builder_tools *tools, struct job *job)
{
    if (job->purpose == JOB_FLUSH) {
        job->is_delivered = exporter_flush(tools->exporter, BUILDER_FLUSH_NS);
        return;
    }
    job->error = job_make_profile(job, tools->symbols, tools->max_jit_memory);
    if (job->error && job->path)
        log_message("cannot write the timeline to %s: %s", job->path, strerror(-job->error));
    else if (job->error)
        log_message("cannot make a %s profile: %s", profile_kind_info(job->kind)->name,
                    strerror(-job->error));
    else if (job->purpose == JOB_EXPORT)
        export(tools, job);
    else if (job->purpose == JOB_CRASH)
        crash_report_print(job);
}

static void *run(void *context)
{
    struct builder *builder = context;
    pthread_mutex_lock(&builder->lock);
    while (!builder->is_stopping) {
        struct job *job = STAILQ_FIRST(&builder->waiting);
        if (!job) {
            pthread_cond_wait(&builder->changed, &builder->lock);
            continue;
        }
        STAILQ_REMOVE_HEAD(&builder->waiting, link);
        pthread_mutex_unlock(&builder->lock);
        do_job(builder->tools, job);
        pthread_mutex_lock(&builder->lock);
        STAILQ_INSERT_TAIL(&builder->finished, job, link);
        pthread_cond_broadcast(&builder->changed);
        eventfd_write(builder->wake, 1);
    }
    pthread_mutex_unlock(&builder->lock);
    return nullptr;
}

int builder_start(const struct builder_tools *tools, int wake, struct builder **out)
{
    struct builder *builder = malloc(sizeof *builder);
    if (!builder)
        return -ENOMEM;
    *builder = (struct builder){.tools = tools,
                                .wake = wake,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .changed = PTHREAD_COND_INITIALIZER};
    STAILQ_INIT(&builder->waiting);
    STAILQ_INIT(&builder->finished);
    /* The host may have made the default small, and demanglers recurse. */
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    int err = -pthread_create(&builder->thread, &attributes, run, builder);
    pthread_attr_destroy(&attributes);
    if (err)
        free(builder);
    else
        *out = builder;
    return err;
}

void builder_stop(struct builder *builder)
{
    if (!builder)
        return;
    pthread_mutex_lock(&builder->lock);
    builder->is_stopping = true;
    pthread_cond_broadcast(&builder->changed);
    pthread_mutex_unlock(&builder->lock);
    pthread_join(builder->thread, nullptr);
    free(builder);
}

static size_t memory_of(const struct job *job)
{
    return sizeof *job + sums_memory(&job->sums);
}

void builder_submit(struct builder *builder, struct job *job)
{
    builder->job_count++;
    builder->backlog_bytes += memory_of(job);
    pthread_mutex_lock(&builder->lock);
    STAILQ_INSERT_TAIL(&builder->waiting, job, link);
    pthread_cond_broadcast(&builder->changed);
    pthread_mutex_unlock(&builder->lock);
}

struct job *builder_take_finished(struct builder *builder, bool waits)
{
    if (!builder->job_count)
        return nullptr;
    pthread_mutex_lock(&builder->lock);
    while (waits && STAILQ_EMPTY(&builder->finished))
        pthread_cond_wait(&builder->changed, &builder->lock);
    struct job *job = STAILQ_FIRST(&builder->finished);
    if (job) {
        STAILQ_REMOVE_HEAD(&builder->finished, link);
        builder->job_count--;
        builder->backlog_bytes -= memory_of(job);
    }
    pthread_mutex_unlock(&builder->lock);
    return job;
}

bool builder_is_idle(const struct builder *builder)
{
    return !builder->job_count;
}

size_t builder_backlog_bytes(const struct builder *builder)
{
    return builder->backlog_bytes;
}

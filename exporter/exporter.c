#include "exporter/exporter.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/random.h"
#include "config/text.h"
#include "exporter/destination.h"
#include "exporter/file_sink.h"
#include "exporter/hash.h"
#include "exporter/profile_name.h"
#include "exporter/records.h"
#include "exporter/report.h"
#include "exporter/server_sink.h"

#define INSTANCE_LABEL "instance"
/* The part of a stop's time that is kept for leaving the network and closing the spool. */
static constexpr uint64_t MAX_STOP_RESERVE_NS = 100 * NS_PER_MS;

enum {
    MAX_DESTINATIONS = 1 + SERVER_SINK_MAX
};

struct exporter {
    struct destination *destinations[MAX_DESTINATIONS];
    struct report_source sources[MAX_DESTINATIONS];
    size_t count;
    struct sink *files; /* NULL without `output.dir`. */
    uint32_t run;
    char instance[HOST_NAME_MAX + sizeof "-01234567"];

    pthread_mutex_t lock; /* Keeps each series in order, in time and in the queues. */
    uint64_t serial;
    struct records last_times;
};

/* Takes `sink` and `spool`. */
static int add_destination(struct exporter *exporter, const struct config *config,
                           struct sink *sink, struct spool *spool)
{
    struct destination_options options = {sink, spool, config->queue.max_size,
                                          config->queue.max_backoff_ns};
    struct destination **destination = &exporter->destinations[exporter->count];
    int err = destination_start(&options, destination);
    if (!err)
        exporter->sources[exporter->count++] =
            (struct report_source){sink, spool, destination_tally(*destination)};
    return err;
}

static int add_servers(struct exporter *exporter, const struct config *config)
{
    struct sink *sinks[SERVER_SINK_MAX];
    int count = server_sinks_create(config, sinks), err = count < 0 ? count : 0;
    for (int index = 0; index < count; index++) {
        struct spool_options options = {.root = config->spool.dir,
                                        .server_id = sinks[index]->id,
                                        .account = server_sink_account(sinks[index]),
                                        .max_size = config->spool.max_size / count,
                                        .run = exporter->run};
        struct spool *spool = nullptr;
        if (!err && options.root && options.max_size)
            err = spool_create(&options, &spool);
        if (err)
            sinks[index]->destroy(sinks[index]);
        else
            err = add_destination(exporter, config, sinks[index], spool);
    }
    return err;
}

static int add_destinations(struct exporter *exporter, const struct config *config)
{
    exporter->run = (uint32_t)random_seed();
    struct utsname machine = {};
    uname(&machine);
    text_add(&(struct text){.data = exporter->instance, .size = sizeof exporter->instance},
             "%s-" PROFILE_NAME_RUN, machine.nodename, exporter->run);

    int err = config->output.dir ? file_sink_create(config, exporter->run, &exporter->files) : 0;
    if (exporter->files)
        err = add_destination(exporter, config, exporter->files, nullptr);
    return err ? err : add_servers(exporter, config);
}

int exporter_prepare(const struct config *config)
{
    int err = config->output.dir ? file_sink_prepare(config) : 0;
    if (err)
        log_message("cannot write profiles to %s: %s", config->output.dir, text_of_error(err));
    return err;
}

int exporter_start(const struct config *config, struct exporter **out)
{
    int err = exporter_prepare(config);
    if (err)
        return err;
    struct exporter *exporter = malloc(sizeof *exporter);
    if (exporter)
        *exporter = (struct exporter){.lock = PTHREAD_MUTEX_INITIALIZER};
    err = exporter ? add_destinations(exporter, config) : -ENOMEM;
    if (err) {
        log_message("cannot start the exporter: %s", text_of_error(err));
        exporter_stop(exporter, 0);
        return err;
    }
    *out = exporter;
    return 0;
}

static void add_string(struct text *text, const char *string)
{
    text_add(text, "%s", string);
    text->length++; /* Keeps its NUL. */
}

static void add_series(struct text *text, const struct exporter_series *series,
                       const char *instance)
{
    for (size_t index = 0; index < series->labels.count; index++) {
        const struct config_pair *label = &series->labels.pairs[index];
        if (!strcmp(label->key, INSTANCE_LABEL) && *label->value)
            instance = label->value;
    }
    add_string(text, series->service);
    /* First, so that no number of other labels can crowd it out. */
    add_string(text, INSTANCE_LABEL);
    add_string(text, instance);
    for (size_t index = 0; index < series->labels.count; index++) {
        add_string(text, series->labels.pairs[index].key);
        add_string(text, series->labels.pairs[index].value);
    }
}

/* Pyroscope keeps only one profile per series and millisecond. A clock that was set further back
 * than a second is believed. */
static void keep_times_apart(struct exporter *exporter, uint64_t series, struct profile *profile)
{
    struct profile_timing timing = profile_timing(profile);
    if (timing.time_ns <= 0)
        timing.time_ns = (int64_t)clock_ns(CLOCK_REALTIME);
    int64_t *last_ns = records_get(&exporter->last_times, series, sizeof *last_ns);
    if (last_ns) {
        int64_t earliest_ns = *last_ns + (int64_t)NS_PER_MS;
        if (timing.time_ns < earliest_ns && earliest_ns - timing.time_ns < (int64_t)NS_PER_SECOND)
            timing.time_ns = earliest_ns;
        *last_ns = timing.time_ns;
    }
    profile_set_timing(profile, timing);
}

/* Leaves *parcel alone without memory. */
static void pack(struct exporter *exporter, const struct exporter_series *series,
                 struct profile *profile, struct parcel_summary *summary, struct bytes *parcel)
{
    struct text measure = {};
    add_series(&measure, series, exporter->instance);
    struct text text = {.data = calloc(measure.length, 1), .size = measure.length};
    if (!text.data)
        return;
    add_series(&text, series, exporter->instance);
    uint64_t identity =
        hash_bytes((uint64_t)exporter->run << 8 | summary->kind, text.data, text.size);
    keep_times_apart(exporter, identity, profile);

    struct profile_timing timing = profile_timing(profile);
    summary->stream = hash_bytes(identity, &timing.period, sizeof timing.period);
    summary->first_serial = summary->last_serial = ++exporter->serial;
    summary->time_ns = timing.time_ns;
    summary->duration_ns = timing.duration_ns;
    /* With files alone there is no spool, and a profile need not be compressed twice. */
    bool is_for_files_alone = exporter->files && exporter->count == 1;
    parcel_pack(summary->kind, (struct bytes){(uint8_t *)text.data, text.size}, profile,
                is_for_files_alone ? file_sink_format(exporter->files) : COMPRESS_ZSTD, parcel);
    free(text.data);
}

/* Without memory a comment is left out, which beats losing the profile. */
static void comment_on_labels(const struct config_map *labels, struct profile *profile)
{
    for (size_t index = 0; index < labels->count; index++) {
        const struct config_pair *label = &labels->pairs[index];
        char *comment = text_format(EXPORTER_LABEL_MARK "%s=%s", label->key, label->value);
        if (comment)
            profile_add_comment(profile, comment);
        free(comment);
    }
}

void exporter_submit(struct exporter *exporter, const struct exporter_series *series,
                     enum profile_kind kind, struct profile *profile)
{
    struct parcel_summary summary = {.kind = kind, .is_empty = !profile_sample_count(profile)};
    if (!exporter->count || (summary.is_empty && !profile_kind_info(kind)->is_snapshot)) {
        profile_destroy(profile);
        return;
    }
    if (exporter->files)
        comment_on_labels(&series->labels, profile);
    struct bytes parcel = {};
    pthread_mutex_lock(&exporter->lock);
    pack(exporter, series, profile, &summary, &parcel);
    profile_destroy(profile);
    for (size_t index = 0; index < exporter->count; index++)
        destination_submit(exporter->destinations[index], &summary, parcel);
    pthread_mutex_unlock(&exporter->lock);
    free(parcel.data);
}

static uint64_t deadline_after(uint64_t timeout_ns)
{
    uint64_t longest_ns = UINT64_MAX / 4;
    return clock_ns(CLOCK_MONOTONIC) + (timeout_ns < longest_ns ? timeout_ns : longest_ns);
}

bool exporter_flush(struct exporter *exporter, uint64_t timeout_ns)
{
    uint64_t deadline_ns = deadline_after(timeout_ns);
    for (size_t index = 0; index < exporter->count; index++)
        destination_hurry(exporter->destinations[index], deadline_ns);
    bool is_whole = true;
    for (size_t index = 0; index < exporter->count; index++)
        is_whole &= destination_wait(exporter->destinations[index], deadline_ns);
    return is_whole;
}

void exporter_log_summary(struct exporter *exporter)
{
    for (size_t index = 0; index < exporter->count; index++)
        report_log_summary(&exporter->sources[index]);
    if (exporter->files)
        file_sink_log_command(exporter->files);
}

void exporter_write_metrics(struct exporter *exporter, struct text *out)
{
    report_write_metrics(exporter->sources, exporter->count, out);
}

void exporter_stop(struct exporter *exporter, uint64_t timeout_ns)
{
    if (!exporter)
        return;
    uint64_t deadline_ns = deadline_after(timeout_ns);
    uint64_t reserve_ns =
        timeout_ns / 4 < MAX_STOP_RESERVE_NS ? timeout_ns / 4 : MAX_STOP_RESERVE_NS;
    for (size_t index = 0; index < exporter->count; index++)
        destination_request_stop(exporter->destinations[index], deadline_ns - reserve_ns);
    for (size_t index = 0; index < exporter->count; index++)
        destination_join(exporter->destinations[index], deadline_ns + EXPORTER_DISK_GRACE_NS);
    records_clear(&exporter->last_times);
    pthread_mutex_destroy(&exporter->lock);
    free(exporter);
}

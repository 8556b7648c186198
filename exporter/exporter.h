/* exporter.h: takes finished profiles and delivers them to every destination, on its own threads.
 *
 * Context: any ordinary thread. Its own threads block every signal, and share the descriptor table
 * of the thread that starts it; no other call here uses one of their descriptors. */
#pragma once

#include <stdint.h>

#include "base/clock.h"
#include "config/config.h"
#include "config/text.h"
#include "pprof/profile.h"

static constexpr uint64_t EXPORTER_DISK_GRACE_NS = 2 * NS_PER_SECOND;

/* The start of a hidden comment with KEY=VALUE of a label of the series, for readers of files. */
#define EXPORTER_LABEL_MARK "#label "

struct exporter;

/* Whose profile it is. */
struct exporter_series {
    const char *service;
    struct config_map labels;
};

/* The only part of exporter_start() that a setting can fail: makes the output folder. Returns 0, or
 * a negative errno after logging the cause. */
int exporter_prepare(const struct config *config);

/* Copies what it needs of `config`. Opens no connection and loads no HTTP library on
 * the calling thread. Returns 0, or a negative errno after logging the cause, as for an output
 * folder that cannot be written. */
int exporter_start(const struct config *config, struct exporter **out);

/* Takes `profile` and copies `series`. Never waits for a destination. A `peak` profile replaces the
 * file that this exporter wrote for the series' previous one. A flow without samples is skipped.
 * Uploads get an `instance` label unless the series has one, and times that rise by 1 ms or more.
 */
void exporter_submit(struct exporter *exporter, const struct exporter_series *series,
                     enum profile_kind kind, struct profile *profile);

/* Waits until all that was submitted is in its files and has been offered to each server, at most
 * for `timeout_ns`. A server that is down gets three quick attempts. Returns whether everything
 * since the last flush was delivered. */
bool exporter_flush(struct exporter *exporter, uint64_t timeout_ns);

/* Logs a few lines for a person: what went where, what did not, and the command that opens it. */
void exporter_log_summary(struct exporter *exporter);

/* Adds each destination's counters in Prometheus's text format. */
void exporter_write_metrics(struct exporter *exporter, struct text *out);

/* Delivers what it can within `timeout_ns`, ends its threads and frees it. Accepts NULL.
 *
 * Writes to files and the spool get EXPORTER_DISK_GRACE_NS more. A thread that is stuck even then
 * is left to end by itself, so the module that holds this code must never be unloaded. */
void exporter_stop(struct exporter *exporter, uint64_t timeout_ns);

/* builder.h: the thread that names each job's samples and hands the profile to the exporter.
 *
 * Reading debug data can take seconds, and meanwhile the loop goes on taking registrations.
 * Context: the engine's loop. */
#pragma once

#include "base/clock.h"
#include "engine/job.h"
#include "exporter/exporter.h"

/* How long a flush waits for the servers. */
static constexpr uint64_t BUILDER_FLUSH_NS = 3 * NS_PER_SECOND;

struct builder;

/* What the builder works with; all borrowed. */
struct builder_tools {
    struct symbols *symbols;
    struct exporter *exporter;
    struct config_map labels; /* For every series that has no label of the same name. */
    size_t max_jit_memory;
};

/* `tools` may change while the builder is idle. It adds 1 to the eventfd `wake` after each job.
 * Returns 0 or a negative errno. */
int builder_start(const struct builder_tools *tools, int wake, struct builder **out);

/* Accepts NULL. The builder must be idle. */
void builder_stop(struct builder *builder);

/* Jobs are done in order. */
void builder_submit(struct builder *builder, struct job *job);

/* Gives back a finished job, or NULL. With `waits`, NULL means that the builder is idle. */
struct job *builder_take_finished(struct builder *builder, bool waits);

/* Whether every job has been taken back. */
bool builder_is_idle(const struct builder *builder);

/* The memory of the sums in jobs not yet taken back. */
size_t builder_backlog_bytes(const struct builder *builder);

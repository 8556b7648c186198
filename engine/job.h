/* job.h: one profile to be made from sums, and the making of it. */
#pragma once

#include <sys/queue.h>

#include "engine/naming.h"
#include "engine/sums.h"
#include "engine/timeline.h"
#include "pprof/lull.h"

enum job_purpose {
    JOB_EXPORT,
    JOB_ANSWER,   /* The profile stays in the job. */
    JOB_CRASH,    /* The profile's one stack is logged. */
    JOB_TIMELINE, /* No profile: the events are written to `path`. */
    JOB_FLUSH,    /* No profile: waits for the exporter to deliver those before it. */
};

enum {
    JOB_MAX_COMMENTS = 16
};

struct job {
    enum job_purpose purpose;
    enum profile_kind kind;
    struct sums sums;
    struct profile_timing timing;
    struct lull lull; /* Of a flow: the time that its profile stands for, should it be empty. */
    char *series;     /* As in tree.h. */
    char *comments[JOB_MAX_COMMENTS];
    size_t comment_count;
    struct timeline_event *events;
    size_t event_count;
    char *path;
    void *owner;
    uint64_t requester; /* Of a flush: a region's id. */

    /* Results. */
    struct profile *profile;
    int error;
    bool is_delivered;

    STAILQ_ENTRY(job) link;
};

/* Context of these three: the engine's loop. */

/* Takes the contents of `sums`, which may be NULL for a flush, as may `series`. Without memory it
 * gives NULL and leaves them. */
struct job *job_create(enum job_purpose purpose, enum profile_kind kind, struct sums *sums,
                       const char *series);
[[gnu::format(printf, 2, 3)]] void job_comment(struct job *job, const char *format, ...);
void job_destroy(struct job *job);

/* Sets `profile` or writes the timeline, or returns a negative errno. Context: the builder's
 * thread. */
int job_make_profile(struct job *job, struct symbols *symbols, size_t max_jit_memory);

#include "engine/crash_report.h"

#include <inttypes.h>
#include <string.h>

#include "base/log.h"
#include "pprof/view.h"

enum {
    MAX_REPORTS = 100
};

void crash_report_begin(struct engine *engine, struct client *client)
{
    struct region_crash *crash = &client_header(client)->crash;
    int number = atomic_exchange(&crash->signal, 0);
    const char *name = number ? sigabbrev_np(number) : nullptr;
    /* A core dump can take long, but a handler that ends the process does so soon. */
    bool is_recent = clock_ns(CLOCK_REALTIME) - crash->at_ns < REGION_CRASH_SECONDS * NS_PER_SECOND;
    if (!name || (!is_recent && !crash->is_fatal) || engine->crash_reports++ >= MAX_REPORTS)
        return;

    struct sums sums = engine_new_sums(engine);
    reader_add_crash(&client->reader, &sums);
    struct job *job =
        sums_count(&sums) ? job_create(JOB_CRASH, PROFILE_HEAP, &sums, nullptr) : nullptr;
    if (job) {
        const struct sample_labels *labels = sums_get(&job->sums, 0).labels;
        job_comment(job, "%s (pid %d) took SIG%s in thread \"%s\":", labels->program, labels->pid,
                    name, labels->thread);
        builder_submit(engine->builder, job);
    }
    sums_clear(&sums);
}

void crash_report_print(const struct job *job)
{
    if (!job->comment_count || !profile_sample_count(job->profile))
        return;
    log_message("%s", job->comments[0]);
    struct profile_sample sample = profile_sample(job->profile, 0);
    size_t number = 0;
    for (size_t depth = 0; depth < sample.depth; depth++) {
        uint32_t id = sample.location_ids[depth];
        for (size_t index = 0; index < profile_location(job->profile, id).line_count; index++) {
            struct profile_line line = profile_line(job->profile, id, index);
            if (*line.filename)
                log_message("  #%zu %s at %s:%" PRId64, number++, line.name, line.filename,
                            line.line);
            else
                log_message("  #%zu %s", number++, line.name);
        }
    }
}

#include "exporter/report.h"

#include <inttypes.h>

#include "base/log.h"
#include "exporter/metric.h"

static const struct {
    struct metric metric;
    const char *remark; /* Follows a number in the summary; NULL keeps it out. */
} rows[TALLY_ROW_COUNT] = {
#define COUNTER(name, help) {"profcast_" name "_total", help, METRIC_COUNTER, 0}
#define GAUGE(name, help) {"profcast_" name, help, METRIC_GAUGE, 0}
    [TALLY_SUBMITTED] = {COUNTER("profiles_submitted", "Profiles made for the destination."),
                         nullptr},
    [TALLY_REPLAYED] = {COUNTER("profiles_replayed", "Profiles taken over from an earlier run."),
                        "found in the spool"},
    [TALLY_DELIVERED] = {COUNTER("profiles_delivered", "Profiles written or accepted."), nullptr},
    [TALLY_MERGED] = {COUNTER("profiles_merged", "Profiles summed into a neighbour to save room."),
                      "merged into others"},
    [TALLY_THINNED] = {COUNTER("profiles_thinned", "Snapshots left out to save room."),
                       "thinned out"},
    [TALLY_REFUSED] = {COUNTER("profiles_refused", "Profiles that the destination would not take."),
                       "refused"},
    [TALLY_DROPPED] = {COUNTER("profiles_dropped", "Profiles lost for want of room."), "dropped"},
    [TALLY_DAMAGED] = {COUNTER("profiles_damaged", "Spool entries found damaged or missing."),
                       "damaged in the spool"},
    [TALLY_FAILED_ATTEMPTS] = {COUNTER("delivery_retries",
                                       "Attempts that failed and will be repeated."),
                               nullptr},
    [TALLY_WAITING] = {GAUGE("profiles_waiting", "Profiles not delivered yet."), "not delivered"},
    [TALLY_SPOOLED] = {GAUGE("profiles_spooled", "Waiting profiles that are on disk."), nullptr},
    [TALLY_MEMORY_BYTES] = {GAUGE("queue_bytes", "Memory that waiting profiles take."), nullptr},
    [TALLY_SPOOL_BYTES] = {GAUGE("spool_bytes", "Disk space that waiting profiles take."), nullptr},
};

void report_log_summary(const struct report_source *source)
{
    struct text *remarks = TEXT_BUFFER(PATH_MAX);
    for (enum tally_row row = 0; row < TALLY_ROW_COUNT; row++) {
        int64_t count = tally_get(source->tally, row);
        if (count && rows[row].remark)
            text_add(remarks, "%s %" PRId64 " %s", remarks->length ? "," : ";", count,
                     rows[row].remark);
    }
    int64_t spooled = tally_get(source->tally, TALLY_SPOOLED);
    if (spooled)
        text_add(remarks, " (%" PRId64 " kept for the next run in %s)", spooled,
                 spool_folder(source->spool));
    int64_t delivered = tally_get(source->tally, TALLY_DELIVERED);
    log_message("%s %" PRId64 " profile%s to %s%s", source->sink->is_remote ? "sent" : "wrote",
                delivered, delivered == 1 ? "" : "s", source->sink->place, remarks->data);
}

void report_write_metrics(const struct report_source *sources, size_t count, struct text *out)
{
    for (enum tally_row row = 0; count && row < TALLY_ROW_COUNT; row++) {
        metric_write_heading(&rows[row].metric, out);
        for (size_t index = 0; index < count; index++)
            text_add(out, "%s{destination=\"%s\"} %" PRId64 "\n", rows[row].metric.name,
                     sources[index].sink->id, tally_get(sources[index].tally, row));
    }
}

#include "exporter/spool_entry.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Half the range, so that a time plus a duration cannot overflow. */
static constexpr int64_t MAX_NS = INT64_MAX / 2;

void spool_entry_format(const struct spool_entry *entry, char name[NAME_MAX + 1])
{
    const struct parcel_summary *summary = &entry->summary;
    (void)snprintf(name, NAME_MAX + 1,
                   "%019" PRId64 "-%" PRId64 "-%016" PRIx64 "-%" PRIu64 "-%" PRIu64 ".%s.%s",
                   summary->time_ns, summary->duration_ns, summary->stream, summary->first_serial,
                   summary->last_serial, profile_kind_info(summary->kind)->name,
                   entry->was_attempted ? "tried" : "new");
}

bool spool_entry_parse(const char *name, struct spool_entry *out)
{
    *out = (struct spool_entry){};
    struct parcel_summary *summary = &out->summary;
    // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): checked by writing it again
    if (sscanf(name, "%" SCNd64 "-%" SCNd64 "-%" SCNx64 "-%" SCNu64 "-%" SCNu64, &summary->time_ns,
               &summary->duration_ns, &summary->stream, &summary->first_serial,
               &summary->last_serial) != 5 ||
        (uint64_t)summary->time_ns > MAX_NS || (uint64_t)summary->duration_ns > MAX_NS)
        return false;

    /* Writing the name again finds the words, and rejects any other spelling of the numbers. */
    for (unsigned choice = 0; choice < 2 * PROFILE_KIND_COUNT; choice++) {
        summary->kind = choice / 2;
        out->was_attempted = choice % 2;
        char expected[NAME_MAX + 1];
        spool_entry_format(out, expected);
        if (!strcmp(name, expected))
            return true;
    }
    return false;
}

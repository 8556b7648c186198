/* parcel.h: one profile on its way, with its kind and series, as a checksummed run of bytes.
 *
 * The same bytes wait in memory and in the spool; docs/destinations.md gives the layout.
 * Context: ordinary thread. */
#pragma once

#include "pprof/compress.h"
#include "pprof/profile.h"

enum {
    PARCEL_VERSION = 1
};

/* What queues need to know about a parcel without opening it. */
struct parcel_summary {
    enum profile_kind kind;
    uint64_t stream; /* Equal for parcels of one exporter, series, kind and period. */
    uint64_t first_serial, last_serial; /* Of the submissions in it; they differ after a merge. */
    int64_t time_ns, duration_ns;
    bool is_empty; /* It has no sample. The spool forgets this. */
};

/* A view of a parcel's bytes. */
struct parcel {
    enum profile_kind kind;
    /* Strings end to end, each with its NUL: the service, then each label's key and value. */
    struct bytes series;
    struct bytes profile; /* Compressed. */
};

/* One that may go to the spool has to be in zstd. Returns 0 or -ENOMEM. */
int parcel_pack(enum profile_kind kind, struct bytes series, const struct profile *profile,
                enum compress_format format, struct bytes *out);

/* Accepts any bytes; *out borrows them. Returns 0, or -EBADMSG for damage or another version. */
int parcel_open(struct bytes bytes, struct parcel *out);

static inline const char *parcel_service(const struct parcel *parcel)
{
    return (const char *)parcel->series.data;
}

/* Steps through the labels, from a zeroed *label. Returns false after the last. */
bool parcel_next_label(const struct parcel *parcel, struct profile_label *label);

/* The caller owns *out. Returns 0, -EBADMSG, -EFBIG or -ENOMEM. */
int parcel_decode(const struct parcel *parcel, struct profile **out);

/* Sums two flows, and the time recorded in and between them. Returns 0 or a negative errno. */
int parcel_merge(const struct parcel *earlier, const struct parcel *later, struct bytes *out);

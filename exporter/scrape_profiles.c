#include "exporter/scrape_profiles.h"

#include "exporter/go_heap.h"
#include "pprof/wire.h"

/* Takes `profile`. */
static int encode(struct profile *profile, struct bytes *out)
{
    int err = profile_encode(profile, out);
    profile_destroy(profile);
    return err;
}

static int collect_period(const struct scrape_source *source, const char *service,
                          enum profile_kind kind, uint64_t duration_ns, struct bytes *out)
{
    struct profile *profile;
    int err = source->collect(source->context, service, kind, duration_ns, &profile);
    return err ? err : encode(profile, out);
}

static int collect_memory(const struct scrape_source *source, const char *service,
                          enum profile_kind kind, uint64_t duration_ns, struct bytes *out)
{
    if (duration_ns)
        return collect_period(source, service, kind, duration_ns, out);
    /* The snapshot comes first, so that every block in use is also among those allocated. */
    struct profile *snapshot = nullptr, *totals = nullptr;
    int err = source->collect(source->context, service, PROFILE_HEAP, 0, &snapshot);
    if (!err)
        err = source->collect(source->context, service, PROFILE_ALLOC, 0, &totals);
    if (!err)
        err = go_heap_encode(totals, snapshot, kind, out);
    profile_destroy(totals);
    profile_destroy(snapshot);
    return err;
}

/* The first type is the period's too. */
static int create_empty(const struct profile_value_type *types, size_t count, uint64_t duration_ns,
                        struct bytes *out)
{
    struct profile *profile;
    int err = profile_create(types, count, types[0], &profile);
    if (err)
        return err;
    profile_set_timing(profile, (struct profile_timing){(int64_t)clock_ns(CLOCK_REALTIME),
                                                        (int64_t)duration_ns, 1});
    return encode(profile, out);
}

static int collect_no_waits(const struct scrape_source *, const char *, enum profile_kind kind,
                            uint64_t duration_ns, struct bytes *out)
{
    return create_empty(profile_kind_info(kind)->sample_types, 2, duration_ns, out);
}

static int collect_no_goroutines(const struct scrape_source *, const char *, enum profile_kind,
                                 uint64_t duration_ns, struct bytes *out)
{
    return create_empty(&(struct profile_value_type){"goroutine", "count"}, 1, duration_ns, out);
}

const struct scrape_profile scrape_profiles[] = {
    {"profile", "CPU time in the next 30 seconds, or as many as ?seconds= says.", 30, PROFILE_CPU,
     collect_period},
    {"heap", "Memory in use now, and all that was allocated so far.", 0, PROFILE_HEAP,
     collect_memory},
    {"allocs", "The same, or with ?seconds= what is allocated in that time.", 0, PROFILE_ALLOC,
     collect_memory},
    {"wall", "Wall-clock time in the next 30 seconds, if wall.rate is set.", 30, PROFILE_WALL,
     collect_period},
    {"mutex", "Waits for locks so far, if contention.interval is set.", 0, PROFILE_CONTENTION,
     collect_period},
    {"block", "Empty, for scrapers that expect a Go program.", 0, PROFILE_CONTENTION,
     collect_no_waits},
    {"goroutine", "Empty, for scrapers that expect a Go program.", 0, PROFILE_KIND_COUNT,
     collect_no_goroutines},
    {},
};

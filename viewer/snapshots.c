#include "viewer/snapshots.h"

#include <errno.h>
#include <limits.h>
#include <stdckdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "pprof/merge.h"
#include "viewer/classify.h"

/* For an instance with one snapshot, whose own spacing is unknown. */
static constexpr double USUAL_WINDOW_NS = 15 * NS_PER_SECOND;

struct instance {
    struct profile *latest;
    size_t sample_type, snapshot_count, arrival;
    int64_t whole_total, first_ns, last_ns;
    uint32_t service, start;
};

struct snapshots {
    struct intern instance_names, service_names;
    struct instance *instances;
    size_t capacity, arrivals;
    /* The first snapshot of each service in each run, whatever its labels. */
    struct intern start_keys;
    int64_t *starts_ns;
    size_t start_capacity;
};

static int note_start(struct snapshots *all, const struct input *input, uint32_t *start)
{
    struct text *key = TEXT_BUFFER(NAME_MAX + 1);
    text_add(key, "%s.%s", input->service, input->run);
    if (ARRAY_RESERVE(all->starts_ns, all->start_capacity, all->start_keys.count + 1))
        return -ENOMEM;
    int added = intern_add(&all->start_keys, key->data, key->length, start);
    if (added < 0)
        return added;
    int64_t time_ns = profile_timing(input->profile).time_ns;
    if (added || time_ns < all->starts_ns[*start])
        all->starts_ns[*start] = time_ns;
    return 0;
}

int snapshots_add(struct snapshots **snapshots, struct input *input)
{
    if (!*snapshots && !(*snapshots = calloc(1, sizeof **snapshots)))
        return -ENOMEM;
    struct snapshots *all = *snapshots;
    uint32_t service, start, index;
    if (note_start(all, input, &start) ||
        ARRAY_RESERVE(all->instances, all->capacity, all->instance_names.count + 1) ||
        intern_add(&all->service_names, input->service, strlen(input->service), &service) < 0)
        return -ENOMEM;
    int added = intern_add(&all->instance_names, input->instance, strlen(input->instance), &index);
    if (added < 0)
        return added;

    int64_t time_ns = profile_timing(input->profile).time_ns;
    struct instance *instance = &all->instances[index];
    if (added)
        *instance = (struct instance){
            .first_ns = time_ns, .last_ns = time_ns, .service = service, .start = start};
    instance->snapshot_count++;
    if (time_ns < instance->first_ns)
        instance->first_ns = time_ns;
    if (time_ns >= instance->last_ns) {
        profile_destroy(instance->latest);
        instance->latest = input->profile;
        input->profile = nullptr;
        instance->sample_type = input->sample_type;
        instance->whole_total = input->whole_total;
        instance->last_ns = time_ns;
        instance->arrival = all->arrivals++;
    }
    return 0;
}

static const char *service_of(const struct snapshots *snapshots, const struct instance *instance)
{
    return intern_key(&snapshots->service_names, instance->service, nullptr);
}

/* An instance has ended if another run began its service after its last snapshot, if it exited
 * before the newest began, or if it has missed two snapshots. A file of unknown origin can be a
 * copy of another, so it is never added to one. */
static bool was_running(const struct snapshots *snapshots, const struct instance *instance,
                        const int64_t *latest_starts_ns, const struct instance *newest)
{
    double spacing_ns = instance->snapshot_count > 1
                            ? ((double)instance->last_ns - (double)instance->first_ns) /
                                  (double)(instance->snapshot_count - 1)
                            : USUAL_WINDOW_NS;
    return *service_of(snapshots, instance) && *service_of(snapshots, newest) &&
           instance->last_ns >= latest_starts_ns[instance->service] &&
           (instance->last_ns >= newest->first_ns || !classify_is_at_exit(instance->latest)) &&
           (double)newest->last_ns - (double)instance->last_ns < 2 * spacing_ns;
}

static int add_running(const struct snapshots *snapshots, const struct instance *newest,
                       struct total *total)
{
    const struct instance *end = snapshots->instances + snapshots->instance_names.count;
    int64_t *latest_starts_ns = calloc(snapshots->service_names.count, sizeof *latest_starts_ns);
    if (!latest_starts_ns)
        return -ENOMEM;
    for (const struct instance *instance = snapshots->instances; instance < end; instance++) {
        if (snapshots->starts_ns[instance->start] > latest_starts_ns[instance->service])
            latest_starts_ns[instance->service] = snapshots->starts_ns[instance->start];
    }
    struct profile_timing timing = profile_timing(total->profile);
    int err = 0;
    for (const struct instance *instance = snapshots->instances; !err && instance < end;
         instance++) {
        if (instance == newest || !was_running(snapshots, instance, latest_starts_ns, newest))
            continue;
        err = ckd_add(&total->whole_total, total->whole_total, instance->whole_total)
                  ? -EOVERFLOW
                  : profile_merge(total->profile, instance->latest, nullptr);
        total->instance_count++;
        total->first_ns = instance->last_ns < total->first_ns ? instance->last_ns : total->first_ns;
    }
    profile_set_timing(total->profile, timing);
    free(latest_starts_ns);
    return err;
}

int snapshots_finish(struct snapshots *snapshots, struct total *total)
{
    struct instance *newest = snapshots->instances;
    for (size_t index = 1; index < snapshots->instance_names.count; index++) {
        struct instance *instance = &snapshots->instances[index];
        if (instance->last_ns > newest->last_ns ||
            (instance->last_ns == newest->last_ns && instance->arrival > newest->arrival))
            newest = instance;
    }
    total->profile = newest->latest;
    newest->latest = nullptr;
    total->sample_type = newest->sample_type;
    total->whole_total = newest->whole_total;
    total->first_ns = total->last_ns = newest->last_ns;
    total->service = service_of(snapshots, newest);
    total->instance_count = 1;
    int err = total->kind == PROFILE_HEAP ? add_running(snapshots, newest, total) : 0;
    total->other_instance_count = snapshots->instance_names.count - total->instance_count;
    return err;
}

void snapshots_destroy(struct snapshots *snapshots)
{
    if (!snapshots)
        return;
    for (size_t index = 0; index < snapshots->instance_names.count; index++)
        profile_destroy(snapshots->instances[index].latest);
    free(snapshots->instances);
    free(snapshots->starts_ns);
    intern_clear(&snapshots->start_keys);
    intern_clear(&snapshots->instance_names);
    intern_clear(&snapshots->service_names);
    free(snapshots);
}

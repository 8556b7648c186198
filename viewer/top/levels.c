#include "viewer/top/levels.h"

#include <errno.h>
#include <stdlib.h>

#include "base/array.h"
#include "config/text.h"
#include "viewer/classify.h"

/* A container gives its processes the same few numbers each time that it starts. */
static constexpr int CONTAINER_PIDS = 300;

struct adding {
    struct levels *levels;
    const struct input *input;
    size_t bytes_type, blocks_type;
    struct levels_observation blank; /* What the snapshot's observations start from. */
    size_t first_observation;
    struct intern pids;   /* Numbered like the snapshot's observations. */
    uint32_t *label_sets; /* The number of each one's pid, plus one. */
};

static const char *pid_of(const struct profile *profile, struct profile_sample sample)
{
    for (size_t index = 0; index < sample.label_count; index++) {
        struct profile_label label = profile_label(profile, sample.label_set, index);
        if (label.text && !strcmp(label.key, "pid"))
            return label.text;
    }
    return "";
}

static int observe(struct adding *adding, const char *pid, uint32_t *number)
{
    struct levels *levels = adding->levels;
    int added = intern_add(&adding->pids, pid, strlen(pid), number);
    if (added <= 0)
        return added;
    struct levels_observation observation = adding->blank;
    observation.is_anonymous = strtol(pid, nullptr, 10) < CONTAINER_PIDS;
    char *key = text_format("%s/%s", adding->input->instance, pid);
    bool has_room = key &&
                    intern_add(&levels->processes, key, strlen(key), &observation.process) >= 0 &&
                    !ARRAY_RESERVE(levels->observations, levels->observation_capacity,
                                   levels->observation_count + 1);
    free(key);
    if (!has_room)
        return -ENOMEM;
    levels->observations[levels->observation_count++] = observation;
    return 0;
}

static int add_sample(void *context, uint32_t stack, struct profile_sample sample)
{
    struct adding *adding = context;
    struct levels *levels = adding->levels;
    if (ARRAY_RESERVE(levels->sums, levels->sum_capacity, (size_t)stack + 1))
        return -ENOMEM;
    while (levels->sum_count <= stack)
        levels->sums[levels->sum_count++] = (struct levels_stack){};
    double bytes = (double)sample.values[adding->bytes_type];
    if (bytes <= 0)
        return 0;

    uint32_t *known = &adding->label_sets[sample.label_set], number = *known - 1;
    if (!*known && observe(adding, pid_of(adding->input->profile, sample), &number))
        return -ENOMEM;
    *known = number + 1;
    struct levels_observation *observation =
        &levels->observations[adding->first_observation + number];
    if (ARRAY_RESERVE(observation->points, observation->point_capacity,
                      observation->point_count + 1))
        return -ENOMEM;
    observation->points[observation->point_count++] = (struct levels_point){stack, (float)bytes};
    observation->bytes += bytes;
    levels->sums[stack].bytes += bytes;
    if (adding->blocks_type != CLASSIFY_NOWHERE)
        levels->sums[stack].blocks += (double)sample.values[adding->blocks_type];
    return 0;
}

static struct levels_observation describe(const struct profile *profile, size_t arrival)
{
    struct profile_timing timing = profile_timing(profile);
    struct levels_observation observation = {
        .time_ns = timing.time_ns,
        .arrival = arrival,
        .is_at_exit = classify_is_at_exit(profile),
        .interval_bytes = timing.period > 1 ? (double)timing.period : 1,
    };
    size_t allocated_type = classify_find_type(profile, "alloc_space");
    if (allocated_type != CLASSIFY_NOWHERE && !timing.duration_ns)
        observation.allocated_bytes = (double)profile_total(profile, allocated_type);
    return observation;
}

int levels_add(struct levels *levels, const struct input *input, struct patterns *hide)
{
    if (input->kind != PROFILE_HEAP)
        return 0;
    const struct profile_value_type *types = profile_kind_info(PROFILE_HEAP)->sample_types;
    struct adding adding = {
        .levels = levels,
        .input = input,
        .bytes_type = classify_find_type(input->profile, types[1].type),
        .blocks_type = classify_find_type(input->profile, types[0].type),
        .blank = describe(input->profile, levels->snapshot_count),
        .first_observation = levels->observation_count,
        .label_sets = calloc(profile_label_set_count(input->profile), sizeof *adding.label_sets),
    };
    int err = adding.label_sets
                  ? stacks_visit(&levels->stacks, input->profile, hide, add_sample, &adding)
                  : -ENOMEM;
    while (err && levels->observation_count > adding.first_observation)
        free(levels->observations[--levels->observation_count].points);
    levels->snapshot_count += !err;
    free(adding.label_sets);
    intern_clear(&adding.pids);
    return err;
}

static int compare_observations(const void *left_observation, const void *right_observation)
{
    const struct levels_observation *left = left_observation, *right = right_observation;
    if (left->process != right->process)
        return left->process < right->process ? -1 : 1;
    if (left->time_ns != right->time_ns)
        return left->time_ns < right->time_ns ? -1 : 1;
    return left->arrival < right->arrival ? -1 : 1;
}

void levels_sort(struct levels *levels)
{
    if (levels->observation_count)
        qsort(levels->observations, levels->observation_count, sizeof *levels->observations,
              compare_observations);
}

/* Where neither a pid nor a running total tells, a heap that halves is taken for a new one. */
static bool is_restart(const struct levels_observation *before,
                       const struct levels_observation *after)
{
    if (before->process != after->process)
        return true;
    if (before->allocated_bytes > 0 && after->allocated_bytes > 0)
        return after->allocated_bytes < before->allocated_bytes;
    return (before->is_anonymous || before->is_at_exit) && after->bytes < before->bytes / 2;
}

size_t levels_life_length(const struct levels *levels, size_t first)
{
    size_t end = first + 1;
    while (end < levels->observation_count &&
           !is_restart(&levels->observations[end - 1], &levels->observations[end]))
        end++;
    return end - first;
}

void levels_clear(struct levels *levels)
{
    for (size_t index = 0; index < levels->observation_count; index++)
        free(levels->observations[index].points);
    free(levels->observations);
    free(levels->sums);
    stacks_clear(&levels->stacks);
    intern_clear(&levels->processes);
    *levels = (struct levels){};
}

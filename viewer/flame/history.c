#include "viewer/flame/history.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "pprof/view.h"
#include "viewer/flame/pack.h"

int history_add(struct history *history, const struct input *input)
{
    struct profile_timing timing = profile_timing(input->profile);
    bool is_heap = input->kind == PROFILE_HEAP;
    size_t type;
    if (!timing.time_ns || !(is_heap || (input->kind == PROFILE_CPU && timing.duration_ns > 0)) ||
        !profile_find_sample_type(
            input->profile, profile_kind_info((enum profile_kind)input->kind)->sample_types[1],
            &type))
        return 0;

    struct history_point point = {timing.time_ns, is_heap ? 0 : timing.duration_ns,
                                  profile_total(input->profile, type), .is_heap = is_heap};
    if (intern_add(&history->instances, input->instance, strlen(input->instance), &point.instance) <
            0 ||
        ARRAY_RESERVE(history->points, history->capacity, history->count + 1))
        return -ENOMEM;
    history->points[history->count++] = point;
    return 0;
}

void history_write(FILE *stream, const struct history *history)
{
    pack_count(stream, history->count);
    for (size_t index = 0; index < history->count; index++) {
        const struct history_point *point = &history->points[index];
        pack_count(stream, point->is_heap);
        pack_count(stream, point->instance);
        pack_value(stream, point->time_ns);
        pack_value(stream, point->duration_ns);
        pack_value(stream, point->value);
    }
}

void history_clear(struct history *history)
{
    free(history->points);
    intern_clear(&history->instances);
    *history = (struct history){};
}

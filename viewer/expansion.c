#include "viewer/expansion.h"

#include <errno.h>
#include <stdlib.h>

#include "base/array.h"

/* A profile has the leaf first, both in a sample and within a location. */
static size_t index_at(const struct expansion *expansion, size_t place, size_t count)
{
    return expansion->order == EXPANSION_LEAF_FIRST ? place : count - 1 - place;
}

size_t expansion_frame_count(const struct profile *profile, uint32_t location_id)
{
    size_t count = profile_location(profile, location_id).line_count;
    return count ? count : 1;
}

int expansion_read(struct expansion *expansion, const struct profile *profile,
                   enum expansion_order order, expansion_numberer *number, void *context)
{
    size_t location_count = profile_location_count(profile), used = 0;
    if (ARRAY_RESERVE(expansion->ends, expansion->end_capacity, location_count + 1))
        return -ENOMEM;
    expansion->order = order;
    expansion->ends[0] = 0;
    for (uint32_t id = 1; id <= location_count; id++) {
        size_t count = expansion_frame_count(profile, id);
        if (ARRAY_RESERVE(expansion->frames, expansion->frame_capacity, used + count))
            return -ENOMEM;
        for (size_t place = 0; place < count; place++) {
            int err =
                number(context, id, index_at(expansion, place, count), &expansion->frames[used]);
            if (err)
                return err;
            used += expansion->frames[used] != EXPANSION_HIDDEN;
        }
        expansion->ends[id] = used;
    }
    return 0;
}

uint32_t *expansion_of_sample(struct expansion *expansion, struct profile_sample sample,
                              size_t *depth)
{
    size_t room = 1, used = 0;
    const size_t *ends = expansion->ends;
    for (const uint32_t *id = sample.location_ids; id < sample.location_ids + sample.depth; id++)
        room += ends[*id] - ends[*id - 1];
    if (ARRAY_RESERVE(expansion->stack, expansion->stack_capacity, room))
        return nullptr;
    for (size_t place = 0; place < sample.depth; place++) {
        uint32_t id = sample.location_ids[index_at(expansion, place, sample.depth)];
        for (size_t frame = ends[id - 1]; frame < ends[id]; frame++)
            expansion->stack[used++] = expansion->frames[frame];
    }
    *depth = used;
    return expansion->stack;
}

void expansion_clear(struct expansion *expansion)
{
    free(expansion->ends);
    free(expansion->frames);
    free(expansion->stack);
    *expansion = (struct expansion){};
}

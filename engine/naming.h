/* naming.h: turns frames into a profile's locations, each once. Context: the builder's thread. */
#pragma once

#include "base/intern.h"
#include "engine/catalog.h"

struct naming_location {
    uint32_t id;
    bool is_operator_new;
};

enum {
    NAMING_RECENT_BITS = 12
};

/* Zero all but the first four fields to begin. */
struct naming {
    struct profile *profile;
    struct catalog *catalog;
    struct symbols *symbols;
    size_t max_jit_memory;
    /* Private. */
    struct intern frames, modules;
    /* Stacks share most of their frames, so this spares most lookups in `frames`. */
    struct naming_recent {
        uint64_t frame;
        size_t ordinal; /* Its index plus one, or 0 in an empty slot. */
    } recent[1 << NAMING_RECENT_BITS];
    struct naming_location *locations;
    size_t location_capacity;
    uint32_t *expected; /* A place in `locations` for each frame that was expected. */
    size_t expected_count, expected_capacity, taken_count;
    uint32_t (*mapping_ids)[REGION_SEGMENTS];
    size_t mapping_capacity;
};

/* Adds a module's mappings ahead of its frames, as for the main executable. These return 0 or a
 * negative errno. */
int naming_add_module(struct naming *naming, uint32_t number);

int naming_locate(struct naming *naming, uint64_t frame, struct naming_location *location);

/* Frames that are first expected are then located in the order of their addresses, so that each
 * part of the debug data is decoded once, however small the caches are. */
int naming_expect(struct naming *naming, const uint64_t *frames, size_t count);
int naming_locate_expected(struct naming *naming);

/* After that, gives the places of the next `count` frames, in the order in which they came. */
static inline const uint32_t *naming_take_expected(struct naming *naming, size_t count)
{
    naming->taken_count += count;
    return naming->expected + naming->taken_count - count;
}

static inline struct naming_location naming_location_at(const struct naming *naming, uint32_t place)
{
    return naming->locations[place];
}

void naming_clear(struct naming *naming);

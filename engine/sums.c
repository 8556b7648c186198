#include "engine/sums.h"

#include <stdckdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "collector/protocol/frame.h"

struct key {
    struct sample_labels labels;
    uint64_t frames[REGION_MAX_WORDS];
};

static size_t key_size(const struct key *key, size_t depth)
{
    return sizeof key->labels + (depth + key->labels.text_words) * sizeof(uint64_t);
}

static bool use_module(struct sums *sums, uint64_t frame)
{
    uint32_t number = frame_module(frame);
    if (number == FRAME_MARKER)
        return true;
    size_t known = sums->module_capacity;
    if (ARRAY_RESERVE(sums->uses_module, sums->module_capacity, (size_t)number + 1))
        return false;
    if (sums->module_capacity > known)
        memset(sums->uses_module + known, 0, sums->module_capacity - known);
    if (!sums->uses_module[number])
        catalog_retain(sums->catalog, number);
    sums->uses_module[number] = true;
    return true;
}

static bool add_key(struct sums *sums, const struct key *key, size_t depth, uint32_t *id)
{
    bool has_modules = use_module(sums, key->labels.routine);
    for (size_t index = 0; has_modules && index < depth; index++)
        has_modules = use_module(sums, key->frames[index]);
    if (!has_modules || ARRAY_RESERVE(sums->values, sums->value_capacity, sums_count(sums) + 1))
        return false;
    int added = intern_add(&sums->keys, key, key_size(key, depth), id);
    if (added > 0)
        sums->values[*id][0] = sums->values[*id][1] = 0;
    return added >= 0;
}

uint32_t sums_add(struct sums *sums, const struct sample *sample)
{
    struct key key;
    key.labels = *sample->labels;
    memcpy(key.frames, sample->frames,
           (sample->depth + key.labels.text_words) * sizeof *key.frames);
    uint32_t id;
    if (!intern_find(&sums->keys, &key, key_size(&key, sample->depth), &id) &&
        (sums_memory(sums) > sums->max_memory || !add_key(sums, &key, sample->depth, &id))) {
        sums->folded_samples++;
        key.labels = (struct sample_labels){.is_correction = sample->labels->is_correction};
        key.frames[0] = frame_make(FRAME_MARKER, MARKER_TABLE_FULL);
        if (!add_key(sums, &key, 1, &id))
            return SUMS_NO_INDEX;
    }
    for (int which = 0; which < 2; which++) {
        int64_t *sum = &sums->values[id][which];
        if (ckd_add(sum, *sum, sample->values[which]))
            *sum = sample->values[which] < 0 ? INT64_MIN : INT64_MAX;
    }
    return id;
}

struct sample sums_get(const struct sums *sums, size_t index)
{
    size_t size;
    const struct sample_labels *labels = intern_key(&sums->keys, (uint32_t)index, &size);
    return (struct sample){.labels = labels,
                           .frames = (const uint64_t *)(labels + 1),
                           .depth = (size - sizeof *labels) / sizeof(uint64_t) - labels->text_words,
                           .values = {sums->values[index][0], sums->values[index][1]}};
}

size_t sums_memory(const struct sums *sums)
{
    return intern_memory(&sums->keys) + sums->value_capacity * sizeof *sums->values;
}

struct sums sums_take(struct sums *sums)
{
    struct sums taken = *sums;
    *sums = (struct sums){.catalog = taken.catalog, .max_memory = taken.max_memory};
    return taken;
}

void sums_clear(struct sums *sums)
{
    struct sums old = sums_take(sums);
    for (uint32_t number = 0; number < old.module_capacity; number++) {
        if (old.uses_module[number])
            catalog_release(old.catalog, number);
    }
    intern_clear(&old.keys);
    free(old.values);
    free(old.uses_module);
}

/* Reads a sound region after arbitrary changes. The input is a row of edits, each a word's number
 * and its new value. A third is made before the region is opened, the rest between readings. */
#include "tests/unit/engine/specimen.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct __attribute__((packed)) edit {
    uint16_t place;
    uint32_t value;
};

struct edits {
    const struct edit *next;
    size_t count_each_time;
};

static void apply(void *region, void *context)
{
    struct edits *edits = context;
    size_t word_count = region_size(specimen_geometry) / sizeof(uint32_t);
    for (size_t done = 0; done < edits->count_each_time; done++, edits->next++) {
        uint32_t value = edits->next->value;
        memcpy((uint32_t *)region + edits->next->place % word_count, &value, sizeof value);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct edits edits = {(const struct edit *)data, size / sizeof(struct edit) / 3};
    struct profile *profiles[PROFILE_KIND_COUNT] = {};
    struct region_header *header = specimen_create();
    apply(header, &edits);
    specimen_read(header, apply, &edits, profiles);
    for (int kind = 0; kind < PROFILE_KIND_COUNT; kind++)
        profile_destroy(profiles[kind]);
    free(header);
    return 0;
}

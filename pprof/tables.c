#include "pprof/tables.h"

#include <errno.h>
#include <stdckdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "pprof/utf8.h"

static int add_key(struct intern *table, const void *key, size_t size, uint32_t *number)
{
    return intern_add(table, key, size, number) < 0 ? -ENOMEM : 0;
}

int tables_create(size_t sample_type_count, struct profile **out)
{
    struct profile *profile = calloc(1, sizeof *profile);
    if (!profile)
        return -ENOMEM;
    profile->sample_type_count = sample_type_count;
    profile->sample_types = calloc(sample_type_count + 1, sizeof *profile->sample_types);

    uint32_t first;
    if (!profile->sample_types || add_key(&profile->strings, "", 0, &first) ||
        add_key(&profile->label_sets, "", 0, &first)) {
        profile_destroy(profile);
        return -ENOMEM;
    }
    *out = profile;
    return 0;
}

void profile_destroy(struct profile *profile)
{
    if (!profile)
        return;
    intern_clear(&profile->strings);
    intern_clear(&profile->label_sets);
    intern_clear(&profile->comments);
    intern_clear(&profile->mappings);
    intern_clear(&profile->functions);
    intern_clear(&profile->locations);
    intern_clear(&profile->samples);
    intern_clear(&profile->file_index.files);
    free(profile->file_index.ids);
    free(profile->values);
    free(profile->sample_types);
    free(profile->scratch);
    free(profile);
}

void *tables_scratch(struct profile *profile, size_t size)
{
    size_t words = size / sizeof *profile->scratch + 1;
    if (ARRAY_RESERVE(profile->scratch, profile->scratch_capacity, words))
        return nullptr;
    return profile->scratch;
}

int tables_add_string(struct profile *profile, const char *text, uint32_t *number)
{
    *number = 0;
    if (!text || !*text)
        return 0;
    size_t size = strlen(text);
    if (intern_find(&profile->strings, text, size, number))
        return 0;
    if (utf8_is_valid(text))
        return add_key(&profile->strings, text, size, number);

    char *repaired = utf8_repair(text);
    int err = repaired ? add_key(&profile->strings, repaired, strlen(repaired), number) : -ENOMEM;
    free(repaired);
    return err;
}

int tables_add_row(struct intern *table, const void *row, size_t size, uint32_t *id)
{
    uint32_t number;
    if (add_key(table, row, size, &number))
        return -ENOMEM;
    *id = number + 1;
    return 0;
}

static int compare_labels(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct label_row));
}

int tables_add_label_set(struct profile *profile, struct label_row *labels, size_t count,
                         uint32_t *number)
{
    size_t kept = 0;
    for (size_t index = 0; index < count; index++) {
        if (labels[index].text || labels[index].number || labels[index].unit)
            labels[kept++] = labels[index];
    }
    *number = 0;
    if (!kept)
        return 0;
    qsort(labels, kept, sizeof *labels, compare_labels);
    return add_key(&profile->label_sets, labels, kept * sizeof *labels, number);
}

int tables_add_sample(struct profile *profile, const struct sample_row *row, size_t depth,
                      uint32_t *index)
{
    size_t width = profile->sample_type_count;
    if (ARRAY_RESERVE(profile->values, profile->value_capacity,
                      (profile->samples.count + 1) * width))
        return -ENOMEM;
    int added = intern_add(&profile->samples, row, sample_row_size(depth), index);
    if (added < 0)
        return added;
    if (added)
        memset(tables_values(profile, *index), 0, width * sizeof *profile->values);
    return 0;
}

int tables_add_values(struct profile *profile, uint32_t index, const int64_t *values)
{
    int64_t *sums = tables_values(profile, index);
    for (size_t type = 0; type < profile->sample_type_count; type++) {
        int64_t sum;
        if (ckd_add(&sum, sums[type], values[type]))
            return -EOVERFLOW;
    }
    for (size_t type = 0; type < profile->sample_type_count; type++)
        sums[type] += values[type];
    return 0;
}

int tables_add_comment(struct profile *profile, uint32_t string)
{
    uint32_t number;
    return add_key(&profile->comments, &string, sizeof string, &number);
}

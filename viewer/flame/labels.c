#include "viewer/flame/labels.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "config/text.h"
#include "viewer/flame/pack.h"

struct label_entry {
    uint32_t key, text;
};

static bool is_offered(const struct labels *labels, uint32_t key)
{
    return labels->value_counts[key] <= LABELS_MAX_VALUES;
}

/* Returns 1 with the label's numbers, 0 if its key has too many values, or -ENOMEM. */
static int add_label(struct labels *labels, struct profile_label label, struct label_entry *entry)
{
    uint32_t key;
    int added = intern_add(&labels->keys, label.key, strlen(label.key), &key);
    if (added < 0 || ARRAY_RESERVE(labels->value_counts, labels->key_capacity, labels->keys.count))
        return -ENOMEM;
    if (added)
        labels->value_counts[key] = 0;
    if (!is_offered(labels, key))
        return 0;

    char *text = label.text ? text_format("%s = %s", label.key, label.text)
                            : text_format("%s = %" PRId64, label.key, label.number);
    added = text ? intern_add(&labels->texts, text, strlen(text), &entry->text) : -ENOMEM;
    free(text);
    if (added < 0)
        return added;
    labels->value_counts[key] += (size_t)added;
    entry->key = key;
    return 1;
}

/* A ticket is a number in `surveyed` plus one. */
static int survey_set(struct labels *labels, const struct profile *profile,
                      struct profile_sample sample, uint32_t *ticket)
{
    if (ARRAY_RESERVE(labels->entries, labels->entry_capacity, sample.label_count + 1))
        return -ENOMEM;
    size_t count = 0;
    for (size_t place = 0; place < sample.label_count; place++) {
        int offered = add_label(labels, profile_label(profile, sample.label_set, place),
                                &labels->entries[count]);
        if (offered < 0)
            return offered;
        count += (size_t)offered;
    }
    if (intern_add(&labels->surveyed, labels->entries, count * sizeof *labels->entries, ticket) < 0)
        return -ENOMEM;
    ++*ticket;
    return 0;
}

int labels_survey(struct labels *labels, const struct profile *profile, uint32_t **out)
{
    uint32_t *tickets = *out = calloc(profile_label_set_count(profile), sizeof *tickets);
    int err = tickets ? 0 : -ENOMEM;
    for (size_t index = 0; !err && index < profile_sample_count(profile); index++) {
        struct profile_sample sample = profile_sample(profile, index);
        if (!tickets[sample.label_set])
            err = survey_set(labels, profile, sample, &tickets[sample.label_set]);
    }
    return err;
}

int labels_add(struct labels *labels, uint32_t ticket, uint32_t *set)
{
    size_t size, count = 0;
    const struct label_entry *entries = intern_key(&labels->surveyed, ticket - 1, &size);
    if (ARRAY_RESERVE(labels->set, labels->set_capacity, size / sizeof *entries + 1))
        return -ENOMEM;
    for (size_t place = 0; place < size / sizeof *entries; place++) {
        if (is_offered(labels, entries[place].key))
            labels->set[count++] = entries[place].text;
    }
    return intern_add(&labels->sets, labels->set, count * sizeof *labels->set, set) < 0 ? -ENOMEM
                                                                                        : 0;
}

void labels_write(FILE *stream, const struct labels *labels)
{
    pack_count(stream, labels->sets.count);
    for (uint32_t index = 0; index < labels->sets.count; index++) {
        size_t size;
        const uint32_t *set = intern_key(&labels->sets, index, &size);
        pack_count(stream, size / sizeof *set);
        for (size_t place = 0; place < size / sizeof *set; place++)
            pack_text(stream, intern_key(&labels->texts, set[place], nullptr));
    }
}

void labels_clear(struct labels *labels)
{
    intern_clear(&labels->keys);
    intern_clear(&labels->texts);
    intern_clear(&labels->surveyed);
    intern_clear(&labels->sets);
    free(labels->value_counts);
    free(labels->entries);
    free(labels->set);
    *labels = (struct labels){};
}

#include "exporter/series_labels.h"

#include <errno.h>
#include <stdlib.h>

#include "config/text.h"
#include "pprof/utf8.h"

enum {
    MAX_NAME_SIZE = 1024
};

/* The names that the servers' interfaces know, and two that must never be summed with the heap. */
static const char *const metric_names[PROFILE_KIND_COUNT] = {
    [PROFILE_CPU] = "process_cpu",  [PROFILE_ALLOC] = "memory",         [PROFILE_HEAP] = "memory",
    [PROFILE_PEAK] = "memory_peak", [PROFILE_KILLED] = "memory_killed", [PROFILE_WALL] = "wall",
    [PROFILE_CONTENTION] = "mutex",
};

static bool has_name(const struct series_labels *labels, const char *name)
{
    for (size_t index = 0; index < labels->count; index++) {
        if (!strcmp(labels->pairs[index].key, name))
            return true;
    }
    return false;
}

/* Takes `name`, which may be NULL for want of memory. */
static int add(struct series_labels *labels, char *name, const char *value)
{
    if (!name)
        return -ENOMEM;
    bool is_wanted = *value && !has_name(labels, name);
    if (!is_wanted || labels->count == SERIES_MAX_LABELS) {
        labels->lacked_room |= is_wanted;
        free(name);
        return 0;
    }
    char *repaired = utf8_repair(value);
    labels->pairs[labels->count++] = (struct config_pair){name, repaired};
    if (!repaired)
        return -ENOMEM;
    text_shorten(repaired, SERIES_MAX_VALUE_SIZE);
    return 0;
}

static char *legal_name(const char *key)
{
    char *name = text_format("label_%.*s", MAX_NAME_SIZE - (int)strlen("label_"), key);
    if (!name)
        return nullptr;
    text_restrict(name, TEXT_ALPHANUMERIC "_");
    /* The prefix stays where the name would be empty, start with a digit, or be reserved. */
    const char *bare = name + strlen("label_");
    if (*bare && !strspn(bare, TEXT_DIGITS) && strspn(bare, "_") < 2)
        memmove(name, bare, strlen(bare) + 1);
    return name;
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const struct config_pair *)left)->key,
                  ((const struct config_pair *)right)->key);
}

int series_labels_init(const struct parcel *parcel, bool with_delta, struct series_labels *out)
{
    *out = (struct series_labels){};
    const char *service = parcel_service(parcel), *metric = metric_names[parcel->kind];
    int err = add(out, strdup("__name__"), metric ? metric : profile_kind_info(parcel->kind)->name);
    if (!err)
        err = add(out, strdup("service_name"), *service ? service : "unknown_service");
    if (!err && with_delta) /* Or Pyroscope 1 would subtract each window from the next. */
        err = add(out, strdup("__delta__"), "false");
    for (struct profile_label label = {}; !err && parcel_next_label(parcel, &label);)
        err = add(out, legal_name(label.key), label.text);
    qsort(out->pairs, out->count, sizeof *out->pairs, compare_names);
    return err;
}

void series_labels_clear(struct series_labels *labels)
{
    for (size_t index = 0; index < labels->count; index++) {
        free(labels->pairs[index].key);
        free(labels->pairs[index].value);
    }
    labels->count = 0;
}

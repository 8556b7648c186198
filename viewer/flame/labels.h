/* labels.h: the sample labels that the page offers in a menu, and the sets of them that occur.
 *
 * A zeroed struct is empty. Functions return 0 or -ENOMEM. Context: ordinary thread. */
#pragma once

#include <stdio.h>

#include "base/intern.h"
#include "pprof/view.h"

/* A key with more values than this, such as a trace ID, is of no use in a menu. */
static constexpr int LABELS_MAX_VALUES = 200;

struct labels {
    /* All private. */
    struct intern keys, texts; /* A text is "KEY = VALUE". */
    size_t *value_counts;      /* By key. */
    struct intern surveyed;    /* Arrays of label_entry, some of whose keys may overflow later. */
    struct intern sets;        /* Arrays of texts. */
    struct label_entry *entries;
    uint32_t *set;
    size_t key_capacity, entry_capacity, set_capacity;
};

/* Counts the values of each key. *out, which the caller frees even after a failure, has a ticket
 * for each `label_set` that a sample has. */
int labels_survey(struct labels *labels, const struct profile *profile, uint32_t **out);

/* Once every profile is surveyed, gives the number of the set of a ticket's offered labels. */
int labels_add(struct labels *labels, uint32_t ticket, uint32_t *set);

void labels_write(FILE *stream, const struct labels *labels);

void labels_clear(struct labels *labels);

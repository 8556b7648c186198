/* graph.h: the stacks of one kind of profile and of its base, as the page needs them.
 *
 * Unlike viewer/stacks.h it keeps lines, modules, labels and every sample type, and its sums cannot
 * overflow. Context: ordinary thread. */
#pragma once

#include <stdio.h>

#include "viewer/totals.h"

/* The most frames in the distinct stacks of one graph. A browser needs four bytes for each. */
static constexpr int GRAPH_MAX_FRAMES = 50000000;

/* Writes the part of the data that data.h calls `stacks`. `base` may be NULL; otherwise only the
 * sample types that both have are written. Returns 0, -EFBIG or -ENOMEM. */
int graph_write(FILE *stream, const struct total *total, const struct total *base,
                struct patterns *hide);

/* cover.h: prints the smallest set of functions that holds a given share of the samples.
 *
 * These are functions as a linker knows them: inlined code counts for the function that holds it,
 * and overloads and specialised copies count apart. */
#pragma once

#include "viewer/top/report.h"

static constexpr int COVER_WHOLE = 1000000;

struct cover_request {
    uint32_t share; /* Of COVER_WHOLE. */
    /* Functions that match, or are not in a file with this name, count for nothing: the share is
     * of the rest. `module` may be NULL, and may have wildcards. */
    struct patterns *exclude;
    const char *module;
    bool is_plain; /* Only linkage names, one on each line. Anything else goes to the log. */
};

/* Returns 0 or -ENOMEM. */
int cover_print(const struct total *total, const struct cover_request *request,
                const struct report_style *style);

#include "pprof/lull.h"

#include <inttypes.h>
#include <stdio.h>

#include "pprof/view.h"

#define PREFIX "#no %s samples (from, to, recorded ns):"

struct lull lull_join(struct lull earlier, struct lull later)
{
    if (!earlier.recorded_ns || !later.recorded_ns)
        return earlier.recorded_ns ? earlier : later;
    struct lull both = {earlier.from_ns, later.to_ns, earlier.recorded_ns + later.recorded_ns};
    /* Windows' lengths are from another clock than their times. */
    if (both.to_ns - both.from_ns < both.recorded_ns)
        both.to_ns = both.from_ns + both.recorded_ns;
    return both;
}

void lull_format(struct lull lull, enum profile_kind kind, char comment[LULL_COMMENT_SIZE])
{
    (void)snprintf(comment, LULL_COMMENT_SIZE, PREFIX " %" PRId64 " %" PRId64 " %" PRId64,
                   profile_kind_info(kind)->name, lull.from_ns, lull.to_ns, lull.recorded_ns);
}

bool lull_next(const struct profile *profile, enum profile_kind kind, size_t *cursor,
               struct lull *out)
{
    char prefix[LULL_COMMENT_SIZE];
    (void)snprintf(prefix, sizeof prefix, PREFIX, profile_kind_info(kind)->name);
    for (const char *numbers; (numbers = profile_next_comment(profile, prefix, cursor));) {
        char *rest;
        out->from_ns = strtoimax(numbers, &rest, 10);
        out->to_ns = strtoimax(rest, &rest, 10);
        out->recorded_ns = strtoimax(rest, &rest, 10);
        if (out->from_ns > 0 && out->to_ns > out->from_ns && out->recorded_ns > 0 &&
            out->recorded_ns <= out->to_ns - out->from_ns)
            return true;
    }
    return false;
}

struct lull lull_before(const struct profile *profile, enum profile_kind kind)
{
    /* A sum of windows also tells of the lulls between them, which its duration includes. */
    struct lull lull;
    bool is_before = lull_next(profile, kind, &(size_t){}, &lull) &&
                     lull.from_ns < profile_timing(profile).time_ns;
    return is_before ? lull : (struct lull){};
}

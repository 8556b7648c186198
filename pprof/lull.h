/* lull.h: a stretch of windows in which a flow had no samples, and so has no profile.
 *
 * A rate must count that time, so the flow's next profile tells of it in a hidden comment. Until
 * there is one, each `heap` profile does. Context: ordinary thread. */
#pragma once

#include "pprof/profile.h"

static constexpr int LULL_COMMENT_SIZE = 128;

struct lull {
    int64_t from_ns, to_ns; /* Since the epoch. */
    int64_t recorded_ns;    /* Less than the stretch after a pause, or under a duty cycle. */
};

/* One that holds both. Either may have no recorded time. */
struct lull lull_join(struct lull earlier, struct lull later);

void lull_format(struct lull lull, enum profile_kind kind, char comment[LULL_COMMENT_SIZE]);

/* Steps through those of one kind that `profile` tells of. *cursor starts at 0. */
bool lull_next(const struct profile *profile, enum profile_kind kind, size_t *cursor,
               struct lull *out);

/* The one before a flow, or that in which a snapshot was taken; all zero if there is none. */
struct lull lull_before(const struct profile *profile, enum profile_kind kind);

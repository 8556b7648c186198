#include "pprof/origins.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "pprof/view.h"

#define PREFIX "#origin "

int origins_mark(struct profile *profile, struct bytes encoded)
{
    if (profile_next_comment(profile, PREFIX, &(size_t){}))
        return 0;
    char comment[sizeof PREFIX "0123456789abcdef"];
    (void)snprintf(comment, sizeof comment, PREFIX "%016" PRIx64,
                   XXH3_64bits(encoded.data, encoded.size));
    return profile_add_comment(profile, comment);
}

enum origins_overlap origins_compare(const struct intern *seen, const struct profile *profile)
{
    bool has_new = false, has_seen = false;
    size_t cursor = 0;
    for (const char *origin; (origin = profile_next_comment(profile, PREFIX, &cursor));) {
        if (intern_find(seen, origin, strlen(origin), &(uint32_t){}))
            has_seen = true;
        else
            has_new = true;
    }
    return !has_seen ? ORIGINS_ALL_NEW : has_new ? ORIGINS_SOME_SEEN : ORIGINS_ALL_SEEN;
}

int origins_note(struct intern *seen, const struct profile *profile)
{
    size_t cursor = 0;
    for (const char *origin; (origin = profile_next_comment(profile, PREFIX, &cursor));) {
        if (intern_add(seen, origin, strlen(origin), &(uint32_t){}) < 0)
            return -ENOMEM;
    }
    return 0;
}

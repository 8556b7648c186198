#include "exporter/pace.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/random.h"

static constexpr uint64_t MAX_RETRY_AFTER_NS = 900 * NS_PER_SECOND;

enum {
    BACKOFF_DOUBLINGS = 6, /* From the first back-off to the longest. */
    /* After one probe, the rest of a short run's profiles go together. */
    WIDTH_PER_DELIVERY = 4,
};

void pace_init(struct pace *pace, uint64_t max_backoff_ns)
{
    *pace = (struct pace){.width = 1, .max_backoff_ns = max_backoff_ns, .random = random_seed()};
}

bool pace_note_delivery(struct pace *pace, uint64_t round, uint64_t took_ns)
{
    /* A server that answers in batches is quick only for the request that came last. */
    pace->delivery_ns = MAX(took_ns, pace->delivery_ns / 4 * 3);
    if (round != pace->round)
        return false;
    pace->width = MIN(pace->width + WIDTH_PER_DELIVERY, PACE_MAX_WIDTH);
    pace->failures = 0;
    pace->retry_at_ns = 0;
    return true;
}

bool pace_note_failure(struct pace *pace, uint64_t round, uint64_t now_ns, uint64_t retry_after_ns)
{
    uint64_t asked_ns = MIN(retry_after_ns, MAX_RETRY_AFTER_NS);
    if (asked_ns)
        pace->forbidden_until_ns = MAX(pace->forbidden_until_ns, now_ns + asked_ns);
    if (round != pace->round) {
        pace->retry_at_ns = MAX(pace->retry_at_ns, pace->forbidden_until_ns);
        return false;
    }
    unsigned doublings = MIN(pace->failures, BACKOFF_DOUBLINGS);
    uint64_t half_ns = pace->max_backoff_ns >> (BACKOFF_DOUBLINGS + 1 - doublings);
    uint64_t jitter_ns = random_next(&pace->random) % (half_ns + 1);
    pace->retry_at_ns = now_ns + MAX(asked_ns, half_ns) + jitter_ns;
    pace->failed_at_ns = now_ns;
    pace->failures++;
    pace->round++;
    pace->width = 1;
    return true;
}

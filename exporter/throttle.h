/* throttle.h: keeps a message that repeats from flooding the log. */
#pragma once

#include "base/clock.h"

static constexpr uint64_t THROTTLE_INTERVAL_NS = 600 * NS_PER_SECOND;

/* Starts zeroed. */
struct throttle {
    uint64_t next_ns;
};

/* True the first time, and then at most once in ten minutes. */
static inline bool throttle_allows(struct throttle *throttle)
{
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    if (now < throttle->next_ns)
        return false;
    throttle->next_ns = now + THROTTLE_INTERVAL_NS;
    return true;
}

/* pace.h: when a destination may get its next attempt, and how many at once.
 *
 * One that is new or has just failed gets a single probe, and each delivery allows more. Attempts
 * that were under way together make one round, whose first failure speaks for all of them.
 * Times are on CLOCK_MONOTONIC. Context: ordinary thread, one at a time. */
#pragma once

#include <stdint.h>

enum {
    /* Pyroscope 2 answers about twice a second, so this lets some 30 profiles a second through. */
    PACE_MAX_WIDTH = 16
};

/* Callers only read it. */
struct pace {
    unsigned width; /* How many attempts may be under way. */
    uint64_t round; /* Note it when an attempt starts, and pass it in when that ends. */
    uint64_t failed_at_ns;
    uint64_t retry_at_ns;        /* The end of the back-off; 0 while deliveries work. */
    uint64_t forbidden_until_ns; /* What the server asked for, which no hurry overrides. */
    uint64_t delivery_ns;        /* What the slower of the last deliveries took; 0 before any. */

    uint64_t max_backoff_ns, random;
    unsigned failures; /* Rounds in a row. */
};

void pace_init(struct pace *pace, uint64_t max_backoff_ns);

/* Both return false for an attempt whose round had failed already. It then neither ends the
 * back-off nor doubles it, but its `retry_after_ns` holds. */
bool pace_note_delivery(struct pace *pace, uint64_t round, uint64_t took_ns);
bool pace_note_failure(struct pace *pace, uint64_t round, uint64_t now_ns, uint64_t retry_after_ns);

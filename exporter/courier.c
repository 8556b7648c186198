#include "exporter/courier.h"

#include <errno.h>
#include <stdlib.h>

#include "base/log.h"

/* A profile that keeps failing rests after each turn until another one gets through. That tells a
 * bad profile from an outage, which must not use up anyone's turns. */
enum {
    TRIES_PER_TURN = 4,
    TURNS = 3,
};

void courier_init(struct courier *courier, struct sink *sink, struct backlog *backlog,
                  uint64_t max_backoff_ns)
{
    *courier = (struct courier){.sink = sink, .backlog = backlog};
    pace_init(&courier->pace, max_backoff_ns);
}

struct backlog_item *courier_next(const struct courier *courier)
{
    if (courier->flight_count >= courier->pace.width)
        return nullptr;
    struct backlog_item *item = TAILQ_FIRST(&courier->backlog->items);
    while (item && (item->is_resting || item->is_in_flight))
        item = TAILQ_NEXT(item, link);
    if (!item || !courier->flight_count)
        return item;

    uint64_t cost = spool_cost(item->entry.size);
    for (size_t index = 0; index < courier->flight_count; index++)
        cost += spool_cost(courier->flights[index].item->entry.size);
    return cost <= backlog_flight_allowance(courier->backlog) ? item : nullptr;
}

static void wake_resting(struct courier *courier)
{
    if (!courier->has_resting)
        return;
    courier->has_resting = false;
    struct backlog_item *item;
    TAILQ_FOREACH (item, &courier->backlog->items, link)
        item->is_resting = false;
}

static void note_delivery(struct courier *courier, const struct courier_flight *flight)
{
    backlog_remove(courier->backlog, flight->item, TALLY_DELIVERED);
    wake_resting(courier);
    uint64_t took_ns = clock_ns(CLOCK_MONOTONIC) - flight->started_ns;
    if (pace_note_delivery(&courier->pace, flight->round, took_ns) && courier->outage_was_logged) {
        courier->outage_was_logged = false;
        log_message("delivery to %s works again", courier->sink->place);
    }
}

static void give_up(struct courier *courier, const struct courier_flight *flight)
{
    const struct attempt *attempt = &flight->attempt;
    struct spool *spool = courier->backlog->spool;
    bool is_kept = spool && !spool_keep_refused(spool, &attempt->parcel, attempt->summary->time_ns);
    if (throttle_allows(&courier->refusals[attempt->outcome.code % COURIER_REFUSAL_THROTTLES]))
        log_message("%s refused a profile: %s%s%s", courier->sink->place, attempt->outcome.reason,
                    is_kept ? "; refused profiles are kept in " : "",
                    is_kept ? spool_refused_folder(spool) : "");
    backlog_remove(courier->backlog, flight->item, TALLY_REFUSED);
}

static void note_failure(struct courier *courier, const struct courier_flight *flight)
{
    const struct outcome *outcome = &flight->attempt.outcome;
    struct backlog_item *item = flight->item;
    bool is_first = pace_note_failure(&courier->pace, flight->round, clock_ns(CLOCK_MONOTONIC),
                                      outcome->retry_after_ns);
    /* Failing along with others, as under a rate limit, says nothing against a profile. */
    if (is_first && outcome->verdict == VERDICT_DOUBTFUL && ++item->doubts % TRIES_PER_TURN == 0) {
        if (item->doubts == TRIES_PER_TURN * TURNS) {
            give_up(courier, flight);
            return;
        }
        item->is_resting = courier->has_resting = true;
    }
    tally_add(courier->backlog->tally, TALLY_FAILED_ATTEMPTS, 1);
    if (throttle_allows(&courier->outages)) {
        courier->outage_was_logged = true;
        log_message("cannot deliver to %s for now: %s", courier->sink->place, outcome->reason);
    }
}

static void land(struct courier *courier, const struct courier_flight *flight)
{
    flight->item->is_in_flight = false;
    flight->item->size_limit = flight->attempt.size_limit;
    switch (flight->attempt.outcome.verdict) {
    case VERDICT_DELIVERED:
        note_delivery(courier, flight);
        break;
    case VERDICT_UNAVAILABLE:
    case VERDICT_DOUBTFUL:
        note_failure(courier, flight);
        break;
    case VERDICT_TOO_LARGE: /* It goes again without a pause, under its new limit. */
        break;
    case VERDICT_REFUSED:
        give_up(courier, flight);
        break;
    }
    free(flight->bytes.data);
}

void courier_start(struct courier *courier, struct backlog_item *item)
{
    struct courier_flight flight = {
        .item = item,
        .attempt = {.summary = &item->entry.summary, .size_limit = item->size_limit},
        .round = courier->pace.round,
        .started_ns = clock_ns(CLOCK_MONOTONIC),
    };
    int err = backlog_read(courier->backlog, item, &flight.bytes, &flight.attempt.parcel);
    if (err == -EBADMSG)
        return;
    if (err) {
        flight.attempt.outcome = outcome_of_error(VERDICT_UNAVAILABLE, err);
    } else {
        if (courier->sink->is_remote) /* A file that failed is known not to be there. */
            backlog_mark_attempted(courier->backlog, item);
        item->is_in_flight = true;
        courier->sink->start(courier->sink, &flight.attempt);
    }
    if (flight.attempt.transfer)
        courier->flights[courier->flight_count++] = flight;
    else
        land(courier, &flight);
}

void courier_advance(struct courier *courier, bool must_end)
{
    struct sink *sink = courier->sink;
    sink->wait(sink);
    size_t kept = 0;
    for (size_t index = 0; index < courier->flight_count; index++) {
        struct courier_flight flight = courier->flights[index];
        if (sink->finish(sink, &flight.attempt, must_end))
            land(courier, &flight);
        else
            courier->flights[kept++] = flight;
    }
    courier->flight_count = kept;
}

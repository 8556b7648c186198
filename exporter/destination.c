#include "exporter/destination.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/log.h"
#include "exporter/courier.h"
#include "exporter/thread.h"
#include "pprof/compress.h"

#define NEVER UINT64_MAX
static constexpr uint64_t HURRIED_BACKOFF_NS = 40 * NS_PER_MS;
static constexpr uint64_t MARGIN_NS = 50 * NS_PER_MS;
static constexpr uint64_t LULL_AFTER_FLUSH_NS = 250 * NS_PER_MS;

enum {
    HURRIED_TRIES = 3
};

struct destination {
    struct destination_options options;
    struct tally tally;
    pthread_t thread;

    /* Never held across I/O, so a submitter cannot be kept waiting by a disk or a server. */
    pthread_mutex_t lock;
    pthread_cond_t has_work, has_settled;
    struct backlog inbox;
    uint64_t hurry_until_ns, stop_at_ns;
    unsigned hurried_tries;
    bool has_news; /* Something was submitted since the last hurry. */
    bool is_settled, has_ended, is_abandoned;
    int64_t losses_reported;

    /* The thread's own. */
    struct backlog backlog;
    struct courier courier;
    uint64_t adopt_at_ns;
};

static uint64_t now_ns(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}

/* Returns false once the deadline has passed. */
static bool wait_until(struct destination *destination, pthread_cond_t *condition,
                       uint64_t deadline_ns)
{
    if (deadline_ns == NEVER)
        return !pthread_cond_wait(condition, &destination->lock);
    struct timespec deadline = timespec_from_ns(deadline_ns);
    return !pthread_cond_clockwait(condition, &destination->lock, CLOCK_MONOTONIC, &deadline);
}

/* Moves new parcels to the backlog, and so to the spool. Releases the lock meanwhile. */
static void admit(struct destination *destination)
{
    backlog_move_all(&destination->inbox, &destination->backlog);
    pthread_mutex_unlock(&destination->lock);
    if (now_ns() >= destination->adopt_at_ns) {
        backlog_adopt(&destination->backlog);
        destination->adopt_at_ns = now_ns() + destination->options.max_backoff_ns;
    }
    backlog_settle(&destination->backlog);
    pthread_mutex_lock(&destination->lock);
}

/* When the next attempt may start for the sake of a flush or a stop, or NEVER. */
static uint64_t hurried_start_ns(const struct destination *destination)
{
    if (!destination->hurried_tries)
        return NEVER;
    const struct pace *pace = &destination->courier.pace;
    uint64_t pause_ns = HURRIED_BACKOFF_NS << (HURRIED_TRIES - destination->hurried_tries);
    uint64_t start_ns = MIN(pace->retry_at_ns, pace->failed_at_ns + pause_ns);
    start_ns = MAX(start_ns, pace->forbidden_until_ns);
    return start_ns <= destination->hurry_until_ns ? start_ns : NEVER;
}

/* An upload that an exit cuts off may be stored all the same, and then counts twice when the spool
 * replays it. So none starts just before the deadline of a stop, or around that of a flush, which a
 * stop often follows. Gives the earliest start, which may be NEVER. */
static uint64_t safe_start_ns(const struct destination *destination)
{
    if (!destination->options.sink->is_remote)
        return 0;
    uint64_t now = now_ns(), took_ns = destination->courier.pace.delivery_ns;
    uint64_t end_ns = now + (destination->options.spool && took_ns ? 2 * took_ns + MARGIN_NS : 0);
    if (end_ns >= destination->stop_at_ns)
        return NEVER;
    uint64_t resume_ns = destination->hurry_until_ns + LULL_AFTER_FLUSH_NS;
    bool is_near_flush = end_ns > now && end_ns >= destination->hurry_until_ns && now < resume_ns;
    return is_near_flush ? resume_ns : 0;
}

struct plan {
    struct backlog_item *item;
    uint64_t start_ns; /* NEVER if only news can lead to another attempt. */
    bool is_awaited;   /* A flush or a stop waits for this attempt. */
};

static struct plan plan_attempt(const struct destination *destination)
{
    struct backlog_item *item = courier_next(&destination->courier);
    if (!item)
        return (struct plan){.start_ns = NEVER};
    uint64_t retry_ns = destination->courier.pace.retry_at_ns;
    if (retry_ns && destination->stop_at_ns != NEVER)
        retry_ns = NEVER; /* A stop does not sit out a back-off. */
    uint64_t hurried_ns = hurried_start_ns(destination), safe_ns = safe_start_ns(destination);
    uint64_t due_ns = MIN(hurried_ns, retry_ns);
    return (struct plan){item, MAX(due_ns, safe_ns), hurried_ns != NEVER && !safe_ns};
}

/* Starts an attempt with `item`, or if that is NULL sees to those under way. Releases the lock
 * meanwhile. */
static void work(struct destination *destination, struct backlog_item *item)
{
    struct courier *courier = &destination->courier;
    uint64_t round = courier->pace.round;
    bool must_end = now_ns() >= destination->stop_at_ns;
    pthread_mutex_unlock(&destination->lock);
    if (item)
        courier_start(courier, item);
    else
        courier_advance(courier, must_end);
    pthread_mutex_lock(&destination->lock);
    bool has_failed = courier->pace.round != round;
    if (has_failed && destination->hurried_tries)
        destination->hurried_tries--;
}

static void deliver_until_stopped(struct destination *destination)
{
    admit(destination);
    for (;;) {
        if (!TAILQ_EMPTY(&destination->inbox.items))
            admit(destination);
        struct plan plan = plan_attempt(destination);
        if (plan.start_ns <= now_ns()) {
            work(destination, plan.item);
        } else if (destination->courier.flight_count) {
            work(destination, nullptr);
        } else if (TAILQ_EMPTY(&destination->inbox.items)) {
            if (!plan.is_awaited) {
                destination->is_settled = true;
                destination->hurried_tries = 0;
                pthread_cond_broadcast(&destination->has_settled);
                if (destination->stop_at_ns != NEVER)
                    break;
            }
            wait_until(destination, &destination->has_work, plan.start_ns);
        }
    }
    admit(destination); /* A last try at spooling what a full disk refused. */
}

static void release_resources(struct destination *destination)
{
    backlog_clear(&destination->inbox);
    backlog_clear(&destination->backlog);
    spool_destroy(destination->options.spool);
    destination->options.sink->destroy(destination->options.sink);
}

static void free_destination(struct destination *destination)
{
    pthread_cond_destroy(&destination->has_settled);
    pthread_cond_destroy(&destination->has_work);
    pthread_mutex_destroy(&destination->lock);
    free(destination);
}

static void *run(void *argument)
{
    struct destination *destination = argument;
    pthread_mutex_lock(&destination->lock);
    deliver_until_stopped(destination);
    pthread_mutex_unlock(&destination->lock);

    size_t lost = destination->backlog.unspooled_count;
    if (lost)
        log_message("lost %zu profile%s that could not be delivered to %s", lost,
                    lost == 1 ? "" : "s", destination->options.sink->place);
    release_resources(destination);

    pthread_mutex_lock(&destination->lock);
    destination->has_ended = true;
    bool is_abandoned = destination->is_abandoned;
    pthread_cond_broadcast(&destination->has_settled);
    pthread_mutex_unlock(&destination->lock);
    if (is_abandoned)
        free_destination(destination);
    return nullptr;
}

int destination_start(const struct destination_options *options, struct destination **out)
{
    struct destination *destination = malloc(sizeof *destination);
    if (!destination) {
        spool_destroy(options->spool);
        options->sink->destroy(options->sink);
        return -ENOMEM;
    }
    *destination = (struct destination){.options = *options,
                                        .lock = PTHREAD_MUTEX_INITIALIZER,
                                        .has_work = PTHREAD_COND_INITIALIZER,
                                        .has_settled = PTHREAD_COND_INITIALIZER,
                                        .stop_at_ns = NEVER,
                                        .has_news = true};
    /* The inbox can fill again while the thread is still fitting its last contents into the
     * backlog, so it counts twice. The last eighth is for the result of a merge. */
    uint64_t eighth = options->max_memory / 8;
    const char *place = options->sink->place;
    backlog_init(&destination->inbox, 2 * eighth, nullptr, &destination->tally, place);
    backlog_init(&destination->backlog, 3 * eighth, options->spool, &destination->tally, place);
    courier_init(&destination->courier, options->sink, &destination->backlog,
                 options->max_backoff_ns);

    const char *name = options->sink->is_remote ? "profcast-upload" : "profcast-files";
    int err = thread_start(name, run, destination, &destination->thread);
    if (err) {
        release_resources(destination);
        free_destination(destination);
        return err;
    }
    *out = destination;
    return 0;
}

void destination_submit(struct destination *destination, const struct parcel_summary *summary,
                        struct bytes parcel)
{
    tally_add(&destination->tally, TALLY_SUBMITTED, 1);
    struct bytes copy;
    if (!parcel.data || compress_pack(COMPRESS_NONE, parcel.data, parcel.size, &copy)) {
        tally_add(&destination->tally, TALLY_DROPPED, 1);
        return;
    }
    pthread_mutex_lock(&destination->lock);
    backlog_add(&destination->inbox, summary, copy);
    backlog_settle(&destination->inbox);
    destination->has_news = true;
    destination->is_settled = false;
    pthread_cond_signal(&destination->has_work);
    pthread_mutex_unlock(&destination->lock);
}

static void hurry(struct destination *destination, uint64_t deadline_ns, unsigned tries)
{
    if (destination->hurry_until_ns < deadline_ns || destination->stop_at_ns != NEVER)
        destination->hurry_until_ns = deadline_ns;
    destination->hurried_tries = tries;
    destination->has_news = destination->is_settled = false;
    pthread_cond_signal(&destination->has_work);
}

void destination_hurry(struct destination *destination, uint64_t deadline_ns)
{
    pthread_mutex_lock(&destination->lock);
    hurry(destination, deadline_ns, HURRIED_TRIES);
    pthread_mutex_unlock(&destination->lock);
}

bool destination_wait(struct destination *destination, uint64_t deadline_ns)
{
    const struct tally *tally = &destination->tally;
    pthread_mutex_lock(&destination->lock);
    while (!destination->is_settled &&
           wait_until(destination, &destination->has_settled, deadline_ns)) {
    }
    int64_t losses = tally_get(tally, TALLY_REFUSED) + tally_get(tally, TALLY_DROPPED) +
                     tally_get(tally, TALLY_DAMAGED);
    bool is_whole = losses == destination->losses_reported && !tally_get(tally, TALLY_WAITING);
    destination->losses_reported = losses;
    pthread_mutex_unlock(&destination->lock);
    return is_whole;
}

void destination_request_stop(struct destination *destination, uint64_t deadline_ns)
{
    pthread_mutex_lock(&destination->lock);
    destination->stop_at_ns = MIN(deadline_ns, NEVER - 1);
    /* What a flush has just failed to deliver is not tried all over again. */
    hurry(destination, deadline_ns,
          destination->has_news ? HURRIED_TRIES : destination->hurried_tries);
    pthread_mutex_unlock(&destination->lock);
}

void destination_join(struct destination *destination, uint64_t deadline_ns)
{
    pthread_t thread = destination->thread;
    pthread_mutex_lock(&destination->lock);
    while (!destination->has_ended &&
           wait_until(destination, &destination->has_settled, deadline_ns)) {
    }
    bool is_abandoned = destination->is_abandoned = !destination->has_ended;
    pthread_mutex_unlock(&destination->lock);

    if (is_abandoned) {
        log_message("a delivery is stuck, and was left behind");
        pthread_detach(thread);
        return;
    }
    pthread_join(thread, nullptr);
    free_destination(destination);
}

const struct tally *destination_tally(const struct destination *destination)
{
    return &destination->tally;
}

#include "collector/wall.h"

#include <errno.h>
#include <semaphore.h>

#include "base/array.h"
#include "base/clock.h"
#include "collector/include/profcast.h"
#include "collector/link.h"
#include "collector/locals.h"
#include "collector/next.h"
#include "collector/protocol/embedded.h"
#include "collector/wall_visit.h"

enum {
    MAX_VISITS = 64,
    MAX_RATE = 1000
};

static bool is_prepared;
static uint32_t stack_depth;
static pthread_t sampler;
static _Atomic pid_t running_in;
static sem_t stopping;

/* Every record, in an array: each lies on a page of its own, so following their list is slow. */
struct pool {
    struct thread **records;
    size_t count, capacity;
    struct thread *newest;
};

static void add_new_records(struct pool *pool)
{
    struct thread *first = thread_first();
    size_t count = pool->count;
    for (struct thread *thread = first; thread != pool->newest; thread = thread->next) {
        if (ARRAY_RESERVE(pool->records, pool->capacity, count + 1))
            return;
        pool->records[count++] = thread;
    }
    pool->count = count;
    pool->newest = first;
}

/* Fills the reservoir, the front of the array, with a uniform choice among the open accounts. A
 * visit weighs all the time since the one before, so a thread that is left out loses nothing. */
static size_t choose(struct pool *pool)
{
    size_t chosen = 0;
    for (size_t end = pool->count; chosen < MAX_VISITS && chosen < end;) {
        struct thread **drawn =
            &pool->records[chosen + random_next(locals_random()) % (end - chosen)];
        struct thread *thread = *drawn;
        struct thread **place = &pool->records[thread->wall.is_open ? chosen++ : --end];
        *drawn = *place;
        *place = thread;
    }
    return chosen;
}

static void visit_some(struct region_header *header, struct pool *pool)
{
    add_new_records(pool);
    header->counters[COUNTER_THREADS_SEEN] += header->thread_count;
    for (size_t left = choose(pool); left; left--) {
        struct thread *thread = pool->records[left - 1];
        if (atomic_exchange(&thread->wall.is_locked, true))
            continue;
        enum region_counter outcome =
            thread->wall.is_open ? wall_visit(thread) : COUNTER_THREADS_GONE;
        thread->wall.is_locked = false;
        if (outcome == COUNTER_THREADS_FAILED)
            storage_notice(NOTICE_WALL_UNREADABLE);
        if (outcome != COUNTER_THREADS_SEEN)
            storage_count(header, outcome);
    }
}

/* About normal, with a deviation of a tenth, so that rounds cannot lock step with the program. */
static uint64_t dither(uint64_t period_ns)
{
    uint64_t sum = 0;
    for (int term = 0; term < 3; term++)
        sum += random_next(locals_random()) % (period_ns / 5);
    return period_ns - 3 * (period_ns / 10) + sum;
}

/* Returns false if it is time to stop. */
static bool await_round(uint64_t *round_ns)
{
    const struct region_header *header = storage_header();
    uint64_t rate = header && header->wall_rate ? header->wall_rate : 1;
    uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    uint64_t period_ns = dither(NS_PER_SECOND / (rate < MAX_RATE ? rate : MAX_RATE));
    *round_ns = *round_ns + period_ns > now_ns ? *round_ns + period_ns : now_ns + period_ns;
    struct timespec deadline = timespec_from_ns(*round_ns);
    while (sem_clockwait(&stopping, CLOCK_MONOTONIC, &deadline)) {
        if (errno == ETIMEDOUT)
            return true;
    }
    return false;
}

static void *run(void *started)
{
    locals.is_ours = true;
    next.prctl(PR_SET_NAME, EMBEDDED_THREAD_NAME "-wall");
    /* A table of its own, so that it never takes a number that the host counts on. */
    bool is_able = !close_range(0, ~0U, CLOSE_RANGE_UNSHARE);
    if (!is_able || !wall_visit_begin(stack_depth))
        storage_notice(NOTICE_WALL_UNREADABLE);
    sem_post(started);
    struct pool pool = {};
    for (uint64_t round_ns = 0; await_round(&round_ns);) {
        struct region_header *header = storage_header();
        if (header && is_able)
            visit_some(header, &pool);
    }
    free(pool.records);
    return nullptr;
}

void wall_start(void)
{
    struct region_header *header = storage_header();
    if (!is_prepared || !storage_is_ours() || header->state >= REGION_STOPPING ||
        running_in == getpid())
        return;
    sigset_t all;
    sigfillset(&all);
    pthread_attr_t attributes;
    sem_t started;
    bool was_ours = locals.is_ours;
    locals.is_ours = true;
    pthread_attr_init(&attributes);
    pthread_attr_setsigmask_np(&attributes, &all);
    sem_init(&stopping, 0, 0);
    sem_init(&started, 0, 0);
    if (next.pthread_create(&sampler, &attributes, run, &started)) {
        storage_notice(NOTICE_WALL_UNREADABLE);
    } else {
        int state;
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
        while (sem_wait(&started))
            continue;
        pthread_setcancelstate(state, nullptr);
        running_in = getpid();
        header->abilities |= REGION_HAS_WALL_SAMPLER;
    }
    pthread_attr_destroy(&attributes);
    locals.is_ours = was_ours;
}

bool wall_stop(void)
{
    if (!running_in || !atomic_compare_exchange_strong(&running_in, &(pid_t){getpid()}, 0))
        return false;
    int state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    sem_post(&stopping);
    pthread_join(sampler, nullptr);
    pthread_setcancelstate(state, nullptr);
    return true;
}

static void in_parent(void)
{
    wall_visit_after_fork(false);
}

static void in_child(void)
{
    int saved_errno = errno;
    wall_visit_after_fork(true);
    wall_start();
    errno = saved_errno;
}

void wall_prepare(const struct tree *tree)
{
    if (is_prepared || !tree->wall_rate || !wall_account_enable(&tree->wall_threads))
        return;
    is_prepared = true;
    stack_depth = (uint32_t)tree->stack_depth;
    /* Making a thread allocates, so the allocator's fork handlers must come before ours. */
    void *(*volatile allocate)(size_t) = malloc;
    free(allocate(1));
    pthread_atfork(wall_visit_before_fork, in_parent, in_child);
}

EXPORT void profcast_wall_include(int is_included)
{
    if (locals.thread)
        locals.thread->wall.choice = is_included ? 1 : -1;
}

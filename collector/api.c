#include "collector/api.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "collector/embed.h"
#include "collector/foreign_runtime.h"
#include "collector/heap.h"
#include "collector/include/profcast.h"
#include "collector/libc/optional.h"
#include "collector/lifecycle.h"
#include "collector/link.h"
#include "collector/next.h"
#include "collector/preload.h"
#include "collector/thread.h"
#include "collector/wall.h"

/* Checked for errors, so that exit from a handler that interrupted a call does not deadlock. */
static pthread_mutex_t control = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static int cancel_state;

int __cxa_thread_atexit_impl(void (*function)(void *), void *argument, void *module);
[[gnu::visibility("hidden")]] extern void *__dso_handle;

static bool lock(void)
{
    int state;
    if (pthread_mutex_lock(&control))
        return false;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    cancel_state = state;
    return true;
}

static void unlock(void)
{
    int state = cancel_state;
    pthread_mutex_unlock(&control);
    pthread_setcancelstate(state, nullptr);
}

static void reset_in_child(void)
{
    control = (pthread_mutex_t)PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
    embed_in_child();
}

/* In between, allocations are not sampled and new threads are the engine's. */
static void begin_own_work(void)
{
    locals.is_ours = true;
}

static void end_own_work(void)
{
    locals.is_ours = false;
    heap_restart();
}

/* Not under `control`, so that a fork never waits for another thread's flush. */
static const struct tree *tree_for_fork(void)
{
    int state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    bool was_ours = locals.is_ours;
    begin_own_work();
    const struct tree *tree = embed_agent_tree();
    if (!was_ours)
        end_own_work();
    pthread_setcancelstate(state, nullptr);
    return tree;
}

static void stop_engine(void)
{
    begin_own_work();
    embed_stop();
    end_own_work();
}

/* The engine makes its last window as it stops, and an agent when it is asked to. */
static int stop(enum region_state state)
{
    if (lifecycle_leave(state) == REGION_STOPPED) {
        stop_engine();
        return 0;
    }
    cpu_mute(true);
    int err = link_flush();
    wall_stop();
    stop_engine();
    cpu_mute(false);
    lifecycle_leave(REGION_STOPPED);
    return err;
}

void api_before_exit(void)
{
    int saved_errno = errno;
    if (embed_is_running() && lock()) {
        stop(REGION_EXITED);
        unlock();
    }
    errno = saved_errno;
}

static void at_main_thread_exit(void *)
{
    api_before_exit();
}

/* A return from main reaches exit without the hook. Thread-local destructors are the first thing
 * that exit runs, and the main thread runs them at no other time. */
static void watch_main_thread(void)
{
    static bool is_watched;
    if (!is_watched && gettid() == getpid()) {
        is_watched = true;
        __cxa_thread_atexit_impl(at_main_thread_exit, nullptr, &__dso_handle);
    }
}

[[gnu::constructor]] static void watch_if_linked(void)
{
    if (!preload_tree() && optional_all_exist())
        watch_main_thread();
}

static int start(const struct profcast_options *options)
{
    static bool has_handlers, has_exit_handler;
    const struct tree *tree = preload_tree();
    if (tree)
        return lifecycle_start(tree, false);
    if (!optional_all_exist()) {
        preload_report_libc();
        return -ENOTSUP;
    }
    if (foreign_runtime_tracks_memory()) {
        log_message("cannot profile a program with ThreadSanitizer or MemorySanitizer");
        return -ENOTSUP;
    }

    begin_own_work();
    if (!has_handlers) {
        has_handlers = true;
        pthread_atfork(nullptr, nullptr, reset_in_child);
        (void)at_quick_exit(api_before_exit);
    }
    watch_main_thread();
    int err = embed_start(options, &tree);
    /* After the engine's libraries have registered theirs, so that ours runs first. */
    if (!err && !has_exit_handler)
        has_exit_handler = !atexit(api_before_exit);
    end_own_work();
    if (err)
        return err;

    bool is_embedded = tree->home == TREE_HOME_EMBEDDED;
    lifecycle_tree_for_fork = is_embedded ? tree_for_fork : nullptr;
    err = lifecycle_start(tree, false);
    if (err) {
        log_message("cannot start sampling: %s", strerror(-err));
        stop_engine();
    }
    return err;
}

EXPORT int profcast_start(const struct profcast_options *options)
{
    /* A caller built against an older header has fewer fields. */
    struct profcast_options known = {};
    if (options && options->size < sizeof options->size) {
        log_message("profcast_start: set options.size to sizeof(struct profcast_options)");
        return -EINVAL;
    }
    if (options)
        memcpy(&known, options, options->size < sizeof known ? options->size : sizeof known);

    next_resolved();
    if (!lock())
        return -EDEADLK;
    int err = lifecycle_is_running() ? 0 : start(&known);
    unlock();
    return err;
}

EXPORT int profcast_flush(void)
{
    if (!lock())
        return -EDEADLK;
    lifecycle_settle();
    int err = lifecycle_is_running() ? link_flush() : -ESRCH;
    unlock();
    return err;
}

EXPORT int profcast_stop(void)
{
    if (!lock())
        return -EDEADLK;
    int err = stop(REGION_STOPPING);
    unlock();
    return err;
}

/* The clocks are read first, so that the time so far falls on its own side of the change. */
static int change_pause(void (*change)(struct region_header *))
{
    struct region_header *header = storage_header();
    if (!header || !lifecycle_is_running())
        return -ESRCH;
    bool was_busy = locals_enter();
    cpu_settle_all();
    wall_account_settle_all(false);
    change(header);
    locals_leave(was_busy);
    return 0;
}

EXPORT int profcast_pause(void)
{
    return change_pause(control_pause);
}

EXPORT int profcast_resume(void)
{
    return change_pause(control_resume);
}

EXPORT int profcast_set(const char *setting)
{
    if (!lock())
        return -EDEADLK;
    int err = -ESRCH;
    if (lifecycle_is_running()) {
        struct region_header *header = storage_header();
        uint64_t cpu_rate = header->cpu_rate;
        begin_own_work();
        err = control_set(header, setting);
        end_own_work();
        if (!cpu_rate && header->cpu_rate)
            cpu_restart_all();
    }
    unlock();
    return err;
}

EXPORT int profcast_read_counters(struct profcast_counters *counters)
{
    const struct region_header *header = storage_header();
    if (!counters || counters->size < sizeof counters->size)
        return -EINVAL;
    if (!header)
        return -ESRCH;
    struct profcast_counters all = {
        .size = counters->size,
        .cpu_samples = header->counters[COUNTER_CPU_SAMPLES],
        .heap_samples = header->counters[COUNTER_HEAP_SAMPLES],
        .lost_samples = header->counters[COUNTER_LOST_SAMPLES],
        .cut_stacks = header->counters[COUNTER_CUT_STACKS],
        .live_bytes = header->live_bytes >> REGION_FRACTION_BITS,
        .peak_bytes = header->peak_bytes >> REGION_FRACTION_BITS,
        .wall_samples = header->counters[COUNTER_WALL_SAMPLES],
        .contention_samples = header->counters[COUNTER_CONTENTION_SAMPLES],
        .wall_threads_seen = header->counters[COUNTER_THREADS_SEEN],
        .wall_threads_sampled = header->counters[COUNTER_THREADS_SAMPLED],
        .wall_threads_gone = header->counters[COUNTER_THREADS_GONE],
        .wall_threads_failed = header->counters[COUNTER_THREADS_FAILED],
    };
    memcpy(counters, &all, all.size < sizeof all ? all.size : sizeof all);
    return 0;
}

bool api_park_engine(void)
{
    if (!embed_is_running() || !lock())
        return false;
    stop_engine();
    return true;
}

void api_unpark_engine(void)
{
    const struct tree *tree;
    begin_own_work();
    int err = embed_restart(&tree);
    end_own_work();
    if (err)
        lifecycle_leave(REGION_STOPPED);
    else
        lifecycle_relink(tree);
    unlock();
}

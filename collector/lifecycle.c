#include "collector/lifecycle.h"

#include <errno.h>

#include <sys/resource.h>

#include "base/clock.h"
#include "collector/crash.h"
#include "collector/foreign_runtime.h"
#include "collector/heap.h"
#include "collector/hooks/native_calls.h"
#include "collector/link.h"
#include "collector/next.h"
#include "collector/signal_share.h"
#include "collector/thread.h"
#include "collector/unwind/libunwind.h"
#include "collector/wall.h"

const struct tree *(*lifecycle_tree_for_fork)(void);

static const struct tree *current_tree;
static bool forks_are_wanted;

/* What the forking thread saw just before the fork. */
[[gnu::tls_model("initial-exec")]] static thread_local struct {
    const struct tree *tree;
    bool had_region, was_stopped, was_held, engine_has_files;
} forking;

bool lifecycle_wants_child(const struct tree *tree)
{
    return tree_patterns_match(&tree->children, program_invocation_short_name);
}

bool lifecycle_is_running(void)
{
    const struct region_header *header = storage_header();
    return storage_is_ours() && header->state != REGION_STOPPED;
}

/* Without this, frees would go unseen and every sampled block would look like a leak. */
static bool malloc_reaches_us(void)
{
    void *(*volatile allocate)(size_t) = malloc;
    if (allocate == hooks_malloc)
        return true;
    /* A program that is not position-independent has an address of its own for malloc. */
    uint64_t progress = heap_progress();
    free(allocate(1));
    return heap_progress() != progress;
}

static void apply_settings(struct region_header *header, const struct tree *tree)
{
    header->pinned = (uint32_t)tree->pinned;
    header->cpu_rate = tree->cpu_rate;
    header->heap_interval = tree->heap_interval;
    header->wall_rate = tree->wall_rate;
    header->contention_interval_ns = tree->contention_interval_ns;
    header->wants_timeline = (uint32_t)tree->wants_timeline;
    control_resume(header);
    control_set_duty(header, tree->duty);
    current_tree = tree;
    forks_are_wanted = lifecycle_wants_child(tree);
}

static void exit_handler(int status, void *)
{
    crash_note_exit(status);
    lifecycle_exit();
}

static int create_region(struct region *region, bool is_new_process)
{
    int err = storage_create(region, is_new_process);
    if (err)
        return err;
    uint64_t seed = random_seed();
    region->header->id = random_next(&seed);
    region->header->drained_at_ns = clock_ns(CLOCK_REALTIME);
    locals_reseed(seed);
    ledger_init(region);
    modules_attach(region);
    return 0;
}

static int start_first_time(const struct tree *tree, bool counts_past)
{
    struct region region;
    int err = counts_past ? foreign_runtime_check() : 0;
    if (err || (err = thread_prepare((uint32_t)tree->stack_depth)))
        return err;
    bool sees_heap = malloc_reaches_us();
    if ((err = create_region(&region, counts_past)))
        return err;

    struct region_header *header = region.header;
    strncpy(header->program, program_invocation_short_name, sizeof header->program - 1);
    apply_settings(header, tree);
    if (sees_heap)
        native_calls_start();
    else
        header->notices |= 1U << NOTICE_ALLOCATOR_HIDDEN;
    if (tree->unwinder == CONFIG_UNWINDER_LIBUNWIND && !libunwind_load())
        header->notices |= 1U << NOTICE_NO_LIBUNWIND;
    modules_scan();
    pthread_atfork(lifecycle_before_fork, lifecycle_in_parent, lifecycle_in_child);
    on_exit(exit_handler, nullptr);
    at_quick_exit(lifecycle_exit);
    wall_prepare(tree);

    if (tree->cpu_rate && signal_share_start((int)tree->cpu_signal))
        header->notices |= 1U << NOTICE_TIMER_REFUSED;
    header->startup_cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    header->follows_exec = counts_past;
    header->accounted_cpu_ns = counts_past ? 0 : header->startup_cpu_ns;
    storage_publish(&region);
    thread_start_all();
    return 0;
}

static void resume(struct region_header *header, const struct tree *tree)
{
    apply_settings(header, tree);
    header->accounted_cpu_ns = header->settled_cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    header->drained_at_ns = clock_ns(CLOCK_REALTIME);
    header->drained_pause_ns = header->paused_ns;
    header->state = REGION_RUNNING;
    if (tree->cpu_rate && !signal_share_number() && !signal_share_start((int)tree->cpu_signal))
        thread_start_all();
    cpu_restart_all();
    wall_account_settle_all(true);
    modules_scan();
}

int lifecycle_start(const struct tree *tree, bool counts_past)
{
    next_resolved();
    struct region_header *header = storage_header();
    if (!header && current_tree)
        return -EPERM; /* Retired, or a child that was left out. */

    /* What the collector allocates for itself is not the host's heap. */
    bool was_busy = locals_enter();
    locals.countdown = UINT64_MAX;
    /* A tree's own agent follows a process through its stops. */
    bool is_linked = header && tree == current_tree &&
                     (tree->home == TREE_HOME_RUN || tree->home == TREE_HOME_DETACHED);
    int err = 0;
    if (header)
        resume(header, tree);
    else
        err = start_first_time(tree, counts_past);
    if (err)
        link_report_failure(tree, -err);
    else if (!is_linked)
        link_open(tree, false);
    if (!err && signal_share_number())
        storage_header()->abilities |= REGION_HAS_TIMERS;
    if (!err && tree->wants_crash_stack)
        crash_start();
    wall_start();
    heap_restart();
    locals_leave(was_busy);
    return err;
}

void lifecycle_relink(const struct tree *tree)
{
    current_tree = tree;
    link_open(tree, false);
}

void lifecycle_settle(void)
{
    struct region_header *header = storage_header();
    if (!lifecycle_is_running())
        return;
    int saved_errno = errno;
    bool was_busy = locals_enter();
    signal_share_check();
    link_catch_up();
    struct rusage usage;
    if (!getrusage(RUSAGE_SELF, &usage))
        header->resident_bytes = (uint64_t)usage.ru_maxrss * 1024;
    if (!getrusage(RUSAGE_CHILDREN, &usage))
        header->children_cpu_ns = rusage_cpu_ns(&usage);
    header->parent_pid = getppid();
    cpu_settle_all();
    wall_account_settle_all(false);
    header->settled_cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    locals_leave(was_busy);
    errno = saved_errno;
}

enum region_state lifecycle_leave(enum region_state state)
{
    struct region_header *header = storage_header();
    if (!lifecycle_is_running())
        return REGION_STOPPED;
    cpu_mute(true);
    if (header->state != REGION_STOPPING)
        lifecycle_settle();
    enum region_state earlier = atomic_exchange(&header->state, state);
    cpu_mute(false);
    return earlier;
}

void lifecycle_restore(enum region_state state)
{
    struct region_header *header = storage_header();
    /* If another thread's exec was under way, that thread restores the state. */
    if (header && state != REGION_STOPPED && state != REGION_EXECUTING)
        header->state = state;
}

void lifecycle_exit(void)
{
    int saved_errno = errno;
    if (lifecycle_leave(REGION_EXITED) == REGION_RUNNING &&
        current_tree->home == TREE_HOME_DETACHED && current_tree->first_pid == (uint64_t)getpid()) {
        cpu_mute(true);
        link_flush();
        cpu_mute(false);
    }
    errno = saved_errno;
}

void lifecycle_retire(void)
{
    if (!storage_is_ours())
        return;
    int saved_errno = errno;
    lifecycle_leave(REGION_STOPPED);
    wall_stop();
    cpu_delete_all();
    storage_withdraw();
    crash_retire();
    errno = saved_errno;
}

void lifecycle_before_fork(void)
{
    int saved_errno = errno;
    const struct region_header *header = storage_header();
    forking.had_region = header;
    forking.tree = nullptr;
    /* A fork from a handler that interrupted a sample returns into that sample. */
    if (forks_are_wanted && !locals.is_busy && storage_is_ours()) {
        /* The child of a stopped process is stopped too, and can be started. */
        forking.was_stopped = header->state >= REGION_STOPPING;
        const struct tree *(*choose)(void) = lifecycle_tree_for_fork;
        forking.tree = choose && !forking.was_stopped ? choose() : current_tree;
    }
    forking.engine_has_files = forking.tree == current_tree && link_is_alive();
    /* On older kernels a tick restarts a slow fork, possibly for ever. */
    forking.was_held = !forking.had_region || signal_share_hold();
    errno = saved_errno;
}

void lifecycle_in_parent(void)
{
    int saved_errno = errno;
    signal_share_resume(forking.was_held);
    errno = saved_errno;
}

static void inherit_modules(const struct region *child, const struct region *parent)
{
    uint32_t count = parent->header->module_count;
    count = count < child->geometry.modules ? count : child->geometry.modules;
    for (uint32_t number = 1; number < count; number++) {
        if (parent->modules[number].ready)
            memcpy(&child->modules[number], &parent->modules[number], sizeof *child->modules);
        else
            child->modules[number] = (struct region_module){.ready = true, .path = "[unknown]"};
    }
    child->header->module_count = count;
}

static void start_child(const struct region *parent)
{
    struct region region;
    int err = create_region(&region, true);
    if (err) {
        link_report_failure(forking.tree, -err);
        return;
    }
    struct region_header *header = region.header;
    const struct region_header *parent_header = parent->header;
    memcpy(header->program, parent_header->program, sizeof header->program);
    header->lineage[0] = parent_header->id;
    memcpy(header->lineage + 1, parent_header->lineage, (REGION_LINEAGE - 1) * sizeof(uint64_t));
    header->state = forking.was_stopped ? REGION_STOPPED : REGION_RUNNING;
    header->pinned = parent_header->pinned;
    header->cpu_rate = parent_header->cpu_rate;
    header->heap_interval = parent_header->heap_interval;
    header->wall_rate = parent_header->wall_rate;
    header->contention_interval_ns = parent_header->contention_interval_ns;
    header->wants_timeline = parent_header->wants_timeline;
    header->abilities = parent_header->abilities & ~REGION_HAS_WALL_SAMPLER;
    control_set_duty(header, control_duty(parent_header));
    if (parent_header->paused_at_ns)
        control_pause(header);
    header->notices = parent_header->notices & 1U << NOTICE_ALLOCATOR_HIDDEN;
    inherit_modules(&region, parent);
    storage_publish(&region);
    live_set_inherit(parent);

    current_tree = forking.tree;
    lifecycle_tree_for_fork = nullptr;
    header->startup_cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    thread_after_fork();
    if (current_tree->home != TREE_HOME_EMBEDDED)
        link_open(current_tree, forking.engine_has_files);
}

void lifecycle_in_child(void)
{
    int saved_errno = errno;
    if (forking.had_region && !locals_enter()) {
        struct storage_inheritance parent = storage_inherit();
        if (forking.tree)
            start_child(&parent.region);
        storage_release(&parent);
        heap_restart();
        locals_leave(false);
    }
    signal_share_resume(forking.was_held);
    errno = saved_errno;
}

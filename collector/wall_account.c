#include "collector/wall_account.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "collector/protocol/control.h"
#include "collector/thread.h"

static _Atomic bool is_enabled;
static bool all_names_fit;
static char *patterns[TREE_MAX_PATTERNS];
static struct config_list filter = {.items = patterns};

bool wall_account_enable(const struct config_list *names)
{
    for (; filter.count < names->count; filter.count++) {
        if (!(patterns[filter.count] = strdup(names->items[filter.count])))
            return false;
    }
    all_names_fit = filter.count == 1 && !strcmp(patterns[0], "*");
    is_enabled = true;
    return true;
}

void wall_account_set_name(struct wall_account *account, const char *name)
{
    memcpy(account->name, name, sizeof account->name);
    account->name_fits = all_names_fit || tree_patterns_match(&filter, name);
}

void wall_account_open(struct thread *thread)
{
    if (!is_enabled)
        return;
    struct wall_account *account = &thread->wall;
    account->choice = 0;
    account->name_fits = all_names_fit;
    account->visited_ns = clock_ns(CLOCK_MONOTONIC);
    account->running_charged_ns = account->visited_cpu_ns = cpu_clock_ns(thread);
    account->runnable_ns = 0;
    account->run_delay_ns = thread->routine ? 0 : UINT64_MAX;
    account->waiting_ns = 0;
    account->entry = 0;
    account->name_epoch = 0;
    account->entry_is_current = account->was_visited = false;
    memset(account->name, 0, sizeof account->name);
    account->is_open = true;
}

bool wall_account_is_wanted(const struct wall_account *account)
{
    const struct region_header *header = storage_header();
    return header && header->wall_rate && header->state < REGION_STOPPING &&
           (account->choice ? account->choice > 0 : account->name_fits) &&
           control_is_recording(header);
}

static void charge_running(struct thread *thread, uint64_t cpu_ns, struct ledger_key *key)
{
    struct wall_account *account = &thread->wall;
    /* The sampler and a tick may both be here, with readings in either order. */
    uint64_t charged_ns = account->running_charged_ns;
    while (cpu_ns > charged_ns &&
           !atomic_compare_exchange_weak(&account->running_charged_ns, &charged_ns, cpu_ns))
        continue;
    uint64_t runnable_ns = atomic_exchange(&account->runnable_ns, 0);
    if (!wall_account_is_wanted(account))
        return;
    key->kind = ENTRY_WALL;
    key->routine = 0;
    key->own_labels = LABEL_TEXT("state\0running");
    if (cpu_ns > charged_ns)
        ledger_add(key, 0, cpu_ns - charged_ns);
    key->own_labels = LABEL_TEXT("state\0runnable");
    if (runnable_ns)
        ledger_add(key, 0, runnable_ns);
}

void wall_account_tick(struct thread *thread, struct ledger_key key)
{
    /* Until the filter has seen the thread's name, its time is kept for a later tick. */
    if (thread->wall.is_open && (all_names_fit || thread->wall.name_epoch))
        charge_running(thread, cpu_clock_ns(thread), &key);
}

static struct ledger_key marker_key(const struct thread *thread, uint64_t *marker)
{
    return (struct ledger_key){.kind = ENTRY_WALL,
                               .stack = ledger_marker_stack(MARKER_UNSAMPLED, marker),
                               .thread_name = thread->wall.name};
}

void wall_account_charge_running(struct thread *thread, uint64_t cpu_ns)
{
    uint64_t marker;
    struct ledger_key key = marker_key(thread, &marker);
    charge_running(thread, cpu_ns, &key);
}

uint64_t wall_account_advance(struct thread *thread)
{
    struct wall_account *account = &thread->wall;
    uint64_t cpu_ns = cpu_clock_ns(thread);
    if (!cpu_ns)
        return 0;
    uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    account->waiting_ns +=
        (int64_t)(now_ns - account->visited_ns - (cpu_ns - account->visited_cpu_ns));
    account->entry_is_current &= cpu_ns == account->visited_cpu_ns;
    account->visited_ns = now_ns;
    account->visited_cpu_ns = cpu_ns;
    if (!wall_account_is_wanted(account)) {
        account->waiting_ns = 0;
        account->run_delay_ns = UINT64_MAX;
    }
    return cpu_ns;
}

void wall_account_charge_waiting(struct thread *thread)
{
    struct wall_account *account = &thread->wall;
    if (account->waiting_ns <= 0)
        return;
    uint64_t marker;
    struct ledger_key key = marker_key(thread, &marker);
    /* Only a visit tells waiting from the time in a run queue. */
    key.own_labels =
        account->was_visited ? LABEL_TEXT("state\0waiting") : LABEL_TEXT("state\0off_cpu");
    if (account->entry)
        ledger_add_to_pinned(account->entry, (uint64_t)account->waiting_ns);
    else
        ledger_add(&key, 0, (uint64_t)account->waiting_ns);
    account->waiting_ns = 0;
}

static void settle(struct thread *thread, bool discards)
{
    struct wall_account *account = &thread->wall;
    uint64_t cpu_ns = wall_account_advance(thread);
    if (!cpu_ns)
        return;
    if (discards) {
        account->run_delay_ns = UINT64_MAX;
        account->waiting_ns = 0;
        account->runnable_ns = 0;
        account->running_charged_ns = cpu_ns;
    }
    wall_account_charge_waiting(thread);
    wall_account_charge_running(thread, cpu_ns);
}

void wall_account_drop(struct wall_account *account)
{
    ledger_unpin(account->entry);
    account->entry = 0;
    account->is_open = false;
}

void wall_account_close(struct thread *thread)
{
    struct wall_account *account = &thread->wall;
    if (!account->is_open)
        return;
    /* A real-time thread that only yielded would keep the sampler from finishing. */
    while (atomic_exchange(&account->is_locked, true))
        syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = NS_PER_MS / 20}, nullptr);
    wall_account_set_name(account, thread_name(thread));
    settle(thread, false);
    wall_account_drop(account);
    account->is_locked = false;
}

void wall_account_close_others(const struct thread *kept)
{
    for (struct thread *thread = is_enabled ? thread_first() : nullptr; thread;
         thread = thread->next) {
        if (thread == kept || thread->id != kept->id ||
            !atomic_exchange(&thread->wall.is_open, false))
            continue;
        /* One that is being visited is up to date, and keeps its entry pinned. */
        if (atomic_exchange(&thread->wall.is_locked, true))
            continue;
        settle(thread, false);
        wall_account_drop(&thread->wall);
        thread->wall.is_locked = false;
    }
}

bool wall_account_exists(pid_t id)
{
    struct thread *thread = is_enabled ? thread_first() : nullptr;
    while (thread && !(thread->wall.is_open && thread->id == id))
        thread = thread->next;
    return thread;
}

void wall_account_settle_all(bool discards)
{
    for (struct thread *thread = is_enabled ? thread_first() : nullptr; thread;
         thread = thread->next) {
        /* One that is being visited is up to date. */
        if (atomic_exchange(&thread->wall.is_locked, true))
            continue;
        if (thread->wall.is_open)
            settle(thread, discards);
        thread->wall.is_locked = false;
    }
}

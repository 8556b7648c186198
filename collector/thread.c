#include "collector/thread.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "collector/ledger.h"
#include "collector/libc/optional.h"
#include "collector/locals.h"
#include "collector/next.h"
#include "collector/protocol/embedded.h"
#include "collector/signal_share.h"
#include "collector/signal_stack.h"
#include "collector/storage.h"

/* glibc keeps the values of this many keys in the thread itself, and allocates for later ones. */
enum {
    KEYS_WITHOUT_MALLOC = 32,
    POINTER_BITS = 48
};

static struct thread *_Atomic records;
static _Atomic uint64_t unused_head; /* A change count above a pointer; the count defeats ABA. */
static _Atomic uint32_t name_epoch = 1;
static _Atomic uint32_t host_threads;
static pthread_key_t end_key;
static uint32_t max_depth;

struct thread *thread_first(void)
{
    return records;
}

static struct thread *pointer_in(uint64_t head)
{
    return (struct thread *)(head & ((UINT64_C(1) << POINTER_BITS) - 1));
}

static uint64_t next_head(uint64_t head, struct thread *thread)
{
    return ((head >> POINTER_BITS) + 1) << POINTER_BITS | (uintptr_t)thread;
}

static struct thread *take_record(void)
{
    for (uint64_t head = unused_head; pointer_in(head);) {
        struct thread *thread = pointer_in(head);
        if (atomic_compare_exchange_weak(&unused_head, &head, next_head(head, thread->next_unused)))
            return thread;
    }
    /* No guard page, so that records merge into one mapping and leave vm.max_map_count alone. */
    struct thread *thread = mmap(nullptr, sizeof *thread, PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (thread == MAP_FAILED)
        return nullptr;
    thread->next = records;
    while (!atomic_compare_exchange_weak(&records, &thread->next, thread))
        continue;
    return thread;
}

struct thread *thread_reserve(void)
{
    struct thread *thread = take_record();
    if (thread) {
        thread->routine = nullptr;
        thread->label_size = 0;
        thread->timer.is_muted = false;
        thread->is_ours = locals.is_ours;
        thread->inherits_block = signal_share_is_blocked();
        if (!thread->is_ours)
            atomic_fetch_add(&host_threads, 1);
    }
    return thread;
}

void thread_release(struct thread *thread)
{
    if (!thread->is_ours)
        atomic_fetch_sub(&host_threads, 1);
    thread->state = THREAD_UNUSED;
    uint64_t head = unused_head;
    do
        thread->next_unused = pointer_in(head);
    while (!atomic_compare_exchange_weak(&unused_head, &head, next_head(head, thread)));
}

static void publish_count(void)
{
    struct region_header *header = storage_header();
    if (header)
        atomic_store_explicit(&header->thread_count, host_threads, memory_order_relaxed);
}

static void bind_to_caller(struct thread *thread, bool may_allocate)
{
    /* glibc puts a thread's descriptor at the top of its stack. */
    bool is_main = !thread->routine && thread->id == getpid() && modules_initial_stack();
    walker_init(&thread->walker, is_main ? modules_initial_stack() : pthread_self(), max_depth);
    thread->name_epoch = 0;
    thread->destructor_rounds = 0;
    thread->host_signal_stack = (stack_t){.ss_flags = SS_DISABLE};
    if (may_allocate || end_key < KEYS_WITHOUT_MALLOC)
        pthread_setspecific(end_key, thread);
    thread->state = THREAD_RUNNING;
    locals.thread = thread;
    publish_count();
}

static void take_on_caller(struct thread *thread)
{
    thread->id = gettid();
    bind_to_caller(thread, true);
    if (!thread->wall.is_open)
        wall_account_open(thread);
    /* A tick that stayed pending could be read by the thread's signalfd. */
    signal_share_unblock(thread->inherits_block);
    thread->inherits_block = false;
    if (signal_share_is_usable()) {
        signal_stack_install(thread);
        cpu_timer_create(thread);
    }
}

void thread_begin(struct thread *thread)
{
    locals.is_ours = thread->is_ours;
    if (thread->is_ours || !storage_header()) {
        thread_release(thread);
        return;
    }
    thread->timer.is_muted = true; /* The record is not yet the caller's. */
    bool was_busy = locals_enter();
    take_on_caller(thread);
    locals_leave(was_busy);
    cpu_mute(false);
}

struct thread *thread_current(void)
{
    if (!locals.thread && !locals.has_ended && storage_is_ours()) {
        struct thread *thread = thread_reserve();
        if (thread) {
            thread->inherits_block |= signal_share_blocks_the_rest();
            take_on_caller(thread);
            wall_account_close_others(thread);
        }
    }
    return locals.thread;
}

struct thread *thread_for_tick(struct thread *owner, ucontext_t *context)
{
    if (owner == locals.thread)
        return owner;
    if (owner->state != THREAD_FOUND || owner->id != gettid())
        return nullptr;
    if (locals.thread || locals.has_ended || locals.is_ours) {
        /* It has a record from a hook, with a timer unless CPU sampling was off then. */
        if (locals.thread && !locals.thread->timer.exists && !locals.is_busy) {
            signal_stack_install_on_return(locals.thread, context);
            cpu_timer_create(locals.thread);
        }
        cpu_timer_delete(owner);
        owner->wall.is_open = false;
        thread_release(owner);
        return nullptr;
    }
    if (locals.is_busy) {
        /* It may be making its own record just now, so the choice waits for another tick. */
        cpu_timer_restart(owner);
        return nullptr;
    }
    bind_to_caller(owner, false);
    signal_stack_install_on_return(owner, context);
    return owner;
}

static void end_thread(void *record)
{
    struct thread *thread = record;
    /* Other destructors use CPU and heap too, so this one asks to run in the last round. */
    if (++thread->destructor_rounds < PTHREAD_DESTRUCTOR_ITERATIONS && thread->routine) {
        pthread_setspecific(end_key, thread);
        return;
    }
    if (!storage_header())
        return;
    cpu_mute(true);
    int saved_errno = errno;
    bool was_busy = locals_enter();
    cpu_timer_settle(thread);
    cpu_timer_delete(thread);
    wall_account_close(thread);
    locals.has_ended = true;
    locals.thread = nullptr;
    /* A thread that ends inside a handler is still on our stack, so its record is not reused. */
    if (signal_stack_remove(thread))
        thread_release(thread);
    publish_count();
    locals_leave(was_busy);
    errno = saved_errno;
}

/* By the name in a thread's status. libmicrohttpd names the pull endpoint's threads itself. */
static bool is_engines(const char *status)
{
    const char own[] = "Name:\t" EMBEDDED_THREAD_NAME, endpoint[] = "Name:\tMHD-";
    return !strncmp(status, own, strlen(own)) || !strncmp(status, endpoint, strlen(endpoint));
}

/* A tick that stays pending could be read by the thread's sigwait or signalfd. */
static bool may_be_signalled(pid_t id)
{
    char text[4096];
    (void)snprintf(text, sizeof text, "/proc/self/task/%d/status", id);
    int file = open(text, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    ssize_t size = read(file, text, sizeof text - 1);
    close(file);
    text[size > 0 ? size : 0] = '\0';

    const char *mask = strstr(text, "SigBlk:");
    if (!mask)
        return false;
    if (!(strtoull(mask + strlen("SigBlk:"), nullptr, 16) >> (signal_share_number() - 1) & 1))
        return true;
    if (!is_engines(text))
        storage_notice(NOTICE_THREAD_BLOCKS_SIGNAL);
    return false;
}

static void find_other_threads(void)
{
    DIR *tasks = opendir("/proc/self/task");
    if (!tasks)
        return;
    for (const struct dirent *task; (task = readdir(tasks));) {
        pid_t id = (pid_t)strtol(task->d_name, nullptr, 10);
        struct thread *thread = nullptr;
        if (id > 0 && id != gettid() && may_be_signalled(id))
            thread = thread_reserve();
        if (thread) {
            thread->id = id;
            thread->inherits_block = false;
            thread->state = THREAD_FOUND;
            if (!wall_account_exists(id))
                wall_account_open(thread);
            cpu_timer_create(thread);
        }
    }
    closedir(tasks);
    publish_count();
}

int thread_prepare(uint32_t stack_depth)
{
    max_depth = stack_depth;
    return -pthread_key_create(&end_key, end_thread);
}

void thread_start_all(void)
{
    struct thread *thread = locals.thread;
    if (thread)
        take_on_caller(thread); /* Its heap was sampled before, but it has no timer. */
    else
        thread_current();
    if (signal_share_number() && !optional_is_single_threaded())
        find_other_threads();
}

void thread_after_fork(void)
{
    /* The other records are abandoned: to touch them would copy their pages. */
    struct thread *thread = locals.thread;
    records = thread;
    unused_head = 0;
    host_threads = thread != nullptr;
    if (!thread) {
        thread_current();
        return;
    }
    thread->next = nullptr;
    thread->id = getpid();
    thread->wall.is_locked = false;
    wall_account_open(thread);
    publish_count();
    thread->timer.exists = false;
    if (signal_share_is_usable())
        cpu_timer_create(thread);
}

const char *thread_name(struct thread *thread)
{
    uint32_t epoch = atomic_load_explicit(&name_epoch, memory_order_acquire);
    if (thread && thread->name_epoch != epoch) {
        thread->name_epoch = epoch;
        next.prctl(PR_GET_NAME, thread->name);
    }
    return locals.thread && locals.thread->name_epoch ? locals.thread->name : ledger_no_name;
}

uint32_t thread_name_epoch(void)
{
    return name_epoch;
}

void thread_names_changed(void)
{
    atomic_fetch_add(&name_epoch, 1);
}

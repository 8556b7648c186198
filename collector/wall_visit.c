#include "collector/wall_visit.h"

#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "collector/locals.h"
#include "collector/sparse.h"
#include "collector/unwind/blocked.h"

/* Time for which no stack has turned up goes under a marker beyond this much. */
#define MAX_UNCHARGED_NS NS_PER_SECOND

static _Atomic bool has_begun;
SPARSE static struct walker walker;
SPARSE static struct memory_copy copy;
static pthread_mutex_t walking = PTHREAD_MUTEX_INITIALIZER;

/* clang-format off */
#define BLOCKING_CALLS(X) \
    X(read) X(write) X(readv) X(writev) X(pread64) X(pwrite64) X(preadv) X(pwritev) \
    X(openat) X(close) X(ioctl) X(fcntl) X(flock) X(fsync) X(fdatasync) X(msync) X(sync_file_range) \
    X(ppoll) X(pselect6) X(epoll_pwait) X(epoll_pwait2) \
    X(io_getevents) X(io_uring_enter) X(futex) X(nanosleep) X(clock_nanosleep) \
    X(rt_sigsuspend) X(rt_sigtimedwait) X(restart_syscall) X(accept) X(accept4) X(connect) \
    X(recvfrom) X(recvmsg) X(recvmmsg) X(sendto) X(sendmsg) X(sendmmsg) X(sendfile) X(splice) \
    X(wait4) X(waitid) X(clone) X(clone3) X(semop) X(semtimedop) X(msgrcv) X(msgsnd) \
    X(mq_timedreceive) X(mq_timedsend) X(mmap) X(munmap) X(madvise) \
    OLD_CALLS(X)
#ifdef SYS_open /* Newer processors have only the successors of these. */
#define OLD_CALLS(X) X(open) X(poll) X(select) X(epoll_wait) X(pause) X(vfork)
#else
#define OLD_CALLS(X)
#endif
/* clang-format on */

static const char *call_name(long number)
{
    switch (number) {
#define NAME(call)   \
    case SYS_##call: \
        return #call;
        BLOCKING_CALLS(NAME)
    case -1:
        return "none"; /* A page fault, or stopped. */
    default:
        return nullptr;
    }
}

bool wall_visit_begin(uint32_t stack_depth)
{
    has_begun = true;
    copy.file = open("/proc/thread-self/mem", O_RDONLY | O_CLOEXEC);
    walker_init(&walker, (uintptr_t)&copy, stack_depth);
    walker.memory.copy = &copy;
    return copy.file >= 0;
}

static bool read_task_file(const struct thread *thread, const char *name, char *text, size_t size)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/self/task/%d/%s", thread->id, name);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = file < 0 ? -1 : read(file, text, size - 1);
    if (file >= 0)
        close(file);
    text[length > 0 ? length - 1 : 0] = '\0'; /* Over the newline. */
    return length > 0;
}

static void refresh_name(struct thread *thread)
{
    struct wall_account *account = &thread->wall;
    uint32_t epoch = thread_name_epoch();
    char name[REGION_NAME_SIZE + 1] = "";
    if (account->name_epoch == epoch || !read_task_file(thread, "comm", name, sizeof name))
        return;
    account->entry_is_current &= !memcmp(account->name, name, sizeof account->name);
    wall_account_set_name(account, name);
    account->name_epoch = epoch;
}

/* The time in a run queue is no wait of the program's, and goes with the stacks that it runs in. */
static void set_run_delay_aside(struct thread *thread)
{
    struct wall_account *account = &thread->wall;
    char text[96];
    char *rest;
    if (!read_task_file(thread, "schedstat", text, sizeof text))
        return;
    (void)strtoull(text, &rest, 10);
    uint64_t run_delay_ns = strtoull(rest, nullptr, 10);
    if (run_delay_ns > account->run_delay_ns) {
        account->waiting_ns -= (int64_t)(run_delay_ns - account->run_delay_ns);
        account->runnable_ns += run_delay_ns - account->run_delay_ns;
    }
    account->run_delay_ns = run_delay_ns;
    account->was_visited = true;
}

struct position {
    long call;
    uintptr_t sp, pc;
    struct stack stack;
};

static int walk_under_loader_lock(struct dl_phdr_info *, size_t, void *context)
{
    struct position *position = context;
    position->stack = blocked_walk(&walker, position->sp, position->pc);
    return 1;
}

/* `text` is the call's number and arguments, then the two pointers. */
static void note_position(struct thread *thread, char *text, uint64_t cpu_ns)
{
    struct position position = {.call = strtol(text, &text, 10)};
    for (char *end; *text == ' '; text = end) {
        position.sp = position.pc;
        position.pc = strtoul(text, &end, 16);
        if (end == text)
            return;
    }
    pthread_mutex_lock(&walking);
    dl_iterate_phdr(walk_under_loader_lock, &position);
    pthread_mutex_unlock(&walking);
    char labels[LABELS_THREAD_SIZE];
    struct label_text live = thread_labels(thread);
    memcpy(labels, live.bytes, live.size);
    /* The copy must come before the look at the clock, which tells that it is sound. */
    atomic_thread_fence(memory_order_acquire);
    if (cpu_clock_ns(thread) != cpu_ns)
        return;

    char own[LABELS_OWN_SIZE];
    const char *name = call_name(position.call);
    int size =
        name ? snprintf(own, sizeof own, "state%cwaiting%csyscall%c%s", 0, 0, 0, name)
             : snprintf(own, sizeof own, "state%cwaiting%csyscall%c%ld", 0, 0, 0, position.call);
    struct ledger_key key = {.kind = ENTRY_WALL,
                             .stack = position.stack,
                             .thread_name = thread->wall.name,
                             .labels = {labels, live.size},
                             .own_labels = {own, (size_t)size + 1}};
    ledger_unpin(thread->wall.entry);
    thread->wall.entry = ledger_pin(&key);
    thread->wall.entry_is_current = thread->wall.entry != 0;
}

enum region_counter wall_visit(struct thread *thread)
{
    struct wall_account *account = &thread->wall;
    refresh_name(thread);
    /* Before a look at the thread's clock, which tells whether it has run since. */
    uint64_t seen_ns = clock_ns(CLOCK_BOOTTIME);
    uint64_t cpu_ns = wall_account_advance(thread);
    if (!cpu_ns) {
        wall_account_drop(account);
        return COUNTER_THREADS_GONE;
    }
    if (!wall_account_is_wanted(account)) {
        wall_account_charge_running(thread, cpu_ns);
        return COUNTER_THREADS_SEEN;
    }

    bool is_readable = true;
    if (!account->entry_is_current) {
        set_run_delay_aside(thread);
        seen_ns = clock_ns(CLOCK_BOOTTIME);
        char text[256];
        is_readable = read_task_file(thread, "syscall", text, sizeof text);
        if (is_readable && strcmp(text, "running") != 0)
            note_position(thread, text, cpu_ns);
    }
    if (account->entry_is_current) {
        wall_account_charge_waiting(thread);
        ledger_add_event_at(account->entry, thread->id, seen_ns);
    } else if (account->waiting_ns > (int64_t)MAX_UNCHARGED_NS) {
        ledger_unpin(account->entry);
        account->entry = 0;
        wall_account_charge_waiting(thread);
    }
    if (cpu_ns - account->running_charged_ns + account->runnable_ns > MAX_UNCHARGED_NS)
        wall_account_charge_running(thread, cpu_ns);
    return is_readable ? COUNTER_THREADS_SAMPLED : COUNTER_THREADS_FAILED;
}

[[gnu::tls_model("initial-exec")]] static thread_local bool holds_walking;

void wall_visit_before_fork(void)
{
    holds_walking = false;
    if (!has_begun)
        return;
    /* Bounded, because the forking thread may hold the lock that the visit waits for. */
    struct timespec deadline = timespec_from_ns(clock_ns(CLOCK_REALTIME) + NS_PER_SECOND);
    bool was_ours = locals.is_ours;
    locals.is_ours = true; /* This wait is no contention of the host's. */
    holds_walking = !pthread_mutex_timedlock(&walking, &deadline);
    locals.is_ours = was_ours;
}

void wall_visit_after_fork(bool is_child)
{
    if (is_child)
        walking = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    else if (holds_walking)
        pthread_mutex_unlock(&walking);
}

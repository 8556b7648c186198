/* thread.h: what the collector keeps for each of the host's threads, from its start to its end.
 *
 * Records are mapped directly and reused, never unmapped, so a stale pointer stays readable.
 * Context: signal-safe, except where stated. May change errno. */
#pragma once

#include <signal.h>

#include "collector/cpu.h"
#include "collector/unwind/walker.h"
#include "collector/wall_account.h"

enum {
    THREAD_SIGNAL_STACK_SIZE = 128 * 1024
};

enum thread_state {
    THREAD_UNUSED,
    THREAD_FOUND, /* It ran before we did, and takes this record at its first tick. */
    THREAD_RUNNING,
};

struct thread {
    struct thread *next;
    struct thread *_Atomic next_unused;
    _Atomic enum thread_state state;
    pid_t id;
    void *(*routine)(void *);
    void *argument;
    bool inherits_block, is_ours;
    int destructor_rounds;
    uint32_t name_epoch;
    char name[REGION_NAME_SIZE];
    stack_t host_signal_stack; /* What the host has set, even while ours is in its place. */
    struct cpu_timer timer;
    struct wall_account wall;
    _Atomic uint32_t label_size;
    char labels[LABELS_THREAD_SIZE];
    struct walker walker;
    /* Ticks land here, so a nearly full stack or a small fiber cannot overflow. */
    alignas(64) char signal_stack[THREAD_SIGNAL_STACK_SIZE];
};

/* Returns 0 or a negative errno. Context: ordinary thread, before there is a region. */
int thread_prepare(uint32_t stack_depth);

/* Takes on the calling thread and all others that exist. Context: ordinary thread, once. */
void thread_start_all(void);

/* Forgets the parent's other threads and takes this one on again. Context: a forked child. */
void thread_after_fork(void);

/* The head of a list of every record, whatever its state. */
struct thread *thread_first(void);

/* An unused record, or NULL. Pass it to thread_begin() on the new thread, or else release it. */
struct thread *thread_reserve(void);
void thread_release(struct thread *thread);
void thread_begin(struct thread *thread);

/* The calling thread's record, made now if the thread began without a hook. NULL after its end.
 * Context: allocator hooks. */
struct thread *thread_current(void);

/* The calling thread's record, given the one whose timer has fired. May be NULL. */
struct thread *thread_for_tick(struct thread *owner, ucontext_t *context);

/* REGION_NAME_SIZE bytes. `thread` is the caller's own, or NULL for a sample that interrupted one.
 */
const char *thread_name(struct thread *thread);

/* `thread` may be NULL. Another thread's bytes may change while they are read. */
static inline struct label_text thread_labels(const struct thread *thread)
{
    return thread ? (struct label_text){thread->labels, thread->label_size} : (struct label_text){};
}

/* Changes when any thread's name may have. */
uint32_t thread_name_epoch(void);

/* Tells every thread to read its name again. */
void thread_names_changed(void);

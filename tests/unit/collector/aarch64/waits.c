/* Threads that block in libc's syscall(), which saves no link register. Each routine waits until
 * its argument, an atomic flag, is set. Debian's cross GCC builds this too, so it is C17. */
#include <linux/futex.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/hosts/host.h"

#define ROUTINE(name, step)               \
    void *name(void *is_seen);            \
    void *name(void *is_seen)             \
    {                                     \
        while (!*(_Atomic bool *)is_seen) \
            (step);                       \
        return NULL;                      \
    }

static volatile int zero;
static volatile long result;

FRAME void wait_once(int value)
{
    result = syscall(SYS_futex, &zero, FUTEX_WAIT, value, NULL);
}

static void (*volatile global_wait)(int) = wait_once;

FRAME void wait_above_locals(void)
{
    volatile char locals[600];
    locals[0] = 0;
    result = syscall(SYS_futex, &zero, FUTEX_WAIT, locals[0], NULL);
}

ROUTINE(wait_in_a_leaf, wait_once(zero))
ROUTINE(wait_through_a_global, global_wait(zero))
ROUTINE(wait_in_a_large_frame, wait_above_locals())

FRAME void call(void (*volatile function)(int))
{
    function(zero);
}

ROUTINE(wait_through_a_pointer, call(wait_once))

/* Its frame is as large as that of the function that it jumps to. */
__attribute__((noinline)) static void wake_or_jump(int value)
{
    if (value)
        result = syscall(SYS_futex, &zero, FUTEX_WAKE, value);
    else
        wait_once(value);
}

ROUTINE(wait_after_a_tail_call, wake_or_jump(zero))

FRAME void wake(void)
{
    result = syscall(SYS_futex, &zero, FUTEX_WAKE, 1);
}

FRAME void wake_deeper(void)
{
    wake();
}

/* With Clang, its frame is as large as those two, and its locals keep the inner one's record. */
FRAME void wait_over_old_frames(void)
{
    char unwritten[16];
    keep(unwritten);
    result = syscall(SYS_futex, &zero, FUTEX_WAIT, 0, NULL);
}

FRAME void wake_and_wait(void)
{
    void (*volatile wait)(void) = wait_over_old_frames;
    wake_deeper();
    wait();
}

ROUTINE(wait_after_waking, wake_and_wait())

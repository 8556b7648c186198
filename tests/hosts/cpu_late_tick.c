/* Keeps a tick for 50 ms of work pending until the exit handlers have read the clocks. */
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/hosts/host.h"

static sigset_t mask;

/* exit flushes the streams after its last handler. */
static ssize_t admit_tick(void *, const char *, size_t size)
{
    CHECK(!syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, nullptr, 8));
    return (ssize_t)size;
}

int main(void)
{
    FILE *stream = fopencookie(nullptr, "w", (cookie_io_functions_t){.write = admit_tick});
    CHECK(stream && fputc('x', stream) != EOF);
    burn_ms(100);
    sigset_t all;
    sigfillset(&all);
    CHECK(!syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, &mask, 8));
    burn_ms(50);
    print_rusage();
    return 0;
}

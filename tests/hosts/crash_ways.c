/* Takes a fatal signal in one of several ways. Usage: crash_ways WAY */
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/hosts/host.h"

static char *page;

FRAME void fault(void)
{
    *(volatile char *)page = 1;
}

FRAME void overflow(long depth)
{
    char local[1000];
    keep(local);
    if (depth >= 0)
        overflow(depth + 1);
}

static void report_and_raise(int number)
{
    if (write(STDOUT_FILENO, "handled\n", 8) != 8 || signal(number, SIG_DFL) != report_and_raise ||
        raise(number))
        _exit(1);
}

static void repair(int number, siginfo_t *info, void *context)
{
    CHECK(number == SIGSEGV && info->si_addr == page && context);
    CHECK(!mprotect(page, 1, PROT_READ | PROT_WRITE));
}

static sigjmp_buf escape;

static void jump_out(int number)
{
    siglongjmp(escape, number);
}

FRAME void survived(void)
{
    CHECK(signal(SIGSEGV, jump_out) == SIG_DFL);
    if (!sigsetjmp(escape, 1))
        *(volatile char *)page = 1;
    CHECK(signal(SIGSEGV, SIG_DFL) == jump_out);
}

static void report_once(int number)
{
    struct sigaction now;
    CHECK(!sigaction(number, nullptr, &now) && now.sa_handler == SIG_DFL);
    CHECK(write(STDOUT_FILENO, "handled\n", 8) == 8);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    page = mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct sigaction old;
    CHECK(!sigaction(SIGSEGV, nullptr, &old) && old.sa_handler == SIG_DFL);
    if (!strcmp(argv[1], "abort"))
        abort();
    if (!strcmp(argv[1], "overflow"))
        overflow(0);
    if (!strcmp(argv[1], "handled"))
        CHECK(signal(SIGSEGV, report_and_raise) == SIG_DFL);
    if (!strcmp(argv[1], "repaired"))
        sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = repair, .sa_flags = SA_SIGINFO},
                  nullptr);
    if (!strcmp(argv[1], "handled_once"))
        sigaction(SIGSEGV,
                  &(struct sigaction){.sa_handler = report_once,
                                      .sa_flags = (int)(SA_RESETHAND | SA_NODEFER)},
                  nullptr);
    if (!strncmp(argv[1], "jumped", 6))
        survived();
    if (!strcmp(argv[1], "jumped"))
        return 0;
    fault();
    return raise(SIGKILL);
}

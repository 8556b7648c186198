/* Prints the number and value of each signal that it gets, until SIGRTMAX. Stop signals keep their
 * default action. With an argument, it first moves to a process group of its own. */
#include <signal.h>
#include <unistd.h>

#include "tests/hosts/host.h"

int main(int argc, char **)
{
    CHECK(argc == 1 || !setpgid(0, 0));
    sigset_t set;
    sigfillset(&set);
    sigdelset(&set, SIGTSTP);
    sigprocmask(SIG_SETMASK, &set, nullptr);
    (void)setvbuf(stdout, nullptr, _IOLBF, 0);
    printf("pid %d\n", getpid());
    for (siginfo_t info = {}; info.si_signo != SIGRTMAX;) {
        if (sigwaitinfo(&set, &info) > 0)
            printf("signal %d %d\n", info.si_signo, info.si_code == SI_QUEUE ? info.si_int : 0);
    }
    return 0;
}

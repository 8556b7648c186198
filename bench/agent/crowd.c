/* Usage: agent_crowd LIVE BATCH
 *
 * Keeps LIVE children that each hold some heap and use a little CPU every second. For each line on
 * stdin it runs BATCH short programs, one after another, and answers with a line. */
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/hosts/host.h"

enum {
    HEAP_SIZE = 1 << 20
};

static void live(void)
{
    void *block = keep(malloc(HEAP_SIZE));
    while (!poll(&(struct pollfd){.fd = STDIN_FILENO}, 1, 1000))
        burn_ms(0.2);
    free(block);
    _exit(0);
}

static void run_short_program(void)
{
    pid_t child = fork();
    if (!child)
        CHECK(!execl("/proc/self/exe", "agent_crowd", nullptr));
    CHECK(child > 0 && waitpid(child, nullptr, 0) == child);
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        free(keep(malloc(HEAP_SIZE)));
        burn_ms(1);
        return 0;
    }
    for (long left = strtol(argv[1], nullptr, 10); left; left--) {
        pid_t child = fork();
        CHECK(child >= 0);
        if (!child)
            live();
    }
    while (puts("ready") > 0 && !fflush(stdout) && getchar() != EOF) {
        for (long left = strtol(argv[2], nullptr, 10); left; left--)
            run_short_program();
    }
    while (wait(nullptr) > 0)
        continue;
    return 0;
}

/* Usage: scraped PROCESSES STACKS
 *
 * Each process holds one block from each of STACKS stacks and prints a line. The first then spends
 * CPU time in those stacks, one after another. All end when stdin does. */
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/overhead/deep.h"

FRAME void allocate_one(void)
{
    keep(malloc(64));
} // NOLINT(clang-analyzer-unix.Malloc): the block is meant to stay live

FRAME void work(void)
{
    burn_ms(1);
}

static bool has_input_ended(int timeout_ms)
{
    return poll(&(struct pollfd){.fd = STDIN_FILENO}, 1, timeout_ms) > 0;
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    uint64_t stack_count = strtoul(argv[2], nullptr, 10);
    CHECK(stack_count);
    bool is_first = true;
    for (long left = strtol(argv[1], nullptr, 10); is_first && left > 1; left--) {
        pid_t child = fork();
        CHECK(child >= 0);
        is_first = child;
    }
    for (uint64_t path = 0; path < stack_count; path++)
        descend(allocate_one, path);
    CHECK(write(STDOUT_FILENO, "\n", 1) == 1);
    for (uint64_t turn = 0; !has_input_ended(is_first ? 0 : -1); turn++) {
        if (is_first)
            descend(work, turn % stack_count);
    }
    while (wait(nullptr) > 0)
        continue;
    return 0;
}

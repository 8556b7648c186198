/* Allocates 100 bytes at the end of each of 2^DEPTH distinct stacks, and keeps the blocks.
 * Usage: heap_many_stacks DEPTH */
#include "tests/hosts/host.h"

FRAME void branch(long depth)
{
    if (!depth) {
        keep(malloc(100));
        return; // NOLINT(clang-analyzer-unix.Malloc): the block is meant to stay live
    }
    branch(depth - 1);
    branch(depth - 1);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    branch(strtol(argv[1], nullptr, 10));
    return 0;
}

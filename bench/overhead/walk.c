/* Prints the nanoseconds that one warm walk of 34 frames adds to the descent that leads to it.
 * Usage: walk native|libunwind VARYING_FRAMES */
#define UNW_LOCAL_ONLY
#include <libunwind.h>

#include "bench/overhead/deep.h"
#include "tests/unit/collector/walking.h"

static constexpr int WALKS = 200000;
static constexpr int PATHS = 4096;

static struct walker walker;
static size_t frames_seen;

FRAME void walk_natively(void)
{
    struct registers registers;
    registers_from_here(&registers);
    frames_seen += walker_walk(&walker, &registers).depth;
}

FRAME void walk_by_libunwind(void)
{
    void *addresses[WALK_DEPTH];
    frames_seen += (size_t)unw_backtrace(addresses, WALK_DEPTH);
}

FRAME void do_not_walk(void)
{
    frames_seen += STACK_FRAMES;
}

[[gnu::always_inline]] static inline double time_walks(void (*leaf)(void), uint64_t mask)
{
    uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    frames_seen = 0;
    for (uint64_t walk = 0; walk < WALKS; walk++)
        descend(leaf, random_next(&(uint64_t){walk % PATHS}) & mask);
    CHECK(frames_seen == (size_t)WALKS * STACK_FRAMES);
    return (double)(clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) / WALKS;
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    attach_modules();
    walker_init(&walker, modules_initial_stack(), WALK_DEPTH);
    void (*leaf)(void) = strcmp(argv[1], "native") ? walk_by_libunwind : walk_natively;
    uint64_t mask = (UINT64_C(1) << 2 * strtoul(argv[2], nullptr, 10)) - 1;
    time_walks(leaf, mask);
    printf("walk_ns %f\n", time_walks(leaf, mask) - time_walks(do_not_walk, mask));
    return 0;
}

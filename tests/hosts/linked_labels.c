/* Allocates, burns and waits under known labels. */
#include <profcast.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/hosts/host.h"
#include "tests/hosts/ticks.h"

FRAME void allocate(size_t size)
{
    keep(malloc(size));
} // NOLINT(clang-analyzer-unix.Malloc): the block is meant to stay live

FRAME void even(void)
{
    spin_briefly();
}

FRAME void odd(void)
{
    spin_briefly();
}

FRAME void many_values(void)
{
    for (int number = 0; number < 1500; number++) {
        char value[16];
        (void)snprintf(value, sizeof value, "%d", number);
        profcast_mark mark = profcast_label("kind", "one");
        profcast_label("user", value);
        keep(malloc(10));
        profcast_restore(mark);
    }
}

int main(void)
{
    CHECK(!profcast_start(nullptr));
    profcast_mark outer = profcast_label("scope", "outer");
    allocate(1001);
    profcast_mark inner = profcast_label("scope", "inner \xff\n");
    profcast_label("pid", "forged");
    profcast_span((uint8_t[16]){0x0a, [15] = 0xff}, (uint8_t[8]){0, 1, 2, 3, 4, 5, 6, 7});
    allocate(1002);
    profcast_report_wait(5000);
    profcast_restore(inner);

    char huge[600] = "";
    memset(huge, 'x', sizeof huge - 1);
    profcast_restore(profcast_label("huge", huge));
    allocate(1003);
    profcast_restore(outer);
    allocate(1004);
    many_values();

    /* The labels change a hundred times between ticks. */
    for (long round = 0, end_ms = ticked_ms() + 200; ticked_ms() < end_ms; round++) {
        profcast_mark mark = profcast_label("turn", round % 2 ? "odd" : "even");
        (round % 2 ? odd : even)();
        profcast_restore(mark);
    }
    return 0;
}

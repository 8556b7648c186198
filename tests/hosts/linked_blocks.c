/* Reports the blocks of an imaginary collector. No address is ever touched. */
#include <profcast.h>

#include "tests/hosts/host.h"

static long sampled, died;

static void note_sampled(void *context, void *block, size_t size)
{
    CHECK(context == &sampled && block && size);
    sampled++;
}

static void note_died(void *context, void *block)
{
    CHECK(context == &sampled && block);
    died++;
}

static char *const space = (char *)0x100000000000;

FRAME void make(size_t first, size_t count, size_t size, const char *type)
{
    for (size_t index = 0; index < count; index++)
        profcast_report_alloc(space + first + index * size, size, type);
}

FRAME void terabyte(void)
{
    make(UINT64_C(1) << 42, 1 << 22, 256 << 10, "Slab");
}

int main(int argc, char **)
{
    CHECK(!profcast_start(nullptr));
    if (argc > 1) {
        terabyte();
        profcast_report_release(space + (UINT64_C(1) << 42), UINT64_C(1) << 39);
        return 0;
    }
    static const struct profcast_watcher watcher = {note_sampled, note_died, &sampled};
    profcast_watch_blocks(&watcher);

    make(0, 100, 7, "Freed");
    for (int index = 0; index < 90; index++)
        profcast_report_free(space + 7 * index);
    make(10000, 100, 30, "Moved");
    for (int index = 0; index < 20; index++)
        profcast_report_move(space + 10000 + 30 * index, space + 1000000 + 30 * index);
    profcast_report_release(space + 10000, 3000);
    profcast_report_free(space + 1000000);
    make(20000, 100, 50, nullptr);
    profcast_report_release(space + 20050, 50 * 60);

    /* A chunk and its first object have one address, and two lives. */
    void *chunk = keep(malloc(4321));
    profcast_report_alloc(chunk, 11, "First");
    profcast_report_free(chunk);
    keep(profcast_malloc_unsampled(1 << 20));
    printf("sampled %ld\ndied %ld\n", sampled, died);
    return 0; // NOLINT(clang-analyzer-unix.Malloc): the chunk is meant to stay live
}

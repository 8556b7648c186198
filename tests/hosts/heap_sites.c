/* Allocates at known sites, and prints "SITE SIZE ALLOCATED LIVE" for each. */
#include <pthread.h>

#include "tests/hosts/host.h"

enum {
    INTERVAL = 512 << 10
};

static void report(const char *site, size_t size, size_t allocated, size_t live)
{
    printf("%s %zu %zu %zu\n", site, size, allocated, live);
}

/* Keeps one block in `stride`. Nothing is touched, so large ones cost no memory. */
#define SITE(name, size, count, stride)                    \
    FRAME void name(void)                                  \
    {                                                      \
        for (size_t index = 0; index < (count); index++) { \
            void *block = keep(malloc(size));              \
            if (index % (stride))                          \
                free(block);                               \
        }                                                  \
        report(#name, size, count, (count) / (stride));    \
    }

SITE(far_below, 48, 20000000, 10)
SITE(below, 20000, 100000, 20)
SITE(at_the_interval, INTERVAL, 4000, 4)
SITE(far_above, 40 * INTERVAL, 200, 10)
SITE(empty, 0, 30000000, 30000000) // NOLINT(clang-analyzer-optin.portability.UnixAPI)

/* A period of exactly one interval, on which a fixed gap would always hit the same site. */
FRAME void periodic_small(void)
{
    for (int count = 0; count < 512; count++)
        free(keep(malloc(63)));
}

FRAME void periodic_large(void)
{
    free(keep(malloc(INTERVAL - 512 * 64 - 1)));
}

FRAME void *short_lived(void *unused)
{
    for (int count = 0; count < 100; count++)
        free(keep(malloc(1000)));
    return unused;
}

FRAME void *grown(void *block, size_t size)
{
    return keep(realloc(block, size));
}

FRAME void *grown_again(void *block, size_t size)
{
    return keep(realloc(block, size));
}

enum {
    HANDED = 50000
};
static void *handed[HANDED];

FRAME void handed_over(void)
{
    for (int index = 0; index < HANDED; index++)
        handed[index] = keep(malloc(4000));
}

static void *free_most(void *unused)
{
    for (int index = 0; index < HANDED; index++) {
        if (index % 5)
            free(handed[index]);
    }
    return unused;
}

static void on_thread(void *(*routine)(void *))
{
    pthread_t thread;
    CHECK(!pthread_create(&thread, nullptr, routine, nullptr) && !pthread_join(thread, nullptr));
}

int main(void)
{
    far_below();
    below();
    at_the_interval();
    far_above();
    empty();

    for (int round = 0; round < 8000; round++) {
        periodic_small();
        periodic_large();
    }
    report("periodic_small", 63, 8000 * 512, 0);
    report("periodic_large", INTERVAL - 512 * 64 - 1, 8000, 0);

    for (int round = 0; round < 2000; round++)
        on_thread(short_lived);
    report("short_lived", 1000, 2000 * 100, 0);

    for (int round = 0; round < 4000; round++) {
        void *block = grown_again(grown(nullptr, 100000), 300000);
        CHECK(!grown_again(block, SIZE_MAX / 2)); /* A failure leaves the block live. */
        if (round % 8)
            free(block);
    }
    report("grown", 100000, 4000, 0);
    report("grown_again", 300000, 4000, 500);

    handed_over();
    on_thread(free_most);
    report("handed_over", 4000, HANDED, HANDED / 5);
    return 0;
}

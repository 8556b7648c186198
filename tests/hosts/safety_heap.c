/* Allocates at awkward moments and in awkward ways. */
#include <malloc.h>
#include <stdatomic.h>

#include "tests/hosts/safety_case.h"

static char *early_block;

static void allocate_early(void)
{
    early_block = memcpy(realloc(keep(calloc(1, 10)), 100), "early", sizeof "early");
}
__attribute__((section(".preinit_array"), used)) static void (*early)(void) = allocate_early;

CASE(allocated_before_all_constructors)
{
    CHECK(!dlerror() && malloc_usable_size(early_block) >= 100);
    // NOLINTNEXTLINE(bugprone-suspicious-realloc-usage): a failure ends the program
    early_block = realloc(early_block, WORK_BYTES);
    puts(early_block);
    free(early_block);
    work();
}

CASE(asks_about_its_blocks)
{
    volatile size_t too_much = SIZE_MAX / 4;
    for (size_t size = 1; size < 100000; size *= 7) {
        void *plain = malloc(size);
        void *aligned = aligned_alloc(4096, size * 4096);
        CHECK(malloc_usable_size(plain) >= size && malloc_usable_size(aligned) >= size * 4096);
        CHECK((uintptr_t)keep(aligned) % 4096 == 0);
        free(plain);
        free(aligned);
    }
    void *block;
    CHECK(!keep(calloc(too_much, 8)) && posix_memalign(&block, 3, 8) == EINVAL);
    errno = 0;
    CHECK(!keep(malloc(too_much)));
    printf("errno %d\n", errno);
    work();
}

static void *_Atomic shared_blocks[8];

FRAME void *trade_blocks(void *unused)
{
    for (int round = 0; round < 30000; round++) {
        void *other = atomic_exchange(&shared_blocks[round % 8], malloc(48));
        free(realloc(other, round % 2 ? 40 : 4000));
    }
    return unused;
}

FRAME void fail_to_resize(void)
{
    volatile size_t too_much = SIZE_MAX / 4;
    static void *kept;
    kept = malloc(12345);
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): success is the failure here
    CHECK(!realloc(kept, too_much));
}

CASE(trades_blocks)
{
    mallopt(M_ARENA_MAX, 1);
    pthread_t threads[] = {spawn(trade_blocks), spawn(trade_blocks), spawn(trade_blocks)};
    for (int index = 0; index < 3; index++)
        join(threads[index]);
    fail_to_resize();
    work();
}

static void *allocate_inside_libc(void *unused)
{
    pthread_attr_t attributes;
    CHECK(!pthread_getattr_np(pthread_self(), &attributes) && !pthread_attr_destroy(&attributes));
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    CHECK(fprintf(stream, "%20000s", "") > 0 && !fclose(stream) && !setenv("NAME", text, true));
    free(text);
    tzset();
    return unused;
}

CASE(allocates_under_the_locks_of_libc)
{
    allocate_inside_libc(nullptr);
    join(spawn(allocate_inside_libc));
    work();
}

static unsigned long resident_kib(void)
{
    return status_field("RssAnon:", 10) + status_field("RssShmem:", 10);
}

CASE(frees_millions)
{
    static void *blocks[4096];
    unsigned long before = 0;
    for (size_t round = 0; round < 2200000; round++) {
        before = round == 200000 ? resident_kib() : before;
        free(blocks[round % 4096]);
        blocks[round % 4096] = malloc(16 + round % 509);
    }
    printf("growth_kib %ld\n", (long)(resident_kib() - before));
    work();
}

/* Libraries choose their allocator's calls this way. */
extern char mallocx[] __attribute__((weak)), sdallocx[] __attribute__((weak)),
    tc_free[] __attribute__((weak)), mi_free[] __attribute__((weak)), _Znwm[] __attribute__((weak));

CASE(tests_weak_symbols)
{
    CHECK(!mallocx && !sdallocx && !tc_free && !mi_free && !_Znwm);
    work();
}

CASE(calls_a_plugin)
{
    void *plugin = dlopen(arguments[0], RTLD_LAZY);
    CHECK(plugin);
    ((void (*)(void))dlsym(plugin, "exercise"))();
    work();
}

/* The least that any interposer costs: malloc and free that only forward. With DECIDES=1, the least
 * that a sampling one costs: each also has a branch to a sample, which records nothing. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>

enum {
    INTERVAL = 512 << 10
};

[[gnu::tls_model("initial-exec")]] static thread_local int64_t countdown;
static bool filter[1 << 14];

static void *first_malloc(size_t size);
static void first_free(void *block);

static void *(*next_malloc)(size_t) = first_malloc;
static void (*next_free)(void *) = first_free;

static void *first_malloc(size_t size)
{
    next_malloc = (void *(*)(size_t))dlsym(RTLD_NEXT, "malloc");
    return next_malloc(size);
}

static void first_free(void *block)
{
    next_free = (void (*)(void *))dlsym(RTLD_NEXT, "free");
    next_free(block);
}

static bool *mark_of(const void *block)
{
    return &filter[(uintptr_t)block / 16 % sizeof filter];
}

[[gnu::noinline]] static void *malloc_sampled(size_t size)
{
    countdown = INTERVAL;
    void *block = next_malloc(size);
    *mark_of(block) = true;
    return block;
}

[[gnu::noinline]] static void free_sampled(void *block)
{
    *mark_of(block) = false;
    next_free(block);
}

[[gnu::visibility("default"), gnu::aligned(64)]] void *malloc(size_t size)
{
    if (DECIDES && __builtin_expect((countdown -= (int64_t)size) < 0, 0))
        return malloc_sampled(size);
    return next_malloc(size);
}

[[gnu::visibility("default"), gnu::aligned(64)]] void free(void *block)
{
    if (DECIDES && __builtin_expect(*mark_of(block), 0))
        free_sampled(block);
    else
        next_free(block);
}

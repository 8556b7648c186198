/* malloc.c: the malloc family. Each call goes to the next definition with its arguments and its
 * result untouched. */
#include "collector/hooks/counting.h"
#include "collector/next.h"
#include "collector/signal_stack.h"

EXPORT void free_sized(void *block, size_t size);
EXPORT void free_aligned_sized(void *block, size_t alignment, size_t size);

/* Keeps a short function within one line of the instruction cache. */
#define HOT __attribute__((aligned(64)))

[[gnu::noinline]] static void *malloc_slowly(size_t size)
{
    /* An allocator may build its malloc from another hooked function. */
    uint64_t progress = heap_progress();
    void *block = next_resolved()->malloc(size);
    return heap_count(block, size, progress);
}

/* A countdown that has not run out was started by the slow path, so `next` is resolved. */
HOT void *hooks_malloc(size_t size)
{
    return heap_pass(size) ? next.malloc(size) : malloc_slowly(size);
}

EXPORT __attribute__((alias("hooks_malloc"))) void *malloc(size_t size);

[[gnu::noinline]] static void free_slowly(void *block)
{
    /* First, because the address may be handed out again at once. */
    heap_forget(block);
    signal_stack_before_free(block);
    if (!next_owns(block))
        next.free(block);
}

EXPORT HOT void free(void *block)
{
    if (live_set_may_hold(block))
        free_slowly(block);
    else
        next.free(block);
}

/* The sizes are only hints, and an older libc has no such functions to pass them to. */
void free_sized(void *block, size_t)
{
    free(block);
}

void free_aligned_sized(void *block, size_t, size_t size)
{
    free_sized(block, size);
}

#define COUNTED(call, size)                    \
    const struct next *real = next_resolved(); \
    uint64_t progress = heap_progress();       \
    return heap_count(real->call, size, progress)

EXPORT void *calloc(size_t count, size_t size)
{
    COUNTED(calloc(count, size), product(count, size));
}

EXPORT void *memalign(size_t alignment, size_t size)
{
    COUNTED(memalign(alignment, size), size);
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
    COUNTED(aligned_alloc(alignment, size), size);
}

EXPORT void *valloc(size_t size)
{
    COUNTED(valloc(size), size);
}

EXPORT void *pvalloc(size_t size)
{
    COUNTED(pvalloc(size), size);
}

EXPORT int posix_memalign(void **block, size_t alignment, size_t size)
{
    const struct next *real = next_resolved();
    uint64_t progress = heap_progress();
    int err = real->posix_memalign(block, alignment, size);
    heap_count(err ? nullptr : *block, size, progress);
    return err;
}

EXPORT void *realloc(void *block, size_t size)
{
    const struct next *real = next_resolved();
    if (__builtin_expect(next_owns(block) || !real->realloc, 0))
        return next_replace_early(block, size);
    struct resize resize;
    begin_resize(&resize, block);
    return end_resize(&resize, (uintptr_t)block, real->realloc(block, size), size);
}

EXPORT void *reallocarray(void *block, size_t count, size_t size)
{
    const struct next *real = next_resolved();
    struct resize resize;
    begin_resize(&resize, block);
    return end_resize(&resize, (uintptr_t)block, real->reallocarray(block, count, size),
                      product(count, size));
}

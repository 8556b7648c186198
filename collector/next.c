#include "collector/next.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdckdint.h>
#include <string.h>

#include "collector/libc/lookup.h"
#include "collector/libc/optional.h"
#include "collector/libc/stand_ins.h"
#include "collector/live_set.h"
#include "collector/locals.h"
#include "collector/sparse.h"

SPARSE alignas(16) char next_early_buffer[4096];
static _Atomic size_t early_used;

static void *early_malloc(size_t size)
{
    if (size > sizeof next_early_buffer) {
        errno = ENOMEM;
        return nullptr;
    }
    size_t rounded = (size + 16) & ~(size_t)15;
    size_t offset = atomic_fetch_add(&early_used, rounded);
    if (offset + rounded > sizeof next_early_buffer)
        return nullptr;
    /* This sends its free down the path that recognises it. */
    live_set_flag(next_early_buffer + offset);
    return next_early_buffer + offset;
}

static void *early_calloc(size_t count, size_t size)
{
    size_t total;
    return ckd_mul(&total, count, size) ? nullptr : early_malloc(total);
}

static void early_free(void *block)
{
    if (block && !locals.is_resolving)
        next_resolved()->free(block);
}

struct next next = {.free = early_free, .malloc = early_malloc, .calloc = early_calloc};

void *next_replace_early(const void *block, size_t size)
{
    size_t available = (size_t)(next_early_buffer + sizeof next_early_buffer - (const char *)block);
    void *moved = next.malloc(size);
    if (moved && block)
        memmove(moved, block, size < available ? size : available);
    return moved;
}

/* Every name is one that libc has. A lookup that fails allocates, which would deadlock when the
 * first hook is called by an allocator that is setting itself up. */
static void *ask_loader(const char *name)
{
    void *found = dlsym(RTLD_NEXT, name);
    /* As the dependency of another library we come after libc, and no hook is ever called. */
    return found ? found : dlsym(RTLD_DEFAULT, name);
}

void next_resolve(void)
{
    if (locals.is_resolving)
        return;
    locals.is_resolving = true;
    int saved_errno = errno;

    bool is_supported = optional_all_exist();
    void *(*find)(const char *) = is_supported ? ask_loader : lookup_next;
#define RESOLVE_FUNCTION(name) next.name = (typeof(next.name))find(#name);
    NEXT_FUNCTIONS(RESOLVE_FUNCTION)
    RESOLVE_FUNCTION(siginterrupt)
    if (!is_supported)
        stand_ins_fill();

    errno = saved_errno;
    locals.is_resolving = false;
    atomic_store_explicit(&next.is_resolved, true, memory_order_release);
}

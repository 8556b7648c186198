#include "collector/hooks/native_calls.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

#include "base/array.h"
#include "collector/hooks/counting.h"
#include "collector/imports.h"
#include "collector/libc/lookup.h"
#include "collector/libc/optional.h"
#include "collector/next.h"

/* Each function has at most four arguments, all integers or pointers, here named a to d. A row has
 * its name, what it does (with the block in `a`), and the size that it asks for. */
/* clang-format off */
#define NATIVE_CALLS(X) \
    X(_Znwm, NEW, a) X(_Znam, NEW, a) X(_ZnwmRKSt9nothrow_t, NEW, a) X(_ZnamRKSt9nothrow_t, NEW, a) \
    X(_ZnwmSt11align_val_t, NEW, a) X(_ZnwmSt11align_val_tRKSt9nothrow_t, NEW, a) \
    X(_ZnamSt11align_val_t, NEW, a) X(_ZnamSt11align_val_tRKSt9nothrow_t, NEW, a) \
    X(_ZdlPv, FREE, 0) X(_ZdlPvm, FREE, 0) X(_ZdlPvRKSt9nothrow_t, FREE, 0) \
    X(_ZdaPv, FREE, 0) X(_ZdaPvm, FREE, 0) X(_ZdaPvRKSt9nothrow_t, FREE, 0) \
    X(_ZdlPvSt11align_val_t, FREE, 0) X(_ZdlPvmSt11align_val_t, FREE, 0) \
    X(_ZdaPvSt11align_val_t, FREE, 0) X(_ZdaPvmSt11align_val_t, FREE, 0) \
    X(_ZdlPvSt11align_val_tRKSt9nothrow_t, FREE, 0) X(_ZdaPvSt11align_val_tRKSt9nothrow_t, FREE, 0) \
    \
    X(mallocx, NEW, a) X(rallocx, RESIZE, b) X(dallocx, FREE, 0) X(sdallocx, FREE, 0) \
    \
    X(tc_malloc, NEW, a) X(tc_malloc_skip_new_handler, NEW, a) X(tc_calloc, NEW, product(a, b)) \
    X(tc_memalign, NEW, b) X(tc_new, NEW, a) X(tc_newarray, NEW, a) X(tc_realloc, RESIZE, b) \
    X(tc_free, FREE, 0) X(tc_free_sized, FREE, 0) X(tc_cfree, FREE, 0) X(tc_delete, FREE, 0) \
    X(tc_delete_sized, FREE, 0) X(tc_deletearray, FREE, 0) X(tc_deletearray_sized, FREE, 0) \
    \
    X(mi_malloc, NEW, a) X(mi_malloc_small, NEW, a) X(mi_malloc_aligned, NEW, a) \
    X(mi_zalloc, NEW, a) X(mi_zalloc_small, NEW, a) X(mi_zalloc_aligned, NEW, a) \
    X(mi_calloc, NEW, product(a, b)) X(mi_mallocn, NEW, product(a, b)) \
    X(mi_new, NEW, a) X(mi_new_nothrow, NEW, a) X(mi_new_n, NEW, product(a, b)) \
    X(mi_new_aligned, NEW, a) X(mi_new_aligned_nothrow, NEW, a) \
    X(mi_realloc, RESIZE, b) X(mi_realloc_aligned, RESIZE, b) X(mi_rezalloc, RESIZE, b) \
    X(mi_reallocn, RESIZE, product(b, c)) X(mi_recalloc, RESIZE, product(b, c)) \
    X(mi_free, FREE, 0) X(mi_cfree, FREE, 0) X(mi_free_size, FREE, 0) \
    X(mi_free_aligned, FREE, 0) X(mi_free_size_aligned, FREE, 0)
/* clang-format on */

typedef void *native_function(size_t a, size_t b, size_t c, size_t d);

/* An exception passes through these frames, which hold no state. */
#define NEW(call, size)                  \
    uint64_t progress = heap_progress(); \
    return heap_count(call, size, progress)

#define RESIZE(call, size)            \
    struct resize resize;             \
    begin_resize(&resize, (void *)a); \
    return end_resize(&resize, a, call, size)

#define FREE(call, size)              \
    if (live_set_may_hold((void *)a)) \
        heap_forget((void *)a);       \
    return call

#define DEFINE_HOOK(name, kind, size)                                \
    static native_function *real_##name;                             \
    static void *hook_##name(size_t a, size_t b, size_t c, size_t d) \
    {                                                                \
        kind(real_##name(a, b, c, d), size);                         \
    }
NATIVE_CALLS(DEFINE_HOOK)

static const struct native_call {
    const char *name;
    native_function *hook, **real;
} calls[] = {
#define LIST_HOOK(name, kind, size) {#name, hook_##name, &real_##name},
    NATIVE_CALLS(LIST_HOOK)};

static struct dl_find_object allocator;

static bool is_in_allocator(const void *address)
{
    return (uintptr_t)address - (uintptr_t)allocator.dlfo_map_start <
           (uintptr_t)allocator.dlfo_map_end - (uintptr_t)allocator.dlfo_map_start;
}

static void *find_definition(const char *name)
{
    void *found = dlsym(RTLD_DEFAULT, name);
    Dl_info info;
    const Elf64_Sym *symbol = nullptr;
    /* A program that is not position-independent may have an address of its own for it. */
    if (found && !is_in_allocator(found) &&
        dladdr1(found, &info, (void **)&symbol, RTLD_DL_SYMENT) && symbol &&
        symbol->st_shndx == SHN_UNDEF)
        found = dlsym(RTLD_NEXT, name);
    return is_in_allocator(found) ? found : nullptr;
}

static bool redirect_import(const struct image *image, const struct import *import)
{
    if (!import->is_unbound && !is_in_allocator(*import->slot))
        return false;
    for (const struct native_call *call = calls; call < calls + ARRAY_LENGTH(calls); call++) {
        if (*call->real && (import->is_unbound || *import->slot == (void *)*call->real) &&
            !strcmp(call->name, import->name))
            imports_redirect(image, import, (void *)call->hook);
    }
    return false;
}

struct pass {
    size_t remaining; /* Modules, this one included. */
    unsigned long long loads;
    bool is_complete;
};

static _Atomic unsigned long long loads_redirected;

static int count_module(struct dl_phdr_info *info, size_t, void *context)
{
    struct pass *pass = context;
    pass->remaining++;
    pass->loads = info->dlpi_adds;
    return pass->loads == loads_redirected;
}

/* The loader appends new modules to its list. */
static int redirect_module(struct dl_phdr_info *info, size_t, void *context)
{
    struct pass *pass = context;
    if (pass->remaining && pass->remaining-- > pass->loads - loads_redirected)
        return 0;
    /* The loader does not find one that another thread is still relocating. */
    struct image image = {info->dlpi_addr, info->dlpi_phdr, info->dlpi_phnum};
    void *inside = (void *)image_segment(&image, PT_LOAD).at;
    struct dl_find_object found;
    if (_dl_find_object(inside, &found))
        pass->is_complete = false;
    else if (!is_in_allocator(inside))
        imports_visit(&image, redirect_import);
    return 0;
}

void native_calls_redirect(void)
{
    struct pass pass = {.is_complete = true};
    if (!allocator.dlfo_map_start || dl_iterate_phdr(count_module, &pass))
        return;
    dl_iterate_phdr(redirect_module, &pass);
    if (pass.is_complete)
        loads_redirected = pass.loads;
}

static int find_allocators_image(struct dl_phdr_info *info, size_t, void *context)
{
    struct image *image = context;
    *image = (struct image){info->dlpi_addr, info->dlpi_phdr, info->dlpi_phnum};
    return is_in_allocator(image_segment(image, PT_LOAD).at);
}

void native_calls_start(void)
{
    /* By a string of libc's: a function's address may be that of a stub in another module. */
    struct dl_find_object libc, found;
    if (_dl_find_object((void *)optional_glibc_version(), &libc) ||
        _dl_find_object((void *)next.malloc, &found) || found.dlfo_link_map == libc.dlfo_link_map)
        return;
    allocator = found;
    struct image image;
    dl_iterate_phdr(find_allocators_image, &image);
    /* Most names are another allocator's, and a dlsym that fails is slow and allocates. */
    for (const struct native_call *call = calls; call < calls + ARRAY_LENGTH(calls); call++) {
        if (lookup_is_exported(&image, call->name))
            *call->real = (native_function *)find_definition(call->name);
    }
    dlerror(); /* The host must not find ours. */
    loads_redirected = 0;
    native_calls_redirect();
}

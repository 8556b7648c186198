#include "collector/unwind/libunwind.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>

int (*libunwind_backtrace)(void **, int);

/* The code that takes the lock on the loader's list of modules. */
static struct {
    uintptr_t loader, iterate;
    size_t iterate_size;
} lockers;

static bool find_lockers(void *library)
{
    lockers.loader = (uintptr_t)dlsym(library, "__tls_get_addr");
    lockers.iterate = (uintptr_t)dlsym(library, "dl_iterate_phdr");
    Dl_info info;
    const Elf64_Sym *symbol = nullptr;
    if (!dladdr1((void *)lockers.iterate, &info, (void **)&symbol, RTLD_DL_SYMENT) || !symbol)
        return false;
    lockers.iterate_size = symbol->st_size;
    return true;
}

bool libunwind_load(void)
{
    if (!MACHINE_TRUSTS_LIBUNWIND)
        return false;
    void *library = dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL);
    if (library && find_lockers(library))
        libunwind_backtrace = (int (*)(void **, int))dlsym(library, "unw_backtrace");
    if (!libunwind_is_loaded())
        dlerror();
    return libunwind_is_loaded();
}

/* That lock is recursive, but not while it is being taken or released. */
static bool may_be_changing_the_lock(struct stack stack)
{
    enum {
        NEAR_FRAMES = 4 /* The locker, and the deepest calls of a mutex. */
    };
    uint32_t loader = frame_module(modules_frame(lockers.loader));
    uint64_t iterate = modules_frame(lockers.iterate);
    for (uint32_t up = 1; up <= NEAR_FRAMES && up <= stack.depth; up++) {
        uint64_t frame = stack.frames[stack.depth - up];
        if (frame_module(frame) == loader || frame - iterate < lockers.iterate_size)
            return true;
    }
    return false;
}

struct stack libunwind_walk(struct walker *walker, const struct registers *interrupted)
{
    if (interrupted) {
        struct stack native = walker_walk(walker, interrupted);
        if (may_be_changing_the_lock(native))
            return native;
    }
    void **addresses = walker->addresses;
    /* libunwind checks addresses through its pipe, and malloc must be no cancellation point. */
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    int found = libunwind_backtrace(addresses, (int)(walker->max_depth + WALKER_OWN_FRAMES));
    pthread_setcancelstate(cancel_state, nullptr);
    size_t count = found > 0 ? (size_t)found : 0;
    size_t first = 0;
    while (interrupted && first < count &&
           (uintptr_t)addresses[first] != interrupted->values[REGISTER_PC])
        first++;
    return walker_adopt(walker, addresses + first, count - first);
}

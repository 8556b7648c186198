#include "collector/unwind/libunwind.h"

#include <dlfcn.h>
#include <pthread.h>

int (*libunwind_backtrace)(void **, int);

bool libunwind_load(void)
{
    if (!MACHINE_TRUSTS_LIBUNWIND)
        return false;
    void *library = dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL);
    if (library)
        libunwind_backtrace = (int (*)(void **, int))dlsym(library, "unw_backtrace");
    if (!libunwind_is_loaded())
        dlerror();
    return libunwind_is_loaded();
}

struct stack libunwind_walk(struct walker *walker, uintptr_t interrupted)
{
    void **addresses = walker->addresses;
    /* libunwind checks addresses through its pipe, and malloc must be no cancellation point. */
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    int found = libunwind_backtrace(addresses, (int)(walker->max_depth + WALKER_OWN_FRAMES));
    pthread_setcancelstate(cancel_state, nullptr);
    size_t count = found > 0 ? (size_t)found : 0;
    size_t first = 0;
    while (interrupted && first < count && (uintptr_t)addresses[first] != interrupted)
        first++;
    return walker_adopt(walker, addresses + first, count - first);
}

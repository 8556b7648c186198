/* libunwind.h: the second walker, for telling a fault of the native one from a fault in the tables.
 *
 * It is outside the safety promise: libunwind takes the loader's lock and keeps a pipe. */
#pragma once

#include "collector/unwind/walker.h"

/* Loads it privately, so that its _Unwind_* functions never reach the host's exceptions.
 * Context: ordinary thread, before sampling. */
bool libunwind_load(void);

[[gnu::visibility("hidden")]] extern int (*libunwind_backtrace)(void **, int);

static inline bool libunwind_is_loaded(void)
{
    return libunwind_backtrace != nullptr;
}

/* The caller's stack or, in a handler, the stack from the `interrupted` registers on. Where
 * libunwind could wait for a lock that this thread holds, the native walker answers. */
struct stack libunwind_walk(struct walker *walker, const struct registers *interrupted);

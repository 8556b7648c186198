/* memory.h: reads a thread's stack, or wherever a wrong table points, without ever faulting.
 *
 * The part of the thread's own stack that has been proved readable is read directly. Any other
 * page, as of a fiber or an alternate signal stack, is first shown to the kernel.
 * Context: signal-safe; the thread that owns the struct. May change errno. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* For a stack whose thread may run or end meanwhile: pages come through the kernel, as copies. */
struct memory_copy {
    int file;           /* /proc/thread-self/mem */
    uintptr_t pages[2]; /* Two, since stack and code are read by turns. */
    unsigned last_used;
    char bytes[2][4096];
};

struct memory {
    struct memory_copy *copy; /* Usually NULL. */
    uintptr_t low, size;      /* Proved, for as long as the thread lives. */
    uintptr_t floor;          /* The stack is known not to reach below this. */
    uintptr_t recent_page;    /* Proved during this walk. */
};

/* `stack_top` is a readable address at the old end of the calling thread's stack: pthread_self(),
 * for any but the main thread. */
void memory_init(struct memory *memory, uintptr_t stack_top);

static inline void memory_begin_walk(struct memory *memory)
{
    memory->recent_page = 0;
    if (memory->copy)
        memory->copy->pages[0] = memory->copy->pages[1] = 0;
}

/* Whether `size` bytes, at most a page, can be read. */
bool memory_probe(struct memory *memory, uintptr_t address, size_t size);

static inline bool memory_is_proved(const struct memory *memory, uintptr_t address)
{
    return address - memory->low <= memory->size - sizeof(uintptr_t);
}

/* For an address that is known to be readable. Stacks hold the sanitizers' red zones. */
[[gnu::no_sanitize("address", "thread")]] static inline uintptr_t memory_word(uintptr_t address)
{
    typedef uintptr_t unaligned_word __attribute__((aligned(1), may_alias));
    // NOLINTNEXTLINE(clang-analyzer-core.*Dereference): no proved range begins at 0
    return *(const unaligned_word *)address;
}

bool memory_read_unproved(struct memory *memory, uintptr_t address, uintptr_t *value);

static inline bool memory_read(struct memory *memory, uintptr_t address, uintptr_t *value)
{
    if (__builtin_expect(!memory_is_proved(memory, address), 0))
        return memory_read_unproved(memory, address, value);
    *value = memory_word(address);
    return true;
}

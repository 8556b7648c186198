#include "collector/unwind/memory.h"

#include <errno.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "collector/unwind/machine.h"

enum {
    PAGE_SIZE = 4096, /* The smallest. A larger page is proved in such parts. */
    /* Beyond this distance from the proved part, an address is taken for another stack. */
    MAX_GROWTH = 8 << 20,
    MAX_PROBES = 16,
};

static uintptr_t page_of(uintptr_t address)
{
    return address & ~(uintptr_t)(PAGE_SIZE - 1);
}

/* The kernel copies the new mask in before it rejects the meaningless `how`, so the error tells
 * whether the page is readable and nothing changes. No sandbox forbids this call. */
static bool page_is_readable(uintptr_t page)
{
    return page && syscall(SYS_rt_sigprocmask, ~0, page, nullptr, 8) == -1 && errno == EINVAL;
}

/* A stack may have no guard page, and what adjoins it may be unmapped at any time. glibc keeps the
 * stack's start and size in the thread's descriptor, at its top, but pthread_getattr_np allocates.
 * Only that pair of words encloses the descriptor so closely; a second could only raise the floor.
 */
static uintptr_t floor_from_descriptor(uintptr_t descriptor)
{
    enum {
        SEARCHED_SIZE = 2048
    };
    uintptr_t floor = 0;
    for (uintptr_t at = descriptor; at < descriptor + SEARCHED_SIZE; at += sizeof at) {
        uintptr_t start = memory_word(at);
        uintptr_t end = start + memory_word(at + sizeof at);
        if (start > floor && start < descriptor - PAGE_SIZE &&
            end - (descriptor + SEARCHED_SIZE) < MACHINE_ABOVE_DESCRIPTOR)
            floor = start;
    }
    return page_of(floor ? floor : descriptor);
}

void memory_init(struct memory *memory, uintptr_t stack_top)
{
    *memory = (struct memory){.low = page_of(stack_top), .size = PAGE_SIZE};
    if (stack_top == pthread_self())
        memory->floor = floor_from_descriptor(stack_top);
}

/* Pages that adjoin the stack without a gap are the stack, down to its floor or guard page. */
static void grow_towards(struct memory *memory, uintptr_t page)
{
    if (page < memory->floor || memory->low - page > MAX_GROWTH)
        return;
    for (int probes = 0; probes < MAX_PROBES && page < memory->low; probes++) {
        if (!page_is_readable(memory->low - PAGE_SIZE)) {
            memory->floor = memory->low;
            return;
        }
        memory->low -= PAGE_SIZE;
        memory->size += PAGE_SIZE;
    }
}

static const char *copy_page(struct memory_copy *copy, uintptr_t page)
{
    if (copy->pages[copy->last_used] != page)
        copy->last_used = !copy->last_used;
    char *bytes = copy->bytes[copy->last_used];
    if (copy->pages[copy->last_used] != page)
        copy->pages[copy->last_used] =
            pread(copy->file, bytes, PAGE_SIZE, (off_t)page) == PAGE_SIZE ? page : 0;
    return copy->pages[copy->last_used] ? bytes : nullptr;
}

static bool prove_page(struct memory *memory, uintptr_t page)
{
    if (memory->copy)
        return copy_page(memory->copy, page) != nullptr;
    if (page && page == memory->recent_page)
        return true;
    grow_towards(memory, page);
    if (memory_is_proved(memory, page))
        return true;
    if (!page_is_readable(page))
        return false;
    memory->recent_page = page;
    return true;
}

bool memory_probe(struct memory *memory, uintptr_t address, size_t size)
{
    uintptr_t last_page = page_of(address + size - 1);
    return prove_page(memory, page_of(address)) &&
           (last_page == page_of(address) || prove_page(memory, last_page));
}

bool memory_read_unproved(struct memory *memory, uintptr_t address, uintptr_t *value)
{
    if (!memory->copy) {
        bool is_readable = memory_probe(memory, address, sizeof *value);
        if (is_readable)
            *value = memory_word(address);
        return is_readable;
    }
    for (size_t done = 0; done < sizeof *value;) {
        const char *bytes = copy_page(memory->copy, page_of(address + done));
        if (!bytes)
            return false;
        size_t offset = (address + done) % PAGE_SIZE;
        size_t size =
            sizeof *value - done < PAGE_SIZE - offset ? sizeof *value - done : PAGE_SIZE - offset;
        memcpy((char *)value + done, bytes + offset, size);
        done += size;
    }
    return true;
}

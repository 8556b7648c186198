#include "symbols/dwarf_reader.h"

#include <errno.h>
#include <setjmp.h>
#include <sys/mman.h>

#include "base/clock.h"

enum {
    SPARE_MEMORY = 4 << 20,
    JOBS_BETWEEN_RELEASES = 64, /* One read can map megabytes of a scratch file. */
};

static thread_local jmp_buf *out_of_memory;

/* libdw's own handler ends the process. A handler must not return, and its type must say so. */
[[gnu::noreturn]] static void abandon_job(void)
{
    longjmp(*out_of_memory, 1);
}

static Dwarf *begin(Elf *elf)
{
    Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, nullptr);
    if (dwarf)
        (void)dwarf_new_oom_handler(dwarf, abandon_job);
    return dwarf;
}

static bool wake(struct dwarf_reader *reader)
{
    reader->dwarf = begin(reader->copy.elf);
    if (reader->dwarf && reader->supplement_copy.elf) {
        reader->supplement = begin(reader->supplement_copy.elf);
        dwarf_setalt(reader->dwarf, reader->supplement);
        return reader->supplement;
    }
    return reader->dwarf;
}

/* In steps, so that every limit is asked, and yet no page is filled after mlockall(MCL_FUTURE). */
static bool could_allocate(size_t size)
{
    void *probe = mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (probe == MAP_FAILED)
        return false;
    munlock(probe, size);
    bool is_granted = !mprotect(probe, size, PROT_READ | PROT_WRITE);
    munmap(probe, size);
    return is_granted;
}

/* libdw crashes if it cannot allocate a hash table, so it runs only while memory is to be had. */
static bool has_memory_to_spare(struct dwarf_reader *reader)
{
    uint64_t now_ns = clock_ns(CLOCK_MONOTONIC_COARSE);
    if (reader->dwarf && now_ns == reader->probed_ns &&
        dwarf_reader_growth(reader) - reader->probed_growth < SPARE_MEMORY / 2)
        return true;
    if (!could_allocate(reader->job_memory + SPARE_MEMORY))
        return false;
    reader->probed_ns = now_ns;
    reader->probed_growth = dwarf_reader_growth(reader);
    return true;
}

static void count_job(struct dwarf_reader *reader)
{
    if (++reader->job_count % JOBS_BETWEEN_RELEASES)
        return;
    store_release_pages(reader->copy.store);
    store_release_pages(reader->supplement_copy.store);
}

int dwarf_reader_run(struct dwarf_reader *reader, int (*job)(void *context), void *context)
{
    if (dwarf_reader_growth(reader) > reader->max_growth)
        dwarf_reader_rest(reader);
    if (!has_memory_to_spare(reader))
        return -ENOMEM;
    count_job(reader);

    jmp_buf escape;
    out_of_memory = &escape;
    if (setjmp(escape)) {
        dwarf_reader_rest(reader);
        return -ENOMEM;
    }
    errno = 0;
    int err = reader->dwarf || wake(reader) ? job(context) : -EINVAL;
    /* Where libdw does survive a failed allocation, it reports the data as missing. */
    if (errno == ENOMEM)
        err = -ENOMEM;
    if (err)
        dwarf_reader_rest(reader);
    return err;
}

void dwarf_reader_rest(struct dwarf_reader *reader)
{
    dwarf_end(reader->dwarf);
    dwarf_end(reader->supplement);
    reader->dwarf = reader->supplement = nullptr;
    reader->line_memory = 0;
    dwarf_shapes_clear(&reader->shapes);
}

void dwarf_reader_clear(struct dwarf_reader *reader)
{
    dwarf_reader_rest(reader);
    dwarf_copy_clear(&reader->copy);
    dwarf_copy_clear(&reader->supplement_copy);
    *reader = (struct dwarf_reader){};
}

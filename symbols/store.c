#include "symbols/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

static bool may_fill(int fd, uint64_t size)
{
    struct rlimit limit;
    struct statvfs disk;
    /* Writing past the limit raises SIGXFSZ, and others need the disk more than names do. */
    return !getrlimit(RLIMIT_FSIZE, &limit) && size <= limit.rlim_cur && !fstatvfs(fd, &disk) &&
           size <= disk.f_bavail * disk.f_frsize / 4;
}

static int place_in_scratch(struct store *store)
{
    if (!store->budget->scratch_dir || budget_take(store->budget, BUDGET_SCRATCH, store->size))
        return -EFBIG;
    int fd = open(store->budget->scratch_dir, O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
    void *bytes = fd >= 0 && may_fill(fd, store->size) && !ftruncate(fd, (off_t)store->size)
                      ? mmap(nullptr, store->size, PROT_READ, MAP_SHARED, fd, 0)
                      : MAP_FAILED;
    if (bytes == MAP_FAILED) {
        if (fd >= 0)
            close(fd);
        budget_return(store->budget, BUDGET_SCRATCH, store->size);
        return -EFBIG;
    }
    store->bytes = bytes;
    store->use = BUDGET_SCRATCH;
    store->fd = fd;
    return 0;
}

static int place_in_memory(struct store *store)
{
    if (budget_take(store->budget, BUDGET_DETAIL, store->size))
        return -EFBIG;
    /* Every page is about to be written, and one call is cheaper than a fault for each. */
    void *bytes = mmap(nullptr, store->size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (bytes == MAP_FAILED) {
        budget_return(store->budget, BUDGET_DETAIL, store->size);
        return -ENOMEM;
    }
    store->bytes = bytes;
    store->use = BUDGET_DETAIL;
    return 0;
}

int store_create(struct budget *budget, uint64_t size, struct store **out)
{
    struct store *store = malloc(sizeof *store);
    if (!store)
        return -ENOMEM;
    *store = (struct store){.size = size, .budget = budget, .fd = -1};

    bool is_large = size > budget->max_memory / 16;
    int err = is_large ? place_in_scratch(store) : place_in_memory(store);
    if (err == -EFBIG)
        err = is_large ? place_in_memory(store) : place_in_scratch(store);
    if (err) {
        free(store);
        return err;
    }
    *out = store;
    return 0;
}

void store_destroy(struct store *store)
{
    if (!store)
        return;
    store_seal(store);
    munmap(store->bytes, store->size);
    budget_return(store->budget, store->use, store->size);
    free(store);
}

int store_append(const void *bytes, size_t size, void *context)
{
    struct store *store = context;
    if (store->position > store->size || size > store->size - store->position)
        return -EINVAL;
    if (store->use != BUDGET_SCRATCH)
        memcpy(store->bytes + store->position, bytes, size);
    else if (pwrite(store->fd, bytes, size, (off_t)store->position) != (ssize_t)size)
        return -EFBIG;
    store->position += size;
    return 0;
}

void store_seal(struct store *store)
{
    if (store->fd >= 0)
        close(store->fd);
    store->fd = -1;
}

void store_release_pages(struct store *store)
{
    if (store && store->use == BUDGET_SCRATCH && store->size > store->budget->max_memory / 4)
        (void)madvise(store->bytes, store->size, MADV_DONTNEED);
}

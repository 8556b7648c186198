#include "collector/storage.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "collector/libc/optional.h"
#include "collector/next.h"

/* Calls that glibc makes cancellation points go through syscall() here: malloc is not one. */

struct storage *storage;

static struct region mapped; /* Unlike storage->region, a child inherits this. */
static int descriptor = -1;
static ino_t descriptor_inode;

static uint64_t soft_limit(int resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) ? RLIM_INFINITY : limit.rlim_cur;
}

/* A file past RLIMIT_FSIZE would raise SIGXFSZ, and a limited address space is the host's. */
static bool choose_geometry(struct region_geometry *geometry)
{
    enum {
        MIN_ENTRIES = 64,
        MIN_MODULES = 32,
        SHARE_OF_ADDRESS_SPACE = 64
    };
    uint64_t file_limit = soft_limit(RLIMIT_FSIZE);
    uint64_t space_limit = soft_limit(RLIMIT_AS) / SHARE_OF_ADDRESS_SPACE;
    *geometry = (struct region_geometry){REGION_MAX_ENTRIES, REGION_MAX_CELLS, REGION_MAX_MODULES};
    while (region_size(*geometry) > file_limit || region_size(*geometry) > space_limit) {
        if (geometry->entries == MIN_ENTRIES)
            return false;
        geometry->entries /= 2;
        geometry->cells /= 2;
        geometry->modules = geometry->modules > MIN_MODULES ? geometry->modules / 2 : MIN_MODULES;
    }
    return true;
}

/* The lock belongs to the open file, which the mapping keeps open: it ends exactly when the
 * process dies or calls exec, and an engine in any namespace can see that. */
static int make_file(size_t size)
{
    int file = memfd_create("profcast", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (file < 0)
        return -errno;
    struct flock lock = {.l_type = F_WRLCK, .l_len = 1};
    if (ftruncate(file, (off_t)size) ||
        fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) ||
        fcntl(file, F_OFD_SETLK, &lock)) {
        int err = -errno;
        syscall(SYS_close, file);
        return err;
    }
    return file;
}

/* For a file that is now mapped. Keeps it out of core dumps, and moves its descriptor far from the
 * numbers that programs and scripts count on. */
static void adopt_file(int file)
{
    enum {
        CEILING = 1024,
        HEADROOM = 37
    };
    madvise(mapped.header, region_size(mapped.geometry), MADV_DONTDUMP);
    uint64_t limit = soft_limit(RLIMIT_NOFILE);
    int lowest = (limit < CEILING ? (int)limit : CEILING) - HEADROOM;
    struct stat status;
    descriptor_inode = fstat(file, &status) ? 0 : status.st_ino;
    descriptor = fcntl(file, F_DUPFD_CLOEXEC, lowest > 3 ? lowest : 3);
    syscall(SYS_close, file);
}

static bool descriptor_is_ours(void)
{
    struct stat status;
    if (descriptor >= 0 && (fstat(descriptor, &status) || status.st_ino != descriptor_inode ||
                            (size_t)status.st_size != region_size(mapped.geometry)))
        descriptor = -1;
    return descriptor >= 0;
}

static int make_private_part(void)
{
    void *part = mmap(nullptr, sizeof *storage, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (part == MAP_FAILED)
        return -errno;
    if (madvise(part, sizeof *storage, MADV_WIPEONFORK)) {
        int err = -errno;
        munmap(part, sizeof *storage);
        return err;
    }
    storage = part;
    return 0;
}

int storage_create(struct region *region, bool is_new_process)
{
    struct region_geometry geometry;
    if (!choose_geometry(&geometry))
        return -EFBIG;
    int err = storage ? 0 : make_private_part();
    if (err)
        return err;
    size_t size = region_size(geometry);
    int file = make_file(size);
    if (file < 0)
        return file;
    void *base = is_new_process ? mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                                : region_map_unlocked(file, size);
    if (base == MAP_FAILED) {
        err = -errno;
        syscall(SYS_close, file);
        return err;
    }
    *region = mapped = region_view(base, geometry);
    adopt_file(file);
    region->header->magic = REGION_MAGIC;
    region->header->version = REGION_VERSION;
    region->header->geometry = geometry;
    region->header->pid = getpid();
    region->header->module_count = 1;
    region->header->entry_pool.used = 1;
    region->header->cell_pool.used = 1;
    return 0;
}

void storage_publish(const struct region *region)
{
    struct region incomplete = *region;
    incomplete.header = nullptr;
    storage->region = incomplete;
    __atomic_store_n(&storage->region.header, region->header, __ATOMIC_RELEASE);
}

void storage_withdraw(void)
{
    __atomic_store_n(&storage->region.header, nullptr, __ATOMIC_RELEASE);
}

bool storage_is_ours(void)
{
    const struct region_header *header = storage_header();
    return header && header->pid == getpid();
}

struct table {
    char *start;
    size_t item_size;
    uint32_t used;
};

enum {
    TABLE_COUNT = 3
};

static void list_tables(struct table tables[TABLE_COUNT])
{
    const struct region_header *header = mapped.header;
    tables[0] =
        (struct table){(char *)mapped.modules, sizeof *mapped.modules, header->module_count};
    tables[1] =
        (struct table){(char *)mapped.entries, sizeof *mapped.entries, header->entry_pool.used};
    tables[2] = (struct table){(char *)mapped.cells, sizeof *mapped.cells, header->cell_pool.used};
}

static bool copy_to_file(int file, const char *start, size_t size)
{
    return syscall(SYS_pwrite64, file, start, size, start - (char *)mapped.header) == (long)size;
}

static bool replace_mapping(int file, size_t size)
{
    void *base = region_map_unlocked(file, size);
    if (base == MAP_FAILED)
        return false;
    if (mremap(base, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, mapped.header) != MAP_FAILED)
        return true;
    munmap(base, size);
    return false;
}

static void move_to_new_file(void)
{
    size_t size = region_size(mapped.geometry);
    int file = size <= soft_limit(RLIMIT_FSIZE) ? make_file(size) : -1;
    if (file < 0)
        return;
    /* An engine that was only stalled must not export the old copy as well. */
    mapped.header->engine_id = UINT64_MAX;
    struct table tables[TABLE_COUNT];
    list_tables(tables);
    bool copied = copy_to_file(file, (char *)mapped.header, REGION_HEADER_SIZE);
    for (const struct table *table = tables; copied && table < tables + TABLE_COUNT; table++)
        copied = copy_to_file(file, table->start, table->used * table->item_size);
    if (copied && replace_mapping(file, size))
        adopt_file(file);
    else
        syscall(SYS_close, file);
}

int storage_descriptor(void)
{
    if (!descriptor_is_ours() && optional_is_single_threaded())
        move_to_new_file();
    return descriptor;
}

void storage_close_descriptor(void)
{
    if (descriptor_is_ours())
        syscall(SYS_close, descriptor);
    descriptor = -1;
}

struct storage_inheritance storage_inherit(void)
{
    struct storage_inheritance inheritance = {mapped, descriptor_is_ours() ? descriptor : -1};
    descriptor = -1;
    return inheritance;
}

void storage_release(const struct storage_inheritance *inheritance)
{
    munmap(inheritance->region.header, region_size(inheritance->region.geometry));
    if (inheritance->descriptor >= 0)
        syscall(SYS_close, inheritance->descriptor);
}

void storage_notice(enum region_notice notice)
{
    struct region_header *header = storage_header();
    if (header)
        atomic_fetch_or(&header->notices, 1U << notice);
}

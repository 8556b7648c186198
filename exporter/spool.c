#include "exporter/spool.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/files.h"
#include "base/log.h"
#include "base/random.h"
#include "config/text.h"
#include "exporter/archive.h"
#include "exporter/folder.h"
#include "exporter/throttle.h"

#define QUEUE_PREFIX "queue-"
static constexpr mode_t PRIVATE_FOLDER = 0700;
static constexpr mode_t PRIVATE_FILE = 0600;

enum {
    BLOCK_SIZE = 4096,
    CLAIM_TRIES = 4,
    /* How the cap is divided, in sixteenths. */
    QUEUE_PARTS = 12,
    REFUSED_PARTS = 3,
    DAMAGED_PARTS = 1,
};

struct spool {
    char *root, *folder, *refused_folder, *damaged_folder;
    char *queue; /* Our own folder; NULL until it is claimed. */
    int queue_lock;
    uint64_t part_size;
    unsigned exporter_count;
    struct archive *refused;
    struct throttle write_failures, damage;
};

struct entry_list {
    struct spool_entry *entries;
    size_t count, capacity;
};

int spool_create(const struct spool_options *options, struct spool **out)
{
    struct spool *spool = calloc(1, sizeof *spool);
    if (!spool)
        return -ENOMEM;
    spool->part_size = options->max_size / (QUEUE_PARTS + REFUSED_PARTS + DAMAGED_PARTS);
    spool->exporter_count = 1;
    spool->root = strdup(options->root);
    spool->folder = text_format("%s/%s-v%d-%016" PRIx64, options->root, options->server_id,
                                PARCEL_VERSION, options->account);
    if (spool->folder) {
        spool->refused_folder = text_format("%s/refused", spool->folder);
        spool->damaged_folder = text_format("%s/damaged", spool->folder);
    }
    struct archive_options refused = {.folder = spool->refused_folder,
                                      .folder_mode = PRIVATE_FOLDER,
                                      .format = COMPRESS_GZIP,
                                      .max_size = REFUSED_PARTS * spool->part_size,
                                      .cap_setting = "their part of spool.max_size",
                                      .run = options->run};
    if (!spool->root || !spool->refused_folder || !spool->damaged_folder ||
        archive_create(&refused, &spool->refused)) {
        spool_destroy(spool);
        return -ENOMEM;
    }
    *out = spool;
    return 0;
}

static void release_queue(struct spool *spool)
{
    if (!spool->queue)
        return;
    rmdir(spool->queue); /* Fails, as it should, while entries are left. */
    close(spool->queue_lock);
    free(spool->queue);
    spool->queue = nullptr;
}

void spool_destroy(struct spool *spool)
{
    if (!spool)
        return;
    if (spool->queue) {
        release_queue(spool);
        rmdir(spool->folder);
    }
    archive_destroy(spool->refused);
    free(spool->damaged_folder);
    free(spool->refused_folder);
    free(spool->folder);
    free(spool->root);
    free(spool);
}

const char *spool_folder(const struct spool *spool)
{
    return spool->folder;
}

const char *spool_refused_folder(const struct spool *spool)
{
    return spool->refused_folder;
}

uint64_t spool_share(const struct spool *spool)
{
    return QUEUE_PARTS * spool->part_size / spool->exporter_count;
}

uint64_t spool_cost(size_t size)
{
    return (size + BLOCK_SIZE - 1) / BLOCK_SIZE * BLOCK_SIZE;
}

/* Whoever can write to the spool can upload with our credentials, so it has to be ours. */
static int make_private_folder(struct spool *spool)
{
    struct stat root, folder;
    int err = folder_create(spool->root, PRIVATE_FOLDER);
    if (err)
        return err;
    if (lstat(spool->root, &root))
        return -errno;
    if (root.st_uid != geteuid() && root.st_uid != 0)
        return -EPERM;
    if ((mkdir(spool->folder, PRIVATE_FOLDER) && errno != EEXIST) || lstat(spool->folder, &folder))
        return -errno;
    bool is_ours = S_ISDIR(folder.st_mode) && folder.st_uid == geteuid();
    return is_ours && !(folder.st_mode & S_IWOTH) ? 0 : -EPERM;
}

/* Gives the descriptor that holds the lock, or a negative errno: -EWOULDBLOCK if it is in use. */
static int lock_folder(const char *path)
{
    int descriptor = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (descriptor < 0)
        return -errno;
    if (!flock(descriptor, LOCK_EX | LOCK_NB))
        return descriptor;
    int err = -errno;
    close(descriptor);
    return err;
}

static int claim_queue_once(struct spool *spool)
{
    int err = make_private_folder(spool);
    if (err)
        return err;
    char *queue = text_format("%s/" QUEUE_PREFIX "%016" PRIx64, spool->folder, random_seed());
    if (!queue)
        return -ENOMEM;
    int lock = mkdir(queue, PRIVATE_FOLDER) ? -errno : lock_folder(queue);
    if (lock < 0) {
        rmdir(queue);
        free(queue);
        return lock;
    }
    spool->queue = queue;
    spool->queue_lock = lock;
    return 0;
}

/* Gets a folder, or a new one if ours was removed. Another exporter may take a new folder for an
 * abandoned one before it is locked, hence the several tries. */
static int claim_queue(struct spool *spool)
{
    int err = -ENOENT;
    for (int tries = 0; tries < CLAIM_TRIES; tries++) {
        if (spool->queue && (!access(spool->queue, F_OK) || errno != ENOENT))
            return 0;
        release_queue(spool);
        err = claim_queue_once(spool);
    }
    return err;
}

static void move_to_damaged(struct spool *spool, const char *folder, const char *name)
{
    mkdir(spool->damaged_folder, PRIVATE_FOLDER);
    if (file_move(folder, name, spool->damaged_folder, name) == -ENOENT) {
        if (file_remove(folder, name) && throttle_allows(&spool->damage))
            log_message("an unsent profile has disappeared from %s", folder);
        return;
    }
    if (throttle_allows(&spool->damage))
        log_message("a spool entry is damaged, and was set aside as %s/%s", spool->damaged_folder,
                    name);
    struct folder_listing listing;
    if (!folder_list(spool->damaged_folder, nullptr, nullptr, &listing))
        folder_trim(spool->damaged_folder, &listing, DAMAGED_PARTS * spool->part_size, nullptr);
    folder_listing_clear(&listing);
}

static int compare_streams(const void *left_pointer, const void *right_pointer)
{
    const struct parcel_summary *left = left_pointer, *right = right_pointer;
    if (left->stream != right->stream)
        return left->stream < right->stream ? -1 : 1;
    if (left->first_serial != right->first_serial)
        return left->first_serial < right->first_serial ? -1 : 1;
    return (left->last_serial < right->last_serial) - (left->last_serial > right->last_serial);
}

static int compare_times(const void *left_pointer, const void *right_pointer)
{
    const struct parcel_summary *left = left_pointer, *right = right_pointer;
    if (left->time_ns != right->time_ns)
        return left->time_ns < right->time_ns ? -1 : 1;
    return compare_streams(left, right);
}

/* A merge writes its result before it removes the two halves, so a kill can leave all three. */
static void remove_merged_halves(struct spool *spool, struct entry_list *list)
{
    qsort(list->entries, list->count, sizeof *list->entries, compare_streams);
    size_t kept = 1;
    for (size_t index = 1; index < list->count; index++) {
        const struct parcel_summary *whole = &list->entries[kept - 1].summary;
        const struct parcel_summary *half = &list->entries[index].summary;
        if (half->stream == whole->stream &&
            (half->first_serial == whole->first_serial || half->last_serial == whole->last_serial))
            spool_remove(spool, &list->entries[index]);
        else
            list->entries[kept++] = list->entries[index];
    }
    list->count = kept;
}

static void take_entries(struct spool *spool, const char *abandoned, struct entry_list *list)
{
    struct folder_listing listing;
    if (folder_list(abandoned, nullptr, nullptr, &listing))
        return;
    for (size_t index = 0; index < listing.count; index++) {
        const struct folder_file *file = &listing.files[index];
        struct spool_entry entry;
        if (file->name[0] == '.') {
            file_remove(abandoned, file->name); /* Its writer was killed before it was whole. */
        } else if (!spool_entry_parse(file->name, &entry)) {
            move_to_damaged(spool, abandoned, file->name);
        } else if (!ARRAY_RESERVE(list->entries, list->capacity, list->count + 1) &&
                   !file_move(abandoned, file->name, spool->queue, file->name)) {
            entry.size = file->size;
            list->entries[list->count++] = entry;
        }
    }
    folder_listing_clear(&listing);
    rmdir(abandoned);
}

void spool_adopt(struct spool *spool, void (*found)(void *context, const struct spool_entry *entry),
                 void *context)
{
    DIR *directory = claim_queue(spool) ? nullptr : opendir(spool->folder);
    if (!directory)
        return;
    struct entry_list list = {};
    unsigned in_use = 0;
    for (struct dirent *entry; (entry = readdir(directory));) {
        char path[PATH_MAX];
        if (strncmp(entry->d_name, QUEUE_PREFIX, strlen(QUEUE_PREFIX)) ||
            path_join(path, spool->folder, entry->d_name) || !strcmp(path, spool->queue))
            continue;
        int lock = lock_folder(path);
        in_use += lock == -EWOULDBLOCK;
        if (lock >= 0) {
            take_entries(spool, path, &list);
            close(lock);
        }
    }
    closedir(directory);
    spool->exporter_count = in_use + 1;

    if (list.count) {
        remove_merged_halves(spool, &list);
        qsort(list.entries, list.count, sizeof *list.entries, compare_times);
    }
    for (size_t index = 0; index < list.count; index++)
        found(context, &list.entries[index]);
    free(list.entries);
}

int spool_write(struct spool *spool, const struct spool_entry *entry, struct bytes parcel)
{
    char name[NAME_MAX + 1];
    spool_entry_format(entry, name);
    int err = claim_queue(spool);
    if (!err)
        err = file_write(spool->queue, name, parcel, PRIVATE_FILE);
    if (err && throttle_allows(&spool->write_failures))
        log_message("cannot use the spool %s: %s; unsent profiles wait in memory only",
                    spool->folder,
                    err == -EPERM ? "it is not private to this user" : text_of_error(err));
    return err;
}

int spool_read(struct spool *spool, const struct spool_entry *entry, struct bytes *out)
{
    char name[NAME_MAX + 1], path[PATH_MAX];
    spool_entry_format(entry, name);
    int err = spool->queue ? path_join(path, spool->queue, name) : -ENOENT;
    return err ? err : file_read(path, PROFILE_MAX_SIZE, out);
}

int spool_mark_attempted(struct spool *spool, struct spool_entry *entry)
{
    char name[NAME_MAX + 1], new_name[NAME_MAX + 1];
    spool_entry_format(entry, name);
    entry->was_attempted = true;
    spool_entry_format(entry, new_name);
    int err = spool->queue ? file_move(spool->queue, name, spool->queue, new_name) : -ENOENT;
    entry->was_attempted = !err;
    return err;
}

void spool_remove(struct spool *spool, const struct spool_entry *entry)
{
    char name[NAME_MAX + 1];
    spool_entry_format(entry, name);
    if (spool->queue)
        file_remove(spool->queue, name);
}

void spool_set_aside(struct spool *spool, const struct spool_entry *entry)
{
    char name[NAME_MAX + 1];
    spool_entry_format(entry, name);
    if (spool->queue)
        move_to_damaged(spool, spool->queue, name);
}

int spool_keep_refused(struct spool *spool, const struct parcel *parcel, int64_t time_ns)
{
    char name[NAME_MAX + 1];
    int err = claim_queue(spool);
    return err ? err : archive_write(spool->refused, parcel, time_ns, name);
}

#include "exporter/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/files.h"

static int compare_files(const void *left_pointer, const void *right_pointer)
{
    const struct folder_file *left = left_pointer, *right = right_pointer;
    if (left->is_precious != right->is_precious)
        return left->is_precious - right->is_precious;
    return strcmp(left->age, right->age);
}

int folder_list(const char *folder, folder_filter *filter, const void *context,
                struct folder_listing *out)
{
    *out = (struct folder_listing){};
    DIR *directory = opendir(folder);
    if (!directory)
        return -errno;

    int err = 0;
    uid_t user = geteuid();
    for (struct dirent *entry; (entry = readdir(directory));) {
        struct folder_file file = {.name = entry->d_name, .age = entry->d_name};
        struct stat status;
        if ((filter && !filter(context, &file)) ||
            // NOLINTNEXTLINE(clang-analyzer-unix.StdCLibraryFunctions): dirfd() cannot fail
            fstatat(dirfd(directory), file.name, &status, AT_SYMLINK_NOFOLLOW) ||
            !S_ISREG(status.st_mode) || status.st_uid != user)
            continue;
        if (ARRAY_RESERVE(out->files, out->capacity, out->count + 1) ||
            !(file.name = strdup(entry->d_name))) {
            err = -ENOMEM;
            break;
        }
        file.age = file.name + (file.age - entry->d_name);
        file.size = (uint64_t)status.st_size;
        out->files[out->count++] = file;
        out->size += file.size;
    }
    closedir(directory);
    if (err)
        folder_listing_clear(out);
    else if (out->count)
        qsort(out->files, out->count, sizeof *out->files, compare_files);
    return err;
}

void folder_listing_clear(struct folder_listing *listing)
{
    for (size_t index = 0; index < listing->count; index++)
        free(listing->files[index].name);
    free(listing->files);
    *listing = (struct folder_listing){};
}

size_t folder_trim(const char *folder, struct folder_listing *listing, uint64_t size,
                   const char *spared)
{
    size_t deleted = 0;
    for (size_t index = 0; index < listing->count && listing->size > size; index++) {
        const struct folder_file *file = &listing->files[index];
        if (spared && !strcmp(file->name, spared))
            continue;
        int err = file_remove(folder, file->name);
        if (!err || err == -ENOENT)
            listing->size -= file->size;
        deleted += !err;
    }
    return deleted;
}

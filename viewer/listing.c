#include "viewer/listing.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/files.h"
#include "base/log.h"
#include "config/text.h"
#include "viewer/output.h"

void listing_leave_out(struct listing *listing, const char *path, const char *problem)
{
    log_message("%s: %s; left out", path, problem);
    listing->tally.left_out++;
}

/* As when it is named beside its folder. */
static bool was_listed(struct listing *listing, const struct stat *status)
{
    return !intern_add(&listing->identities, (uint64_t[]){status->st_dev, status->st_ino},
                       2 * sizeof(uint64_t), &(uint32_t){});
}

/* Returns 0, whether or not the file is added, or a negative errno. */
static int consider(struct listing *listing, const struct inputs *inputs, const char *path,
                    bool is_in_folder, bool is_among_originals)
{
    struct stat status;
    /* A running agent deletes old files, and replaces its `peak`. */
    int err = streams_stat(path, &status);
    if (err)
        return err == -ENOENT && is_in_folder && lstat(path, &status) ? 0 : err;
    if ((is_in_folder || inputs->is_cumulative) && inputs->output &&
        output_is_same_file(inputs->output, path))
        return 0;
    if (was_listed(listing, &status)) {
        listing->tally.repeated++;
        return 0;
    }
    struct listing_file file = {strdup(path), (uint64_t)status.st_size, is_among_originals,
                                !is_in_folder && streams_is_one(path, &status)};
    if (!file.path || ARRAY_RESERVE(listing->files, listing->capacity, listing->count + 1)) {
        free(file.path);
        return -ENOMEM;
    }
    listing->files[listing->count++] = file;
    return 0;
}

static void list_file(struct listing *listing, const struct inputs *inputs, const char *path,
                      bool is_in_folder, bool is_among_originals)
{
    struct file_name name = file_name_read(path);
    size_t number = listing->count;
    int err = 0;
    if (file_name_is_excluded(&name, inputs->selection))
        misses_note(&listing->misses, name.kind, name.time_ns);
    else
        err = consider(listing, inputs, path, is_in_folder, is_among_originals);
    if (!err)
        err =
            idle_note(&listing->idle, path, &name, number < listing->count ? number : IDLE_UNREAD);
    if (err)
        listing_leave_out(listing, path, text_of_error(err));
}

static int is_profile_file(const struct dirent *entry)
{
    return !fnmatch("*.@(pb|pprof|prof)?(.gz|.zst)", entry->d_name, FNM_EXTMATCH | FNM_PERIOD);
}

static void list_folder(struct listing *listing, const struct inputs *inputs, const char *folder)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_profile_file, alphasort);
    if (count < 0) {
        listing_leave_out(listing, folder, text_of_error(-errno));
        return;
    }
    bool has_originals = false;
    for (int index = 0; index < count && !has_originals; index++)
        has_originals = file_name_read(entries[index]->d_name).kind != KIND_ANY;
    for (int index = 0; index < count; index++) {
        char path[PATH_MAX];
        int err = path_join(path, folder, entries[index]->d_name);
        if (err)
            listing_leave_out(listing, folder, text_of_error(err));
        else
            list_file(listing, inputs, path, true, has_originals);
        free(entries[index]);
    }
    free(entries);
}

void listing_fill(struct listing *listing, const struct inputs *inputs)
{
    for (size_t index = 0; index < inputs->path_count; index++) {
        struct stat status;
        if (!streams_stat(inputs->paths[index], &status) && S_ISDIR(status.st_mode))
            list_folder(listing, inputs, inputs->paths[index]);
        else
            list_file(listing, inputs, inputs->paths[index], false, false);
    }
}

void listing_clear(struct listing *listing)
{
    for (size_t index = 0; index < listing->count; index++)
        free(listing->files[index].path);
    free(listing->files);
    idle_clear(&listing->idle);
    intern_clear(&listing->identities);
}

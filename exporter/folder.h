/* folder.h: lists the files of a folder by age, and deletes the oldest.
 * Context: ordinary thread. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct folder_file {
    char *name;
    uint64_t size;
    const char *age; /* Points into `name`, at text that sorts the oldest first. */
    bool is_precious;
};

struct folder_listing {
    struct folder_file *files;
    size_t count, capacity;
    uint64_t size;
};

/* Says whether `file->name` is wanted, and may set `age` and `is_precious`. */
typedef bool folder_filter(const void *context, struct folder_file *file);

/* Lists this user's regular files that pass `filter` (NULL passes all): the oldest first, and the
 * precious ones last. The caller clears *out. Returns 0 or a negative errno. */
int folder_list(const char *folder, folder_filter *filter, const void *context,
                struct folder_listing *out);

void folder_listing_clear(struct folder_listing *listing);

/* Deletes listed files in order, but never `spared` (which may be NULL), until `listing->size` is
 * at most `size`. Returns how many went. */
size_t folder_trim(const char *folder, struct folder_listing *listing, uint64_t size,
                   const char *spared);

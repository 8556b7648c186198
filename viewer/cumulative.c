#include "viewer/cumulative.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "pprof/compress.h"
#include "pprof/origins.h"
#include "pprof/wire.h"
#include "viewer/load.h"

static bool is_still_at(const char *path, int descriptor, struct stat *held)
{
    struct stat named;
    return !fstat(descriptor, held) && !stat(path, &named) && held->st_dev == named.st_dev &&
           held->st_ino == named.st_ino;
}

int cumulative_lock(const char *path)
{
    /* The holder renames a new file over the locked one, so a waiter has to start again. */
    for (;;) {
        int descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOCTTY, 0666);
        if (descriptor < 0)
            return -errno;
        int err = fcntl(descriptor, F_OFD_SETLKW, &(struct flock){.l_type = F_WRLCK}) ? -errno : 0;
        if (!err && is_still_at(path, descriptor, &(struct stat){}))
            return descriptor;
        close(descriptor);
        if (err)
            return err;
    }
}

void cumulative_unlock(const char *path, int descriptor)
{
    struct stat status;
    char target[PATH_MAX];
    if (is_still_at(path, descriptor, &status) && !status.st_size && realpath(path, target))
        unlink(target);
    close(descriptor);
}

bool cumulative_is_within(const char *path, const struct intern *origins)
{
    struct profile *profile;
    bool is_within = !load_profile(path, &profile, &(const char *){nullptr}) &&
                     origins_compare(origins, profile) == ORIGINS_ALL_SEEN;
    profile_destroy(profile);
    return is_within;
}

bool cumulative_looks_like_profile(const char *path)
{
    struct bytes content = {};
    struct profile *profile = nullptr;
    bool is_like = !file_read(path, PROFILE_MAX_SIZE, &content) &&
                   (compress_detect(content.data, content.size) != COMPRESS_NONE ||
                    !profile_decode(content.data, content.size, &profile, nullptr));
    profile_destroy(profile);
    free(content.data);
    return is_like;
}

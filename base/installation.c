#include "base/installation.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const char *const folders[] = {
    [INSTALLATION_COMMAND] = "/" PROFCAST_BINDIR,
    [INSTALLATION_LIBRARIES] = "/" PROFCAST_LIBDIR,
    [INSTALLATION_PRELOADS] = "/" PROFCAST_PRELOADDIR,
};

static char *existing_path(const char *prefix, const char *folder, const char *name)
{
    char *path;
    if (asprintf(&path, "%s%s/%s", prefix, folder, name) < 0)
        return nullptr;
    /* Beside the libraries there is a folder with the command's name. */
    struct stat status;
    int err = stat(path, &status) ? errno : S_ISREG(status.st_mode) ? 0 : ENOENT;
    if (!err)
        return path;
    free(path);
    errno = err;
    return nullptr;
}

char *installation_find(const char *own_file, enum installation_folder own,
                        enum installation_folder wanted, const char *name)
{
    char *folder = realpath(own_file, nullptr);
    if (!folder)
        return nullptr;
    char *end = strrchr(folder, '/');
    *end = '\0';
    char *path = existing_path(folder, "", name);

    /* Only a folder with the right name is part of a prefix. A plain "../bin" would lead from a
     * copy in /tmp/copy to /tmp/bin, which anyone can make. */
    size_t length = strlen(folders[own]);
    if (!path && (size_t)(end - folder) >= length && !strcmp(end - length, folders[own])) {
        *(end - length) = '\0';
        path = existing_path(folder, folders[wanted], name);
    }
    free(folder);
    return path;
}

#include "viewer/output.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/log.h"
#include "base/random.h"
#include "config/text.h"

struct content {
    output_writer *writer;
    void *context;
    const struct stat *old; /* Of the file that it replaces, or NULL. */
};

static int fill(FILE *stream, const struct content *content)
{
    int err = content->writer(content->context, stream);
    if (!err && (fflush(stream) || ferror(stream)))
        err = errno ? -errno : -EIO;
    return err;
}

static int fill_and_close(FILE *stream, const struct content *content)
{
    int err = fill(stream, content);
    return fclose(stream) && !err ? -errno : err;
}

static int write_through(const char *path, const struct content *content)
{
    FILE *stream = fopen(path, "we");
    return stream ? fill_and_close(stream, content) : -errno;
}

static int fill_unfinished(const void *context, int descriptor)
{
    const struct content *content = context;
    if (content->old && fchmod(descriptor, content->old->st_mode & ACCESSPERMS))
        return -errno;
    int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 0); /* A stream closes its descriptor. */
    if (copy < 0)
        return -errno;
    FILE *stream = fdopen(copy, "w");
    if (!stream) {
        close(copy);
        return -ENOMEM;
    }
    int err = fill_and_close(stream, content);
    return !err && content->old && fsync(descriptor) ? -errno : err;
}

static int replace(const char *path, const struct content *content)
{
    char *unfinished = text_format("%.*s.profcast-%016" PRIx64 FILE_UNFINISHED_SUFFIX,
                                   (int)(basename(path) - path), path, random_seed());
    int err = unfinished ? file_replace(path, unfinished, 0666, fill_unfinished, content) : -ENOMEM;
    free(unfinished);
    return err;
}

bool output_is_stream(const char *path)
{
    /* These lead to a file when a shell has redirected the descriptor to one. */
    struct stat status;
    return !fnmatch("@(-|/dev/std@(out|err)|/dev/fd/*|/proc/*/fd/*)", path, FNM_EXTMATCH) ||
           (!stat(path, &status) && !S_ISREG(status.st_mode));
}

bool output_has_content(const char *path)
{
    struct stat status;
    return !output_is_stream(path) && !stat(path, &status) && status.st_size;
}

bool output_is_same_file(const char *path, const char *other_path)
{
    struct stat file, other;
    return strcmp(path, "-") && !stat(path, &file) && !stat(other_path, &other) &&
           file.st_dev == other.st_dev && file.st_ino == other.st_ino;
}

static int write_to(const char *path, output_writer *writer, void *context)
{
    struct stat status;
    char target[PATH_MAX];
    struct content content = {writer, context, nullptr};
    if (!strcmp(path, "-"))
        return fill(stdout, &content);
    if (lstat(path, &status))
        return replace(path, &content);
    if (output_is_stream(path) || !realpath(path, target) || stat(target, &status))
        return write_through(path, &content);
    content.old = &status;
    return access(target, W_OK) ? -errno : replace(target, &content);
}

int output_write(const char *path, output_writer *writer, void *context)
{
    int err = write_to(path, writer, context);
    if (err)
        log_message("cannot write %s: %s", path, text_of_error(err));
    return err;
}

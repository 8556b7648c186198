#include "viewer/streams.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"

static constexpr size_t STEP_SIZE = 1 << 16;

struct stream {
    dev_t device;
    ino_t inode;
    struct bytes content;
    int error;
};

int streams_stat(const char *path, struct stat *out)
{
    return (strcmp(path, "-") ? stat(path, out) : fstat(STDIN_FILENO, out)) ? -errno : 0;
}

bool streams_is_one(const char *path, const struct stat *status)
{
    return !strcmp(path, "-") || S_ISFIFO(status->st_mode);
}

static int read_to_end(int descriptor, struct bytes *content)
{
    if (isatty(descriptor))
        return -ENOTTY;
    for (size_t capacity = 0; content->size <= PROFILE_MAX_SIZE;) {
        if (ARRAY_RESERVE(content->data, capacity, content->size + STEP_SIZE))
            return -ENOMEM;
        ssize_t count = read(descriptor, content->data + content->size, STEP_SIZE);
        if (count < 0)
            return -errno;
        if (!count)
            return content->size ? 0 : -ENODATA;
        content->size += (size_t)count;
    }
    return -EFBIG;
}

static int read_path(const char *path, struct bytes *content)
{
    if (!strcmp(path, "-"))
        return read_to_end(STDIN_FILENO, content);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (descriptor < 0)
        return -errno;
    int err = read_to_end(descriptor, content);
    close(descriptor);
    return err;
}

int streams_read(struct streams *streams, const char *path, struct bytes *out)
{
    struct stat status;
    int err = streams_stat(path, &status);
    if (!err)
        err = ARRAY_RESERVE(streams->items, streams->capacity, streams->count + 1);
    if (err)
        return err;
    struct stream *stream = streams->items, *end = stream + streams->count;
    while (stream < end && (stream->device != status.st_dev || stream->inode != status.st_ino))
        stream++;
    if (stream == end) {
        streams->count++;
        *stream = (struct stream){.device = status.st_dev, .inode = status.st_ino};
        stream->error = read_path(path, &stream->content);
        if (stream->error) {
            free(stream->content.data);
            stream->content = (struct bytes){};
        }
    }
    *out = stream->content;
    return stream->error;
}

void streams_clear(struct streams *streams)
{
    for (size_t index = 0; index < streams->count; index++)
        free(streams->items[index].content.data);
    free(streams->items);
    *streams = (struct streams){};
}

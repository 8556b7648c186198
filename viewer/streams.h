/* streams.h: reads standard input and pipes, and keeps what they held, because a comparison reads
 * the same inputs twice. A zeroed struct is empty. */
#pragma once

#include <sys/stat.h>

#include "pprof/bytes.h"

struct streams {
    struct stream *items;
    size_t count, capacity;
};

/* stat(), with "-" for standard input. Returns 0 or a negative errno. */
int streams_stat(const char *path, struct stat *out);

/* Whether `path`, whose status this is, can be read only once. */
bool streams_is_one(const char *path, const struct stat *status);

/* *out is borrowed from `streams`. Returns 0 or a negative errno: -EFBIG above PROFILE_MAX_SIZE,
 * -ENODATA if nothing came, and -ENOTTY for a terminal. */
int streams_read(struct streams *streams, const char *path, struct bytes *out);

void streams_clear(struct streams *streams);

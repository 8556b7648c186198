/* load.h: reads one profile file, gzip, zstd or bare, within the limits on its size. */
#pragma once

#include "pprof/profile.h"
#include "viewer/streams.h"

/* The most frames in one profile, over all its stacks and with the inlined ones. */
static constexpr size_t LOAD_MAX_FRAMES = 128 << 20;

/* The caller owns *out, which has its origin marked. Returns 0 or a negative errno, and then *out
 * is NULL and *problem is a constant phrase that says why. */
int load_profile(const char *path, struct profile **out, const char **problem);

/* The same for standard input or a pipe. */
int load_stream(struct streams *streams, const char *path, struct profile **out,
                const char **problem);

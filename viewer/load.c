#include "viewer/load.h"

#include <errno.h>
#include <stdlib.h>

#include "base/files.h"
#include "config/text.h"
#include "pprof/compress.h"
#include "pprof/origins.h"
#include "pprof/wire.h"
#include "viewer/expansion.h"

/* A few bytes can name a location with many inlined functions, over and over. */
static bool has_too_many_frames(const struct profile *profile)
{
    size_t most_per_location = 1, locations = 0, frames = 0;
    for (uint32_t id = 1; id <= profile_location_count(profile); id++) {
        size_t count = expansion_frame_count(profile, id);
        most_per_location = count > most_per_location ? count : most_per_location;
    }
    for (size_t index = 0; index < profile_sample_count(profile); index++)
        locations += profile_sample(profile, index).depth;
    if (locations * most_per_location <= LOAD_MAX_FRAMES)
        return false;
    for (size_t index = 0; index < profile_sample_count(profile); index++) {
        struct profile_sample sample = profile_sample(profile, index);
        for (size_t place = 0; place < sample.depth; place++)
            frames += expansion_frame_count(profile, sample.location_ids[place]);
    }
    return frames > LOAD_MAX_FRAMES;
}

/* `err` is the outcome of reading `packed`. */
static int load(int err, struct bytes packed, struct profile **out, const char **problem)
{
    struct bytes bare = {};
    struct profile *profile = nullptr;
    const char *cause = nullptr;
    if (err == -EINVAL)
        cause = "not a regular file";
    if (err == -ENOTTY)
        cause = "it is a terminal; pipe a profile into it";
    if (err == -ENODATA)
        cause = "nothing came from it";
    if (!err)
        err = compress_unpack(packed.data, packed.size, PROFILE_MAX_SIZE, &bare);
    if (err == -EBADMSG)
        cause = "damaged or cut short";
    if (err == -EFBIG)
        cause = "it is too large: the limit is 256 MiB, unpacked";
    if (!err)
        err = profile_decode(bare.data, bare.size, &profile, &cause);
    if (!err && has_too_many_frames(profile)) {
        err = -EFBIG;
        cause = "it is too large: the limit is 134 million frames";
    }
    if (!err)
        err = origins_mark(profile, bare);
    free(bare.data);
    if (err) {
        profile_destroy(profile);
        profile = nullptr;
        *problem = cause ? cause : text_of_error(err);
    }
    *out = profile;
    return err;
}

int load_profile(const char *path, struct profile **out, const char **problem)
{
    struct bytes packed = {};
    int err = file_read(path, PROFILE_MAX_SIZE, &packed);
    err = load(err, packed, out, problem);
    free(packed.data);
    return err;
}

int load_stream(struct streams *streams, const char *path, struct profile **out,
                const char **problem)
{
    struct bytes packed = {};
    int err = streams_read(streams, path, &packed);
    return load(err, packed, out, problem);
}

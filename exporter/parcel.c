#include "exporter/parcel.h"

#include <endian.h>
#include <errno.h>
#include <stdckdint.h>
#include <stdlib.h>
#include <string.h>

#include "exporter/hash.h"
#include "pprof/lull.h"
#include "pprof/merge.h"
#include "pprof/wire.h"

/* The header and its text form a frame that zstd skips, so `zstd -d` opens a spool entry. */
#define ZSTD_SKIPPABLE_FRAME UINT32_C(0x184d2a50)
#define SIGNATURE "profcast"

/* Little-endian. After it come the kind's name with its NUL, the series and the profile. */
struct header {
    uint32_t frame_magic;
    uint32_t frame_size; /* From `signature` to the end of the series. */
    char signature[8];
    uint64_t version;
    uint64_t checksum; /* Of all that follows the header. */
};

#define FRAME_START offsetof(struct header, signature)

static struct header header_for(struct bytes parcel, size_t text_size)
{
    struct header header = {
        .frame_magic = htole32(ZSTD_SKIPPABLE_FRAME),
        .frame_size = htole32((uint32_t)(sizeof header - FRAME_START + text_size)),
        .version = htole64(PARCEL_VERSION),
        .checksum =
            htole64(hash_bytes(0, parcel.data + sizeof header, parcel.size - sizeof header)),
    };
    memcpy(header.signature, SIGNATURE, sizeof header.signature);
    return header;
}

int parcel_pack(enum profile_kind kind, struct bytes series, const struct profile *profile,
                enum compress_format format, struct bytes *out)
{
    struct bytes bare, packed;
    int err = profile_encode(profile, &bare);
    if (err)
        return err;
    err = compress_pack(format, bare.data, bare.size, &packed);
    free(bare.data);
    if (err)
        return err;

    const char *kind_name = profile_kind_info(kind)->name;
    size_t text_size = strlen(kind_name) + 1 + series.size;
    out->size = sizeof(struct header) + text_size + packed.size;
    out->data = malloc(out->size);
    if (out->data) {
        char *cursor = stpcpy((char *)out->data + sizeof(struct header), kind_name) + 1;
        memcpy(mempcpy(cursor, series.data, series.size), packed.data, packed.size);
        struct header header = header_for(*out, text_size);
        memcpy(out->data, &header, sizeof header);
    }
    free(packed.data);
    return out->data ? 0 : -ENOMEM;
}

/* Whether `text` is a kind, a service and whole pairs. */
static bool has_whole_strings(struct bytes text)
{
    size_t count = 0;
    for (size_t index = 0; index < text.size; index++)
        count += !text.data[index];
    return count && count % 2 == 0 && !text.data[text.size - 1];
}

int parcel_open(struct bytes bytes, struct parcel *out)
{
    struct header header;
    if (bytes.size < sizeof header)
        return -EBADMSG;
    memcpy(&header, bytes.data, sizeof header);
    size_t text_end = FRAME_START + le32toh(header.frame_size);
    if (text_end < sizeof header || text_end > bytes.size)
        return -EBADMSG;

    struct bytes text = {bytes.data + sizeof header, text_end - sizeof header};
    struct header expected = header_for(bytes, text.size);
    if (memcmp(&header, &expected, sizeof header) || !has_whole_strings(text))
        return -EBADMSG;

    for (enum profile_kind kind = 0; kind < PROFILE_KIND_COUNT; kind++) {
        if (strcmp((const char *)text.data, profile_kind_info(kind)->name))
            continue;
        size_t name_size = strlen((const char *)text.data) + 1;
        *out = (struct parcel){.kind = kind,
                               .series = {text.data + name_size, text.size - name_size},
                               .profile = {bytes.data + text_end, bytes.size - text_end}};
        return 0;
    }
    return -EBADMSG;
}

bool parcel_next_label(const struct parcel *parcel, struct profile_label *label)
{
    const char *previous = label->text ? label->text : parcel_service(parcel);
    const char *key = previous + strlen(previous) + 1;
    if (key == parcel_service(parcel) + parcel->series.size)
        return false;
    *label = (struct profile_label){.key = key, .text = key + strlen(key) + 1};
    return true;
}

int parcel_decode(const struct parcel *parcel, struct profile **out)
{
    struct bytes bare;
    int err = compress_unpack(parcel->profile.data, parcel->profile.size, PROFILE_MAX_SIZE, &bare);
    if (err)
        return err;
    err = profile_decode(bare.data, bare.size, out, nullptr);
    free(bare.data);
    return err;
}

int parcel_merge(const struct parcel *earlier, const struct parcel *later, struct bytes *out)
{
    struct profile *sum = nullptr, *added = nullptr;
    int err = parcel_decode(earlier, &sum);
    if (!err)
        err = parcel_decode(later, &added);
    if (!err)
        err = profile_merge(sum, added, nullptr);
    if (!err) {
        /* Empty windows between the two were never submitted, but a rate has to count them. */
        struct profile_timing timing = profile_timing(sum);
        if (!ckd_add(&timing.duration_ns, timing.duration_ns,
                     lull_before(added, later->kind).recorded_ns))
            profile_set_timing(sum, timing);
        enum compress_format format = compress_detect(earlier->profile.data, earlier->profile.size);
        err = parcel_pack(earlier->kind, earlier->series, sum, format, out);
    }
    profile_destroy(added);
    profile_destroy(sum);
    return err;
}

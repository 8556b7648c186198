#include "pprof/compress.h"

#include <errno.h>
#include <libdeflate.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>
#include <zstd_errors.h>

enum {
    GZIP_LEVEL = 1, /* A third less time than level 2, for 4% more bytes. */
    ZSTD_LEVEL = 1,
    /* Room for the first attempt to unpack, as a multiple of the input, and its growth. */
    FIRST_RATIO = 8,
    GROWTH = 4,
};

/* Each codec fills out->data, which has room for out->size bytes, and sets out->size.
 * It returns 0, -ENOSPC, -EBADMSG or -ENOMEM. */
typedef int codec(const uint8_t *data, size_t size, struct bytes *out);

static int copy(const uint8_t *data, size_t size, struct bytes *out)
{
    if (size > out->size)
        return -ENOSPC;
    if (size)
        memcpy(out->data, data, size);
    out->size = size;
    return 0;
}

static int gzip_pack(const uint8_t *data, size_t size, struct bytes *out)
{
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(GZIP_LEVEL);
    if (!compressor)
        return -ENOMEM;
    out->size = libdeflate_gzip_compress(compressor, data, size, out->data, out->size);
    libdeflate_free_compressor(compressor);
    return out->size ? 0 : -ENOSPC;
}

static int gzip_unpack(const uint8_t *data, size_t size, struct bytes *out)
{
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    if (!decompressor)
        return -ENOMEM;
    enum libdeflate_result result = LIBDEFLATE_SUCCESS;
    size_t filled = 0;
    /* A gzip file is a series of members. */
    while (size && result == LIBDEFLATE_SUCCESS) {
        size_t consumed = 0, produced = 0;
        result = libdeflate_gzip_decompress_ex(decompressor, data, size, out->data + filled,
                                               out->size - filled, &consumed, &produced);
        data += consumed;
        size -= consumed;
        filled += produced;
    }
    libdeflate_free_decompressor(decompressor);
    out->size = filled;
    if (result == LIBDEFLATE_INSUFFICIENT_SPACE)
        return -ENOSPC;
    return result == LIBDEFLATE_SUCCESS ? 0 : -EBADMSG;
}

static int zstd_result(size_t result, struct bytes *out)
{
    out->size = result;
    switch (ZSTD_getErrorCode(result)) {
    case ZSTD_error_no_error:
        return 0;
    case ZSTD_error_dstSize_tooSmall:
        return -ENOSPC;
    case ZSTD_error_memory_allocation:
        return -ENOMEM;
    default:
        return -EBADMSG;
    }
}

static int zstd_pack(const uint8_t *data, size_t size, struct bytes *out)
{
    ZSTD_CCtx *context = ZSTD_createCCtx();
    if (!context)
        return -ENOMEM;
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, ZSTD_LEVEL);
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    int err = zstd_result(ZSTD_compress2(context, out->data, out->size, data, size), out);
    ZSTD_freeCCtx(context);
    return err;
}

static int zstd_unpack(const uint8_t *data, size_t size, struct bytes *out)
{
    return zstd_result(ZSTD_decompress(out->data, out->size, data, size), out);
}

static int run(codec *convert, const void *data, size_t size, size_t room, struct bytes *out)
{
    struct bytes result = {.data = malloc(room + 1), .size = room};
    int err = result.data ? convert(data, size, &result) : -ENOMEM;
    if (err) {
        free(result.data);
        return err;
    }
    /* Results can wait in a queue for long, so they give back the room that they did not need. */
    uint8_t *trimmed = realloc(result.data, result.size + 1);
    *out = (struct bytes){.data = trimmed ? trimmed : result.data, .size = result.size};
    return 0;
}

enum compress_format compress_detect(const void *data, size_t size)
{
    if (size >= 2 && !memcmp(data, "\x1f\x8b", 2))
        return COMPRESS_GZIP;
    if (size >= 4 && !memcmp(data, "\x28\xb5\x2f\xfd", 4))
        return COMPRESS_ZSTD;
    return COMPRESS_NONE;
}

int compress_pack(enum compress_format format, const void *data, size_t size, struct bytes *out)
{
    if (format == COMPRESS_GZIP)
        return run(gzip_pack, data, size, libdeflate_gzip_compress_bound(nullptr, size), out);
    if (format == COMPRESS_ZSTD)
        return run(zstd_pack, data, size, ZSTD_compressBound(size), out);
    return run(copy, data, size, size, out);
}

int compress_unpack(const void *data, size_t size, size_t limit, struct bytes *out)
{
    enum compress_format format = compress_detect(data, size);
    if (format == COMPRESS_NONE)
        return size > limit ? -EFBIG : run(copy, data, size, size, out);

    /* The sizes that the formats state are optional or can be false, so the room grows until the
     * result fits. The failed attempts together cost at most 4/3 of the last. */
    codec *unpack = format == COMPRESS_GZIP ? gzip_unpack : zstd_unpack;
    size_t room = size < limit / FIRST_RATIO ? size * FIRST_RATIO : limit;
    for (;;) {
        int err = run(unpack, data, size, room, out);
        if (err != -ENOSPC)
            return err;
        if (room == limit)
            return -EFBIG;
        room = room < limit / GROWTH ? room * GROWTH : limit;
    }
}

/* cursor.h: reads DWARF's encodings from a range of memory and never outside it.
 *
 * A read past the end gives 0 and sets `failed`, so callers check once, after many reads.
 * Context: signal-safe. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct cursor {
    const uint8_t *at, *end;
    bool failed;
};

static inline size_t cursor_left(const struct cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

/* Splits off the next `size` bytes. */
static inline struct cursor cursor_take(struct cursor *cursor, uint64_t size)
{
    if (size > cursor_left(cursor)) {
        cursor->at = cursor->end;
        cursor->failed = true;
        return *cursor;
    }
    struct cursor part = {.at = cursor->at, .end = cursor->at + size, .failed = cursor->failed};
    cursor->at = part.end;
    return part;
}

/* Little-endian, of 1 to 8 bytes. */
static inline uint64_t cursor_unsigned(struct cursor *cursor, size_t size)
{
    struct cursor bytes = cursor_take(cursor, size);
    uint64_t value = 0;
    for (size_t index = 0; index < size && !bytes.failed; index++)
        value |= (uint64_t)bytes.at[index] << (8 * index);
    return value;
}

static inline int64_t cursor_extend_sign(uint64_t value, size_t bits)
{
    return !bits || bits >= 64 ? (int64_t)value : (int64_t)(value << (64 - bits)) >> (64 - bits);
}

static inline int64_t cursor_signed(struct cursor *cursor, size_t size)
{
    return cursor_extend_sign(cursor_unsigned(cursor, size), 8 * size);
}

static inline uint64_t cursor_leb128(struct cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    for (size_t bits = 0; bits < 64; bits += 7) {
        uint64_t byte = cursor_unsigned(cursor, 1);
        value |= (byte & 0x7f) << bits;
        if (!(byte & 0x80))
            return is_signed ? (uint64_t)cursor_extend_sign(value, bits + 7) : value;
    }
    cursor->failed = true;
    return 0;
}

static inline uint64_t cursor_uleb128(struct cursor *cursor)
{
    return cursor_leb128(cursor, false);
}

/* As two's complement, so that arithmetic on damaged input wraps and is never undefined. */
static inline uint64_t cursor_sleb128(struct cursor *cursor)
{
    return cursor_leb128(cursor, true);
}

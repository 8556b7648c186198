#include "pprof/utf8.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static const char replacement[3] = {'\xef', '\xbf', '\xbd'};

/* The length of the character at `text`, or 0 if there is none. libc's decoders depend on the
 * host's locale or load modules into it. */
static size_t character_size(const char *text)
{
    static const uint32_t smallest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;

    size_t size = 2 + (size_t)(bytes[0] >= 0xe0) + (size_t)(bytes[0] >= 0xf0);
    uint32_t code = bytes[0] & (0x7fU >> size);
    for (size_t index = 1; index < size; index++) {
        if ((bytes[index] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[index] & 0x3fU);
    }
    bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
    return code >= smallest[size] && code <= 0x10ffff && !is_surrogate ? size : 0;
}

bool utf8_is_valid(const char *text)
{
    while (*text) {
        size_t size = character_size(text);
        if (!size)
            return false;
        text += size;
    }
    return true;
}

char *utf8_repair(const char *text)
{
    char *repaired = malloc(strlen(text) * sizeof replacement + 1);
    if (!repaired)
        return nullptr;
    char *end = repaired;
    while (*text) {
        size_t size = character_size(text);
        end = size ? mempcpy(end, text, size) : mempcpy(end, replacement, sizeof replacement);
        text += size ? size : 1;
    }
    *end = '\0';
    return repaired;
}

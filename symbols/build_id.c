#include "symbols/build_id.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct build_id build_id_from(const void *bytes, size_t size)
{
    struct build_id id = {.size = size < BUILD_ID_MAX_SIZE ? size : BUILD_ID_MAX_SIZE};
    if (size)
        memcpy(id.bytes, bytes, id.size);
    return id;
}

struct build_id build_id_parse(const char *hex)
{
    struct build_id id = {};
    if (hex[strspn(hex, "0123456789abcdef")])
        return id;
    for (; hex[0] && hex[1] && id.size < BUILD_ID_MAX_SIZE; hex += 2)
        id.bytes[id.size++] = (uint8_t)strtoul((char[]){hex[0], hex[1], '\0'}, nullptr, 16);
    return id;
}

bool build_id_equals(const struct build_id *left, const struct build_id *right)
{
    return left->size == right->size && !memcmp(left->bytes, right->bytes, left->size);
}

void build_id_format(const struct build_id *id, char text[BUILD_ID_TEXT_SIZE])
{
    text[0] = '\0';
    for (size_t i = 0; i < id->size; i++)
        (void)snprintf(text + 2 * i, 3, "%02x", id->bytes[i]);
}

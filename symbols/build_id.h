/* build_id.h: a GNU build ID, as bytes and as lowercase hex. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    BUILD_ID_MAX_SIZE = 64,
    BUILD_ID_TEXT_SIZE = 2 * BUILD_ID_MAX_SIZE + 1,
};

struct build_id {
    size_t size; /* 0 for none. */
    uint8_t bytes[BUILD_ID_MAX_SIZE];
};

/* An ID that is too long is cut, the same way for every caller. */
struct build_id build_id_from(const void *bytes, size_t size);
struct build_id build_id_parse(const char *hex); /* Empty unless all of it is hex. */
bool build_id_equals(const struct build_id *left, const struct build_id *right);
void build_id_format(const struct build_id *id, char text[BUILD_ID_TEXT_SIZE]);

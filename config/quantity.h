/* quantity.h: numbers with units, as people type them: 100Hz, 1m30s, 1.5 MiB. */
#pragma once

#include <stdint.h>

#include "config/text.h"

enum quantity {
    QUANTITY_COUNT,
    QUANTITY_RATE,     /* In hertz. */
    QUANTITY_SIZE,     /* In bytes. */
    QUANTITY_DURATION, /* In nanoseconds. */
};

/* Fails on anything else in `text`, and on overflow. A fraction of a large unit is rounded down,
 * but never to 0, which usually means "off". */
bool quantity_parse(enum quantity quantity, const char *text, uint64_t *out);

/* Writes `value` so that it parses back exactly. */
void quantity_format(enum quantity quantity, uint64_t value, struct text *out);

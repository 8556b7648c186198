/* units.h: values as people read them: "1.50 s", "12.3 MiB", "1,204". */
#pragma once

#include "config/text.h"

/* The most bytes that units_format() adds, with the NUL. */
static constexpr int UNITS_SIZE = 48;

/* Adds `value`, which is in a profile's `unit`. Times and sizes get three significant digits.
 * Anything else is a number without its unit, exact if it is whole. */
void units_format(double value, const char *unit, struct text *out);

/* Whether `unit` is one of time or size. */
bool units_is_known(const char *unit);

/* units_format() as a string that lives until the end of the enclosing block. */
#define UNITS(value, unit) units_text((double)(value), unit, TEXT_BUFFER(UNITS_SIZE))

static inline const char *units_text(double value, const char *unit, struct text *buffer)
{
    units_format(value, unit, buffer);
    return buffer->data;
}

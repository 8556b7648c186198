/* moment.h: points in time as people type and read them, in nanoseconds since the epoch. */
#pragma once

#include <stdint.h>

#include "config/text.h"

/* Takes a duration before `now_ns` ("90m"); a date with an optional time ("2027-01-04 13:05"),
 * which is in UTC unless it ends with an offset; a time alone ("13:05"), which is the latest such
 * moment; "@SECONDS"; or the time in a profile's file name. */
bool moment_parse(const char *text, int64_t now_ns, int64_t *out);

/* Reads the time of a file name, "20270104T130500123Z", and gives what follows it, or NULL. */
const char *moment_parse_stamp(const char *text, int64_t *out);

/* "2027-01-04 13:05:00", in UTC. */
void moment_format(int64_t time_ns, struct text *out);

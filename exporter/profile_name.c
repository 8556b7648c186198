#include "exporter/profile_name.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/files.h"
#include "config/text.h"
#include "exporter/hash.h"

static constexpr int SECONDS_PER_DAY = 86400;

void profile_name_set_service(struct profile_name *name, const char *service)
{
    char *safe = name->service;
    int room = (int)(sizeof name->service - sizeof "-01234567");
    struct text text = {.data = safe, .size = sizeof name->service};
    text_add(&text, "%.*s", room, service);
    text_restrict(safe, TEXT_ALPHANUMERIC "._-+");
    if (safe[0] == '.' || safe[0] == '-')
        safe[0] = '_';
    if (!safe[0] || strcmp(safe, service))
        text_add(&text, "%s%08" PRIx32, safe[0] ? "-" : "", (uint32_t)hash_text(0, service));
}

static unsigned days_in_month(unsigned year, unsigned month)
{
    static const unsigned days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    bool is_leap = year % 4 == 0 && (year % 100 || year % 400 == 0);
    return days[month - 1] + (month == 2 && is_leap);
}

void profile_name_format(const struct profile_name *name, char out[NAME_MAX + 1])
{
    /* gmtime_r() would read TZ and fix the host's time zone before the host has chosen it. */
    uint64_t time_ns = name->time_ns > 0 ? (uint64_t)name->time_ns : 0;
    unsigned day = (unsigned)(time_ns / NS_PER_SECOND / SECONDS_PER_DAY), month = 1, year = 1970;
    while (day >= days_in_month(year, month)) {
        day -= days_in_month(year, month);
        year += month / 12;
        month = month % 12 + 1;
    }
    unsigned second = (unsigned)(time_ns / NS_PER_SECOND % SECONDS_PER_DAY);
    struct text *labels = TEXT_BUFFER(sizeof "_01234567");
    if (name->labels)
        text_add(labels, "_%08" PRIx32, name->labels);
    (void)snprintf(out, NAME_MAX + 1,
                   "%s.%s.%04u%02u%02uT%02u%02u%02u%03uZ." PROFILE_NAME_RUN "-%" PRIu64 "%s%s",
                   name->service, profile_kind_info(name->kind)->name, year, month, day + 1,
                   second / 3600, second / 60 % 60, second % 60,
                   (unsigned)(time_ns / NS_PER_MS % 1000), name->run, name->serial, labels->data,
                   profile_name_extension(name->format));
}

/* Each step takes its part off the end of text[0, *length), if it is there. */
static bool take_text(const char *text, size_t *length, const char *part)
{
    size_t size = strlen(part);
    if (*length < size || memcmp(text + *length - size, part, size))
        return false;
    *length -= size;
    return true;
}

static size_t take_run_of(const char *text, size_t *length, const char *allowed)
{
    size_t count = 0;
    for (; *length && strchr(allowed, text[*length - 1]); --*length)
        count++;
    return count;
}

static uint32_t take_labels(const char *text, size_t *length)
{
    size_t rest = *length;
    if (take_run_of(text, &rest, TEXT_HEX_DIGITS) != 8 || !take_text(text, &rest, "_"))
        return 0;
    *length = rest;
    return (uint32_t)strtoul(text + rest + 1, nullptr, 16);
}

bool profile_name_parse(const char *text, struct profile_name *out, const char **time)
{
    size_t length = strlen(text);
    if (text[0] == '.' && length > sizeof FILE_UNFINISHED_SUFFIX &&
        take_text(text, &length, FILE_UNFINISHED_SUFFIX)) {
        text++;
        length--;
    }
    if (!take_text(text, &length, profile_name_extension(COMPRESS_GZIP)) &&
        !take_text(text, &length, profile_name_extension(COMPRESS_ZSTD)))
        return false;
    out->labels = take_labels(text, &length);
    if (!(take_run_of(text, &length, TEXT_DIGITS) && take_text(text, &length, "-") &&
          take_run_of(text, &length, TEXT_HEX_DIGITS) == 8 && take_text(text, &length, "Z.") &&
          take_run_of(text, &length, TEXT_DIGITS) == 9 && take_text(text, &length, "T") &&
          take_run_of(text, &length, TEXT_DIGITS) == 8 && take_text(text, &length, ".")))
        return false;
    *time = text + length + 1;
    char *dash;
    out->run = (uint32_t)strtoul(strchr(*time, '.') + 1, &dash, 16);
    out->serial = strtoull(dash + 1, nullptr, 10);

    for (out->kind = 0; out->kind < PROFILE_KIND_COUNT; out->kind++) {
        size_t rest = length;
        if (take_text(text, &rest, profile_kind_info(out->kind)->name) &&
            take_text(text, &rest, "."))
            return snprintf(out->service, sizeof out->service, "%.*s", (int)rest, text) <
                   (int)sizeof out->service;
    }
    return false;
}

const char *profile_name_extension(enum compress_format format)
{
    return format == COMPRESS_ZSTD ? ".pb.zst" : ".pb.gz";
}

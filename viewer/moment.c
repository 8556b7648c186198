#include "viewer/moment.h"

#include <stdckdint.h>
#include <string.h>
#include <time.h>

#include "base/array.h"
#include "base/clock.h"
#include "config/quantity.h"

static constexpr int64_t SECOND = NS_PER_SECOND;
static constexpr int64_t DAY = 86400 * SECOND;

/* timegm() would turn 31 February into a day in March. */
static bool to_ns(struct tm parts, int64_t fraction_ns, int64_t *out)
{
    int day = parts.tm_mday;
    long offset = parts.tm_gmtoff;
    int64_t seconds = timegm(&parts) - offset;
    return parts.tm_mday == day && !ckd_mul(out, seconds, SECOND) &&
           !ckd_add(out, *out, fraction_ns);
}

static const char *read_fraction(const char *text, int64_t *out)
{
    *out = 0;
    for (int64_t weight = SECOND / 10; *text >= '0' && *text <= '9'; weight /= 10)
        *out += (*text++ - '0') * weight;
    return text;
}

const char *moment_parse_stamp(const char *text, int64_t *out)
{
    struct tm parts = {};
    int64_t fraction_ns;
    if (strspn(text, TEXT_DIGITS) != 8 || text[8] != 'T' || strspn(text + 9, TEXT_DIGITS) < 6)
        return nullptr;
    /* With separators, because strptime() stops early in a run of digits such as "0905". */
    struct text *spaced = TEXT_BUFFER(32);
    text_add(spaced, "%.4s %.2s %.2s %.2s %.2s %.2s", text, text + 4, text + 6, text + 9, text + 11,
             text + 13);
    const char *rest = strptime(spaced->data, "%Y %m %d %H %M %S", &parts);
    text = read_fraction(text + 15, &fraction_ns);
    return rest && !*rest && *text == 'Z' && to_ns(parts, fraction_ns, out) ? text + 1 : nullptr;
}

/* Whether all of `text` is `format`, then a fraction if that ends with seconds, then a zone. */
static bool parse_as(const char *text, const char *format, struct tm parts, int64_t *out)
{
    int64_t fraction_ns = 0;
    const char *rest = strptime(text, format, &parts);
    if (rest && *rest == '.' && strchr(format, 'T'))
        rest = read_fraction(rest + 1, &fraction_ns);
    if (rest && *rest && strchr(format, 'H') != strchr(format, 'T'))
        rest = strcmp(rest, " UTC") ? strptime(rest, "%z", &parts) : "";
    return rest && !*rest && to_ns(parts, fraction_ns, out);
}

bool moment_parse(const char *text, int64_t now_ns, int64_t *out)
{
    static const char *const dated[] = {"%FT%T", "%F %T", "%FT%H:%M", "%F %H:%M", "%F"};
    static const char *const undated[] = {"%T", "%H:%M"};
    uint64_t number;
    if (text[0] == '@')
        return quantity_parse(QUANTITY_COUNT, text + 1, &number) && !ckd_mul(out, number, SECOND);
    if (quantity_parse(QUANTITY_DURATION, text, &number))
        return !ckd_sub(out, now_ns, number);
    const char *rest = moment_parse_stamp(text, out);
    if (rest)
        return !*rest;
    for (size_t index = 0; index < ARRAY_LENGTH(dated); index++) {
        if (parse_as(text, dated[index], (struct tm){}, out))
            return true;
    }
    for (size_t index = 0; index < ARRAY_LENGTH(undated); index++) {
        if (parse_as(text, undated[index], (struct tm){.tm_year = 70, .tm_mday = 1}, out)) {
            *out = now_ns - (now_ns - *out) % DAY;
            return true;
        }
    }
    return false;
}

void moment_format(int64_t time_ns, struct text *out)
{
    char text[32];
    struct tm parts;
    (void)strftime(text, sizeof text, "%F %T", gmtime_r(&(time_t){time_ns / SECOND}, &parts));
    text_add(out, "%s", text);
}

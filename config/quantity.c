#include "config/quantity.h"

#include <inttypes.h>
#include <stdckdint.h>
#include <string.h>

#include "base/clock.h"

#define SECONDS(count) ((count) * NS_PER_SECOND)

enum {
    MAX_FRACTION_DIGITS = 18
};

struct unit {
    uint64_t factor;
    const char *names[6]; /* The first is the one that is printed. */
};

/* The largest first. Each list ends with a factor of 0. */
static const struct unit *const units[] = {
    [QUANTITY_COUNT] = (const struct unit[]){{1, {""}}, {}},
    [QUANTITY_RATE] = (const struct unit[]){{1, {"", "Hz"}}, {1000, {"kHz"}}, {}},
    [QUANTITY_SIZE] =
        (const struct unit[]){
            {UINT64_C(1) << 40, {"TiB", "Ti", "T"}},
            {UINT64_C(1000000000000), {"TB"}},
            {1 << 30, {"GiB", "Gi", "G"}},
            {1000000000, {"GB"}},
            {1 << 20, {"MiB", "Mi", "M"}},
            {1000000, {"MB"}},
            {1 << 10, {"KiB", "Ki", "k"}},
            {1000, {"kB"}},
            {1, {"", "B", "byte", "bytes"}},
            {},
        },
    [QUANTITY_DURATION] =
        (const struct unit[]){
            {SECONDS(86400), {"d", "day", "days"}},
            {SECONDS(3600), {"h", "hr", "hour", "hours"}},
            {SECONDS(60), {"m", "min", "mins", "minute", "minutes"}},
            {SECONDS(1), {"s", "sec", "secs", "second", "seconds"}},
            {NS_PER_MS, {"ms", "msec"}},
            {1000, {"us", "µs", "usec"}},
            {1, {"ns"}},
            {},
        },
};

static uint64_t unit_factor(enum quantity quantity, const char *name, size_t length)
{
    for (const struct unit *unit = units[quantity]; unit->factor; unit++) {
        for (const char *const *known = unit->names; *known; known++) {
            if (text_is_word(name, length, *known))
                return unit->factor;
        }
    }
    return 0;
}

static bool read_digits(const char **text, size_t count, uint64_t *out)
{
    for (*out = 0; count; count--) {
        uint64_t digit = (uint64_t)(*(*text)++ - '0');
        if (ckd_mul(out, *out, 10) || ckd_add(out, *out, digit))
            return false;
    }
    return true;
}

/* Reads one number with its unit, and the blanks after it. */
static bool read_term(enum quantity quantity, const char **text, uint64_t *out, uint64_t *factor)
{
    uint64_t whole, fraction = 0, scale = 1;
    size_t whole_digits = strspn(*text, TEXT_DIGITS), fraction_digits = 0;
    if (!read_digits(text, whole_digits, &whole))
        return false;
    if (**text == '.') {
        fraction_digits = strspn(++*text, TEXT_DIGITS);
        if (!fraction_digits || fraction_digits > MAX_FRACTION_DIGITS ||
            !read_digits(text, fraction_digits, &fraction))
            return false;
        for (size_t digit = 0; digit < fraction_digits; digit++)
            scale *= 10;
    }

    *text += strspn(*text, TEXT_BLANKS);
    size_t name_length = strcspn(*text, TEXT_DIGITS TEXT_BLANKS);
    *factor = unit_factor(quantity, *text, name_length);
    *text += name_length;
    *text += strspn(*text, TEXT_BLANKS);
    if (!*factor || (!whole_digits && !fraction_digits))
        return false;
    /* "100.0" is 100, but "1.000" is a thousand to many who type it. */
    if (*factor == 1 && (fraction || fraction_digits > 2))
        return false;

    __uint128_t value = (__uint128_t)whole * *factor + (__uint128_t)fraction * *factor / scale;
    *out = (uint64_t)value;
    return value <= UINT64_MAX && (value || !fraction);
}

bool quantity_parse(enum quantity quantity, const char *text, uint64_t *out)
{
    text += strspn(text, TEXT_BLANKS);
    *out = 0;
    if (text_is_word(text, text_trimmed_length(text, TEXT_BLANKS), "0"))
        return true;

    uint64_t previous_factor = UINT64_MAX;
    do {
        uint64_t term, factor;
        if (!read_term(quantity, &text, &term, &factor) || factor >= previous_factor ||
            ckd_add(out, *out, term))
            return false;
        previous_factor = factor;
    } while (*text && quantity == QUANTITY_DURATION);
    return !*text;
}

void quantity_format(enum quantity quantity, uint64_t value, struct text *out)
{
    if (!value)
        text_add(out, "0");
    for (const struct unit *unit = units[quantity]; value; unit++) {
        if (quantity == QUANTITY_DURATION ? value >= unit->factor : value % unit->factor == 0) {
            text_add(out, "%" PRIu64 "%s", value / unit->factor, unit->names[0]);
            value %= unit->factor;
        }
    }
}

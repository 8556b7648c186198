#include "viewer/units.h"

#include <math.h>
#include <string.h>

#include "base/array.h"

struct step {
    const char *name;
    double size;
};

/* Each ends with a NULL name. */
static const struct step times[] = {{"ns", 1},     {"us", 1e3},   {"ms", 1e6}, {"s", 1e9},
                                    {"min", 60e9}, {"h", 3600e9}, {}};
static const struct step sizes[] = {
    {"B", 1}, {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"TiB", 0x1p40}, {"PiB", 0x1p50},
    {}};

static const struct known_unit {
    const char *name;
    const struct step *steps;
    double size;
} known_units[] = {
    {"nanoseconds", times, 1},    {"microseconds", times, 1e3}, {"milliseconds", times, 1e6},
    {"seconds", times, 1e9},      {"bytes", sizes, 1},          {"kilobytes", sizes, 0x1p10},
    {"megabytes", sizes, 0x1p20},
};

static void add_number(double value, bool may_be_whole, struct text *out)
{
    if (value < 99.95 && !(may_be_whole && value == floor(value))) {
        text_add(out, "%.*f", value < 9.995 ? 2 : 1, value);
        return;
    }
    struct text *digits = TEXT_BUFFER(UNITS_SIZE);
    text_add(digits, "%.0f", value);
    for (size_t index = 0; digits->data[index]; index++) {
        if (index && (digits->length - index) % 3 == 0)
            text_add_char(out, ',');
        text_add_char(out, digits->data[index]);
    }
}

static void add_scaled(double value, const struct step *steps, struct text *out)
{
    /* The next unit takes over before a fourth digit would show. */
    const struct step *step = steps;
    while (step[1].name && value / step->size >= 999.5)
        step++;
    add_number(value / step->size, step == steps, out);
    text_add(out, " %s", step->name);
}

static const struct known_unit *find_unit(const char *unit)
{
    for (size_t index = 0; index < ARRAY_LENGTH(known_units); index++) {
        if (!strcmp(unit, known_units[index].name))
            return &known_units[index];
    }
    return nullptr;
}

bool units_is_known(const char *unit)
{
    return find_unit(unit);
}

void units_format(double value, const char *unit, struct text *out)
{
    const struct known_unit *known = find_unit(unit);
    if (value < 0)
        text_add_char(out, '-');
    if (known && value != 0)
        add_scaled(fabs(value) * known->size, known->steps, out);
    else
        add_number(fabs(value), true, out);
}

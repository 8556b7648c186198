/* The types of setting whose field is a number. */
#include <signal.h>
#include <string.h>

#include "base/array.h"
#include "config/settings.h"

static bool parse_quantity(const struct setting *setting, const char *text, uint64_t *out)
{
    *out = 0;
    /* Tools that rewrite YAML 1.1, as Helm and Ansible do, turn `off` into `false`. */
    bool parsed = text_is_word(text, strlen(text), "off") ||
                  text_is_word(text, strlen(text), "false") ||
                  quantity_parse(setting->type->quantity, text, out);
    return parsed && *out >= setting->min && *out <= setting->max;
}

static void format_quantity(const struct setting *setting, uint64_t value, struct text *out)
{
    quantity_format(setting->type->quantity, value, out);
}

static void describe_quantity(const struct setting *setting, struct text *out)
{
    static const char *const nouns[] = {
        [QUANTITY_COUNT] = "a whole number",
        [QUANTITY_RATE] = "a whole number",
        [QUANTITY_SIZE] = "a size, such as 512KiB or 1.5GB,",
        [QUANTITY_DURATION] = "a duration with its unit, such as 15s or 1m30s,",
    };
    text_add(out, "%s from ", nouns[setting->type->quantity]);
    format_quantity(setting, setting->min, out);
    text_add(out, " to ");
    format_quantity(setting, setting->max, out);
}

#define QUANTITY_TYPE(name, which)  \
    {.shape = SHAPE_NUMBER,         \
     .placeholder = (name),         \
     .describe = describe_quantity, \
     .parse = parse_quantity,       \
     .format = format_quantity,     \
     .quantity = (which)}

const struct setting_type setting_number = QUANTITY_TYPE("NUMBER", QUANTITY_COUNT);
const struct setting_type setting_rate = QUANTITY_TYPE("HZ", QUANTITY_RATE);
const struct setting_type setting_size = QUANTITY_TYPE("SIZE", QUANTITY_SIZE);
const struct setting_type setting_duration = QUANTITY_TYPE("DURATION", QUANTITY_DURATION);

static bool parse_choice(const struct setting *setting, const char *text, uint64_t *out)
{
    for (*out = 0; setting->choices[*out]; ++*out) {
        if (text_is_word(text, strlen(text), setting->choices[*out]))
            return true;
    }
    return false;
}

static void format_choice(const struct setting *setting, uint64_t value, struct text *out)
{
    text_add(out, "%s", setting->choices[value]);
}

static void describe_choice(const struct setting *setting, struct text *out)
{
    text_add(out, "%s", setting->choices[0]);
    for (const char *const *choice = setting->choices + 1; *choice; choice++)
        text_add(out, "%s%s", choice[1] ? ", " : " or ", *choice);
}

const struct setting_type setting_choice = {
    .shape = SHAPE_NUMBER,
    .placeholder = "CHOICE",
    .describe = describe_choice,
    .parse = parse_choice,
    .format = format_choice,
};

static bool parse_switch(const struct setting *, const char *text, uint64_t *out)
{
    static const char *const words[] = {"off", "on", "false", "true", "no", "yes", "0", "1"};
    for (size_t index = 0; index < ARRAY_LENGTH(words); index++) {
        *out = index % 2;
        if (text_is_word(text, strlen(text), words[index]))
            return true;
    }
    return false;
}

static void format_switch(const struct setting *, uint64_t value, struct text *out)
{
    text_add(out, "%s", value ? "on" : "off");
}

static void describe_switch(const struct setting *, struct text *out)
{
    text_add(out, "on or off");
}

const struct setting_type setting_switch = {
    .shape = SHAPE_NUMBER,
    .placeholder = "on|off",
    .describe = describe_switch,
    .parse = parse_switch,
    .format = format_switch,
};

/* Every other signal cannot be caught, reports a fault or a child, stops or ends the program, or
 * belongs to glibc's threads. */
static const struct {
    const char *name;
    uint64_t number;
} usable_signals[] = {
    {"STKFLT", SIGSTKFLT}, {"PROF", SIGPROF}, {"VTALRM", SIGVTALRM}, {"ALRM", SIGALRM},
    {"USR1", SIGUSR1},     {"USR2", SIGUSR2}, {"URG", SIGURG},       {"WINCH", SIGWINCH},
    {"IO", SIGIO},         {"PWR", SIGPWR},
};

static bool skip_word(const char **text, const char *word)
{
    bool found = text_is_word(*text, strnlen(*text, strlen(word)), word);
    if (found)
        *text += strlen(word);
    return found;
}

/* Reads what follows RTMIN or RTMAX: nothing, or `sign` and a number. */
static bool parse_offset(const char *text, char sign, uint64_t *out)
{
    *out = 0;
    return !*text ||
           (*text == sign && quantity_parse(QUANTITY_COUNT, text + 1, out) && *out < NSIG);
}

static bool parse_signal(const struct setting *, const char *text, uint64_t *out)
{
    uint64_t first = (uint64_t)SIGRTMIN, last = (uint64_t)SIGRTMAX, offset;
    if (!quantity_parse(QUANTITY_COUNT, text, out))
        *out = 0;
    skip_word(&text, "SIG");
    for (size_t index = 0; index < ARRAY_LENGTH(usable_signals); index++) {
        if (*out == usable_signals[index].number ||
            text_is_word(text, strlen(text), usable_signals[index].name)) {
            *out = usable_signals[index].number;
            return true;
        }
    }
    if (skip_word(&text, "RTMIN"))
        *out = parse_offset(text, '+', &offset) ? first + offset : 0;
    else if (skip_word(&text, "RTMAX"))
        *out = parse_offset(text, '-', &offset) ? last - offset : 0;
    return *out >= first && *out <= last;
}

static void format_signal(const struct setting *, uint64_t value, struct text *out)
{
    for (size_t index = 0; index < ARRAY_LENGTH(usable_signals); index++) {
        if (value == usable_signals[index].number) {
            text_add(out, "SIG%s", usable_signals[index].name);
            return;
        }
    }
    quantity_format(QUANTITY_COUNT, value, out);
}

static void describe_signal(const struct setting *, struct text *out)
{
    text_add(out, "the name or number of ");
    for (size_t index = 0; index < ARRAY_LENGTH(usable_signals); index++)
        text_add(out, "SIG%s, ", usable_signals[index].name);
    text_add(out, "or a real-time signal such as SIGRTMIN+4");
}

const struct setting_type setting_signal = {
    .shape = SHAPE_NUMBER,
    .placeholder = "SIGNAL",
    .describe = describe_signal,
    .parse = parse_signal,
    .format = format_signal,
};

#include "config/names.h"

#include <stdio.h>
#include <string.h>

static const char *prefix(enum config_source source)
{
    if (source == CONFIG_FROM_ENVIRONMENT)
        return NAME_PREFIX;
    return source == CONFIG_FROM_FLAG ? "--" : "";
}

static char spell_char(char character, enum config_source source)
{
    bool is_separator = character == '.' || character == '_' || character == '-';
    if (source == CONFIG_FROM_ENVIRONMENT)
        return (char)(is_separator ? '_' : text_upper(character));
    return (char)(source == CONFIG_FROM_FLAG && is_separator ? '-' : character);
}

void name_spell(const struct setting *setting, enum config_source source, struct text *out)
{
    text_add(out, "%s", prefix(source));
    for (const char *key = setting->key; *key; key++)
        text_add_char(out, spell_char(*key, source));
}

const struct setting *name_find(const char *name, size_t length, enum config_source source)
{
    size_t start = strlen(prefix(source));
    if (length < start || strncmp(name, prefix(source), start))
        return nullptr;
    for (const struct setting *setting = settings; setting < settings + setting_count; setting++) {
        const char *key = setting->key;
        size_t index = start;
        while (index < length && *key && name[index] == spell_char(*key, source))
            index++, key++;
        if (index == length && !*key)
            return setting;
    }
    return nullptr;
}

int name_quotable_length(const char *name)
{
    size_t length = strspn(name, TEXT_LETTERS TEXT_DIGITS "._-");
    return length < NAME_SIZE ? (int)length : NAME_SIZE - 1;
}

static size_t smaller(size_t left, size_t right)
{
    return left < right ? left : right;
}

/* Levenshtein's distance, blind to case and to which separator is used. */
static size_t edit_distance(const char *name, size_t length, const char *key)
{
    size_t row[NAME_SIZE];
    for (size_t column = 0; column <= length; column++)
        row[column] = column;
    for (; *key; key++) {
        size_t diagonal = row[0]++;
        for (size_t column = 1; column <= length; column++) {
            bool differs = spell_char(name[column - 1], CONFIG_FROM_ENVIRONMENT) !=
                           spell_char(*key, CONFIG_FROM_ENVIRONMENT);
            size_t best = smaller(diagonal + differs, smaller(row[column], row[column - 1]) + 1);
            diagonal = row[column];
            row[column] = best;
        }
    }
    return row[length];
}

static const char *last_part(const char *name, size_t length)
{
    const char *dot = memrchr(name, '.', length);
    return dot ? dot + 1 : name;
}

static const struct setting *nearest(const char *name, size_t length)
{
    const char *tail = last_part(name, length);
    size_t tail_length = length - (size_t)(tail - name), least = length / 2 + 1;
    const struct setting *best = nullptr;
    for (const struct setting *setting = settings; setting < settings + setting_count; setting++) {
        size_t distance = edit_distance(name, length, setting->key);
        /* The right word in the wrong section, as bad indentation leaves it. */
        if (!edit_distance(tail, tail_length, last_part(setting->key, strlen(setting->key))))
            distance = smaller(distance, 2);
        if (distance < least) {
            least = distance;
            best = setting;
        }
    }
    return best;
}

void name_explain_unknown(const char *name, enum config_source source, struct text *out)
{
    int length = name_quotable_length(name);
    bool is_whole = !name[length] || (name[length] == '=' && source != CONFIG_FROM_FILE);
    text_add(out, "\"%.*s%s\" is not a setting; ", length, name, is_whole ? "" : "...");

    size_t start =
        strncmp(name, prefix(source), strlen(prefix(source))) ? 0 : strlen(prefix(source));
    const struct setting *suggestion = nearest(name + start, (size_t)length - start);
    if (!suggestion) {
        text_add(out, "`profcast --help` lists them");
        return;
    }
    /* Secrets have no flag, and the file cannot name itself. */
    bool needs_variable = (source == CONFIG_FROM_FLAG && suggestion->is_secret) ||
                          (source == CONFIG_FROM_FILE && suggestion->is_not_in_file);
    text_add(out, "did you mean ");
    name_spell(suggestion, needs_variable ? CONFIG_FROM_ENVIRONMENT : source, out);
    text_add(out, "?");
}

char *config_flag_for(const char *setting)
{
    char *flag;
    if (asprintf(&flag, "--%s", setting) < 0)
        return nullptr;
    for (char *at = flag; *at && *at != '='; at++) {
        if (*at == '.' || *at == '_')
            *at = '-';
    }
    return flag;
}

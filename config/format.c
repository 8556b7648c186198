/* Writes the values of settings back as text, without secrets. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "config/settings.h"

static void add_item(struct text *out, const char *item)
{
    for (; *item; item++) {
        if (*item == ',' || *item == '\\')
            text_add_char(out, '\\');
        text_add_char(out, *item);
    }
}

static void add_list(struct text *out, const struct config_list *list)
{
    for (size_t index = 0; index < list->count; index++) {
        text_add(out, "%s", index ? "," : "");
        add_item(out, list->items[index]);
    }
}

static void add_map(struct text *out, const struct config_map *map, bool hide)
{
    for (size_t index = 0; index < map->count; index++) {
        text_add(out, "%s%s=", index ? "," : "", map->pairs[index].key);
        add_item(out, hide ? "(hidden)" : map->pairs[index].value);
    }
}

static void add_string(struct text *out, const char *string, bool hide, bool hide_user)
{
    if (!string)
        return;
    const char *at = hide_user ? strrchr(string, '@') : nullptr;
    if (at)
        text_add(out, "%.*s://(hidden)%s", (int)strcspn(string, ":"), string, at);
    else
        text_add(out, "%s", hide ? "(hidden)" : string);
}

static void add_setting(struct text *out, const struct config *config,
                        const struct setting *setting)
{
    const struct setting_type *type = setting->type;
    const void *field = setting_field(setting, config);
    bool hide = setting->is_secret;
    size_t start = out->length;
    switch (type->shape) {
    case SHAPE_NUMBER:
        type->format(setting, *(const uint64_t *)field, out);
        break;
    case SHAPE_TEXT:
        add_string(out, *(char *const *)field, hide, type->is_url);
        break;
    case SHAPE_LIST:
        add_list(out, field);
        break;
    case SHAPE_MAP:
        add_map(out, field, hide);
        break;
    }
    if (out->length == start && config->sources[setting - settings])
        text_add(out, "none");
}

/* The caller frees the result, which is NULL without memory. */
static char *format_setting(const struct config *config, const struct setting *setting)
{
    struct text measure = {};
    add_setting(&measure, config, setting);
    struct text text = {.data = calloc(measure.length + 1, 1), .size = measure.length + 1};
    if (text.data)
        add_setting(&text, config, setting);
    return text.data;
}

int config_walk(const struct config *config, config_visitor *visit, void *context)
{
    for (size_t index = 0; index < setting_count; index++) {
        char *value = format_setting(config, &settings[index]);
        if (!value)
            return -ENOMEM;
        visit(context, settings[index].key, value, config->sources[index]);
        free(value);
    }
    return 0;
}

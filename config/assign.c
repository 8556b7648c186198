#include "config/assign.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_QUOTED = 80
};

int assign_fail(struct config_error *error, const struct text *message)
{
    size_t length = strnlen(message->data, sizeof error->message - 1);
    for (size_t index = 0; index < length; index++) {
        char character = message->data[index];
        error->message[index] = (char)(text_is_control(character) ? '?' : character);
    }
    error->message[length] = '\0';
    return -EINVAL;
}

int assign_out_of_memory(struct config_error *error)
{
    *error = (struct config_error){"out of memory while reading the settings"};
    return -ENOMEM;
}

int assign_refuse(const struct assignment *assignment, const char *problem)
{
    struct text *message = TEXT_BUFFER(CONFIG_ERROR_SIZE);
    text_add(message, "%s: %s; expected ", assignment->place, problem);
    assignment->setting->type->describe(assignment->setting, message);
    return assign_fail(assignment->error, message);
}

static int refuse_value(const struct assignment *assignment, const char *value, const char *verdict)
{
    struct text *problem = TEXT_BUFFER(CONFIG_ERROR_SIZE);
    if (assignment->setting->is_secret || assignment->setting->type->is_url)
        text_add(problem, "the value %s", verdict);
    else
        text_add(problem, "\"%.*s%s\" %s", MAX_QUOTED, value,
                 strlen(value) > MAX_QUOTED ? "..." : "", verdict);
    return assign_refuse(assignment, problem->data);
}

static void mark_set(const struct assignment *assignment)
{
    assignment->config->sources[assignment->setting - settings] = (uint8_t)assignment->source;
}

static char *trimmed_copy(const char *text)
{
    text += strspn(text, TEXT_BLANKS);
    return strndup(text, text_trimmed_length(text, TEXT_BLANKS));
}

static int make_absolute(const struct assignment *assignment, char **path)
{
    const char *relative = *path;
    if (*relative == '/')
        return 0;
    if (*relative == '~')
        return refuse_value(assignment, relative, "starts with ~, which only a shell expands");
    while (relative[0] == '.' && (!relative[1] || relative[1] == '/'))
        relative += 1 + strspn(relative + 1, "/");

    char *folder = getcwd(nullptr, 0);
    if (!folder)
        return refuse_value(assignment, *path, "is relative, and the working directory is unknown");
    struct text absolute = {.size = strlen(folder) + strlen(relative) + 2};
    absolute.data = malloc(absolute.size);
    if (absolute.data)
        text_add(&absolute, "%s%s%s", folder, folder[1] && *relative ? "/" : "", relative);
    free(folder);
    if (!absolute.data)
        return assign_out_of_memory(assignment->error);
    free(*path);
    *path = absolute.data;
    return 0;
}

/* May replace *text, which the caller owns in any case. */
static int check_text(const struct assignment *assignment, char **text)
{
    const struct setting_type *type = assignment->setting->type;
    for (const char *next = *text; *next; next++) {
        if (text_is_control(*next))
            return refuse_value(assignment, *text, "holds a line break or a control character");
    }
    if (type->accepts && !type->accepts(*text))
        return refuse_value(assignment, *text, "is not allowed");
    int err = type->is_path ? make_absolute(assignment, text) : 0;
    if (!err && strlen(*text) > setting_max_length(assignment->setting))
        return refuse_value(assignment, *text, "is too long");
    return err;
}

static int assign_number(const struct assignment *assignment, const char *text)
{
    const struct setting *setting = assignment->setting;
    uint64_t number;
    if (!setting->type->parse(setting, text, &number))
        return refuse_value(assignment, text, "is not allowed");
    *(uint64_t *)setting_field(setting, assignment->config) = number;
    mark_set(assignment);
    return 0;
}

static int assign_string(const struct assignment *assignment, const char *text)
{
    /* Secrets that were copied from a file often end in a line break. */
    char *copy = strndup(text, text_trimmed_length(text, "\r\n"));
    int err = copy ? check_text(assignment, &copy) : assign_out_of_memory(assignment->error);
    if (err) {
        free(copy);
        return err;
    }
    char **field = setting_field(assignment->setting, assignment->config);
    free(*field);
    *field = copy;
    mark_set(assignment);
    return 0;
}

/* On success the list owns *item, which becomes NULL. */
static int add_to_list(const struct assignment *assignment, char **item)
{
    struct config_list *list = setting_field(assignment->setting, assignment->config);
    if (list->count == assignment->setting->max)
        return assign_refuse(assignment, "there are too many items");
    int err = check_text(assignment, item);
    if (err)
        return err;
    char **items = reallocarray(list->items, list->count + 1, sizeof *items);
    if (!items)
        return assign_out_of_memory(assignment->error);
    list->items = items;
    items[list->count++] = *item;
    *item = nullptr;
    mark_set(assignment);
    return 0;
}

/* On success the map owns the strings of *pair, which is zeroed. */
static int add_to_map(const struct assignment *assignment, struct config_pair *pair)
{
    struct config_map *map = setting_field(assignment->setting, assignment->config);
    if (!assignment->setting->type->accepts_key(pair->key))
        return refuse_value(assignment, pair->key, "has a name that is not allowed");
    if (!*pair->value)
        return 0;
    for (size_t index = 0; index < map->count; index++) {
        if (!strcmp(map->pairs[index].key, pair->key))
            return refuse_value(assignment, pair->key, "repeats a name");
    }
    if (map->count == assignment->setting->max)
        return assign_refuse(assignment, "there are too many pairs");
    int err = check_text(assignment, &pair->value);
    if (err)
        return err;
    struct config_pair *pairs = reallocarray(map->pairs, map->count + 1, sizeof *pairs);
    if (!pairs)
        return assign_out_of_memory(assignment->error);
    map->pairs = pairs;
    pairs[map->count++] = *pair;
    *pair = (struct config_pair){};
    mark_set(assignment);
    return 0;
}

int assign_pair(const struct assignment *assignment, const char *key, const char *value)
{
    struct config_pair pair = {trimmed_copy(key), trimmed_copy(value)};
    int err = pair.key && pair.value ? add_to_map(assignment, &pair)
                                     : assign_out_of_memory(assignment->error);
    free(pair.key);
    free(pair.value);
    return err;
}

static int add_copy_to_list(const struct assignment *assignment, const char *item)
{
    char *copy = strdup(item);
    int err = copy ? add_to_list(assignment, &copy) : assign_out_of_memory(assignment->error);
    free(copy);
    return err;
}

int assign_none(const struct assignment *assignment)
{
    mark_set(assignment);
    const char *none = assignment->setting->type->none;
    return none ? add_copy_to_list(assignment, none) : 0;
}

static int assign_trimmed_item(const struct assignment *assignment, char *item)
{
    const struct setting_type *type = assignment->setting->type;
    if (!strcmp(item, "none"))
        return assign_none(assignment);
    if (type->shape == SHAPE_LIST)
        return add_copy_to_list(assignment, type->all && !strcmp(item, "all") ? type->all : item);

    char *equals = strchr(item, '=');
    if (!equals)
        return refuse_value(assignment, item, "has no = between a name and a value");
    *equals = '\0';
    return assign_pair(assignment, item, equals + 1);
}

int assign_item(const struct assignment *assignment, const char *item)
{
    char *copy = trimmed_copy(item);
    if (!copy)
        return assign_out_of_memory(assignment->error);
    int err = *copy ? assign_trimmed_item(assignment, copy) : 0;
    free(copy);
    return err;
}

/* Splits `text` in place. A backslash protects a comma or another backslash. */
static int assign_items(const struct assignment *assignment, char *text)
{
    while (*text) {
        char *item = text, *end = text;
        while (*text && *text != ',') {
            if (text[0] == '\\' && (text[1] == ',' || text[1] == '\\'))
                text++;
            *end++ = *text++;
        }
        if (*text)
            text++;
        *end = '\0';
        int err = assign_item(assignment, item);
        if (err)
            return err;
    }
    return 0;
}

int assign_text(const struct assignment *assignment, const char *text)
{
    if (!text_trimmed_length(text, TEXT_BLANKS))
        return 0;
    enum setting_shape shape = assignment->setting->type->shape;
    if (shape == SHAPE_TEXT)
        return assign_string(assignment, text);

    char *copy = trimmed_copy(text);
    if (!copy)
        return assign_out_of_memory(assignment->error);
    int err =
        shape == SHAPE_NUMBER ? assign_number(assignment, copy) : assign_items(assignment, copy);
    free(copy);
    return err;
}

void config_list_clear(struct config_list *list)
{
    for (size_t index = 0; index < list->count; index++)
        free(list->items[index]);
    free(list->items);
    *list = (struct config_list){};
}

void config_map_clear(struct config_map *map)
{
    for (size_t index = 0; index < map->count; index++) {
        free(map->pairs[index].key);
        free(map->pairs[index].value);
    }
    free(map->pairs);
    *map = (struct config_map){};
}

void assign_clear(struct config *config, const struct setting *setting)
{
    void *field = setting_field(setting, config);
    switch (setting->type->shape) {
    case SHAPE_NUMBER:
        *(uint64_t *)field = 0;
        break;
    case SHAPE_TEXT:
        free(*(char **)field);
        *(char **)field = nullptr;
        break;
    case SHAPE_LIST:
        config_list_clear(field);
        break;
    case SHAPE_MAP:
        config_map_clear(field);
        break;
    }
}

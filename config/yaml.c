/* Reads settings from the tree of a YAML file. */
#include <string.h>

#include "config/assign.h"
#include "config/document.h"
#include "config/names.h"

enum {
    MAX_KEYS = 128, /* In one mapping, with those merged in. */
};

struct reader {
    struct config *config;
    const char *path;
    yaml_document_t document;
    struct config_error *error;
    size_t steps;                      /* Mappings and keys visited, with aliases expanded. */
    size_t lines[CONFIG_MAX_SETTINGS]; /* Where each setting was seen, from 1. */
};

struct entries {
    struct entry {
        const yaml_node_t *key, *value;
    } items[MAX_KEYS];
    size_t count;
};

static const yaml_node_t *node_at(struct reader *reader, int index)
{
    return yaml_document_get_node(&reader->document, index);
}

static const char *scalar_text(const yaml_node_t *node)
{
    return (const char *)node->data.scalar.value;
}

static const char *value_text(const yaml_node_t *node)
{
    return document_is_null(node) ? "" : scalar_text(node);
}

static int fail(struct reader *reader, const yaml_node_t *node, const char *problem)
{
    return document_fail(reader->path, node->start_mark, problem, reader->error);
}

static int fail_repeated(struct reader *reader, const yaml_node_t *key, const char *name,
                         size_t first_line)
{
    struct text *problem = TEXT_BUFFER(CONFIG_ERROR_SIZE);
    text_add(problem, "\"%.*s\" is given twice; it is also on line %zu", name_quotable_length(name),
             name, first_line);
    return fail(reader, key, problem->data);
}

static bool is_merge_key(const yaml_node_t *key)
{
    return !strcmp(scalar_text(key), "<<") && key->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
}

static int check_keys(struct reader *reader, const yaml_node_t *mapping)
{
    const yaml_node_pair_t *first = mapping->data.mapping.pairs.start;
    for (const yaml_node_pair_t *pair = first; pair < mapping->data.mapping.pairs.top; pair++) {
        const yaml_node_t *key = node_at(reader, pair->key);
        if (++reader->steps > DOCUMENT_MAX_NODES)
            return fail(reader, key, "aliases expand to more than 10,000 keys");
        if (pair - first == MAX_KEYS)
            return fail(reader, key, "more than 128 keys in one place");
        if (key->type != YAML_SCALAR_NODE || key->data.scalar.length > CONFIG_ERROR_SIZE)
            return fail(reader, key, "a key must be a short name");
        for (const yaml_node_pair_t *earlier = first; earlier < pair; earlier++) {
            const yaml_node_t *other = node_at(reader, earlier->key);
            if (is_merge_key(other) && is_merge_key(key))
                return fail(reader, key, "<< is given twice; merge several as <<: [*a, *b]");
            if (!strcmp(scalar_text(other), scalar_text(key)))
                return fail_repeated(reader, key, scalar_text(key), other->start_mark.line + 1);
        }
    }
    return 0;
}

static int add_entry(struct reader *reader, struct entries *entries, struct entry entry)
{
    for (size_t index = 0; index < entries->count; index++) {
        if (!strcmp(scalar_text(entries->items[index].key), scalar_text(entry.key)))
            return 0;
    }
    if (entries->count == MAX_KEYS)
        return fail(reader, entry.key, "more than 128 keys in one place");
    entries->items[entries->count++] = entry;
    return 0;
}

/* Adds a mapping's own keys and then those that it merges in. The first of equal keys wins. */
static int collect(struct reader *reader, const yaml_node_t *mapping, size_t depth,
                   struct entries *entries)
{
    if (mapping->type != YAML_MAPPING_NODE)
        return fail(reader, mapping, "<< can merge only keys with values");
    if (depth > DOCUMENT_MAX_DEPTH || ++reader->steps > DOCUMENT_MAX_NODES)
        return fail(reader, mapping, "aliases form a loop or expand to more than 10,000 keys");
    int err = check_keys(reader, mapping);

    const yaml_node_t *merged = nullptr;
    for (const yaml_node_pair_t *pair = mapping->data.mapping.pairs.start;
         !err && pair < mapping->data.mapping.pairs.top; pair++) {
        struct entry entry = {node_at(reader, pair->key), node_at(reader, pair->value)};
        if (is_merge_key(entry.key))
            merged = entry.value;
        else
            err = add_entry(reader, entries, entry);
    }
    if (err || !merged || document_is_null(merged))
        return err;
    if (merged->type != YAML_SEQUENCE_NODE)
        return collect(reader, merged, depth + 1, entries);
    for (const yaml_node_item_t *item = merged->data.sequence.items.start;
         !err && item < merged->data.sequence.items.top; item++)
        err = collect(reader, node_at(reader, *item), depth + 1, entries);
    return err;
}

/* Rewrites `place` for the line of `node`, and gives an assignment that borrows it. */
static struct assignment assignment_at(struct reader *reader, const struct setting *setting,
                                       const yaml_node_t *node, struct text *place)
{
    place->length = 0;
    text_add(place, "%s:%zu: %s", reader->path, node->start_mark.line + 1, setting->key);
    return (struct assignment){reader->config, setting, CONFIG_FROM_FILE, place->data,
                               reader->error};
}

static int read_items(struct reader *reader, const struct setting *setting,
                      const yaml_node_t *sequence, struct text *place)
{
    int err = 0;
    for (const yaml_node_item_t *index = sequence->data.sequence.items.start;
         !err && index < sequence->data.sequence.items.top; index++) {
        const yaml_node_t *item = node_at(reader, *index);
        struct assignment assignment = assignment_at(reader, setting, item, place);
        err = item->type == YAML_SCALAR_NODE
                  ? assign_item(&assignment, value_text(item))
                  : assign_refuse(&assignment, "an item is not a single value");
    }
    return err;
}

static int read_pairs(struct reader *reader, const struct setting *setting,
                      const yaml_node_t *mapping, struct text *place)
{
    struct entries entries = {};
    int err = collect(reader, mapping, 0, &entries);
    for (size_t index = 0; !err && index < entries.count; index++) {
        struct entry entry = entries.items[index];
        struct assignment assignment = assignment_at(reader, setting, entry.key, place);
        err = entry.value->type == YAML_SCALAR_NODE
                  ? assign_pair(&assignment, scalar_text(entry.key), value_text(entry.value))
                  : assign_refuse(&assignment, "a name has more than a single value");
    }
    return err;
}

static int read_setting(struct reader *reader, const struct setting *setting, struct entry entry)
{
    size_t *line = &reader->lines[setting - settings];
    if (*line)
        return fail_repeated(reader, entry.key, setting->key, *line);
    *line = entry.key->start_mark.line + 1;

    struct text *place = TEXT_BUFFER(CONFIG_ERROR_SIZE);
    struct assignment assignment = assignment_at(reader, setting, entry.key, place);
    const yaml_node_t *value = entry.value;
    enum setting_shape shape = setting->type->shape;
    if (value->type == YAML_SCALAR_NODE)
        return assign_text(&assignment, value_text(value));
    if (value->type == YAML_MAPPING_NODE)
        return shape == SHAPE_MAP ? read_pairs(reader, setting, value, place)
                                  : assign_refuse(&assignment, "there are keys under it");
    if (shape != SHAPE_LIST && shape != SHAPE_MAP)
        return assign_refuse(&assignment, "the value is a list");
    if (value->data.sequence.items.start == value->data.sequence.items.top)
        return assign_none(&assignment);
    return read_items(reader, setting, value, place);
}

/* The first setting under `section`, or NULL if there is no such section. */
static const struct setting *first_in_section(const char *section)
{
    size_t length = strlen(section);
    for (const struct setting *setting = settings; setting < settings + setting_count; setting++) {
        if (!strncmp(setting->key, section, length) && setting->key[length] == '.')
            return setting;
    }
    return nullptr;
}

static int fail_unknown(struct reader *reader, struct text *name, struct entry entry)
{
    /* A misspelt section is recognised more surely together with its first key. */
    const yaml_node_t *value = entry.value;
    if (value->type == YAML_MAPPING_NODE &&
        value->data.mapping.pairs.start < value->data.mapping.pairs.top) {
        const yaml_node_t *key = node_at(reader, value->data.mapping.pairs.start->key);
        if (key->type == YAML_SCALAR_NODE)
            text_add(name, ".%s", scalar_text(key));
    }
    struct text *problem = TEXT_BUFFER(CONFIG_ERROR_SIZE);
    name_explain_unknown(name->data, CONFIG_FROM_FILE, problem);
    return fail(reader, entry.key, problem->data);
}

static int read_section(struct reader *reader, const char *section, const yaml_node_t *mapping);

static int read_entry(struct reader *reader, const char *section, struct entry entry)
{
    struct text *name = TEXT_BUFFER(NAME_SIZE);
    text_add(name, "%s%s%s", section, *section ? "." : "", scalar_text(entry.key));
    /* As in Compose files, such keys are a place for anchors. */
    if (!strncmp(name->data, "x-", 2))
        return 0;
    const struct setting *setting = name_find(name->data, strlen(name->data), CONFIG_FROM_FILE);
    if (setting && !setting->is_not_in_file)
        return read_setting(reader, setting, entry);

    const struct setting *example = first_in_section(name->data);
    if (!example)
        return fail_unknown(reader, name, entry);
    if (entry.value->type == YAML_MAPPING_NODE)
        return read_section(reader, name->data, entry.value);
    if (entry.value->type == YAML_SCALAR_NODE && !*value_text(entry.value))
        return 0;
    struct text *problem = TEXT_BUFFER(CONFIG_ERROR_SIZE);
    text_add(problem, "%s is a section; expected lines such as \"%s: VALUE\" indented under it",
             name->data, example->key + name->length + 1);
    return fail(reader, entry.key, problem->data);
}

static int read_section(struct reader *reader, const char *section, const yaml_node_t *mapping)
{
    struct entries entries = {};
    int err = collect(reader, mapping, 0, &entries);
    for (size_t index = 0; !err && index < entries.count; index++)
        err = read_entry(reader, section, entries.items[index]);
    return err;
}

int config_read_yaml(struct config *config, const char *path, struct config_error *error)
{
    struct reader reader = {.config = config, .path = path, .error = error};
    int err = document_load(path, &reader.document, error);
    if (err)
        return err;
    const yaml_node_t *root = yaml_document_get_root_node(&reader.document);
    if (root && root->type == YAML_MAPPING_NODE)
        err = read_section(&reader, "", root);
    else if (root)
        err = fail(&reader, root,
                   "expected lines such as \"window: 15s\", with a space after the colon");
    yaml_document_delete(&reader.document);
    return err;
}

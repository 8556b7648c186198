#include "collector/protocol/tree.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "collector/protocol/region.h"

static const size_t number_offsets[] = {
    offsetof(struct tree, home),           offsetof(struct tree, token),
    offsetof(struct tree, agent_uid),      offsetof(struct tree, first_pid),
    offsetof(struct tree, cpu_rate),       offsetof(struct tree, cpu_signal),
    offsetof(struct tree, heap_interval),  offsetof(struct tree, stack_depth),
    offsetof(struct tree, unwinder),       offsetof(struct tree, pinned),
    offsetof(struct tree, wall_rate),      offsetof(struct tree, contention_interval_ns),
    offsetof(struct tree, wants_timeline), offsetof(struct tree, wants_crash_stack),
    offsetof(struct tree, duty.begins_ns), offsetof(struct tree, duty.period_ns),
    offsetof(struct tree, duty.length_ns),
};

static uint64_t *number_at(struct tree *tree, size_t index)
{
    return (uint64_t *)((char *)tree + number_offsets[index]);
}

static void write_item(FILE *stream, const char *separator, const char *item)
{
    (void)fputs(separator, stream);
    for (const unsigned char *at = (const unsigned char *)item; *at; at++)
        (void)fprintf(stream, *at < ' ' || strchr("%;,", *at) ? "%%%02X" : "%c", *at);
}

static void write_list(FILE *stream, const struct config_list *list)
{
    for (size_t index = 0; index < list->count; index++)
        write_item(stream, index ? "," : ";", list->items[index]);
}

static uint64_t pin_if_chosen(const struct config *config, const char *key, uint64_t pin)
{
    return config_source(config, key) == CONFIG_FROM_DEFAULT ? 0 : pin;
}

char *tree_format(const struct config *config, const struct tree *engine, const char *program)
{
    struct tree tree = *engine;
    if (config->agent.socket)
        tree = (struct tree){.home = TREE_HOME_SIDECAR,
                             .first_pid = engine->first_pid,
                             .socket = config->agent.socket};
    tree.cpu_rate = config->cpu.rate;
    tree.cpu_signal = config->cpu.signal;
    tree.heap_interval = config->heap.interval;
    tree.stack_depth = config->stack.depth;
    tree.unwinder = config->stack.unwinder;
    tree.wall_rate = config->wall.rate;
    tree.contention_interval_ns = config->contention.interval_ns;
    tree.wants_timeline = config->timeline.file != nullptr;
    tree.wants_crash_stack = config->crash.stack;
    tree.duty = duty_from_config(config);
    tree.pinned = (tree.duty.begins_ns ? REGION_PINS_DUTY : 0) |
                  pin_if_chosen(config, "cpu.rate", REGION_PINS_CPU_RATE) |
                  pin_if_chosen(config, "heap.interval", REGION_PINS_HEAP_INTERVAL);

    char *text = nullptr;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        return nullptr;
    (void)fprintf(stream, "%d;", REGION_VERSION);
    for (size_t index = 0; index < ARRAY_LENGTH(number_offsets); index++)
        (void)fprintf(stream, "%" PRIu64 ";", *number_at(&tree, index));
    write_item(stream, "", tree.socket);
    write_item(stream, ";", config->service ? config->service : *program ? program : "program");
    for (size_t index = 0; index < config->labels.count; index++) {
        write_item(stream, ",", config->labels.pairs[index].key);
        write_item(stream, ",", config->labels.pairs[index].value);
    }
    write_list(stream, &config->children);
    write_list(stream, &config->wall.threads);

    bool failed = ferror(stream);
    if (fclose(stream) || failed) {
        free(text);
        return nullptr;
    }
    return text;
}

static int hex_digit(char character)
{
    return character >= 'A' ? character - 'A' + 10 : character - '0';
}

char *tree_next_item(char **list)
{
    char *item = strsep(list, ",");
    char *to = item;
    for (const char *from = item; from && *from; from++) {
        if (*from == '%' && strspn(from + 1, "0123456789ABCDEF") >= 2) {
            *to++ = (char)(hex_digit(from[1]) * 16 + hex_digit(from[2]));
            from += 2;
        } else {
            *to++ = *from;
        }
    }
    if (to)
        *to = '\0';
    return item;
}

static bool parse_number(char **text, uint64_t *number)
{
    const char *field = strsep(text, ";");
    for (*number = 0; field && *field >= '0' && *field <= '9'; field++)
        *number = *number * 10 + (uint64_t)(*field - '0');
    return field && !*field && *text;
}

static void parse_list(char *text, char **room, struct config_list *list)
{
    *list = (struct config_list){.items = room};
    while (text && list->count < TREE_MAX_PATTERNS / 2)
        room[list->count++] = tree_next_item(&text);
}

bool tree_parse(char *text, struct tree *tree)
{
    uint64_t version;
    if (!parse_number(&text, &version) || version != REGION_VERSION)
        return false;
    for (size_t index = 0; index < ARRAY_LENGTH(number_offsets); index++) {
        if (!parse_number(&text, number_at(tree, index)))
            return false;
    }
    char *socket = strsep(&text, ";");
    tree->socket = tree_next_item(&socket);
    tree->series = strsep(&text, ";");

    parse_list(strsep(&text, ";"), tree->patterns, &tree->children);
    parse_list(text, tree->patterns + TREE_MAX_PATTERNS / 2, &tree->wall_threads);
    return tree->series != nullptr;
}

bool tree_patterns_match(const struct config_list *patterns, const char *name)
{
    bool is_included = false;
    bool has_inclusion = false;
    for (size_t index = 0; index < patterns->count; index++) {
        const char *pattern = patterns->items[index];
        bool excludes = pattern[0] == '!';
        bool matches = !fnmatch(pattern + excludes, name, 0);
        if (excludes && matches)
            return false;
        has_inclusion |= !excludes;
        is_included |= matches;
    }
    return is_included || !has_inclusion;
}

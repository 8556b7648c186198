#include "symbols/jit.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    MEMORY_PER_FUNCTION = 80, /* With its tree node and the allocator's share. */
    LINE_SIZE = 1024,         /* Longer lines are cut. */
    READ_SIZE = 32 << 10,
    MAX_READ_PER_REFRESH = 256 << 20,
    TAIL_SIZE = 256,
};

/* Names stay in the file. The hash shows whether the line is still the one that was read. */
struct jit_function {
    uint64_t start;
    uint32_t size;
    uint32_t line_hash;
    uint64_t line_offset;
    TAILQ_ENTRY(jit_function) by_age;
};

struct jit_map {
    int fd;
    void *tree; /* No two functions in it overlap. */
    TAILQ_HEAD(, jit_function) functions;
    size_t count, max_count;
    uint64_t offset;    /* Everything before it has been read. */
    uint32_t tail_hash; /* Of the bytes just before `offset`. */
    bool is_inside_line, is_current;
    char line[LINE_SIZE];
};

int jit_map_create(int fd, size_t max_memory, struct jit_map **out)
{
    struct jit_map *map = calloc(1, sizeof *map);
    if (!map)
        return -ENOMEM;
    map->fd = fd;
    map->max_count = max_memory / MEMORY_PER_FUNCTION;
    TAILQ_INIT(&map->functions);
    *out = map;
    return 0;
}

static void forget_all(struct jit_map *map)
{
    tdestroy(map->tree, free);
    map->tree = nullptr;
    TAILQ_INIT(&map->functions);
    map->count = map->offset = 0;
    map->is_inside_line = false;
}

void jit_map_destroy(struct jit_map *map)
{
    if (!map)
        return;
    forget_all(map);
    free(map);
}

static int compare_extents(const void *left_item, const void *right_item)
{
    const struct jit_function *left = left_item, *right = right_item;
    if (left->start < right->start)
        return right->start - left->start >= left->size ? -1 : 0;
    return left->start - right->start >= right->size;
}

static void forget(struct jit_map *map, struct jit_function *function)
{
    (void)tdelete(function, &map->tree, compare_extents);
    TAILQ_REMOVE(&map->functions, function, by_age);
    free(function);
    map->count--;
}

static int remember(struct jit_map *map, const struct jit_function *parsed)
{
    struct jit_function *function = malloc(sizeof *function);
    if (!function)
        return -ENOMEM;
    *function = *parsed;
    /* Code that is partly overwritten has been freed, so all of it goes. */
    struct jit_function **node;
    while ((node = tsearch(function, &map->tree, compare_extents)) && *node != function)
        forget(map, *node);
    if (!node) {
        free(function);
        return -ENOMEM;
    }
    TAILQ_INSERT_TAIL(&map->functions, function, by_age);
    if (++map->count > map->max_count)
        forget(map, TAILQ_FIRST(&map->functions));
    return 0;
}

/* Makes a string of the first line of `map->line`, and returns its name, or NULL if malformed. */
static const char *parse_line(struct jit_map *map, size_t length, struct jit_function *out)
{
    map->line[length] = '\0';
    length = strcspn(map->line, "\r\n");
    map->line[length] = '\0';
    char *after_start, *after_size;
    uint64_t start = strtoull(map->line, &after_start, 16);
    uint64_t size = strtoull(after_start, &after_size, 16);
    if (*after_start != ' ' || *after_size != ' ' || !after_size[1] || !size || size > UINT32_MAX)
        return nullptr;
    *out = (struct jit_function){.start = start,
                                 .size = (uint32_t)size,
                                 .line_hash = (uint32_t)XXH3_64bits(map->line, length)};
    return after_size + 1;
}

static size_t read_at(const struct jit_map *map, uint64_t offset, char *buffer, size_t size)
{
    ssize_t count = TEMP_FAILURE_RETRY(pread(map->fd, buffer, size, (off_t)offset));
    return count < 0 ? 0 : (size_t)count;
}

static uint32_t hash_tail(const struct jit_map *map)
{
    char tail[TAIL_SIZE];
    size_t size = map->offset < sizeof tail ? map->offset : sizeof tail;
    return (uint32_t)XXH3_64bits(tail, read_at(map, map->offset - size, tail, size));
}

/* Leaves a line that is still being written for a later call. */
static int take_lines(struct jit_map *map, const char *text, size_t size)
{
    while (size) {
        const char *newline = memchr(text, '\n', size);
        size_t length = newline ? (size_t)(newline - text) + 1 : size;
        if (!newline && length < LINE_SIZE)
            break;
        if (!map->is_inside_line) {
            size_t kept = length < LINE_SIZE ? length : LINE_SIZE - 1;
            memcpy(map->line, text, kept);
            struct jit_function function;
            if (parse_line(map, kept, &function)) {
                function.line_offset = map->offset;
                if (remember(map, &function))
                    return -ENOMEM;
            }
        }
        map->is_inside_line = !newline;
        map->offset += length;
        text += length;
        size -= length;
    }
    return 0;
}

int jit_map_refresh(struct jit_map *map)
{
    if (map->offset && hash_tail(map) != map->tail_hash)
        forget_all(map);

    int err = 0;
    map->is_current = false;
    uint64_t limit = map->offset + MAX_READ_PER_REFRESH;
    while (!err && !map->is_current && map->offset < limit) {
        char text[READ_SIZE];
        size_t size = read_at(map, map->offset, text, sizeof text);
        err = take_lines(map, text, size);
        map->is_current = !err && size < sizeof text;
    }
    map->tail_hash = hash_tail(map);
    return err;
}

const char *jit_map_resolve(struct jit_map *map, uint64_t address)
{
    struct jit_function now = {.start = address, .size = 1};
    struct jit_function **node =
        map->is_current ? tfind(&now, &map->tree, compare_extents) : nullptr;
    if (!node)
        return nullptr;
    size_t length = read_at(map, (*node)->line_offset, map->line, LINE_SIZE - 1);
    const char *name = parse_line(map, length, &now);
    return name && now.line_hash == (*node)->line_hash ? name : nullptr;
}

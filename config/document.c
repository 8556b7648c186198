#include "config/document.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "config/assign.h"
#include "config/pitfalls.h"

struct file {
    const char *path;
    unsigned char *data;
    size_t size;
    struct config_error *error;
};

int document_fail(const char *path, yaml_mark_t mark, const char *problem,
                  struct config_error *error)
{
    struct text *message = TEXT_BUFFER(CONFIG_ERROR_SIZE);
    text_add(message, "%s:%zu: %s", path, mark.line + 1, problem);
    return assign_fail(error, message);
}

bool document_is_null(const yaml_node_t *node)
{
    if (node->type != YAML_SCALAR_NODE || node->data.scalar.style != YAML_PLAIN_SCALAR_STYLE)
        return false;
    const char *text = (const char *)node->data.scalar.value;
    return !*text || !strcmp(text, "~") || text_is_word(text, strlen(text), "null");
}

/* Gives the reason for a failure, or NULL. */
static const char *read_all(int fd, struct file *file)
{
    struct stat status;
    if (fstat(fd, &status))
        return strerrordesc_np(errno);
    if (S_ISFIFO(status.st_mode))
        return "it is a pipe, which several processes cannot read in turn";
    while (file->size <= DOCUMENT_MAX_BYTES) {
        ssize_t count = TEMP_FAILURE_RETRY(
            read(fd, file->data + file->size, DOCUMENT_MAX_BYTES + 1 - file->size));
        if (count <= 0)
            return count ? strerrordesc_np(errno) : nullptr;
        file->size += (size_t)count;
    }
    return "it is larger than the limit of 1 MiB";
}

static int read_file(struct file *file)
{
    int fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    const char *problem = fd < 0 ? strerrordesc_np(errno) : read_all(fd, file);
    if (fd >= 0)
        close(fd);
    if (!problem)
        return 0;
    struct text *message = TEXT_BUFFER(CONFIG_ERROR_SIZE);
    text_add(message, "cannot read %s: %s", file->path, problem);
    return assign_fail(file->error, message);
}

static size_t line_index(const struct file *file, size_t offset)
{
    size_t line = 0;
    for (size_t index = 0; index < offset && index < file->size; index++)
        line += file->data[index] == '\n';
    return line;
}

/* libyaml's words name the rule that was broken, but seldom the slip that broke it. */
static void add_hints(const struct file *file, const yaml_parser_t *parser, struct text *problem)
{
    bool has_stop =
        parser->error == YAML_SCANNER_ERROR && parser->buffer.pointer < parser->buffer.last;
    if (has_stop && *parser->buffer.pointer == '\t')
        text_add(problem, "; indent with spaces, not tabs");
    if (has_stop && *parser->buffer.pointer == '`')
        text_add(problem, "; remove Markdown's backticks");
    /* From the second byte, since a byte-order mark is in its place at the start. */
    size_t offset;
    const char *invisible = pitfall_find_invisible(file->data + 1, file->size - 1, &offset);
    if (invisible)
        text_add(problem, "; line %zu has %s", line_index(file, offset + 1) + 1, invisible);
    else if (strstr(parser->problem, "<document start>") || strstr(parser->problem, "expected key"))
        text_add(problem, "; check the indentation");
    if (strstr(problem->data, "alias") || strstr(problem->data, "a tag"))
        text_add(problem, "; put quotes around a value that starts with * or !");
}

static int explain(const struct file *file, const yaml_parser_t *parser)
{
    /* libyaml reports some failed allocations with no error at all. */
    if (!parser->problem)
        return assign_out_of_memory(file->error);

    struct text *problem = TEXT_BUFFER(CONFIG_ERROR_SIZE);
    yaml_mark_t mark = parser->problem_mark;
    if (parser->error == YAML_READER_ERROR) {
        mark.line = line_index(file, parser->problem_offset);
        text_add(problem, "%s; save the file as UTF-8 text", parser->problem);
        return document_fail(file->path, mark, problem->data, file->error);
    }

    text_add(problem, "not valid YAML at column %zu: %s", mark.column + 1, parser->problem);
    if (parser->context)
        text_add(problem, " (%s, line %zu)", parser->context, parser->context_mark.line + 1);
    add_hints(file, parser, problem);
    return document_fail(file->path, mark, problem->data, file->error);
}

/* Comes before loading, which takes time that grows with the square of depth and of anchors. */
static int check_events(const struct file *file, yaml_parser_t *parser)
{
    struct text *problem = TEXT_BUFFER(CONFIG_ERROR_SIZE);
    size_t depth = 0;
    for (size_t count = 0;; count++) {
        yaml_event_t event;
        if (!yaml_parser_parse(parser, &event))
            return explain(file, parser);
        depth += event.type == YAML_SEQUENCE_START_EVENT || event.type == YAML_MAPPING_START_EVENT;
        depth -= event.type == YAML_SEQUENCE_END_EVENT || event.type == YAML_MAPPING_END_EVENT;
        if (count > DOCUMENT_MAX_NODES)
            text_add(problem, "more than 10,000 keys and values");
        else if (depth > DOCUMENT_MAX_DEPTH)
            text_add(problem, "nested more than 16 levels deep");
        else
            pitfall_check_event(&event, depth, problem);
        yaml_mark_t mark = event.start_mark;
        bool is_last = event.type == YAML_STREAM_END_EVENT;
        yaml_event_delete(&event);
        if (problem->length)
            return document_fail(file->path, mark, problem->data, file->error);
        if (is_last)
            return 0;
    }
}

/* Passes over empty documents, such as the one that a `---` at the end starts. */
static int load_next(const struct file *file, yaml_parser_t *parser, yaml_document_t *out)
{
    for (;;) {
        if (!yaml_parser_load(parser, out))
            return explain(file, parser);
        const yaml_node_t *root = yaml_document_get_root_node(out);
        if (!root || !document_is_null(root))
            return 0;
        yaml_document_delete(out);
    }
}

static int load_only(const struct file *file, yaml_parser_t *parser, yaml_document_t *out)
{
    int err = load_next(file, parser, out);
    if (err)
        return err;
    yaml_document_t second;
    err = load_next(file, parser, &second);
    if (!err) {
        if (yaml_document_get_root_node(&second))
            err = document_fail(file->path, second.start_mark,
                                "a second YAML document starts; keep the settings in one",
                                file->error);
        yaml_document_delete(&second);
    }
    if (err)
        yaml_document_delete(out);
    return err;
}

/* Only checks the events if `out` is NULL. */
static int parse(const struct file *file, yaml_document_t *out)
{
    yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser))
        return assign_out_of_memory(file->error);
    yaml_parser_set_input_string(&parser, file->data, file->size);
    int err = out ? load_only(file, &parser, out) : check_events(file, &parser);
    yaml_parser_delete(&parser);
    return err;
}

int document_load(const char *path, yaml_document_t *out, struct config_error *error)
{
    struct file file = {.path = path, .data = malloc(DOCUMENT_MAX_BYTES + 1), .error = error};
    if (!file.data)
        return assign_out_of_memory(error);
    int err = read_file(&file);
    if (!err)
        err = parse(&file, nullptr);
    if (!err)
        err = parse(&file, out);
    free(file.data);
    return err;
}

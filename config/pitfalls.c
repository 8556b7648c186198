#include "config/pitfalls.h"

#include <string.h>

#include "base/array.h"

const char *pitfall_find_invisible(const unsigned char *text, size_t size, size_t *offset)
{
    static const char *const invisible[][2] = {
        {"\u00a0", "a no-break space"},
        {"\u202f", "a no-break space"},
        {"\u200b", "a zero-width space"},
        {"\ufeff", "a stray byte-order mark"},
    };
    for (size_t index = 0; index < ARRAY_LENGTH(invisible); index++) {
        const char *character = invisible[index][0];
        const unsigned char *found = memmem(text, size, character, strlen(character));
        if (found) {
            *offset = (size_t)(found - text);
            return invisible[index][1];
        }
    }
    return nullptr;
}

/* YAML reads an unquoted `!sh` as a tag on an empty value, which would be dropped unseen. */
static void check_tag(const yaml_char_t *tag, struct text *problem)
{
    static const char *const harmless[] = {
        YAML_STR_TAG, YAML_INT_TAG,  YAML_FLOAT_TAG, YAML_BOOL_TAG,
        YAML_SEQ_TAG, YAML_NULL_TAG, YAML_MAP_TAG,   "tag:yaml.org,2002:merge"};
    bool is_harmless = !tag;
    for (size_t index = 0; !is_harmless && index < ARRAY_LENGTH(harmless); index++)
        is_harmless = !strcmp((const char *)tag, harmless[index]);
    if (!is_harmless)
        text_add(problem,
                 "YAML tags are not supported; put quotes around a value that starts with !");
}

static bool starts_with_curly_quote(const char *value)
{
    static const char *const quotes[] = {"\u2018", "\u2019", "\u201c", "\u201d", "\u201e"};
    for (size_t index = 0; index < ARRAY_LENGTH(quotes); index++) {
        if (!strncmp(value, quotes[index], strlen(quotes[index])))
            return true;
    }
    return false;
}

static void check_scalar(const yaml_event_t *event, size_t depth, struct text *problem)
{
    const yaml_char_t *value = event->data.scalar.value;
    size_t length = event->data.scalar.length, offset;
    yaml_scalar_style_t style = event->data.scalar.style;
    bool is_plain = style == YAML_PLAIN_SCALAR_STYLE;
    bool is_block = style == YAML_LITERAL_SCALAR_STYLE || style == YAML_FOLDED_SCALAR_STYLE;
    const char *invisible = is_plain ? pitfall_find_invisible(value, length, &offset) : nullptr;

    if (memchr(value, '\0', length))
        text_add(problem, "a value holds a NUL character");
    else if (invisible)
        text_add(problem, "there is %s; remove it, or put quotes around the value", invisible);
    else if (is_plain && starts_with_curly_quote((const char *)value))
        text_add(problem, "YAML takes curly quotes as part of the text; use \" or '");
    else if (is_plain && !length && event->data.scalar.anchor)
        text_add(problem, "an anchor has no value; put quotes around a value that starts with &");
    /* YAML joins the lines with spaces, so two labels or patterns would become one. */
    else if (depth && !is_block && strchr((const char *)value, ' ') &&
             event->start_mark.line != event->end_mark.line)
        text_add(problem,
                 "a value runs on to line %zu; keep it on one line, and write items as \"- ITEM\" "
                 "or \"NAME: VALUE\" with equal indentation",
                 event->end_mark.line + 1);
    else
        check_tag(event->data.scalar.tag, problem);
}

void pitfall_check_event(const yaml_event_t *event, size_t depth, struct text *problem)
{
    if (event->type == YAML_SCALAR_EVENT)
        check_scalar(event, depth, problem);
    else if (event->type == YAML_SEQUENCE_START_EVENT)
        check_tag(event->data.sequence_start.tag, problem);
    else if (event->type == YAML_MAPPING_START_EVENT)
        check_tag(event->data.mapping_start.tag, problem);
}

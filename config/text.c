#include "config/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void text_add(struct text *text, const char *format, ...)
{
    size_t room = text->length < text->size ? text->size - text->length : 0;
    va_list arguments;
    va_start(arguments, format);
    int added = vsnprintf(room ? text->data + text->length : nullptr, room, format, arguments);
    va_end(arguments);
    if (added > 0)
        text->length += (size_t)added;
}

void text_add_char(struct text *text, char character)
{
    if (text->length + 1 < text->size) {
        text->data[text->length] = character;
        text->data[text->length + 1] = '\0';
    }
    text->length++;
}

bool text_is_word(const char *text, size_t length, const char *word)
{
    if (strlen(word) != length)
        return false;
    for (size_t index = 0; index < length; index++) {
        if (text_upper(text[index]) != text_upper(word[index]))
            return false;
    }
    return true;
}

size_t text_trimmed_length(const char *text, const char *characters)
{
    size_t length = strlen(text);
    while (length && strchr(characters, text[length - 1]))
        length--;
    return length;
}

char *text_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text;
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return length < 0 ? nullptr : text;
}

void text_restrict(char *text, const char *allowed)
{
    while (*(text += strspn(text, allowed)))
        *text++ = '_';
}

void text_shorten(char *text, size_t limit)
{
    if (strnlen(text, limit + 1) <= limit)
        return;
    while (limit && (text[limit] & 0xc0) == 0x80)
        limit--;
    text[limit] = '\0';
}

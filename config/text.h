/* text.h: builds, compares and trims strings, whatever the host's locale. */
#pragma once

#include <stddef.h>
#include <string.h>

#define TEXT_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define TEXT_DIGITS "0123456789"
#define TEXT_HEX_DIGITS TEXT_DIGITS "abcdef"
#define TEXT_ALPHANUMERIC TEXT_DIGITS TEXT_LETTERS
#define TEXT_BLANKS " \t\r\n"

/* What does not fit is cut, but `length` counts it, so a zeroed text measures. */
struct text {
    char *data;
    size_t size;
    size_t length;
};

/* An empty text that lives until the end of the enclosing block. */
#define TEXT_BUFFER(capacity) (&(struct text){.data = (char[capacity]){}, .size = (capacity)})

[[gnu::format(printf, 2, 3)]] void text_add(struct text *text, const char *format, ...);
void text_add_char(struct text *text, char character);

/* Whether the `length` bytes at `text` are `word`, in any case. */
bool text_is_word(const char *text, size_t length, const char *word);

/* The length of `text` without any of `characters` at its end. */
size_t text_trimmed_length(const char *text, const char *characters);

/* A malloc'ed string, or NULL. */
[[gnu::format(printf, 1, 2)]] char *text_format(const char *format, ...);

/* Overwrites each byte that is not among `allowed` with '_'. */
void text_restrict(char *text, const char *allowed);

/* Shortens UTF-8 text to at most `limit` bytes, between two characters. */
void text_shorten(char *text, size_t limit);

/* Describes a negative errno. strerror() would read the environment to find a translation. */
static inline const char *text_of_error(int err)
{
    return strerrordesc_np(-err);
}

static inline bool text_is_control(char character)
{
    return (unsigned char)character < 0x20 || character == 0x7f;
}

static inline char text_upper(char character)
{
    return (char)(character >= 'a' && character <= 'z' ? character - 'a' + 'A' : character);
}

#include "viewer/flame/pack.h"

#include <string.h>

static void pack_bits(FILE *stream, unsigned __int128 bits)
{
    for (; bits > 127; bits >>= 7)
        (void)putc_unlocked((int)(bits & 127) | 128, stream);
    (void)putc_unlocked((int)bits, stream);
}

void pack_count(FILE *stream, size_t count)
{
    pack_bits(stream, count);
}

void pack_value(FILE *stream, __int128 value)
{
    unsigned __int128 doubled = (unsigned __int128)value << 1;
    pack_bits(stream, value < 0 ? ~doubled : doubled);
}

void pack_text(FILE *stream, const char *text)
{
    pack_count(stream, strlen(text));
    (void)fputs(text, stream);
}

void pack_texts(FILE *stream, const struct intern *texts)
{
    pack_count(stream, texts->count);
    for (uint32_t index = 0; index < texts->count; index++)
        pack_text(stream, intern_key(texts, index, nullptr));
}

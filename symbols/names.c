#include "symbols/names.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

#include "base/array.h"

static size_t without_suffix(const char *name, size_t length, const char *suffix)
{
    size_t size = strlen(suffix);
    return length > size && !memcmp(name + length - size, suffix, size) ? length - size : length;
}

static size_t without_one_part(const char *name, size_t length)
{
    /* Most count only with a number, since "maps.clone" is a whole name in Go. */
    static const char *const plain[] = {".cold", ".localalias"};
    static const char *const numbered[] = {".cold.",     ".isra.",        ".part.",  ".constprop.",
                                           ".lto_priv.", ".localalias.",  ".clone.", ".llvm.",
                                           ".__uniq.",   ".specialized.", ".__part."};
    size_t stem = length;
    while (stem && name[stem - 1] >= '0' && name[stem - 1] <= '9')
        stem--;
    const char *const *suffixes = stem < length ? numbered : plain;
    size_t count = stem < length ? ARRAY_LENGTH(numbered) : ARRAY_LENGTH(plain);
    for (size_t i = 0; i < count; i++) {
        size_t shorter = without_suffix(name, stem, suffixes[i]);
        if (shorter < stem)
            return shorter;
    }
    return length;
}

size_t names_function_length(const char *name)
{
    size_t length = strlen(name);
    for (size_t shorter; (shorter = without_one_part(name, length)) < length;)
        length = shorter;
    return length;
}

struct output {
    char *text;
    size_t length;
    jmp_buf full;
};

/* Back-references let a short name expand exponentially, and only a jump stops a demangler. */
static void append(const char *piece, size_t size, void *context)
{
    struct output *output = context;
    size_t room = NAMES_READABLE_SIZE - sizeof "..." - output->length;
    memcpy(output->text + output->length, piece, size < room ? size : room);
    if (size > room) {
        memcpy(output->text + output->length + room, "...", sizeof "...");
        longjmp(output->full, 1);
    }
    output->length += size;
    output->text[output->length] = '\0';
}

void names_demangle(const char *name, char readable[NAMES_READABLE_SIZE])
{
    struct output output = {.text = readable};
    readable[0] = '\0';
    if (setjmp(output.full))
        return;
    /* Rust first, because its legacy names are also valid C++ names. */
    if (rust_demangle_callback(name, DMGL_NO_OPTS, append, &output) && output.length)
        return;
    output.length = 0;
    if (cplus_demangle_v3_callback(name, DMGL_ANSI, append, &output) && output.length)
        return;
    output.length = 0;
    append(name, strlen(name), &output);
}

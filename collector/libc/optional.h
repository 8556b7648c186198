/* optional.h: lets a library load where libc lacks some of what it uses.
 *
 * The loader ends a program whose preload names a symbol or a symbol version that it cannot find.
 * So whatever glibc 2.17's libc.so.6 or musl lacks is imported weakly and without a version, and is
 * used only if optional_all_exist(). Context: signal-safe. */
#pragma once

/* Declares optional_NAME, whose address is NULL if the loader found no NAME. Without a version the
 * loader takes the oldest, so this is only for a name whose versions are all the same code. */
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a type and a name.
#define OPTIONAL_IMPORT(type, name)                                        \
    [[gnu::weak, gnu::visibility("default")]] extern type optional_##name; \
    __asm__(".symver optional_" #name ", " #name "@")
// NOLINTEND(bugprone-macro-parentheses)

OPTIONAL_IMPORT(char, __libc_single_threaded);

/* Whether this libc is one that can be profiled. */
bool optional_all_exist(void);

/* Such as "2.17", or NULL if this libc is not glibc. */
const char *optional_glibc_version(void);

static inline bool optional_is_single_threaded(void)
{
    return optional___libc_single_threaded;
}

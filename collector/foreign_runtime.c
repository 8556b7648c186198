#include "collector/foreign_runtime.h"

#include <errno.h>
#include <link.h>
#include <string.h>

#include "collector/imports.h"
#include "collector/next.h"

/* Every sanitizer that replaces malloc defines it. They also wrap signals and threads, and check
 * who calls them. */
EXPORT __attribute__((weak)) size_t __sanitizer_get_allocated_size(const void *block);

EXPORT __attribute__((weak)) void __tsan_init(void);
EXPORT __attribute__((weak)) void __msan_init(void);

/* Otherwise AddressSanitizer's library ends a program that has another library ahead of it. A
 * program's own definition comes before this one. */
EXPORT const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}

/* Go without cgo can be linked dynamically, yet it takes every signal by system call and moves the
 * thread pointer. With cgo it imports one of these, as does every C program. */
static bool shows_use_of_libc(const struct image *, const struct import *import)
{
    return !strcmp(import->name, "__libc_start_main") || !strcmp(import->name, "sigaction");
}

/* The program comes first. */
static int check_program(struct dl_phdr_info *info, size_t, void *)
{
    struct image image = {info->dlpi_addr, info->dlpi_phdr, info->dlpi_phnum};
    return imports_visit(&image, shows_use_of_libc) ? 1 : -1;
}

bool foreign_runtime_tracks_memory(void)
{
    return __tsan_init || __msan_init;
}

int foreign_runtime_check(void)
{
    if (__sanitizer_get_allocated_size)
        return -EMEDIUMTYPE;
    return dl_iterate_phdr(check_program, nullptr) > 0 ? 0 : -ENOEXEC;
}

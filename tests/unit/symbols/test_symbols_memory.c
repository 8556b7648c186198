/* Names a function of this very program while each allocation fails in turn. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "config/config.h"
#include "symbols/elf_file.h"
#include "symbols/symbols.h"
#include "tests/unit/unit.h"

static size_t countdown; /* The allocation that takes it to 0 fails. */

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);

/* libdw does not survive the failure of a hash table. Only the blocks of its pool fail here. */
static bool fails_now(size_t size, void *caller)
{
    if (!countdown || --countdown)
        return false;
    Dl_info place;
    size_t pool_block_size = (size_t)getpagesize() - 4 * sizeof(void *);
    if (dladdr(caller, &place) && strstr(place.dli_fname, "libdw") && size != pool_block_size)
        return false;
    errno = ENOMEM;
    return true;
}

#pragma GCC visibility push(default)
void *malloc(size_t size)
{
    return fails_now(size, __builtin_return_address(0)) ? nullptr : __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    return fails_now(size, __builtin_return_address(0)) ? nullptr : __libc_calloc(count, size);
}

void *realloc(void *old, size_t size)
{
    return fails_now(size, __builtin_return_address(0)) ? nullptr : __libc_realloc(old, size);
}
#pragma GCC visibility pop

static const int target_line = __LINE__ + 1;
static int target(void)
{
    return 0;
}

static void a_failed_allocation_is_reported_and_a_retry_gives_the_full_name(void **)
{
    struct config *config;
    struct elf_file *file;
    int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    assert_int_equal(config_load(&(struct config_input){}, &config, &(struct config_error){}), 0);
    assert_int_equal(elf_file_open(fd, &file), 0);
    struct symbols_source source = {fd, "self", false, file->build_id.bytes, file->build_id.size};
    uint64_t address = (uintptr_t)target - _r_debug.r_map->l_addr;

    size_t attempt = 0, failures = 0;
    for (bool is_reached = true; is_reached;) {
        struct symbols *symbols;
        struct symbols_module *module;
        const struct profile_line *lines;
        size_t count;
        assert_int_equal(symbols_create(config, true, &symbols), 0);
        assert_int_equal(symbols_open(symbols, &source, &module), 0);

        countdown = ++attempt;
        int err = symbols_resolve(module, address, &lines, &count);
        is_reached = !countdown;
        countdown = 0;

        if (err) {
            failures++;
            assert_int_equal(err, -ENOMEM);
            assert_int_equal(symbols_resolve(module, address, &lines, &count), 0);
        }
        assert_string_equal(lines[0].name, "target");
        assert_int_equal(lines[0].start_line, target_line);
        assert_in_range(lines[0].line, target_line, target_line + 3);
        symbols_close(module);
        symbols_destroy(symbols);
    }
    assert_true(failures > 20);
    elf_file_close(file);
    config_destroy(config);
    close(fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_failed_allocation_is_reported_and_a_retry_gives_the_full_name),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "symbols/jit.h"
#include "tests/unit/unit.h"

enum {
    CAPACITY = 5000
};

static int fd;
static struct jit_map *map;

static int set_up(void **)
{
    fd = memfd_create("perf.map", MFD_CLOEXEC);
    return fd < 0 || jit_map_create(fd, CAPACITY * 80, &map);
}

static int tear_down(void **)
{
    jit_map_destroy(map);
    return close(fd);
}

static void append(const char *text)
{
    assert_int_equal(write(fd, text, strlen(text)), strlen(text));
    assert_int_equal(jit_map_refresh(map), 0);
}

static void assert_name(uint64_t address, const char *expected)
{
    const char *name = jit_map_resolve(map, address);
    assert_string_equal(name ? name : "none", expected);
}

static void only_addresses_inside_a_function_have_its_name(void **)
{
    append("1000 20 JS:*spin /app/main.js:3:14\n0x2000 0x10 int Main.run()\r\n");

    assert_name(0xfff, "none");
    assert_name(0x1000, "JS:*spin /app/main.js:3:14");
    assert_name(0x101f, "JS:*spin /app/main.js:3:14");
    assert_name(0x1020, "none");
    assert_name(0x2008, "int Main.run()");
}

static void a_later_line_replaces_all_of_each_function_that_it_overlaps(void **)
{
    append("1000 100 first\n1100 100 second\n1200 100 third\n");

    append("10f0 20 newer\n");

    assert_name(0x1000, "none");
    assert_name(0x1100, "newer");
    assert_name(0x11f0, "none");
    assert_name(0x1200, "third");
}

static void a_line_counts_only_once_it_is_complete(void **)
{
    append("1000 10 half");
    assert_name(0x1000, "none");

    append("way\n");

    assert_name(0x1000, "halfway");
}

static void malformed_lines_are_skipped(void **)
{
    append(
        "\nhello\n1000\n1000 10\n1000 10 \n1000 0 empty\n1000 -1 huge\n1000 1x a\n2000 1 good\n");

    assert_name(0x1000, "none");
    assert_name(0x2000, "good");
}

static void a_long_line_is_cut_and_its_rest_is_no_line(void **)
{
    assert_true(dprintf(fd, "1000 10 %0100000d", 0) > 0);
    assert_int_equal(jit_map_refresh(map), 0);

    append("3000 10 inside\n2000 10 after\n");

    assert_in_range(strlen(jit_map_resolve(map, 0x1000)), 1000, 1023);
    assert_name(0x3000, "none");
    assert_name(0x2000, "after");
}

static void a_rewritten_file_never_gives_an_old_address_a_new_name(void **)
{
    append("1000 10 old\n");
    assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
    assert_true(dprintf(fd, "2000 10 new\n3000 10 more\n") > 0);
    assert_name(0x1000, "none");

    assert_int_equal(jit_map_refresh(map), 0);

    assert_name(0x1000, "none");
    assert_name(0x2000, "new");
    assert_name(0x3000, "more");
}

static void a_full_map_forgets_the_oldest_functions(void **)
{
    for (int i = 0; i < 2 * CAPACITY; i++)
        assert_true(dprintf(fd, "%x 10 function %d\n", i * 16, i) > 0);
    off_t offset = lseek(fd, 0, SEEK_CUR);

    assert_int_equal(jit_map_refresh(map), 0);

    for (int i = 0; i < 2 * CAPACITY; i++) {
        char expected[32];
        (void)snprintf(expected, sizeof expected, "function %d", i);
        assert_name((uint64_t)i * 16, i < CAPACITY ? "none" : expected);
    }
    assert_int_equal(lseek(fd, 0, SEEK_CUR), offset);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(only_addresses_inside_a_function_have_its_name),
        TEST(a_later_line_replaces_all_of_each_function_that_it_overlaps),
        TEST(a_line_counts_only_once_it_is_complete),
        TEST(malformed_lines_are_skipped),
        TEST(a_long_line_is_cut_and_its_rest_is_no_line),
        TEST(a_rewritten_file_never_gives_an_old_address_a_new_name),
        TEST(a_full_map_forgets_the_oldest_functions),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

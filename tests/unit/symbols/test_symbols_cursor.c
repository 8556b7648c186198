/* The cursor against dwarf_child() and dwarf_siblingof(), on this program's own debug data or on
 * that of the file in its argument. */
#include <fcntl.h>
#include <unistd.h>

#include "base/random.h"
#include "symbols/dwarf_cursor.h"
#include "tests/unit/unit.h"

static const char *path = "/proc/self/exe";

/* A unit with what compilers rarely write: empty lists of children, codes of two and three bytes or
 * with a needless one, an indirect form, more attributes than a quadratic search could take, and
 * padding. Each comes twice, as sizes are learned. */
__asm__(".pushsection .debug_abbrev\n"
        "1: .uleb128 1, 0x11, 1, 0, 0\n"          /* The root. */
        ".uleb128 2, 0x39, 1, 0x3b, 0x0b, 0, 0\n" /* Has children and a byte. */
        ".uleb128 3, 0x13, 1, 0x01, 0x13, 0, 0\n" /* Has children and a sibling link. */
        ".uleb128 4, 0x34, 0, 0x3b, 0x16, 0, 0\n" /* Has an indirect form. */
        ".uleb128 5, 0x34, 0; .fill 500000, 2, 0x193f; .byte 0, 0\n" /* Has very many flags. */
        ".uleb128 300, 0x24, 0, 0x3b, 0x05, 0, 0\n"                  /* Has two bytes. */
        ".uleb128 20000, 0x24, 0, 0x3b, 0x0b, 0, 0, 0\n"             /* Has one. */
        ".popsection\n"
        ".pushsection .debug_info\n"
        "2: .4byte 4f - 2b - 4; .2byte 4; .4byte 1b; .byte 8, 1\n"
        ".rept 2\n"
        ".byte 2, 7, 0, 2, 7, 2, 7, 0, 2, 7, 0x82, 0, 7, 0, 0, 0\n"
        ".byte 3; .4byte 3f - 2b; .byte 0; 3:\n"
        ".byte 2, 7, 3; .4byte 3f - 2b; .byte 4, 0x0b, 7, 4, 0x05, 7, 0, 0; 3: .byte 0\n"
        ".uleb128 300, 0, 0, 20000, 0, 5\n"
        ".endr\n"
        ".byte 0, 0, 0; 4:\n"
        ".popsection");

struct comparison {
    struct dwarf_reader reader;
    struct dwarf_cursor cursor;
    bool has_entry;
    unsigned eighths_entered;
    uint64_t random;
    size_t entry_count;
};

// NOLINTNEXTLINE(misc-no-recursion): the plainest way to walk a tree is the reference.
static void compare_children(struct comparison *comparison, Dwarf_Die *parent, size_t depth)
{
    struct dwarf_cursor *cursor = &comparison->cursor;
    Dwarf_Die entry;
    int result = dwarf_child(parent, &entry);
    for (; !result; result = dwarf_siblingof(&entry, &entry)) {
        assert_true(comparison->has_entry);
        assert_ptr_equal(cursor->entry.addr, entry.addr);
        assert_int_equal(cursor->depth, depth);
        assert_int_equal(cursor->shape->tag, dwarf_tag(&entry));
        comparison->entry_count++;

        bool enters = (random_next(&comparison->random) & 7) < comparison->eighths_entered;
        comparison->has_entry = dwarf_cursor_next(cursor, enters);
        if (enters)
            compare_children(comparison, &entry, depth + 1);
    }
    assert_int_equal(result, 1);
}

static int compare_units(void *context)
{
    struct comparison *comparison = context;
    Dwarf *dwarf = comparison->reader.dwarf;
    size_t header_size;
    for (Dwarf_Off start = 0, end;
         !dwarf_nextcu(dwarf, start, &end, &header_size, nullptr, nullptr, nullptr); start = end) {
        Dwarf_Die root;
        assert_non_null(dwarf_offdie(dwarf, start + header_size, &root));
        const char *unit_end = (char *)root.addr + (end - start - header_size);
        comparison->has_entry =
            dwarf_cursor_start(&comparison->cursor, &comparison->reader, root, unit_end);
        compare_children(comparison, &root, 1);
        assert_false(comparison->has_entry);
    }
    return 0;
}

static void the_cursor_visits_the_entries_that_libdw_does(void **)
{
    struct elf_file *file;
    struct budget budget = {.max_memory = SIZE_MAX / 2};
    struct comparison comparison = {};
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    assert_int_equal(elf_file_open(fd, &file), 0);
    assert_int_equal(dwarf_copy_make(&comparison.reader.copy, file, &budget), 0);

    /* With a new handle and no sizes known, and then with those that the first pass learned. */
    for (; comparison.eighths_entered <= 8; comparison.eighths_entered += 4) {
        dwarf_reader_rest(&comparison.reader);
        comparison.reader.max_growth = SIZE_MAX;
        assert_int_equal(dwarf_reader_run(&comparison.reader, compare_units, &comparison), 0);
        assert_int_equal(dwarf_reader_run(&comparison.reader, compare_units, &comparison), 0);
    }

    assert_true(comparison.entry_count > 100);
    dwarf_reader_clear(&comparison.reader);
    elf_file_close(file);
    close(fd);
}

int main(int argc, char **argv)
{
    path = argc > 1 ? argv[1] : path;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_cursor_visits_the_entries_that_libdw_does),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

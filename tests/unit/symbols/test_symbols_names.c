#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "symbols/names.h"
#include "symbols/symbols.h"
#include "symbols/symtab.h"
#include "tests/unit/unit.h"

static char name[SYMTAB_NAME_SIZE], readable[NAMES_READABLE_SIZE];

static void assert_reads_as(const char *mangled, const char *expected)
{
    names_demangle(mangled, readable);
    assert_string_equal(readable, expected);
}

static void cxx_and_rust_names_are_demangled_and_others_kept(void **)
{
    assert_reads_as("_ZN4shop4Cart3addEil", "shop::Cart::add");
    assert_reads_as("_ZN4shop3sumIlEET_S1_", "shop::sum<long>");
    assert_reads_as("_Znwm", "operator new");
    assert_reads_as("_ZN5tally5words5count17h0123456789abcdefE", "tally::words::count");
    assert_reads_as("_RNvNtCs1234_5tally5words5count", "tally::words::count");
    assert_reads_as("main", "main");
    assert_reads_as("i", "i");
    assert_reads_as("_ZN4shop", "_ZN4shop");
    assert_reads_as("_RNvNtCs1234_5tally", "_RNvNtCs1234_5tally");
}

static void only_a_compilers_suffixes_are_cut(void **)
{
    static const char *const parts[] = {"run.cold",       "run.cold.2",   "run.isra.0.cold",
                                        "run.lto_priv.1", "run.llvm.123", "run.part.0.constprop.3"};
    static const char *const wholes[] = {"run",    "maps.clone", "main.init.0",
                                         "sha256", ".cold",      "7"};
    for (size_t i = 0; i < ARRAY_LENGTH(parts); i++)
        assert_int_equal(names_function_length(parts[i]), strlen("run"));
    for (size_t i = 0; i < ARRAY_LENGTH(wholes); i++)
        assert_int_equal(names_function_length(wholes[i]), strlen(wholes[i]));
}

static void append(const char *piece, size_t times)
{
    for (size_t length = strlen(name); times--;)
        length += (size_t)snprintf(name + length, sizeof name - length, "%s", piece);
}

static void a_name_that_expands_exponentially_is_cut(void **)
{
    /* Each argument is a pair of the argument before it. */
    (void)snprintf(name, sizeof name, "_Z1fI1PIiiE");
    for (const char *last = "123456789ABCDEFGHIJKLMNOPQRSTUVWXY"; *last; last++)
        append((char[]){'S', '0', '_', 'I', 'S', *last, '_', 'S', *last, '_', 'E', '\0'}, 1);
    append("Evv", 1);

    names_demangle(name, readable);

    assert_int_equal(strlen(readable), NAMES_READABLE_SIZE - 1);
    assert_memory_equal(readable, "f<P<int, int>, ", 15);
    assert_string_equal(readable + NAMES_READABLE_SIZE - 4, "...");
}

static void *demangle_deep_names(void *named_count)
{
    static const char *const shapes[][4] = {{"_Z1fI", "P", "i", ""},
                                            {"_Z1fI", "1aI", "i", "E"},
                                            {"_Z1fI", "1aIRT_", "i", "E"},
                                            {"_RINvC1a1f", "R", "u", ""},
                                            {"_R", "Nv", "C1a", "1b"}};
    for (size_t i = 0; i < ARRAY_LENGTH(shapes); i++) {
        for (size_t depth = 1; depth <= 1100; depth++) {
            name[0] = '\0';
            append(shapes[i][0], 1);
            append(shapes[i][1], depth);
            append(shapes[i][2], 1);
            append(shapes[i][3], depth);
            append("E", 1);
            names_demangle(name, readable);
            *(size_t *)named_count += readable[0] != '\0';
        }
    }
    return nullptr;
}

static void deep_names_fit_in_half_the_promised_stack(void **)
{
    pthread_attr_t attributes;
    pthread_t thread;
    size_t named_count = 0;
    assert_int_equal(pthread_attr_init(&attributes), 0);
    assert_int_equal(pthread_attr_setstacksize(&attributes, 1 << 20), 0);

    assert_int_equal(pthread_create(&thread, &attributes, demangle_deep_names, &named_count), 0);

    assert_int_equal(pthread_join(thread, nullptr), 0);
    assert_int_equal(named_count, 5 * 1100);
    pthread_attr_destroy(&attributes);
}

static void offset_names_are_told_from_real_ones(void **)
{
    assert_true(symbols_is_offset_name("libstdc++.so.6+0x9f3a0"));
    assert_false(symbols_is_offset_name("operator+"));
    assert_false(symbols_is_offset_name("shift<1+0x2>"));
    assert_false(symbols_is_offset_name("app+0x"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cxx_and_rust_names_are_demangled_and_others_kept),
        cmocka_unit_test(only_a_compilers_suffixes_are_cut),
        cmocka_unit_test(a_name_that_expands_exponentially_is_cut),
        cmocka_unit_test(deep_names_fit_in_half_the_promised_stack),
        cmocka_unit_test(offset_names_are_told_from_real_ones),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

#include <stdlib.h>
#include <string.h>

#include "collector/protocol/region.h"
#include "collector/protocol/tree.h"
#include "tests/unit/unit.h"

static char *format(char *const *flags, size_t count, const char *program)
{
    struct config *config;
    struct config_error error;
    assert_int_equal(
        config_load(&(struct config_input){nullptr, flags, count, nullptr}, &config, &error), 0);
    struct tree engine = {.home = TREE_HOME_DETACHED, .token = UINT64_MAX, .socket = "@a;b"};
    char *text = tree_format(config, &engine, program);
    config_destroy(config);
    assert_non_null(text);
    return text;
}

static void separators_in_names_survive(void **)
{
    char *text = format((char *[]){"--labels=zone=a;b%2C", "--children=x;y,!z", "--cpu-rate=7"}, 3,
                        "odd,name;\n%");
    assert_null(strchr(text, '\n'));

    struct tree tree;
    assert_true(tree_parse(text, &tree));

    assert_int_equal(tree.token, UINT64_MAX);
    assert_int_equal(tree.cpu_rate, 7);
    assert_int_equal(tree.pinned, REGION_PINS_CPU_RATE);
    assert_string_equal(tree.socket, "@a;b");
    char *series = (char *)tree.series;
    assert_string_equal(tree_next_item(&series), "odd,name;\n%");
    assert_string_equal(tree_next_item(&series), "zone");
    assert_string_equal(tree_next_item(&series), "a;b%2C");
    assert_null(tree_next_item(&series));
    assert_int_equal(tree.children.count, 2);
    assert_string_equal(tree.children.items[0], "x;y");
    assert_string_equal(tree.children.items[1], "!z");
    free(text);
}

static void text_cut_before_its_series_is_refused(void **)
{
    char *text = format(nullptr, 0, "program");
    for (size_t length = 0; length < (size_t)(strstr(text, "program") - text); length++) {
        char *cut = strndup(text, length);
        assert_false(tree_parse(cut, &(struct tree){}));
        free(cut);
    }
    free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(separators_in_names_survive),
        cmocka_unit_test(text_cut_before_its_series_is_refused),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

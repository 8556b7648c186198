#include <stdio.h>
#include <string.h>

#include "base/intern.h"
#include "tests/unit/unit.h"

static void keys_keep_their_numbers_and_bytes_as_the_table_grows(void **)
{
    enum {
        KEYS = 50000
    };
    struct intern table = {};
    char key[32];
    uint32_t id;
    for (int pass = 0; pass < 2; pass++) {
        for (uint32_t number = 0; number < KEYS; number++) {
            size_t size = (size_t)snprintf(key, sizeof key, "%0*u", (int)(number % 20), number);
            assert_int_equal(intern_add(&table, key, size, &id), !pass);
            assert_int_equal(id, number);
            assert_string_equal(intern_key(&table, id, nullptr), key);
            assert_int_equal((uintptr_t)intern_key(&table, id, nullptr) % 8, 0);
        }
    }
    assert_false(intern_find(&table, "absent", 6, &id));
    intern_clear(&table);
    assert_false(intern_find(&table, "0", 1, &id));
}

static void an_empty_key_differs_from_a_zero_byte(void **)
{
    struct intern table = {};
    uint32_t id;
    assert_int_equal(intern_add(&table, nullptr, 0, &id), 1);
    assert_int_equal(intern_add(&table, "", 1, &id), 1);
    assert_true(intern_find(&table, "", 0, &id));
    assert_int_equal(id, 0);
    intern_clear(&table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_keep_their_numbers_and_bytes_as_the_table_grows),
        cmocka_unit_test(an_empty_key_differs_from_a_zero_byte),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

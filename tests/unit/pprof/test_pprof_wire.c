#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/random.h"
#include "pprof/merge.h"
#include "pprof/wire.h"
#include "tests/unit/pprof/examples.h"
#include "tests/unit/unit.h"

/* Protobuf written out by field number, so that it does not depend on profile.proto. */
#define STRINGS \
    "\x32\x00"  \
    "\x32\x01"  \
    "f"
#define HEADER STRINGS "\x0a\x02\x08\x01"
#define FUNCTION_100 "\x2a\x04\x08\x64\x10\x01"
#define LOCATION_7 "\x22\x08\x08\x07\x10\x09\x22\x02\x08\x64"
#define WIRE(text) text, sizeof(text) - 1

static void random_profiles_survive_encoding(void **)
{
    for (uint64_t seed = 0; seed < 40; seed++) {
        struct profile *profile = example_random(seed, seed * 7), *decoded;
        example_add(profile, "", 1, nullptr, 0);
        struct bytes encoded;

        assert_int_equal(profile_encode(profile, &encoded), 0);
        assert_int_equal(profile_decode(encoded.data, encoded.size, &decoded, nullptr), 0);

        assert_same_profile(profile, decoded);
        free(encoded.data);
        profile_destroy(profile);
        profile_destroy(decoded);
    }
}

static void sparse_ids_unpacked_numbers_and_unknown_fields_are_read(void **)
{
    static const char unpacked_then_packed[] =
        HEADER FUNCTION_100 LOCATION_7 "\x12\x06\x08\x07\x08\x07\x10\x05"
                                       "\x12\x07\x0a\x02\x07\x07\x12\x01\x06"
                                       "\xf8\x07\x01";
    struct profile *profile;

    assert_int_equal(profile_decode(WIRE(unpacked_then_packed), &profile, nullptr), 0);

    assert_samples(profile, "ff:11;");
    assert_int_equal(profile_location(profile, 1).mapping_id, 0);
    profile_destroy(profile);
}

static void each_broken_rule_is_named(void **)
{
    static const struct {
        const char *data;
        size_t size;
        const char *problem;
    } cases[] = {
        {WIRE(""), "empty"},
        {WIRE("<html>"), "not a pprof profile"},
        {WIRE("\x32\x01"
              "f"
              "\x0a\x00"),
         "string table"},
        {WIRE(STRINGS), "no sample types"},
        {WIRE(HEADER "\x70\x02"), "string index"},
        {WIRE(HEADER "\x2a\x00"), "id is 0"},
        {WIRE(HEADER FUNCTION_100 FUNCTION_100), "used twice"},
        {WIRE(HEADER LOCATION_7), "unknown function"},
        {WIRE(HEADER "\x12\x04\x08\x07\x10\x05"), "unknown location"},
        {WIRE(HEADER "\x12\x04\x10\x05\x10\x05"), "one value for each"},
        {WIRE(HEADER "\x12\x02\x10\x01\x12\x0a\x10\xff\xff\xff\xff\xff\xff\xff\xff\x7f"),
         "64 bits"},
    };
    for (size_t index = 0; index < ARRAY_LENGTH(cases); index++) {
        struct profile *profile;
        const char *problem = "";

        assert_int_equal(profile_decode(cases[index].data, cases[index].size, &profile, &problem),
                         -EBADMSG);

        if (!strstr(problem, cases[index].problem))
            fail_msg("\"%s\" is not in \"%s\"", cases[index].problem, problem);
    }
}

static void damaged_input_is_refused_or_gives_a_sound_profile(void **)
{
    struct profile *original = example_random(1, 20), *lean;
    struct bytes encoded;
    assert_int_equal(profile_copy(original, nullptr, &lean), 0);
    assert_int_equal(profile_encode(lean, &encoded), 0);
    uint64_t seed = 4;
    for (int round = 0; round < 1500; round++) {
        uint8_t *byte = &encoded.data[random_next(&seed) % encoded.size], kept = *byte;
        *byte = (uint8_t)random_next(&seed);
        struct profile *profile = nullptr, *copy = nullptr;

        int err = profile_decode(encoded.data, encoded.size, &profile, nullptr);

        assert_int_equal(err, profile ? 0 : -EBADMSG);
        if (profile) {
            assert_int_equal(profile_copy(profile, nullptr, &copy), 0);
            assert_int_equal(profile_total(copy, 0), profile_total(profile, 0));
        }
        profile_destroy(profile);
        profile_destroy(copy);
        *byte = kept;
    }
    free(encoded.data);
    profile_destroy(original);
    profile_destroy(lean);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_profiles_survive_encoding),
        cmocka_unit_test(sparse_ids_unpacked_numbers_and_unknown_fields_are_read),
        cmocka_unit_test(each_broken_rule_is_named),
        cmocka_unit_test(damaged_input_is_refused_or_gives_a_sound_profile),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/random.h"
#include "pprof/compress.h"
#include "tests/unit/unit.h"

static uint8_t zeros[4 << 20];

static struct bytes pack(enum compress_format format, const void *data, size_t size)
{
    struct bytes packed = {};
    assert_int_equal(compress_pack(format, data, size, &packed), 0);
    assert_int_equal(compress_detect(packed.data, packed.size), format);
    return packed;
}

static void assert_unpacks(struct bytes packed, const void *expected, size_t size)
{
    struct bytes unpacked = {};
    assert_int_equal(compress_unpack(packed.data, packed.size, size, &unpacked), 0);
    assert_int_equal(unpacked.size, size);
    assert_memory_equal(unpacked.data, expected, size);
    free(unpacked.data);
}

static void every_format_gives_back_what_went_in(void **)
{
    static uint8_t noise[100000];
    static const size_t sizes[] = {0, 1, 100, sizeof noise};
    uint64_t seed = 3;
    for (size_t index = 0; index < sizeof noise; index++)
        noise[index] = (uint8_t)random_next(&seed);

    for (enum compress_format format = COMPRESS_NONE; format <= COMPRESS_ZSTD; format++) {
        for (size_t index = 0; index < ARRAY_LENGTH(sizes); index++) {
            struct bytes packed = pack(format, noise, sizes[index]);
            assert_unpacks(packed, noise, sizes[index]);
            free(packed.data);
        }
    }
}

static void the_limit_holds_to_the_byte(void **)
{
    for (enum compress_format format = COMPRESS_NONE; format <= COMPRESS_ZSTD; format++) {
        struct bytes packed = pack(format, zeros, sizeof zeros), out;

        assert_unpacks(packed, zeros, sizeof zeros);
        assert_int_equal(compress_unpack(packed.data, packed.size, sizeof zeros - 1, &out), -EFBIG);
        free(packed.data);
    }
}

static void cut_or_changed_input_is_refused(void **)
{
    static const char text[] = "a profile, a profile, a profile";
    for (enum compress_format format = COMPRESS_GZIP; format <= COMPRESS_ZSTD; format++) {
        struct bytes packed = pack(format, text, sizeof text), out;
        for (size_t size = 4; size < packed.size; size++)
            assert_int_equal(compress_unpack(packed.data, size, 1 << 20, &out), -EBADMSG);
        packed.data[packed.size / 2] ^= 1;
        assert_int_equal(compress_unpack(packed.data, packed.size, 1 << 20, &out), -EBADMSG);
        free(packed.data);
    }
}

static void members_laid_end_to_end_are_all_read(void **)
{
    for (enum compress_format format = COMPRESS_GZIP; format <= COMPRESS_ZSTD; format++) {
        struct bytes packed = pack(format, "abc", 3);
        uint8_t twice[256];
        memcpy(mempcpy(twice, packed.data, packed.size), packed.data, packed.size);

        assert_unpacks((struct bytes){twice, 2 * packed.size}, "abcabc", 6);
        free(packed.data);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_format_gives_back_what_went_in),
        cmocka_unit_test(the_limit_holds_to_the_byte),
        cmocka_unit_test(cut_or_changed_input_is_refused),
        cmocka_unit_test(members_laid_end_to_end_are_all_read),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

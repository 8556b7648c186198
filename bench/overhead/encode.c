/* Writes a seeded profile of distinct 34-frame stacks as gzip, and prints the CPU microseconds that
 * encoding and compressing took.
 * Usage: encode STACKS SEED FILE */
#include "base/random.h"
#include "pprof/compress.h"
#include "pprof/wire.h"
#include "tests/hosts/host.h"

enum {
    DEPTH = 34,
    SHARED_FRAMES = 20,
    LOCATIONS = 20000
};

static uint32_t location(struct profile *profile, uint32_t mapping, uint64_t number)
{
    char name[64];
    (void)snprintf(name, sizeof name, "project::module_%lu::function_%lu", number / 200,
                   number / 4);
    struct profile_line line = {name, name, "src/module.cpp", 1, (int64_t)number % 500};
    uint32_t id;
    CHECK(!profile_add_location(profile, mapping, 0x400000 + 16 * number, &line, 1, &id));
    return id;
}

static struct profile *make_profile(uint64_t stacks, uint64_t random_state)
{
    struct profile *profile;
    uint32_t mapping;
    CHECK(!profile_create_kind(PROFILE_CPU, &profile));
    profile_set_timing(profile, (struct profile_timing){(int64_t)random_state, 1, 10000000});
    struct profile_mapping program = {0x400000,  0x800000, 0,
                                      "program", "01",     .has_functions = true};
    CHECK(!profile_add_mapping(profile, &program, &mapping));
    for (; stacks; stacks--) {
        /* Each frame has a few likely callees, as in a real call tree. */
        uint32_t ids[DEPTH];
        uint64_t number = 0;
        for (int depth = 0; depth < DEPTH; depth++) {
            uint64_t callees = depth < SHARED_FRAMES ? 1 + (depth % 8 == 7) : 3;
            number = (number * 31 + 1 + random_next(&random_state) % callees) % LOCATIONS;
            ids[DEPTH - 1 - depth] = location(profile, mapping, number);
        }
        int64_t count = 1 + (int64_t)(random_next(&random_state) % 9);
        CHECK(!profile_add_sample(profile, ids, DEPTH, (int64_t[]){count, count * 10000000},
                                  nullptr, 0));
    }
    return profile;
}

int main(int argc, char **argv)
{
    CHECK(argc == 4);
    struct profile *profile =
        make_profile(strtoul(argv[1], nullptr, 10), strtoul(argv[2], nullptr, 10));
    struct bytes bare, packed;
    uint64_t start_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    CHECK(!profile_encode(profile, &bare) &&
          !compress_pack(COMPRESS_GZIP, bare.data, bare.size, &packed));
    printf("encode_us %lu\n", (clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start_ns) / 1000);

    FILE *file = fopen(argv[3], "we");
    CHECK(file && fwrite(packed.data, packed.size, 1, file) && !fclose(file));
    return 0;
}

/* The real `go tool pprof` reads what we write, and we read what it writes. */
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "pprof/compress.h"
#include "pprof/view.h"
#include "pprof/wire.h"
#include "tests/unit/pprof/examples.h"
#include "tests/unit/unit.h"

static char output[1 << 20];

/* Runs one report on `profile`, and gives the size of what it put in `output`. */
static size_t go_pprof(char *report, const struct profile *profile)
{
    struct bytes bare, packed;
    assert_int_equal(profile_encode(profile, &bare), 0);
    assert_int_equal(compress_pack(COMPRESS_GZIP, bare.data, bare.size, &packed), 0);
    int input = memfd_create("profile", 0), result = memfd_create("report", 0), status;
    assert_int_equal(write(input, packed.data, packed.size), packed.size);
    free(bare.data);
    free(packed.data);

    char input_path[32], output_flag[48];
    snprintf(input_path, sizeof input_path, "/proc/self/fd/%d", input);
    snprintf(output_flag, sizeof output_flag, "-output=/proc/self/fd/%d", result);
    char *arguments[] = {GO_PROGRAM, "tool",      "pprof",    "-symbolize=none",
                         report,     output_flag, input_path, nullptr};
    pid_t child;
    assert_int_equal(posix_spawn(&child, GO_PROGRAM, nullptr, nullptr, arguments, environ), 0);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);

    ssize_t size = pread(result, output, sizeof output - 1, 0);
    assert_in_range(size, 1, sizeof output - 2);
    output[size] = '\0';
    close(input);
    close(result);
    return (size_t)size;
}

static void assert_reported(const char *part)
{
    if (!strstr(output, part))
        fail_msg("\"%s\" is not in:\n%s", part, output);
}

static void go_finds_every_field_where_we_put_it(void **)
{
    struct profile *profile = example_empty();
    struct profile_mapping mapping = {0x1000, 0x9000, 0x200, "/bin/app", "ab12",
                                      true,   false,  true,  false};
    struct profile_line lines[] = {{"inner", "_Zinner", "a.h", 3, 4},
                                   {"outer", "outer", "a.c", 5, 6}};
    struct profile_label labels[] = {{.key = "thread", .text = "main"},
                                     {.key = "size", .number = 64, .unit = "bytes"}};
    uint32_t id;
    assert_int_equal(profile_add_mapping(profile, &mapping, &id), 0);
    assert_int_equal(profile_add_location(profile, id, 0x1234, lines, 2, &id), 0);
    assert_int_equal(profile_add_sample(profile, &id, 1, (int64_t[]){3, 30000}, labels, 2), 0);
    assert_int_equal(profile_add_comment(profile, "hello"), 0);
    profile_set_timing(profile, (struct profile_timing){1700000000000000000, 15000000000, 10000});

    go_pprof("-raw", profile);

    assert_reported("Comment: hello\nPeriodType: cpu nanoseconds\nPeriod: 10000\nTime: 2023-11-1");
    assert_reported("Duration: 15s\n");
    assert_reported("samples/count cpu/nanoseconds[dflt]\n          3      30000: 1 ");
    assert_reported("thread:[main]");
    assert_reported("size:[64 bytes]");
    assert_reported("0x1234 M=1 inner a.h:4");
    assert_reported("s=3(_Zinner)\n             outer a.c:6");
    assert_reported("1: 0x1000/0x9000/0x200 /bin/app ab12 [FN][LN]\n");
    profile_destroy(profile);
}

static void a_large_profile_comes_back_from_go_with_its_totals(void **)
{
    struct profile *profile = example_random(5, 2000), *returned;
    struct bytes bare;

    size_t size = go_pprof("-proto", profile);

    assert_int_equal(compress_unpack(output, size, PROFILE_MAX_SIZE, &bare), 0);
    assert_int_equal(profile_decode(bare.data, bare.size, &returned, nullptr), 0);
    assert_int_equal(profile_total(returned, 0), 2000);
    assert_int_equal(profile_total(returned, 1), profile_total(profile, 1));
    assert_int_equal(profile_sample_count(returned), profile_sample_count(profile));
    free(bare.data);
    profile_destroy(profile);
    profile_destroy(returned);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(go_finds_every_field_where_we_put_it),
        cmocka_unit_test(a_large_profile_comes_back_from_go_with_its_totals),
    };
    if (access(GO_PROGRAM, X_OK))
        return 77; /* Skipped. */
    /* It may belong to another Go than the one chosen. */
    unsetenv("GOROOT");
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

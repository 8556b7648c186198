#include <sys/mman.h>
#include <unistd.h>

#include "base/array.h"
#include "base/random.h"
#include "config/text.h"
#include "tests/unit/config/load.h"

static int file;
static char path[64];

static int create_file(void **)
{
    file = memfd_create("settings", 0);
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    return file < 0;
}

static void write_bytes(const char *content, size_t size)
{
    assert_int_equal(ftruncate(file, 0), 0);
    assert_int_equal(pwrite(file, content, size, 0), size);
}

static void assert_reads(const char *content, const char *expected)
{
    write_bytes(content, strlen(content));
    assert_settings(load(nullptr, WORDS("--config", path)), expected);
}

/* The message after the file's name. */
static const char *file_refusal(const char *content)
{
    write_bytes(content, strlen(content));
    const char *message = refusal(nullptr, WORDS("--config", path));
    assert_contains(message, path);
    return strstr(message, path) + strlen(path);
}

static void every_way_to_save_a_file_gives_the_same_settings(void **)
{
    static const char *const files[] = {
        "labels:\n  a: b\ncpu:\n  rate: 50\n",
        "\xef\xbb\xbflabels:\r\n  a: b\r\ncpu:\r\n  rate: 50",
        "---\nlabels: {a: 'b', c: }\ncpu: {rate: \"50\"} # why\nheap:\nservice: null\n---\n",
        "cpu.rate: 50\nlabels: a=b\nwindow: ''\n...\n",
        "{\"labels\": [\"a=b\"], \"cpu\": {\"rate\": 50.0}}",
        "x-rate: &r 50\nx-labels: &l {a: b}\ncpu: {rate: *r}\nlabels: *l\n",
        "x-1: &1 {rate: 50}\nx-2: &2 {rate: 1}\ncpu: {<<: [*1, *2]}\nlabels: {<<: {a: z}, a: b}\n",
        "labels:\r  a: b\r\ncpu:\n  rate: 50  \n  \n\n",
        "{\n\t\"labels\":\t{\"a\": \"b\"},\n\t\"cpu.rate\": 50\n}",
        "%YAML 1.2\n--- # 10\u00a0ms\nlabels: >\n  a=b\ncpu.rate: &r\n  50\n",
        "x-all: &all {cpu: {rate: 50}, labels: {z: y}}\n<<: *all\nlabels: {a: b}\n",
    };
    for (size_t index = 0; index < ARRAY_LENGTH(files); index++)
        assert_reads(files[index], "labels=a=b;cpu.rate=50;");
}

static void utf16_is_read_in_both_byte_orders(void **)
{
    uint16_t units[] = u"\ufeffservice: caf\u00e9\r\n";
    for (int order = 0; order < 2; order++) {
        write_bytes((const char *)units, sizeof units - sizeof *units);
        assert_settings(load(nullptr, WORDS("--config", path)), "service=caf\u00e9;");
        for (size_t index = 0; index < ARRAY_LENGTH(units); index++)
            units[index] = __builtin_bswap16(units[index]);
    }
}

static void values_stay_as_they_were_written(void **)
{
    assert_reads("labels: {version: 1.10, land: no, id: 007, day: 2024-02-01}",
                 "labels=version=1.10,land=no,id=007,day=2024-02-01;");
    assert_reads("service: '\u201ca\u00a0b\u201d'", "service=\u201ca\u00a0b\u201d;");
    assert_reads("service: >\n  a\n  b\n", "service=a b;");
}

static void off_survives_a_tool_that_rewrites_it_as_false(void **)
{
    assert_reads("cpu: {rate: false}\nspool: {max_size: False}", "cpu.rate=0;spool.max_size=0;");
    assert_contains(file_refusal("window: false"), "is not allowed");
    assert_contains(file_refusal("cpu.rate: true"), "is not allowed");
}

static void an_empty_file_gives_the_defaults(void **)
{
    assert_reads("", "");
    assert_reads("# nothing\n---\n", "");
    assert_reads("{}", "");
}

static void lists_take_both_forms(void **)
{
    assert_reads("children: [a*, '!b']", "children=a*,!b;");
    assert_reads("children: a*, !b", "children=a*,!b;");
    assert_reads("children: []", "children=!*;");
}

static void the_environment_beats_the_file(void **)
{
    static const char content[] = "service: file\nwindow: 1s\nlabels: {a: b}";
    write_bytes(content, strlen(content));

    struct config *config =
        load(WORDS("PROFCAST_SERVICE=variable", "PROFCAST_LABELS=none"), WORDS("--config", path));

    assert_int_equal(config_source(config, "window"), CONFIG_FROM_FILE);
    assert_settings(config, "service=variable;labels=none;window=1s;");
}

static void mistakes_are_named_with_their_line(void **)
{
    static const char *const cases[][2] = {
        {"\nheap:\n  intervall: 1",
         ":3: \"heap.intervall\" is not a setting; did you mean heap.interval?"},
        {"piroscope:\n  url: http://a", "did you mean pyroscope.url?"},
        {"cpu:\nrate: 5", ":2: \"rate\" is not a setting; did you mean cpu.rate?"},
        {"config: other.yaml", "did you mean PROFCAST_CONFIG?"},
        {"\nwindow: 15", ":2: window: \"15\" is not allowed; expected a duration with its unit"},
        {"window: [1s]", ":1: window: the value is a list"},
        {"labels:\n  a: 1\n  b-c: 2", ":3: labels: \"b-c\" has a name that is not allowed"},
        {"cpu: 100", ":1: cpu is a section"},
        {"window: 1s\nwindow: 1s", ":2: \"window\" is given twice; it is also on line 1"},
        {"cpu.rate: 1\ncpu:\n  rate: 2", ":3: \"cpu.rate\" is given twice"},
        {"window:1s", "a space after the colon"},
        {"cpu:\n\trate: 1", "not tabs"},
        {"window:\xc2\xa0 1s\nlabels:\n", ":1: there is a no-break space"},
        {"cpu:\nwindow:\u00a01s\nlabels:\n", "line 2 has a no-break space"},
        {"\ufeffwindow: 1s\n\ufeffservice: a\n", "line 2 has a stray byte-order mark"},
        {"```yaml\nwindow: 1s\n```\n", "remove Markdown's backticks"},
        {" service: a\nwindow: 1s\n", "check the indentation"},
        {"x-a: &a {}\n<<: *a\n<<: *a\n", ":3: << is given twice"},
        {"children:\n  - !sh\n", ":2: YAML tags are not supported; put quotes"},
        {"children: [*]", "put quotes"},
        {"service: \"a\\0b\"", "NUL"},
        {"\nservice: caf\xe9\n", "save the file as UTF-8"},
        {"window: 1s\n---\nservice: a", ":2: a second YAML document"},
    };
    for (size_t index = 0; index < ARRAY_LENGTH(cases); index++)
        assert_contains(file_refusal(cases[index][0]), cases[index][1]);
}

static void slips_that_would_change_a_value_are_refused(void **)
{
    static const char *const cases[][2] = {
        {"labels:\n  env=prod\n  team=a\n", ":2: a value runs on to line 3"},
        {"children:\n  -a\n  -b\n", ":2: a value runs on to line 3"},
        {"children:\n  - a\n    - b\n", ":2: a value runs on to line 3"},
        {"service: \"a\nwindow: 1s\"\n", ":1: a value runs on to line 2"},
        {"service: \u201cshop\u201d", ":1: YAML takes curly quotes"},
        {"\nservice: shop\u00a0", ":2: there is a no-break space"},
        {"cpu:\n\u00a0\u00a0rate: 5", ":2: there is a no-break space"},
        {"window\u200b: 1s", ":1: there is a zero-width space"},
        {"parca:\n  token: &abc", ":2: an anchor has no value"},
    };
    for (size_t index = 0; index < ARRAY_LENGTH(cases); index++)
        assert_contains(file_refusal(cases[index][0]), cases[index][1]);
}

static void a_mistyped_secret_is_not_quoted(void **)
{
    static const char *const files[] = {
        "parca:\n  token hunter2",         "parca: {token:hunter2}",   "parca: {token: [hunter2]}",
        "parca: {token: \"hunter2\\nx\"}", "parca: {token: *hunter2}", "parca: {tokn: hunter2}",
        "parca: {headers: [Key hunter2]}",
    };
    for (size_t index = 0; index < ARRAY_LENGTH(files); index++)
        assert_null(strstr(file_refusal(files[index]), "hunter2"));
}

static void alias_bombs_and_loops_are_refused(void **)
{
    struct text *bomb = TEXT_BUFFER(4096);
    text_add(bomb, "x-0: &a0 {}\n");
    for (int level = 1; level <= 12; level++) {
        text_add(bomb, "x-%d: &a%d {<<: [", level, level);
        for (int copy = 0; copy < 9; copy++)
            text_add(bomb, "*a%d,", level - 1);
        text_add(bomb, "]}\n");
    }
    text_add(bomb, "cpu: *a12\n");

    assert_contains(file_refusal(bomb->data), "more than 10,000 keys");
    assert_contains(file_refusal("cpu: &a {<<: *a}"), "loop");
    assert_contains(file_refusal("children: &a [*a]"), "not a single value");
}

static void huge_deep_and_unreadable_files_are_refused(void **)
{
    static char content[(1 << 20) + 2];
    memset(content, '[', 1 << 20);
    assert_contains(file_refusal(content), "more than 16 levels");
    content[1 << 20] = '[';
    assert_contains(file_refusal(content), "larger than the limit");
    assert_contains(refusal(nullptr, WORDS("--config=/")), "Is a directory");
    assert_contains(refusal(nullptr, WORDS("--config=/no/such.yaml")), "cannot read /no/such.yaml");
}

static void a_damaged_file_loads_or_gives_one_line(void **)
{
    static const char clean[] =
        "x-a: &a {rate: 5, signal: RTMIN+1}\ncpu: {<<: *a}\nwindow: 1m2s\n"
        "labels:\n  a: b\nchildren: [a, '!b']\nparca:\n  url: http://u@[::1]:7/\n";
    static const char marks[] = "\n\t :-,[]{}&*!<'\"#%@?|0a\\.\xff";
    uint64_t seed = 2;
    for (int round = 0; round < 3000; round++) {
        char content[sizeof clean];
        memcpy(content, clean, sizeof clean);
        for (int change = 0; change <= round % 3; change++) {
            size_t position = random_next(&seed) % strlen(clean);
            content[position] = marks[random_next(&seed) % sizeof marks];
        }
        write_bytes(content, strlen(clean));
        struct config_input input = input_of(nullptr, WORDS("--config", path));
        struct config *config = nullptr;
        struct config_error error = {""};

        int err = config_load(&input, &config, &error);

        assert_int_equal(err, config ? 0 : -EINVAL);
        assert_true(config || (strstr(error.message, path) && !strchr(error.message, '\n')));
        config_destroy(config);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_way_to_save_a_file_gives_the_same_settings),
        cmocka_unit_test(utf16_is_read_in_both_byte_orders),
        cmocka_unit_test(values_stay_as_they_were_written),
        cmocka_unit_test(off_survives_a_tool_that_rewrites_it_as_false),
        cmocka_unit_test(slips_that_would_change_a_value_are_refused),
        cmocka_unit_test(an_empty_file_gives_the_defaults),
        cmocka_unit_test(lists_take_both_forms),
        cmocka_unit_test(the_environment_beats_the_file),
        cmocka_unit_test(mistakes_are_named_with_their_line),
        cmocka_unit_test(a_mistyped_secret_is_not_quoted),
        cmocka_unit_test(alias_bombs_and_loops_are_refused),
        cmocka_unit_test(huge_deep_and_unreadable_files_are_refused),
        cmocka_unit_test(a_damaged_file_loads_or_gives_one_line),
    };
    return cmocka_run_group_tests(tests, create_file, nullptr);
}

#include <signal.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "config/names.h"
#include "tests/unit/config/load.h"

static int enter_usr(void **)
{
    return chdir("/usr");
}

static void defaults_are_the_documented_ones(void **)
{
    struct config *config = load(nullptr, nullptr);

    assert_null(config->service);
    assert_int_equal(config->window_ns, 15 * NS_PER_SECOND);
    assert_int_equal(config->cpu.rate, 100);
    assert_int_equal(config->cpu.signal, SIGSTKFLT);
    assert_int_equal(config->heap.interval, 512 << 10);
    assert_int_equal(config->stack.depth, 256);
    assert_int_equal(config->stack.unwinder, CONFIG_UNWINDER_NATIVE);
    assert_string_equal(config->output.dir, "/usr/profiles");
    assert_int_equal(config->output.compression, CONFIG_COMPRESSION_GZIP);
    assert_int_equal(config->output.max_size, 1 << 30);
    assert_int_equal(config->agent.max_clients, 4096);
    assert_string_equal(config->children.items[0], "*");
    assert_settings(config, "");
}

static void each_spelling_and_each_field_belongs_to_one_setting(void **)
{
    for (const struct setting *setting = settings; setting < settings + setting_count; setting++) {
        for (enum config_source source = CONFIG_FROM_FILE; source <= CONFIG_FROM_FLAG; source++) {
            struct text *name = TEXT_BUFFER(NAME_SIZE);
            name_spell(setting, source, name);
            assert_ptr_equal(name_find(name->data, name->length, source), setting);
        }
        for (const struct setting *other = settings; other < setting; other++)
            assert_int_not_equal(other->offset, setting->offset);
    }
}

static void flags_beat_the_environment_and_empty_values_count_as_unset(void **)
{
    struct config *config = load(
        WORDS("PROFCAST_CPU_RATE=7", "PROFCAST_WINDOW=1m",
              "PROFCAST_SERVICE=", "PROFCAST_LABELS=a=1", "PROFCAST_WINDOW=2m", "PROFCAST_TYPO="),
        WORDS("--cpu-rate", "off", "--window=", "--labels=b=2", "--labels", "c=3\\,4"));

    assert_int_equal(config_source(config, "cpu.rate"), CONFIG_FROM_FLAG);
    assert_int_equal(config_source(config, "window"), CONFIG_FROM_ENVIRONMENT);
    assert_int_equal(config_source(config, "service"), CONFIG_FROM_DEFAULT);
    assert_string_equal(config->labels.pairs[1].value, "3,4");
    assert_settings(config, "labels=b=2,c=3\\,4;window=1m;cpu.rate=0;");
}

static void a_server_turns_the_default_folder_off(void **)
{
    struct config *config = load(nullptr, WORDS("--parca-url=http://localhost:7070"));

    assert_null(config->output.dir);
    config_destroy(config);
}

static void relative_paths_become_absolute(void **)
{
    assert_settings(load(nullptr, WORDS("--output-dir=.", "--agent-socket=./run/a.sock")),
                    "output.dir=/usr;agent.socket=/usr/run/a.sock;");
    assert_contains(refusal(nullptr, WORDS("--output-dir=~/x")), "only a shell expands");
}

static void limits_hold_at_both_ends(void **)
{
    static char *const accepted[] = {"--cpu-rate=10000", "--stack-depth=8", "--stack-depth=1024",
                                     "--window=100ms",   "--window=1h",     "--heap-interval=1"};
    static char *const refused[] = {"--cpu-rate=10001", "--stack-depth=7", "--stack-depth=1025",
                                    "--window=99ms",    "--window=1h1ns",  "--window=off"};
    for (size_t index = 0; index < ARRAY_LENGTH(accepted); index++) {
        config_destroy(load(nullptr, WORDS(accepted[index])));
        assert_contains(refusal(nullptr, WORDS(refused[index])), "is not allowed; expected");
    }
}

static void a_bad_value_names_its_place_and_what_is_allowed(void **)
{
    assert_string_equal(
        refusal(WORDS("PROFCAST_STACK_DEPTH=deep"), WORDS("--stack-depth=9")),
        "PROFCAST_STACK_DEPTH: \"deep\" is not allowed; expected a whole number from 8 to 1024");
    assert_string_equal(refusal(nullptr, WORDS("--output-compression", "--window=1s")),
                        "--output-compression: the value is missing; expected gzip or zstd");
    assert_contains(refusal(nullptr, WORDS("--service=a\nb")), "\"a?b\" holds a line break");
}

static void an_unknown_name_suggests_the_nearest(void **)
{
    assert_string_equal(refusal(nullptr, WORDS("--heap-intervall=1")),
                        "\"--heap-intervall\" is not a setting; did you mean --heap-interval?");
    assert_contains(refusal(nullptr, WORDS("--rate=1")), "did you mean --cpu-rate?");
    assert_contains(refusal(WORDS("PROFCAST_SERVICE_NAME=a"), nullptr), "mean PROFCAST_SERVICE?");
    assert_contains(refusal(WORDS("PROFCAST_ZZZZ=1"), nullptr), "--help");
    assert_contains(refusal(nullptr, WORDS("-")), "is not a setting");
}

static void variables_from_container_links_are_ignored(void **)
{
    assert_settings(
        load(WORDS((CONFIG_TREE_VARIABLE "=x"), "PROFCAST_SERVICE_HOST=10.0.0.1",
                   "PROFCAST_SERVICE_PORT_HTTP=80", "PROFCAST_PORT=tcp://10.0.0.1:80",
                   "PROFCAST_PORT_80_TCP_ADDR=10.0.0.1", "PROFCAST_AGENT_SERVICE_HOST=10.0.0.1",
                   "PROFCAST_AGENT_PORT=tcp://10.0.0.1:80", "PROFCAST_AGENT_PORT_80_TCP_PORT=80",
                   "PROFCAST_NAME=/web/profcast", "PROFCAST_ENV_HOME=/root"),
             nullptr),
        "");
    assert_contains(refusal(WORDS("PROFCAST_PYROSCOPE_PORT=4040"), nullptr), "is not a setting");
}

static void only_signals_that_can_work_are_accepted(void **)
{
    static char *const refused[] = {"KILL", "SIGSTOP", "SEGV",     "BUS",      "ILL", "FPE",
                                    "ABRT", "CHLD",    "TERM",     "9",        "0",   "32",
                                    "33",   "65",      "RTMIN+40", "RTMAX-31", "SIG"};
    assert_settings(load(nullptr, WORDS("--cpu-signal=prof")), "cpu.signal=SIGPROF;");
    assert_settings(load(nullptr, WORDS("--cpu-signal=12")), "cpu.signal=SIGUSR2;");
    assert_settings(load(nullptr, WORDS("--cpu-signal=SIGRTMIN+4")), "cpu.signal=38;");
    for (size_t index = 0; index < ARRAY_LENGTH(refused); index++)
        assert_contains(refusal(nullptr, WORDS("--cpu-signal", refused[index])), "is not allowed");
}

static void labels_that_a_server_would_refuse_are_refused(void **)
{
    static char *const refused[] = {
        "1a=x",
        "__a=x",
        "a-b=x",
        "service_name=x",
        "=x",
        "a",
        "a=1,a=2",
        "a=1,b=1,c=1,d=1,e=1,f=1,g=1,h=1,i=1,j=1,k=1,l=1,m=1,n=1,o=1,p=1,q=1,r=1,s=1,t=1,u=1"};
    for (size_t index = 0; index < ARRAY_LENGTH(refused); index++)
        assert_contains(refusal(nullptr, WORDS("--labels", refused[index])), "up to 20 pairs");

    char long_value[CONFIG_MAX_LABEL_VALUE + 4] = "a=";
    memset(long_value + 2, 'x', CONFIG_MAX_LABEL_VALUE + 1);
    assert_contains(refusal(nullptr, WORDS("--labels", long_value)), "is too long");
}

static void urls_must_be_http_with_a_host(void **)
{
    static char *const accepted[] = {"http://a", "HTTPS://a:443/b/", "http://[::1]:1",
                                     "http://u:p@a"};
    static char *const refused[] = {"a:4040",         "file:///a",  "http://",     "http://a:",
                                    "http://a:65536", "http://a b", "http://[::1", "http://a/?b"};
    for (size_t index = 0; index < ARRAY_LENGTH(accepted); index++)
        config_destroy(load(nullptr, WORDS("--parca-url", accepted[index])));
    for (size_t index = 0; index < ARRAY_LENGTH(refused); index++)
        assert_contains(refusal(nullptr, WORDS("--parca-url", refused[index])), "http(s)://HOST");
}

static void no_refusal_quotes_a_secret(void **)
{
    static char *const flags[] = {
        "--parca-token=hunter2",         "--parca-tokn=hunter2",
        "--parca-token:hunter2",         "--parca-headers=A=hunter2",
        "--parca-url=ftp://u:hunter2@a", "--parca-url=http://u:1/hunter2@a"};
    static char *const variables[] = {
        "PROFCAST_PARCA_TOKEN=hunter2\r\nX: y",   "PROFCAST_PARCA_TOKN=hunter2",
        "PROFCAST_PARCA_HEADERS=A: hunter2",      "PROFCAST_PARCA_HEADERS=A: hunter2==x",
        "PROFCAST_PARCA_HEADERS=A=hunter2\nB: c", "PROFCAST_PARCA_PASSWORD=hunter2"};
    for (size_t index = 0; index < ARRAY_LENGTH(flags); index++)
        assert_null(strstr(refusal(nullptr, WORDS(flags[index])), "hunter2"));
    for (size_t index = 0; index < ARRAY_LENGTH(variables); index++)
        assert_null(strstr(refusal(WORDS(variables[index]), nullptr), "hunter2"));
}

static void the_walk_hides_secrets(void **)
{
    struct config *config =
        load(WORDS("PROFCAST_PARCA_URL=https://u:hunter2@a/b", "PROFCAST_PARCA_TOKEN=hunter2\n",
                   "PROFCAST_PARCA_HEADERS=X-Key=hunter2"),
             nullptr);

    assert_string_equal(config->parca.token, "hunter2");
    assert_settings(config, "parca.url=https://(hidden)@a/b;parca.token=(hidden);"
                            "parca.headers=X-Key=(hidden);");
}

static void conflicting_credentials_are_refused(void **)
{
    assert_contains(refusal(WORDS("PROFCAST_PARCA_TOKEN=a"), WORDS("--parca-token-file=b")),
                    "parca: set either token or token_file");
    assert_contains(refusal(nullptr, WORDS("--pyroscope-username=a", "--pyroscope-token-file=b")),
                    "pyroscope: set either a username");
}

static void a_switch_takes_the_usual_words(void **)
{
    static char *const on[] = {"on", "true", "yes", "1", "True", "YES"};
    static char *const off[] = {"off", "false", "no", "0", "False", "NO"};
    for (size_t index = 0; index < ARRAY_LENGTH(on); index++) {
        assert_settings(load(nullptr, WORDS("--crash-stack", on[index])), "crash.stack=on;");
        assert_settings(load(nullptr, WORDS("--crash-stack", off[index])), "crash.stack=off;");
    }
    assert_contains(refusal(nullptr, WORDS("--crash-stack=2")), "expected on or off");
}

static void a_duty_length_must_fit_in_a_period(void **)
{
    assert_contains(refusal(nullptr, WORDS("--duty-length=1s")), "duty.length needs duty.period");
    assert_string_equal(refusal(WORDS("PROFCAST_DUTY_PERIOD=1m"), WORDS("--duty-length=61s")),
                        "duty.length (1m1s) is longer than duty.period (1m)");
    assert_string_equal(refusal(nullptr, WORDS("--duty-period=10s")),
                        "duty.length (15s by default) is longer than duty.period (10s)");
    assert_settings(load(nullptr, WORDS("--duty-period=1s", "--duty-length=1s")),
                    "duty.period=1s;duty.length=1s;");
    assert_settings(load(WORDS("PROFCAST_DUTY_LENGTH=1s"), WORDS("--duty-period=off")),
                    "duty.period=0;duty.length=1s;");
}

static void flags_give_the_same_settings_as_variables(void **)
{
    const char *expected = "labels=a=x\\,y\\\\;window=1m30s500ms;children=!*;"
                           "output.dir=/usr/out;upload.labels=none;";

    assert_settings(load(nullptr, WORDS("--labels=a=x\\,y\\\\", "--window=90.5s", "--children=none",
                                        "--output-dir=out", "--upload-labels=none")),
                    expected);
    assert_settings(load(WORDS("PROFCAST_LABELS=a=x\\,y\\\\", "PROFCAST_WINDOW=1m30s500ms",
                               "PROFCAST_CHILDREN=!*", "PROFCAST_OUTPUT_DIR=/usr/out",
                               "PROFCAST_UPLOAD_LABELS=none"),
                         nullptr),
                    expected);
}

static void a_file_without_a_reader_is_not_supported(void **)
{
    struct config *config;
    struct config_error error;
    struct config_input input = {.environment = WORDS("PROFCAST_CONFIG=a.yaml")};

    assert_int_equal(config_load(&input, &config, &error), -ENOTSUP);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(defaults_are_the_documented_ones),
        cmocka_unit_test(each_spelling_and_each_field_belongs_to_one_setting),
        cmocka_unit_test(flags_beat_the_environment_and_empty_values_count_as_unset),
        cmocka_unit_test(a_server_turns_the_default_folder_off),
        cmocka_unit_test(relative_paths_become_absolute),
        cmocka_unit_test(limits_hold_at_both_ends),
        cmocka_unit_test(a_bad_value_names_its_place_and_what_is_allowed),
        cmocka_unit_test(an_unknown_name_suggests_the_nearest),
        cmocka_unit_test(variables_from_container_links_are_ignored),
        cmocka_unit_test(only_signals_that_can_work_are_accepted),
        cmocka_unit_test(labels_that_a_server_would_refuse_are_refused),
        cmocka_unit_test(urls_must_be_http_with_a_host),
        cmocka_unit_test(no_refusal_quotes_a_secret),
        cmocka_unit_test(the_walk_hides_secrets),
        cmocka_unit_test(conflicting_credentials_are_refused),
        cmocka_unit_test(a_switch_takes_the_usual_words),
        cmocka_unit_test(a_duty_length_must_fit_in_a_period),
        cmocka_unit_test(flags_give_the_same_settings_as_variables),
        cmocka_unit_test(a_file_without_a_reader_is_not_supported),
    };
    return cmocka_run_group_tests(tests, enter_usr, nullptr);
}

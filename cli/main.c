/* main.c: the profcast command, which hands over to a verb. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/log.h"
#include "cli/verbs.h"
#include "collector/launch.h"

static const struct verb {
    const char *name;
    int (*main)(int argc, char **argv);
    const char *summary; /* NULL for one that people do not run. */
} verbs[] = {
    {"run", run_main, "Profile a command and everything that it starts"},
    {"agent", agent_main, "Be the sidecar that preloaded programs register with"},
    {"check", check_main, "Show the settings in effect, and try each destination"},
    {"flame", flame_main, "Draw profiles as a flame graph, in one HTML file"},
    {"top", top_main, "Print the top functions, what changed, or the stacks that leak"},
    {"merge", merge_main, "Make one profile of many, and add names from debug files"},
    {"ctl", ctl_main, "Pause, resume, adjust or dump the sampling of a running process"},
    {"complete", complete_main, nullptr},
    {"manual", manual_main, nullptr},
    {LAUNCH_VERB, tree_agent_main, nullptr},
};

struct config *verbs_load_config(char *const *flags, size_t flag_count)
{
    struct config *config;
    struct config_error error;
    if (!config_load(&(struct config_input){environ, flags, flag_count, config_read_yaml}, &config,
                     &error))
        return config;
    log_message("%s", error.message);
    return nullptr;
}

bool verbs_asks_for_help(const char *argument)
{
    return !strcmp(argument, "--help") || !strcmp(argument, "-h");
}

bool verbs_print_help(char *const *flags, size_t flag_count, const char *usage)
{
    for (size_t index = 0; index < flag_count; index++) {
        if (verbs_asks_for_help(flags[index])) {
            printf("%s\n\n", usage);
            config_print_help();
            return true;
        }
    }
    return false;
}

static void print_usage(FILE *stream)
{
    (void)fputs("Usage: profcast VERB [FLAGS]\n\nA continuous CPU and heap profiler.\n\n", stream);
    for (size_t index = 0; index < ARRAY_LENGTH(verbs); index++) {
        if (verbs[index].summary)
            (void)fprintf(stream, "  %-8s%s\n", verbs[index].name, verbs[index].summary);
    }
    (void)fputs("\nEach verb takes --help. To begin: profcast run -- COMMAND\n", stream);
}

/* A closed standard descriptor must not be taken by a file of ours. A command that is run finds it
 * closed again. */
static void occupy_standard_descriptors(void)
{
    int filler;
    do
        filler = open("/dev/null", O_RDWR | O_CLOEXEC);
    while (filler >= 0 && filler <= STDERR_FILENO);
    if (filler >= 0)
        close(filler);
}

int verbs_dispatch(int argc, char **argv)
{
    if (argc < 2) {
        print_usage(stderr);
        return EXIT_USAGE;
    }
    if (verbs_asks_for_help(argv[1]) || !strcmp(argv[1], "help")) {
        print_usage(stdout);
        return 0;
    }
    if (!strcmp(argv[1], "--version")) {
        puts("profcast " PROFCAST_VERSION);
        return 0;
    }
    for (size_t index = 0; index < ARRAY_LENGTH(verbs); index++) {
        if (!strcmp(argv[1], verbs[index].name))
            return verbs[index].main(argc - 1, argv + 1);
    }
    log_message("unknown verb \"%s\"; `profcast --help` lists them", argv[1]);
    return EXIT_USAGE;
}

int main(int argc, char **argv)
{
    occupy_standard_descriptors();
    return verbs_dispatch(argc, argv);
}

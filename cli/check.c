/* profcast check: shows the settings in effect, then tries each destination. */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/files.h"
#include "base/random.h"
#include "cli/verbs.h"
#include "exporter/listener.h"
#include "exporter/server_sink.h"

static const char usage[] =
    "Usage: profcast check [FLAGS]\n"
    "\n"
    "Prints each setting that is in effect and where it comes from. Then tries each destination,\n"
    "storing nothing, and explains what fails. The status is 1 if one does.";

static void print_setting(void *, const char *key, const char *value, enum config_source source)
{
    static const char *const sources[] = {[CONFIG_FROM_DEFAULT] = "default",
                                          [CONFIG_FROM_FILE] = "file",
                                          [CONFIG_FROM_ENVIRONMENT] = "environment",
                                          [CONFIG_FROM_FLAG] = "flag"};
    if (*value)
        printf("  %-24s %-12s %s\n", key, sources[source], value);
}

/* Returns whether the destination works. */
static bool print_result(const char *what, const char *place, struct outcome outcome)
{
    bool works = outcome.verdict == VERDICT_DELIVERED;
    printf("  %-7s %s%s\n", works ? "ok" : "FAILED", what, place);
    /* A server's words must not drive the terminal. */
    for (char *next = outcome.reason; *next; next++)
        *next = (char)(text_is_control(*next) ? '?' : *next);
    if (!works)
        printf("          %s\n", outcome.reason);
    if (!works && outcome.advice)
        printf("          %s\n", outcome.advice);
    fflush(stdout); /* The next one may take until upload.timeout. */
    return works;
}

/* Writes a file in the folder, or in the nearest parent that exists, and leaves nothing behind. */
static bool check_folder(const char *what, const char *folder)
{
    struct text *name = TEXT_BUFFER(64), *parent = TEXT_BUFFER(PATH_MAX);
    text_add(name, "profcast-check-%016" PRIx64, random_seed());
    text_add(parent, "%s", folder);
    int err;
    char *slash;
    while ((err = file_write(parent->data, name->data, (struct bytes){(uint8_t *)"\n", 1}, 0600)) ==
               -ENOENT &&
           (slash = strrchr(parent->data, '/')))
        *slash = '\0';
    if (!err)
        err = file_remove(parent->data, name->data);
    return print_result(what, folder,
                        outcome_of_error(err ? VERDICT_REFUSED : VERDICT_DELIVERED, err));
}

static bool check_listen(const char *address)
{
    struct outcome outcome = {.verdict = VERDICT_DELIVERED};
    struct text detail = outcome_reason(&outcome);
    int descriptor = listener_open(address, &detail);
    if (descriptor >= 0)
        close(descriptor);
    else
        outcome.verdict = VERDICT_REFUSED;
    if (descriptor == -EADDRINUSE)
        outcome.advice = "another program has that port, which may be a running profcast";
    return print_result("listening on ", descriptor < 0 ? address : detail.data, outcome);
}

static bool check_servers(const struct config *config)
{
    struct sink *sinks[SERVER_SINK_MAX];
    int count = server_sinks_create(config, sinks);
    if (count < 0)
        return print_result("the servers", "", outcome_of_error(VERDICT_REFUSED, count));
    bool all_work = true;
    for (int index = 0; index < count; index++) {
        all_work &= print_result("", sinks[index]->place, server_sink_probe(sinks[index]));
        sinks[index]->destroy(sinks[index]);
    }
    if (count && config->spool.max_size)
        all_work &= check_folder("the spool in ", config->spool.dir);
    return all_work;
}

int check_main(int argc, char **argv)
{
    if (verbs_print_help(argv + 1, (size_t)argc - 1, usage))
        return 0;
    struct config *config = verbs_load_config(argv + 1, (size_t)argc - 1);
    if (!config)
        return EXIT_USAGE;
    signal(SIGPIPE, SIG_IGN);

    puts("Settings");
    bool all_work = !config_walk(config, print_setting, nullptr);
    puts("\nDestinations");
    if (config->output.dir)
        all_work &= check_folder("files in ", config->output.dir);
    if (config->listen)
        all_work &= check_listen(config->listen);
    all_work &= check_servers(config);
    config_destroy(config);
    return !all_work;
}

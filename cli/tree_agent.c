/* tree_agent.c: the agent that the library starts for a process that has none.
 *
 * Its arguments are that process's pid and program name, then flags. It writes the tree's text as
 * one line to stdout, or nothing after a failure. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "cli/serve.h"
#include "cli/verbs.h"
#include "engine/intake.h"

static bool reply(int descriptor, const struct config *config, const struct tree *tree,
                  const char *program)
{
    char *text = tree_format(config, tree, program);
    bool is_written = text && dprintf(descriptor, "%s\n", text) > 0;
    free(text);
    close(descriptor);
    return is_written;
}

static int serve(const struct config *config, pid_t first, const char *program)
{
    struct tree tree = {.home = TREE_HOME_DETACHED, .first_pid = (uint64_t)first};
    int answer = dup(STDOUT_FILENO);
    serve_detach(answer, -1);
    if (config->agent.socket)
        return reply(answer, config, &tree, program) ? EXIT_SUCCESS : EXIT_FAILURE;

    char socket[INTAKE_NAME_SIZE];
    int signals;
    int listener = intake_listen_for_tree(&tree, socket);
    struct engine_options options = {config, TREE_HOME_DETACHED, listener, tree.token};
    struct engine *engine = listener < 0 ? nullptr : serve_begin(&options, &signals);
    if (!engine || !reply(answer, config, &tree, program)) {
        engine_destroy(engine);
        return EXIT_FAILURE;
    }
    serve_tree(engine, signals, first, -1);
    return EXIT_SUCCESS;
}

int tree_agent_main(int argc, char **argv)
{
    pid_t first = argc < 3 ? 0 : (pid_t)strtol(argv[1], nullptr, 10);
    if (first <= 0) {
        log_message("%s is run by libprofcast.so; see `profcast --help`", argv[0]);
        return EXIT_USAGE;
    }
    struct config *config = verbs_load_config(argv + 3, (size_t)argc - 3);
    int status = config ? serve(config, first, argv[2]) : EXIT_USAGE;
    config_destroy(config);
    return status;
}

/* launch.h: starts a detached agent for this process and its descendants. */
#pragma once

#include <stddef.h>

#include "base/installation.h"

#define LAUNCH_VERB "tree-agent"

struct launch {
    char *const *environment;
    char *const *flags;
    size_t flag_count;
    const char *directory; /* Where relative paths start; NULL for the working directory. */
};

/* Runs the library's own `profcast`, unseen by the host's wait calls, and gives the tree's
 * text, which the caller frees. Gives NULL after the cause has been logged.
 * Context: ordinary thread. */
char *launch_agent(const struct launch *launch);

/* The path of a file that was installed with the library, which the caller frees, or NULL. */
char *launch_companion(enum installation_folder folder, const char *name);

/* The default service: the name of the file that was run, which for a script is the script's. */
const char *launch_program_name(void);

/* The library's own path, as the loader was given it. */
const char *launch_library_path(void);

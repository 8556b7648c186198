/* tree.h: what every collector of one process tree needs to know, as one line of text.
 *
 * The text travels in the variable CONFIG_TREE_VARIABLE. Fields are separated by ';' and the items
 * of a list by ','; these two, '%' and control characters are written as %XX. */
#pragma once

#include <stdint.h>

#include "collector/protocol/control.h"
#include "config/config.h"

/* The variable's value after a failure that has been reported, so that children stay quiet. */
#define TREE_DISABLED "off"

enum {
    TREE_MAX_TEXT = 128 * 1024,
    TREE_MAX_PATTERNS = 64
};

enum tree_home {
    TREE_HOME_RUN,
    TREE_HOME_DETACHED, /* The first process waits at its exit for its profiles. */
    TREE_HOME_SIDECAR,
    TREE_HOME_EMBEDDED,
};

struct tree {
    uint64_t home;      /* enum tree_home */
    uint64_t token;     /* Proves membership of the tree to its engine. */
    uint64_t agent_uid; /* Proves the engine to its collectors. */
    uint64_t first_pid;
    uint64_t cpu_rate, cpu_signal, heap_interval, stack_depth, unwinder;
    uint64_t pinned;
    uint64_t wall_rate, contention_interval_ns, wants_timeline, wants_crash_stack;
    struct duty duty;
    const char *socket;
    const char *series; /* A list, still escaped: the service, then each label's key and value. */
    struct config_list children, wall_threads;
    char *patterns[TREE_MAX_PATTERNS];
};

/* Writes the text for `config`, taking the first four numbers and the socket from `engine`, unless
 * `config` names a sidecar. `program` is the default service. The caller frees the result, which is
 * NULL without memory. Context: ordinary thread. */
char *tree_format(const struct config *config, const struct tree *engine, const char *program);

/* Splits `text` in place; `tree` points into it. Returns whether it was sound.
 * Context: signal-safe. */
bool tree_parse(char *text, struct tree *tree);

/* Unescapes the list's next item in place and moves on; NULL at the end. Context: signal-safe. */
char *tree_next_item(char **list);

/* Whether a name fits one of the patterns and none that starts with '!'. Context: ordinary thread.
 */
bool tree_patterns_match(const struct config_list *patterns, const char *name);

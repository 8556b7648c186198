/* preload.c: starts sampling before main in a program that has the library preloaded. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>

#include "base/log.h"
#include "collector/hooks/native_calls.h"
#include "collector/launch.h"
#include "collector/libc/optional.h"
#include "collector/lifecycle.h"
#include "collector/link.h"
#include "collector/locals.h"
#include "collector/next.h"
#include "collector/preload.h"
#include "collector/sparse.h"
#include "collector/storage.h"
#include "collector/unwind/modules.h"

/* Not PROFCAST_TREE=off, because a descendant may have a libc that can be profiled. */
#define LIBC_REPORTED_VARIABLE "_PROFCAST_LIBC_REPORTED"
#define ACCESS_REPORTED_VARIABLE "_PROFCAST_ACCESS_REPORTED"

static struct tree tree;
static bool is_started;

const struct tree *preload_tree(void)
{
    return is_started ? &tree : nullptr;
}

/* Not getenv or setenv: shells define their own, which do not work before main. */
static char *find_variable(const char *name)
{
    size_t length = strlen(name);
    for (char **item = environ; *item; item++) {
        if (!strncmp(*item, name, length) && (*item)[length] == '=')
            return *item + length + 1;
    }
    return nullptr;
}

static void publish(const char *name, const char *text)
{
    size_t count = 0;
    while (environ[count])
        count++;
    /* Two more zeros, for programs that look for the auxiliary vector behind the environment. */
    char **items = calloc(count + 4, sizeof *items);
    if (!items || asprintf(&items[count], "%s=%s", name, text) < 0) {
        free(items);
        return;
    }
    memcpy(items, environ, count * sizeof *items);
    environ = items;
}

static bool is_preloaded(void)
{
    const char *list = find_variable("LD_PRELOAD");
    return list && !getauxval(AT_SECURE) &&
           (strstr(list, "libprofcast") || strstr(list, basename(launch_library_path())));
}

int preload_find_sidecar(const struct config_input *input, char **text)
{
    struct config *config;
    struct config_error error;
    *text = nullptr;
    int err = config_load(input, &config, &error);
    if (err == -ENOTSUP)
        return 0;
    if (err) {
        log_message("%s", error.message);
        return err;
    }
    struct tree first = {.first_pid = (uint64_t)getpid()};
    if (config->agent.socket && !(*text = tree_format(config, &first, launch_program_name())))
        err = -ENOMEM;
    config_destroy(config);
    return err;
}

/* The first process of a tree reads the settings, so that its descendants need not. */
static bool found_tree(void)
{
    char *text;
    if (!preload_find_sidecar(&(struct config_input){.environment = environ}, &text) && !text)
        text = launch_agent(&(struct launch){.environment = environ});
    char *parsed = text ? strdup(text) : nullptr;
    bool is_sound = parsed && tree_parse(parsed, &tree);
    if (!is_sound) {
        log_message("%s runs without profiling", program_invocation_short_name);
        publish(CONFIG_TREE_VARIABLE, TREE_DISABLED);
        free(parsed);
    } else if (tree.home != TREE_HOME_SIDECAR || strcmp(tree.children.items[0], "*") != 0 ||
               tree.children.count > 1) {
        /* Otherwise each program that a sidecar's client starts can name its own service. */
        publish(CONFIG_TREE_VARIABLE, text);
    }
    free(text);
    return is_sound; // NOLINT(clang-analyzer-unix.Malloc): `tree` points into `parsed` for good
}

static bool joined_tree(const char *variable)
{
    /* A copy, because servers overwrite their environment; not from malloc, which a program that
     * never allocates would pay to set up. */
    SPARSE static char text[TREE_MAX_TEXT];
    if (!strcmp(variable, TREE_DISABLED))
        return false;
    if (!memccpy(text, variable, '\0', sizeof text) || !tree_parse(text, &tree)) {
        log_message(CONFIG_TREE_VARIABLE " is damaged or from another version of profcast; %s runs "
                                         "without profiling",
                    program_invocation_short_name);
        return false;
    }
    return tree.first_pid == (uint64_t)getpid() || lifecycle_wants_child(&tree);
}

void preload_report_libc(void)
{
    static bool is_reported;
    const char *version = optional_glibc_version();
    if (!is_reported)
        log_message(
            "%s runs without profiling: its C library (%s%s) is unsupported; profcast needs "
            "glibc 2.35 or later",
            program_invocation_short_name, version ? "glibc " : "not glibc",
            version ? version : "");
    is_reported = true;
}

static void decline_libc(const char *variable)
{
    if ((variable && !strcmp(variable, TREE_DISABLED)) || find_variable(LIBC_REPORTED_VARIABLE))
        return;
    preload_report_libc();
    publish(LIBC_REPORTED_VARIABLE, "1");
}

/* A sidecar that has yet to start is no fault, but one that shuts this user out cannot say so. */
static void report_if_shut_out(void)
{
    if (tree.home != TREE_HOME_SIDECAR || link_is_alive() || !access(tree.socket, W_OK) ||
        errno != EACCES || find_variable(ACCESS_REPORTED_VARIABLE))
        return;
    log_message("%s may not connect to %s, and is not profiled until it may; see the agent's "
                "setting agent.access",
                program_invocation_short_name, tree.socket);
    publish(ACCESS_REPORTED_VARIABLE, "1");
}

[[gnu::constructor]] static void start_if_preloaded(void)
{
    static bool has_run;
    /* Until libc's own constructor has run, there is no environment. */
    if (has_run || !environ)
        return;
    has_run = true;
    int saved_errno = errno;
    next_resolved();
    if (is_preloaded()) {
        const char *variable = find_variable(CONFIG_TREE_VARIABLE);
        if (!optional_all_exist())
            decline_libc(variable);
        else if (variable ? joined_tree(variable) : found_tree())
            is_started = !lifecycle_start(&tree, true);
        if (is_started)
            report_if_shut_out();
    }
    errno = saved_errno;
}

/* The start-up code of every shared library calls this hook of gprof's, if anyone defines it,
 * before the library's constructors. So sampling begins ahead of those constructors, and a module
 * from dlopen is noticed at once, on a thread that is opening files anyway, although dlopen is not
 * wrapped, which would change its search path. */
EXPORT void __gmon_start__(void);
void __gmon_start__(void)
{
    start_if_preloaded();
    if (!storage_header() || locals.is_ours)
        return;
    int saved_errno = errno;
    bool was_busy = locals_enter();
    modules_scan();
    native_calls_redirect();
    link_maintain();
    locals_leave(was_busy);
    errno = saved_errno;
}

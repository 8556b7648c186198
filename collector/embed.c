#include "collector/embed.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>

#include "base/log.h"
#include "collector/clash.h"
#include "collector/launch.h"
#include "collector/next.h"
#include "collector/preload.h"
#include "collector/protocol/embedded.h"
#include "collector/protocol/region.h"

static const struct embedded_engine *engine;
static _Atomic pid_t running_in;

/* Where the settings come from. Both lists end with NULL. */
struct sources {
    struct config_list flags, environment;
    char *directory;
};

/* A thread that forks reads these under the lock, and they change only under it. */
static pthread_mutex_t agent_lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static struct sources sources;
static bool has_tried_agent;
static const struct tree *agent_tree;

/* Takes `item`, which is NULL if it could not be made. */
static int append(struct config_list *list, char *item)
{
    char **items = item ? reallocarray(list->items, list->count + 2, sizeof *items) : nullptr;
    if (!items) {
        free(item);
        return -ENOMEM;
    }
    items[list->count++] = item;
    items[list->count] = nullptr;
    list->items = items;
    return 0;
}

static int add_flag(struct config_list *flags, const char *prefix, const char *value)
{
    char *setting;
    if (!value)
        return 0;
    if (asprintf(&setting, "%s%s", prefix, value) < 0)
        return -ENOMEM;
    int err = append(flags, config_flag_for(setting));
    free(setting);
    return err;
}

static int read_sources(const struct profcast_options *options, struct sources *out)
{
    out->directory = getcwd(nullptr, 0);
    int err = add_flag(&out->flags, "config=", options->config_file);
    err = err ? err : add_flag(&out->flags, "service=", options->service);
    for (const char *const *setting = options->settings; !err && setting && *setting; setting++)
        err = add_flag(&out->flags, "", *setting);
    /* The user of a set-user-ID program must not choose where it writes. */
    for (char **item = environ; !err && item && *item && !getauxval(AT_SECURE); item++)
        err = append(&out->environment, strdup(*item));
    return err;
}

static bool lists_match(const struct config_list *first, const struct config_list *second)
{
    bool matches = first->count == second->count;
    for (size_t index = 0; matches && index < first->count; index++)
        matches = !strcmp(first->items[index], second->items[index]);
    return matches;
}

/* An agent lasts as long as this process, so starts with the same settings share one. */
static int remember_sources(const struct profcast_options *options)
{
    struct sources fresh = {};
    int err = read_sources(options, &fresh);
    bool is_same = fresh.directory && sources.directory &&
                   !strcmp(fresh.directory, sources.directory) &&
                   lists_match(&fresh.flags, &sources.flags) &&
                   lists_match(&fresh.environment, &sources.environment);
    if (!err && !(err = -pthread_mutex_lock(&agent_lock))) {
        struct sources old = sources;
        sources = fresh;
        fresh = old;
        has_tried_agent = is_same && agent_tree;
        pthread_mutex_unlock(&agent_lock);
    }
    config_list_clear(&fresh.flags);
    config_list_clear(&fresh.environment);
    free(fresh.directory);
    return err;
}

static int load_engine(void)
{
    char *path = launch_companion(INSTALLATION_PRELOADS, EMBEDDED_ENGINE_FILE);
    void *module = dlopen(path ? path : EMBEDDED_ENGINE_FILE, RTLD_NOW | RTLD_LOCAL);
    free(path);
    const struct embedded_engine *found = module ? dlsym(module, EMBEDDED_ENGINE_SYMBOL) : nullptr;
    if (!found || found->version != REGION_VERSION) {
        log_message("cannot load the engine: %s", found ? "it is of another version" : dlerror());
        return -ELIBACC;
    }
    engine = found;
    return 0;
}

/* Takes `text`. The result is one block. */
static struct tree *parse(char *text)
{
    struct tree *tree = text ? malloc(sizeof *tree + strlen(text) + 1) : nullptr;
    if (tree && !tree_parse(memcpy(tree + 1, text, strlen(text) + 1), tree)) {
        free(tree);
        tree = nullptr;
    }
    free(text);
    return tree;
}

static int adopt(char *text, const struct tree **tree)
{
    static struct tree *latest, *previous;
    struct tree *parsed = parse(text);
    if (!parsed)
        return -ENOMEM;
    struct tree *oldest = previous;
    previous = latest;
    *tree = latest = parsed;
    free(oldest);
    if (parsed->home == TREE_HOME_EMBEDDED)
        running_in = getpid();
    return 0;
}

int embed_start(const struct profcast_options *options, const struct tree **tree)
{
    char *text = nullptr;
    int err = remember_sources(options);
    struct config_input input = {sources.environment.items, sources.flags.items,
                                 sources.flags.count, nullptr};
    if (err || (err = preload_find_sidecar(&input, &text)))
        return err;
    if (!text && !engine && clash_exists()) {
        *tree = embed_agent_tree();
        return *tree ? 0 : -EINVAL;
    }
    if (!text && !engine)
        err = load_engine();
    if (!err && !text)
        err = engine->start(sources.environment.items, sources.flags.items, sources.flags.count,
                            launch_program_name(), &text);
    return err ? err : adopt(text, tree);
}

int embed_restart(const struct tree **tree)
{
    char *text;
    int err = engine->restart(launch_program_name(), &text);
    return err ? err : adopt(text, tree);
}

bool embed_is_running(void)
{
    return running_in && running_in == getpid();
}

void embed_stop(void)
{
    if (embed_is_running()) {
        running_in = 0;
        engine->stop();
    }
}

const struct tree *embed_agent_tree(void)
{
    if (pthread_mutex_lock(&agent_lock))
        return nullptr;
    if (!has_tried_agent) {
        has_tried_agent = true;
        struct launch launch = {sources.environment.items, sources.flags.items, sources.flags.count,
                                sources.directory};
        agent_tree = parse(launch_agent(&launch));
    }
    const struct tree *tree = agent_tree;
    pthread_mutex_unlock(&agent_lock);
    return tree;
}

void embed_in_child(void)
{
    /* Another thread may have been changing them, so they are abandoned. */
    agent_lock = (pthread_mutex_t)PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
    sources = (struct sources){};
    running_in = 0;
}

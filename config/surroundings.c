#include "config/surroundings.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "config/text.h"

#define NAMES(...) ((const char *const[]){__VA_ARGS__, nullptr})

/* The value of the first of `names` that has one, or NULL. */
static const char *find(char *const *environment, const char *const *names)
{
    for (; environment && *names; names++) {
        size_t length = strlen(*names);
        for (char *const *variable = environment; *variable; variable++) {
            if (!strncmp(*variable, *names, length) && (*variable)[length] == '=' &&
                (*variable)[length + 1])
                return *variable + length + 1;
        }
    }
    return nullptr;
}

static bool copy(char **field, const char *value)
{
    return !value || (*field = strdup(value));
}

/* A service's home is often missing or root's, and under sudo it can be another user's. */
static bool is_own_folder(const char *path)
{
    struct stat status;
    return path && !stat(path, &status) && status.st_uid == geteuid();
}

static bool choose_spool(struct config *config, char *const *environment)
{
    const char *state = find(environment, NAMES("XDG_STATE_HOME"));
    const char *home = find(environment, NAMES("HOME"));
    struct text *path = TEXT_BUFFER(PATH_MAX);
    if (state && *state == '/')
        text_add(path, "%s/profcast", state);
    else if (is_own_folder(home) && *home == '/')
        text_add(path, "%s/.local/state/profcast", home);
    else
        text_add(path, "/var/tmp/profcast-%u", geteuid());
    return copy(&config->spool.dir, path->data);
}

int surroundings_read(struct config *config, char *const *environment)
{
    if (!config->pyroscope.url && !config->parca.url)
        return 0;
    /* HTTP_PROXY is left out, because a client of a CGI program can set it. */
    bool copied =
        copy(&config->environment.http_proxy,
             find(environment, NAMES("http_proxy", "all_proxy", "ALL_PROXY"))) &&
        copy(&config->environment.https_proxy,
             find(environment, NAMES("https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"))) &&
        copy(&config->environment.no_proxy, find(environment, NAMES("no_proxy", "NO_PROXY"))) &&
        (config->spool.dir || choose_spool(config, environment));
    return copied ? 0 : -ENOMEM;
}

void surroundings_clear(struct config *config)
{
    free(config->environment.http_proxy);
    free(config->environment.https_proxy);
    free(config->environment.no_proxy);
}

#include "config/sources.h"

#include <string.h>

#include "config/assign.h"
#include "config/names.h"

static bool starts_with(const char *text, const char *start)
{
    return !strncmp(text, start, strlen(start));
}

static int refuse_unknown(const char *name, enum config_source source, struct config_error *error)
{
    struct text *message = TEXT_BUFFER(CONFIG_ERROR_SIZE);
    name_explain_unknown(name, source, message);
    return assign_fail(error, message);
}

static int refuse_secret_flag(const struct assignment *assignment)
{
    struct text *message = TEXT_BUFFER(CONFIG_ERROR_SIZE);
    text_add(message, "%s: a secret cannot be a flag, which other users can read; set ",
             assignment->place);
    name_spell(assignment->setting, CONFIG_FROM_ENVIRONMENT, message);
    text_add(message, ", or %s in the YAML file", assignment->setting->key);
    return assign_fail(assignment->error, message);
}

int sources_read_flags(struct config *config, char *const *flags, size_t count,
                       struct config_error *error)
{
    for (size_t index = 0; index < count; index++) {
        const char *flag = flags[index], *equals = strchrnul(flag, '=');
        const struct setting *setting = name_find(flag, (size_t)(equals - flag), CONFIG_FROM_FLAG);
        if (!setting)
            return refuse_unknown(flag, CONFIG_FROM_FLAG, error);

        struct text *place = TEXT_BUFFER(NAME_SIZE);
        name_spell(setting, CONFIG_FROM_FLAG, place);
        struct assignment assignment = {config, setting, CONFIG_FROM_FLAG, place->data, error};
        if (setting->is_secret)
            return refuse_secret_flag(&assignment);
        if (!*equals && (index + 1 == count || starts_with(flags[index + 1], "--")))
            return assign_refuse(&assignment, "the value is missing");
        int err = assign_text(&assignment, *equals ? equals + 1 : flags[++index]);
        if (err)
            return err;
    }
    return 0;
}

/* Whether Kubernetes or a Docker link made this variable for a service or container whose name is,
 * or starts with, "profcast". */
static bool is_link_variable(const char *variable, size_t name_length)
{
    static const char *const marks[] = {
        (NAME_PREFIX "PORT"), "_SERVICE_HOST=", "_SERVICE_PORT", "_PORT=tcp:", "_PORT=udp:",
        "_PORT=sctp:",        "_NAME=/",        "_ENV_",         nullptr,
    };
    for (const char *const *mark = marks; *mark; mark++) {
        const char *found = strstr(variable, *mark);
        if (found && found < variable + name_length)
            return true;
    }
    const char *port = strstr(variable, "_PORT_");
    return port && port < variable + name_length && strspn(port + strlen("_PORT_"), TEXT_DIGITS);
}

static int read_variable(struct config *config, const char *variable, struct config_error *error)
{
    const char *equals = strchr(variable, '=');
    if (!equals || !equals[1] || starts_with(variable, CONFIG_TREE_VARIABLE "="))
        return 0;
    size_t length = (size_t)(equals - variable);
    const struct setting *setting = name_find(variable, length, CONFIG_FROM_ENVIRONMENT);
    if (!setting)
        return is_link_variable(variable, length)
                   ? 0
                   : refuse_unknown(variable, CONFIG_FROM_ENVIRONMENT, error);
    /* Of two variables with one name the first counts, as for getenv(). */
    if (config->sources[setting - settings])
        return 0;

    struct text *place = TEXT_BUFFER(NAME_SIZE);
    name_spell(setting, CONFIG_FROM_ENVIRONMENT, place);
    struct assignment assignment = {config, setting, CONFIG_FROM_ENVIRONMENT, place->data, error};
    return assign_text(&assignment, equals + 1);
}

int sources_read_environment(struct config *config, char *const *environment,
                             struct config_error *error)
{
    int err = 0;
    for (; !err && environment && *environment; environment++) {
        if (starts_with(*environment, NAME_PREFIX))
            err = read_variable(config, *environment, error);
    }
    return err;
}

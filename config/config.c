#include "config/config.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "config/assign.h"
#include "config/names.h"
#include "config/sources.h"
#include "config/surroundings.h"

static const struct setting *find_key(const char *key)
{
    return name_find(key, strlen(key), CONFIG_FROM_FILE);
}

/* Moves in each setting that only `weaker` has, and leaves `weaker` empty. */
static void fill_gaps(struct config *config, struct config *weaker)
{
    static const size_t sizes[] = {
        [SHAPE_NUMBER] = sizeof(uint64_t),
        [SHAPE_TEXT] = sizeof(char *),
        [SHAPE_LIST] = sizeof(struct config_list),
        [SHAPE_MAP] = sizeof(struct config_map),
    };
    for (size_t index = 0; index < setting_count; index++) {
        const struct setting *setting = &settings[index];
        if (config->sources[index]) {
            assign_clear(weaker, setting);
            continue;
        }
        memcpy(setting_field(setting, config), setting_field(setting, weaker),
               sizes[setting->type->shape]);
        config->sources[index] = weaker->sources[index];
    }
    *weaker = (struct config){};
}

static int assign_default(struct config *config, const struct setting *setting, const char *value,
                          struct config_error *error)
{
    struct assignment assignment = {config, setting, CONFIG_FROM_DEFAULT, setting->key, error};
    return assign_text(&assignment, value);
}

static int apply_defaults(struct config *config, struct config_error *error)
{
    bool has_destination = false;
    for (size_t index = 0; index < setting_count; index++) {
        const struct setting *setting = &settings[index];
        int err = 0;
        if (config->sources[index])
            has_destination |= setting->is_destination;
        else if (setting->default_value)
            err = assign_default(config, setting, setting->default_value, error);
        if (err)
            return err;
    }
    return has_destination ? 0 : assign_default(config, find_key("output.dir"), "profiles", error);
}

static const char *server_conflict(const struct config_server *server)
{
    bool has_password = server->password || server->password_file;
    if (server->password && server->password_file)
        return "set either password or password_file, not both";
    if (server->token && server->token_file)
        return "set either token or token_file, not both";
    if ((server->username || has_password) && (server->token || server->token_file))
        return "set either a username and password or a token, not both";
    if (has_password && !server->username)
        return "a password needs a username";
    if (server->username && strchr(server->username, ':'))
        return "a username cannot hold a colon";
    if (server->key_file && !server->cert_file)
        return "key_file needs cert_file";
    return nullptr;
}

static int check_server(const char *name, const struct config_server *server,
                        struct config_error *error)
{
    const char *conflict = server_conflict(server);
    if (!conflict)
        return 0;
    struct text *message = TEXT_BUFFER(CONFIG_ERROR_SIZE);
    text_add(message, "%s: %s", name, conflict);
    return assign_fail(error, message);
}

/* Either mistake would leave sampling on all the time. A period of 0 that is written out is how a
 * stronger source turns off a weaker one's cycle. */
static int check_duty(const struct config *config, struct config_error *error)
{
    bool has_length = config_source(config, "duty.length") != CONFIG_FROM_DEFAULT;
    struct text *message = TEXT_BUFFER(CONFIG_ERROR_SIZE);
    if (has_length && config_source(config, "duty.period") == CONFIG_FROM_DEFAULT) {
        text_add(message, "duty.length needs duty.period, which says how often to sample");
        return assign_fail(error, message);
    }
    if (!config->duty.period_ns || config->duty.length_ns <= config->duty.period_ns)
        return 0;
    text_add(message, "duty.length (");
    quantity_format(QUANTITY_DURATION, config->duty.length_ns, message);
    text_add(message, "%s) is longer than duty.period (", has_length ? "" : " by default");
    quantity_format(QUANTITY_DURATION, config->duty.period_ns, message);
    text_add(message, ")");
    return assign_fail(error, message);
}

static int load(struct config *config, const struct config_input *input, struct config_error *error)
{
    int err = sources_read_flags(config, input->flags, input->flag_count, error);
    if (err)
        return err;

    struct config weaker = {};
    err = sources_read_environment(&weaker, input->environment, error);
    fill_gaps(config, &weaker);
    if (!err && config->file && !input->read_file) {
        *error = (struct config_error){"a YAML file is named, but none can be read here"};
        return -ENOTSUP;
    }
    if (!err && config->file) {
        err = input->read_file(&weaker, config->file, error);
        fill_gaps(config, &weaker);
    }

    if (!err)
        err = apply_defaults(config, error);
    if (!err && surroundings_read(config, input->environment))
        err = assign_out_of_memory(error);
    if (!err)
        err = check_server("pyroscope", &config->pyroscope, error);
    if (!err)
        err = check_server("parca", &config->parca, error);
    return err ? err : check_duty(config, error);
}

int config_load(const struct config_input *input, struct config **out, struct config_error *error)
{
    struct config *config = calloc(1, sizeof *config);
    if (!config)
        return assign_out_of_memory(error);
    int err = load(config, input, error);
    if (err) {
        config_destroy(config);
        return err;
    }
    *out = config;
    return 0;
}

void config_destroy(struct config *config)
{
    if (!config)
        return;
    for (size_t index = 0; index < setting_count; index++)
        assign_clear(config, &settings[index]);
    surroundings_clear(config);
    free(config);
}

enum config_source config_source(const struct config *config, const char *key)
{
    const struct setting *setting = find_key(key);
    return setting ? config->sources[setting - settings] : CONFIG_FROM_DEFAULT;
}

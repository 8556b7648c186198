/* load.h: short ways for tests to load settings and to look at the result. */
#pragma once

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "config/config.h"
#include "tests/unit/unit.h"

#define WORDS(...) ((char *[]){__VA_ARGS__, nullptr})

static inline struct config_input input_of(char **environment, char **flags)
{
    struct config_input input = {environment, flags, 0, config_read_yaml};
    while (flags && flags[input.flag_count])
        input.flag_count++;
    return input;
}

static inline struct config *load(char **environment, char **flags)
{
    struct config_input input = input_of(environment, flags);
    struct config *config = nullptr;
    struct config_error error;
    if (config_load(&input, &config, &error)) {
        fail_msg("%s", error.message);
        abort();
    }
    return config;
}

/* The message for input that must be refused; valid until the next call. */
static inline const char *refusal(char **environment, char **flags)
{
    static struct config_error error;
    struct config_input input = input_of(environment, flags);
    struct config *config = nullptr;
    assert_int_equal(config_load(&input, &config, &error), -EINVAL);
    return error.message;
}

static inline void assert_contains(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("\"%s\" is not in \"%s\"", part, text);
}

static inline void list_setting(void *stream, const char *key, const char *value,
                                enum config_source source)
{
    if (source != CONFIG_FROM_DEFAULT && strcmp(key, "config"))
        fprintf(stream, "%s=%s;", key, value);
}

/* Checks all that is not a default, written as "key=value;...", and destroys `config`. */
static inline void assert_settings(struct config *config, const char *expected)
{
    char listed[4096] = "";
    FILE *stream = fmemopen(listed, sizeof listed, "w");
    assert_int_equal(config_walk(config, list_setting, stream), 0);
    fclose(stream);
    config_destroy(config);
    assert_string_equal(listed, expected);
}

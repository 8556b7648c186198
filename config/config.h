/* config.h: the settings, and reading them from a file, the environment and flags.
 *
 * Everything here but config_read_yaml() needs only libc, so the collector can use it too.
 * Context: ordinary thread. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Holds a tree's resolved settings for its collectors. It is no setting itself. */
#define CONFIG_TREE_VARIABLE "PROFCAST_TREE"

enum {
    CONFIG_ERROR_SIZE = 1024,
    CONFIG_MAX_SETTINGS = 96,
    CONFIG_MAX_LABELS = 20,
    /* In bytes, without the NUL. */
    CONFIG_MAX_SERVICE = 128,
    CONFIG_MAX_LABEL_NAME = 64,
    CONFIG_MAX_LABEL_VALUE = 256,
};

struct config_pair {
    char *key;
    char *value;
};

struct config_map {
    struct config_pair *pairs;
    size_t count;
};

struct config_list {
    char **items;
    size_t count;
};

enum config_unwinder {
    CONFIG_UNWINDER_NATIVE,
    CONFIG_UNWINDER_LIBUNWIND,
};

enum config_compression {
    CONFIG_COMPRESSION_GZIP,
    CONFIG_COMPRESSION_ZSTD,
};

enum config_detail {
    CONFIG_DETAIL_LINES,
    CONFIG_DETAIL_FUNCTIONS,
};

enum config_keep {
    CONFIG_KEEP_NEWEST,
    CONFIG_KEEP_EARLIEST,
};

enum config_access {
    CONFIG_ACCESS_UMASK,
    CONFIG_ACCESS_GROUP,
    CONFIG_ACCESS_ALL,
};

enum config_source {
    CONFIG_FROM_DEFAULT,
    CONFIG_FROM_FILE,
    CONFIG_FROM_ENVIRONMENT,
    CONFIG_FROM_FLAG,
};

struct config_server {
    char *url;
    char *username, *password, *password_file;
    char *token, *token_file;
    char *tenant;
    struct config_map headers;
    char *ca_file, *cert_file, *key_file;
    char *proxy;
};

/* Strings are NULL when unset; they hold no control characters, but need not be UTF-8. Paths are
 * absolute. Numbers and choices are all uint64_t. Each field has a row in settings.c. */
struct config {
    char *file; /* The YAML file that was read. */
    char *service;
    struct config_map labels;
    uint64_t window_ns;
    /* Patterns for the program names to profile below the first, where "!pattern" excludes.
     * Never empty: `all` is "*" and `none` is "!*". */
    struct config_list children;
    struct {
        uint64_t rate;
        uint64_t signal;
    } cpu;
    struct {
        uint64_t interval;
    } heap;
    struct {
        uint64_t rate;
        struct config_list threads; /* Patterns, as for `children`. */
    } wall;
    struct {
        uint64_t interval_ns;
    } contention;
    struct {
        uint64_t delay_ns, period_ns, length_ns;
    } duty;
    struct {
        char *file;
        uint64_t keep; /* enum config_keep */
        uint64_t max_samples;
    } timeline;
    struct {
        uint64_t stack; /* Whether it is recorded. */
    } crash;
    struct {
        uint64_t depth;
        uint64_t unwinder; /* enum config_unwinder */
    } stack;
    struct {
        uint64_t detail; /* enum config_detail */
        struct config_list debug_dirs;
        char *debuginfod;
        uint64_t max_memory;
        char *scratch_dir;
        uint64_t max_scratch;
    } symbols;
    struct {
        char *dir;            /* Set by default only if there is no other destination. */
        uint64_t compression; /* enum config_compression */
        uint64_t max_size;
    } output;
    struct config_server pyroscope, parca;
    struct {
        struct config_list labels;
        uint64_t timeout_ns;
    } upload;
    struct {
        uint64_t max_size;
        uint64_t max_backoff_ns;
    } queue;
    struct {
        char *dir; /* Set by default only if a server has a URL. */
        uint64_t max_size;
    } spool;
    char *listen;
    struct {
        char *socket;
        uint64_t access; /* enum config_access */
        uint64_t max_clients;
    } agent;
    /* No settings, but copies of the usual variables, for threads that must not call getenv(). */
    struct {
        char *http_proxy, *https_proxy, *no_proxy;
    } environment;
    uint8_t sources[CONFIG_MAX_SETTINGS]; /* Private; see config_source(). */
};

struct config_error {
    char message[CONFIG_ERROR_SIZE]; /* One line: where, which key, and what is allowed. */
};

typedef int config_file_reader(struct config *config, const char *path, struct config_error *error);

struct config_input {
    char *const *environment; /* As `environ`; may be NULL. */
    char *const *flags;       /* "--key=value" or "--key", "value"; "--config" names the file. */
    size_t flag_count;
    config_file_reader *read_file; /* config_read_yaml, or NULL where libyaml is not linked. */
};

/* Flags beat the environment, which beats the file. The caller owns *out. Returns 0; -EINVAL or
 * -ENOMEM with `error` filled in; or -ENOTSUP if a file is named and there is no reader. */
int config_load(const struct config_input *input, struct config **out, struct config_error *error);

/* Accepts NULL. */
void config_destroy(struct config *config);

config_file_reader config_read_yaml;

/* Where the setting with this YAML name ("cpu.rate") came from. */
enum config_source config_source(const struct config *config, const char *key);

/* Turns "cpu.rate=5" into "--cpu-rate=5". The caller frees it; NULL without memory. */
char *config_flag_for(const char *setting);

/* Prints every flag with its default and meaning to stdout, for --help. */
void config_print_help(void);

/* Prints the table of settings in docs/configuration.md to stdout. */
void config_print_reference(void);

/* `value` is as a person would type it, with secrets hidden; "" when unset. */
typedef void config_visitor(void *context, const char *key, const char *value,
                            enum config_source source);

/* Visits every setting, in the order of --help. Returns 0 or -ENOMEM. */
int config_walk(const struct config *config, config_visitor *visit, void *context);

/* Frees the items and leaves an empty list. */
void config_list_clear(struct config_list *list);

/* Frees the pairs and leaves an empty map. */
void config_map_clear(struct config_map *map);

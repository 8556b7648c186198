#include "exporter/access.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/array.h"
#include "base/files.h"
#include "config/text.h"
#include "exporter/hash.h"
#include "exporter/secrets.h"

enum {
    MAX_SECRET_SIZE = 16384,
    /* Hiding a header value such as "1" would only garble the message. */
    MIN_HIDDEN_HEADER = 6,
};

#define FIELD(name) offsetof(struct config_server, name)

static const size_t string_fields[] = {
    FIELD(url),       FIELD(username),   FIELD(password), FIELD(password_file),
    FIELD(token),     FIELD(token_file), FIELD(tenant),   FIELD(ca_file),
    FIELD(cert_file), FIELD(key_file),   FIELD(proxy),
};

static char **string_field(struct config_server *server, size_t index)
{
    return (char **)((char *)server + string_fields[index]);
}

static bool copy_string(char **copy, const char *text)
{
    return !text || (*copy = strdup(text));
}

/* A proxy on another machine cannot reach this one's loopback. */
static char *direct_hosts(const char *no_proxy)
{
    if (no_proxy && !strcmp(no_proxy, "*"))
        return strdup(no_proxy);
    return text_format("localhost,127.0.0.1,::1,%s", no_proxy ? no_proxy : "");
}

int access_init(const struct config *config, const struct config_server *server, struct access *out)
{
    *out = (struct access){.timeout_ns = config->upload.timeout_ns,
                           .is_tls = text_is_word(server->url, strlen("https"), "https")};
    struct config_server source = *server;
    if (!server->proxy)
        source.proxy =
            out->is_tls ? config->environment.https_proxy : config->environment.http_proxy;
    out->no_proxy = server->proxy ? strdup("") : direct_hosts(config->environment.no_proxy);

    struct config_map *headers = &out->server.headers;
    headers->pairs = calloc(source.headers.count + 1, sizeof *headers->pairs);
    bool copied = out->no_proxy && headers->pairs;
    for (size_t index = 0; copied && index < source.headers.count; index++) {
        headers->count++;
        copied = copy_string(&headers->pairs[index].key, source.headers.pairs[index].key) &&
                 copy_string(&headers->pairs[index].value, source.headers.pairs[index].value);
    }
    for (size_t index = 0; copied && index < ARRAY_LENGTH(string_fields); index++)
        copied = copy_string(string_field(&out->server, index), *string_field(&source, index));
    return copied ? 0 : -ENOMEM;
}

void access_clear(struct access *access)
{
    for (size_t index = 0; index < ARRAY_LENGTH(string_fields); index++)
        free(*string_field(&access->server, index));
    config_map_clear(&access->server.headers);
    free(access->no_proxy);
    free(access->file_secret);
    *access = (struct access){};
}

const char *access_secret_file(const struct access *access)
{
    return access->server.token_file ? access->server.token_file : access->server.password_file;
}

int access_refresh(struct access *access)
{
    const char *path = access_secret_file(access);
    if (!path)
        return 0;
    struct bytes content;
    int err = file_read(path, MAX_SECRET_SIZE, &content);
    if (err)
        return err;

    char *secret = (char *)content.data;
    size_t length = 0;
    while (!text_is_control(secret[length]))
        length++;
    if (!length || length + strspn(secret + length, "\r\n") != content.size) {
        free(secret);
        return -EILSEQ;
    }
    secret[length] = '\0';
    free(access->file_secret);
    access->file_secret = secret;
    return 0;
}

const char *access_password(const struct access *access)
{
    return access->server.password_file ? access->file_secret : access->server.password;
}

const char *access_token(const struct access *access)
{
    return access->server.token_file ? access->file_secret : access->server.token;
}

void access_hide_secrets(const struct access *access, char *message)
{
    const struct config_server *server = &access->server;
    for (size_t index = 0; index < server->headers.count; index++) {
        const char *value = server->headers.pairs[index].value, *blank = strrchr(value, ' ');
        const char *last_word = blank ? blank + 1 : value; /* As in "Bearer TOKEN". */
        secrets_hide(message, strlen(last_word) < MIN_HIDDEN_HEADER ? nullptr : last_word);
    }
    secrets_hide(message, access_password(access));
    secrets_hide(message, access_token(access));
    secrets_hide_url(message, server->url);
    secrets_hide_url(message, server->proxy);
    secrets_hide_basic(message);
}

uint64_t access_account(const struct access *access)
{
    const struct config_server *server = &access->server;
    const char *parts[] = {server->url,   server->tenant,     server->username,
                           server->token, server->token_file, server->cert_file};
    uint64_t hash = geteuid();
    for (size_t index = 0; index < ARRAY_LENGTH(parts); index++)
        hash = hash_text(hash, parts[index]);
    for (size_t index = 0; index < server->headers.count; index++)
        hash = hash_text(hash, server->headers.pairs[index].value);
    return hash;
}

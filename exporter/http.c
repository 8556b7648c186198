#include "exporter/http.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "exporter/libcurl.h"
#include "exporter/secrets.h"

/* CURLOPT_QUICK_EXIT, which headers before 7.87 lack. With it, ending a transfer does not wait for
 * a name look-up; libcurl's resolver thread ends by itself when the look-up does. */
#define OPTION_QUICK_EXIT ((CURLoption)322)

enum {
    /* Polling, unlike curl_multi_wakeup(), needs no descriptor in the waker's table. */
    POLL_MS = 20,
    MAX_REPLY_SIZE = 1 << 20,
    MAX_RETRY_AFTER_SECONDS = 86400,
};

struct http_transfer {
    struct http_client *client;
    const struct access *access;
    CURL *easy;
    struct curl_slist *headers;
    uint8_t *body;
    char *file_secret; /* As it was sent, since the file may change before the reply quotes it. */
    struct http_reply reply;
    bool has_ended;
    size_t received;
    CURLcode code; /* The first failure, in setting up or on the way. */
    char error[CURL_ERROR_SIZE];
};

#define SET(transfer, option, value)                        \
    ((transfer)->code = (transfer)->code ? (transfer)->code \
                                         : libcurl.easy_setopt((transfer)->easy, option, value))

static curl_socket_t open_socket(void *, curlsocktype, struct curl_sockaddr *address)
{
    return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

static size_t take_body(char *data, size_t item_size, size_t size, void *context)
{
    (void)item_size; /* Always 1. */
    struct http_transfer *transfer = context;
    struct http_reply *reply = &transfer->reply;
    size_t room = sizeof reply->body - 1 - reply->body_size, kept = size < room ? size : room;
    memcpy(reply->body + reply->body_size, data, kept);
    reply->body_size += kept;
    transfer->received += size;
    return transfer->received <= MAX_REPLY_SIZE ? size : 0;
}

static void keep_header(const char *line, size_t size, const char *name, struct text value)
{
    size_t start = strlen(name);
    if (size < start || !text_is_word(line, start, name))
        return;
    while (start < size && line[start] == ' ')
        start++;
    text_add(&value, "%.*s", (int)(size - start), line + start);
    value.data[text_trimmed_length(value.data, TEXT_BLANKS)] = '\0';
}

/* Trailers come this way too. */
static size_t take_header(char *line, size_t, size_t size, void *context)
{
    struct http_reply *reply = context;
#define KEEP(name, field) \
    keep_header(line, size, name, (struct text){reply->field, sizeof reply->field, 0})
    KEEP("content-type:", content_type);
    KEEP("grpc-status:", grpc_status);
    KEEP("grpc-message:", grpc_message);
#undef KEEP
    return size;
}

/* No value holds a line break: the settings and access_refresh() refuse them. */
static void add_header(struct http_transfer *transfer, const char *name, const char *prefix,
                       const char *value)
{
    if (!value)
        return;
    char *line = text_format("%s: %s%s", name, prefix, value);
    struct curl_slist *headers = line ? libcurl.slist_append(transfer->headers, line) : nullptr;
    free(line);
    if (headers)
        transfer->headers = headers;
    else
        transfer->code = CURLE_OUT_OF_MEMORY;
}

static void set_credentials(struct http_transfer *transfer, const struct access *access)
{
    const struct config_server *server = &access->server;
    if (server->username) {
        SET(transfer, CURLOPT_USERNAME, server->username);
        SET(transfer, CURLOPT_PASSWORD, access_password(access) ? access_password(access) : "");
    }
    add_header(transfer, "Authorization", "Bearer ", access_token(access));
    add_header(transfer, "X-Scope-OrgID", "", server->tenant);
    for (size_t index = 0; index < server->headers.count; index++)
        add_header(transfer, server->headers.pairs[index].key, "",
                   server->headers.pairs[index].value);

    if (server->ca_file) {
        SET(transfer, CURLOPT_CAINFO, server->ca_file);
        SET(transfer, CURLOPT_PROXY_CAINFO, server->ca_file);
        libcurl.easy_setopt(transfer->easy, CURLOPT_CAPATH, nullptr); /* Not every build has one. */
    }
    if (server->cert_file) {
        SET(transfer, CURLOPT_SSLCERT, server->cert_file);
        SET(transfer, CURLOPT_SSLKEY, server->key_file);
        SET(transfer, CURLOPT_KEYPASSWD, ""); /* Or OpenSSL would ask on the host's terminal. */
    }
}

static void set_route(struct http_transfer *transfer, const struct access *access,
                      const struct http_request *request)
{
    const struct config_server *server = &access->server;
    char *url = text_format("%.*s%s", (int)text_trimmed_length(server->url, "/"), server->url,
                            request->path);
    SET(transfer, CURLOPT_URL, url);
    free(url);
    /* With both set, even to "", libcurl does not look for a proxy in the environment. */
    SET(transfer, CURLOPT_PROXY, server->proxy ? server->proxy : "");
    SET(transfer, CURLOPT_NOPROXY, access->no_proxy);
    SET(transfer, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    SET(transfer, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    SET(transfer, CURLOPT_NOSIGNAL, 1L);
    libcurl.easy_setopt(transfer->easy, OPTION_QUICK_EXIT, 1L);

    long timeout_ms = (long)(access->timeout_ns / NS_PER_MS);
    SET(transfer, CURLOPT_TIMEOUT_MS, timeout_ms);
    SET(transfer, CURLOPT_CONNECTTIMEOUT_MS, timeout_ms / 2);
    /* Saves handshakes where HTTP/2 is on offer. In cleartext it would wait for a whole reply. */
    SET(transfer, CURLOPT_PIPEWAIT, (long)access->is_tls);
    if (!request->is_grpc)
        return;
    add_header(transfer, "TE", "", "trailers");
    SET(transfer, CURLOPT_HTTPPROXYTUNNEL, 1L);
    if (!access->is_tls) {
        SET(transfer, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE);
        /* libcurl 7.88 fails on the second request of such a connection. */
        SET(transfer, CURLOPT_FRESH_CONNECT, 1L);
        SET(transfer, CURLOPT_FORBID_REUSE, 1L);
    }
}

static void set_content(struct http_transfer *transfer, const struct http_request *request)
{
    add_header(transfer, "Content-Type", "", request->content_type);
    add_header(transfer, "Expect", "", ""); /* Saves a round trip. */
    SET(transfer, CURLOPT_HTTPHEADER, transfer->headers);
    SET(transfer, CURLOPT_USERAGENT, "profcast/" PROFCAST_VERSION);
    SET(transfer, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.size);
    SET(transfer, CURLOPT_POSTFIELDS, request->body.data);
    SET(transfer, CURLOPT_WRITEFUNCTION, take_body);
    SET(transfer, CURLOPT_WRITEDATA, transfer);
    SET(transfer, CURLOPT_HEADERFUNCTION, take_header);
    SET(transfer, CURLOPT_HEADERDATA, &transfer->reply);
    SET(transfer, CURLOPT_PRIVATE, transfer);
    SET(transfer, CURLOPT_ERRORBUFFER, transfer->error);
}

static void finish_reply(struct http_transfer *transfer)
{
    struct http_reply *reply = &transfer->reply;
    long status = 0;
    curl_off_t seconds = 0;
    libcurl.easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
    libcurl.easy_getinfo(transfer->easy, CURLINFO_RETRY_AFTER, &seconds);
    reply->status = status >= 200 ? (unsigned)status : 0;
    reply->is_whole = !transfer->code;
    if (seconds > MAX_RETRY_AFTER_SECONDS)
        seconds = MAX_RETRY_AFTER_SECONDS;
    reply->retry_after_ns = seconds > 0 ? (uint64_t)seconds * NS_PER_SECOND : 0;

    char *message = libcurl.easy_unescape(transfer->easy, reply->grpc_message, 0, nullptr);
    if (message)
        memcpy(reply->grpc_message, message, strlen(message) + 1);
    libcurl.free(message);
}

static const char *advice_for(CURLcode code)
{
    switch (code) {
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_RESOLVE_PROXY:
        return "the name look-up failed: check the spelling of the host, and DNS on this machine";
    case CURLE_COULDNT_CONNECT:
        return "nothing accepts connections there: check the port, and that the server is running";
    case CURLE_OPERATION_TIMEDOUT:
        return "no answer came within upload.timeout: check firewalls and the proxy";
    case CURLE_HTTP2_STREAM:
        return "the server ended the request unread: the path is wrong, or the credentials are";
    case CURLE_PEER_FAILED_VERIFICATION:
        return "TLS: the certificate is not trusted or is for another host; for a private "
               "authority, set ca_file";
    case CURLE_SSL_CONNECT_ERROR:
        return "TLS: the handshake failed; if the server speaks cleartext, use http://";
    case CURLE_SSL_CERTPROBLEM:
    case CURLE_SSL_CACERT_BADFILE:
        return "TLS: ca_file, cert_file and key_file must be readable PEM files, and the key must "
               "have no passphrase";
    default:
        return "check that this port is the server's, and whether it wants https:// or a client "
               "certificate";
    }
}

static bool prepare(struct http_client *client, struct access *access, struct text *reason)
{
    int err = access_refresh(access);
    if (err) {
        text_add(reason, "cannot use %s: %s", access_secret_file(access),
                 err == -EILSEQ ? "it must hold one line of text" : text_of_error(err));
        return false;
    }
    const char *problem = libcurl_load();
    if (problem)
        text_add(reason, "cannot load libcurl: %s", problem);
    else if (!client->multi && !(client->multi = libcurl.multi_init()))
        text_add(reason, "cannot start libcurl");
    return client->multi;
}

struct http_transfer *http_start(struct http_client *client, struct access *access,
                                 const struct http_request *request, struct outcome *failure)
{
    *failure = outcome_of_error(VERDICT_UNAVAILABLE, -ENOMEM);
    struct http_transfer *transfer = malloc(sizeof *transfer);
    struct text reason = {.data = failure->reason, .size = sizeof failure->reason};
    if (!transfer || !prepare(client, access, &reason)) {
        free(transfer);
        free(request->body.data);
        return nullptr;
    }
    *transfer = (struct http_transfer){.client = client,
                                       .access = access,
                                       .easy = libcurl.easy_init(),
                                       .body = request->body.data,
                                       .code = CURLE_OUT_OF_MEMORY};
    client->transfer_count++;
    if (transfer->easy &&
        (!access->file_secret || (transfer->file_secret = strdup(access->file_secret)))) {
        transfer->code = CURLE_OK;
        set_route(transfer, access, request);
        set_credentials(transfer, access);
        set_content(transfer, request);
    }
    if (!transfer->code && libcurl.multi_add_handle(client->multi, transfer->easy))
        transfer->code = CURLE_FAILED_INIT;
    transfer->has_ended = transfer->code;
    return transfer;
}

void http_wait(struct http_client *client)
{
    int count;
    bool has_news = false;
    CURLMcode code = libcurl.multi_perform(client->multi, &count);
    for (CURLMsg *message; (message = libcurl.multi_info_read(client->multi, &count));) {
        struct http_transfer *transfer;
        libcurl.easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
        transfer->code = message->data.result;
        transfer->has_ended = has_news = true;
    }
    if (!code && !has_news)
        code = libcurl.multi_poll(client->multi, nullptr, 0, POLL_MS, nullptr);
    if (code)
        client->is_broken = client->is_stale = true;
}

bool http_has_ended(const struct http_transfer *transfer)
{
    return transfer->has_ended || transfer->client->is_broken;
}

static struct outcome explain_silence(const struct http_transfer *transfer)
{
    struct outcome outcome = {.verdict = VERDICT_UNAVAILABLE,
                              .advice = advice_for(transfer->code),
                              .was_reset = transfer->code == CURLE_HTTP2_STREAM};
    struct text reason = outcome_reason(&outcome);
    if (transfer->code == CURLE_ABORTED_BY_CALLBACK)
        text_add(&reason, "no reply came before the exit");
    else
        text_add(&reason, "%s",
                 *transfer->error ? transfer->error : libcurl.easy_strerror(transfer->code));
    return outcome;
}

struct outcome http_finish(struct http_transfer *transfer,
                           struct outcome (*judge)(const struct http_reply *reply))
{
    struct http_client *client = transfer->client;
    if (!transfer->has_ended)
        transfer->code = client->is_broken ? CURLE_FAILED_INIT : CURLE_ABORTED_BY_CALLBACK;
    if (transfer->easy) {
        libcurl.multi_remove_handle(client->multi, transfer->easy);
        finish_reply(transfer);
    }
    struct outcome outcome =
        transfer->reply.status ? judge(&transfer->reply) : explain_silence(transfer);
    secrets_hide(outcome.reason, transfer->file_secret);
    access_hide_secrets(transfer->access, outcome.reason);
    /* It remembers addresses and authorities, which may be what someone is about to mend. */
    client->is_stale |= !transfer->reply.status;

    libcurl.easy_cleanup(transfer->easy);
    libcurl.slist_free_all(transfer->headers);
    free(transfer->file_secret);
    free(transfer->body);
    free(transfer);
    if (!--client->transfer_count && client->is_stale)
        http_close(client);
    return outcome;
}

void http_close(struct http_client *client)
{
    if (client->multi)
        libcurl.multi_cleanup(client->multi);
    *client = (struct http_client){};
}

#include "exporter/scrape.h"

#include <errno.h>
#include <microhttpd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/log.h"
#include "exporter/library.h"
#include "exporter/listener.h"
#include "exporter/scrape_pages.h"
#include "exporter/thread.h"

/* Each connection has a thread, because a profile takes as long as its request asks. */
enum {
    MAX_CONNECTIONS = 32,
    MAX_PROFILES = 16, /* Fewer, so that /metrics and /healthz always get through. */
    MAX_HEADER_SIZE = 16384,
    MAX_BODY_SIZE = 1 << 20,
    IDLE_SECONDS = 15,
};

static constexpr uint64_t MAX_REQUEST_NS = 15 * NS_PER_SECOND;
static constexpr uint64_t LAST_REPLIES_NS = 250 * NS_PER_MS;

#define MICROHTTPD_FUNCTIONS(X)    \
    X(start_daemon)                \
    X(stop_daemon)                 \
    X(get_connection_info)         \
    X(lookup_connection_value)     \
    X(create_response_from_buffer) \
    X(add_response_header)         \
    X(queue_response)              \
    X(destroy_response)

/* Valid once scrape_load_library() has succeeded. */
static struct microhttpd {
#define MICROHTTPD_MEMBER(name) typeof(MHD_##name) *(name);
    MICROHTTPD_FUNCTIONS(MICROHTTPD_MEMBER)
} microhttpd;

struct client {
    struct MHD_Connection *connection; /* NULL for a free slot. */
    int descriptor;
    uint64_t awaited_since_ns; /* When we began to wait for it to write, or to read. */
    size_t body_size;
    bool is_served; /* Its request has arrived whole. */
    bool is_collecting;
    bool is_evicted;
};

struct scrape {
    struct scrape_source source;
    struct MHD_Daemon *daemon;
    const char *address; /* Only while starting. */
    int start_error;

    pthread_mutex_t lock;
    pthread_cond_t has_replied;
    struct client clients[MAX_CONNECTIONS];
    unsigned profile_count, served_count;
};

/* libmicrohttpd only times silence, so clients that send a byte now and then could hold every slot.
 * A newcomer therefore pushes out the slowest, if it is overdue or few slots are left. */
static void evict_slow_clients(struct scrape *scrape, uint64_t now_ns)
{
    struct client *slowest = nullptr;
    size_t count = 0;
    for (struct client *client = scrape->clients; client < scrape->clients + MAX_CONNECTIONS;
         client++) {
        if (!client->connection || client->is_evicted)
            continue;
        count++;
        if (!client->is_collecting &&
            (!slowest || client->awaited_since_ns < slowest->awaited_since_ns))
            slowest = client;
    }
    if (slowest &&
        (count >= MAX_CONNECTIONS * 3 / 4 || now_ns - slowest->awaited_since_ns > MAX_REQUEST_NS)) {
        slowest->is_evicted = true;
        shutdown(slowest->descriptor, SHUT_RDWR);
    }
}

static void track_connection(void *context, struct MHD_Connection *connection, void **slot,
                             enum MHD_ConnectionNotificationCode event)
{
    struct scrape *scrape = context;
    pthread_mutex_lock(&scrape->lock);
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
        evict_slow_clients(scrape, now_ns);
        int descriptor =
            microhttpd.get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)
                ->connect_fd;
        for (size_t index = 0; !*slot && index < MAX_CONNECTIONS; index++) {
            if (!scrape->clients[index].connection) {
                scrape->clients[index] = (struct client){
                    .connection = connection, .descriptor = descriptor, .awaited_since_ns = now_ns};
                *slot = &scrape->clients[index];
            }
        }
    } else if (*slot) {
        ((struct client *)*slot)->connection = nullptr;
    }
    pthread_mutex_unlock(&scrape->lock);
}

static enum MHD_Result reply(struct MHD_Connection *connection, struct page page)
{
    struct MHD_Response *response =
        page.body.data ? microhttpd.create_response_from_buffer(page.body.size, page.body.data,
                                                                MHD_RESPMEM_MUST_COPY)
                       : nullptr;
    free(page.body.data);
    if (!response)
        return MHD_NO;
    microhttpd.add_response_header(response, "Content-Type", page.content_type);
    microhttpd.add_response_header(response, "X-Content-Type-Options", "nosniff");
    microhttpd.add_response_header(response, "Cache-Control", "no-store");
    microhttpd.add_response_header(response, "Connection", "close");
    if (page.status != 200) /* With this, `go tool pprof` shows the message. */
        microhttpd.add_response_header(response, "X-Go-Pprof", "1");
    if (page.status == 405)
        microhttpd.add_response_header(response, "Allow", "GET, HEAD, POST");
    enum MHD_Result result = microhttpd.queue_response(connection, page.status, response);
    microhttpd.destroy_response(response);
    return result;
}

static struct page serve(struct scrape *scrape, struct client *client, const char *path)
{
    bool is_profile = page_is_profile(path);
    pthread_mutex_lock(&scrape->lock);
    client->is_served = true;
    scrape->served_count++;
    bool has_room = !is_profile || scrape->profile_count < MAX_PROFILES;
    client->is_collecting = is_profile && has_room;
    scrape->profile_count += client->is_collecting;
    pthread_mutex_unlock(&scrape->lock);
    if (!has_room)
        return page_of_message(429, "too many profiles are being collected at once");

    struct page_request request = {
        path,
        microhttpd.lookup_connection_value(client->connection, MHD_GET_ARGUMENT_KIND, "service"),
        microhttpd.lookup_connection_value(client->connection, MHD_GET_ARGUMENT_KIND, "seconds"),
    };
    struct page page = page_render(&scrape->source, &request);
    pthread_mutex_lock(&scrape->lock);
    scrape->profile_count -= client->is_collecting;
    client->is_collecting = false;
    client->awaited_since_ns = clock_ns(CLOCK_MONOTONIC);
    pthread_mutex_unlock(&scrape->lock);
    return page;
}

/* Called when the headers have come, for each part of a body, and when the request is whole. */
static enum MHD_Result handle(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *, const char *, size_t *body_size,
                              void **request_state)
{
    struct scrape *scrape = context;
    struct client *client = *request_state;
    if (!client) {
        client = microhttpd.get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
                     ->socket_context;
        *request_state = client;
        if (strcmp(method, "GET") && strcmp(method, "HEAD") && strcmp(method, "POST"))
            return reply(connection, page_of_message(405, "use GET"));
        return client ? MHD_YES : MHD_NO;
    }
    if (!*body_size)
        return reply(connection, serve(scrape, client, path));
    client->body_size += *body_size;
    *body_size = 0;
    return client->body_size <= MAX_BODY_SIZE ? MHD_YES : MHD_NO;
}

static void finish_request(void *context, struct MHD_Connection *, void **request_state,
                           enum MHD_RequestTerminationCode)
{
    struct scrape *scrape = context;
    const struct client *client = *request_state;
    pthread_mutex_lock(&scrape->lock);
    scrape->served_count -= client && client->is_served;
    pthread_cond_signal(&scrape->has_replied);
    pthread_mutex_unlock(&scrape->lock);
}

static int load_error;
static char load_problem[LIBRARY_ERROR_SIZE];

static void load_microhttpd(void)
{
#define MICROHTTPD_ROW(name) {"MHD_" #name, offsetof(struct microhttpd, name)},
    static const struct library_function functions[] = {MICROHTTPD_FUNCTIONS(MICROHTTPD_ROW)};
    load_error = library_load("libmicrohttpd.so.12", functions, ARRAY_LENGTH(functions),
                              &microhttpd, load_problem);
}

int scrape_load_library(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_microhttpd);
    return load_error;
}

static int start_daemon(struct scrape *scrape)
{
    int err = scrape_load_library();
    struct text *place = TEXT_BUFFER(256);
    int descriptor = err ? err : listener_open(scrape->address, place);
    if (descriptor < 0) {
        log_message("cannot listen on %s: %s", scrape->address, err ? load_problem : place->data);
        return descriptor;
    }

    // clang-format off
    scrape->daemon = microhttpd.start_daemon(
        MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC,
        0, nullptr, nullptr, handle, scrape,
        MHD_OPTION_LISTEN_SOCKET, descriptor,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)MAX_CONNECTIONS,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)MAX_HEADER_SIZE,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS,
        MHD_OPTION_NOTIFY_CONNECTION, track_connection, scrape,
        MHD_OPTION_NOTIFY_COMPLETED, finish_request, scrape,
        MHD_OPTION_END);
    // clang-format on
    if (!scrape->daemon) {
        /* The socket is left open: libmicrohttpd closes it after only some of its failures. */
        log_message("cannot listen on %s: the HTTP server did not start", scrape->address);
        return -EAGAIN;
    }
    log_message("serving profiles at http://%s/debug/pprof/", place->data);
    return 0;
}

static void *start_on_own_thread(void *argument)
{
    struct scrape *scrape = argument;
    scrape->start_error = start_daemon(scrape);
    return nullptr;
}

int scrape_start(const struct config *config, const struct scrape_source *source,
                 struct scrape **out)
{
    *out = nullptr;
    if (!config->listen)
        return 0;
    struct scrape *scrape = malloc(sizeof *scrape);
    if (!scrape)
        return -ENOMEM;
    *scrape = (struct scrape){.source = *source,
                              .address = config->listen,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .has_replied = PTHREAD_COND_INITIALIZER};
    /* The server's threads inherit this one's blocked signals. */
    pthread_t thread;
    int err = thread_start("profcast-scrape", start_on_own_thread, scrape, &thread);
    if (err)
        log_message("cannot listen on %s: no thread could be started", config->listen);
    else if (!pthread_join(thread, nullptr))
        err = scrape->start_error;
    if (err) {
        scrape_stop(scrape);
        return err;
    }
    *out = scrape;
    return 0;
}

void scrape_stop(struct scrape *scrape)
{
    if (!scrape)
        return;
    /* A request that was cancelled gets a moment to tell its client why. */
    struct timespec deadline = timespec_from_ns(clock_ns(CLOCK_MONOTONIC) + LAST_REPLIES_NS);
    pthread_mutex_lock(&scrape->lock);
    while (scrape->served_count && !pthread_cond_clockwait(&scrape->has_replied, &scrape->lock,
                                                           CLOCK_MONOTONIC, &deadline)) {
    }
    pthread_mutex_unlock(&scrape->lock);

    if (scrape->daemon)
        microhttpd.stop_daemon(scrape->daemon);
    pthread_cond_destroy(&scrape->has_replied);
    pthread_mutex_destroy(&scrape->lock);
    free(scrape);
}

#include "exporter/listener.h"

#include <errno.h>
#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

#include "config/text.h"

enum {
    BACKLOG = 64
};

static int listen_at(const struct addrinfo *address)
{
    int descriptor = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (descriptor < 0)
        return -errno;
    int on = 1; /* So that a restart does not wait for old connections to expire. */
    if (!setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) &&
        !bind(descriptor, address->ai_addr, address->ai_addrlen) && !listen(descriptor, BACKLOG))
        return descriptor;
    int err = -errno;
    close(descriptor);
    return err;
}

static void add_bound_address(int descriptor, struct text *out)
{
    struct sockaddr_storage address = {};
    socklen_t size = sizeof address;
    char host[NI_MAXHOST], port[NI_MAXSERV];
    if (!getsockname(descriptor, (struct sockaddr *)&address, &size) &&
        !getnameinfo((struct sockaddr *)&address, size, host, sizeof host, port, sizeof port,
                     NI_NUMERICHOST | NI_NUMERICSERV))
        text_add(out, address.ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
}

int listener_open(const char *address, struct text *out)
{
    const char *colon = strrchr(address, ':');
    struct text *host = TEXT_BUFFER(NI_MAXHOST);
    int brackets = address[0] == '[';
    if (!colon || colon == address)
        text_add(host, colon ? "0.0.0.0" : "127.0.0.1");
    else
        text_add(host, "%.*s", (int)(colon - address) - 2 * brackets, address + brackets);

    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *found;
    if (getaddrinfo(host->data, colon ? colon + 1 : address, &hints, &found)) {
        text_add(out, "the host's name is unknown");
        return -EADDRNOTAVAIL;
    }
    int result = -EADDRNOTAVAIL;
    for (struct addrinfo *next = found;
         next && (result == -EADDRNOTAVAIL || result == -EAFNOSUPPORT); next = next->ai_next)
        result = listen_at(next);
    freeaddrinfo(found);
    if (result < 0)
        text_add(out, "%s", text_of_error(result));
    else
        add_bound_address(result, out);
    return result;
}

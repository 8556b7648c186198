#include "engine/intake.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/random.h"

#ifndef SO_PEERPIDFD
#define SO_PEERPIDFD 77 /* Linux 6.5 */
#endif

enum {
    BACKLOG = 512,
    MAX_WAITING = 64,
    MAX_SERIES_SIZE = 32 * 1024,
};

static constexpr uint64_t SILENCE_LIMIT_NS = 10 * NS_PER_SECOND;

struct intake {
    int listener, epoll;
    bool is_paused;
    uint64_t token;
    bool has_refused;
    /* The connections whose messages have not been read, oldest first. */
    struct pollfd waiting[MAX_WAITING];
    uint64_t waiting_since_ns[MAX_WAITING];
    size_t waiting_count;
    char series[MAX_SERIES_SIZE + 1];
};

void intake_close(int *descriptor)
{
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
}

static int make_socket(void)
{
    return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

static bool is_abandoned(const struct sockaddr_un *address, socklen_t length)
{
    struct stat status;
    int probe = make_socket();
    bool is_refused = probe >= 0 && connect(probe, (const struct sockaddr *)address, length) &&
                      errno == ECONNREFUSED;
    intake_close(&probe);
    return is_refused && !lstat(address->sun_path, &status) && S_ISSOCK(status.st_mode);
}

int intake_listen_at(const char *path)
{
    struct sockaddr_un address;
    socklen_t length = message_address(path, &address);
    if (length && address.sun_path[0] && is_abandoned(&address, length))
        unlink(path);
    int listener = length ? make_socket() : -1;
    if (listener >= 0 && !bind(listener, (struct sockaddr *)&address, length) &&
        !listen(listener, BACKLOG))
        return listener;

    int err = length ? -errno : -ENAMETOOLONG;
    log_message("cannot listen on %s: %s", path,
                err == -EADDRINUSE ? "another agent is there, or it is no socket" : strerror(-err));
    intake_close(&listener);
    return err;
}

int intake_listen_for_tree(struct tree *tree, char name[INTAKE_NAME_SIZE])
{
    (void)snprintf(name, INTAKE_NAME_SIZE, "@profcast-%016" PRIx64, random_seed());
    tree->socket = name;
    tree->token = random_seed();
    tree->agent_uid = geteuid();
    return intake_listen_at(name);
}

static int watch(const struct intake *intake, int operation, int descriptor, uint32_t events)
{
    struct epoll_event event = {.events = events};
    return epoll_ctl(intake->epoll, operation, descriptor, &event) ? -errno : 0;
}

static void hang_up(struct intake *intake, size_t place)
{
    close(intake->waiting[place].fd);
    for (intake->waiting_count--; place < intake->waiting_count; place++) {
        intake->waiting[place] = intake->waiting[place + 1];
        intake->waiting_since_ns[place] = intake->waiting_since_ns[place + 1];
    }
}

int intake_create(int listener, uint64_t token, struct intake **out)
{
    struct intake *intake = calloc(1, sizeof *intake);
    if (!intake) {
        close(listener);
        return -ENOMEM;
    }
    intake->listener = listener;
    intake->token = token;
    intake->epoll = epoll_create1(EPOLL_CLOEXEC);
    int err = intake->epoll < 0 ? -errno : watch(intake, EPOLL_CTL_ADD, listener, EPOLLIN);
    if (err)
        intake_destroy(intake);
    else
        *out = intake;
    return err;
}

void intake_destroy(struct intake *intake)
{
    if (!intake)
        return;
    while (intake->waiting_count)
        hang_up(intake, 0);
    intake_close(&intake->listener);
    intake_close(&intake->epoll);
    free(intake);
}

int intake_descriptor(const struct intake *intake)
{
    return intake->epoll;
}

void intake_finish(struct registration *registration)
{
    intake_close(&registration->region);
    intake_close(&registration->status);
    intake_close(&registration->pidfd);
    while (registration->file_count)
        intake_close(&registration->files[--registration->file_count]);
}

static void sort_descriptors(const struct msghdr *header, struct registration *registration)
{
    const struct cmsghdr *control = CMSG_FIRSTHDR(header);
    if (!control || control->cmsg_level != SOL_SOCKET || control->cmsg_type != SCM_RIGHTS)
        return;
    uint32_t flags = registration->message.flags;
    for (size_t index = 0; index < (control->cmsg_len - CMSG_LEN(0)) / sizeof(int); index++) {
        int descriptor;
        memcpy(&descriptor, CMSG_DATA(control) + index * sizeof(int), sizeof descriptor);
        if (flags & MESSAGE_HAS_REGION && registration->region < 0)
            registration->region = descriptor;
        else if (flags & MESSAGE_HAS_STATUS && registration->status < 0)
            registration->status = descriptor;
        else
            registration->files[registration->file_count++] = descriptor;
    }
}

static void identify_peer(int connection, struct registration *registration)
{
    socklen_t size = sizeof registration->peer;
    if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &registration->peer, &size))
        registration->peer = (struct ucred){.uid = (uid_t)-1};
    size = sizeof registration->pidfd;
    if (registration->region >= 0 &&
        getsockopt(connection, SOL_SOCKET, SO_PEERPIDFD, &registration->pidfd, &size))
        registration->pidfd = errno == ENOPROTOOPT ? pidfd_open(registration->peer.pid, 0) : -1;
}

/* Returns whether the connection, which is readable, had a sound message. */
static bool receive(struct intake *intake, int connection, struct registration *registration)
{
    *registration = (struct registration){.region = -1, .status = -1, .pidfd = -1};
    union message_control control;
    struct iovec parts[] = {{&registration->message, sizeof registration->message},
                            {intake->series, MAX_SERIES_SIZE}};
    struct msghdr header = {.msg_iov = parts,
                            .msg_iovlen = 2,
                            .msg_control = &control,
                            .msg_controllen = sizeof control};
    ssize_t size = recvmsg(connection, &header, MSG_CMSG_CLOEXEC | MSG_DONTWAIT);
    if (size < 0)
        return false;
    sort_descriptors(&header, registration);

    const struct message *message = &registration->message;
    if ((size_t)size <= sizeof *message || header.msg_flags & MSG_TRUNC ||
        message->version != REGION_VERSION || message->token != intake->token) {
        if (size && !intake->has_refused)
            log_message("refused a process that is not in this tree, or has another version of "
                        "libprofcast.so");
        intake->has_refused |= size != 0;
        intake_finish(registration);
        return false;
    }
    intake->series[(size_t)size - sizeof *message] = '\0';
    registration->series = intake->series;
    identify_peer(connection, registration);
    return true;
}

/* A full table drops the connection that has been silent for longest. */
static bool accept_one(struct intake *intake)
{
    /* Even an accept that finds nobody makes a socket first, which is far dearer than a poll. */
    if (poll(&(struct pollfd){.fd = intake->listener, .events = POLLIN}, 1, 0) == 0)
        return false;
    int connection = accept4(intake->listener, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (connection < 0) {
        if (errno != EAGAIN && errno != ECONNABORTED)
            intake->is_paused = !watch(intake, EPOLL_CTL_MOD, intake->listener, 0);
        return false;
    }
    if (intake->waiting_count == MAX_WAITING)
        hang_up(intake, 0);
    intake->waiting_since_ns[intake->waiting_count] = clock_ns(CLOCK_MONOTONIC);
    intake->waiting[intake->waiting_count++] = (struct pollfd){.fd = connection, .events = POLLIN};
    watch(intake, EPOLL_CTL_ADD, connection, EPOLLIN);
    return true;
}

/* Gives `waiting_count` if all are silent. */
static size_t oldest_readable(struct intake *intake)
{
    if (!intake->waiting_count || poll(intake->waiting, intake->waiting_count, 0) <= 0)
        return intake->waiting_count;
    size_t place = 0;
    while (!intake->waiting[place].revents)
        place++;
    return place;
}

bool intake_next(struct intake *intake, struct registration *registration)
{
    /* Bounded, so that a flood of bad messages cannot hold the loop. */
    for (int round = 0; round < 2 * BACKLOG; round++) {
        size_t place = oldest_readable(intake);
        if (place < intake->waiting_count) {
            bool is_sound = receive(intake, intake->waiting[place].fd, registration);
            hang_up(intake, place);
            if (is_sound)
                return true;
        } else if (!accept_one(intake)) {
            break;
        }
    }
    return false;
}

void intake_tidy(struct intake *intake)
{
    uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    while (intake->waiting_count && now_ns - intake->waiting_since_ns[0] > SILENCE_LIMIT_NS &&
           oldest_readable(intake))
        hang_up(intake, 0);
    if (intake->is_paused)
        intake->is_paused = watch(intake, EPOLL_CTL_MOD, intake->listener, EPOLLIN);
}

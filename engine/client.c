#include "engine/client.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

/* PIDFD_GET_INFO of Linux 6.15, which the headers that we build with may lack. */
struct exit_query {
    uint64_t mask;
    uint32_t skipped[13];
    int32_t status;
};
#define EXIT_QUERY _IOWR(0xff, 11, struct exit_query)
enum {
    EXIT_QUERY_STATUS = 1 << 3
};

static bool is_on(int descriptor, long file_system)
{
    struct statfs status;
    return !fstatfs(descriptor, &status) && status.f_type == file_system;
}

/* Not /proc/self, because an embedded engine has a descriptor table of its own. */
static void own_path(char path[48], int descriptor)
{
    (void)snprintf(path, 48, "/proc/thread-self/fd/%d", descriptor);
}

/* The file is opened anew because the client's lock lasts as long as its own open file does. The
 * checks make that grant nothing that the client lacks, and rule out a fault on the mapping. */
static int reopen_region(int sent, size_t *size)
{
    const struct region_geometry largest = {REGION_MAX_ENTRIES, REGION_MAX_CELLS,
                                            REGION_MAX_MODULES};
    struct stat status;
    int seals = fcntl(sent, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || !is_on(sent, TMPFS_MAGIC) ||
        (fcntl(sent, F_GETFL) & O_ACCMODE) != O_RDWR || fstat(sent, &status) ||
        status.st_size < REGION_HEADER_SIZE || (size_t)status.st_size > region_size(largest))
        return -EPROTO;
    *size = (size_t)status.st_size;
    char path[48];
    own_path(path, sent);
    int file = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK);
    return file < 0 ? -errno : file;
}

/* Other files in /proc can block a reader, or show more to one with the agent's rights. */
static bool is_status_file(int descriptor)
{
    char path[48];
    char target[64];
    own_path(path, descriptor);
    ssize_t length = readlink(path, target, sizeof target);
    return is_on(descriptor, PROC_SUPER_MAGIC) && length > 5 &&
           !memcmp(target + length - 5, "/stat", 5);
}

static int map_region(struct client *client)
{
    void *base = region_map_unlocked(client->file, client->size);
    if (base == MAP_FAILED)
        return -errno;
    /* An embedded engine's mapping must not keep the region alive in the host's children. */
    madvise(base, client->size, MADV_DONTFORK);
    madvise(base, client->size, MADV_DONTDUMP);
    int err = reader_open(&client->reader, base, client->size);
    if (err)
        munmap(base, client->size);
    return err;
}

int client_open(struct registration *registration, struct catalog *catalog, bool paths_are_trusted,
                struct client **out)
{
    struct client *client = calloc(1, sizeof *client);
    if (!client)
        return -ENOMEM;
    client->reader = (struct reader){.catalog = catalog, .paths_are_trusted = paths_are_trusted};
    client->pidfd = client->status = -1;
    client->file = reopen_region(registration->region, &client->size);
    int err = client->file < 0 ? client->file : map_region(client);
    if (!err && client->reader.id != registration->message.region_id)
        err = -EPROTO;
    if (err) {
        client_destroy(client);
        return err;
    }

    client->id = client->reader.id;
    client->process = (struct client_process){registration->peer.pid, client->reader.labels.pid,
                                              registration->message.pid_namespace};
    client->pidfd = registration->pidfd;
    registration->pidfd = -1;
    if (registration->status >= 0 && is_status_file(registration->status)) {
        client->status = registration->status;
        registration->status = -1;
    }
    *out = client;
    return 0;
}

void client_close_region(struct client *client)
{
    if (client_header(client))
        munmap(client_header(client), client->size);
    reader_close(&client->reader);
    intake_close(&client->file);
    intake_close(&client->status);
}

void client_destroy(struct client *client)
{
    client_close_region(client);
    intake_close(&client->pidfd);
    free(client);
}

bool client_is_dead(const struct client *client)
{
    return poll(&(struct pollfd){.fd = client->pidfd, .events = POLLIN}, 1, 0) > 0;
}

bool client_holds_region(const struct client *client)
{
    struct flock lock = {.l_type = F_WRLCK, .l_len = 1};
    return fcntl(client->file, F_OFD_GETLK, &lock) || lock.l_type != F_UNLCK;
}

struct status {
    uint64_t cpu_ns, resident_bytes;
    bool has_exit_status;
    int exit_status;
};

/* After `unshare --pid` with no new mount, the numbers in /proc are those of other processes. */
static bool proc_shows_our_namespace(void)
{
    char number[16] = "";
    return readlink("/proc/self", number, sizeof number - 1) > 0 &&
           strtol(number, nullptr, 10) == getpid();
}

static bool read_status(const struct client *client, struct status *status)
{
    enum {
        FIRST = 4,
        USER = 14,
        SYSTEM = 15,
        RESIDENT = 24,
        IS_WAITING = 35,
        EXIT_STATUS = 52
    };
    char text[1024];
    int file = client->status;
    if (file < 0 && client->process.pid && proc_shows_our_namespace()) {
        (void)snprintf(text, sizeof text, "/proc/%d/stat", client->process.pid);
        file = open(text, O_RDONLY | O_CLOEXEC);
    }
    ssize_t size = file < 0 ? -1 : pread(file, text, sizeof text - 1, 0);
    if (file != client->status)
        intake_close(&file);
    text[size > 0 ? size : 0] = '\0';
    char *rest = strrchr(text, ')');
    if (!rest || strlen(rest) < 4)
        return false;

    bool is_zombie = rest[2] == 'Z';
    rest += 3;
    uint64_t fields[EXIT_STATUS + 1];
    for (int field = FIRST; field <= EXIT_STATUS; field++)
        fields[field] = strtoull(rest, &rest, 10);
    status->cpu_ns =
        (fields[USER] + fields[SYSTEM]) * (NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
    status->resident_bytes = fields[RESIDENT] * (uint64_t)sysconf(_SC_PAGESIZE);
    status->exit_status = (int)fields[EXIT_STATUS];
    /* Both fields read as 0 to whoever may not trace the process, as root in a container. */
    status->has_exit_status = is_zombie && (fields[EXIT_STATUS] || fields[IS_WAITING]);
    return true;
}

/* For a runtime such as Go's, which exits by a raw system call. */
static bool kernel_saw_exit(const struct client *client)
{
    /* In this order, because the second works only once the parent has reaped the process. */
    struct status status;
    if (read_status(client, &status) && status.has_exit_status)
        return WIFEXITED(status.exit_status);
    struct exit_query query = {.mask = EXIT_QUERY_STATUS};
    return !ioctl(client->pidfd, EXIT_QUERY, &query) && query.mask & EXIT_QUERY_STATUS &&
           WIFEXITED(query.status);
}

enum client_fate client_look(struct client *client, uint64_t engine_id)
{
    const struct region_header *header = client_header(client);
    uint64_t owner = header->engine_id;
    if (owner && owner != engine_id)
        return CLIENT_CLAIMED;
    bool is_dead = client_is_dead(client);
    if (!is_dead && client_holds_region(client))
        return CLIENT_ALIVE;

    uint32_t state = header->state;
    if (state == REGION_EXECUTING)
        return CLIENT_REPLACED;
    if (state != REGION_RUNNING)
        return CLIENT_EXITED;
    if (is_dead || client->pidfd < 0)
        return kernel_saw_exit(client) ? CLIENT_EXITED : CLIENT_KILLED;

    /* A dying process loses its lock a moment before its pidfd says so. If that never comes, it
     * has called exec without a hook. */
    uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    if (!client->unlocked_since_ns)
        client->unlocked_since_ns = now_ns;
    return now_ns - client->unlocked_since_ns > 2 * NS_PER_SECOND ? CLIENT_REPLACED : CLIENT_ALIVE;
}

struct client_usage client_usage(struct client *client, bool asks_kernel)
{
    /* How far the samples of running threads may be from their clocks, in either direction. */
    const uint64_t longest_tick_ns = 10 * NS_PER_MS;
    const struct region_header *header = client_header(client);
    uint64_t rate = header->cpu_rate;
    uint64_t slack_ns = (header->thread_count + UINT64_C(3)) *
                        ((rate ? NS_PER_SECOND / rate : 0) + longest_tick_ns);

    struct client_usage usage = {.clock = {header->settled_cpu_ns, UINT64_MAX}};
    struct status status;
    bool has_status = asks_kernel && client->fate == CLIENT_ALIVE && read_status(client, &status);
    /* Afterwards, so that the figures are not another program's, or another process's. */
    if (header->state != REGION_RUNNING) {
        usage.clock.at_least_ns = header->settled_cpu_ns;
        usage.clock.at_most_ns = usage.clock.at_least_ns + slack_ns;
        usage.resident_bytes =
            has_status && status.resident_bytes && header->state != REGION_EXECUTING
                ? status.resident_bytes
                : 0;
    } else if (has_status && client_holds_region(client)) {
        uint64_t certain_ns = !rate                      ? status.cpu_ns
                              : status.cpu_ns > slack_ns ? status.cpu_ns - slack_ns
                                                         : 0;
        if (certain_ns > usage.clock.at_least_ns)
            usage.clock.at_least_ns = certain_ns;
        usage.clock.at_most_ns = status.cpu_ns + slack_ns;
        usage.resident_bytes = status.resident_bytes;
    }
    return usage;
}

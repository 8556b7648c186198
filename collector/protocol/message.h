/* message.h: what a collector sends to its engine, one message on each connection.
 *
 * The socket is SOCK_SEQPACKET, and nothing is sent back on it. A message is this struct, then the
 * series (see tree.h). It carries descriptors: the region's and /proc/self/stat as
 * the flags say, then module files. The engine thus opens nothing on a client's behalf. A message
 * with no descriptor only wakes the engine to look at the region. */
#pragma once

#include <stdint.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "collector/protocol/region.h"

enum {
    MESSAGE_MAX_DESCRIPTORS = 48,
    MESSAGE_HAS_REGION = 1,
    MESSAGE_HAS_STATUS = 2,
};

struct message {
    uint32_t version; /* REGION_VERSION */
    uint32_t flags;
    uint64_t token;
    uint64_t region_id;
    int32_t failure;        /* The errno that keeps the process from registering a region, or 0. */
    uint32_t pid_namespace; /* Its inode number, for a sidecar; otherwise 0. */
};

union message_control {
    struct cmsghdr header;
    char room[CMSG_SPACE(MESSAGE_MAX_DESCRIPTORS * sizeof(int))];
};

/* Fills in the address of a socket file, or of an abstract socket if `name` starts with '@'.
 * Returns its length, or 0 if the name is too long. Context: signal-safe. */
socklen_t message_address(const char *name, struct sockaddr_un *address);

/* A file that `grows` keeps its identity while it is written. Context: signal-safe. */
struct region_file_identity message_file_identity(const struct stat *status, bool grows);

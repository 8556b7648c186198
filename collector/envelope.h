/* envelope.h: packs one message with its descriptors, and sends it to an engine.
 *
 * Nothing here blocks or is a cancellation point. Context: signal-safe. May change errno. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "collector/protocol/message.h"
#include "collector/protocol/region.h"
#include "collector/protocol/tree.h"

/* Zero it to begin. The caller closes its descriptors, except the region's, which is borrowed. */
struct envelope {
    struct message message;
    int descriptors[MESSAGE_MAX_DESCRIPTORS];
    size_t count;
    size_t essential_count; /* Those ahead of the modules' files. */
};

/* Goes first, so the region's is descriptor 0. Also frees the region for any engine to claim. */
void envelope_add_region(struct envelope *envelope, const struct region *region,
                         const struct tree *destination);

/* Adds files from number `first` on, as many as fit. Returns the number that comes next. */
uint32_t envelope_add_modules(struct envelope *envelope, const struct region *region,
                              uint32_t first);

/* Adds nothing unless the process has a perf map of its own. */
void envelope_add_perf_map(struct envelope *envelope, const struct region *region);

/* A connection for one message, which the caller closes, or -1. */
int envelope_connect(const struct tree *destination);

/* Returns 0 or a negative errno. */
int envelope_send(const struct tree *destination, int connection, struct envelope *envelope);

/* Connects and sends a message with no descriptors. Returns whether it went. */
bool envelope_send_bare(const struct tree *destination, int32_t failure);

void envelope_close_descriptor(int descriptor);

#include "collector/link.h"

#include <errno.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "collector/envelope.h"
#include "collector/libc/optional.h"
#include "collector/protocol/message.h"
#include "collector/storage.h"
#include "collector/unwind/modules.h"

static constexpr uint64_t FIRST_RETRY_NS = 4 * NS_PER_MS;
#define LAST_RETRY_NS NS_PER_SECOND
static constexpr uint64_t LAST_PERF_MAP_RETRY_NS = 2 * NS_PER_SECOND;
static constexpr uint64_t FIRST_REPEAT_NS = 4 * NS_PER_SECOND;
static constexpr uint64_t FLUSH_BEGIN_NS = 750 * NS_PER_MS;
static constexpr uint64_t FLUSH_DEADLINE_NS = 5 * NS_PER_SECOND;

static const struct tree *_Atomic tree;
static atomic_flag is_sending = ATOMIC_FLAG_INIT;

/* Changed only by the thread that set `is_sending`. */
static _Atomic bool is_registered;
static _Atomic uint32_t modules_sent, files_wanted_seen;
static _Atomic uint64_t retry_at_ns, perf_map_sought_ns, perf_map_delay_ns;
static uint64_t retry_delay_ns;
static int registration_error; /* Why a listening engine was not sent the region, or 0. */
static bool has_reported_error;

/* The last registration with a sidecar. */
static struct {
    struct region_file_identity socket;
    uint64_t repeats_at_ns, patience_ns;
} offer;

enum {
    WITH_REGION = 1,
    WITH_MODULES = 2,
    WITH_PERF_MAP = 4,
};

static bool send_contents(int connection, const struct region *region, unsigned contents,
                          struct envelope *envelope)
{
    if (contents & WITH_REGION)
        envelope_add_region(envelope, region, tree);
    uint32_t next_module = contents & WITH_MODULES
                               ? envelope_add_modules(envelope, region, modules_sent)
                               : modules_sent;
    if (contents == WITH_MODULES && next_module == modules_sent)
        return false;

    int err = envelope_send(tree, connection, envelope);
    if (!err)
        modules_sent = next_module;
    if (!(contents & WITH_REGION))
        return !err;
    if (err == -ETOOMANYREFS) {
        while (envelope->count > envelope->essential_count)
            envelope_close_descriptor(envelope->descriptors[--envelope->count]);
        err = envelope_send(tree, connection, envelope);
    }
    registration_error = -err;
    return !err;
}

static bool deliver(const struct region *region, unsigned contents)
{
    struct envelope envelope = {};
    if (contents & WITH_PERF_MAP) {
        envelope_add_perf_map(&envelope, region);
        if (!envelope.count)
            return true;
    }
    int connection = envelope_connect(tree);
    bool is_sent = connection >= 0 && send_contents(connection, region, contents, &envelope);
    /* The region's descriptor is only borrowed. */
    for (size_t index = contents & WITH_REGION ? 1 : 0; index < envelope.count; index++)
        envelope_close_descriptor(envelope.descriptors[index]);
    if (connection >= 0)
        envelope_close_descriptor(connection);
    return is_sent;
}

static bool heartbeat_is_fresh(const struct region_header *header, uint64_t now_ns)
{
    uint64_t age = now_ns / NS_PER_SECOND - header->heartbeat_seconds;
    return age + 1 <= REGION_HEARTBEAT_STALE_SECONDS + 1; /* The coarse clock may lag. */
}

static struct region_file_identity sidecar_identity(void)
{
    struct stat status;
    return tree->home != TREE_HOME_SIDECAR || stat(tree->socket, &status)
               ? (struct region_file_identity){}
               : message_file_identity(&status, false);
}

static bool is_offered_to(struct region_file_identity socket)
{
    return is_registered && !memcmp(&socket, &offer.socket, sizeof socket);
}

static bool register_region(const struct region *region, uint64_t now_ns, bool is_last_chance)
{
    /* A new sidecar makes a new socket file, and needs every module. The same one is stalled or
     * full, and is asked ever more rarely, so that descriptors do not pile up in its socket. */
    struct region_file_identity socket = sidecar_identity();
    bool is_repeat = is_offered_to(socket);
    if (is_repeat && now_ns < offer.repeats_at_ns)
        return false;
    /* Otherwise the engine asks for the files, which shows that it is not stalled. */
    bool sends_files =
        !is_registered || (!is_repeat && (optional_is_single_threaded() || is_last_chance));
    if (is_registered && sends_files)
        modules_sent = 0;
    if (!deliver(region, WITH_REGION | (sends_files ? WITH_MODULES : 0)))
        return false;
    offer.socket = socket;
    offer.patience_ns = is_repeat ? 2 * offer.patience_ns : FIRST_REPEAT_NS;
    offer.repeats_at_ns = now_ns + offer.patience_ns;
    is_registered = true;
    region->header->heartbeat_seconds = now_ns / NS_PER_SECOND;
    /* A tree's own agent never starts again. */
    if (tree->home == TREE_HOME_RUN || tree->home == TREE_HOME_DETACHED)
        storage_close_descriptor();
    return true;
}

static bool needs_registering(const struct region_header *header, uint64_t now_ns)
{
    return !is_registered ||
           (tree->home == TREE_HOME_SIDECAR && !heartbeat_is_fresh(header, now_ns));
}

/* The first sighting may be long before there is a map: a library that the loader is relocating is
 * in no module yet. So a new sighting waits less, until many of them have found nothing. */
static bool needs_perf_map(const struct region *region, uint64_t now_ns)
{
    enum modules_sighting sighting = modules_saw_generated_code();
    return sighting && !region->modules[0].has_file &&
           now_ns - perf_map_sought_ns >=
               (sighting == SEEN_LATELY ? perf_map_delay_ns : LAST_PERF_MAP_RETRY_NS);
}

static uint64_t longer_delay(uint64_t delay_ns, uint64_t at_most_ns)
{
    delay_ns = delay_ns ? 2 * delay_ns : FIRST_RETRY_NS;
    return delay_ns < at_most_ns ? delay_ns : at_most_ns;
}

static bool send_what_is_due(const struct region *region, uint64_t now_ns, bool is_last_chance)
{
    struct region_header *header = region->header;
    /* The heartbeat of a sidecar that was killed stays fresh for a while. */
    bool is_due =
        needs_registering(header, now_ns) || (is_last_chance && !is_offered_to(sidecar_identity()));
    if (is_due && !register_region(region, now_ns, is_last_chance))
        return false;
    if (!heartbeat_is_fresh(header, now_ns))
        return false;
    if (files_wanted_seen != header->files_wanted) {
        files_wanted_seen = header->files_wanted;
        modules_sent = 0;
    }
    while (modules_sent < header->module_count) {
        if (!deliver(region, WITH_MODULES))
            return false;
    }
    if (!needs_perf_map(region, is_last_chance ? UINT64_MAX : now_ns))
        return true;
    if (modules_saw_generated_code() == SEEN_LATELY)
        perf_map_delay_ns = longer_delay(perf_map_delay_ns, LAST_PERF_MAP_RETRY_NS);
    perf_map_sought_ns = now_ns;
    modules_age_sighting();
    return deliver(region, WITH_PERF_MAP);
}

enum occasion {
    FIRST_CHANCE,
    AFTER_SAMPLE,
    LAST_CHANCE,
};

[[gnu::noinline]] static void attempt(uint64_t now_ns, enum occasion occasion)
{
    if (!tree || !storage_is_ours() || atomic_flag_test_and_set(&is_sending))
        return;
    struct region region = storage->region;
    bool is_done = !region.header || send_what_is_due(&region, now_ns, occasion != AFTER_SAMPLE);
    retry_delay_ns = is_done ? 0 : longer_delay(retry_delay_ns, LAST_RETRY_NS);
    retry_at_ns = now_ns + retry_delay_ns;
    /* A lost descriptor does not come back, but anything else may pass. */
    if (registration_error && !has_reported_error &&
        (registration_error == EBADF || occasion == LAST_CHANCE))
        has_reported_error = envelope_send_bare(tree, registration_error);
    atomic_flag_clear(&is_sending);
}

void link_maintain(void)
{
    const struct region_header *header = storage_header();
    const struct tree *destination = tree;
    if (!header || !destination)
        return;
    bool has_news =
        modules_sent < header->module_count || files_wanted_seen != header->files_wanted;
    if (!has_news && is_registered && destination->home != TREE_HOME_SIDECAR &&
        !modules_saw_generated_code())
        return;
    uint64_t now_ns = clock_ns(CLOCK_REALTIME_COARSE);
    /* The difference also wraps round if the clock was set back. */
    if (retry_at_ns - now_ns - 1 >= LAST_RETRY_NS &&
        (has_news || needs_registering(header, now_ns) || needs_perf_map(&storage->region, now_ns)))
        attempt(now_ns, AFTER_SAMPLE);
}

void link_catch_up(void)
{
    attempt(clock_ns(CLOCK_REALTIME_COARSE), LAST_CHANCE);
}

void link_open(const struct tree *destination, bool has_files)
{
    tree = destination;
    atomic_flag_clear(&is_sending);
    is_registered = has_reported_error = false;
    registration_error = 0;
    files_wanted_seen = storage_header()->files_wanted;
    retry_delay_ns = 0;
    perf_map_sought_ns = perf_map_delay_ns = 0;
    if (!has_files)
        modules_sent = 0;
    attempt(clock_ns(CLOCK_REALTIME_COARSE), FIRST_CHANCE);
}

void link_report_failure(const struct tree *destination, int error_number)
{
    envelope_send_bare(destination, error_number);
}

bool link_is_alive(void)
{
    const struct region_header *header = storage_header();
    return header && is_registered && heartbeat_is_fresh(header, clock_ns(CLOCK_REALTIME_COARSE));
}

static bool wait_for(_Atomic uint32_t *counter, uint32_t wanted, uint64_t deadline_ns)
{
    struct timespec deadline = timespec_from_ns(deadline_ns);
    for (uint32_t seen; (int32_t)((seen = *counter) - wanted) < 0;) {
        if (syscall(SYS_futex, counter, FUTEX_WAIT_BITSET, seen, &deadline, nullptr,
                    FUTEX_BITSET_MATCH_ANY) &&
            errno != EAGAIN && errno != EINTR)
            return false;
    }
    return true;
}

int link_flush(void)
{
    link_catch_up();
    struct region_header *header = storage_header();
    if (!header || !link_is_alive())
        return -ETIMEDOUT;
    uint32_t request = atomic_fetch_add(&header->flushes_requested, 1) + 1;
    /* An engine in this process that cannot be rung still sees the request at its next beat. */
    bool is_rung = envelope_send_bare(tree, 0);
    if (!is_rung && tree->home != TREE_HOME_EMBEDDED)
        return -ETIMEDOUT;

    /* A stopped agent costs only the short wait. */
    uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    uint64_t begin_ns = tree->home == TREE_HOME_EMBEDDED ? FLUSH_DEADLINE_NS : FLUSH_BEGIN_NS;
    if (!wait_for(&header->flushes_begun, request, start_ns + begin_ns) ||
        !wait_for(&header->flushes_done, request, start_ns + FLUSH_DEADLINE_NS))
        return -ETIMEDOUT;
    return header->flush_delivered ? 0 : -EIO;
}

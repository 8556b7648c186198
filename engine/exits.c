#include "engine/exits.h"

#include "base/clock.h"

/* After this, the pid may be another process's. */
static constexpr uint64_t RECORD_LIFE_NS = 5 * NS_PER_SECOND;

void exits_note(struct exits *exits, const struct client *client)
{
    const struct region_header *header = client_header(client);
    if (header->state != REGION_EXITED || !reader_records_cpu(&client->reader))
        return;
    exits->records[(uint32_t)client->process.own_pid % EXITS_CAPACITY] = (struct exit_record){
        .labels = client->reader.labels,
        .parent = {.own_pid = header->parent_pid, .pid_namespace = client->process.pid_namespace},
        .known_ns = header->accounted_cpu_ns + header->children_cpu_ns,
        .ended_at_ns = client->ended_at_ns,
    };
}

void exits_take(struct exits *exits, const struct client *parent, struct reader_sink sink)
{
    struct region_header *header = client_header(parent);
    uint32_t count = header->reaped_count;
    for (uint32_t place = 0; place < count && place < REGION_REAPED; place++) {
        uint64_t reaped = header->reaped[place];
        int32_t pid = (int32_t)(reaped & ((1 << REGION_PID_BITS) - 1));
        struct exit_record *record = &exits->records[pid % EXITS_CAPACITY];
        if (!pid || record->labels.pid != pid ||
            record->parent.own_pid != parent->process.own_pid ||
            record->parent.pid_namespace != parent->process.pid_namespace ||
            !atomic_compare_exchange_strong(&header->reaped[place], &reaped, 0))
            continue;
        if (clock_ns(CLOCK_MONOTONIC) - record->ended_at_ns < RECORD_LIFE_NS)
            reader_give_marker(record->labels, MARKER_EXIT,
                               (reaped >> REGION_PID_BITS) * 1000 - record->known_ns, sink);
        record->labels.pid = 0;
    }
}

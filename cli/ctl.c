/* ctl.c: `profcast ctl`, which controls the sampling of running processes. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/log.h"
#include "cli/regions.h"
#include "cli/verbs.h"
#include "collector/protocol/control.h"

static constexpr uint64_t DUMP_DEADLINE_NS = 10 * NS_PER_SECOND;

static const char usage[] =
    "Usage: profcast ctl PID ACTION\n\n"
    "PID is a profiled process, or `profcast run` or an agent for all of its processes.\n\n"
    "  pause, resume   Stop and start recording samples\n"
    "  set KEY=VALUE   Change cpu.rate, heap.interval, wall.rate or contention.interval\n"
    "  dump            End the window now, and wait until its profiles are delivered\n"
    "  counters        Print the rates and counters of each process\n";

static bool pause_one(struct region_header *header, const char *)
{
    control_pause(header);
    return true;
}

static bool resume_one(struct region_header *header, const char *)
{
    control_resume(header);
    return true;
}

static bool set_one(struct region_header *header, const char *setting)
{
    return !control_set(header, setting);
}

static bool print_counters(struct region_header *header, const char *)
{
    printf("pid %d\nrecording %d\n", header->pid,
           header->state < REGION_STOPPING && control_is_recording(header));
    printf("cpu.rate %" PRIu64 "\nheap.interval %" PRIu64 "\nwall.rate %" PRIu64
           "\ncontention.interval %" PRIu64 "ns\n",
           header->cpu_rate, header->heap_interval, header->wall_rate,
           header->contention_interval_ns);
    printf("live_bytes %" PRIu64 "\npeak_bytes %" PRIu64 "\n",
           header->live_bytes >> REGION_FRACTION_BITS, header->peak_bytes >> REGION_FRACTION_BITS);
    for (int counter = 0; counter < COUNTER_COUNT; counter++)
        printf("%s %" PRIu64 "\n", control_counter_names[counter], header->counters[counter]);
    return true;
}

static bool request_dump(struct region_header *header, const char *)
{
    header->flushes_requested++;
    return true;
}

/* The engine sees the request at its next heartbeat. A process that ends is exported anyway. */
static bool await_dump(struct region_header *header, const char *)
{
    uint32_t request = header->flushes_requested;
    uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + DUMP_DEADLINE_NS;
    while ((int32_t)(header->flushes_done - request) < 0 && header->state == REGION_RUNNING) {
        if (clock_ns(CLOCK_MONOTONIC) > deadline_ns) {
            log_message("the engine of process %d does not answer", header->pid);
            return false;
        }
        nanosleep(&(struct timespec){.tv_nsec = 10 * NS_PER_MS}, nullptr);
    }
    bool is_delivered = header->flush_delivered || header->state != REGION_RUNNING;
    if (!is_delivered)
        log_message("a destination has not taken the profiles yet");
    return is_delivered;
}

typedef bool action_step(struct region_header *header, const char *argument);

static const struct action {
    const char *name;
    int argument_count;
    action_step *steps[2]; /* Each is done for every process before the next. */
} actions[] = {
    {"pause", 0, {pause_one}},
    {"resume", 0, {resume_one}},
    {"set", 1, {set_one}},
    {"dump", 0, {request_dump, await_dump}},
    {"counters", 0, {print_counters}},
};

static int act(const struct action *action, pid_t pid, const char *argument)
{
    struct regions regions;
    int err = regions_open(pid, &regions);
    if (err)
        log_message("cannot control process %d: %s", pid,
                    err == -ENODATA  ? "it is not being profiled"
                    : err == -EACCES ? "only its owner and root may"
                                     : strerror(-err));
    bool is_done = !err;
    for (size_t step = 0; step < ARRAY_LENGTH(action->steps) && action->steps[step]; step++) {
        for (size_t index = 0; is_done && index < regions.count; index++)
            is_done = action->steps[step](regions.headers[index], argument);
    }
    regions_close(&regions);
    return is_done ? EXIT_SUCCESS : EXIT_FAILURE;
}

int ctl_main(int argc, char **argv)
{
    if (argc > 1 && verbs_asks_for_help(argv[1])) {
        (void)fputs(usage, stdout);
        return EXIT_SUCCESS;
    }
    char *end = nullptr;
    long pid = argc > 2 ? strtol(argv[1], &end, 10) : 0;
    for (size_t index = 0; pid > 0 && pid <= INT32_MAX && !*end && index < ARRAY_LENGTH(actions);
         index++) {
        if (!strcmp(argv[2], actions[index].name) && argc == 3 + actions[index].argument_count)
            return act(&actions[index], (pid_t)pid, argv[3]);
    }
    (void)fputs(usage, stderr);
    return EXIT_USAGE;
}

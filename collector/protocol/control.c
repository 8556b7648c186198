#include "collector/protocol/control.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/log.h"
#include "base/random.h"

const char *const control_counter_names[COUNTER_COUNT] = {
    [COUNTER_CPU_SAMPLES] = "cpu_samples",
    [COUNTER_HEAP_SAMPLES] = "heap_samples",
    [COUNTER_WALL_SAMPLES] = "wall_samples",
    [COUNTER_CONTENTION_SAMPLES] = "contention_samples",
    [COUNTER_LOST_SAMPLES] = "lost_samples",
    [COUNTER_CUT_STACKS] = "cut_stacks",
    [COUNTER_THINNED_BLOCKS] = "thinned_blocks",
    [COUNTER_THREADS_SEEN] = "wall_threads_seen",
    [COUNTER_THREADS_SAMPLED] = "wall_threads_sampled",
    [COUNTER_THREADS_GONE] = "wall_threads_gone",
    [COUNTER_THREADS_FAILED] = "wall_threads_failed",
};

struct duty duty_from_config(const struct config *config)
{
    uint64_t period_ns =
        config->duty.length_ns < config->duty.period_ns ? config->duty.period_ns : 0;
    if (!period_ns && !config->duty.delay_ns)
        return (struct duty){};
    uint64_t phase_ns = period_ns ? random_seed() % period_ns : 0;
    return (struct duty){clock_ns(CLOCK_REALTIME) + config->duty.delay_ns + phase_ns, period_ns,
                         config->duty.length_ns};
}

static uint64_t time_until(struct duty duty, uint64_t moment_ns)
{
    uint64_t elapsed_ns = moment_ns > duty.begins_ns ? moment_ns - duty.begins_ns : 0;
    if (!duty.period_ns || duty.length_ns >= duty.period_ns)
        return elapsed_ns;
    uint64_t rest_ns = elapsed_ns % duty.period_ns;
    return elapsed_ns / duty.period_ns * duty.length_ns +
           (rest_ns < duty.length_ns ? rest_ns : duty.length_ns);
}

uint64_t duty_time(struct duty duty, uint64_t from_ns, uint64_t to_ns)
{
    return to_ns > from_ns ? time_until(duty, to_ns) - time_until(duty, from_ns) : 0;
}

uint64_t duty_next(struct duty duty, uint64_t from_ns)
{
    if (from_ns < duty.begins_ns)
        return duty.begins_ns;
    uint64_t rest_ns = duty.period_ns ? (from_ns - duty.begins_ns) % duty.period_ns : 0;
    return rest_ns < duty.length_ns || !duty.period_ns ? from_ns
                                                       : from_ns - rest_ns + duty.period_ns;
}

void control_set_duty(struct region_header *header, struct duty duty)
{
    header->duty_length_ns = duty.length_ns;
    header->duty_period_ns = duty.period_ns;
    header->duty_begins_ns = duty.begins_ns;
}

void control_pause(struct region_header *header)
{
    atomic_compare_exchange_strong(&header->paused_at_ns, &(uint64_t){}, clock_ns(CLOCK_REALTIME));
}

void control_resume(struct region_header *header)
{
    uint64_t paused_at_ns = atomic_exchange(&header->paused_at_ns, 0);
    if (paused_at_ns)
        header->paused_ns +=
            duty_time(control_duty(header), paused_at_ns, clock_ns(CLOCK_REALTIME));
}

uint64_t control_paused_ns(const struct region_header *header, uint64_t now_ns)
{
    uint64_t earlier_ns = header->paused_ns;
    uint64_t paused_at_ns = header->paused_at_ns;
    return earlier_ns + (paused_at_ns ? duty_time(control_duty(header), paused_at_ns, now_ns) : 0);
}

static int apply(struct region_header *header, const struct config *config)
{
    const struct {
        const char *key;
        uint64_t value;
        _Atomic uint64_t *field;
        uint32_t pin, needs;
    } rates[] = {
        {"cpu.rate", config->cpu.rate, &header->cpu_rate, REGION_PINS_CPU_RATE, REGION_HAS_TIMERS},
        {"heap.interval", config->heap.interval, &header->heap_interval, REGION_PINS_HEAP_INTERVAL,
         0},
        {"wall.rate", config->wall.rate, &header->wall_rate, 0, REGION_HAS_WALL_SAMPLER},
        {"contention.interval", config->contention.interval_ns, &header->contention_interval_ns, 0,
         0},
    };
    for (size_t index = 0; index < ARRAY_LENGTH(rates); index++) {
        if (config_source(config, rates[index].key) != CONFIG_FROM_FLAG)
            continue;
        if (rates[index].value && rates[index].needs & ~header->abilities) {
            log_message("%s cannot be raised in a process that started with 0", rates[index].key);
            return -EINVAL;
        }
        header->pinned |= rates[index].pin;
        *rates[index].field = rates[index].value;
        return 0;
    }
    log_message("only cpu.rate, heap.interval, wall.rate and contention.interval can change while "
                "a program runs");
    return -EINVAL;
}

int control_set(struct region_header *header, const char *setting)
{
    char *flag = config_flag_for(setting);
    if (!flag)
        return -ENOMEM;
    struct config *config = nullptr;
    struct config_error error = {"that setting cannot change while a program runs"};
    int err = config_load(&(struct config_input){.flags = &flag, .flag_count = 1}, &config, &error);
    if (err)
        log_message("%s", error.message);
    else
        err = apply(header, config);
    config_destroy(err == -ENOTSUP ? nullptr : config);
    free(flag);
    return err == -ENOTSUP ? -EINVAL : err;
}

#include "engine/timeline.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "engine/state.h"

static void clear_list(struct timeline_list *list)
{
    sums_clear(&list->stacks);
    free(list->events);
    *list = (struct timeline_list){};
}

void timeline_clear(struct timeline *timeline)
{
    clear_list(&timeline->kept);
    timeline->cut_ns = 0;
}

static int compare_times(const void *left, const void *right)
{
    return array_compare_words(&((const struct timeline_event *)left)->time_ns,
                               &((const struct timeline_event *)right)->time_ns);
}

void timeline_sort(struct timeline_event *events, size_t count)
{
    if (count)
        qsort(events, count, sizeof *events, compare_times);
}

static void add_event(struct timeline_list *list, struct sample sample, struct timeline_event event)
{
    sample.values[0] = sample.values[1] = 0;
    if (!ARRAY_RESERVE(list->events, list->capacity, list->count + 1) &&
        (event.stack = sums_add(&list->stacks, &sample)) != SUMS_NO_INDEX)
        list->events[list->count++] = event;
}

/* With only the stacks that those events use. */
static struct timeline_list copy_events(struct engine *engine, size_t first, size_t end)
{
    const struct timeline_list *kept = &engine->timeline.kept;
    struct timeline_list copy = {.stacks = engine_new_sums(engine)};
    for (size_t index = first; index < end; index++)
        add_event(&copy, sums_get(&kept->stacks, kept->events[index].stack), kept->events[index]);
    return copy;
}

/* Samples arrive out of order, by up to a beat, so even the earliest need room for latecomers. */
static void make_room(struct engine *engine, bool keeps_earliest)
{
    struct timeline *timeline = &engine->timeline;
    size_t count = timeline->kept.count;
    size_t first = keeps_earliest ? 0 : count - count / 2;
    size_t end = keeps_earliest ? count * 7 / 8 : count;
    timeline_sort(timeline->kept.events, count);
    timeline->cut_ns = timeline->kept.events[keeps_earliest ? end : first - 1].time_ns;
    struct timeline_list rest = copy_events(engine, first, end);
    clear_list(&timeline->kept);
    timeline->kept = rest;
}

static bool is_cut_off(const struct timeline *timeline, uint64_t time_ns, bool keeps_earliest)
{
    return timeline->cut_ns &&
           (keeps_earliest ? time_ns >= timeline->cut_ns : time_ns <= timeline->cut_ns);
}

void timeline_add(struct engine *engine, const struct sample *sample)
{
    struct timeline *timeline = &engine->timeline;
    struct timeline_list *kept = &timeline->kept;
    struct timeline_event event = {.time_ns = (uint64_t)sample->values[1],
                                   .thread = (int32_t)sample->values[0]};
    /* One process whose clock runs ahead must not move the cut past the samples of all others. */
    uint64_t now_ns = clock_ns(CLOCK_BOOTTIME);
    event.time_ns = event.time_ns < now_ns ? event.time_ns : now_ns;
    bool keeps_earliest = engine->config->timeline.keep == CONFIG_KEEP_EARLIEST;
    if (!engine->config->timeline.file || is_cut_off(timeline, event.time_ns, keeps_earliest))
        return;
    if (!kept->stacks.catalog)
        kept->stacks = engine_new_sums(engine);
    add_event(kept, *sample, event);
    timeline->has_news = true;
    if (kept->count > engine->config->timeline.max_samples ||
        (kept->count && sums_memory(&kept->stacks) > engine->max_sums_memory / 2))
        make_room(engine, keeps_earliest);
}

void timeline_export(struct engine *engine)
{
    struct timeline *timeline = &engine->timeline;
    if (!timeline->has_news || !engine->config->timeline.file)
        return;
    /* A copy, because sampling goes on while the builder reads. */
    struct timeline_list whole = copy_events(engine, 0, timeline->kept.count);
    struct job *job = job_create(JOB_TIMELINE, PROFILE_CPU, &whole.stacks, nullptr);
    if (job && (job->path = strdup(engine->config->timeline.file))) {
        job->events = whole.events;
        job->event_count = whole.count;
        whole.events = nullptr;
        timeline->has_news = false;
        builder_submit(engine->builder, job);
    } else if (job) {
        job_destroy(job);
    }
    clear_list(&whole);
}

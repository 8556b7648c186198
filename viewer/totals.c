#include "viewer/totals.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdckdint.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/log.h"
#include "config/text.h"
#include "exporter/hash.h"
#include "pprof/merge.h"
#include "viewer/moment.h"
#include "viewer/snapshots.h"
#include "viewer/units.h"

static int find_total(struct totals *totals, const struct input *input, struct total **out)
{
    /* Another producer can call a sample type "heap". */
    char *key = text_format("%d %s", input->kind, input->kind_name);
    char *name = strdup(input->kind_name);
    uint32_t index;
    int added = key && name && !ARRAY_RESERVE(totals->items, totals->capacity, totals->count + 1)
                    ? intern_add(&totals->names, key, strlen(key), &index)
                    : -ENOMEM;
    free(key);
    if (added > 0)
        totals->items[totals->count++] = (struct total){
            .kind = input->kind, .name = name, .is_snapshot = input->is_snapshot, .service = ""};
    else
        free(name);
    if (added < 0)
        return added;
    *out = &totals->items[index];
    return 0;
}

/* 0 if unknown. A result's duration lacks its gaps and counts each instance, so it does not tell.
 */
static int64_t end_of(const struct profile *profile)
{
    int64_t end_ns = 0;
    size_t cursor = 0;
    for (const char *mark; (mark = profile_next_comment(profile, INPUTS_END_MARK, &cursor));) {
        int64_t marked_ns = strtoll(mark, nullptr, 10);
        end_ns = marked_ns > end_ns ? marked_ns : end_ns;
    }
    struct profile_timing timing = profile_timing(profile);
    if (end_ns || !timing.time_ns)
        return end_ns;
    return ckd_add(&end_ns, timing.time_ns, timing.duration_ns) ? 0 : end_ns;
}

static int add_flow(struct total *total, struct input *input)
{
    int64_t whole_total, end_ns = end_of(input->profile);
    bool is_running_total = (input->kind == PROFILE_ALLOC || input->kind == PROFILE_CONTENTION) &&
                            !profile_timing(input->profile).duration_ns;
    if (ckd_add(&whole_total, total->whole_total, input->whole_total))
        return -EOVERFLOW;
    if (total->profile) {
        int err = profile_merge(total->profile, input->profile, nullptr);
        if (err)
            return err;
    } else {
        total->profile = input->profile;
        total->sample_type = input->sample_type;
        input->profile = nullptr;
    }
    struct profile_timing sum = profile_timing(total->profile);
    if (!ckd_add(&sum.duration_ns, sum.duration_ns, input->idle_ns))
        profile_set_timing(total->profile, sum);
    total->whole_total = whole_total;
    total->first_ns = sum.time_ns;
    if (end_ns > total->last_ns)
        total->last_ns = end_ns;
    total->running_total_count += is_running_total;
    uint64_t instance = hash_text(0, input->instance);
    total->has_many_instances |= total->input_count && instance != total->instance_hash;
    total->instance_hash = instance;
    return 0;
}

int totals_add(void *totals, struct input *input)
{
    struct total *total;
    int err = find_total(totals, input, &total);
    if (err)
        return err;
    err = total->is_snapshot ? snapshots_add(&total->snapshots, input) : add_flow(total, input);
    total->input_count += !err;
    return err;
}

static int compare_totals(const void *left_total, const void *right_total)
{
    const struct total *left = left_total, *right = right_total;
    return left->kind != right->kind ? left->kind - right->kind : strcmp(left->name, right->name);
}

int totals_finish(struct totals *totals)
{
    for (size_t index = 0; index < totals->count; index++) {
        struct total *total = &totals->items[index];
        int err = total->input_count ? 0 : -ENOMEM;
        if (!err && total->is_snapshot)
            err = snapshots_finish(total->snapshots, total);
        if (err) {
            log_message("cannot combine the %s profiles: %s", total->name,
                        err == -EINVAL ? "their sample types differ" : text_of_error(err));
            return err;
        }
    }
    if (totals->count)
        qsort(totals->items, totals->count, sizeof *totals->items, compare_totals);
    return 0;
}

int totals_read(struct totals *totals, const struct inputs *inputs, struct inputs_tally *tally)
{
    int status = inputs_read(inputs, totals_add, totals, tally);
    return !status && totals_finish(totals) ? EXIT_FAILURE : status;
}

const struct total *totals_find(const struct totals *totals, const struct total *like)
{
    const struct total *found = totals->count ? bsearch(like, totals->items, totals->count,
                                                        sizeof *totals->items, compare_totals)
                                              : nullptr;
    return found && !strcmp(profile_sample_type(found->profile, found->sample_type).unit,
                            profile_sample_type(like->profile, like->sample_type).unit)
               ? found
               : nullptr;
}

void totals_clear(struct totals *totals)
{
    for (size_t index = 0; index < totals->count; index++) {
        free(totals->items[index].name);
        profile_destroy(totals->items[index].profile);
        snapshots_destroy(totals->items[index].snapshots);
    }
    free(totals->items);
    intern_clear(&totals->names);
    *totals = (struct totals){};
}

static void describe_span(const struct total *total, struct text *out)
{
    struct text *first = TEXT_BUFFER(32), *last = TEXT_BUFFER(32);
    moment_format(total->first_ns, first);
    moment_format(total->last_ns, last);
    size_t date_length = strcspn(first->data, " ") + 1;
    text_add(out, ", %s", first->data);
    if (total->last_ns > total->first_ns && strcmp(first->data, last->data))
        text_add(out, " to %s",
                 last->data + (strncmp(first->data, last->data, date_length) ? 0 : date_length));
    text_add(out, " UTC");
}

void total_describe(const struct total *total, struct text *out)
{
    int64_t duration_ns = profile_timing(total->profile).duration_ns;
    if (!total->is_snapshot)
        text_add(out, "%zu file%s", total->input_count, total->input_count == 1 ? "" : "s");
    else if (total->instance_count > 1)
        text_add(out, "the latest snapshots of %zu instances", total->instance_count);
    else if (total->input_count > 1)
        text_add(out, "the latest of %zu snapshots", total->input_count);
    else
        text_add(out, "1 snapshot");
    if (total->instance_count == 1 && *total->service)
        text_add(out, " (%s)", total->service);
    if (!total->is_snapshot && duration_ns > 0)
        text_add(out, ", %s recorded", UNITS(duration_ns, "nanoseconds"));
    if (total->first_ns)
        describe_span(total, out);
    if (total->running_total_count > 1)
        text_add(out,
                 "; these are running totals, so the sum is too high if a process has several");
    if (total->other_instance_count)
        text_add(out, "; %zu other run%s not shown", total->other_instance_count,
                 total->other_instance_count == 1 ? " or service is" : "s or services are");
}

const char *total_next_warning(const struct total *total, size_t *cursor)
{
    while (*cursor < profile_comment_count(total->profile)) {
        const char *comment = profile_comment(total->profile, (*cursor)++);
        if (!fnmatch("@(partial:|a process has a notice:|" INPUTS_LEFT_OUT_MARK ")*", comment,
                     FNM_EXTMATCH))
            return comment;
    }
    return nullptr;
}

double total_base_factor(const struct total *total, const struct total *base,
                         enum total_scale scale)
{
    int64_t size = 0, base_size = 0;
    if (scale == TOTAL_SCALE_TOTAL) {
        size = profile_total(total->profile, total->sample_type);
        base_size = profile_total(base->profile, base->sample_type);
    } else if (scale == TOTAL_SCALE_TIME && !total->is_snapshot) {
        size = profile_timing(total->profile).duration_ns;
        base_size = profile_timing(base->profile).duration_ns;
    }
    return size > 0 && base_size > 0 ? (double)size / (double)base_size : 1;
}

#include "engine/job.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "collector/protocol/frame.h"
#include "engine/label_list.h"
#include "engine/perfetto.h"
#include "engine/weights.h"

struct job *job_create(enum job_purpose purpose, enum profile_kind kind, struct sums *sums,
                       const char *series)
{
    struct job *job = calloc(1, sizeof *job);
    if (!job || (series && !(job->series = strdup(series)))) {
        free(job);
        return nullptr;
    }
    job->purpose = purpose;
    job->kind = kind;
    if (sums)
        job->sums = sums_take(sums);
    return job;
}

void job_comment(struct job *job, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (job->comment_count < JOB_MAX_COMMENTS &&
        vasprintf(&job->comments[job->comment_count], format, arguments) >= 0)
        job->comment_count++;
    va_end(arguments);
}

void job_destroy(struct job *job)
{
    sums_clear(&job->sums);
    profile_destroy(job->profile);
    while (job->comment_count)
        free(job->comments[--job->comment_count]);
    free(job->series);
    free(job->events);
    free(job->path);
    free(job);
}

/* pprof takes the first mapping for the main executable. In a tree, that is the program with the
 * most weight. */
static int add_main_program(struct naming *naming, const struct sums *sums)
{
    double *weights = calloc(sums->module_capacity + 1, sizeof *weights);
    if (!weights)
        return -ENOMEM;
    uint32_t heaviest = FRAME_NO_MODULE;
    for (size_t index = 0; index < sums_count(sums); index++) {
        struct sample sample = sums_get(sums, index);
        for (size_t depth = 0; depth < sample.depth; depth++) {
            uint32_t number = frame_module(sample.frames[depth]);
            const struct catalog_module *module = catalog_module(naming->catalog, number);
            if (module && module->record.is_program) {
                weights[number] += (double)sample.values[1] + 1;
                heaviest = weights[number] > weights[heaviest] ? number : heaviest;
                break;
            }
        }
    }
    free(weights);
    return heaviest ? naming_add_module(naming, heaviest) : 0;
}

struct labelling {
    struct label_list list;
    struct sample last; /* Neighbours mostly come from one thread, and share its labels. */
    uint32_t last_set;
};

static bool have_same_labels(const struct sample *left, const struct sample *right)
{
    return !memcmp(left->labels, right->labels, sizeof *left->labels) &&
           !memcmp(left->frames + left->depth, right->frames + right->depth,
                   left->labels->text_words * sizeof *left->frames);
}

static int add_labels(struct profile *profile, struct labelling *labelling,
                      const struct sample *sample)
{
    if (labelling->last.labels && have_same_labels(&labelling->last, sample))
        return 0;
    struct label_list *list = &labelling->list;
    label_list_fill(list, sample);
    labelling->last = *sample;
    return profile_add_label_set(profile, list->labels, list->count, &labelling->last_set);
}

static int add_sample(struct naming *naming, struct labelling *labelling, enum profile_kind kind,
                      const struct sample *sample, const int64_t values[2])
{
    uint32_t ids[REGION_MAX_DEPTH + 1];
    size_t depth = 0;
    bool is_of_memory = !strcmp(profile_kind_info(kind)->period_type.type, "space");
    const uint32_t *places = naming_take_expected(naming, sample->depth);
    for (size_t left = sample->depth; left; left--) {
        struct naming_location location = naming_location_at(naming, places[left - 1]);
        /* An allocation belongs to the code that said `new`, whichever library implements it. */
        if (depth || left == 1 || !is_of_memory || !location.is_operator_new)
            ids[depth++] = location.id;
    }
    const struct sample_labels *labels = sample->labels;
    if (labels->is_correction && labels->routine) {
        struct naming_location location;
        int err = naming_locate(naming, labels->routine, &location);
        if (err)
            return err;
        ids[depth++] = location.id;
    }

    int err = add_labels(naming->profile, labelling, sample);
    return err ? err
               : profile_add_sample_with_set(naming->profile, ids, depth, values,
                                             labelling->last_set);
}

static int fill_profile(const struct job *job, struct naming *naming)
{
    int64_t (*values)[2] = weights_compute(&job->sums, job->kind, job->timing.period);
    struct labelling labelling = {};
    profile_set_timing(job->profile, job->timing);
    int err = values ? add_main_program(naming, &job->sums) : -ENOMEM;
    for (size_t index = 0; !err && index < job->comment_count; index++)
        err = profile_add_comment(job->profile, job->comments[index]);
    for (size_t index = 0; !err && index < sums_count(&job->sums); index++) {
        struct sample sample = sums_get(&job->sums, index);
        if (values[index][0] || values[index][1])
            err = naming_expect(naming, sample.frames, sample.depth);
    }
    if (!err)
        err = naming_locate_expected(naming);
    for (size_t index = 0; !err && index < sums_count(&job->sums); index++) {
        struct sample sample = sums_get(&job->sums, index);
        if (values[index][0] || values[index][1])
            err = add_sample(naming, &labelling, job->kind, &sample, values[index]);
    }
    label_list_clear(&labelling.list);
    free(values);
    return err;
}

int job_make_profile(struct job *job, struct symbols *symbols, size_t max_jit_memory)
{
    int err = profile_create_kind(job->kind, &job->profile);
    struct naming naming = {.profile = job->profile,
                            .catalog = job->sums.catalog,
                            .symbols = symbols,
                            .max_jit_memory = max_jit_memory};
    if (!err)
        err = job->purpose == JOB_TIMELINE ? perfetto_write(job, &naming)
                                           : fill_profile(job, &naming);
    naming_clear(&naming);
    return err;
}

#include "viewer/inputs.h"

#include <errno.h>
#include <malloc.h>
#include <stdckdint.h>
#include <stdlib.h>

#include "base/log.h"
#include "config/text.h"
#include "pprof/origins.h"
#include "pprof/view.h"
#include "viewer/classify.h"
#include "viewer/listing.h"
#include "viewer/load.h"
#include "viewer/output.h"
#include "viewer/progress.h"
#include "viewer/sieve.h"

enum {
    EXIT_OVERLAP = 2,
    LONG_FILE_SIZE = 1 << 20,
    KEPT_MEMORY = 16 << 20,
};

struct reading {
    const struct inputs *inputs;
    inputs_visitor *visit;
    void *context;
    struct listing listing;
    struct intern names_seen, origins, origins_in_results;
    struct progress progress;
};

static void leave_out(struct reading *reading, const char *path, const char *problem)
{
    progress_hide(&reading->progress);
    listing_leave_out(&reading->listing, path, problem);
}

static bool is_result(const struct profile *profile)
{
    return profile_has_comment(profile, INPUTS_RESULT_MARK);
}

static bool is_selected(struct reading *reading, const struct file_name *name, struct input *input)
{
    const struct selection *selection = reading->inputs->selection;
    int64_t time_ns = profile_timing(input->profile).time_ns;
    bool has_range = selection->since_ns != INT64_MIN || selection->until_ns != INT64_MAX;
    if (classify(input, name->kind, selection) &&
        selection_wants_source(selection, input->service, name->run) &&
        selection_wants_series(selection, input->profile) &&
        (!has_range ||
         (time_ns && time_ns >= selection->since_ns && time_ns < selection->until_ns)))
        return true;
    misses_note(&reading->listing.misses, input->kind, time_ns);
    misses_note_types(&reading->listing.misses, input->profile);
    return false;
}

/* Whether a file with the same name of ours came before, as from a backup or in another format. */
static bool is_namesake(struct reading *reading, const struct input *input)
{
    const char *name = basename(input->path), *last_dot = strrchr(name, '.');
    return *input->instance &&
           !intern_add(&reading->names_seen, name,
                       strcmp(last_dot, ".pb") ? (size_t)(last_dot - name) : strlen(name),
                       &(uint32_t){});
}

static int hand_over(struct reading *reading, struct input *input, bool is_output)
{
    /* Other files with the same contents are both summed, as pprof does. */
    bool is_sum = is_output || is_result(input->profile);
    bool is_unique = is_sum || is_namesake(reading, input);
    enum origins_overlap overlap = origins_compare(
        is_unique ? &reading->origins : &reading->origins_in_results, input->profile);
    if (overlap == ORIGINS_SOME_SEEN) {
        progress_hide(&reading->progress);
        log_message("%s is an earlier result that holds some of the inputs before it; name it "
                    "first or leave it out",
                    input->path);
        return EXIT_OVERLAP;
    }
    if (overlap == ORIGINS_ALL_SEEN) {
        reading->listing.tally.repeated++;
        return 0;
    }
    input->whole_total = profile_total(input->profile, input->sample_type);
    int err = origins_note(&reading->origins, input->profile);
    if (!err && is_sum)
        err = origins_note(&reading->origins_in_results, input->profile);
    if (!err && is_sum && input->kind != KIND_FOREIGN)
        err = idle_note_result(&reading->listing.idle, input->profile,
                               (enum profile_kind)input->kind);
    if (!err && !is_output)
        err = sieve_apply(reading->inputs->selection, &input->profile);
    if (!err) {
        classify_name(input);
        err = reading->visit(reading->context, input);
    }
    if (err)
        leave_out(reading, input->path,
                  err == -EINVAL ? "its sample types differ from the others'" : text_of_error(err));
    reading->listing.tally.taken += !err;
    return 0;
}

/* A file that is named alone stands for its own window. */
static void add_idle_time(const struct reading *reading, const struct listing_file *file,
                          struct lull after, struct input *input)
{
    const struct inputs *inputs = reading->inputs;
    if (!*input->instance || input->kind == KIND_FOREIGN || is_result(input->profile) ||
        (inputs->path_count == 1 && !file->is_among_originals && !inputs->is_cumulative))
        return;
    enum profile_kind kind = (enum profile_kind)input->kind;
    struct lull before = idle_select(lull_before(input->profile, kind), inputs->selection);
    after = idle_select(after, inputs->selection);
    if (after.recorded_ns) {
        /* So that a result knows of it when the flow's next file tells of it again. */
        char comment[LULL_COMMENT_SIZE];
        lull_format(after, kind, comment);
        if (profile_add_comment(input->profile, comment))
            after = (struct lull){};
    }
    const struct idle *idle = &reading->listing.idle;
    if (ckd_add(&input->idle_ns, idle_new_ns(idle, before, kind), idle_new_ns(idle, after, kind)))
        input->idle_ns = 0;
}

static int read_file(struct reading *reading, const struct listing_file *file, struct lull after)
{
    struct file_name name = file_name_read(file->path);
    struct input input = {
        .path = file->path, .service = name.service, .run = name.run, .instance = name.instance};
    const char *problem;
    int status = 0, err = file->is_stream ? load_stream(reading->inputs->streams, file->path,
                                                        &input.profile, &problem)
                                          : load_profile(file->path, &input.profile, &problem);
    if (err) {
        /* A running agent can have deleted it since it was listed. */
        if (err != -ENOENT || !file->is_among_originals)
            leave_out(reading, file->path, problem);
    } else if (file->is_among_originals && is_result(input.profile)) {
        progress_hide(&reading->progress);
        log_message("%s: skipped, as the result of an earlier merge", file->path);
    } else if (is_selected(reading, &name, &input)) {
        add_idle_time(reading, file, after, &input);
        status = hand_over(reading, &input, false);
    }
    profile_destroy(input.profile);
    return status;
}

static int read_output(struct reading *reading)
{
    struct input input = {
        .path = reading->inputs->output, .service = "", .run = "", .instance = ""};
    const char *problem = "it could not be used";
    if (!load_profile(input.path, &input.profile, &problem)) {
        if (!classify(&input, KIND_ANY, reading->inputs->selection))
            classify(&input, KIND_ANY, &SELECTION_ALL);
        hand_over(reading, &input, true);
    }
    profile_destroy(input.profile);
    if (!reading->listing.tally.taken)
        log_message("cannot add to %s: %s; nothing was written", input.path, problem);
    return reading->listing.tally.taken ? 0 : EXIT_FAILURE;
}

static int read_files(struct reading *reading)
{
    const struct inputs *inputs = reading->inputs;
    struct listing *listing = &reading->listing;
    struct lull *after = calloc(listing->count + 1, sizeof *after);
    if (!after) {
        log_message("out of memory");
        return EXIT_FAILURE;
    }
    idle_find_after(&listing->idle, after);
    int status =
        inputs->is_cumulative && output_has_content(inputs->output) ? read_output(reading) : 0;
    for (size_t index = 0; !status && index < listing->count; index++) {
        const struct listing_file *file = &listing->files[index];
        progress_show(&reading->progress, index + 1, listing->count, file->size >= LONG_FILE_SIZE);
        status = read_file(reading, file, after[index]);
    }
    progress_hide(&reading->progress);
    free(after);
    return status;
}

int inputs_read(const struct inputs *inputs, inputs_visitor *visit, void *context,
                struct inputs_tally *tally)
{
    struct reading reading = {inputs, visit, context, .progress = progress_begin()};
    const struct inputs_tally *own = &reading.listing.tally;
    /* Or else the memory for each file is given back to the kernel, and faulted in again. */
    mallopt(M_TRIM_THRESHOLD, KEPT_MEMORY);
    mallopt(M_MMAP_THRESHOLD, KEPT_MEMORY / 16);
    listing_fill(&reading.listing, inputs);
    int status = read_files(&reading);
    if (!status && !own->taken) {
        misses_log(&reading.listing.misses, inputs);
        status = EXIT_FAILURE;
    }
    tally->taken += own->taken;
    tally->repeated += own->repeated;
    tally->left_out += own->left_out;
    listing_clear(&reading.listing);
    intern_clear(&reading.names_seen);
    intern_clear(&reading.origins);
    intern_clear(&reading.origins_in_results);
    return status;
}

void inputs_log_tally(const struct inputs_tally *tally)
{
    if (tally->repeated)
        log_message("skipped %zu input%s whose samples were already counted", tally->repeated,
                    tally->repeated == 1 ? "" : "s");
    if (tally->left_out)
        log_message("this lacks %zu input%s that could not be used", tally->left_out,
                    tally->left_out == 1 ? "" : "s");
}

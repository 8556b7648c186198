/* merge.c: `profcast merge`, which makes one profile of many, and adds names from debug files. */
#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "cli/verbs.h"
#include "cli/view_arguments.h"
#include "config/text.h"
#include "pprof/compress.h"
#include "pprof/origins.h"
#include "pprof/wire.h"
#include "symbols/late_names.h"
#include "viewer/cumulative.h"
#include "viewer/folded.h"
#include "viewer/output.h"

static const char usage[] =
    "Usage: profcast merge [FLAGS] -o FILE INPUT...\n"
    "\n"
    "Merges profile files, and the profiles in folders, into one. Flows such as cpu and alloc are\n"
    "summed; of snapshots such as heap, the latest is taken. Frames without names get them from\n"
    "debug files with the same build ID. A damaged input is named and left out, and the status\n"
    "is then 1. The input - is stdin.\n"
    "\n"
    "  -o FILE               The result; - is stdout\n"
    "  --format FORMAT       gzip, zstd (the default for *.zst) or folded (for *.folded)\n"
    "  --append              Add to what FILE holds; a window that is in it is not added again\n"
    "  --replace             Write over FILE even if it holds something that the inputs lack\n"
    "  --symbols-debug-dirs PATH,...\n"
    "                        Folders of debug files or unstripped builds, in any layout\n"
    "  --symbols-debuginfod URL\n"
    "                        A debuginfod server to ask for the rest\n"
    "  --config PATH         A YAML file with these and the other symbols settings\n";

struct merge {
    struct view_arguments arguments;
    const char *output, *format, *append, *replace; /* As they were typed, or NULL. */
    bool is_folded, adds;
    bool has_added; /* To something, not to a new file. */
    struct config *config;
    struct totals totals;
    struct intern origins; /* Of all the inputs. */
    struct inputs_tally tally;
    const struct profile *result;
};

static bool refuse(const char *problem)
{
    log_message("merge: %s; see profcast merge --help", problem);
    return false;
}

static bool names_output_as_input(const struct merge *merge)
{
    const struct inputs *inputs = &merge->arguments.inputs;
    for (size_t index = 0; index < inputs->path_count; index++) {
        if (output_is_same_file(merge->output, inputs->paths[index]))
            return true;
    }
    return false;
}

static bool check_flags(struct merge *merge)
{
    if (!merge->output)
        return refuse("name the result with -o FILE");
    if (!merge->format && !fnmatch("*.folded", merge->output, 0))
        merge->format = "folded";
    if (!merge->format)
        merge->format = fnmatch("*.zst", merge->output, 0) ? "gzip" : "zstd";
    if (fnmatch("@(gzip|zstd|folded)", merge->format, FNM_EXTMATCH))
        return refuse("--format is gzip, zstd or folded");
    merge->is_folded = !strcmp(merge->format, "folded");
    if (merge->append && merge->replace)
        return refuse("choose one of --append and --replace");
    if (merge->append && (merge->is_folded || output_is_stream(merge->output)))
        return refuse("--append needs a pprof file, which alone can tell what it holds");
    if (merge->arguments.inputs.selection->hide.count && !merge->is_folded)
        return refuse("--hide goes only with --format folded");
    merge->adds =
        merge->append || (!merge->replace && !merge->is_folded &&
                          !output_is_stream(merge->output) && names_output_as_input(merge));
    return true;
}

static int take_input(void *context, struct input *input)
{
    struct merge *merge = context;
    int err = origins_note(&merge->origins, input->profile);
    return err ? err : totals_add(&merge->totals, input);
}

static bool has_one_kind(const struct totals *totals)
{
    struct text *names = TEXT_BUFFER(512);
    for (size_t index = 0; index < totals->count; index++)
        text_add(names, " %s", totals->items[index].name);
    if (totals->count > 1)
        log_message("merge: a result holds one kind; choose with --kind or --sample-type among:%s",
                    names->data);
    return totals->count == 1;
}

/* Folded stacks are never added to, so they can always be made again. */
static bool may_write(const struct merge *merge)
{
    const char *path = merge->output;
    if (merge->adds || merge->replace || !output_has_content(path) ||
        (merge->is_folded ? !cumulative_looks_like_profile(path)
                          : cumulative_is_within(path, &merge->origins)))
        return true;
    log_message("merge: %s exists and would lose what it holds; %s--replace writes over it", path,
                merge->is_folded ? "" : "--append adds to it, and ");
    return false;
}

static int write_result(void *context, FILE *stream)
{
    const struct merge *merge = context;
    if (merge->is_folded)
        return folded_write(merge->result, merge->totals.items->sample_type,
                            &merge->arguments.inputs.selection->hide, stream);
    struct bytes bare = {}, packed = {};
    int err = profile_encode(merge->result, &bare);
    if (!err && bare.size > PROFILE_MAX_SIZE) /* It could not be read again. */
        err = -EFBIG;
    if (!err)
        err = compress_pack(strcmp(merge->format, "zstd") ? COMPRESS_GZIP : COMPRESS_ZSTD,
                            bare.data, bare.size, &packed);
    if (!err)
        (void)fwrite(packed.data, 1, packed.size, stream);
    free(bare.data);
    free(packed.data);
    return err;
}

static int mark_result(const struct merge *merge, struct profile *result)
{
    const struct total *total = merge->totals.items;
    int err = profile_add_comment(result, INPUTS_RESULT_MARK);
    if (!err && total->is_snapshot && total->kind != KIND_FOREIGN) {
        struct text *mark = TEXT_BUFFER(32);
        text_add(mark, INPUTS_KIND_MARK "%s", total->name);
        err = profile_add_comment(result, mark->data);
    }
    if (!err && !total->is_snapshot && total->last_ns) {
        struct text *mark = TEXT_BUFFER(32);
        text_add(mark, INPUTS_END_MARK "%" PRId64, total->last_ns);
        err = profile_add_comment(result, mark->data);
    }
    if (!err && merge->tally.left_out)
        err = profile_add_comment(result, INPUTS_LEFT_OUT_MARK);
    return err;
}

static void log_outcome(const struct merge *merge, const struct late_names_tally *names)
{
    const struct total *total = merge->totals.items;
    struct text *description = TEXT_BUFFER(512);
    if (merge->has_added && !total->is_snapshot)
        text_add(description, "what it held and %zu more file%s", total->input_count - 1,
                 total->input_count == 2 ? "" : "s");
    else
        total_describe(total, description);
    log_message("wrote %s: %s, %s", merge->output, total->name, description->data);
    inputs_log_tally(&merge->tally);
    if (names->named || (names->unnamed && merge->config->symbols.debug_dirs.count))
        log_message("named %zu of %zu unnamed addresses", names->named,
                    names->named + names->unnamed);
}

static int finish(struct merge *merge)
{
    struct profile *result = merge->totals.items->profile, *named = nullptr;
    struct late_names_tally names;
    int err = late_names_add(result, merge->config, &named, &names);
    /* The copy lacks fields that only other producers set, so it is used only if it differs. */
    if (!err && names.improved)
        result = named;
    if (!err)
        err = mark_result(merge, result);
    merge->result = result;
    if (err)
        log_message("merge: cannot add names: %s; nothing was written", text_of_error(err));
    else
        err = output_write(merge->output, write_result, merge);
    profile_destroy(named);
    if (!err)
        log_outcome(merge, &names);
    return err || merge->tally.left_out ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int read_and_write(struct merge *merge)
{
    struct inputs *inputs = &merge->arguments.inputs;
    inputs->output = merge->output;
    inputs->is_cumulative = merge->adds;
    merge->has_added = merge->adds && output_has_content(merge->output);
    int status = inputs_read(inputs, take_input, merge, &merge->tally);
    if (status || totals_finish(&merge->totals))
        return status ? status : EXIT_FAILURE;
    return has_one_kind(&merge->totals) && may_write(merge) ? finish(merge) : EXIT_USAGE;
}

static int run(struct merge *merge)
{
    merge->config = verbs_load_config(merge->arguments.settings, merge->arguments.setting_count);
    if (!merge->config)
        return EXIT_USAGE;
    if (!merge->adds)
        return read_and_write(merge);
    int lock = cumulative_lock(merge->output);
    if (lock < 0) {
        log_message("cannot write %s: %s", merge->output, text_of_error(lock));
        return EXIT_FAILURE;
    }
    int status = read_and_write(merge);
    cumulative_unlock(merge->output, lock);
    return status;
}

int merge_main(int argc, char **argv)
{
    struct merge merge = {};
    const struct view_flag flags[] = {
        {.name = "-o", .value = &merge.output},
        {.name = "--format", .value = &merge.format},
        {.name = "--append", .value = &merge.append, .is_switch = true},
        {.name = "--replace", .value = &merge.replace, .is_switch = true},
        {},
    };
    struct view_verb verb = {usage, flags, .takes_symbols = true, .requires_input = true};
    int status;
    if (view_arguments_parse(&verb, argc, argv, &merge.arguments, &status))
        status = check_flags(&merge) ? run(&merge) : EXIT_USAGE;
    view_arguments_clear(&merge.arguments);
    totals_clear(&merge.totals);
    intern_clear(&merge.origins);
    config_destroy(merge.config);
    return status;
}

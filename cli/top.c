/* top.c: `profcast top`, which prints where the time and the memory go. */
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "cli/verbs.h"
#include "cli/view_arguments.h"
#include "config/quantity.h"
#include "config/text.h"
#include "viewer/top/cover.h"
#include "viewer/top/growth.h"
#include "viewer/top/leaks.h"
#include "viewer/top/table.h"

enum {
    ROWS_FOR_ONE_KIND = 20,
    ROWS_FOR_EACH_KIND = 10,
    LEAKS_ALONE = 10,
    LEAKS_UNDER_TABLES = 3,
    LEAK_DEPTH_UNDER_TABLES = 8,
};

static const char usage[] =
    "Usage: profcast top [FLAGS] [INPUT...]\n"
    "\n"
    "Prints the functions with the most CPU time, memory or waiting, for each kind of profile in\n"
    "the files and folders (by default, profiles). Flows such as cpu and alloc are summed; of\n"
    "snapshots such as heap, the latest is shown, and then the stacks that keep growing.\n"
    "The input - is stdin. A damaged input is named and left out, and the status is then 1.\n"
    "\n"
    "  -n COUNT              The most rows in a table; 0 is all\n"
    "  --cum                 Sort by the cumulative value, which includes what a function calls\n"
    "  --exact               Unrounded values, in the profile's own unit\n"
    "  --leaks               Only the stacks that keep growing over heap snapshots\n"
    "  --cover PERCENT       Only the smallest set of functions that holds this much\n"
    "    --exclude REGEX     ... of the functions that do not match\n"
    "    --module NAME       ... of those in this program or library\n"
    "    --plain             ... as linkage names, for a linker's --symbol-ordering-file\n";

/* The verb's own flags as they were typed, or NULL. */
struct flags {
    const char *limit, *cum, *exact, *leaks, *cover, *exclude, *module, *plain;
};

struct top {
    struct view_arguments arguments;
    struct flags flags;
    struct report_style style;
    struct patterns exclude;
    struct cover_request cover;
    struct totals totals, base;
    struct levels levels;
    struct inputs_tally tally;
};

static bool refuse(const char *problem)
{
    log_message("top: %s; see profcast top --help", problem);
    return false;
}

static bool parse_cover(struct top *top)
{
    const struct flags *flags = &top->flags;
    char *rest;
    double share = round(strtod(flags->cover, &rest) / 100 * COVER_WHOLE);
    if (!(share >= 1 && share <= COVER_WHOLE) || (*rest && strcmp(rest, "%")))
        return refuse("--cover takes a percentage above 0 and up to 100");
    top->cover =
        (struct cover_request){(uint32_t)share, &top->exclude, flags->module, flags->plain};
    return true;
}

static bool check_flags(struct top *top)
{
    const struct flags *flags = &top->flags;
    struct selection *selection = top->arguments.inputs.selection;
    uint64_t limit = 0;
    if (flags->limit && !quantity_parse(QUANTITY_COUNT, flags->limit, &limit))
        return refuse("-n takes a whole number");
    top->style =
        (struct report_style){limit ? limit : SIZE_MAX, flags->exact, flags->cum, &selection->hide};
    if (!!flags->cover + !!flags->leaks + top->arguments.has_base > 1)
        return refuse("choose one of --base, --cover and --leaks");
    if (!flags->cover && (flags->exclude || flags->module || flags->plain))
        return refuse("--exclude, --module and --plain go with --cover");
    if ((flags->cover || flags->leaks) && flags->cum)
        return refuse("--cum goes with neither --cover nor --leaks");
    if (flags->plain && flags->limit)
        return refuse("-n would cut the list that --plain prints");
    if (flags->leaks && (flags->exact || selection->sample_type ||
                         (selection->kind != KIND_ANY && selection->kind != PROFILE_HEAP)))
        return refuse("--leaks estimates bytes in heap profiles, and takes no --exact, "
                      "--sample-type or other --kind");
    if (flags->leaks)
        selection->kind = PROFILE_HEAP;
    return !flags->cover || parse_cover(top);
}

static int take_input(void *context, struct input *input)
{
    struct top *top = context;
    bool wants_levels = !top->flags.cover && !top->arguments.has_base;
    int err = wants_levels ? levels_add(&top->levels, input, top->style.hide) : 0;
    return err || top->flags.leaks ? err : totals_add(&top->totals, input);
}

static struct report_style style_with_rows(const struct top *top, size_t usual_rows)
{
    struct report_style style = top->style;
    if (!top->flags.limit)
        style.limit = usual_rows;
    return style;
}

static struct report_style table_style(const struct top *top)
{
    return style_with_rows(top, top->totals.count > 1 ? ROWS_FOR_EACH_KIND : ROWS_FOR_ONE_KIND);
}

/* The print_ functions return 0 or a negative errno, which is -ENODATA if they logged the cause. */
static int print_tables(struct top *top)
{
    struct report_style style = table_style(top);
    int err = 0;
    for (size_t index = 0; !err && index < top->totals.count; index++) {
        printf("%s", index ? "\n" : "");
        err = table_print(&top->totals.items[index], &style);
    }
    if (err || top->levels.snapshot_count < GROWTH_MIN_SNAPSHOTS)
        return err;
    printf("\n");
    style = style_with_rows(top, LEAKS_UNDER_TABLES);
    err = leaks_print(&top->levels, LEAK_DEPTH_UNDER_TABLES, &style);
    if (err == -ENODATA)
        printf("leaks: no process is in %d heap snapshots, which it takes to tell\n",
               GROWTH_MIN_SNAPSHOTS);
    return err == -ENODATA ? 0 : err;
}

static int print_leaks(struct top *top)
{
    struct report_style style = style_with_rows(top, LEAKS_ALONE);
    int err = leaks_print(&top->levels, SIZE_MAX, &style);
    if (err == -ENODATA)
        log_message("top: --leaks needs %d heap snapshots of one process; profile for longer, or "
                    "with a shorter --window",
                    GROWTH_MIN_SNAPSHOTS);
    return err;
}

static int print_changes(const struct top *top)
{
    struct report_style style = table_style(top);
    size_t printed = 0;
    for (size_t index = 0; index < top->totals.count; index++) {
        const struct total *total = &top->totals.items[index];
        const struct total *base = totals_find(&top->base, total);
        if (!base) {
            log_message("top: the base has no %s profile to compare with", total->name);
            continue;
        }
        printf("%s", printed++ ? "\n" : "");
        int err = table_print_changes(total, base, top->arguments.scale, &style);
        if (err)
            return err;
    }
    for (size_t index = 0; index < top->base.count; index++) {
        if (!totals_find(&top->totals, &top->base.items[index]))
            log_message("top: only the base has a %s profile", top->base.items[index].name);
    }
    return printed ? 0 : -ENODATA;
}

static int print_report(struct top *top)
{
    if (top->flags.leaks)
        return print_leaks(top);
    if (top->flags.cover) /* The first kind is cpu, if there is any. */
        return cover_print(top->totals.items, &top->cover, &top->style);
    return top->arguments.has_base ? print_changes(top) : print_tables(top);
}

static int run(struct top *top)
{
    int status = inputs_read(&top->arguments.inputs, take_input, top, &top->tally);
    if (!status && totals_finish(&top->totals))
        status = EXIT_FAILURE;
    if (!status && top->arguments.has_base)
        status = totals_read(&top->base, &top->arguments.base, &top->tally);
    if (status)
        return status;

    int err = print_report(top);
    if (!err && (fflush(stdout) || ferror(stdout)))
        err = errno ? -errno : -EIO;
    if (err && err != -ENODATA)
        log_message("top: cannot print the report: %s", text_of_error(err));
    inputs_log_tally(&top->tally);
    return err || top->tally.left_out ? EXIT_FAILURE : EXIT_SUCCESS;
}

int top_main(int argc, char **argv)
{
    struct top top = {};
    const struct view_flag flags[] = {
        {.name = "-n", .value = &top.flags.limit},
        {.name = "--cum", .value = &top.flags.cum, .is_switch = true},
        {.name = "--exact", .value = &top.flags.exact, .is_switch = true},
        {.name = "--leaks", .value = &top.flags.leaks, .is_switch = true},
        {.name = "--cover", .value = &top.flags.cover},
        {.name = "--exclude", .value = &top.flags.exclude, .patterns = &top.exclude},
        {.name = "--module", .value = &top.flags.module},
        {.name = "--plain", .value = &top.flags.plain, .is_switch = true},
        {},
    };
    struct view_verb verb = {usage, flags, .compares = true};
    int status;
    if (view_arguments_parse(&verb, argc, argv, &top.arguments, &status))
        status = check_flags(&top) ? run(&top) : EXIT_USAGE;
    view_arguments_clear(&top.arguments);
    patterns_clear(&top.exclude);
    totals_clear(&top.totals);
    totals_clear(&top.base);
    levels_clear(&top.levels);
    return status;
}

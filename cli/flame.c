/* flame.c: `profcast flame`, which writes a flame graph as one HTML file. */
#include <errno.h>
#include <fnmatch.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "cli/verbs.h"
#include "cli/view_arguments.h"
#include "config/text.h"
#include "viewer/flame/data.h"
#include "viewer/flame/graph.h"
#include "viewer/flame/page.h"
#include "viewer/output.h"

static constexpr int SERVICES_IN_TITLE = 3;

static const char usage[] =
    "Usage: profcast flame [FLAGS] [INPUT...]\n"
    "\n"
    "Draws profile files, and the profiles in folders, as a flame graph: one HTML file with every\n"
    "kind in it, which needs no network. Flows such as cpu are summed; of snapshots such as heap,\n"
    "the latest is shown. The default input is the folder `profiles`, and - is stdin.\n"
    "A damaged input is named and left out, and the status is then 1.\n"
    "\n"
    "  -o FILE               The page; the default is flame.html, and - is stdout\n";

struct flame {
    struct totals totals, base;
    struct history history;
    struct intern services, notes;
    struct inputs_tally tally;
    bool lacks_memory;
};

[[gnu::format(printf, 2, 3)]] static void add_note(struct flame *flame, const char *format, ...)
{
    char *note;
    va_list values;
    va_start(values, format);
    int length = vasprintf(&note, format, values);
    va_end(values);
    if (length < 0 || intern_add(&flame->notes, note, (size_t)length, &(uint32_t){}) < 0)
        flame->lacks_memory = true;
    if (length >= 0)
        free(note);
}

static int add_input(void *context, struct input *input)
{
    struct flame *flame = context;
    size_t point_count = flame->history.count;
    int err = history_add(&flame->history, input);
    if (!err && *input->service &&
        intern_add(&flame->services, input->service, strlen(input->service), &(uint32_t){}) < 0)
        err = -ENOMEM;
    if (!err)
        err = totals_add(&flame->totals, input);
    if (err)
        flame->history.count = point_count;
    return err;
}

/* A page is passed on without its command line, so it has to say what it leaves out. */
static void note_selection(struct flame *flame, int argc, char **argv)
{
    struct text *flags = TEXT_BUFFER(4096);
    for (int index = 1; index < argc && strcmp(argv[index], "--"); index++) {
        const char *word = argv[index];
        struct text *flag = TEXT_BUFFER(32);
        text_add(flag, "%.*s", (int)strcspn(word, "="), word);
        bool has_next = word[0] == '-' && word[1] && !strchr(word, '=') && index + 1 < argc;
        const char *value = has_next ? argv[++index] : "";
        if (selection_has_flag(flag->data) || !fnmatch("--base-*", word, 0))
            text_add(flags, " %s%s%s", word, has_next ? " " : "", value);
    }
    if (flags->length)
        add_note(flame, "Selected with%s", flags->data);
}

static void note_warnings(struct flame *flame, const struct totals *totals, const char *side)
{
    for (const struct total *total = totals->items; total < totals->items + totals->count;
         total++) {
        const char *warning;
        for (size_t cursor = 0; (warning = total_next_warning(total, &cursor));)
            add_note(flame, "%s%s: %s", side, total->name, warning);
    }
}

/* Returns how many of the kinds in `totals` the other side has too. */
static size_t note_unmatched(struct flame *flame, const struct totals *totals,
                             const struct totals *other, const char *consequence)
{
    size_t matched = 0;
    for (const struct total *total = totals->items; total < totals->items + totals->count;
         total++) {
        if (totals_find(other, total))
            matched++;
        else
            add_note(flame, "%s is %s.", total->name, consequence);
    }
    return matched;
}

static int read_base(struct flame *flame, const struct view_arguments *arguments)
{
    int status = totals_read(&flame->base, &arguments->base, &flame->tally);
    if (status)
        return status;
    note_unmatched(flame, &flame->base, &flame->totals, "only in the base, and is not shown");
    if (note_unmatched(flame, &flame->totals, &flame->base, "not in the base, and is not compared"))
        return 0;
    log_message("flame: the base has no %s profile to compare with", flame->totals.items[0].name);
    return EXIT_FAILURE;
}

static void make_title(const struct flame *flame, const struct inputs *inputs, struct text *out)
{
    const struct intern *services = &flame->services;
    for (uint32_t index = 0; index < services->count && index < SERVICES_IN_TITLE; index++)
        text_add(out, "%s%s", index ? ", " : "",
                 (const char *)intern_key(services, index, nullptr));
    if (services->count > SERVICES_IN_TITLE)
        text_add(out, " and %zu more", services->count - SERVICES_IN_TITLE);
    const char *name = basename(inputs->paths[0]);
    if (!services->count)
        text_add(out, "%s", *name && strcmp(name, "-") ? name : "Profiles");
}

static int write_page(struct flame *flame, const struct view_arguments *arguments,
                      const char *output)
{
    struct text *title = TEXT_BUFFER(1024), *kinds = TEXT_BUFFER(1024);
    make_title(flame, &arguments->inputs, title);
    struct flame_data data = {
        .title = title->data,
        .notes = &flame->notes,
        .history = &flame->history,
        .totals = &flame->totals,
        .base = &flame->base,
        .scale = arguments->scale,
        .hide = &arguments->inputs.selection->hide,
    };
    struct bytes packed = {};
    int err = flame->lacks_memory ? -ENOMEM : flame_data_pack(&data, &packed);
    if (err == -EFBIG)
        log_message("flame: a page holds at most %d million frames of one kind; select fewer, as "
                    "with --since or --focus",
                    GRAPH_MAX_FRAMES / 1000000);
    else if (err)
        log_message("flame: %s", text_of_error(err));
    else
        err = output_write(output, flame_page_write, &packed);
    free(packed.data);
    if (err)
        return EXIT_FAILURE;

    for (size_t index = 0; index < flame->totals.count; index++)
        text_add(kinds, "%s%s", index ? ", " : "", flame->totals.items[index].name);
    if (strcmp(output, "-"))
        log_message("wrote %s (%s); open it in a browser", output, kinds->data);
    return flame->tally.left_out ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int draw(struct flame *flame, const struct view_arguments *arguments, const char *output)
{
    /* `-o *.pb.gz`, with the page's name forgotten, would overwrite a profile. */
    if (!fnmatch("*.@(pb|pprof|prof|gz|zst|svg|png|pdf)", output, FNM_EXTMATCH)) {
        log_message("flame: the result is HTML, which the name %s does not fit", output);
        return EXIT_USAGE;
    }
    int status = inputs_read(&arguments->inputs, add_input, flame, &flame->tally);
    if (!status && totals_finish(&flame->totals))
        status = EXIT_FAILURE;
    if (!status && arguments->has_base)
        status = read_base(flame, arguments);
    if (status)
        return status;
    note_warnings(flame, &flame->totals, "");
    note_warnings(flame, &flame->base, "Base ");
    size_t left_out = flame->tally.left_out;
    if (left_out)
        add_note(flame, "%zu input%s could not be used, so the totals may be too low.", left_out,
                 left_out == 1 ? "" : "s");
    return write_page(flame, arguments, output);
}

int flame_main(int argc, char **argv)
{
    const char *output = "flame.html";
    const struct view_flag flags[] = {{.name = "-o", .value = &output}, {}};
    const struct view_verb verb = {.usage = usage, .flags = flags, .compares = true};
    struct view_arguments arguments;
    struct flame flame = {};
    int status;
    if (view_arguments_parse(&verb, argc, argv, &arguments, &status)) {
        note_selection(&flame, argc, argv);
        status = draw(&flame, &arguments, output);
    }
    totals_clear(&flame.totals);
    totals_clear(&flame.base);
    history_clear(&flame.history);
    intern_clear(&flame.services);
    intern_clear(&flame.notes);
    view_arguments_clear(&arguments);
    return status;
}

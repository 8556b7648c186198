#include "cli/view_arguments.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "cli/verbs.h"

static constexpr int FLAG_SIZE = 64;

static const char comparison_help[] =
    "Comparison:\n"
    "  --base PATH           Compare with this file or folder; it can be repeated\n"
    "  --base-since TIME, --base-until TIME, --base-run ID, --base-service NAME,\n"
    "  --base-thread NAME, --base-label KEY=VALUE\n"
    "                        Select the base; without --base, from the same inputs\n"
    "  --scale HOW           Scale the base to the same recorded `time` (the default), to the\n"
    "                        same `total`, or `none` for runs that did the same work\n";

struct pair {
    char flag[FLAG_SIZE];
    const char *value;
};

struct parser {
    const struct view_verb *verb;
    struct view_arguments *out;
    const char *name, *scale;
    struct pair *pairs; /* The selection flags, with those for the base. */
    size_t pair_count;
};

static const struct view_flag *find_own(const struct view_verb *verb, const char *name)
{
    for (const struct view_flag *flag = verb->flags; flag->name; flag++) {
        if (!strcmp(flag->name, name))
            return flag;
    }
    return nullptr;
}

static bool is_for_base(const char *flag)
{
    return !fnmatch("--base-@(since|until|service|run|thread|label)", flag, FNM_EXTMATCH);
}

/* Takes the flag at argv[*index], with its value if that is the next word. */
static bool take_flag(struct parser *parser, int argc, char **argv, int *index)
{
    struct view_arguments *out = parser->out;
    char *word = argv[*index], *value = nullptr;
    /* --name=value or -nVALUE. */
    size_t length = word[1] == '-' ? strcspn(word, "=") : strnlen(word, strlen("-n"));
    if (word[length])
        value = word + length + (word[1] == '-');
    struct pair *pair = &parser->pairs[parser->pair_count];
    char *flag = pair->flag;
    (void)snprintf(flag, FLAG_SIZE, "%.*s", (int)length, word);

    const struct view_flag *own = find_own(parser->verb, flag);
    bool is_setting =
        parser->verb->takes_symbols && !fnmatch("--@(symbols-*|config)", flag, FNM_EXTMATCH);
    bool is_comparison = parser->verb->compares &&
                         (is_for_base(flag) || !strcmp(flag, "--base") || !strcmp(flag, "--scale"));
    if (!own && !is_setting && !is_comparison && !selection_has_flag(flag)) {
        log_message("%s: unknown flag %s; see profcast %s --help", parser->name, word,
                    parser->name);
        return false;
    }
    if (own && own->is_switch) {
        *own->value = own->name;
        if (value)
            log_message("%s: %s takes no value", parser->name, flag);
        return !value;
    }
    if (!value && ++*index == argc) {
        log_message("%s: %s needs a value", parser->name, flag);
        return false;
    }
    pair->value = value ? value : argv[*index];
    if (own) {
        *own->value = pair->value;
        if (own->patterns && !patterns_add(own->patterns, flag, pair->value))
            return false;
    } else if (is_setting) {
        out->settings[out->setting_count++] = word;
        if (!value)
            out->settings[out->setting_count++] = argv[*index];
    } else if (!strcmp(flag, "--base")) {
        out->base_paths[out->base.path_count++] = pair->value;
    } else if (!strcmp(flag, "--scale")) {
        parser->scale = pair->value;
    } else {
        parser->pair_count++;
    }
    out->has_base |= is_comparison && strcmp(flag, "--scale");
    return true;
}

static bool has_flag(const struct parser *parser, const char *prefix, const char *word)
{
    for (size_t index = 0; index < parser->pair_count; index++) {
        const char *flag = parser->pairs[index].flag;
        if (!strncmp(flag, prefix, strlen(prefix)) && !strcmp(flag + strlen(prefix), word))
            return true;
    }
    return false;
}

static bool has_range(const struct parser *parser, const struct selection *selection,
                      const char *prefix)
{
    if (selection->since_ns >= selection->until_ns)
        log_message("%s: %ssince must be earlier than %suntil", parser->name, prefix, prefix);
    return selection->since_ns < selection->until_ns;
}

/* Two periods of the same files meet, unless both of the ends that face each other are set. */
static bool part_periods(const struct parser *parser)
{
    struct selection *rest = &parser->out->selection, *base = &parser->out->base_selection;
    if (rest->since_ns == INT64_MIN && base->until_ns < rest->until_ns)
        rest->since_ns = base->until_ns;
    if (base->until_ns == INT64_MAX && base->since_ns < rest->since_ns)
        base->until_ns = rest->since_ns;
    if (rest->since_ns != INT64_MIN || rest->until_ns <= base->since_ns)
        return true;
    log_message("%s: say with --since where the base ends and the rest begins", parser->name);
    return false;
}

/* With --base-run but no --run, the base would be compared with a sum that holds it. */
static bool has_counterparts(const struct parser *parser)
{
    for (size_t index = 0; index < parser->pair_count; index++) {
        const char *flag = parser->pairs[index].flag;
        if (!is_for_base(flag))
            continue;
        const char *word = flag + strlen("--base-");
        if (!has_flag(parser, "--", word)) {
            log_message("%s: say with --%s what to compare with %s", parser->name, word, flag);
            return false;
        }
    }
    return true;
}

/* The base is selected like the rest, except where it has flags of its own. A period of its own,
 * or files of its own, free it from the whole time range. */
static bool build_selections(struct parser *parser)
{
    struct view_arguments *out = parser->out;
    int64_t now_ns = (int64_t)clock_ns(CLOCK_REALTIME);
    bool has_period = has_flag(parser, "--base-", "since") || has_flag(parser, "--base-", "until");
    for (size_t index = 0; index < parser->pair_count; index++) {
        const struct pair *pair = &parser->pairs[index];
        struct text *flag = TEXT_BUFFER(FLAG_SIZE);
        bool is_base = is_for_base(pair->flag);
        text_add(flag, "--%s", pair->flag + strlen(is_base ? "--base-" : "--"));
        bool is_time = !strcmp(flag->data, "--since") || !strcmp(flag->data, "--until");
        bool is_shared = is_time ? !has_period && !out->base.path_count
                                 : !has_flag(parser, "--base-", flag->data + strlen("--"));
        if ((!is_base && !selection_set(&out->selection, flag->data, pair->value, now_ns)) ||
            ((is_base || is_shared) &&
             !selection_set(&out->base_selection, flag->data, pair->value, now_ns)))
            return false;
    }
    if (!out->base.path_count && !(has_period ? part_periods(parser) : has_counterparts(parser)))
        return false;
    return has_range(parser, &out->selection, "--") &&
           has_range(parser, &out->base_selection, "--base-");
}

static bool choose_scale(const struct parser *parser)
{
    static const char *const names[] = {
        [TOTAL_SCALE_TIME] = "time", [TOTAL_SCALE_TOTAL] = "total", [TOTAL_SCALE_NONE] = "none"};
    if (!parser->scale)
        return true;
    for (size_t index = 0; parser->out->has_base && index < ARRAY_LENGTH(names); index++) {
        parser->out->scale = (enum total_scale)index;
        if (!strcmp(parser->scale, names[index]))
            return true;
    }
    log_message("%s: --scale is time, total or none, and goes with --base", parser->name);
    return false;
}

static bool choose_paths(const struct parser *parser)
{
    struct view_arguments *out = parser->out;
    if (!out->inputs.path_count && parser->verb->requires_input) {
        log_message("%s: name a file or folder; see profcast %s --help", parser->name,
                    parser->name);
        return false;
    }
    if (!out->inputs.path_count)
        out->paths[out->inputs.path_count++] = "profiles";
    out->inputs.paths = out->paths;
    out->base.paths = out->base.path_count ? out->base_paths : out->paths;
    if (!out->base.path_count)
        out->base.path_count = out->inputs.path_count;
    return true;
}

static bool parse(struct parser *parser, int argc, char **argv, int *status)
{
    bool takes_flags = true;
    for (int index = 1; index < argc; index++) {
        if (!takes_flags || argv[index][0] != '-' || !argv[index][1]) {
            parser->out->paths[parser->out->inputs.path_count++] = argv[index];
        } else if (!strcmp(argv[index], "--")) {
            takes_flags = false;
        } else if (verbs_asks_for_help(argv[index])) {
            printf("%s\n%s%s%s", parser->verb->usage, parser->verb->compares ? comparison_help : "",
                   parser->verb->compares ? "\n" : "", selection_help);
            *status = EXIT_SUCCESS;
            return false;
        } else if (!take_flag(parser, argc, argv, &index)) {
            return false;
        }
    }
    return build_selections(parser) && choose_scale(parser) && choose_paths(parser);
}

bool view_arguments_parse(const struct view_verb *verb, int argc, char **argv,
                          struct view_arguments *out, int *status)
{
    size_t room = (size_t)argc;
    *out = (struct view_arguments){
        .inputs = {.selection = &out->selection, .streams = &out->streams},
        .base = {.selection = &out->base_selection, .streams = &out->streams, .is_base = true},
        .selection = SELECTION_ALL,
        .base_selection = SELECTION_ALL,
        .settings = calloc(room, sizeof *out->settings),
        .paths = calloc(room, sizeof *out->paths),
        .base_paths = calloc(room, sizeof *out->base_paths),
    };
    struct parser parser = {verb, out, argv[0], .pairs = calloc(room, sizeof *parser.pairs)};
    bool has_memory = out->settings && out->paths && out->base_paths && parser.pairs;
    if (!has_memory)
        log_message("out of memory");
    *status = has_memory ? EXIT_USAGE : EXIT_FAILURE;
    bool goes_on = has_memory && parse(&parser, argc, argv, status);
    free(parser.pairs);
    return goes_on;
}

void view_arguments_clear(struct view_arguments *arguments)
{
    selection_clear(&arguments->selection);
    selection_clear(&arguments->base_selection);
    streams_clear(&arguments->streams);
    free(arguments->settings);
    free(arguments->paths);
    free(arguments->base_paths);
}

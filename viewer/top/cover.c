#include "viewer/top/cover.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/log.h"
#include "symbols/symbols.h"
#include "viewer/printable.h"
#include "viewer/stacks.h"
#include "viewer/units.h"

/* What a location is, if not the number of its function plus one. */
static constexpr int UNSEEN = 0;
#define HIDDEN UINT32_MAX
static constexpr uint32_t EXCLUDED = UINT32_MAX - 1;

struct function {
    __int128_t value;
    uint32_t symbol, name;
    const char *module;
    bool is_linkable;
};

struct cover {
    const struct profile *profile;
    const struct cover_request *request;
    struct patterns *hide;
    struct intern symbols, names;
    struct function *functions;
    size_t capacity;
    uint32_t *locations;
    __int128_t whole, held;
    size_t count; /* Of the functions that are needed. */
};

static const char *text_at(const struct intern *table, uint32_t number)
{
    return intern_key(table, number, nullptr);
}

/* Not a marker, a stub or a name from a perf map, and nothing that a list of symbols would take
 * for a comment or for two lines. */
static bool is_linkable(const char *symbol)
{
    return printable_is_plain(symbol) && !symbols_is_offset_name(symbol) &&
           fnmatch("@([[#]*|0x*|* *|*@plt)", symbol, FNM_EXTMATCH);
}

static int judge_location(struct cover *cover, uint32_t id, uint32_t *out)
{
    const struct profile *profile = cover->profile;
    struct profile_location location = profile_location(profile, id);
    size_t outermost = expansion_frame_count(profile, id) - 1;
    struct text *buffer = TEXT_BUFFER(STACKS_ADDRESS_NAME_SIZE);
    const char *name = stacks_frame_name(profile, id, outermost, buffer);
    const char *symbol =
        location.line_count ? profile_line(profile, id, outermost).system_name : "";
    symbol = *symbol ? symbol : name;
    const char *module = stacks_module(profile, id);

    const struct cover_request *request = cover->request;
    *out = patterns_match(cover->hide, name) ? HIDDEN : EXCLUDED;
    if (*out == HIDDEN || patterns_match(request->exclude, name) ||
        patterns_match(request->exclude, symbol) ||
        (request->module && !selection_name_matches(request->module, module)))
        return 0;

    struct function function = {.module = module};
    if (ARRAY_RESERVE(cover->functions, cover->capacity, cover->symbols.count + 1) ||
        intern_add(&cover->names, name, strlen(name), &function.name) < 0)
        return -ENOMEM;
    int added = intern_add(&cover->symbols, symbol, strlen(symbol), &function.symbol);
    if (added < 0)
        return added;
    if (added) {
        function.is_linkable = is_linkable(symbol);
        cover->functions[function.symbol] = function;
    }
    *out = function.symbol + 1;
    return 0;
}

static int add_sample(struct cover *cover, struct profile_sample sample, int64_t value)
{
    for (size_t place = 0; place < sample.depth; place++) {
        uint32_t id = sample.location_ids[place], *function = &cover->locations[id];
        if (*function == UNSEEN && judge_location(cover, id, function))
            return -ENOMEM;
        if (*function == HIDDEN)
            continue;
        if (*function != EXCLUDED)
            cover->functions[*function - 1].value += value;
        break;
    }
    return 0;
}

static int compare_functions(const void *left_function, const void *right_function, void *symbols)
{
    const struct function *left = left_function, *right = right_function;
    if (left->value != right->value)
        return left->value > right->value ? -1 : 1;
    return strcmp(text_at(symbols, left->symbol), text_at(symbols, right->symbol));
}

static void choose_functions(struct cover *cover)
{
    size_t count = cover->symbols.count;
    if (!count)
        return;
    qsort_r(cover->functions, count, sizeof *cover->functions, compare_functions, &cover->symbols);
    for (size_t index = 0; index < count && cover->functions[index].value > 0; index++)
        cover->whole += cover->functions[index].value;
    while (cover->held * COVER_WHOLE < cover->whole * cover->request->share)
        cover->held += cover->functions[cover->count++].value;
}

static void print_plain(const struct cover *cover, const struct total *total)
{
    const char *module = nullptr, *other_module = nullptr;
    size_t unlinkable = 0;
    __int128_t missing = 0;
    for (size_t index = 0; index < cover->count; index++) {
        const struct function *function = &cover->functions[index];
        if (!function->is_linkable) {
            unlinkable++;
            missing += function->value;
            continue;
        }
        puts(text_at(&cover->symbols, function->symbol));
        if (!module)
            module = function->module;
        else if (!other_module && strcmp(module, function->module))
            other_module = function->module;
    }
    if (!cover->count)
        log_message("top: no function has any %s samples", total->name);
    else if (total->kind != PROFILE_CPU)
        log_message("top: these are the functions of the %s profile", total->name);
    if (unlinkable)
        log_message("top: left out %zu without a symbol, with %.1f%% of the samples", unlinkable,
                    100 * (double)missing / (double)cover->whole);
    if (other_module)
        log_message("top: the list mixes %s and %s; --module keeps it to the file that you link",
                    module, other_module);
}

static int print_table(const struct cover *cover, const struct total *total,
                       const struct report_style *style)
{
    uint32_t *name_uses = calloc(cover->names.count + 1, sizeof *name_uses);
    if (!name_uses)
        return -ENOMEM;
    for (size_t index = 0; index < cover->count; index++)
        name_uses[cover->functions[index].name]++;

    const char *unit = report_unit(total);
    long double whole = (long double)cover->whole, sum = 0;
    report_heading(total->name, total, style);
    printf("  %zu of %zu functions, with the code inlined in them, hold %.1Lf%% of %s%s\n",
           cover->count, cover->symbols.count,
           whole > 0 ? 100 * (long double)cover->held / whole : 0, UNITS(whole, unit),
           cover->whole == profile_total(total->profile, total->sample_type) ? ""
                                                                             : " not excluded");
    report_title_cell("flat", style);
    printf("%6s %6s  function\n", "flat%", "sum%");
    for (size_t index = 0; index < cover->count && index < style->limit; index++) {
        const struct function *function = &cover->functions[index];
        sum += (long double)function->value;
        report_value_cell((long double)function->value, unit, style);
        report_share_cell((long double)function->value, whole);
        report_share_cell(sum, whole);
        printf(" ");
        printable_put(text_at(&cover->names, function->name), stdout);
        if (name_uses[function->name] > 1) {
            printf(" (");
            printable_put(text_at(&cover->symbols, function->symbol), stdout);
            printf(")");
        }
        printf("\n");
    }
    report_rest(style->limit, cover->count, "function");
    free(name_uses);
    return 0;
}

int cover_print(const struct total *total, const struct cover_request *request,
                const struct report_style *style)
{
    struct cover cover = {
        .profile = total->profile,
        .request = request,
        .hide = style->hide,
        .locations = calloc(profile_location_count(total->profile) + 1, sizeof *cover.locations),
    };
    int err = cover.locations ? 0 : -ENOMEM;
    for (size_t index = 0; !err && index < profile_sample_count(total->profile); index++) {
        struct profile_sample sample = profile_sample(total->profile, index);
        err = add_sample(&cover, sample, sample.values[total->sample_type]);
    }
    if (!err) {
        choose_functions(&cover);
        if (request->is_plain)
            print_plain(&cover, total);
        else
            err = print_table(&cover, total, style);
    }
    intern_clear(&cover.symbols);
    intern_clear(&cover.names);
    free(cover.functions);
    free(cover.locations);
    return err;
}

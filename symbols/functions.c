#include "symbols/functions.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "symbols/plt.h"
#include "symbols/unwind_ranges.h"

enum {
    MAX_ALIASES = 32 /* A linker that folds identical code can give one address thousands. */
};

int functions_load_symtab(struct functions *functions, const struct elf_file *file,
                          struct budget *budget)
{
    if (functions->full.functions.count)
        return 0;
    symtab_clear(&functions->full);
    return symtab_load(&functions->full, file, ".symtab", budget);
}

static int finish_ranges(struct ranges *ranges, int err)
{
    if (err)
        ranges_clear(ranges);
    ranges_sort(ranges);
    return err == -EINVAL ? 0 : err;
}

int functions_load_runtime(struct functions *functions, const struct elf_file *file,
                           struct budget *budget)
{
    functions->stubs.budget = functions->unnamed.budget = budget;
    int err = symtab_load(&functions->dynamic, file, ".dynsym", budget);
    if (!err)
        err = finish_ranges(&functions->stubs,
                            plt_find_stubs(file, &functions->dynamic, &functions->stubs));
    if (!err)
        err =
            finish_ranges(&functions->unnamed, unwind_ranges_find(file, &functions->full.functions,
                                                                  &functions->unnamed));
    return err;
}

void functions_clear(struct functions *functions)
{
    symtab_clear(&functions->full);
    symtab_clear(&functions->dynamic);
    ranges_clear(&functions->stubs);
    ranges_clear(&functions->unnamed);
}

/* Less is more public: "malloc" before "__libc_malloc", "open" before "open64". */
static uint64_t obscurity(const char *name, enum symtab_binding binding)
{
    return (uint64_t)(binding == SYMTAB_LOCAL) << 48 | strspn(name, "_") << 32 |
           (uint64_t)binding << 16 | strlen(name);
}

/* Improves on `out`, whose symbol has `*best` obscurity. The innermost symbol wins. */
static void consider_table(const struct symtab *table, uint64_t address, struct function *out,
                           uint64_t *best)
{
    const struct range *range = ranges_find(&table->functions, address);
    for (int i = 0; i < MAX_ALIASES && range;
         i++, range = ranges_find_alias(&table->functions, address, range)) {
        if (out->symbol[0] && range->start < out->start)
            return;
        char name[SYMTAB_NAME_SIZE];
        if (!symtab_name(table, range->value, name)) {
            if (!out->symbol[0])
                out->start = range->start;
            return;
        }
        uint64_t rank = obscurity(name, symtab_binding(range->value));
        if (!out->symbol[0] || range->start > out->start || rank < *best ||
            (rank == *best && strcmp(name, out->symbol) < 0)) {
            memcpy(out->symbol, name, strlen(name) + 1);
            out->start = range->start;
            *best = rank;
        }
    }
}

static void mark_as_stub(char *name)
{
    memcpy(name + strlen(name), FUNCTIONS_STUB_SUFFIX, sizeof FUNCTIONS_STUB_SUFFIX);
}

void functions_find(const struct functions *functions, uint64_t address, struct function *out)
{
    uint64_t best = UINT64_MAX;
    out->start = address;
    out->is_padding = false;
    out->symbol[0] = '\0';
    consider_table(&functions->full, address, out, &best);
    consider_table(&functions->dynamic, address, out, &best);
    if (out->symbol[0])
        return;

    const struct range *range = ranges_find(&functions->stubs, address);
    if (!range)
        range = ranges_find(&functions->unnamed, address);
    else if (symtab_name(&functions->dynamic, range->value, out->symbol))
        mark_as_stub(out->symbol);
    else
        out->symbol[0] = '\0';
    if (range)
        out->start = range->start;
    else if (functions->full.functions.count)
        out->is_padding = !ranges_find(&functions->full.functions, address);
}

static void fold(const struct functions *functions, char symbol[SYMTAB_NAME_SIZE])
{
    size_t length = names_function_length(symbol);
    if (!symbol[length])
        return;
    symbol[length] = '\0';

    /* Only the reserved names of C libraries hide behind an alias. */
    const struct range *whole = symtab_find_reserved(&functions->full, symbol);
    if (!whole)
        return;
    struct function function;
    functions_find(functions, whole->start, &function);
    if (function.symbol[0])
        (void)snprintf(symbol, SYMTAB_NAME_SIZE, "%.*s",
                       (int)names_function_length(function.symbol), function.symbol);
}

void functions_make_readable(const struct functions *functions, const char *name,
                             char readable[FUNCTIONS_READABLE_SIZE])
{
    const char *suffix = strrchr(name, '@');
    bool is_stub = suffix && !strcmp(suffix, FUNCTIONS_STUB_SUFFIX);
    char symbol[SYMTAB_NAME_SIZE];
    (void)snprintf(symbol, sizeof symbol, "%.*s", is_stub ? (int)(suffix - name) : -1, name);
    fold(functions, symbol);
    names_demangle(symbol, readable);
    if (is_stub)
        mark_as_stub(readable);
}

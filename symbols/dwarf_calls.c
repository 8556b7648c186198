#include "symbols/dwarf_calls.h"

#include <dwarf.h>
#include <errno.h>
#include <stdlib.h>

#include "base/array.h"
#include "symbols/dwarf_cursor.h"

#define UNREAD UINT32_MAX

enum {
    MAX_ORIGINS = 8
};

/* Most functions are found without entering any type, and types are most of a unit. So each search
 * enters more than the one before, and runs only once an address has been missed. */
enum search {
    SEARCH_NAMESPACES,
    SEARCH_FUNCTIONS, /* Finds lambdas, local classes and nested functions. */
    SEARCH_EVERYTHING,
    SEARCH_COUNT,
};

void dwarf_calls_search_everything(struct dwarf_calls *calls)
{
    calls->searches_done = SEARCH_EVERYTHING;
}

static int add_call(struct dwarf_calls *calls, const struct dwarf_unit_view *unit,
                    struct dwarf_cursor *cursor, struct ranges *ranges, uint64_t *discarded_end)
{
    if (!cursor->shape->has_addresses)
        return 0;
    size_t range_count = ranges->count;
    if (ARRAY_RESERVE(calls->items, calls->capacity, calls->count + 1) ||
        dwarf_add_ranges(unit->scope, &cursor->entry, (uint32_t)calls->count, ranges,
                         discarded_end))
        return -ENOMEM;
    if (ranges->count > range_count) {
        ptrdiff_t offset = (char *)cursor->entry.addr - (char *)unit->root.addr;
        calls->items[calls->count++] =
            (struct dwarf_call){.offset = (uint32_t)offset, .first_range = UNREAD};
    }
    return 0;
}

static int search_functions(struct dwarf_calls *calls, const struct dwarf_unit_view *unit,
                            enum search search)
{
    struct dwarf_cursor cursor;
    size_t function_depth = SIZE_MAX; /* Of the outermost function that the cursor is at or in. */
    bool has_entry = dwarf_cursor_start(&cursor, &unit->scope->reader, unit->root, unit->end);
    while (has_entry) {
        int tag = cursor.shape->tag;
        if (cursor.depth <= function_depth)
            function_depth = tag == DW_TAG_subprogram ? cursor.depth : SIZE_MAX;
        if (tag == DW_TAG_subprogram &&
            add_call(calls, unit, &cursor, &calls->functions, &calls->discarded_end))
            return -ENOMEM;
        bool enters = tag == DW_TAG_namespace || tag == DW_TAG_module ||
                      search == SEARCH_EVERYTHING ||
                      (search == SEARCH_FUNCTIONS && function_depth != SIZE_MAX);
        has_entry = dwarf_cursor_next(&cursor, enters);
    }
    ranges_sort(&calls->functions);
    return 0;
}

static int find_function(struct dwarf_calls *calls, const struct dwarf_unit_view *unit,
                         uint64_t address, const struct range **out)
{
    while (!(*out = ranges_find(&calls->functions, address)) &&
           calls->searches_done < SEARCH_COUNT) {
        ranges_clear(&calls->functions);
        ranges_clear(&calls->inlined);
        calls->count = 0;
        if (search_functions(calls, unit, calls->searches_done++))
            return -ENOMEM;
    }
    return 0;
}

static const struct range *find_inlined(const struct dwarf_calls *calls,
                                        const struct dwarf_call *caller, uint64_t address)
{
    for (size_t i = 0; i < caller->range_count; i++) {
        const struct range *range = &calls->inlined.items[caller->first_range + i];
        if (address - range->start < range->size)
            return range;
    }
    return nullptr;
}

/* A function's names may be on its own entry, on the abstract one or on its declaration. */
static void describe(struct dwarf_call *call, struct dwarf_reader *reader, Dwarf_Die entry)
{
    const char *plain_name = nullptr;
    for (int i = 0; i < MAX_ORIGINS && dwarf_shapes_find(&reader->shapes, &entry); i++) {
        if (!i) {
            call->call_file = (uint32_t)dwarf_number(&entry, DW_AT_call_file, UINT32_MAX);
            call->call_line = (uint32_t)dwarf_number(&entry, DW_AT_call_line, 0);
        }
        if (!call->start_line)
            call->start_line = (uint32_t)dwarf_number(&entry, DW_AT_decl_line, 0);
        if (!call->name)
            call->name = dwarf_text(&entry, DW_AT_linkage_name);
        if (!call->name)
            call->name = dwarf_text(&entry, DW_AT_MIPS_linkage_name);
        if (!call->name && !plain_name)
            plain_name = dwarf_text(&entry, DW_AT_name);

        Dwarf_Attribute link;
        if ((call->name && call->start_line) ||
            (!dwarf_attr(&entry, DW_AT_abstract_origin, &link) &&
             !dwarf_attr(&entry, DW_AT_specification, &link)) ||
            !dwarf_formref_die(&link, &entry))
            break;
    }
    if (!call->name)
        call->name = plain_name;
}

static int read_call(struct dwarf_calls *calls, const struct dwarf_unit_view *unit, size_t index)
{
    Dwarf_Die entry = {.addr = (char *)unit->root.addr + calls->items[index].offset,
                       .cu = unit->root.cu};
    describe(&calls->items[index], &unit->scope->reader, entry);

    size_t first_range = calls->inlined.count;
    struct dwarf_cursor cursor;
    bool has_entry = dwarf_cursor_start(&cursor, &unit->scope->reader, entry, unit->end);
    while (has_entry) {
        int tag = cursor.shape->tag;
        if (tag == DW_TAG_inlined_subroutine &&
            add_call(calls, unit, &cursor, &calls->inlined, &(uint64_t){}))
            return -ENOMEM;
        has_entry =
            dwarf_cursor_next(&cursor, tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
                                           tag == DW_TAG_catch_block);
    }
    calls->items[index].first_range = (uint32_t)first_range;
    calls->items[index].range_count = (uint32_t)(calls->inlined.count - first_range);
    return 0;
}

int dwarf_calls_descend(struct dwarf_calls *calls, const struct dwarf_unit_view *unit,
                        uint64_t address, const struct dwarf_call **call)
{
    const struct range *range;
    if (*call)
        range = find_inlined(calls, *call, address);
    else if (find_function(calls, unit, address, &range))
        return -ENOMEM;
    *call = nullptr;
    if (!range)
        return 0;
    size_t index = range->value;
    if (calls->items[index].first_range == UNREAD && read_call(calls, unit, index))
        return -ENOMEM;
    *call = &calls->items[index];
    return 0;
}

size_t dwarf_calls_memory(const struct dwarf_calls *calls)
{
    return calls->capacity * sizeof *calls->items + ranges_memory(&calls->functions) +
           ranges_memory(&calls->inlined);
}

void dwarf_calls_clear(struct dwarf_calls *calls)
{
    ranges_clear(&calls->functions);
    ranges_clear(&calls->inlined);
    free(calls->items);
    *calls = (struct dwarf_calls){};
}

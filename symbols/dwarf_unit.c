#include "symbols/dwarf_unit.h"

#include <errno.h>
#include <stdlib.h>

#include "symbols/dwarf_calls.h"
#include "symbols/dwarf_lines.h"

enum {
    LARGEST_LIKELY_FUNCTION = 128 << 10
};

struct dwarf_unit_tables {
    struct dwarf_lines lines;
    struct dwarf_calls calls;
};

static int load(struct dwarf_unit *unit, struct dwarf_scope *scope, Dwarf_Die *root)
{
    struct dwarf_unit_tables *tables = unit->tables = calloc(1, sizeof *tables);
    if (!tables || dwarf_lines_load(&tables->lines, scope, root))
        return -ENOMEM;
    /* The rows of discarded functions count from address 0, so they can lie over code near it. How
     * far they reach is known only once every function has been seen. */
    if (tables->lines.has_discarded_code) {
        (void)dwarf_add_ranges(scope, root, 0, nullptr, &tables->calls.discarded_end);
        if (scope->code_start < LARGEST_LIKELY_FUNCTION)
            dwarf_calls_search_everything(&tables->calls);
    }
    return 0;
}

int dwarf_unit_find_frames(struct dwarf_unit *unit, struct dwarf_scope *scope, uint64_t address,
                           struct debug_frame frames[DEBUG_INFO_MAX_FRAMES], size_t *count)
{
    struct dwarf_unit_view view = {.scope = scope};
    *count = 0;
    if (!dwarf_offdie(scope->reader.dwarf, unit->offset, &view.root))
        return 0;
    view.end = (const char *)view.root.addr + (unit->end - unit->offset);
    const struct dwarf_call *call = nullptr;
    if ((!unit->tables && load(unit, scope, &view.root)) ||
        dwarf_calls_descend(&unit->tables->calls, &view, address, &call))
        return -ENOMEM;

    struct dwarf_unit_tables *tables = unit->tables;
    struct debug_frame *frame = &frames[DEBUG_INFO_MAX_FRAMES - ++*count];
    *frame = (struct debug_frame){.file = ""};
    while (call) {
        *frame = (struct debug_frame){call->name, "", call->start_line, 0};
        if (dwarf_calls_descend(&tables->calls, &view, address, &call))
            return -ENOMEM;
        if (!call)
            break;
        frame->file = dwarf_lines_file(&tables->lines, scope, call->call_file);
        frame->line = call->call_line;
        if (!call->name || frame == frames)
            return 0;
        frame = &frames[DEBUG_INFO_MAX_FRAMES - ++*count];
    }
    /* libdw sorts the rows of discarded functions in with the rest. */
    if (address > tables->calls.discarded_end) {
        struct dwarf_position position = dwarf_lines_find(&tables->lines, scope, address);
        frame->file = position.file;
        frame->line = position.line;
    }
    return 0;
}

size_t dwarf_unit_memory(const struct dwarf_unit *unit)
{
    const struct dwarf_unit_tables *tables = unit->tables;
    if (!tables)
        return 0;
    return sizeof *tables + dwarf_lines_memory(&tables->lines) + dwarf_calls_memory(&tables->calls);
}

void dwarf_unit_unload(struct dwarf_unit *unit)
{
    if (!unit->tables)
        return;
    dwarf_lines_clear(&unit->tables->lines);
    dwarf_calls_clear(&unit->tables->calls);
    free(unit->tables);
    unit->tables = nullptr;
}

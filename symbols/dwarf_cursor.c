#include "symbols/dwarf_cursor.h"

/* Takes the entry at `next`, or after the zeros there, each of which ends a list of children. */
static bool arrive(struct dwarf_cursor *cursor, char *next)
{
    for (; cursor->depth && next < cursor->unit_end && !*next; next++)
        cursor->depth--;
    if (!cursor->depth || next >= cursor->unit_end)
        return false;
    cursor->entry = (Dwarf_Die){.addr = next, .cu = cursor->entry.cu};
    cursor->shape = dwarf_shapes_find(cursor->shapes, &cursor->entry);
    if (cursor->shape && !cursor->shape->is_studied)
        dwarf_shape_study(cursor->shape);
    return cursor->shape;
}

static bool step_by_libdw(struct dwarf_cursor *cursor, bool enters)
{
    struct dwarf_shape *shape = cursor->shape;
    Dwarf_Die next = {};
    bool has_entered = enters && shape->has_children && !dwarf_child(&cursor->entry, &next);
    /* After a last child, libdw points at the zero that ends the list. */
    if (!has_entered && (dwarf_siblingof(&cursor->entry, &next) < 0 || !next.addr))
        return false;
    ptrdiff_t distance = (char *)next.addr - (char *)cursor->entry.addr;
    bool is_adjacent = has_entered || (!shape->has_children && !shape->has_sibling_link);
    if (is_adjacent && shape->has_fixed_size && distance <= UINT16_MAX)
        shape->size = (uint16_t)distance;
    cursor->depth += has_entered;
    return distance > 0 && arrive(cursor, next.addr);
}

static bool step(struct dwarf_cursor *cursor, bool enters)
{
    const struct dwarf_shape *shape = cursor->shape;
    enters |= !shape->has_sibling_link;
    if (!shape->size || !enters)
        return step_by_libdw(cursor, enters);
    cursor->depth += shape->has_children;
    return arrive(cursor, (char *)cursor->entry.addr + shape->size);
}

bool dwarf_cursor_start(struct dwarf_cursor *cursor, struct dwarf_reader *reader, Dwarf_Die parent,
                        const char *unit_end)
{
    *cursor = (struct dwarf_cursor){.depth = 1, .shapes = &reader->shapes, .unit_end = unit_end};
    return dwarf_shapes_find(cursor->shapes, &parent) && !dwarf_child(&parent, &cursor->entry) &&
           arrive(cursor, cursor->entry.addr);
}

bool dwarf_cursor_next(struct dwarf_cursor *cursor, bool enters)
{
    size_t deepest = cursor->depth + enters;
    do {
        if (!step(cursor, enters))
            return false;
    } while (cursor->depth > deepest);
    return true;
}

#include "symbols/dwarf_shapes.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

enum {
    LIBDW_MEMORY_PER_ABBREVIATION = 96, /* The record and its share of a hash table. */
    MAX_STUDIED_ATTRIBUTES = 64,        /* libdw finds each by counting from the first. */
};

struct dwarf_unit_shapes {
    Dwarf_CU *unit;
    struct dwarf_shape *by_code;
    size_t capacity;
    unsigned highest_code;
};

static bool select_unit(struct dwarf_shapes *shapes, Dwarf_CU *unit)
{
    uint32_t id;
    shapes->last = nullptr;
    if (ARRAY_RESERVE(shapes->units, shapes->capacity, shapes->unit_ids.count + 1))
        return false;
    int added =
        intern_add(&shapes->unit_ids, &(uintptr_t){(uintptr_t)unit}, sizeof(uintptr_t), &id);
    if (added > 0)
        shapes->units[id] = (struct dwarf_unit_shapes){.unit = unit};
    if (added >= 0)
        shapes->last = &shapes->units[id];
    return added >= 0;
}

/* The code with which an entry begins, or 0 if it is not one that is cached. */
static unsigned code_at(const uint8_t *entry)
{
    if (entry[0] < 0x80)
        return entry[0];
    return entry[1] && entry[1] < 0x80 ? (entry[0] & 0x7fU) | (unsigned)entry[1] << 7 : 0;
}

static struct dwarf_shape *add_shape(struct dwarf_shapes *shapes, Dwarf_Die *entry, unsigned slot)
{
    struct dwarf_unit_shapes *unit = shapes->last;
    size_t old_capacity = unit->capacity;
    int tag = dwarf_tag(entry);
    if (tag <= 0 || ARRAY_RESERVE(unit->by_code, unit->capacity, (size_t)slot + 1))
        return nullptr;
    size_t added = (unit->capacity - old_capacity) * sizeof *unit->by_code;
    memset(unit->by_code + old_capacity, 0, added);
    shapes->memory += added;

    /* Producers number abbreviations in order, and libdw decodes all up to the one it wants. */
    unsigned code = dwarf_getabbrevcode(entry->abbrev);
    if (code > unit->highest_code) {
        shapes->memory += (size_t)(code - unit->highest_code) * LIBDW_MEMORY_PER_ABBREVIATION;
        unit->highest_code = code;
    }
    unit->by_code[slot] = (struct dwarf_shape){.abbreviation = entry->abbrev,
                                               .tag = (uint16_t)tag,
                                               .has_children = dwarf_haschildren(entry) > 0};
    return &unit->by_code[slot];
}

struct dwarf_shape *dwarf_shapes_find(struct dwarf_shapes *shapes, Dwarf_Die *entry)
{
    if ((!shapes->last || shapes->last->unit != entry->cu) && !select_unit(shapes, entry->cu))
        return nullptr;
    struct dwarf_unit_shapes *unit = shapes->last;
    unsigned code = code_at(entry->addr);
    if (!code || code >= unit->capacity || !unit->by_code[code].abbreviation)
        return add_shape(shapes, entry, code);
    entry->abbrev = unit->by_code[code].abbreviation;
    return &unit->by_code[code];
}

/* Whether all values of this form in one unit have the same size. */
static bool is_fixed_size(unsigned form)
{
    switch (form) {
    case DW_FORM_addr:
    case DW_FORM_addrx1 ... DW_FORM_addrx4:
    case DW_FORM_data1:
    case DW_FORM_data2 ... DW_FORM_data8:
    case DW_FORM_data16:
    case DW_FORM_flag:
    case DW_FORM_flag_present:
    case DW_FORM_implicit_const:
    case DW_FORM_line_strp:
    case DW_FORM_ref_addr ... DW_FORM_ref8:
    case DW_FORM_ref_sig8:
    case DW_FORM_sec_offset:
    case DW_FORM_strp:
    case DW_FORM_strx1 ... DW_FORM_strx4:
    case DW_FORM_GNU_ref_alt:
    case DW_FORM_GNU_strp_alt:
        return true;
    default:
        return false;
    }
}

void dwarf_shape_study(struct dwarf_shape *shape)
{
    shape->is_studied = shape->has_fixed_size = true;
    unsigned name, form;
    for (size_t i = 0; !dwarf_getabbrevattr(shape->abbreviation, i, &name, &form, nullptr); i++) {
        if (i == MAX_STUDIED_ATTRIBUTES) {
            /* With these, every question about the entry goes to libdw. */
            shape->has_fixed_size = false;
            shape->has_sibling_link = shape->has_addresses = true;
            return;
        }
        shape->has_fixed_size &= is_fixed_size(form);
        shape->has_sibling_link |= name == DW_AT_sibling;
        shape->has_addresses |= name == DW_AT_low_pc || name == DW_AT_ranges;
    }
}

void dwarf_shapes_clear(struct dwarf_shapes *shapes)
{
    for (size_t i = 0; i < shapes->unit_ids.count; i++)
        free(shapes->units[i].by_code);
    free(shapes->units);
    intern_clear(&shapes->unit_ids);
    *shapes = (struct dwarf_shapes){};
}

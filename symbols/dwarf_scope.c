#include "symbols/dwarf_scope.h"

#include <dwarf.h>
#include <string.h>

/* libdw does not check an offset that it finds through an index. One of 32 bits fails when it is
 * used, but one of 64 can point before the section. */
static bool has_stray_range_list(const struct dwarf_copy *copy, Dwarf_Die *entry)
{
    Dwarf_Die root;
    Dwarf_Half version;
    uint8_t offset_size;
    Dwarf_Attribute list;
    if (!dwarf_cu_die(entry->cu, &root, &version, nullptr, nullptr, &offset_size, nullptr,
                      nullptr) ||
        offset_size != sizeof(uint64_t) || !dwarf_attr(entry, DW_AT_ranges, &list) ||
        !dwarf_hasform(&list, DW_FORM_rnglistx))
        return false;
    uint64_t base = dwarf_number(&root, DW_AT_rnglists_base, 0);
    uint64_t index = dwarf_number(entry, DW_AT_ranges, UINT64_MAX), offset;
    if (version < 5 || !base || base > copy->range_lists_size ||
        index >= (copy->range_lists_size - base) / sizeof offset)
        return true;
    memcpy(&offset, copy->range_lists + base + index * sizeof offset, sizeof offset);
    return offset >= copy->range_lists_size - base;
}

int dwarf_add_ranges(const struct dwarf_scope *scope, Dwarf_Die *entry, uint32_t value,
                     struct ranges *ranges, uint64_t *discarded_end)
{
    if (has_stray_range_list(&scope->reader.copy, entry))
        return 0;
    int err = 0;
    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0; !err && (next = dwarf_ranges(entry, next, &base, &start, &end)) > 0;) {
        if (start < scope->code_start && end > *discarded_end)
            *discarded_end = end;
        if (ranges && start >= scope->code_start && start < end && end <= scope->code_end)
            err = ranges_add(ranges, start, end - start, value);
    }
    return err;
}

uint64_t dwarf_number(Dwarf_Die *entry, unsigned attribute_name, uint64_t otherwise)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr(entry, attribute_name, &attribute), &number) ? otherwise
                                                                                   : number;
}

const char *dwarf_text(Dwarf_Die *entry, unsigned attribute_name)
{
    Dwarf_Attribute attribute;
    const char *text = dwarf_formstring(dwarf_attr(entry, attribute_name, &attribute));
    return text && text[0] ? text : nullptr;
}

#include "symbols/debug_info.h"

#include <dwarf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "symbols/dwarf_unit.h"

enum {
    LIBDW_MEMORY_PER_UNIT = 1100,
    /* While libdw decodes a line program it holds about 140 bytes a row, and a row takes about 4
     * bytes of program. */
    LIBDW_MEMORY_PER_PROGRAM_BYTE = 36,
};

struct debug_info {
    struct dwarf_scope scope;
    struct budget *budget;
    size_t memory_taken;
    struct ranges unit_ranges; /* The values are indexes into `units`. */
    struct dwarf_unit *units;
    size_t unit_count, unit_capacity, unit_memory;

    /* The state of the job in hand. */
    Dwarf_Off next_unit;
    uint64_t address;
    struct dwarf_unit *unit;
    size_t frame_count;
    struct debug_frame frames[DEBUG_INFO_MAX_FRAMES];
};

static bool find_code(const struct elf_file *file, struct dwarf_scope *scope)
{
    scope->code_start = UINT64_MAX;
    for (size_t index = 1; index < file->header.e_shnum; index++) {
        GElf_Shdr section;
        if (!gelf_getshdr(elf_getscn(file->elf, index), &section) ||
            !(section.sh_flags & SHF_EXECINSTR) ||
            !code_segments_contain(&file->code, section.sh_addr, section.sh_size))
            continue;
        if (section.sh_addr < scope->code_start)
            scope->code_start = section.sh_addr;
        if (section.sh_addr + section.sh_size > scope->code_end)
            scope->code_end = section.sh_addr + section.sh_size;
    }
    return scope->code_start < scope->code_end && scope->code_end - scope->code_start <= UINT32_MAX;
}

static uint64_t line_program_size(const struct dwarf_copy *copy, Dwarf_Die *root)
{
    uint64_t offset = dwarf_number(root, DW_AT_stmt_list, UINT64_MAX), size = 0;
    if (offset >= copy->lines_size)
        return 0;
    memcpy(&size, copy->lines + offset, sizeof(uint32_t));
    if (size == DWARF3_LENGTH_64_BIT)
        memcpy(&size, copy->lines + offset + sizeof(uint32_t), sizeof size);
    return size < copy->lines_size - offset ? size : copy->lines_size - offset;
}

/* Pays for the record that libdw keeps of every unit up to the last one read. */
static int pay_for_units(void *context)
{
    struct debug_info *info = context;
    Dwarf *files[] = {info->scope.reader.dwarf, info->scope.reader.supplement};
    size_t memory = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(files); i++) {
        for (Dwarf_Off next = 0;
             !dwarf_nextcu(files[i], next, &next, nullptr, nullptr, nullptr, nullptr);)
            memory += LIBDW_MEMORY_PER_UNIT + 2 * sizeof *info->units;
    }
    if (budget_take(info->budget, BUDGET_DETAIL, memory))
        return -EFBIG;
    info->memory_taken = info->scope.reader.job_memory = memory;
    return 0;
}

/* Goes by the units' own ranges, because clang writes no .debug_aranges. */
static int index_next_unit(void *context)
{
    struct debug_info *info = context;
    struct dwarf_reader *reader = &info->scope.reader;
    Dwarf_Off start = info->next_unit;
    size_t header_size;
    Dwarf_Die root;
    if (dwarf_nextcu(reader->dwarf, start, &info->next_unit, &header_size, nullptr, nullptr,
                     nullptr) ||
        !dwarf_offdie(reader->dwarf, start + header_size, &root)) {
        info->next_unit = 0;
        return 0;
    }
    if (!dwarf_shapes_find(&reader->shapes, &root))
        return 0;

    size_t range_count = info->unit_ranges.count;
    int err = dwarf_add_ranges(&info->scope, &root, (uint32_t)info->unit_count, &info->unit_ranges,
                               &(uint64_t){});
    if (err || info->unit_ranges.count == range_count)
        return err;
    if (ARRAY_RESERVE(info->units, info->unit_capacity, info->unit_count + 1))
        return -ENOMEM;
    Dwarf_Off end =
        info->next_unit < reader->copy.info_size ? info->next_unit : reader->copy.info_size;
    info->units[info->unit_count++] =
        (struct dwarf_unit){.offset = start + header_size, .end = end};
    size_t decoding = line_program_size(&reader->copy, &root) * LIBDW_MEMORY_PER_PROGRAM_BYTE;
    if (info->memory_taken + decoding > reader->job_memory)
        reader->job_memory = info->memory_taken + decoding;
    return budget_keep_headroom(info->budget, decoding);
}

static int index_units(struct debug_info *info)
{
    int err = dwarf_reader_run(&info->scope.reader, pay_for_units, info);
    while (!err) {
        err = dwarf_reader_run(&info->scope.reader, index_next_unit, info);
        if (!info->next_unit)
            break;
    }
    ranges_sort(&info->unit_ranges);
    return err ? err : info->unit_count ? 0 : -EINVAL;
}

int debug_info_create(const struct elf_file *file, const struct elf_file *supplement,
                      struct budget *budget, struct debug_info **out)
{
    struct debug_info *info = calloc(1, sizeof *info);
    if (!info)
        return -ENOMEM;
    info->budget = info->unit_ranges.budget = budget;

    struct dwarf_reader *reader = &info->scope.reader;
    reader->max_growth = budget_for_caches(budget) / 4;
    int err =
        find_code(file, &info->scope) ? dwarf_copy_make(&reader->copy, file, budget) : -EINVAL;
    if (!err && supplement)
        err = dwarf_copy_make(&reader->supplement_copy, supplement, budget);
    if (!err)
        err = index_units(info);
    if (err) {
        debug_info_destroy(info);
        return err;
    }
    *out = info;
    return 0;
}

void debug_info_destroy(struct debug_info *info)
{
    if (!info)
        return;
    debug_info_drop_caches(info);
    dwarf_reader_clear(&info->scope.reader);
    ranges_clear(&info->unit_ranges);
    budget_return(info->budget, BUDGET_DETAIL, info->memory_taken);
    free(info->units);
    free(info);
}

static int find_frames(void *context)
{
    struct debug_info *info = context;
    return dwarf_unit_find_frames(info->unit, &info->scope, info->address, info->frames,
                                  &info->frame_count);
}

int debug_info_find(struct debug_info *info, uint64_t address, const struct debug_frame **frames,
                    size_t *count)
{
    *count = 0;
    const struct range *range = ranges_find(&info->unit_ranges, address);
    if (!range)
        return 0;
    info->address = address;
    info->unit = &info->units[range->value];

    info->unit_memory -= dwarf_unit_memory(info->unit);
    int err = dwarf_reader_run(&info->scope.reader, find_frames, info);
    if (err)
        dwarf_unit_unload(info->unit);
    info->unit_memory += dwarf_unit_memory(info->unit);
    if (err)
        return -ENOMEM; /* The same bytes opened before, so nothing else can have gone wrong. */
    *count = info->frame_count;
    *frames = info->frames + DEBUG_INFO_MAX_FRAMES - *count;
    return 0;
}

size_t debug_info_cache_memory(const struct debug_info *info)
{
    return info ? info->unit_memory + intern_memory(&info->scope.paths) +
                      dwarf_reader_growth(&info->scope.reader)
                : 0;
}

void debug_info_drop_caches(struct debug_info *info)
{
    if (!info)
        return;
    for (size_t i = 0; i < info->unit_count; i++)
        dwarf_unit_unload(&info->units[i]);
    info->unit_memory = 0;
    intern_clear(&info->scope.paths);
    dwarf_reader_rest(&info->scope.reader);
}

#include "symbols/dwarf_lines.h"

#include <dwarf.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum {
    LIBDW_MEMORY_PER_ROW = 40,
    LIBDW_MEMORY_PER_FILE = 128,
    NO_FILE = INT_MAX,
};

/* Holds from its offset in the code up to the next row's. */
struct dwarf_row {
    uint32_t offset, file, line;
};

static int add_path(struct dwarf_scope *scope, const char *folder, const char *name, uint32_t *id)
{
    /* libdw has already put the unit's folder before the names of the files directly in it. */
    char joined[PATH_MAX];
    size_t length = folder ? strlen(folder) : 0;
    if (name[0] != '/' && length && (strncmp(name, folder, length) != 0 || name[length] != '/') &&
        length + 1 + strlen(name) < sizeof joined) {
        stpcpy(stpcpy(stpcpy(joined, folder), "/"), name);
        name = joined;
    }
    return intern_add(&scope->paths, name, strlen(name), id) < 0 ? -ENOMEM : 0;
}

static int load_files(struct dwarf_lines *lines, struct dwarf_scope *scope, Dwarf_Die *root,
                      Dwarf_Files *files, size_t count)
{
    lines->files = calloc(count, sizeof *lines->files);
    if (!lines->files)
        return -ENOMEM;
    const char *folder = dwarf_text(root, DW_AT_comp_dir);
    for (; lines->file_count < count; lines->file_count++) {
        const char *name = dwarf_filesrc(files, lines->file_count, nullptr, nullptr);
        bool is_placeholder = !name || !strcmp(name, "???");
        if (add_path(scope, is_placeholder ? nullptr : folder, is_placeholder ? "" : name,
                     &lines->files[lines->file_count]))
            return -ENOMEM;
    }
    return 0;
}

/* UINT64_MAX unless it is in live code. */
static uint64_t offset_of(const struct dwarf_scope *scope, Dwarf_Line *line)
{
    Dwarf_Addr address;
    if (dwarf_lineaddr(line, &address) || address < scope->code_start || address > scope->code_end)
        return UINT64_MAX;
    return address - scope->code_start;
}

static struct dwarf_row read_row(Dwarf_Line *line, uint32_t offset)
{
    bool is_end;
    int number;
    Dwarf_Files *files;
    size_t file;
    if (dwarf_lineendsequence(line, &is_end) || is_end || dwarf_lineno(line, &number) ||
        number < 0 || dwarf_line_file(line, &files, &file))
        return (struct dwarf_row){.offset = offset, .file = NO_FILE};
    return (struct dwarf_row){offset, (uint32_t)file, (uint32_t)number};
}

static int load_rows(struct dwarf_lines *lines, const struct dwarf_scope *scope,
                     Dwarf_Lines *decoded, size_t line_count)
{
    struct dwarf_row *rows = malloc((line_count + 1) * sizeof *rows);
    if (!rows)
        return -ENOMEM;
    size_t count = 0;
    Dwarf_Line *line = nullptr;
    uint64_t offset = UINT64_MAX;
    for (size_t i = 0; i <= line_count; i++) {
        Dwarf_Line *next = i < line_count ? dwarf_onesrcline(decoded, i) : nullptr;
        uint64_t next_offset = offset_of(scope, next);
        /* Of the rows at one address, the last holds. */
        if (offset != UINT64_MAX && offset != next_offset) {
            struct dwarf_row row = read_row(line, (uint32_t)offset);
            if (!count || rows[count - 1].file != row.file || rows[count - 1].line != row.line)
                rows[count++] = row;
        }
        line = next;
        offset = next_offset;
    }
    struct dwarf_row *trimmed = realloc(rows, (count + 1) * sizeof *rows);
    lines->rows = trimmed ? trimmed : rows;
    lines->row_count = count;
    return 0;
}

int dwarf_lines_load(struct dwarf_lines *lines, struct dwarf_scope *scope, Dwarf_Die *root)
{
    Dwarf_Lines *decoded;
    Dwarf_Files *files;
    size_t line_count, file_count;
    if (dwarf_getsrclines(root, &decoded, &line_count) ||
        dwarf_getsrcfiles(root, &files, &file_count) || !file_count)
        return 0;
    scope->reader.line_memory +=
        line_count * LIBDW_MEMORY_PER_ROW + file_count * LIBDW_MEMORY_PER_FILE;
    Dwarf_Addr first;
    lines->has_discarded_code =
        !dwarf_lineaddr(dwarf_onesrcline(decoded, 0), &first) && first < scope->code_start;
    int err = load_files(lines, scope, root, files, file_count);
    return err ? err : load_rows(lines, scope, decoded, line_count);
}

const char *dwarf_lines_file(const struct dwarf_lines *lines, const struct dwarf_scope *scope,
                             uint64_t index)
{
    return index < lines->file_count ? intern_key(&scope->paths, lines->files[index], nullptr) : "";
}

struct dwarf_position dwarf_lines_find(const struct dwarf_lines *lines,
                                       const struct dwarf_scope *scope, uint64_t address)
{
    size_t low = 0, high = lines->row_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (lines->rows[middle].offset <= address - scope->code_start)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low)
        return (struct dwarf_position){.file = ""};
    const struct dwarf_row *row = &lines->rows[low - 1];
    return (struct dwarf_position){dwarf_lines_file(lines, scope, row->file), row->line};
}

size_t dwarf_lines_memory(const struct dwarf_lines *lines)
{
    return lines->row_count * sizeof *lines->rows + lines->file_count * sizeof *lines->files;
}

void dwarf_lines_clear(struct dwarf_lines *lines)
{
    free(lines->rows);
    free(lines->files);
    *lines = (struct dwarf_lines){};
}

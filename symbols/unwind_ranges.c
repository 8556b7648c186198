#include "symbols/unwind_ranges.h"

#include <dwarf.h>
#include <string.h>

struct index_header {
    uint8_t version, table_encoding, count_encoding, entry_encoding;
    int32_t table;
    uint32_t count;
};

/* Both are relative to the index. */
struct index_entry {
    int32_t function, description;
};

struct description {
    uint32_t length, common_part;
    int32_t function; /* Relative to this field. */
    uint32_t function_size;
};

struct search {
    const struct elf_file *file;
    const struct ranges *known;
    struct ranges *out;
    GElf_Phdr index;
    /* Descriptions mostly follow one another, so one read serves many. */
    uint64_t window_offset;
    size_t window_size;
    char window[4096];
};

static bool read_description(struct search *search, uint64_t offset, struct description *out)
{
    if (offset < search->window_offset ||
        offset - search->window_offset + sizeof *out > search->window_size) {
        uint64_t file_size = (uint64_t)search->file->status.st_size;
        if (offset > file_size - sizeof *out)
            return false;
        size_t size =
            file_size - offset < sizeof search->window ? file_size - offset : sizeof search->window;
        search->window_size = 0;
        if (elf_file_read(search->file, offset, search->window, size))
            return false;
        search->window_offset = offset;
        search->window_size = size;
    }
    memcpy(out, search->window + (offset - search->window_offset), sizeof *out);
    return true;
}

static int add_function(const void *record, void *context)
{
    const struct index_entry *entry = record;
    struct search *search = context;
    uint64_t start = search->index.p_vaddr + (uint64_t)entry->function;
    struct description description;
    if (ranges_find(search->known, start) ||
        !read_description(search, search->index.p_offset + (uint64_t)entry->description,
                          &description))
        return 0;

    /* The two records of the start agree only if the layout is the one assumed here. */
    int64_t field = entry->description + (int64_t)offsetof(struct description, function);
    if (field + description.function != entry->function ||
        !code_segments_contain(&search->file->code, start, description.function_size))
        return 0;
    return ranges_add(search->out, start, description.function_size, 0);
}

static bool find_index(const struct elf_file *file, GElf_Phdr *index)
{
    for (int i = 0; i < file->header.e_phnum; i++) {
        if (gelf_getphdr(file->elf, i, index) && index->p_type == PT_GNU_EH_FRAME)
            return true;
    }
    return false;
}

int unwind_ranges_find(const struct elf_file *file, const struct ranges *known, struct ranges *out)
{
    struct search search = {.file = file, .known = known, .out = out};
    struct index_header header;
    if (!find_index(file, &search.index) ||
        elf_file_read(file, search.index.p_offset, &header, sizeof header))
        return 0;
    uint64_t size = (uint64_t)header.count * sizeof(struct index_entry);
    if (header.version != 1 || header.table_encoding != (DW_EH_PE_pcrel | DW_EH_PE_sdata4) ||
        header.count_encoding != DW_EH_PE_udata4 ||
        header.entry_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) ||
        sizeof header + size > search.index.p_filesz)
        return 0;
    return elf_file_each_record(file, search.index.p_offset + sizeof header, size,
                                sizeof(struct index_entry), add_function, &search);
}

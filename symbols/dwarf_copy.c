#include "symbols/dwarf_copy.h"

#include <endian.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "symbols/expand.h"

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

enum {
    NAME_SIZE = 24,
    /* Zeros after each section, so that a damaged last string or number ends inside the copy. */
    PADDING = 32,
    MAX_COMPRESSION_RATIO = 1024,
};

/* The first three are known by their places. */
static const char wanted[][NAME_SIZE] = {
    ".debug_line",     ".debug_info",   ".debug_rnglists", ".debug_abbrev",      ".debug_str",
    ".debug_line_str", ".debug_ranges", ".debug_addr",     ".debug_str_offsets",
};

/* Section 0 is the null section and section 1 holds the names. */
struct headers {
    Elf64_Ehdr file;
    Elf64_Shdr sections[2 + ARRAY_LENGTH(wanted)];
    char names[1 + ARRAY_LENGTH(wanted)][NAME_SIZE];
};

static bool find_gnu_compressed(const struct elf_file *file, const char *name, GElf_Shdr *section)
{
    char old_name[NAME_SIZE + 1];
    (void)snprintf(old_name, sizeof old_name, ".z%s", name + 1);
    return elf_file_section(file, old_name, section);
}

bool dwarf_copy_is_possible(const struct elf_file *file)
{
    GElf_Shdr section;
    return elf_file_section(file, ".debug_info", &section) ||
           find_gnu_compressed(file, ".debug_info", &section);
}

/* Leaves *size 0 if there is no such section. */
static int locate(const struct elf_file *file, const char *name, struct expand_source *source,
                  uint64_t *size)
{
    GElf_Shdr section;
    bool is_gnu = !elf_file_section(file, name, &section);
    if (is_gnu && !find_gnu_compressed(file, name, &section))
        return 0;
    if (!is_gnu && !(section.sh_flags & SHF_COMPRESSED)) {
        *source = (struct expand_source){EXPAND_PLAIN, section.sh_offset, section.sh_size};
        *size = section.sh_size;
        return 0;
    }

    Elf64_Chdr header;
    size_t header_size = is_gnu ? strlen("ZLIB") + sizeof *size : sizeof header;
    if (section.sh_size < header_size ||
        elf_file_read(file, section.sh_offset, &header, header_size))
        return -EINVAL;
    if (is_gnu) {
        memcpy(size, (char *)&header + strlen("ZLIB"), sizeof *size);
        header = (Elf64_Chdr){.ch_type = ELFCOMPRESS_ZLIB, .ch_size = be64toh(*size)};
    }
    *source =
        (struct expand_source){header.ch_type == ELFCOMPRESS_ZSTD ? EXPAND_ZSTD : EXPAND_ZLIB,
                               section.sh_offset + header_size, section.sh_size - header_size};
    *size = header.ch_size;
    return *size / MAX_COMPRESSION_RATIO <= (uint64_t)file->status.st_size ? 0 : -EINVAL;
}

static void start_headers(struct headers *headers, const struct elf_file *file)
{
    *headers = (struct headers){
        .file = {.e_type = ET_DYN,
                 .e_machine = file->header.e_machine,
                 .e_version = EV_CURRENT,
                 .e_shoff = offsetof(struct headers, sections),
                 .e_ehsize = sizeof(Elf64_Ehdr),
                 .e_shentsize = sizeof(Elf64_Shdr),
                 .e_shnum = ARRAY_LENGTH(headers->sections),
                 .e_shstrndx = 1},
        .sections[1] = {.sh_type = SHT_STRTAB,
                        .sh_offset = offsetof(struct headers, names),
                        .sh_size = sizeof headers->names},
    };
    memcpy(headers->file.e_ident, file->header.e_ident, EI_NIDENT);
    memcpy(headers->names + 1, wanted, sizeof wanted);
}

static int copy_section(struct store *store, const Elf64_Shdr *section, const struct elf_file *file,
                        struct expand_source source)
{
    store->position = section->sh_offset;
    int err = expand(file, source, store_append, store);
    return err || store->position == section->sh_offset + section->sh_size ? err : -EINVAL;
}

int dwarf_copy_make(struct dwarf_copy *copy, const struct elf_file *file, struct budget *budget)
{
    struct headers headers;
    struct expand_source sources[ARRAY_LENGTH(wanted)] = {};
    Elf64_Shdr *sections = headers.sections + 2;
    start_headers(&headers, file);

    uint64_t size = sizeof headers;
    for (size_t i = 0; i < ARRAY_LENGTH(wanted); i++) {
        sections[i] = (Elf64_Shdr){.sh_name = (Elf64_Word)((i + 1) * NAME_SIZE),
                                   .sh_type = SHT_PROGBITS,
                                   .sh_offset = size};
        int err = locate(file, wanted[i], &sources[i], &sections[i].sh_size);
        if (!err && sources[i].format == EXPAND_ZSTD)
            err = budget_keep_headroom(budget, sections[i].sh_size < EXPAND_MAX_WINDOW
                                                   ? sections[i].sh_size
                                                   : EXPAND_MAX_WINDOW);
        if (err)
            return err;
        size += sections[i].sh_size + PADDING;
    }

    int err = store_create(budget, size, &copy->store);
    for (size_t i = 0; !err && i < ARRAY_LENGTH(wanted); i++)
        err = copy_section(copy->store, &sections[i], file, sources[i]);
    if (err)
        return err;

    /* libdw refuses a supplement that holds only strings, so lend it a byte of the padding. */
    if (!sections[0].sh_size)
        sections[0].sh_size = 1;
    copy->store->position = 0;
    err = store_append(&headers, sizeof headers, copy->store);
    if (err)
        return err;
    store_seal(copy->store);
    copy->lines = copy->store->bytes + sections[0].sh_offset;
    copy->lines_size = sections[0].sh_size;
    copy->info_size = sections[1].sh_size;
    copy->range_lists = copy->store->bytes + sections[2].sh_offset;
    copy->range_lists_size = sections[2].sh_size;
    copy->elf = elf_memory(copy->store->bytes, size);
    return copy->elf ? 0 : -ENOMEM;
}

void dwarf_copy_clear(struct dwarf_copy *copy)
{
    elf_end(copy->elf);
    store_destroy(copy->store);
    *copy = (struct dwarf_copy){};
}

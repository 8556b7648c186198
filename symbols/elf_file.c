#include "symbols/elf_file.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    /* libelf allocates by these counts and sizes, so damaged ones are refused before it does. */
    MAX_HEADERS = 4096,
    MAX_METADATA_SIZE = 1 << 20,
    MAPPING_PAGE_SIZE = 4096, /* What profiles round mappings to, on every machine. */
    RECORD_BUFFER_SIZE = 32 << 10,
};

static bool is_within(uint64_t start, uint64_t size, uint64_t limit)
{
    return start <= limit && size <= limit - start;
}

bool code_segments_contain(const struct code_segments *code, uint64_t start, uint64_t size)
{
    for (size_t i = 0; i < code->count; i++) {
        const GElf_Phdr *segment = &code->items[i];
        if (start >= segment->p_vaddr &&
            is_within(start - segment->p_vaddr, size, segment->p_memsz))
            return true;
    }
    return false;
}

static uint64_t page_start(uint64_t address)
{
    return address & ~(uint64_t)(MAPPING_PAGE_SIZE - 1);
}

static uint64_t size_in_pages(uint64_t start, uint64_t limit)
{
    return (limit - page_start(start) + MAPPING_PAGE_SIZE - 1) / MAPPING_PAGE_SIZE;
}

bool code_segments_find_bias(const struct code_segments *code, uint64_t start, uint64_t limit,
                             uint64_t file_offset, uint64_t *bias)
{
    size_t count = 0;
    for (const GElf_Phdr *segment = code->items; segment < code->items + code->count; segment++) {
        if (size_in_pages(segment->p_vaddr, segment->p_vaddr + segment->p_memsz) !=
            size_in_pages(start, limit))
            continue;
        *bias = page_start(start) - page_start(segment->p_vaddr);
        if (segment->p_filesz && page_start(segment->p_offset) == page_start(file_offset))
            return true;
        count++;
    }
    return count == 1;
}

bool file_is_unwritten(const struct stat *before, const struct stat *after)
{
    return before->st_size == after->st_size && before->st_mtim.tv_sec == after->st_mtim.tv_sec &&
           before->st_mtim.tv_nsec == after->st_mtim.tv_nsec;
}

static bool is_supported(const GElf_Ehdr *header)
{
    return !memcmp(header->e_ident, ELFMAG, SELFMAG) && header->e_ident[EI_CLASS] == ELFCLASS64 &&
           header->e_ident[EI_DATA] == ELFDATA2LSB && header->e_phnum <= MAX_HEADERS &&
           header->e_shnum <= MAX_HEADERS && (header->e_shnum || !header->e_shoff);
}

static bool has_modest_metadata(const struct elf_file *file)
{
    uint64_t total = 0;
    for (size_t index = 1; index < file->header.e_shnum; index++) {
        GElf_Shdr section;
        if (!elf_file_section_at(file, index, &section))
            continue;
        if (index == file->section_names && (section.sh_flags & SHF_COMPRESSED))
            return false;
        if (index == file->section_names ||
            (section.sh_type == SHT_NOTE && (section.sh_flags & SHF_ALLOC)))
            total += section.sh_size;
    }
    return total <= MAX_METADATA_SIZE;
}

/* Linkers put the build ID in the first page, with the headers. */
static uint64_t hash_first_page(const struct elf_file *file)
{
    char page[4096];
    size_t size = (size_t)file->status.st_size;
    if (size > sizeof page)
        size = sizeof page;
    return elf_file_read(file, 0, page, size) ? 0 : XXH3_64bits(page, size);
}

static int read_headers(struct elf_file *file)
{
    file->first_page_hash = hash_first_page(file);
    if (elf_file_read(file, 0, &file->header, sizeof file->header) || !is_supported(&file->header))
        return -EINVAL;

    (void)elf_version(EV_CURRENT);
    errno = 0;
    file->elf = file->memory ? elf_memory((char *)file->memory, (size_t)file->status.st_size)
                             : elf_begin(file->fd, ELF_C_READ, nullptr);
    file->section_names = file->header.e_shstrndx;
    if (!file->elf || !has_modest_metadata(file))
        return errno == ENOMEM ? -ENOMEM : -EINVAL;

    for (int i = 0; i < file->header.e_phnum && file->code.count < ELF_MAX_CODE_SEGMENTS; i++) {
        GElf_Phdr segment;
        if (gelf_getphdr(file->elf, i, &segment) && segment.p_type == PT_LOAD &&
            (segment.p_flags & PF_X))
            file->code.items[file->code.count++] = segment;
    }
    const void *id;
    ssize_t id_size = dwelf_elf_gnu_build_id(file->elf, &id);
    if (id_size > 0)
        file->build_id = build_id_from(id, (size_t)id_size);
    /* libelf keeps the names once read, so no later look-up can fail for want of memory. */
    (void)elf_strptr(file->elf, file->section_names, 0);
    return errno == ENOMEM ? -ENOMEM : 0;
}

static int open_like(struct elf_file model, struct elf_file **out)
{
    struct elf_file *file = malloc(sizeof *file);
    if (!file) {
        if (model.owns_fd)
            close(model.fd);
        return -ENOMEM;
    }
    *file = model;
    bool is_readable =
        file->memory || (!fstat(file->fd, &file->status) && S_ISREG(file->status.st_mode));
    int err = is_readable ? read_headers(file) : -EINVAL;
    if (err) {
        elf_file_close(file);
        return err;
    }
    *out = file;
    return 0;
}

int elf_file_open(int fd, struct elf_file **out)
{
    return open_like((struct elf_file){.fd = fd}, out);
}

int elf_file_open_memory(const void *memory, size_t size, struct elf_file **out)
{
    return open_like((struct elf_file){.memory = memory, .status.st_size = (off_t)size}, out);
}

int elf_file_open_path(const char *path, struct elf_file **out)
{
    /* Merely opening a device or a pipe can wait, or have effects. */
    struct stat status;
    if (stat(path, &status) || !S_ISREG(status.st_mode))
        return -EINVAL;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return -EINVAL;

    struct elf_file *file;
    int err = open_like((struct elf_file){.fd = fd, .owns_fd = true}, &file);
    if (err)
        return err;
    file->path = strdup(path);
    if (!file->path) {
        elf_file_close(file);
        return -ENOMEM;
    }
    *out = file;
    return 0;
}

int elf_file_duplicate(const struct elf_file *file, struct elf_file **out)
{
    int fd = file->memory ? -1 : fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
    return fd < 0 ? -EINVAL : open_like((struct elf_file){.fd = fd, .owns_fd = true}, out);
}

void elf_file_close(struct elf_file *file)
{
    if (!file)
        return;
    elf_end(file->elf);
    if (file->owns_fd)
        close(file->fd);
    free(file->path);
    free(file);
}

bool elf_file_is_intact(const struct elf_file *file)
{
    if (file->memory)
        return true;
    struct stat now;
    return hash_first_page(file) == file->first_page_hash && !fstat(file->fd, &now) &&
           file_is_unwritten(&file->status, &now);
}

int elf_file_read(const struct elf_file *file, uint64_t offset, void *buffer, size_t size)
{
    if (!is_within(offset, size, (uint64_t)file->status.st_size))
        return -EINVAL;
    if (file->memory) {
        memcpy(buffer, file->memory + offset, size);
        return 0;
    }
    for (size_t done = 0; done < size;) {
        ssize_t count = TEMP_FAILURE_RETRY(
            pread(file->fd, (char *)buffer + done, size - done, (off_t)(offset + done)));
        if (count <= 0)
            return -EINVAL;
        done += (size_t)count;
    }
    return 0;
}

bool elf_file_section_at(const struct elf_file *file, size_t index, GElf_Shdr *out)
{
    return gelf_getshdr(elf_getscn(file->elf, index), out) && out->sh_type != SHT_NOBITS &&
           out->sh_size && is_within(out->sh_offset, out->sh_size, (uint64_t)file->status.st_size);
}

bool elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *out)
{
    for (size_t index = 1; index < file->header.e_shnum; index++) {
        if (!elf_file_section_at(file, index, out))
            continue;
        const char *found = elf_strptr(file->elf, file->section_names, out->sh_name);
        if (found && !strcmp(found, name))
            return true;
    }
    return false;
}

int elf_file_each_record(const struct elf_file *file, uint64_t offset, uint64_t size,
                         size_t record_size, int (*visit)(const void *record, void *context),
                         void *context)
{
    alignas(8) char buffer[RECORD_BUFFER_SIZE];
    for (uint64_t left = size / record_size; left;) {
        size_t count = sizeof buffer / record_size < left ? sizeof buffer / record_size : left;
        int err = elf_file_read(file, offset, buffer, count * record_size);
        for (size_t i = 0; !err && i < count; i++)
            err = visit(buffer + i * record_size, context);
        if (err)
            return err;
        offset += count * record_size;
        left -= count;
    }
    return 0;
}

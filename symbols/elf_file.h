/* elf_file.h: reads a 64-bit ELF file that may be damaged or may change underfoot.
 *
 * The file is never mapped, so truncation gives a failed read and not SIGBUS, and the descriptor's
 * offset is left alone. Whatever was read counts only if elf_file_is_intact() holds afterwards.
 * Functions return 0, -ENOMEM, or -EINVAL for a file that cannot be used. */
#pragma once

#include <gelf.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

#include "symbols/build_id.h"

enum {
    ELF_MAX_CODE_SEGMENTS = 8,
};

struct code_segments {
    size_t count;
    GElf_Phdr items[ELF_MAX_CODE_SEGMENTS];
};

struct elf_file {
    Elf *elf;
    GElf_Ehdr header;
    struct build_id build_id;
    struct code_segments code;
    struct stat status; /* When it was opened. Only st_size is set for a file in memory. */
    char *path;         /* Set by elf_file_open_path(). */
    /* The rest is private. */
    int fd;
    bool owns_fd;
    const char *memory;
    size_t section_names;
    uint64_t first_page_hash;
};

bool code_segments_contain(const struct code_segments *code, uint64_t start, uint64_t size);

/* How far from its stated address the segment mapped at [start, limit) was loaded. A segment is
 * known by its size in pages; the offset only decides between equals, since a debug file does not
 * keep its original's offsets. */
bool code_segments_find_bias(const struct code_segments *code, uint64_t start, uint64_t limit,
                             uint64_t file_offset, uint64_t *bias);

/* Whether two readings of one file's status show no write between them. */
bool file_is_unwritten(const struct stat *before, const struct stat *after);

/* These borrow `fd` or `memory` until the file is closed. The caller owns *out. */
int elf_file_open(int fd, struct elf_file **out);
int elf_file_open_memory(const void *memory, size_t size, struct elf_file **out);

int elf_file_open_path(const char *path, struct elf_file **out);

/* The same file under a descriptor of its own. Gives -EINVAL for a file in memory. */
int elf_file_duplicate(const struct elf_file *file, struct elf_file **out);

/* Accepts NULL. */
void elf_file_close(struct elf_file *file);

/* Whether size, modification time and first page are still what they were at the opening. */
bool elf_file_is_intact(const struct elf_file *file);

/* Reads all of the range or fails. */
int elf_file_read(const struct elf_file *file, uint64_t offset, void *buffer, size_t size);

/* These find only sections whose bytes lie in the file. */
bool elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *out);
bool elf_file_section_at(const struct elf_file *file, size_t index, GElf_Shdr *out);

/* Calls `visit` on each whole record of a range, aligned to 8 bytes if `record_size` is a multiple
 * of that. Stops at the first result that is not 0, and returns it. */
int elf_file_each_record(const struct elf_file *file, uint64_t offset, uint64_t size,
                         size_t record_size, int (*visit)(const void *record, void *context),
                         void *context);

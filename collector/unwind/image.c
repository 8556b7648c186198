#include "collector/unwind/image.h"

struct cursor image_cursor(const struct image *image, uintptr_t address)
{
    for (size_t index = 0; index < image->header_count; index++) {
        const Elf64_Phdr *header = &image->headers[index];
        uintptr_t start = image->bias + header->p_vaddr;
        if (header->p_type == PT_LOAD && header->p_flags & PF_R &&
            address - start < header->p_filesz)
            return (struct cursor){.at = (const uint8_t *)address,
                                   .end = (const uint8_t *)(start + header->p_filesz)};
    }
    return (struct cursor){.failed = true};
}

static struct cursor contents(const struct image *image, const Elf64_Phdr *header)
{
    struct cursor segment = image_cursor(image, image->bias + header->p_vaddr);
    return segment.failed ? segment : cursor_take(&segment, header->p_filesz);
}

struct cursor image_segment(const struct image *image, uint32_t type)
{
    for (size_t index = 0; index < image->header_count; index++) {
        if (image->headers[index].p_type == type)
            return contents(image, &image->headers[index]);
    }
    return (struct cursor){.failed = true};
}

static struct cursor take_padded(struct cursor *notes, uint64_t size, uintptr_t alignment)
{
    struct cursor field = cursor_take(notes, size);
    size_t padding = -(uintptr_t)notes->at & (alignment - 1);
    cursor_take(notes, padding < cursor_left(notes) ? padding : cursor_left(notes));
    return field;
}

struct cursor image_build_id(const struct image *image)
{
    const uint64_t gnu_name = 'G' | 'N' << 8 | 'U' << 16;
    for (size_t index = 0; index < image->header_count; index++) {
        const Elf64_Phdr *header = &image->headers[index];
        if (header->p_type != PT_NOTE)
            continue;
        uintptr_t alignment = header->p_align == 8 ? 8 : 4;
        for (struct cursor notes = contents(image, header); cursor_left(&notes);) {
            uint64_t name_size = cursor_unsigned(&notes, 4);
            uint64_t value_size = cursor_unsigned(&notes, 4);
            uint64_t type = cursor_unsigned(&notes, 4);
            struct cursor name = take_padded(&notes, name_size, alignment);
            struct cursor value = take_padded(&notes, value_size, alignment);
            if (type == NT_GNU_BUILD_ID && name_size == 4 && cursor_unsigned(&name, 4) == gnu_name)
                return value;
        }
    }
    return (struct cursor){};
}

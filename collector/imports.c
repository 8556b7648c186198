#include "collector/imports.h"

#include <sys/mman.h>
#include <unistd.h>

static const Elf64_Phdr *find_segment(const struct image *image, uint32_t type)
{
    for (size_t index = 0; index < image->header_count; index++) {
        if (image->headers[index].p_type == type)
            return &image->headers[index];
    }
    return nullptr;
}

static bool is_loaded_with(const struct image *image, uintptr_t address, uint32_t flag)
{
    for (size_t index = 0; index < image->header_count; index++) {
        const Elf64_Phdr *header = &image->headers[index];
        if (header->p_type == PT_LOAD && header->p_flags & flag &&
            address - image->bias - header->p_vaddr < header->p_memsz)
            return true;
    }
    return false;
}

bool imports_visit(const struct image *image,
                   bool (*visit)(const struct image *image, const struct import *import))
{
    const Elf64_Phdr *dynamic = find_segment(image, PT_DYNAMIC);
    if (!dynamic)
        return false;
    uintptr_t values[DT_NUM] = {};
    size_t relative_count = 0;
    for (const Elf64_Dyn *item = (void *)(image->bias + dynamic->p_vaddr); item->d_tag; item++) {
        if (item->d_tag < DT_NUM)
            values[item->d_tag] = item->d_un.d_val;
        else if (item->d_tag == DT_RELACOUNT)
            relative_count = item->d_un.d_val;
    }
    /* The loader has added the bias to the addresses, if it could write them. */
    uintptr_t base = dynamic->p_flags & PF_W ? 0 : image->bias;
    const Elf64_Sym *symbols = (void *)(base + values[DT_SYMTAB]);
    const char *names = (void *)(base + values[DT_STRTAB]);

    for (int is_plt = 0; is_plt < 2; is_plt++) {
        const Elf64_Rela *table = (void *)(base + values[is_plt ? DT_JMPREL : DT_RELA]);
        size_t count = values[is_plt ? DT_PLTRELSZ : DT_RELASZ] / sizeof *table;
        for (size_t index = is_plt ? 0 : relative_count; index < count; index++) {
            const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(table[index].r_info)];
            uintptr_t slot = image->bias + table[index].r_offset;
            if (symbol == symbols || slot % sizeof(void *) || !is_loaded_with(image, slot, PF_W) ||
                ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT)
                continue;
            uintptr_t target = *(uintptr_t *)slot;
            struct import import = {names + symbol->st_name, (void **)slot,
                                    is_plt && target != image->bias + symbol->st_value &&
                                        is_loaded_with(image, target, PF_X)};
            if (visit(image, &import))
                return true;
        }
    }
    return false;
}

void imports_redirect(const struct image *image, const struct import *import, void *function)
{
    size_t page_size = (size_t)getpagesize();
    uintptr_t page = (uintptr_t)import->slot & -page_size;
    /* The loader rounds both ends of that segment down. */
    const Elf64_Phdr *sealed = find_segment(image, PT_GNU_RELRO);
    bool is_read_only = sealed && page >= ((image->bias + sealed->p_vaddr) & -page_size) &&
                        page + page_size <= image->bias + sealed->p_vaddr + sealed->p_memsz;
    if (is_read_only && mprotect((void *)page, page_size, PROT_READ | PROT_WRITE))
        return;
    __atomic_store_n(import->slot, function, __ATOMIC_RELEASE);
    if (is_read_only)
        mprotect((void *)page, page_size, PROT_READ);
}

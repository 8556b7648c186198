#include "collector/libc/lookup.h"

#include <link.h>
#include <string.h>
#include <sys/auxv.h>

enum {
    VERSION_IS_NOT_DEFAULT = 0x8000
};

struct exports {
    const Elf64_Sym *symbols;
    const char *names;
    const Elf64_Versym *versions;
    const uint32_t *gnu_table, *sysv_table;
};

struct search {
    const char *name;
    bool is_past_us;
    void *found;
};

static bool holds(const struct image *image, uintptr_t address)
{
    return !image_cursor(image, address).failed;
}

/* glibc has added the bias to most of these addresses, and musl has not. */
static const void *dynamic_table(const struct image *image, Elf64_Sxword tag)
{
    const Elf64_Dyn *item = (const void *)image_segment(image, PT_DYNAMIC).at;
    for (; item && item->d_tag; item++) {
        uintptr_t address = item->d_un.d_ptr;
        if (item->d_tag == tag)
            return (const void *)(holds(image, address) ? address : image->bias + address);
    }
    return nullptr;
}

static bool defines(const struct exports *exports, uint32_t index, const char *name)
{
    const Elf64_Sym *symbol = &exports->symbols[index];
    return symbol->st_shndx != SHN_UNDEF && ELF64_ST_BIND(symbol->st_info) != STB_LOCAL &&
           !(exports->versions && exports->versions[index] & VERSION_IS_NOT_DEFAULT) &&
           !strcmp(exports->names + symbol->st_name, name);
}

/* Each gives the symbol's index, or 0. */
static uint32_t search_gnu_table(const struct exports *exports, const char *name)
{
    uint32_t hash = 5381;
    for (const char *next = name; *next; next++)
        hash = hash * 33 + (unsigned char)*next;
    const uint32_t *table = exports->gnu_table;
    uint32_t bucket_count = table[0], first_symbol = table[1], filter_words = table[2];
    const uint32_t *buckets = table + 4 + (size_t)filter_words * 2;
    const uint32_t *chains = buckets + bucket_count;
    for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index; index++) {
        if (defines(exports, index, name))
            return index;
        if (chains[index - first_symbol] & 1)
            break;
    }
    return 0;
}

static uint32_t search_every_symbol(const struct exports *exports, const char *name)
{
    uint32_t count = exports->sysv_table ? exports->sysv_table[1] : 0;
    for (uint32_t index = 1; index < count; index++) {
        if (defines(exports, index, name))
            return index;
    }
    return 0;
}

static const Elf64_Sym *find_symbol(const struct image *image, const char *name)
{
    struct exports exports = {dynamic_table(image, DT_SYMTAB), dynamic_table(image, DT_STRTAB),
                              dynamic_table(image, DT_VERSYM), dynamic_table(image, DT_GNU_HASH),
                              dynamic_table(image, DT_HASH)};
    if (!exports.symbols || !exports.names)
        return nullptr;
    uint32_t index = (exports.gnu_table ? search_gnu_table : search_every_symbol)(&exports, name);
    return index ? &exports.symbols[index] : nullptr;
}

bool lookup_is_exported(const struct image *image, const char *name)
{
    return find_symbol(image, name);
}

static void *find_in(const struct image *image, const char *name)
{
    const Elf64_Sym *symbol = find_symbol(image, name);
    if (!symbol)
        return nullptr;
    uintptr_t address = image->bias + symbol->st_value;
    if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
        return ((void *(*)(unsigned long))address)(getauxval(AT_HWCAP));
    return (void *)address;
}

static int search_module(struct dl_phdr_info *info, size_t, void *context)
{
    struct search *search = context;
    struct image image = {info->dlpi_addr, info->dlpi_phdr, info->dlpi_phnum};
    if (holds(&image, (uintptr_t)search_module)) {
        search->is_past_us = true;
        return 0;
    }
    /* Any other definition ahead of us may be a hook that leads back here. */
    bool is_eligible = search->is_past_us || find_in(&image, "__libc_start_main");
    void *found = is_eligible ? find_in(&image, search->name) : nullptr;
    if (found)
        search->found = found;
    return found && search->is_past_us;
}

void *lookup_next(const char *name)
{
    struct search search = {.name = name};
    dl_iterate_phdr(search_module, &search);
    return search.found;
}

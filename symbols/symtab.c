#include "symbols/symtab.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/random.h"

/* A symbol is its binding above the offset of its name, so the most public sorts first. */
static constexpr int OFFSET_BITS = 30;
static constexpr uint32_t OFFSET_MASK = (UINT32_C(1) << OFFSET_BITS) - 1;

struct loading {
    struct symtab *table;
    const struct code_segments *code;
};

uint32_t symtab_symbol(const GElf_Sym *entry)
{
    uint32_t binding = GELF_ST_BIND(entry->st_info) == STB_LOCAL  ? SYMTAB_LOCAL
                       : GELF_ST_BIND(entry->st_info) == STB_WEAK ? SYMTAB_WEAK
                                                                  : SYMTAB_GLOBAL;
    return binding << OFFSET_BITS | (entry->st_name <= OFFSET_MASK ? entry->st_name : 0);
}

enum symtab_binding symtab_binding(uint32_t symbol)
{
    return (enum symtab_binding)(symbol >> OFFSET_BITS);
}

static int add_function(const void *record, void *context)
{
    const GElf_Sym *entry = record;
    struct loading *loading = context;
    int type = GELF_ST_TYPE(entry->st_info);
    bool is_function = type == STT_FUNC || type == STT_GNU_IFUNC;
    /* Where a function does not state its size, only its first byte is known to be its own. */
    uint64_t size = entry->st_size ? entry->st_size : is_function;
    if ((!is_function && type != STT_NOTYPE) || entry->st_shndx == SHN_UNDEF ||
        entry->st_shndx == SHN_ABS || !code_segments_contain(loading->code, entry->st_value, size))
        return 0;
    return ranges_add(&loading->table->functions, entry->st_value, size, symtab_symbol(entry));
}

/* A copy outlives changes to the file, so one is made unless it would take much of the cap. */
static int keep_strings(struct symtab *table, const struct elf_file *file, struct budget *budget)
{
    size_t size = table->string_section.sh_size;
    if (size > budget->max_memory / 16 || budget_take(budget, BUDGET_DETAIL, size)) {
        int err = elf_file_duplicate(file, &table->file);
        if (err != -EINVAL)
            return err;
        if (budget_take(budget, BUDGET_NAMES, size))
            return -EFBIG;
    }

    table->strings = malloc(size + 1);
    if (!table->strings) {
        budget_return(budget, BUDGET_DETAIL, size);
        return -ENOMEM;
    }
    table->strings[size] = '\0';
    return elf_file_read(file, table->string_section.sh_offset, table->strings, size);
}

/* Of C, so neither mangled nor a program's own. */
static bool is_reserved(const char *name)
{
    return name[0] == '_' && name[1] != 'Z' && name[1] != 'R';
}

static const char *name_in_memory(const struct symtab *table, const struct range *function)
{
    size_t offset = function->value & OFFSET_MASK;
    return offset < table->string_section.sh_size ? table->strings + offset : "";
}

static uint64_t hash_of(const char *name)
{
    return random_hash_bytes(1, name, strnlen(name, SYMTAB_NAME_SIZE));
}

/* A table that the budget has no room to index still gives names. */
static int index_reserved_names(struct symtab *table)
{
    table->reserved.budget = table->functions.budget;
    int err = 0;
    for (uint32_t index = 0; !err && table->strings && index < table->functions.count; index++) {
        const char *name = name_in_memory(table, &table->functions.items[index]);
        if (is_reserved(name))
            err = ranges_add(&table->reserved, hash_of(name), 1, index);
    }
    if (err)
        ranges_clear(&table->reserved);
    ranges_sort(&table->reserved);
    return err == -EFBIG ? 0 : err;
}

int symtab_load(struct symtab *table, const struct elf_file *file, const char *name,
                struct budget *budget)
{
    GElf_Shdr section;
    if (!elf_file_section(file, name, &section) || section.sh_entsize != sizeof(GElf_Sym) ||
        !elf_file_section_at(file, section.sh_link, &table->string_section) ||
        table->string_section.sh_type != SHT_STRTAB ||
        ((section.sh_flags | table->string_section.sh_flags) & SHF_COMPRESSED))
        return 0;

    table->functions.budget = budget;
    int err = elf_file_each_record(file, section.sh_offset, section.sh_size, sizeof(GElf_Sym),
                                   add_function, &(struct loading){table, &file->code});
    if (!err) {
        ranges_sort(&table->functions);
        err = keep_strings(table, file, budget);
    }
    if (!err)
        err = index_reserved_names(table);
    if (err)
        symtab_clear(table);
    return err == -EINVAL ? 0 : err;
}

void symtab_clear(struct symtab *table)
{
    if (table->strings)
        budget_return(table->functions.budget, BUDGET_DETAIL, table->string_section.sh_size);
    free(table->strings);
    elf_file_close(table->file);
    ranges_clear(&table->functions);
    ranges_clear(&table->reserved);
    *table = (struct symtab){};
}

bool symtab_name(const struct symtab *table, uint32_t symbol, char name[SYMTAB_NAME_SIZE])
{
    size_t offset = symbol & OFFSET_MASK;
    if ((!table->strings && !table->file) || offset >= table->string_section.sh_size)
        return false;
    size_t size = table->string_section.sh_size - offset;
    if (size >= SYMTAB_NAME_SIZE)
        size = SYMTAB_NAME_SIZE - 1;

    if (table->strings) {
        size = strnlen(table->strings + offset, size);
        memcpy(name, table->strings + offset, size);
    } else if (elf_file_read(table->file, table->string_section.sh_offset + offset, name, size) ||
               !elf_file_is_intact(table->file)) {
        return false;
    }
    name[size] = '\0';
    name[strcspn(name, "@")] = '\0';
    return name[0] != '\0';
}

const struct range *symtab_find_reserved(const struct symtab *table, const char *name)
{
    const struct range *found = nullptr;
    uint64_t hash = hash_of(name);
    for (const struct range *entry = ranges_find(&table->reserved, hash); entry;
         entry = ranges_find_alias(&table->reserved, hash, entry)) {
        const struct range *function = &table->functions.items[entry->value];
        if (strcmp(name_in_memory(table, function), name) != 0)
            continue;
        if (found && found->start != function->start)
            return nullptr;
        found = function;
    }
    return found;
}

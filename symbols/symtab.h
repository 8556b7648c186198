/* symtab.h: the functions in one ELF symbol table. A zeroed struct is an empty table. */
#pragma once

#include "symbols/budget.h"
#include "symbols/elf_file.h"
#include "symbols/ranges.h"

enum {
    SYMTAB_NAME_SIZE = 8192 /* Longer names are cut. */
};

enum symtab_binding {
    SYMTAB_GLOBAL,
    SYMTAB_WEAK,
    SYMTAB_LOCAL,
};

struct symtab {
    struct ranges functions; /* The values are symbols, as the functions below take them. */
    /* The rest is private. Names are in `strings`, or else read from `file` when asked for. */
    GElf_Shdr string_section;
    char *strings;
    struct elf_file *file;
    struct ranges reserved; /* From the hash of a name to its place in `functions`. */
};

/* Reads the section called `name`, keeping no pointer to `file`. A missing or damaged table is left
 * empty. Returns 0, -ENOMEM or -EFBIG. */
int symtab_load(struct symtab *table, const struct elf_file *file, const char *name,
                struct budget *budget);

void symtab_clear(struct symtab *table);

uint32_t symtab_symbol(const GElf_Sym *entry);
enum symtab_binding symtab_binding(uint32_t symbol);

/* Copies the name without its version. Fails if it is empty, or was in a file that has changed. */
bool symtab_name(const struct symtab *table, uint32_t symbol, char name[SYMTAB_NAME_SIZE]);

/* The only function called `name`, or NULL. Finds only C's reserved names, which begin with "_",
 * and none if the names are not in memory. */
const struct range *symtab_find_reserved(const struct symtab *table, const char *name);

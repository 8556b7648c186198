/* functions.h: which function holds an address, by all that a file says outside its DWARF.
 *
 * A zeroed struct knows no functions. Loaders return 0, -ENOMEM or -EFBIG, skip what is damaged and
 * keep no pointer to the file. */
#pragma once

#include "symbols/names.h"
#include "symbols/symtab.h"

#define FUNCTIONS_STUB_SUFFIX "@plt"
static constexpr size_t FUNCTIONS_READABLE_SIZE =
    NAMES_READABLE_SIZE + sizeof FUNCTIONS_STUB_SUFFIX;

struct functions {
    struct symtab full, dynamic;
    struct ranges stubs, unnamed;
};

struct function {
    uint64_t start;  /* The address itself if no symbol or unwind entry holds it. */
    bool is_padding; /* Neither a full symbol table nor the unwind table has anything there. */
    char
        symbol[SYMTAB_NAME_SIZE + sizeof FUNCTIONS_STUB_SUFFIX]; /* The most public alias, or "". */
};

/* Reads the .symtab of `file`, which may be a debug file, unless one has been read. */
int functions_load_symtab(struct functions *functions, const struct elf_file *file,
                          struct budget *budget);

/* Reads exports, PLT stubs and unwind ranges from the file that the host loaded. Call it last. */
int functions_load_runtime(struct functions *functions, const struct elf_file *file,
                           struct budget *budget);

void functions_clear(struct functions *functions);

void functions_find(const struct functions *functions, uint64_t address, struct function *out);

/* Demangles a linkage name. A part, such as "_IO_fflush.cold", gets its function's public name. */
void functions_make_readable(const struct functions *functions, const char *name,
                             char readable[FUNCTIONS_READABLE_SIZE]);

/* symbols.h: turns an address in an ELF file into function names.
 *
 * An address inside no symbol is named "module+0xoffset", never after a neighbour.
 * A file is read when its module is first described or resolved, which can take seconds.
 * Context: ordinary thread with 2 MiB of stack, one at a time for a `struct symbols` and all its
 * modules. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "pprof/profile.h"

struct config;
struct symbols;
struct symbols_module;

struct symbols_source {
    /* The file, or -1 if it was not supplied. Borrowed; it stays open until the module is closed.
     * Its offset is shared with other processes, and its contents may be damaged or change. */
    int fd;
    const char *path; /* As the host knows it; "[vdso]" for the kernel's. */
    /* Whether the host has this process's rights, so that files beside `path` may be opened. */
    bool path_is_trusted;
    const uint8_t *build_id; /* As loaded in the host. A file with another one is not used. */
    size_t build_id_size;
};

/* Keeps no pointer to `config`. `embedded` suits a host's own process: a smaller default memory
 * cap, no scratch files and no debuginfod. Returns 0 or -ENOMEM. */
int symbols_create(const struct config *config, bool embedded, struct symbols **out);

/* Accepts NULL. All modules must have been closed. */
void symbols_destroy(struct symbols *symbols);

/* Returns 0 or -ENOMEM. An unusable file still gives a module, whose addresses have no names. */
int symbols_open(struct symbols *symbols, const struct symbols_source *source,
                 struct symbols_module **out);

/* Accepts NULL. */
void symbols_close(struct symbols_module *module);

/* Sets the has_* fields to what symbols_resolve() gives for this module. */
void symbols_describe(struct symbols_module *module, struct profile_mapping *mapping);

/* What to subtract from the runtime addresses in `mapping`, which covers one of the file's
 * executable segments. Returns 0, -ENOMEM, or -ENOENT if it has no such segment. */
int symbols_find_bias(struct symbols_module *module, const struct profile_mapping *mapping,
                      uint64_t *bias);

/* Names `address`, a virtual address as the ELF file states them. Gives at least one line,
 * innermost first, valid until the next call on any module. Returns 0 or -ENOMEM. */
int symbols_resolve(struct symbols_module *module, uint64_t address,
                    const struct profile_line **lines, size_t *line_count);

/* Whether `name` has the form given to an address inside no symbol. */
bool symbols_is_offset_name(const char *name);

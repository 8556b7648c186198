/* modules.h: numbers the modules that stacks pass through, and finds the one at an address.
 *
 * A module is known by its build ID, so it keeps its number wherever and however often it is
 * loaded, and another module at the same address gets another. Nothing here takes the loader's
 * lock but modules_scan(). */
#pragma once

#include "collector/protocol/region.h"
#include "collector/unwind/image.h"

struct module_view {
    uintptr_t start, size;
    uint64_t frame_delta; /* Added to an address in the module, gives its frame. */
    struct image image;
    bool is_permanent; /* It cannot be unloaded, so the view never goes stale. */
};

/* Sets where modules are described; a forked child passes its own copy of the table.
 * Context: before any sampling in this process. */
void modules_attach(const struct region *region);

/* Describes every module loaded so far. Context: ordinary thread; takes the loader's lock. */
void modules_scan(void);

/* Returns false if `address` is in no module, and makes `view` a view of that one address.
 * Context: signal-safe. */
bool modules_find(uintptr_t address, struct module_view *view);

/* The frame that stands for `address`. Context: signal-safe. */
static inline uint64_t modules_frame(uintptr_t address)
{
    struct module_view view;
    modules_find(address, &view);
    return address + view.frame_delta;
}

/* Whether `address` is inside any loaded module. Context: signal-safe. */
bool modules_may_hold(uintptr_t address);

/* The collector's own module, after the first scan. */
[[gnu::visibility("hidden")]] extern uint32_t modules_own_number;

/* The stack pointer with which the process began, after the first scan. Context: signal-safe. */
uintptr_t modules_initial_stack(void);

enum modules_sighting {
    SEEN_NEVER,
    SEEN_EARLIER,
    SEEN_LATELY, /* Since the last modules_age_sighting(). */
};

/* Whether a lookup has found an address in no module. Context of both: signal-safe. */
enum modules_sighting modules_saw_generated_code(void);
void modules_age_sighting(void);

/* The file to open for a module, which differs from its path for the program itself. */
const char *modules_file_name(const struct region_module *module);

/* imports.h: the places in a loaded module that hold the addresses of other modules' functions.
 * Context: ordinary thread, while the module cannot be unloaded. */
#pragma once

#include "collector/unwind/image.h"

struct import {
    const char *name;
    void **slot;
    bool is_unbound; /* The loader will fill it at the first call. */
};

/* Calls `visit` for each until it returns true, and returns whether it did. */
bool imports_visit(const struct image *image,
                   bool (*visit)(const struct image *image, const struct import *import));

/* Stores `function` in the slot, even if the loader has made it read-only. */
void imports_redirect(const struct image *image, const struct import *import, void *function);

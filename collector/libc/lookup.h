/* lookup.h: finds the function that a hook stands in front of, without dlsym. Before glibc 2.34 a
 * program has dlsym only if it links libdl. Context: ordinary thread; never allocates. */
#pragma once

#include "collector/unwind/image.h"

/* The first definition in a module that was loaded after this library, or else libc's, or NULL.
 * Unlike RTLD_NEXT it sees what a plug-in brought along, such as libpthread. */
void *lookup_next(const char *name);

bool lookup_is_exported(const struct image *image, const char *name);

/* output.h: the file that a verb writes, which appears whole or not at all. */
#pragma once

#include <stdio.h>

/* Writes the content. Returns 0 or a negative errno; errors of the stream need no check. */
typedef int output_writer(void *context, FILE *stream);

/* Whether `path` is "-", which is stdout, or a device or pipe: nothing that can be replaced. */
bool output_is_stream(const char *path);

/* Whether it is a file with something in it, which writing would replace. */
bool output_has_content(const char *path);

/* Whether it is the file at `other_path`, by whatever name. */
bool output_is_same_file(const char *path, const char *other_path);

/* A stream is written through. A file, or the target of a link, is replaced only once all of the
 * new content is on the disk, and keeps its permissions.
 * Returns 0, or a negative errno after logging "cannot write PATH: CAUSE". */
int output_write(const char *path, output_writer *writer, void *context);

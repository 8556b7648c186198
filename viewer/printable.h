/* printable.h: writes text from a profile so that it stays text, on one line. */
#pragma once

#include <stdio.h>

/* Writes '?' for each character that could drive a terminal, break the line or turn its direction,
 * and for each byte of text that is not UTF-8. */
void printable_put(const char *text, FILE *stream);

/* Whether printable_put() would write `text` as it is. */
bool printable_is_plain(const char *text);

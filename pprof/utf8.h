/* utf8.h: makes text valid UTF-8, whatever the locale. Context: ordinary thread. */
#pragma once

bool utf8_is_valid(const char *text);

/* A malloc'ed copy with U+FFFD for each byte that is part of no valid character, or NULL. */
char *utf8_repair(const char *text);

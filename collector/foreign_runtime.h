/* foreign_runtime.h: recognises programs in which the samplers cannot run safely. */
#pragma once

/* Returns 0, -ENOEXEC for a program that bypasses libc, or -EMEDIUMTYPE for one with a sanitizer.
 * Context: ordinary thread. */
int foreign_runtime_check(void);

/* Whether the program has a sanitizer that must see every access to memory, ours included. */
bool foreign_runtime_tracks_memory(void);

/* preloading.h: gets the collector into a command, or says why that will not work. */
#pragma once

/* The path of libprofcast.so, which the caller frees; NULL after logging the cause.
 * `with_locks` also requires libprofcast-locks.so. */
char *preloading_find_library(bool with_locks);

/* Changes this process's environment for the command that it is about to become. */
bool preloading_set_environment(const char *library, bool with_locks, const char *tree_text);

/* Logs it if the loader will not preload anything into this command. */
void preloading_check_command(const char *command);

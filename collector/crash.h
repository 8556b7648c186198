/* crash.h: records the stack at a fatal signal, then lets the signal take its course.
 *
 * Our handler stands in front of the host's, with the host's flags and mask, and the host is shown
 * its own. Context: signal-safe, except where stated. */
#pragma once

#include <signal.h>

/* Context: ordinary thread. */
void crash_start(void);

/* Gives the host its own actions back. Context: after storage_withdraw(). */
void crash_retire(void);

/* A process that ends with status 0 has recovered from any signal that it took. */
void crash_note_exit(int status);

bool crash_watches(int number);

/* sigaction, for any signal. */
int crash_action(int number, const struct sigaction *action, struct sigaction *old);

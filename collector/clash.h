/* clash.h: finds out whether the engine's shared libraries would bind to the host's own copies.
 *
 * Symbols in the global scope win over those of a module that is loaded privately, and calls that
 * cross from one version of a library to another crash. */
#pragma once

/* Context: ordinary thread. */
bool clash_exists(void);

/* notices.h: tells a person why a profile lacks something. Context: the engine's loop. */
#pragma once

#include "engine/state.h"

const char *notices_text(enum region_notice notice);

/* Logs a message unless it has been logged before. A thousand children with one problem, or a
 * client that makes up names, cannot flood the log. */
[[gnu::format(printf, 2, 3)]] void notices_say_once(struct engine *engine, const char *format, ...);

/* Logs the client's new notices and adds its counters to the engine's. */
void notices_collect(struct engine *engine, struct client *client);

/* Logs why there is nothing to look at, if that is so. */
void notices_say_if_silent(struct engine *engine);

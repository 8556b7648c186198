/* file_sink.h: delivers profiles to `output.dir`. */
#pragma once

#include "config/config.h"
#include "exporter/sink.h"

/* Makes the folder and checks that it can be written. Returns 0 or a negative errno. */
int file_sink_prepare(const struct config *config);

/* The caller owns *out. Returns 0 or -ENOMEM. */
int file_sink_create(const struct config *config, uint32_t run, struct sink **out);

enum compress_format file_sink_format(const struct sink *sink);

/* Logs the shell commands that open what was written, if anything was. Context: any thread. */
void file_sink_log_command(struct sink *sink);

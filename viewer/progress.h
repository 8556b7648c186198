/* progress.h: a line on stderr that shows how far long work has come, if stderr is a terminal. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct progress {
    uint64_t next_ns;
    bool is_shown;
};

struct progress progress_begin(void);

/* Shows nothing until the work has taken a while, unless the next step `is_long` by itself. */
void progress_show(struct progress *progress, size_t file_number, size_t file_count, bool is_long);

/* Takes the line away, before a message and at the end. */
void progress_hide(struct progress *progress);

#include "viewer/progress.h"

#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"

static constexpr uint64_t QUIET_NS = 250 * NS_PER_MS;
static constexpr uint64_t REFRESH_NS = 100 * NS_PER_MS;
#define ERASE_LINE "\r\033[K"

struct progress progress_begin(void)
{
    return (struct progress){.next_ns = isatty(STDERR_FILENO) ? clock_ns(CLOCK_MONOTONIC) + QUIET_NS
                                                              : UINT64_MAX};
}

void progress_show(struct progress *progress, size_t file_number, size_t file_count, bool is_long)
{
    uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    if (progress->next_ns == UINT64_MAX || (now_ns < progress->next_ns && !is_long))
        return;
    (void)fprintf(stderr, ERASE_LINE "profcast: reading file %zu of %zu", file_number, file_count);
    *progress = (struct progress){.next_ns = now_ns + REFRESH_NS, .is_shown = true};
}

void progress_hide(struct progress *progress)
{
    if (progress->is_shown)
        (void)fputs(ERASE_LINE, stderr);
    progress->is_shown = false;
}

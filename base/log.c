#include "base/log.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* If no one reads stderr, or it is a file at its size limit, the write raises a signal. That would
 * end a host that has written nothing itself. */
static void write_without_signal(const char *line, size_t length)
{
    sigset_t held, before, pending, raised;
    sigemptyset(&held);
    before = pending = raised = held;
    sigaddset(&held, SIGPIPE);
    sigaddset(&held, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &held, &before);
    if (sigismember(&before, SIGPIPE) || sigismember(&before, SIGXFSZ))
        sigpending(&pending);

    if (write(STDERR_FILENO, line, length) < 0 && (errno == EPIPE || errno == EFBIG)) {
        int number = errno == EPIPE ? SIGPIPE : SIGXFSZ;
        sigaddset(&raised, number);
        if (!sigismember(&pending, number))
            sigtimedwait(&raised, nullptr, &(struct timespec){});
    }

    if (sigismember(&before, SIGPIPE))
        sigdelset(&held, SIGPIPE);
    if (sigismember(&before, SIGXFSZ))
        sigdelset(&held, SIGXFSZ);
    sigprocmask(SIG_UNBLOCK, &held, nullptr);
}

void log_message(const char *format, ...)
{
    int saved_errno = errno;
    char line[2048] = "profcast: ";
    size_t prefix_length = strlen(line);

    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line + prefix_length, sizeof line - prefix_length, format, arguments);
    va_end(arguments);

    size_t length = 0;
    for (; line[length]; length++) {
        /* In UTF-8, these pairs are the C1 controls, which some terminals obey too. */
        if ((unsigned char)line[length] == 0xc2 && ((unsigned char)line[length + 1] & 0xe0) == 0x80)
            line[length] = line[length + 1] = '?';
        if ((unsigned char)line[length] < ' ' || line[length] == 0x7f)
            line[length] = '?';
    }
    line[length++] = '\n';
    write_without_signal(line, length);
    errno = saved_errno;
}

/* Preloaded after libprofcast.so, it makes any program one that calls profcast_start(). */
#include <profcast.h>
#include <string.h>
#include <unistd.h>

#include "tests/hosts/host.h"

__attribute__((constructor)) static void start(void)
{
    CHECK(!profcast_start(nullptr));
    /* The programs that it runs are left alone. Not unsetenv, which shells define themselves. */
    for (char **item = environ; *item; item++) {
        if (!strncmp(*item, "LD_PRELOAD=", strlen("LD_PRELOAD=")))
            (*item)[strlen("LD_PRELOAD=")] = '\0';
    }
}

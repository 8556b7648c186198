/* Watches its signal actions and its environment while profiles are being uploaded. */
#include <stdatomic.h>

#include "tests/hosts/safety_case.h"

static atomic_bool is_watching;
static atomic_int foreign_reads;

/* The C library has this name too, so the linker exports it and every library calls it. */
char *getenv(const char *name)
{
    if (is_watching && gettid() != getpid()) {
        foreign_reads++;
        fprintf(stderr, "read %s\n", name);
    }
    size_t length = strlen(name);
    for (char **item = environ; item && *item; item++) {
        if (!strncmp(*item, name, length) && (*item)[length] == '=')
            return *item + length + 1;
    }
    return nullptr;
}

CASE(changes_its_environment)
{
    is_watching = true;
    for (int round = 0; round < 3; round++) {
        for (int index = 0; index < 300; index++) {
            char name[32];
            snprintf(name, sizeof name, "NAME_%d_%d", round, index);
            CHECK(!setenv(name, "value", true));
        }
        work();
        call_profiler("profcast_flush");
    }
    printf("foreign_reads %d\n", foreign_reads);
}

static atomic_bool is_done;

static void *watch_actions(void *unused)
{
    while (!is_done) {
        struct sigaction pipe, alarm;
        CHECK(!sigaction(SIGPIPE, nullptr, &pipe) && !sigaction(SIGALRM, nullptr, &alarm));
        CHECK(pipe.sa_handler == SIG_DFL && alarm.sa_handler == SIG_DFL);
        usleep(50);
    }
    return unused;
}

CASE(keeps_default_actions)
{
    pthread_t watcher = spawn(watch_actions);
    work();
    call_profiler("profcast_flush");
    is_done = true;
    join(watcher);
}

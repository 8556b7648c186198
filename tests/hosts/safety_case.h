/* safety_case.h: the frame of a program whose first argument names one of its cases. A case does
 * the same with and without the profiler. */
#pragma once

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/hosts/host.h"
#include "tests/hosts/ticks.h"

static struct {
    const char *name;
    void (*run)(void);
} cases[32];
static int case_count;

/* Those after the case's name. */
static char **arguments;

#define CASE(case_name)                                                 \
    FRAME void case_name(void);                                         \
    __attribute__((constructor)) static void register_##case_name(void) \
    {                                                                   \
        cases[case_count].name = #case_name;                            \
        cases[case_count++].run = case_name;                            \
    }                                                                   \
    FRAME void case_name(void)

enum {
    WORK_BYTES = 1 << 20
};

/* Enough for both samplers to see. */
FRAME void work(void)
{
    spin_for_ticked_ms(40);
    free(keep(malloc(WORK_BYTES)));
}

FRAME void *work_on_thread(void *unused)
{
    work();
    return unused;
}

static inline pthread_t spawn(void *(*routine)(void *))
{
    pthread_t thread;
    CHECK(!pthread_create(&thread, nullptr, routine, nullptr));
    return thread;
}

static inline void join(pthread_t thread)
{
    CHECK(!pthread_join(thread, nullptr));
}

static inline int status_of(pid_t child)
{
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child);
    return status;
}

/* Calls a function of profcast.h that needs no argument, if the library is there. */
static inline int call_profiler(const char *name)
{
    int (*function)(void *) = (int (*)(void *))dlsym(RTLD_DEFAULT, name);
    return function ? function(nullptr) : 0;
}

static inline sigset_t all_signals(void)
{
    sigset_t set;
    sigfillset(&set);
    return set;
}

static inline void block_all_signals(void)
{
    sigset_t all = all_signals();
    CHECK(!pthread_sigmask(SIG_BLOCK, &all, nullptr));
}

/* The number on a line of the calling thread's status file. */
static inline unsigned long status_field(const char *name, int base)
{
    char text[4096] = "";
    FILE *file = fopen("/proc/thread-self/status", "re");
    CHECK(file && fread(text, 1, sizeof text - 1, file) && !fclose(file) && strstr(text, name));
    return strtoul(strstr(text, name) + strlen(name), nullptr, base);
}

int main(int count, char **words)
{
    CHECK(count > 1);
    arguments = words + 2;
    int index = 0;
    while (index < case_count && strcmp(cases[index].name, words[1]) != 0)
        index++;
    CHECK(index < case_count);
    cases[index].run();
    return 0;
}

/* Makes COUNT of one thing that a profiler has to keep track of.
 * Usage: grow threads|stacks|blocks|processes|modules COUNT [FOLDER-OF-MODULES] */
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/overhead/deep.h"

static pthread_barrier_t all_started;

FRAME void allocate_one(void)
{
    keep(malloc(64));
} // NOLINT(clang-analyzer-unix.Malloc): the block is meant to stay live

static void *await_others(void *unused)
{
    allocate_one();
    pthread_barrier_wait(&all_started);
    return unused;
}

static void make_threads(unsigned count)
{
    pthread_t thread;
    pthread_barrier_init(&all_started, nullptr, count + 1);
    while (count--)
        CHECK(!pthread_create(&thread, nullptr, await_others, nullptr));
    pthread_barrier_wait(&all_started);
}

static void make_processes(unsigned count)
{
    int ends[2];
    CHECK(!pipe(ends));
    while (count--) {
        if (fork())
            continue;
        allocate_one();
        close(ends[1]);
        _exit((int)read(ends[0], ends, 1));
    }
    close(ends[1]);
    while (wait(nullptr) > 0)
        continue;
}

static void load_modules(unsigned count, const char *folder)
{
    while (count--) {
        char path[4096];
        (void)snprintf(path, sizeof path, "%s/%u.so", folder, count);
        void *module = dlopen(path, RTLD_NOW);
        CHECK(module);
        ((void (*)(void (*)(void)))dlsym(module, "call"))(allocate_one);
    }
}

int main(int argc, char **argv)
{
    CHECK(argc >= 3);
    unsigned count = (unsigned)strtoul(argv[2], nullptr, 10);
    if (!strcmp(argv[1], "threads"))
        make_threads(count);
    else if (!strcmp(argv[1], "processes"))
        make_processes(count);
    else if (!strcmp(argv[1], "modules"))
        load_modules(count, argv[3]);
    else
        for (uint64_t path = 0; path < count; path++)
            descend(allocate_one, strcmp(argv[1], "stacks") ? 0 : path);
    return 0;
}

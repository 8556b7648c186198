/* Threads that spend known times in known places. For each it prints "NAME NANOSECONDS" for its
 * work, and "NAME_at_most NANOSECONDS" from before it was made until after its end.
 * Usage: linked_wall IDLE_THREADS */
#include <alloca.h>
#include <poll.h>
#include <profcast.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/hosts/host.h"

#define WITH_FRAME_POINTER \
    __attribute__((noipa, optimize("no-omit-frame-pointer", "no-optimize-sibling-calls"))) static
#ifdef __clang__
#undef WITH_FRAME_POINTER
#define WITH_FRAME_POINTER FRAME
#endif

static pthread_barrier_t finish;
static sem_t is_idle;

/* A signal would end these early. */
FRAME void poll_for(int milliseconds)
{
    uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    CHECK(poll(nullptr, 0, milliseconds) == 0);
    CHECK(clock_ns(CLOCK_MONOTONIC) - start_ns >= (uint64_t)milliseconds * NS_PER_MS);
}

FRAME void poller(void)
{
    profcast_label("job", "polling");
    poll_for(1500);
}

WITH_FRAME_POINTER void framed(void)
{
    char local[200];
    keep(local);
    CHECK(!usleep(1500000));
}

FRAME void sleep_below(size_t size)
{
    keep(alloca(size));
    CHECK(!usleep(1500000));
}

FRAME void stretched(void)
{
    sleep_below(3000);
}

FRAME void worker(void)
{
    for (int round = 0; round < 5; round++) {
        burn_ms(100);
        poll_for(200);
    }
    printf("worker_cpu %lu\n", clock_ns(CLOCK_THREAD_CPUTIME_ID));
}

FRAME void left_out(void)
{
    poll_for(500);
}

FRAME void hidden(void)
{
    profcast_wall_include(0);
    left_out();
}

FRAME void *idle(void *unused)
{
    sem_post(&is_idle);
    pthread_barrier_wait(&finish);
    return unused;
}

static const struct job {
    const char *name;
    void (*run)(void);
} jobs[] = {{"poller", poller},
            {"framed", framed},
            {"stretched", stretched},
            {"worker", worker},
            {"hidden", hidden}};

static void *live(void *argument)
{
    const struct job *job = argument;
    uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    pthread_setname_np(pthread_self(), job->name);
    job->run();
    printf("%s %lu\n", job->name, clock_ns(CLOCK_MONOTONIC) - start_ns);
    return nullptr;
}

FRAME void in_child(void)
{
    poll_for(500);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2 && !profcast_start(nullptr));
    unsigned idle_count = (unsigned)strtoul(argv[1], nullptr, 10);
    pthread_t threads[5];
    pthread_barrier_init(&finish, nullptr, idle_count + 1);
    sem_init(&is_idle, 0, 0);
    uint64_t idle_ns = 0;
    /* One by one, so that a stalled core holds up the start of one at most. */
    for (unsigned index = 0; index < idle_count; index++) {
        CHECK(!pthread_create(threads, nullptr, idle, nullptr) &&
              !pthread_setname_np(threads[0], "idle") && !sem_wait(&is_idle));
        idle_ns -= clock_ns(CLOCK_MONOTONIC);
    }
    uint64_t made_ns = clock_ns(CLOCK_MONOTONIC);
    pid_t child = fork();
    if (!child) {
        uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
        in_child();
        uint64_t end_ns = clock_ns(CLOCK_MONOTONIC);
        dprintf(STDOUT_FILENO, "child %lu\nchild_at_most %lu\n", end_ns - start_ns,
                end_ns - made_ns);
        _exit(0);
    }
    made_ns = clock_ns(CLOCK_MONOTONIC);
    for (int index = 0; index < 5; index++)
        CHECK(!pthread_create(&threads[index], nullptr, live, (void *)&jobs[index]));
    for (int index = 0; index < 5; index++) {
        CHECK(!pthread_join(threads[index], nullptr));
        printf("%s_at_most %lu\n", jobs[index].name, clock_ns(CLOCK_MONOTONIC) - made_ns);
    }
    CHECK(waitpid(child, nullptr, 0) == child);

    struct profcast_counters counters = {.size = sizeof counters};
    CHECK(!profcast_read_counters(&counters));
    printf("idle %lu\nseen %lu\nsampled %lu\nfailed %lu\n",
           idle_ns + idle_count * clock_ns(CLOCK_MONOTONIC), counters.wall_threads_seen,
           counters.wall_threads_sampled, counters.wall_threads_failed);
    return 0;
}

/* Does what its arguments say, in order. Each step is a word of the table below, and some take a
 * number. "fork ... end" gives the steps in between to a child. */
#include <dlfcn.h>
#include <errno.h>
#include <gnu/lib-names.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/array.h"
#include "tests/hosts/host.h"

enum {
    BLOCK_SIZE = 64 * 1024,
    BLOCKS_PER_MIB = 16,
    NOBODY = 65534,
};

static char **words;
static void *blocks[1024 * BLOCKS_PER_MIB];
static size_t block_count;
static uint64_t burned_ns;

static int number(void)
{
    return (int)strtol(*words++, nullptr, 10);
}

FRAME void burn(void)
{
    uint64_t began_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    burn_ms(number());
    burned_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
}

/* The last "burn" takes more than it was asked to if a virtual machine stalls across its end. */
static void print_burned(void)
{
    printf("burned_ns %lu\n", burned_ns);
}

FRAME void burn_more(void)
{
    burn_ms(number());
}

static void allocate(void)
{
    for (int left = number() * BLOCKS_PER_MIB; left; left--) {
        CHECK(block_count < ARRAY_LENGTH(blocks));
        blocks[block_count++] = keep(malloc(BLOCK_SIZE));
    }
}

FRAME void leak(void)
{
    allocate();
}

FRAME void leak_more(void)
{
    allocate();
}

static void touch(void)
{
    for (size_t index = 0; index < block_count; index++)
        memset(blocks[index], 1, BLOCK_SIZE);
}

static void release(void)
{
    while (block_count)
        free(blocks[--block_count]);
}

static void say(void)
{
    printf("pid %d\n", getpid());
}

/* Waits for a byte or the end of stdin. */
static void hear(void)
{
    CHECK(read(STDIN_FILENO, &(char){}, 1) >= 0);
}

/* The same, but busy. Each burst is longer than a tick, so that ticks cannot keep to the pauses. */
FRAME void spin(void)
{
    while (poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 1) <= 0)
        burn_ms(5);
    hear();
}

static void branch(void)
{
    pid_t child = fork();
    CHECK(child >= 0);
    for (int depth = 1; child && depth; words++)
        depth += !strcmp(*words, "fork") - !strcmp(*words, "end");
}

static void end(void)
{
    exit(0);
}

static void reap(void)
{
    int count = 0;
    while (wait(nullptr) > 0)
        count++;
    CHECK(errno == ECHILD);
    printf("reaped %d\n", count);
}

static void detach(void)
{
    CHECK(!daemon(1, 1));
}

/* The rest of the words are a command. */
static void become(void)
{
    CHECK(!execvp(words[0], words));
}

static void exec_self(void)
{
    *--words = program_invocation_name;
    become();
}

static void exit_at_once(void)
{
    _exit(0);
}

static void exit_by_system_call(void)
{
    syscall(SYS_exit_group, 0);
}

static void die(void)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){});
    (void)raise(number());
}

static void close_all(void)
{
    CHECK(!close_range(STDERR_FILENO + 1, ~0U, 0));
}

static void *idle(void *unused)
{
    pause();
    return unused;
}

static void add_thread(void)
{
    CHECK(!pthread_create(&(pthread_t){}, nullptr, idle, nullptr));
}

static void drop_rights(void)
{
    CHECK(!setgid(NOBODY) && !setuid(NOBODY));
}

/* As servers do to make room for their process title. */
static void overwrite_environment(void)
{
    for (char **item = environ; *item; item++)
        memset(*item, 'x', strlen(*item));
}

static void adopt_orphans(void)
{
    CHECK(!prctl(PR_SET_CHILD_SUBREAPER, 1));
}

/* Through libc's own function, behind the back of any hook. */
static void take_signal(void)
{
    typeof(signal) *set_action = dlsym(dlopen(LIBC_SO, RTLD_NOW | RTLD_NOLOAD), "signal");
    CHECK(set_action && set_action(SIGSTKFLT, SIG_IGN) != SIG_ERR);
}

static void pass_descriptor(void)
{
    int ends[2];
    CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof(int))];
    } control = {.room = {}};
    control.header = (struct cmsghdr){CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    struct msghdr message = {.msg_iov = &(struct iovec){"", 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    CHECK(sendmsg(ends[0], &message, 0) == 1);
    puts("passed 1");
}

/* Prints the CPU time of this process and of those that it has reaped. */
static void print_tree_time(void)
{
    struct rusage usage;
    CHECK(!getrusage(RUSAGE_CHILDREN, &usage));
    printf("tree_ns %ld\n", (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000000 +
                                (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000 +
                                (long)clock_ns(CLOCK_PROCESS_CPUTIME_ID));
}

/* Gives the rest of the steps to a child, and prints the time when all descendants have ended. */
static void meter(void)
{
    if (fork()) {
        reap();
        print_tree_time();
        end();
    }
}

static void name_thread(void)
{
    CHECK(!prctl(PR_SET_NAME, *words++));
}

static const struct step {
    const char *word;
    void (*run)(void);
} steps[] = {
    {"burn", burn},
    {"burned", print_burned},
    {"burn_more", burn_more},
    {"leak", leak},
    {"leak_more", leak_more},
    {"touch", touch},
    {"release", release},
    {"say", say},
    {"hear", hear},
    {"spin", spin},
    {"fork", branch},
    {"end", end},
    {"reap", reap},
    {"daemon", detach},
    {"become", become},
    {"name", name_thread},
    {"exec", exec_self},
    {"_exit", exit_at_once},
    {"raw_exit", exit_by_system_call},
    {"die", die},
    {"close_all", close_all},
    {"thread", add_thread},
    {"drop_rights", drop_rights},
    {"overwrite_environment", overwrite_environment},
    {"adopt_orphans", adopt_orphans},
    {"take_signal", take_signal},
    {"pass_descriptor", pass_descriptor},
    {"time", print_tree_time},
    {"meter", meter},
};

int main(int, char **argv)
{
    (void)setvbuf(stdout, nullptr, _IOLBF, 0);
    for (words = argv + 1; *words;) {
        const struct step *step = steps;
        while (strcmp(step->word, *words))
            CHECK(++step < steps + ARRAY_LENGTH(steps));
        words++;
        step->run();
    }
    return 0;
}

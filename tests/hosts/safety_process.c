/* Forks, runs programs, ends, confines itself and manages its descriptors. */
#include <dirent.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <sched.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "tests/hosts/safety_case.h"

static atomic_bool is_done;

static void *allocate_until_done(void *unused)
{
    while (!is_done)
        free(keep(malloc(3000)));
    return unused;
}

CASE(forks_beside_busy_threads)
{
    pthread_t busy[] = {spawn(allocate_until_done), spawn(allocate_until_done)};
    for (int round = 0; round < 30; round++) {
        pid_t child = round % 3 ? fork() : _Fork();
        if (!child && round % 3) {
            free(keep(malloc(WORK_BYTES)));
            exit(0);
        }
        if (!child)
            _exit(0);
        CHECK(!status_of(child));
    }
    is_done = true;
    join(busy[0]);
    join(busy[1]);
    work();
}

FRAME void serve(void)
{
    work();
    exit(0);
}

CASE(forks_workers)
{
    work();
    for (int worker = 0; worker < 3; worker++) {
        if (!fork())
            serve();
    }
    for (int status; wait(&status) > 0;)
        CHECK(!status);
}

CASE(becomes_a_daemon)
{
    work();
    CHECK(!daemon(false, true));
    serve();
}

CASE(starts_in_the_child_of_a_stopped_parent)
{
    call_profiler("profcast_stop");
    pid_t child = fork();
    if (!child) {
        CHECK(!call_profiler("profcast_start"));
        serve();
    }
    CHECK(!status_of(child));
}

static void *flush(void *unused)
{
    call_profiler("profcast_flush");
    is_done = true;
    return unused;
}

/* The argument is a FIFO, which the server opens once it has a request that it will not answer. */
CASE(forks_during_an_upload)
{
    work();
    pthread_t flusher = spawn(flush);
    close(open(arguments[0], O_RDONLY));
    pid_t child = fork();
    if (!child)
        _exit(0);
    printf("flush_ended %d\n", is_done);
    fflush(stdout);
    CHECK(!status_of(child));
    close(open(arguments[0], O_WRONLY));
    join(flusher);
}

CASE(shows_signal_state)
{
    burn_ms(15);
    const unsigned long of_glibc = 3UL << 31;
    printf("pending %lx blocked %lx ignored %lx\n", status_field("SigPnd:", 16),
           status_field("SigBlk:", 16) & ~of_glibc, status_field("SigIgn:", 16) & ~of_glibc);
}

static void show_state_after_exec(void)
{
    pid_t child = fork();
    if (!child) {
        burn_ms(10);
        execle("/proc/self/exe", "child", "shows_signal_state", nullptr, (char *[]){nullptr});
    }
    CHECK(!status_of(child));
}

CASE(runs_bare_programs)
{
    show_state_after_exec();
    block_all_signals();
    signal(SIGSTKFLT, SIG_IGN);
    show_state_after_exec();
    CHECK(execl("/nonexistent", "none", nullptr) && errno == ENOENT);
    work();
    execle("/proc/self/exe", "child", "shows_signal_state", nullptr, (char *[]){nullptr});
}

static unsigned long mask_in_fork;

static void note_mask(void)
{
    mask_in_fork = status_field("SigBlk:", 16);
}

/* The handler that is registered first runs last before the fork. */
static void watch_forks(int count, char **words)
{
    if (count > 1 && !strcmp(words[1], "forks_a_large_process"))
        pthread_atfork(note_mask, nullptr, nullptr);
}
__attribute__((section(".preinit_array"), used)) static void (*early)(int, char **) = watch_forks;

CASE(forks_a_large_process)
{
    CHECK(mmap(nullptr, 128 << 20, PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) != MAP_FAILED);
    pid_t child = fork();
    if (!child)
        _exit(status_field("SigBlk:", 16) != 0);
    CHECK(!status_of(child));
    printf("during %lu\nafter %lu\n", mask_in_fork, status_field("SigBlk:", 16));
    work();
}

static void *exit_from_thread(void *)
{
    exit(3);
}

static void exit_from_handler(int)
{
    exit(3); // NOLINT(bugprone-signal-handler): as many programs do
}

static ssize_t signal_and_write(void *, const char *, size_t size)
{
    if (!atomic_exchange(&is_done, true))
        raise(SIGTERM);
    return (ssize_t)size;
}

/* malloc_stats writes while it holds the allocator's lock. */
static void exit_inside_the_allocator(void)
{
    static char buffer[1];
    signal(SIGTERM, exit_from_handler);
    stderr = fopencookie(nullptr, "w", (cookie_io_functions_t){.write = signal_and_write});
    setvbuf(stderr, buffer, _IONBF, 0);
    malloc_stats();
}

static void allocate_at_exit(void)
{
    free(keep(malloc(WORK_BYTES)));
}

CASE(ends)
{
    const char *way = arguments[0];
    if (strcmp(way, "handler") != 0) {
        spawn(allocate_until_done);
        atexit(allocate_at_exit);
    }
    work();
    if (!strcmp(way, "thread"))
        join(spawn(exit_from_thread));
    else if (!strcmp(way, "handler"))
        exit_inside_the_allocator();
    else if (!strcmp(way, "syscall"))
        syscall(SYS_exit_group, 3);
    else
        ((void (*)(int))dlsym(RTLD_DEFAULT, way))(3);
}

static void do_nothing(int)
{
}

static void run_by_vfork(char *const *command)
{
    sigset_t none;
    sigemptyset(&none);
    // NOLINTBEGIN(*.vfork,*.Vfork,bugprone-unsafe-functions): as shells and Python do
    pid_t child = vfork();
    if (!child) {
        signal(SIGSTKFLT, SIG_DFL);
        sigprocmask(SIG_SETMASK, &none, nullptr);
        execv("/nonexistent", command);
        execv(command[0], command);
        _exit(0);
    }
    // NOLINTEND(*.vfork,*.Vfork,bugprone-unsafe-functions)
    CHECK(!status_of(child));
}

CASE(runs_short_commands)
{
    char *command[] = {"/bin/true", nullptr};
    signal(SIGSTKFLT, do_nothing);
    block_all_signals();
    for (int round = 0; round < 30; round++) {
        pid_t child;
        CHECK(!posix_spawn(&child, command[0], nullptr, nullptr, command, environ) &&
              !status_of(child));
        run_by_vfork(command);
    }
    sigset_t mask;
    CHECK(!sigprocmask(SIG_BLOCK, nullptr, &mask) && sigismember(&mask, SIGSTKFLT));
    CHECK(signal(SIGSTKFLT, SIG_DFL) == do_nothing);
    work();
}

CASE(enters_a_user_namespace)
{
    CHECK(!mkdir("elsewhere", 0700) || errno == EEXIST);
    CHECK(!chdir("elsewhere") && !unshare(CLONE_NEWUSER | CLONE_NEWNS));
    CHECK(!setns(open("/proc/self/ns/mnt", O_RDONLY), CLONE_NEWNS));
    work();
}

static void *work_after_main(void *main_thread)
{
    join((pthread_t)main_thread);
    work();
    printf("written at exit\n");
    return nullptr;
}

CASE(ends_main_first)
{
    pthread_t thread;
    CHECK(!pthread_create(&thread, nullptr, work_after_main, (void *)pthread_self()));
    pthread_exit(nullptr);
}

static pthread_key_t late_key;

static void allocate_in_every_round(void *block)
{
    free(block);
    pthread_setspecific(late_key, malloc(5000));
}

static void *end_in_some_way(void *way)
{
    pthread_setspecific(late_key, malloc(5000));
    if ((uintptr_t)way == 1)
        pthread_exit(nullptr);
    if ((uintptr_t)way == 2 && !pthread_cancel(pthread_self()))
        pthread_testcancel();
    return nullptr;
}

CASE(churns_threads)
{
    CHECK(!pthread_key_create(&late_key, allocate_in_every_round));
    unsigned long size_kib = 0;
    for (uintptr_t round = 0; round < 1500; round++) {
        pthread_t thread;
        CHECK(!pthread_create(&thread, nullptr, end_in_some_way, (void *)(round % 3)));
        join(thread);
        size_kib = round == 100 ? status_field("VmData:", 10) : size_kib;
    }
    /* A thread's record is about a quarter of a MiB. */
    CHECK(status_field("VmData:", 10) < size_kib + 64 * 1024);
    FILE *timers = fopen("/proc/self/timers", "re");
    int count = 0;
    for (char line[128]; timers && fgets(line, sizeof line, timers);)
        count += !strncmp(line, "ID:", 3);
    CHECK(count <= 1);
    join(spawn(work_on_thread));
}

CASE(has_no_room_for_timers)
{
    work();
    CHECK(!setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){}));
    join(spawn(work_on_thread));
}

/* Answers the calls that a profiler makes and this program does not. */
static void install_filter(uint32_t answer, bool uses_prctl)
{
#define REFUSE(call) BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_##call, 0, 1), BPF_STMT(BPF_RET, answer)
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_ABS, offsetof(struct seccomp_data, nr)),
        REFUSE(timer_create),
        REFUSE(timer_settime),
        REFUSE(timer_delete),
        REFUSE(memfd_create),
        REFUSE(socket),
        REFUSE(sigaltstack),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
    CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    CHECK(uses_prctl
              ? !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)
              : !syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter));
}

CASE(works)
{
    work();
}

CASE(confines_itself)
{
    work();
    install_filter(SECCOMP_RET_KILL_PROCESS, !strcmp(arguments[0], "prctl"));
    join(spawn(work_on_thread));
    pid_t child = fork();
    if (!child)
        execl("/proc/self/exe", "child", "works", nullptr);
    CHECK(!status_of(child));
}

CASE(runs_a_command_confined)
{
    install_filter(SECCOMP_RET_ERRNO | EPERM, true);
    for (; strchr(*arguments, '='); arguments++)
        putenv(*arguments);
    execv(arguments[0], arguments);
    abort();
}

CASE(locks_its_memory)
{
    unsigned long before = status_field("RssShmem:", 10);
    CHECK(!mlockall(MCL_CURRENT) && status_field("RssShmem:", 10) < before + 4096);
    work();
}

static void load_library_and_work(void)
{
    CHECK(dlopen("libm.so.6", RTLD_NOW));
    work();
    call_profiler("profcast_flush");
}

CASE(takes_every_descriptor)
{
    enum {
        LIMIT = 1024
    };
    CHECK(!close_range(3, ~0U, 0));
    int file = open("data", O_RDWR | O_CREAT | O_TRUNC, 0600);
    CHECK(file == 3);
    int last = file;
    while (last < LIMIT - 20)
        CHECK(dup(file) == ++last);
    load_library_and_work();
    pid_t child = fork();
    for (int number = file; number <= last; number++)
        CHECK(!lseek(number, 0, SEEK_END));
    if (!child)
        serve();
    CHECK(!status_of(child));
}

CASE(has_no_descriptor_to_spare)
{
    CHECK(dlopen("libm.so.6", RTLD_NOW));
    int first = dup(STDIN_FILENO);
    struct rlimit limit;
    CHECK(!getrlimit(RLIMIT_NOFILE, &limit));
    CHECK(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, limit.rlim_max}));
    int count = 0;
    while (dup(STDIN_FILENO) >= 0)
        count++;
    work();
    printf("opened %d after %d\n", count, first);
    CHECK(!close_range((unsigned int)first, 63, 0));
}

CASE(lists_descriptors)
{
    DIR *list = opendir("/proc/self/fd");
    CHECK(list);
    for (const struct dirent *item; (item = readdir(list));)
        puts(item->d_name);
    closedir(list);
}

CASE(passes_on_its_descriptors)
{
    load_library_and_work();
    pid_t child;
    char *command[] = {"child", "lists_descriptors", nullptr};
    CHECK(!posix_spawn(&child, "/proc/self/exe", nullptr, nullptr, command, (char *[]){nullptr}));
    CHECK(!status_of(child));
}

CASE(starts_without_stdio)
{
    load_library_and_work();
    for (int number = 0; number < 3; number++)
        CHECK(open("/dev/null", O_RDWR) == number);
}

CASE(overwrites_its_environment)
{
    for (char **item = environ; *item; item++)
        memset(*item, 'x', strlen(*item));
    clearenv();
    pid_t child = fork();
    if (!child)
        serve();
    CHECK(!status_of(child));
}

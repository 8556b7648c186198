/* Uses signals in the ways that a profiler's timers could disturb. */
#include <poll.h>
#include <semaphore.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/time.h>

#include "tests/hosts/safety_case.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

enum {
    SHARED = SIGSTKFLT
};

static atomic_int received;
static atomic_bool is_done;

static void count(int)
{
    received++;
}

static void *work_until_done(void *unused)
{
    do
        work();
    while (!is_done);
    return unused;
}

static sigset_t only(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    return set;
}

static void change_mask(int how, sigset_t set)
{
    CHECK(!sigprocmask(how, &set, nullptr));
}

CASE(waits)
{
    pthread_t busy = spawn(work_until_done);
    int epoll = epoll_create1(0);
    struct epoll_event event;
    const struct timespec moment = {.tv_nsec = 200000};
    for (int round = 0; round < 100; round++) {
        burn_ms(0.5);
        CHECK(!poll(nullptr, 0, 1) && !nanosleep(&moment, nullptr) &&
              !epoll_wait(epoll, &event, 1, 1));
        CHECK(!select(0, nullptr, nullptr, nullptr, &(struct timeval){.tv_usec = 200}));
    }
    is_done = true;
    join(busy);

    /* A mask that no hook sees leaves a tick pending. */
    sigset_t all = all_signals();
    sigset_t none = only(SIGUSR1);
    CHECK(!syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, nullptr, 8));
    burn_ms(20);
    CHECK(!ppoll(nullptr, 0, &moment, &none) &&
          !pselect(0, nullptr, nullptr, nullptr, &moment, &none));
    CHECK(!epoll_pwait(epoll, &event, 1, 1, &none));
    CHECK(sigtimedwait(&all, nullptr, &moment) < 0 && errno == EAGAIN);
}

static void set_by_sigaction(sighandler_t handler)
{
    CHECK(!sigaction(SHARED, &(struct sigaction){.sa_handler = handler}, nullptr));
}

static void set_by_system_call(sighandler_t handler)
{
    /* The kernel's layout: the handler comes first. Another signal lends the rest. */
    sighandler_t action[4];
    signal(SIGUSR2, handler);
    CHECK(!syscall(SYS_rt_sigaction, SIGUSR2, nullptr, action, 8));
    CHECK(!syscall(SYS_rt_sigaction, SHARED, action, nullptr, 8));
}

static void set_handler(const char *way, sighandler_t handler)
{
    if (!strcmp(way, "sigaction"))
        set_by_sigaction(handler);
    else if (!strcmp(way, "syscall"))
        set_by_system_call(handler);
    else if (!strcmp(way, "sigset") && handler == SIG_IGN)
        CHECK(!sigignore(SHARED));
    else
        CHECK(((typeof(signal) *)dlsym(RTLD_DEFAULT, way))(SHARED, handler) != SIG_ERR);
}

static void print_action(void)
{
    struct sigaction action;
    CHECK(!sigaction(SHARED, nullptr, &action));
    printf("counts %d ignores %d restarts %d received %d\n", action.sa_handler == count,
           action.sa_handler == SIG_IGN, !!(action.sa_flags & SA_RESTART), received);
}

CASE(takes_the_signal)
{
    const char *ways[] = {"sigaction", "signal", "sysv_signal", "sigset", "syscall"};
    sighandler_t handlers[] = {count, SIG_IGN, SIG_DFL};
    print_action();
    for (int step = 0; step < 15; step++) {
        set_handler(ways[step / 3], handlers[step % 3]);
        burn_ms(12);
        print_action();
        if (handlers[step % 3] != SIG_DFL)
            CHECK(!raise(SHARED));
        print_action();
    }
    signal(SHARED, count);
    CHECK(!siginterrupt(SHARED, 1));
    print_action();
    work();
}

static void count_own(int number, siginfo_t *info, void *)
{
    CHECK(number != SHARED || info->si_value.sival_int == 42);
    received |= number == SHARED ? 1 : 2;
}

CASE(runs_own_profilers)
{
    struct sigaction action = {.sa_sigaction = count_own, .sa_flags = SA_SIGINFO};
    CHECK(!sigaction(SHARED, &action, nullptr) && !sigaction(SIGPROF, &action, nullptr));
    struct sigevent event = {
        .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SHARED, .sigev_value.sival_int = 42};
    timer_t timer;
    CHECK(!timer_create(CLOCK_PROCESS_CPUTIME_ID, &event, &timer));
    CHECK(!timer_settime(timer, 0, &(struct itimerspec){{0, 5000000}, {0, 5000000}}, nullptr));
    CHECK(!setitimer(ITIMER_PROF, &(struct itimerval){{0, 5000}, {0, 5000}}, nullptr));
    do
        work();
    while (received != 3);
    CHECK(!timer_delete(timer) && !setitimer(ITIMER_PROF, &(struct itimerval){}, nullptr));
}

CASE(dies_of_the_signal)
{
    work();
    call_profiler("profcast_flush");
    raise(SHARED);
}

static void *work_and_look_for_signals(void *unused)
{
    work();
    sigset_t all = all_signals();
    sigset_t pending;
    struct signalfd_siginfo info;
    CHECK(read(signalfd(-1, &all, SFD_NONBLOCK), &info, sizeof info) < 0 && errno == EAGAIN);
    CHECK(!sigpending(&pending) && sigisemptyset(&pending));
    CHECK(!pthread_sigmask(SIG_BLOCK, nullptr, &all) && sigismember(&all, SHARED));
    return unused;
}

CASE(blocks_everything)
{
    pthread_attr_t attributes;
    sigset_t all = all_signals();
    pthread_t thread;
    CHECK(!pthread_attr_init(&attributes) && !pthread_attr_setsigmask_np(&attributes, &all));
    CHECK(!pthread_create(&thread, &attributes, work_and_look_for_signals, nullptr));
    join(thread);
    block_all_signals();
    join(spawn(work_and_look_for_signals));
}

static sem_t finished;

static void on_timer(union sigval)
{
    free(keep(malloc(WORK_BYTES)));
    work_and_look_for_signals(nullptr);
    sem_post(&finished);
}

/* glibc starts this thread itself, with every signal blocked. */
CASE(works_on_a_thread_of_libc)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = on_timer};
    timer_t timer;
    CHECK(!sem_init(&finished, 0, 0) && !timer_create(CLOCK_MONOTONIC, &event, &timer));
    CHECK(!timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, nullptr));
    CHECK(!sem_wait(&finished));
}

CASE(collects_the_signal)
{
    work();
    sigset_t set = only(SHARED);
    change_mask(SIG_BLOCK, set);
    CHECK(!kill(getpid(), SHARED));
    burn_ms(20);
    siginfo_t info;
    CHECK(sigwaitinfo(&set, &info) == SHARED && info.si_pid == getpid());
    CHECK(sigtimedwait(&set, nullptr, &(struct timespec){}) < 0);
}

CASE(suspends_for_the_signal)
{
    work();
    signal(SHARED, count);
    change_mask(SIG_BLOCK, only(SHARED));
    sigset_t others = only(SIGUSR1);
    for (int round = 1; round <= 2; round++) {
        CHECK(!raise(SHARED) && received == round - 1);
        CHECK(sigsuspend(&others) < 0 && received == round);
    }
}

/* A tick queues up behind the signal while a mask that no hook sees holds both back. */
CASE(is_signalled_just_before_a_tick)
{
    work();
    signal(SHARED, count);
    sigset_t shared = only(SHARED);
    sigset_t mask;
    change_mask(SIG_BLOCK, shared);
    CHECK(!syscall(SYS_rt_sigprocmask, SIG_BLOCK, &shared, &mask, 8));
    /* The kernel drops a signal that finds a tick ahead of it. Taking one restarts its timer. */
    pid_t self = getpid();
    work();
    syscall(SYS_rt_sigtimedwait, &shared, nullptr, &(struct timespec){}, 8);
    CHECK(!syscall(SYS_tgkill, self, self, SHARED));
    work();
    CHECK(!syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, nullptr, 8) && !received);
    change_mask(SIG_UNBLOCK, shared);
    CHECK(received == 1);
}

static void print_mask(const char *when)
{
    sigset_t mask;
    CHECK(!sigprocmask(SIG_BLOCK, nullptr, &mask));
    printf("%s %lx\n", when, mask.__val[0]);
}

static void block_and_return(int)
{
    block_all_signals();
}

CASE(changes_its_mask)
{
    sigjmp_buf open, closed;
    if (!sigsetjmp(open, true)) {
        block_all_signals();
        if (!sigsetjmp(closed, true)) {
            change_mask(SIG_SETMASK, only(SIGUSR1));
            siglongjmp(closed, 1);
        }
        print_mask("jumped in");
        siglongjmp(open, 1);
    }
    print_mask("jumped out");
    CHECK(!sigaction(SIGUSR2, &(struct sigaction){.sa_handler = block_and_return}, nullptr));
    raise(SIGUSR2);
    print_mask("returned");
    block_all_signals();
    printf("%x\n", sigsetmask(0));
    print_mask("sigsetmask");
    sighold(SHARED);
    print_mask("sighold");
    sigrelse(SHARED);
    print_mask("sigrelse");
    printf("%d\n", sigset(SHARED, SIG_HOLD) == SIG_DFL);
    printf("%d\n", sigset(SHARED, SIG_DFL) == SIG_HOLD);
    sigblock(~0);
    print_mask("sigblock");
    work();
}

CASE(stops_and_starts)
{
    pthread_t busy[] = {spawn(work_until_done), spawn(work_until_done)};
    for (int round = 0; round < 10; round++) {
        burn_ms(3);
        call_profiler("profcast_stop");
        burn_ms(3);
        CHECK(!call_profiler("profcast_start"));
    }
    is_done = true;
    join(busy[0]);
    join(busy[1]);
    work();
}

CASE(reads_errno)
{
    work();
    /* The blocks that stay make the sampler's tables grow. */
    errno = EDOM;
    for (int round = 0; round < 20000; round++) {
        void *block = keep(realloc(keep(calloc(1, 3000)), 5000));
        if (round % 8)
            free(block);
        burn_ms(0.002);
        // NOLINTNEXTLINE(clang-analyzer-unix.Errno): that the hooks keep it is the point
        CHECK(*(volatile int *)&errno == EDOM);
    }
}

FRAME void *churn(void *unused)
{
    while (ticked_ms() < 100) {
        for (size_t size = 1; size < 100000; size *= 2)
            free(keep(malloc(size)));
    }
    return unused;
}

CASE(lives_in_malloc)
{
    signal(SIGALRM, count);
    CHECK(!setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, nullptr));
    pthread_t threads[] = {spawn(churn), spawn(churn), spawn(churn)};
    for (int index = 0; index < 3; index++)
        join(threads[index]);
    CHECK(!setitimer(ITIMER_REAL, &(struct itimerval){}, nullptr));
    work();
}

CASE(waits_for_termination)
{
    sigset_t set = only(SIGTERM);
    change_mask(SIG_BLOCK, set);
    CHECK(!kill(getpid(), SIGTERM));
    work();
    int number;
    CHECK(!sigwait(&set, &number) && number == SIGTERM);
}

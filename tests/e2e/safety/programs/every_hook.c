/* Calls each kind of hook and checks the result, on any libc. The part with threads is left out by
 * -DNO_THREADS; with -DLOADS too, it comes from the plug-in that the argument names. */
#undef _GNU_SOURCE
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef SYS_execveat
#define SYS_execveat 322 /* Only x86-64 has headers this old. */
#endif

#define CHECK(condition) ((condition) ? (void)0 : (puts("failed: " #condition), exit(1)))

/* A program may look for these, and finds the hooks where libc has none. */
#define IF_PRESENT __attribute__((weak))
// NOLINTBEGIN(readability-redundant-declaration): older headers lack them.
IF_PRESENT void *reallocarray(void *, size_t, size_t);
IF_PRESENT void *pvalloc(size_t);
IF_PRESENT sighandler_t sysv_signal(int, sighandler_t);
IF_PRESENT pid_t _Fork(void);
IF_PRESENT int execveat(int, const char *, char *const[], char *const[], int);
IF_PRESENT int epoll_pwait2(int, struct epoll_event *, int, const struct timespec *,
                            const sigset_t *);
// NOLINTEND(readability-redundant-declaration)

static volatile sig_atomic_t signals_seen;

static void count_signal(int number)
{
    signals_seen += number == SIGUSR1;
}

static void use_heap(void)
{
    for (size_t size = 1; size < 1 << 22; size *= 3) {
        char *block = calloc(1, size);
        CHECK(block && !block[size - 1]);
        block[0] = 'x';
        // NOLINTNEXTLINE(bugprone-suspicious-realloc-usage): a failure ends the program
        CHECK((block = realloc(block, 2 * size)) && block[0] == 'x');
        CHECK(malloc_usable_size(block) >= 2 * size);
        if (reallocarray) {
            CHECK((block = reallocarray(block, 3, size)) && block[0] == 'x');
            CHECK(!reallocarray(NULL, SIZE_MAX / size, size + 1) && errno == ENOMEM);
        }
        free(block);
    }
    void *aligned[] = {memalign(4096, 1), aligned_alloc(4096, 4096), valloc(1),
                       pvalloc ? pvalloc(1) : valloc(4096), NULL};
    CHECK(!posix_memalign(&aligned[4], 4096, 1) && malloc_usable_size(aligned[3]) >= 4096);
    for (size_t index = 0; index < sizeof aligned / sizeof *aligned; index++) {
        CHECK(aligned[index] && (uintptr_t)aligned[index] % 4096 == 0);
        free(aligned[index]);
    }
}

static void use_signals(void)
{
    sigset_t one, none;
    sigemptyset(&none);
    sigemptyset(&one);
    sigaddset(&one, SIGUSR1);
    struct sigaction old;
    CHECK(signal(SIGUSR1, count_signal) == SIG_DFL);
    CHECK(!sigaction(SIGUSR1, NULL, &old) && old.sa_handler == count_signal);
    CHECK(!sigaction(SIGSTKFLT, NULL, &old) && old.sa_handler == SIG_DFL);
    CHECK(sigprocmask(-1, &one, NULL) == -1 && errno == EINVAL);
    CHECK(!sigprocmask(SIG_BLOCK, &one, NULL) && !raise(SIGUSR1) && signals_seen == 0);
    CHECK(sigsuspend(&none) == -1 && signals_seen == 1);
    CHECK(!raise(SIGUSR1) && ppoll(NULL, 0, NULL, &none) == -1 && signals_seen == 2);
    CHECK(!raise(SIGUSR1) && pselect(0, NULL, NULL, NULL, NULL, &none) == -1 && signals_seen == 3);
    int number, epoll = epoll_create1(EPOLL_CLOEXEC);
    struct epoll_event event;
    CHECK(!raise(SIGUSR1) && epoll_pwait(epoll, &event, 1, -1, &none) == -1 && signals_seen == 4);
    CHECK(!epoll_pwait2 || !epoll_pwait2(epoll, &event, 1, &(struct timespec){0}, NULL) ||
          errno == ENOSYS);
    CHECK(!raise(SIGUSR1) && !sigwait(&one, &number) && number == SIGUSR1);
    CHECK(!sigprocmask(SIG_UNBLOCK, &one, NULL));
    if (sysv_signal)
        CHECK(sysv_signal(SIGUSR1, count_signal) == count_signal && !raise(SIGUSR1) &&
              signal(SIGUSR1, SIG_DFL) == SIG_DFL);
    stack_t stack;
    CHECK(!sigaltstack(NULL, &stack) && stack.ss_flags == SS_DISABLE);
}

static void use_processes(const char *self)
{
    char *const again[] = {(char *)self, "child", NULL};
    for (int way = 0; way < 4; way++) {
        pid_t child = way == 1 && _Fork ? _Fork() : fork();
        if (!child && way == 0)
            execl(self, self, "child", NULL);
        else if (!child && way == 1)
            execvp(self, again);
        else if (!child && way == 2)
            syscall(SYS_execveat, AT_FDCWD, self, again, environ, 0);
        else if (!child)
            (void)(execveat ? execveat(AT_FDCWD, self, again, environ, 0) : execv(self, again));
        if (!child)
            _exit(1);
        int status;
        CHECK((way % 2 ? wait(&status) : wait4(child, &status, 0, NULL)) == child);
        CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 7);
    }
    char name[16];
    CHECK(!prctl(PR_SET_NAME, "named") && !prctl(PR_GET_NAME, name) && !strcmp(name, "named"));
    CHECK(syscall(SYS_getpid) == getpid() && !unshare(0) && unshare(-1) == -1 && errno == EINVAL);
}

#ifndef NO_THREADS
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static long under_mutex, under_rwlock;

static void *add_under_locks(void *result)
{
    CHECK(!pthread_setname_np(pthread_self(), "adder"));
    for (int round = 0; round < 10000; round++) {
        CHECK(!pthread_mutex_lock(&mutex) && ++under_mutex && !pthread_mutex_unlock(&mutex));
        CHECK(!pthread_rwlock_wrlock(&rwlock) && ++under_rwlock && !pthread_rwlock_unlock(&rwlock));
    }
    use_heap();
    return result;
}

static void *wait_until_cancelled(void *child)
{
    pthread_cancel(pthread_self());
    waitpid(*(pid_t *)child, NULL, WNOHANG);
    return NULL;
}

void use_threads(void);
void use_threads(void)
{
    pthread_t threads[2];
    void *result;
    for (int index = 0; index < 2; index++)
        CHECK(!pthread_create(&threads[index], NULL, add_under_locks, &mutex));
    for (int index = 0; index < 2; index++)
        CHECK(!pthread_join(threads[index], &result) && result == &mutex);
    CHECK(under_mutex == 20000 && under_rwlock == 20000);
    CHECK(!pthread_mutex_lock(&mutex) &&
          pthread_mutex_timedlock(&mutex, &(struct timespec){0}) == ETIMEDOUT);
    CHECK(!pthread_create(threads, NULL, wait_until_cancelled, &(pid_t){-1}));
    CHECK(!pthread_join(threads[0], &result) && result == PTHREAD_CANCELED);
    puts("threads");
}
#endif

int main(int count, char **words)
{
    if (count > 1 && !strcmp(words[1], "child"))
        return 7;
    use_heap();
    use_signals();
    use_processes(words[0]);
#if defined(LOADS)
    CHECK(!dlerror());
    void *plugin = dlopen(words[1], RTLD_NOW | RTLD_LOCAL);
    CHECK(plugin);
    ((void (*)(void))dlsym(plugin, "use_threads"))();
#elif !defined(NO_THREADS)
    use_threads();
#endif
    puts("done");
    return 0;
}

/* Runs on small stacks, and measures what the profiler uses of them. */
#include <alloca.h>
#include <limits.h>
#include <setjmp.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "tests/hosts/generated.h"
#include "tests/hosts/safety_case.h"

#define PAGE ((size_t)getpagesize())

enum {
    PAINT = 0xa5,
    LARGE = 64 * 1024
};

/* Painted, above a guard page. */
static stack_t make_stack(size_t size)
{
    char *guard = mmap(nullptr, size + PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(guard != MAP_FAILED && !mprotect(guard + PAGE, size, PROT_READ | PROT_WRITE));
    return (stack_t){.ss_sp = memset(guard + PAGE, PAINT, size), .ss_size = size};
}

static size_t used_of(stack_t stack)
{
    size_t unused = 0;
    while (unused < stack.ss_size && ((unsigned char *)stack.ss_sp)[unused] == PAINT)
        unused++;
    return stack.ss_size - unused;
}

static void run_fiber(void (*routine)(void), stack_t stack)
{
    static ucontext_t caller, fiber;
    CHECK(!getcontext(&fiber));
    fiber.uc_stack = stack;
    fiber.uc_link = &caller;
    makecontext(&fiber, routine, 0);
    CHECK(!swapcontext(&caller, &fiber));
}

FRAME void burn(void)
{
    spin_for_ticked_ms(40);
}

/* No signal frame fits. */
CASE(runs_a_tiny_fiber)
{
    work();
    run_fiber(burn, make_stack(768));
}

CASE(has_a_tiny_signal_stack)
{
    stack_t seen;
    CHECK(!sigaltstack(nullptr, &seen) && seen.ss_flags == SS_DISABLE);
    stack_t tiny = make_stack(LARGE);
    for (tiny.ss_size = 2048; sigaltstack(&tiny, nullptr);)
        tiny.ss_size += 256;
    work();
    CHECK(!sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, &seen));
    CHECK(seen.ss_sp == tiny.ss_sp && seen.ss_size == tiny.ss_size && !seen.ss_flags);
    run_fiber(burn, make_stack(768));
}

CASE(frees_its_signal_stack)
{
    stack_t freed = {.ss_sp = malloc(LARGE), .ss_size = LARGE};
    uintptr_t address = (uintptr_t)freed.ss_sp;
    CHECK(!sigaltstack(&freed, nullptr));
    free(freed.ss_sp);
    stack_t reused = {.ss_sp = memset(keep(malloc(LARGE)), PAINT, LARGE), .ss_size = LARGE};
    work();
    CHECK((uintptr_t)reused.ss_sp == address && !used_of(reused));
    free(reused.ss_sp);
}

static stack_t signal_stack;
static sigjmp_buf recovery;

static void handle_on_large_stack(int number, void (*handler)(int))
{
    signal_stack = make_stack(LARGE);
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_ONSTACK};
    CHECK(!sigaltstack(&signal_stack, nullptr) && !sigaction(number, &action, nullptr));
}

static size_t room_on_signal_stack(void)
{
    return (size_t)((char *)__builtin_frame_address(0) - (char *)signal_stack.ss_sp);
}

static void recover(int number)
{
    CHECK(room_on_signal_stack() < LARGE);
    siglongjmp(recovery, number);
}

FRAME void overflow(void)
{
    for (;;)
        *(volatile char *)keep(alloca(256)) = 0;
}

CASE(survives_an_overflow)
{
    handle_on_large_stack(SIGSEGV, recover);
    if (!sigsetjmp(recovery, true))
        run_fiber(overflow, make_stack(LARGE));
    work();
}

static void fill_stack_and_burn(int)
{
    keep(alloca(room_on_signal_stack() - 1280));
    burn();
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    burn();
}

CASE(fills_its_signal_stack)
{
    /* The first calls need room for the loader. */
    sigset_t mask;
    sigemptyset(&mask);
    sigprocmask(SIG_BLOCK, &mask, nullptr);
    work();
    handle_on_large_stack(SIGUSR1, fill_stack_and_burn);
    raise(SIGUSR1);
}

static void do_nothing(int)
{
}

/* A sample in generated code makes the profiler send the perf map, which is its deepest path. */
static void run_generated_code(void)
{
    const char *code = generated_make();
    generated_write_map(code);
    generated_run(code, 60);
    unlink(generated_map_path());
}

static void work_in_handler(int)
{
    work();
}

CASE(measures_a_tick)
{
    sigset_t all = all_signals();
    sigset_t mask;
    sigdelset(&all, SIGUSR1);
    /* By a way that no hook sees, so that no tick disturbs the first measurement. */
    CHECK(!syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, &mask, 8));
    handle_on_large_stack(SIGUSR1, do_nothing);
    raise(SIGUSR1);
    size_t kernel_frame = used_of(signal_stack);
    CHECK(!syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, nullptr, 8));

    CHECK(!sigaction(SIGUSR2, &(struct sigaction){.sa_handler = work_in_handler}, nullptr));
    raise(SIGUSR2);
    ((int (*)(int))dlsym(dlopen(arguments[0], RTLD_NOW), "plugin_work"))(30);
    run_generated_code();
    printf("used %zu\n", used_of(signal_stack) - kernel_frame);
}

FRAME void allocate(void)
{
    free(keep(malloc(WORK_BYTES)));
}

CASE(measures_a_heap_sample)
{
    allocate();
    stack_t stack = make_stack(LARGE);
    run_fiber(allocate, stack);
    printf("used %zu\n", used_of(stack));
}

static void *use_plugin(void *function)
{
    work();
    CHECK(((int (*)(int))function)(10) == 200);
    return nullptr;
}

CASE(has_minimal_threads)
{
    pthread_attr_t attributes;
    CHECK(!pthread_attr_init(&attributes));
    CHECK(!pthread_attr_setstacksize(&attributes, (size_t)PTHREAD_STACK_MIN));
    void *function = dlsym(dlopen(arguments[0], RTLD_NOW), "plugin_work");
    pthread_t thread;
    CHECK(!pthread_create(&thread, &attributes, use_plugin, function));
    join(thread);
}

/* Whole walks: seeded random call paths against libunwind, cut stacks, and registers that lie. */
#include <alloca.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collector/unwind/libunwind.h"
#include "tests/unit/collector/walking.h"
#include "tests/unit/unit.h"

static struct walker walker, cold_walker;
static uint64_t random_state = 20240607;
static size_t walks, agreements;
static struct stack last_stack;

FRAME void walk_here(void)
{
    ucontext_t context;
    getcontext(&context);
    /* An instruction within the call, as an interrupted frame would have. */
    back_into_call(&context);
    struct registers registers;
    struct reference reference;
    registers_from_signal(&registers, &context);
    walk_with_libunwind(&context, &reference);
    size_t shown = 0;
    for (size_t index = 0; index < reference.depth; index++) {
        if (frame_module(reference.frames[index]) != modules_own_number)
            reference.frames[shown++] = reference.frames[index];
    }
    reference.depth = shown;

    last_stack = walker_walk(&walker, &registers);
    walker_init(&cold_walker, (uintptr_t)&context, walker.max_depth);
    walks++;
    agreements += stack_equals(last_stack, &reference) &&
                  walker_walk(&cold_walker, &registers).hash == last_stack.hash;
}

static void wander(int depth);

/* Frames of one size at one place, so that only a return address tells two stacks apart. */
#define TWIN(name)             \
    FRAME void name(int depth) \
    {                          \
        wander(depth - 1);     \
    }
TWIN(left_twin)
TWIN(right_twin)

/* The same return addresses at varying distances, so that only the frame pointer leads on. */
FRAME void stretchy(int depth)
{
    keep(alloca(16 * (random_next(&random_state) % 4)));
    wander(depth - 1);
}

static thread_local int sorted_depth;

static int compare_by_wandering(const void *left, const void *right)
{
    wander(sorted_depth - 1);
    return left < right;
}

FRAME void through_libc(int depth)
{
    sorted_depth = depth;
    qsort((int[]){1, 2}, 2, sizeof(int), compare_by_wandering);
}

FRAME void wander(int depth)
{
    static void (*const ways[])(int) = {left_twin, right_twin, stretchy, stretchy, through_libc};
    uint64_t dice = random_next(&random_state);
    if (!depth || dice % 4 == 0)
        walk_here();
    for (uint64_t visits = depth ? 1 + (dice >> 8 & 1) : 0; visits; visits--)
        ways[random_next(&random_state) % 5](depth);
}

static void *wander_many_times(void *unused)
{
    /* The real top, since no memos are kept inside a frame that lies above it. */
    bool is_main = gettid() == getpid();
    walker_init(&walker, is_main ? modules_initial_stack() : pthread_self(), WALK_DEPTH);
    walks = agreements = 0;
    while (walks < 10000)
        wander(12);
    return unused;
}

static void agrees_with_libunwind_frame_for_frame(void **)
{
    wander_many_times(nullptr);
    assert_int_equal(agreements, walks);
    assert_true(walker.memo_count > 2);
}

static void agrees_with_libunwind_on_a_thread(void **)
{
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, nullptr, wander_many_times, nullptr), 0);
    assert_int_equal(pthread_join(thread, nullptr), 0);
    assert_int_equal(agreements, walks);
    assert_true(walker.memo_count > 2);
}

/* Here libc stands for the collector, since its frames lie between the test's. */
static void own_frames_in_the_middle_are_left_out_of_frames_and_hash(void **)
{
    uint32_t own_number = modules_own_number;
    modules_own_number = frame_module(modules_frame((uintptr_t)qsort));
    wander_many_times(nullptr);
    modules_own_number = own_number;
    assert_int_equal(agreements, walks);
    assert_true(walker.memo_count > 2);
}

FRAME void descend(int depth)
{
    if (depth)
        descend(depth - 1);
    else
        walk_here();
}

static void a_deep_stack_keeps_its_inner_frames_under_a_marker(void **)
{
    walker_init(&walker, modules_initial_stack(), WALK_DEPTH);
    descend(0);
    uint32_t outer = last_stack.depth;
    uint64_t leaf = last_stack.frames[outer - 1];

    for (int excess = -2; excess < 40; excess++) {
        descend(WALK_DEPTH - (int)outer + excess);
        assert_int_equal(last_stack.is_cut, excess > 0);
        assert_int_equal(last_stack.depth, WALK_DEPTH + (excess > 0 ? 1 : excess));
        assert_int_equal(last_stack.frames[0] == frame_make(FRAME_MARKER, MARKER_CUT), excess > 0);
        assert_int_equal(last_stack.frames[last_stack.depth - 1], leaf);
    }
}

FRAME void descend_by_twins(int depth, uint64_t path)
{
    if (!depth)
        walk_here();
    else if (path & 1)
        descend_by_twins(depth - 1, path >> 1);
    else
        descend_by_twins(depth - 1, path / 2 + (UINT64_C(1) << 63));
}

static void memos_rest_while_stacks_vary_and_return_when_they_repeat(void **)
{
    enum {
        DEPTH = 40,
        ROUNDS = 1000
    };
    walker_init(&walker, modules_initial_stack(), WALK_DEPTH);
    walks = agreements = 0;
    size_t unchanged = 0;
    for (int round = 0; round < 2 * ROUNDS; round++) {
        uint32_t memo_count = walker.memo_count;
        descend_by_twins(DEPTH, round < ROUNDS ? random_next(&random_state) : 0);
        unchanged += round < ROUNDS && walker.memo_count == memo_count;
    }
    assert_int_equal(agreements, walks);
    assert_true(unchanged > ROUNDS / 2);
    assert_true(walker.memo_count > DEPTH);
}

enum {
    NO_STRICT_MODE = 77
};

FRAME void walk_natively(void)
{
    struct registers registers;
    registers_from_here(&registers);
    last_stack = walker_walk(&walker, &registers);
}

static void walk_in_strict_mode(void)
{
    /* Any call but read, write and exit now kills the process. */
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT))
        _exit(NO_STRICT_MODE);
    walker.memo_count = 0;
    walk_natively();
    syscall(SYS_exit, last_stack.is_cut || last_stack.depth < 200);
}

FRAME void descend_to(int depth, void (*leaf)(void))
{
    if (depth)
        descend_to(depth - 1, leaf);
    else
        leaf();
}

static void a_deep_walk_of_a_known_stack_makes_no_system_call(void **)
{
    walker_init(&walker, modules_initial_stack(), WALK_DEPTH);
    descend_to(230, walk_natively);

    pid_t child = fork();
    if (!child)
        descend_to(200, walk_in_strict_mode);
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);

    if (WIFEXITED(status) && WEXITSTATUS(status) == NO_STRICT_MODE)
        skip(); /* A container's filter rules it out. */
    assert_int_equal(status, 0);
}

static void garbage_never_faults_and_is_marked(void **)
{
    enum {
        PAGE = 4096,
        WORDS = PAGE / 8
    };
    size_t page_size = (size_t)getpagesize();
    char *pages = mmap(nullptr, 3 * page_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uintptr_t *stack = (uintptr_t *)(pages + page_size);
    assert_int_equal(mprotect(stack, PAGE, PROT_READ | PROT_WRITE), 0);
    walker_init(&walker, modules_initial_stack(), WALK_DEPTH);
    const uintptr_t bases[] = {
        (uintptr_t)stack - PAGE, (uintptr_t)stack, (uintptr_t)qsort, (uintptr_t)wander, 0,
        UINTPTR_MAX - PAGE};
    size_t cut = 0;

    for (int round = 0; round < 5000; round++) {
        for (size_t index = 0; index < WORDS; index++)
            stack[index] =
                bases[random_next(&random_state) % 6] + random_next(&random_state) % (3 * PAGE);
        struct registers registers = {.known = REGISTERS_ALL};
        memcpy(registers.values, stack, sizeof registers.values);
        if (round % 2)
            registers.values[REGISTER_SP] = (uintptr_t)&stack[round % WORDS];
        struct stack result = walker_walk(&walker, &registers);
        assert_in_range(result.depth, 1, WALK_DEPTH + 1);
        cut += result.is_cut;
    }

    /* The rest happen to point into _start, which is an entry point. */
    assert_true(cut > 4900);
    munmap(pages, 3 * page_size);
}

static void generated_code_is_crossed_by_its_frame_pointer(void **)
{
    void *page = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, GENERATED_CODE, sizeof GENERATED_CODE);
    __builtin___clear_cache(page, (char *)page + sizeof GENERATED_CODE);
    assert_int_equal(mprotect(page, 4096, PROT_READ | PROT_EXEC), 0);
    walker_init(&walker, modules_initial_stack(), WALK_DEPTH);
    walk_here();
    uint32_t direct_depth = last_stack.depth;

    ((void (*)(void (*)(void)))page)(walk_here);

    assert_false(last_stack.is_cut);
    assert_int_equal(last_stack.depth, direct_depth + 1);
    assert_int_equal(last_stack.frames[direct_depth - 1],
                     frame_make(FRAME_NO_MODULE, (uintptr_t)page + GENERATED_CALL_END - 1));
    munmap(page, 4096);
}

/* Calls `function` at the root of another stack, as a coroutine library does. */
void call_on_fiber(void (*function)(void), void *top);
__asm__(".pushsection .text\n"
        "call_on_fiber:\n"
        ".cfi_startproc\n" CALL_ON_FIBER ".cfi_endproc\n"
        ".popsection");

enum {
    FIBER_SIZE = 64 << 10,
    OWN_STACK_SIZE = 128 << 10,
};

static void *outlive_a_fiber(void *fiber)
{
    walker_init(&walker, pthread_self(), WALK_DEPTH);
    for (int round = 0; round < 4; round++)
        call_on_fiber(walk_natively, (char *)fiber + FIBER_SIZE);
    CHECK(!last_stack.is_cut && last_stack.depth == 2);
    CHECK(!mprotect(fiber, FIBER_SIZE, PROT_NONE));
    walk_natively();
    return nullptr;
}

static void a_fiber_next_to_a_stack_without_a_guard_page_is_not_remembered(void **)
{
    char *pages = mmap(nullptr, FIBER_SIZE + OWN_STACK_SIZE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    assert_int_equal(pthread_attr_setstack(&attributes, pages + FIBER_SIZE, OWN_STACK_SIZE), 0);
    pthread_t thread;

    assert_int_equal(pthread_create(&thread, &attributes, outlive_a_fiber, pages), 0);
    assert_int_equal(pthread_join(thread, nullptr), 0);

    assert_false(last_stack.is_cut);
    assert_int_equal(walker.memory.floor, pages + FIBER_SIZE);
    pthread_attr_destroy(&attributes);
    munmap(pages, FIBER_SIZE + OWN_STACK_SIZE);
}

static void *find_floor(void *expected)
{
    pthread_attr_t attributes;
    size_t size;
    CHECK(!pthread_getattr_np(pthread_self(), &attributes));
    CHECK(!pthread_attr_getstack(&attributes, expected, &size));
    pthread_attr_destroy(&attributes);
    walker_init(&walker, pthread_self(), WALK_DEPTH);
    return nullptr;
}

/* A floor that is too high would cost a system call for each page of each walk. */
static void the_whole_of_an_ordinary_stack_can_be_proved(void **)
{
    pthread_t thread;
    void *lowest_usable;

    assert_int_equal(pthread_create(&thread, nullptr, find_floor, &lowest_usable), 0);
    assert_int_equal(pthread_join(thread, nullptr), 0);

    assert_int_equal(walker.memory.floor, (uintptr_t)lowest_usable - GUARD_SIZE);
}

/* libunwind checks addresses with read and write, which are cancellation points. */
static int backtrace_that_can_be_cancelled(void **addresses, int room)
{
    pthread_testcancel();
    return unw_backtrace(addresses, room);
}

static void *walk_with_a_cancellation_pending(void *has_walked)
{
    walker_init(&walker, pthread_self(), WALK_DEPTH);
    pthread_cancel(pthread_self());
    *(bool *)has_walked = !libunwind_walk(&walker, nullptr).is_cut;
    pthread_testcancel();
    return nullptr;
}

static void the_second_walker_leaves_a_cancellation_pending(void **)
{
    libunwind_backtrace = backtrace_that_can_be_cancelled;
    bool has_walked = false;
    pthread_t thread;
    void *result;

    assert_int_equal(
        pthread_create(&thread, nullptr, walk_with_a_cancellation_pending, &has_walked), 0);
    assert_int_equal(pthread_join(thread, &result), 0);

    assert_true(has_walked);
    assert_ptr_equal(result, PTHREAD_CANCELED);
}

int main(void)
{
    attach_modules();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_libunwind_frame_for_frame),
        cmocka_unit_test(agrees_with_libunwind_on_a_thread),
        cmocka_unit_test(own_frames_in_the_middle_are_left_out_of_frames_and_hash),
        cmocka_unit_test(a_deep_stack_keeps_its_inner_frames_under_a_marker),
        cmocka_unit_test(memos_rest_while_stacks_vary_and_return_when_they_repeat),
        cmocka_unit_test(a_deep_walk_of_a_known_stack_makes_no_system_call),
        cmocka_unit_test(garbage_never_faults_and_is_marked),
        cmocka_unit_test(generated_code_is_crossed_by_its_frame_pointer),
        cmocka_unit_test(the_second_walker_leaves_a_cancellation_pending),
        cmocka_unit_test(a_fiber_next_to_a_stack_without_a_guard_page_is_not_remembered),
        cmocka_unit_test(the_whole_of_an_ordinary_stack_can_be_proved),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

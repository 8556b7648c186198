/* What only AArch64 has: frames as each compiler and option lays them out, a signal trampoline that
 * has no table, and blocked threads whose link register is not known. */
#include <dlfcn.h>
#include <errno.h>
#include <glob.h>
#include <pthread.h>

#include "base/array.h"
#include "collector/unwind/blocked.h"
#include "tests/unit/collector/tracing.h"

static void *load(const char *path, const char *function)
{
    void *library = dlopen(path, RTLD_LAZY);
    assert_non_null(library);
    modules_scan();
    modules_own_number = FRAME_MARKER - 1;
    void *found = dlsym(library, function);
    assert_non_null(found);
    return found;
}

static void step_through_builds(const char *pattern, size_t count, size_t most_cut)
{
    glob_t files;
    assert_int_equal(glob(pattern, 0, nullptr, &files), 0);
    assert_int_equal(files.gl_pathc, count);
    for (size_t index = 0; index < count; index++) {
        step_through((void (*)(void))load(files.gl_pathv[index], "compiled_frames"));

        print_message("%s: ", basename(files.gl_pathv[index]));
        report();
        assert_true(trace.steps > 1000);
        assert_int_equal(trace.wrong, 0);
        assert_true(trace.cut <= most_cut);
    }
    globfree(&files);
}

static void gcc_with_and_without_frame_pointers_and_signing(void **)
{
    step_through_builds(BUILDS "/frames_gcc_*.so", 5, 0);
}

static void clang_whose_tables_may_skip_prologues_and_epilogues(void **)
{
    step_through_builds(BUILDS "/frames_clang_*.so", 3, 0);
}

static void frames_measured_in_vectors(void **)
{
    if (!(getauxval(AT_HWCAP) & HWCAP_SVE))
        skip();
    step_through_builds(BUILDS "/frames_sve.so", 1, 0);
}

static void frame_pointers_without_tables(void **)
{
    /* The huge frame is too large to believe. */
    step_through_builds(BUILDS "/frames_bare*.so", 2, 250);
}

static size_t trampoline_agreements;

/* As a tick would find the registers once this handler has returned. */
FRAME void walk_from_trampoline(int, siginfo_t *info, void *context)
{
    struct reference interrupted;
    walk_with_libunwind(context, &interrupted);
    for (uintptr_t offset = 0; offset <= 4; offset += 4) {
        uintptr_t pc = (uintptr_t)__builtin_return_address(0) + offset;
        struct registers registers = {
            .values = {[REGISTER_SP] = (uintptr_t)info, [REGISTER_PC] = pc},
            .known = REGISTERS_ALL};
        struct stack stack = walker_walk(&walker, &registers);
        stack.depth--;
        trampoline_agreements +=
            stack.frames[stack.depth] == modules_frame(pc) && stack_equals(stack, &interrupted);
    }
}

static void both_instructions_of_the_signal_trampoline(void **)
{
    sigaction(SIGUSR1,
              &(struct sigaction){.sa_sigaction = walk_from_trampoline, .sa_flags = SA_SIGINFO},
              nullptr);

    assert_int_equal(raise(SIGUSR1), 0);

    assert_int_equal(trampoline_agreements, 2);
}

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;
static struct {
    _Atomic bool is_seen;
    struct stack stack;
    struct reference truth;
    uintptr_t link;
} blocked;

/* Walks with what the kernel shows of a blocked thread, if this one is in a system call. */
static void look_at_thread(int, siginfo_t *, void *argument)
{
    const mcontext_t *saved = &((ucontext_t *)argument)->uc_mcontext;
    if (blocked.is_seen || ((const uint32_t *)saved->pc)[-1] != 0xd4000001 ||
        saved->regs[0] != (uint64_t)-EINTR)
        return;
    walk_with_libunwind(argument, &blocked.truth);
    walker_init(&walker, pthread_self(), WALK_DEPTH);
    blocked.stack = blocked_walk(&walker, saved->sp, saved->pc);
    blocked.link = saved->regs[REGISTER_RETURN];
    blocked.is_seen = true;
}

static void look_at_blocked(void *(*routine)(void *))
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = look_at_thread, .sa_flags = SA_SIGINFO},
              nullptr);
    blocked.is_seen = false;
    pthread_mutex_lock(&held);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, nullptr, routine, &blocked.is_seen), 0);
    while (!blocked.is_seen) {
        usleep(5000);
        pthread_kill(thread, SIGUSR1);
    }
    pthread_mutex_unlock(&held);
    assert_int_equal(pthread_join(thread, nullptr), 0);
}

FRAME void *wait_in_libc(void *unused)
{
    while (!blocked.is_seen)
        sleep(100);
    return unused;
}

static void look_at_wait(const char *path, const char *routine)
{
    print_message("%s: %s\n", basename(path), routine);
    look_at_blocked((void *(*)(void *))load(path, routine));
}

static void a_blocked_thread_needs_no_link_register(void **)
{
    look_at_blocked(wait_in_libc);
    assert_true(stack_equals(blocked.stack, &blocked.truth));

    const char *routines[] = {"wait_in_a_leaf", "wait_through_a_global", "wait_in_a_large_frame"};
    for (size_t index = 0; index < ARRAY_LENGTH(routines); index++) {
        look_at_wait(BUILDS "/waits_gcc.so", routines[index]);
        assert_true(stack_equals(blocked.stack, &blocked.truth));
    }
}

FRAME void lock_once(void)
{
    pthread_mutex_lock(&held);
    pthread_mutex_unlock(&held);
}

FRAME void *wait_for_mutex(void *unused)
{
    lock_once();
    return unused;
}

static void of_several_calls_to_a_leaf_only_the_function_is_named(void **)
{
    look_at_blocked(wait_for_mutex);

    uint64_t caller = blocked.stack.frames[blocked.stack.depth - 2];
    if (caller != blocked.truth.frames[1]) {
        unw_proc_info_t function;
        assert_int_equal(
            unw_get_proc_info_by_ip(unw_local_addr_space, blocked.link - 1, &function, nullptr), 0);
        blocked.truth.frames[1] = modules_frame(function.start_ip);
    }
    assert_true(stack_equals(blocked.stack, &blocked.truth));
}

static void assert_cut_above_the_leaf(const char *path, const char *routine)
{
    look_at_wait(path, routine);

    assert_true(blocked.stack.is_cut);
    assert_int_equal(blocked.stack.depth, 2);
    assert_true(is_inner_part(blocked.stack, blocked.truth));
}

static void a_caller_that_cannot_be_proved_is_cut(void **)
{
    const char *routines[] = {"wait_through_a_pointer", "wait_after_a_tail_call",
                              "wait_after_waking"};
    for (size_t index = 0; index < ARRAY_LENGTH(routines); index++) {
        assert_cut_above_the_leaf(BUILDS "/waits_gcc.so", routines[index]);
        assert_cut_above_the_leaf(BUILDS "/waits_clang.so", routines[index]);
    }
}

int main(void)
{
    attach_modules();
    walker_init(&walker, modules_initial_stack(), WALK_DEPTH);
    at_each_step(check_step);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gcc_with_and_without_frame_pointers_and_signing),
        cmocka_unit_test(clang_whose_tables_may_skip_prologues_and_epilogues),
        cmocka_unit_test(frames_measured_in_vectors),
        cmocka_unit_test(frame_pointers_without_tables),
        cmocka_unit_test(both_instructions_of_the_signal_trampoline),
        cmocka_unit_test(a_blocked_thread_needs_no_link_register),
        cmocka_unit_test(of_several_calls_to_a_leaf_only_the_function_is_named),
        cmocka_unit_test(a_caller_that_cannot_be_proved_is_cut),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

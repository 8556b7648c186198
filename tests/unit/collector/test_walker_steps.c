/* Single-steps through code and checks the walker at every instruction, against the calls that were
 * seen to happen and against libunwind. */
#include <link.h>
#include <math.h>
#include <openssl/bn.h>
#include <openssl/evp.h>
#include <sched.h>

#include "collector/unwind/libunwind.h"
#include "tests/unit/collector/frames.h"
#include "tests/unit/collector/tracing.h"

static void assert_every_step_right(void (*work)(void), size_t fewest_steps)
{
    compares_with_libunwind = LIBUNWIND_KNOWS_STUBS;
    step_through(work);
    report();
    assert_true(trace.steps >= fewest_steps);
    assert_int_equal(trace.right, trace.steps);
    assert_int_equal(trace.unlike_libunwind, 0);
}

static void prologues_epilogues_and_realigned_stacks(void **)
{
    assert_every_step_right(compiled_frames, 1000);
}

FRAME void first_calls(void)
{
    /* Nothing else here calls these, so each is bound now. */
    volatile double result = cbrt(strtod("27.5", nullptr)) + lgamma(4.5);
    (void)result;
}

static void plt_stubs_and_the_resolver(void **)
{
    assert_every_step_right(first_calls, 1500);
}

FRAME void vdso_calls(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    clock_getres(CLOCK_MONOTONIC, &now);
    now.tv_sec = time(nullptr);
    sched_getcpu();
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
}

static void the_vdso(void **)
{
    assert_every_step_right(vdso_calls, 100);
}

static int compare_bytes(const void *left, const void *right)
{
    return memcmp(left, right, 4);
}

FRAME void libc_routines(void)
{
    static char text[20000], copy[20000];
    for (size_t size = 1; size < sizeof text / 2; size = size * 3 + 1) {
        memset(text, 'a', size);
        text[size] = '\0';
        memmove(text + 1, text, size + 1);
        memcpy(copy, text, size + 2);
        CHECK(strlen(copy) == size + 1 && !strcmp(copy, text) && !memcmp(copy, text, size));
        CHECK(!strchr(text, 'b') && !memrchr(text, 'b', size) && !strstr(text, "ab"));
        CHECK(!strncasecmp(copy, text, size) && stpcpy(copy, text) && strspn(text, "ab") > 0);
    }
    (void)snprintf(text, sizeof text, "%d %s %#x", 42, "text", 7U);
    qsort(text, 20, 4, compare_bytes);
    free(keep(malloc(5000)));
}

static void libc_and_its_assembly(void **)
{
    assert_every_step_right(libc_routines, 10000);
}

FRAME void long_multiplication(void)
{
    char text[200];
    (void)snprintf(text, sizeof text, "%.20Lg %f", 1.0L / 3, 1e100);
}

/* glibc 2.36's __mpn_addmul_1 pushes registers and its table does not say so. */
static void a_table_that_lies_gives_a_cut_stack_and_no_wrong_frame(void **)
{
    compares_with_libunwind = false;
    step_through(long_multiplication);

    report();
    assert_true(trace.right > 5000);
    assert_int_equal(trace.wrong, 0);
}

static struct {
    EVP_MD_CTX *digests[3];
    EVP_CIPHER_CTX *ciphers[3];
    BIGNUM *numbers[4];
    BN_CTX *scratch;
} openssl;

FRAME void openssl_routines(void)
{
    static unsigned char input[1024], output[1100];
    int length;
    for (int index = 0; index < 3; index++) {
        CHECK(EVP_DigestUpdate(openssl.digests[index], input, sizeof input));
        CHECK(EVP_EncryptUpdate(openssl.ciphers[index], output, &length, input, sizeof input));
    }
    BIGNUM **numbers = openssl.numbers;
    CHECK(
        BN_mod_exp_mont(numbers[0], numbers[1], numbers[2], numbers[3], openssl.scratch, nullptr));
}

static void prepare_openssl(void)
{
    const EVP_MD *digests[] = {EVP_sha1(), EVP_sha256(), EVP_sha512()};
    const EVP_CIPHER *ciphers[] = {EVP_aes_128_gcm(), EVP_aes_256_cbc(), EVP_chacha20()};
    unsigned char key[128];
    memset(key, 0xa7, sizeof key);
    for (int index = 0; index < 3; index++) {
        openssl.digests[index] = EVP_MD_CTX_new();
        assert_true(EVP_DigestInit(openssl.digests[index], digests[index]));
        openssl.ciphers[index] = EVP_CIPHER_CTX_new();
        assert_true(EVP_EncryptInit(openssl.ciphers[index], ciphers[index], key, key));
    }
    static const int sizes[] = {1, 100, 4, 128};
    for (int index = 0; index < 4; index++)
        openssl.numbers[index] = BN_bin2bn(key, sizes[index], nullptr);
    openssl.scratch = BN_CTX_new();
}

/* Its tables are hand-written and have gaps, so a cut stack is allowed; a wrong one is not. */
static void openssl_and_its_assembly(void **)
{
    prepare_openssl();

    compares_with_libunwind = false;
    step_through(openssl_routines);

    report();
    assert_true(trace.steps > 50000);
    assert_int_equal(trace.wrong, 0);
    assert_true(trace.cut < trace.steps / 100);
}

static void check_step_in_handler(int, siginfo_t *, void *context)
{
    struct registers registers;
    struct reference reference;
    registers_from_signal(&registers, context);
    walk_with_libunwind(context, &reference);
    struct stack stack = walker_walk(&walker, &registers);
    trace.steps++;
    /* Beyond the handler and the trampoline, there must be the interrupted stack. */
    trace.right += !stack.is_cut && stack.depth > 4 && stack_equals(stack, &reference);
}

/* It returns while stepping, so the trampoline's instructions are checked too. */
FRAME void stepped_handler(int)
{
    START_STEPPING();
    small_frames(0);
}

static void signal_frames_on_both_kinds_of_stack(void **)
{
    static char alternate[1 << 18];
    sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, nullptr);
    at_each_step(check_step_in_handler);
    memset(&trace, 0, sizeof trace);

    for (int flags = 0; flags <= SA_ONSTACK; flags += SA_ONSTACK) {
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = stepped_handler, .sa_flags = flags},
                  nullptr);
        assert_int_equal(raise(SIGUSR1), 0);
    }

    assert_true(trace.steps > 500);
    assert_int_equal(trace.right, trace.steps);
}

static int visit_no_more(struct dl_phdr_info *, size_t, void *)
{
    return 1;
}

static void take_the_loaders_lock(void)
{
    dl_iterate_phdr(visit_no_more, nullptr);
    dlclose(dlopen("libdl.so.2", RTLD_NOW));
}

static void step_with_the_second_walker(int, siginfo_t *, void *context)
{
    struct registers registers;
    registers_from_signal(&registers, context);
    struct stack stack = libunwind_walk(&walker, &registers);
    trace.steps++;
    trace.wrong += stack.frames[stack.depth - 1] != modules_frame(registers.values[REGISTER_PC]);
}

/* It hangs if it fails. */
static void the_second_walker_never_waits_for_its_own_thread(void **)
{
    if (!MACHINE_TRUSTS_LIBUNWIND)
        skip();
    assert_true(libunwind_load());

    at_each_step(step_with_the_second_walker);
    step_through(take_the_loaders_lock);
    at_each_step(check_step);

    assert_true(trace.steps > 1000);
    assert_int_equal(trace.wrong, 0);
}

int main(void)
{
    attach_modules();
    walker_init(&walker, modules_initial_stack(), WALK_DEPTH);
    at_each_step(check_step);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(prologues_epilogues_and_realigned_stacks),
        cmocka_unit_test(plt_stubs_and_the_resolver),
        cmocka_unit_test(the_vdso),
        cmocka_unit_test(libc_and_its_assembly),
        cmocka_unit_test(a_table_that_lies_gives_a_cut_stack_and_no_wrong_frame),
        cmocka_unit_test(openssl_and_its_assembly),
        cmocka_unit_test(signal_frames_on_both_kinds_of_stack),
        cmocka_unit_test(the_second_walker_never_waits_for_its_own_thread),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

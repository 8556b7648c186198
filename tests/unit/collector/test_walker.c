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
#include "collector/unwind/rule.h"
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
    modules_own_number = frame_module(frame_at((uintptr_t)qsort));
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

static void a_rule_is_found_only_at_its_own_address(void **)
{
    struct module_view view;
    uintptr_t address = (uintptr_t)walk_here;
    assert_true(modules_find(address, &view));
    uint64_t frame = address + view.frame_delta;
    uint32_t rule = rule_learn(&walker.machine, &view.image, address, frame);
    uint32_t module = frame_module(frame);
    uint64_t offset = frame_address(frame) + 1;
    size_t set = rule_set(offset);

    assert_int_equal(rule_find(set, rule_tag(module, offset)), rule);
    assert_int_equal(rule_find(set, rule_tag(REGION_MAX_MODULES - 1, offset)), RULE_UNCACHED);
    for (int bit = 28; bit < 64; bit++)
        assert_int_equal(rule_find(set, rule_tag(module, offset ^ UINT64_C(1) << bit)),
                         RULE_UNCACHED);
}

/* A tag is a sum, so a smaller offset could make up for a larger module. */
static void an_address_just_before_a_module_has_no_rule(void **)
{
    struct module_view view;
    uintptr_t address = (uintptr_t)walk_here;
    assert_true(modules_find(address, &view));
    /* No real module has these numbers. */
    static const uint32_t modules[] = {WALK_MODULES, WALK_MODULES + 1, REGION_MAX_MODULES - 1};

    for (size_t owner = 0; owner < 3; owner++) {
        for (int64_t own = 1; own <= RULE_SETS; own += own < 8 ? 1 : 511) {
            memset(rule_cache, 0, sizeof rule_cache);
            uint32_t rule = rule_learn(&walker.machine, &view.image, address,
                                       frame_make(modules[owner], own - 1));
            for (size_t other = 0; other < 3; other++) {
                for (int64_t offset = -2 * RULE_SETS; offset <= 2 * RULE_SETS; offset++)
                    assert_int_equal(rule_find(rule_set(offset), rule_tag(modules[other], offset)),
                                     other == owner && offset == own ? rule : RULE_UNCACHED);
            }
        }
    }
    memset(rule_cache, 0, sizeof rule_cache);
}

/* The return address and the frame pointer are saved so many bytes below the CFA. */
static uint32_t pack(int base, int64_t size, int64_t return_below, int64_t fp_below)
{
    struct row row = {.cfa = {.kind = PLACE_IN_REGISTER, .number = (uint8_t)base, .offset = size}};
    row.registers[REGISTER_PC] = (struct place){.kind = PLACE_AT_OFFSET, .offset = -return_below};
    row.registers[REGISTER_FP] =
        (struct place){.kind = fp_below ? PLACE_AT_OFFSET : PLACE_SAME, .offset = -fp_below};
    return rule_pack(&row);
}

static void a_plain_rule_reads_only_within_reach(void **)
{
    const uintptr_t base = 1 << 20;
    for (int64_t size = -16; size <= 256; size += 4) {
        for (int64_t return_below = -8; return_below <= size + 16; return_below += 4) {
            for (int64_t fp_below = -16; fp_below <= 1040; fp_below += 4) {
                uint32_t rule = pack(REGISTER_SP, size, return_below, fp_below);
                if (rule_kind(rule) != RULE_FROM_SP)
                    continue;
                uintptr_t cfa = base + rule_cfa_offset(rule);
                assert_int_equal(cfa, base + size);
                assert_in_range(rule_return_place(rule, cfa), base - RULE_REACH, cfa - 8);
                assert_in_range(rule_fp_place(rule, cfa), base - RULE_REACH, cfa - 8);
            }
        }
    }
    /* After a pop, tables still place the frame pointer below the stack pointer. */
    assert_int_equal(rule_kind(pack(REGISTER_SP, 8, 8, 56)), RULE_FROM_SP);
}

/* Near either end of `size` bytes, or where adding a frame's size wraps around. */
static uintptr_t near_an_end(uintptr_t start, size_t size)
{
    const uintptr_t ends[] = {start, start, start + size, start + size, 0};
    uintptr_t end = ends[random_next(&random_state) % 5];
    uint64_t dice = random_next(&random_state);
    return end - 2 * RULE_REACH + dice % (4 * RULE_REACH) / 8 * 8 + (dice >> 62 ? 0 : 1);
}

static void no_rule_reads_beyond_either_end_of_the_stack(void **)
{
    size_t size = (size_t)getpagesize();
    char *pages = mmap(nullptr, 3 * size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uintptr_t *stack = (uintptr_t *)(pages + size);
    assert_int_equal(mprotect(stack, size, PROT_READ | PROT_WRITE), 0);
    walker_init(&walker, (uintptr_t)stack, WALK_DEPTH);
    walker.memory.size = size;
    uintptr_t address = (uintptr_t)walk_here;
    uint64_t offset = frame_address(frame_at(address)) + 1;
    uint64_t tag = rule_tag(frame_module(frame_at(address)), offset);
    size_t stepped = 0;

    for (int round = 0; round < 50000; round++) {
        for (size_t index = 0; round % 1000 == 0 && index < size / 8; index++)
            stack[index] =
                random_next(&random_state) % 4 ? address + 1 : near_an_end((uintptr_t)stack, size);
        uint64_t dice = random_next(&random_state);
        uint32_t rule = pack(dice & 1 ? REGISTER_SP : REGISTER_FP, 8 + 8 * (dice >> 8 & 3), 8,
                             8 * (int64_t)((dice >> 16) % 24));
        if (rule_kind(rule) == RULE_GENERAL)
            continue;
        *rule_slot(0, rule_set(offset), tag) = tag << 32 | rule;
        struct registers registers = {.known = REGISTERS_BASIC};
        registers.values[REGISTER_PC] = address;
        registers.values[REGISTER_SP] = near_an_end((uintptr_t)stack, size);
        registers.values[REGISTER_FP] = near_an_end((uintptr_t)stack, size);

        assert_true(walker_walk(&walker, &registers).is_cut);
        stepped += walker.steps[0].marks.is_plain;
    }

    assert_true(stepped > 2000);
    memset(rule_cache, 0, sizeof rule_cache);
    munmap(pages, 3 * size);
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
        cmocka_unit_test(a_rule_is_found_only_at_its_own_address),
        cmocka_unit_test(an_address_just_before_a_module_has_no_rule),
        cmocka_unit_test(a_plain_rule_reads_only_within_reach),
        cmocka_unit_test(no_rule_reads_beyond_either_end_of_the_stack),
        cmocka_unit_test(a_deep_walk_of_a_known_stack_makes_no_system_call),
        cmocka_unit_test(garbage_never_faults_and_is_marked),
        cmocka_unit_test(generated_code_is_crossed_by_its_frame_pointer),
        cmocka_unit_test(the_second_walker_leaves_a_cancellation_pending),
        cmocka_unit_test(a_fiber_next_to_a_stack_without_a_guard_page_is_not_remembered),
        cmocka_unit_test(the_whole_of_an_ordinary_stack_can_be_proved),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

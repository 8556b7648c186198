/* The cache of rules, and what a rule may make the walker read. */
#include <sys/mman.h>
#include <unistd.h>

#include "collector/unwind/rule.h"
#include "tests/unit/collector/walking.h"
#include "tests/unit/unit.h"

static struct walker walker;
static uint64_t random_state = 20240607;

/* Only its address is used. */
FRAME void some_code(void)
{
    random_state++;
}

static void a_rule_is_found_only_at_its_own_address(void **)
{
    struct module_view view;
    uintptr_t address = (uintptr_t)some_code;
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
    uintptr_t address = (uintptr_t)some_code;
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
    uintptr_t address = (uintptr_t)some_code;
    uint64_t offset = frame_address(modules_frame(address)) + 1;
    uint64_t tag = rule_tag(frame_module(modules_frame(address)), offset);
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

int main(void)
{
    attach_modules();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rule_is_found_only_at_its_own_address),
        cmocka_unit_test(an_address_just_before_a_module_has_no_rule),
        cmocka_unit_test(a_plain_rule_reads_only_within_reach),
        cmocka_unit_test(no_rule_reads_beyond_either_end_of_the_stack),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

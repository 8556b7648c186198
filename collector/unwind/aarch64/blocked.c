#include "collector/unwind/blocked.h"

#include "collector/unwind/aarch64/instruction.h"
#include "collector/unwind/rule.h"

enum {
    MAX_SEARCH_BYTES = 1024,
    MAX_CODE_BYTES = 16 * 1024,
    /* How far before a call its pointer is loaded, and that pointer's page is chosen. */
    MAX_LOAD_BYTES = 32,
    MAX_PAGE_BYTES = 512,
};

/* A function that could have called the leaf. */
struct suspect {
    uintptr_t link;     /* What its call would have left in the link register. */
    uint64_t frame;     /* Of that call, */
    uint64_t own_frame; /* and of its first instruction. */
    unsigned call_count;
};

static struct stack walk_with(struct walker *walker, uintptr_t sp, uintptr_t pc, uintptr_t link)
{
    struct registers registers = {
        .values = {[REGISTER_SP] = sp, [REGISTER_PC] = pc, [REGISTER_RETURN] = link},
        .known = REGISTERS_BASIC | (link ? register_bit(REGISTER_RETURN) : 0)};
    return walker_walk(walker, &registers);
}

/* As instruction_callee(), and also for a blr through a global pointer, as with -fno-plt. */
static uintptr_t callee_of(struct memory *memory, uintptr_t address)
{
    struct text text = {.memory = memory};
    uint32_t call = instruction_at(text, address);
    if (!instruction_is_blr(call))
        return instruction_callee(memory, address);

    uintptr_t at = address;
    uint32_t load;
    do {
        load = instruction_at(text, at -= 4);
        if (instruction_may_jump(load) || address - at > MAX_LOAD_BYTES)
            return 0;
    } while (load % 32 != (call >> 5) % 32);
    if ((load & 0xffc00000) != 0xf9400000) /* ldr, with an offset */
        return 0;
    uint32_t base = (load >> 5) % 32;
    bool outlives_calls = base >= REGISTER_X19 && base < REGISTER_FP;
    while (address - (at -= 4) <= (outlives_calls ? MAX_PAGE_BYTES : MAX_LOAD_BYTES)) {
        uint32_t page = instruction_at(text, at);
        uintptr_t target;
        if ((page & 0x9f00001f) == (0x90000000 | base)) /* adrp */
            return memory_read(memory, instruction_slot(page, at, load), &target) ? target : 0;
    }
    return 0;
}

/* Finds the calls in the function at `start` that may reach `leaf`, and during which its own return
 * address lies `return_at` bytes above its stack pointer. It finds none if a function that it
 * jumps to would fit as well. Tables that go by the frame pointer, as LLVM's do, never fit: such
 * frames keep their locals lowest, where the return addresses of earlier calls survive. */
static struct suspect examine(struct walker *walker, uintptr_t start, uintptr_t leaf,
                              uintptr_t return_at, bool follows_jumps)
{
    struct suspect suspect = {};
    struct module_view view;
    struct eh_frame_function function;
    if (!modules_find(start, &view) || !eh_frame_find(&view.image, start, &function) ||
        function.size > MAX_CODE_BYTES)
        return suspect;
    /* Hooks call the next definition through a pointer. */
    bool is_hook = frame_module(start + view.frame_delta) == modules_own_number;
    const struct row *row = &walker->machine.row;
    const struct place *saved = &row->registers[REGISTER_PC];
    for (uintptr_t at = function.start; at < function.start + function.size; at += 4) {
        uint32_t call = instruction_at((struct text){.image = &view.image}, at);
        uintptr_t target = instruction_target(call, at);
        if (follows_jumps && instruction_is_b(call) && target - function.start >= function.size &&
            examine(walker, target, leaf, return_at, false).call_count)
            return (struct suspect){};
        bool may_reach = (is_hook && instruction_is_blr(call)) ||
                         ((instruction_is_bl(call) || instruction_is_blr(call)) &&
                          callee_of(&walker->memory, at) == leaf);
        if (may_reach && row_compute(&walker->machine, &function, at) &&
            row->cfa.kind == PLACE_IN_REGISTER && row->cfa.number == REGISTER_SP &&
            saved->kind == PLACE_AT_OFFSET &&
            (uintptr_t)row->cfa.offset + (uintptr_t)saved->offset == return_at)
            suspect = (struct suspect){at + 4, at + 3 + view.frame_delta,
                                       function.start + view.frame_delta, suspect.call_count + 1};
    }
    return suspect;
}

/* The leaf's caller has saved a return address just above `sp`. The call before that address names
 * it. With two that fit, either could be left from an earlier call. */
static struct suspect find_only_suspect(struct walker *walker, uintptr_t sp, uintptr_t leaf)
{
    struct suspect found = {};
    uintptr_t word;
    for (uintptr_t offset = 0;
         offset < MAX_SEARCH_BYTES && memory_read(&walker->memory, sp + offset, &word);
         offset += 8) {
        word = machine_strip(word);
        uintptr_t start = modules_may_hold(word) ? callee_of(&walker->memory, word - 4) : 0;
        struct suspect suspect =
            start ? examine(walker, start, leaf, offset, true) : (struct suspect){};
        if (suspect.call_count && found.call_count)
            return (struct suspect){};
        if (suspect.call_count)
            found = suspect;
    }
    return found;
}

/* The kernel shows no link register, which matters in a function that has not saved it, as glibc's
 * syscall() and its wait for a mutex have not. */
struct stack blocked_walk(struct walker *walker, uintptr_t sp, uintptr_t pc)
{
    struct stack stack = walk_with(walker, sp, pc, 0);
    const struct walker_step stuck = walker->last_step;
    struct module_view view;
    struct eh_frame_function leaf;
    if (!stack.is_cut || stuck.address != pc || rule_kind(stuck.rule) != RULE_IN_LINK ||
        !modules_find(pc, &view) || !eh_frame_find(&view.image, pc, &leaf))
        return stack;

    struct suspect suspect =
        find_only_suspect(walker, sp + rule_cfa_offset(stuck.rule), leaf.start);
    stack = walk_with(walker, sp, pc, suspect.link);
    if (!walker_reached_root(walker, stack))
        return walk_with(walker, sp, pc, 0);
    /* Of several calls, nothing tells which it was. The function itself is certain. */
    if (suspect.call_count > 1 && stack.depth >= 2 &&
        stack.frames[stack.depth - 2] == suspect.frame) {
        walker->frames[stack.depth - 2] = suspect.own_frame;
        walker->memo_count = 0;
        stack.hash = stack_hash_step(stack.hash, suspect.own_frame);
    }
    return stack;
}

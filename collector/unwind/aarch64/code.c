#include "collector/unwind/code.h"

#include <signal.h>

#include "collector/unwind/aarch64/effect.h"
#include "collector/unwind/aarch64/instruction.h"
#include "collector/unwind/modules.h"
#include "collector/unwind/rule.h"

enum {
    MAX_RUN = 32, /* The instructions of a prologue or an epilogue. */
    MAX_FRAME_SIZE = 1 << 20,
    IN_REGISTER = -1,
};

/* A frame, in bytes above the stack pointer or the frame pointer. */
struct shape {
    int32_t size;
    int32_t fp_at, return_at; /* Or IN_REGISTER. */
    bool is_from_fp;
};

static const struct shape no_frame = {.fp_at = IN_REGISTER, .return_at = IN_REGISTER};

uint32_t rule_pack(const struct row *row)
{
    const struct place *pc = &row->registers[REGISTER_PC];
    const struct place *fp = &row->registers[REGISTER_FP];
    static_assert(8 << RULE_FP_BITS <= RULE_REACH, "the frame pointer must be within reach");
    int64_t size = row->cfa.offset;
    if (size < 0 || size % 8 || size / 8 > UINT32_MAX >> RULE_CFA_SHIFT)
        return RULE_GENERAL;
    uint32_t rule = (uint32_t)size / 8 << RULE_CFA_SHIFT;
    if (pc->kind == PLACE_IN_REGISTER && pc->number == REGISTER_RETURN && fp->kind == PLACE_SAME &&
        row->cfa.number == REGISTER_SP)
        return rule | RULE_IN_LINK;

    uint64_t return_at = (uint64_t)size + (uint64_t)pc->offset;
    uint64_t fp_below = fp->kind == PLACE_SAME ? 0 : (uint64_t)pc->offset - (uint64_t)fp->offset;
    if (pc->kind != PLACE_AT_OFFSET || pc->offset >= 0 || (return_at | fp_below) % 8 ||
        return_at / 8 >> RULE_RETURN_BITS || fp_below / 8 >> RULE_FP_BITS ||
        (fp->kind != PLACE_SAME && (fp->kind != PLACE_AT_OFFSET || !fp_below)))
        return RULE_GENERAL;
    return rule | (uint32_t)return_at / 8 << RULE_RETURN_SHIFT |
           (uint32_t)fp_below / 8 << RULE_KIND_BITS |
           (row->cfa.number == REGISTER_SP ? RULE_FROM_SP : RULE_FROM_FP);
}

static void note_places(struct shape *shape, struct effect effect, int32_t sp)
{
    for (int word = 0; word < 2; word++) {
        if (effect.moved[word] == REGISTER_FP)
            shape->fp_at = sp + effect.offset + 8 * word;
        else if (effect.moved[word] == REGISTER_RETURN)
            shape->return_at = sp + effect.offset + 8 * word;
    }
}

static bool stack_was_just_released(struct text text, uintptr_t pc)
{
    for (int count = 0; count < MAX_RUN; count++) {
        struct effect effect = effect_of(instruction_at(text, pc -= 4));
        if (!effect.is_understood || effect.sp_change)
            return effect.is_understood && effect.sp_change > 0;
    }
    return false;
}

/* Succeeds if the code runs straight from `pc` to a return or, given its function, a tail call. */
static bool read_epilogue(struct text text, const struct eh_frame_function *function, uintptr_t pc,
                          struct shape *shape)
{
    *shape = no_frame;
    for (int count = 0; count < MAX_RUN; count++, pc += 4) {
        uint32_t instruction = instruction_at(text, pc);
        if (instruction == 0xd65f03c0 || (instruction & 0xfffffbff) == 0xd65f0bff) /* ret, retaa */
            return true;
        if (function && (instruction_is_br(instruction) ||
                         (instruction_is_b(instruction) &&
                          instruction_target(instruction, pc) - function->start >= function->size)))
            return stack_was_just_released(text, pc);

        struct effect effect = effect_of(instruction);
        struct shape moved = no_frame;
        note_places(&moved, effect, 0);
        bool saves_record = !effect.is_load && (moved.fp_at & moved.return_at) != IN_REGISTER;
        if (!effect.is_understood || effect.sets_fp || effect.sp_change < 0 || saves_record)
            return false;
        note_places(shape, effect, shape->size);
        shape->size += effect.sp_change;
    }
    return false;
}

/* Succeeds if the code that runs straight to `pc` has made a frame, from `start` on at most. */
static bool read_prologue(struct text text, uintptr_t start, uintptr_t pc, struct shape *shape)
{
    *shape = no_frame;
    bool is_lost = false; /* The stack pointer may have been realigned. */
    for (int count = 0; count < MAX_RUN && pc > start; count++) {
        uint32_t instruction = instruction_at(text, pc -= 4);
        struct effect effect = effect_of(instruction);
        if (!instruction || instruction_may_jump(instruction))
            break;
        if (effect.sp_change > 0)
            return false;
        if (is_lost && effect.sets_fp)
            *shape = (struct shape){-effect.offset, IN_REGISTER, IN_REGISTER, .is_from_fp = true};
        is_lost = (is_lost && !effect.sets_fp) || !effect.is_understood;
        if (is_lost)
            continue;
        shape->size -= effect.sp_change;
        if (!effect.is_load)
            note_places(shape, effect, shape->size);
    }
    return shape->size > 0;
}

static bool tells_of_no_frame(const struct row *row)
{
    const struct place *pc = &row->registers[REGISTER_PC];
    return row->cfa.kind == PLACE_IN_REGISTER && row->cfa.number == REGISTER_SP &&
           !row->cfa.offset && pc->kind == PLACE_IN_REGISTER && pc->number == REGISTER_RETURN;
}

/* glibc's resolver of lazy bindings leaves out the two words that the PLT has pushed. Its table
 * puts the return address above the CFA, and at the first instruction has not begun. */
static void mend_resolver(struct text text, uintptr_t address, struct row *row)
{
    const uint32_t save_arguments = 0xa9b327e8; /* stp x8, x9, [sp, -208]! */
    const struct place *pc = &row->registers[REGISTER_PC];
    if (!(pc->kind == PLACE_AT_OFFSET && pc->offset == 8) &&
        !(tells_of_no_frame(row) && instruction_at(text, address + 4) == save_arguments))
        return;
    row->cfa.offset += 16;
    for (int number = 0; number < REGISTER_COUNT; number++) {
        if (row->registers[number].kind == PLACE_AT_OFFSET)
            row->registers[number].offset -= 16;
    }
}

/* LLVM before version 15 describes a prologue only at its end, and an epilogue not at all. */
void code_mend_row(const struct image *image, const struct eh_frame_function *function,
                   uintptr_t address, struct row *row)
{
    struct text text = {.image = image};
    struct place *pc = &row->registers[REGISTER_PC];
    if (pc->kind == PLACE_UNDEFINED || function->is_signal_frame ||
        row->registers[REGISTER_SP].kind != PLACE_SAME)
        return;
    if (row->cfa.kind == PLACE_IN_REGISTER)
        mend_resolver(text, address, row);
    struct shape shape;
    if (!read_epilogue(text, function, address, &shape) &&
        !(tells_of_no_frame(row) && read_prologue(text, function->start, address, &shape)))
        return;

    row->cfa = (struct place){.kind = PLACE_IN_REGISTER,
                              .number = shape.is_from_fp ? REGISTER_FP : REGISTER_SP,
                              .offset = shape.size};
    *pc = shape.return_at == IN_REGISTER
              ? (struct place){.kind = PLACE_IN_REGISTER, .number = REGISTER_RETURN}
              : (struct place){.kind = PLACE_AT_OFFSET, .offset = shape.return_at - shape.size};
    row->registers[REGISTER_FP] =
        shape.fp_at == IN_REGISTER
            ? (struct place){.kind = PLACE_SAME}
            : (struct place){.kind = PLACE_AT_OFFSET, .offset = shape.fp_at - shape.size};
}

/* Linkers write no table for PLT stubs, or for the veneers that extend a branch's range. Both use
 * only x16 and x17 on the way to a br, but the stub of lazy binding first pushes two words. */
static bool read_stub(struct text text, uintptr_t pc, struct shape *shape)
{
    const uint32_t push = 0xa9bf7bf0; /* stp x16, x30, [sp, -16]! */
    uintptr_t end = pc;
    for (;; end += 4) {
        uint32_t instruction = instruction_at(text, end);
        if (instruction_is_br(instruction) && (instruction >> 6 & 15) == 8) /* x16 or x17 */
            break;
        bool adds_to_x16 = (instruction & 0xffc003ff) == 0x91000210;
        if (end > pc + 24 ||
            !(instruction_is_hint(instruction) || instruction_is_adrp_x16(instruction) ||
              instruction_loads_plt_slot(instruction) || adds_to_x16 || instruction == push))
            return false;
    }
    *shape = no_frame;
    for (uintptr_t at = end - 8; at >= end - 16; at -= 4) {
        if (instruction_is_adrp_x16(instruction_at(text, at))) {
            shape->size = pc >= at && instruction_at(text, at - 4) == push ? 16 : 0;
            return true;
        }
    }
    return false;
}

/* Whether the code runs straight from `pc` to where it sets the frame pointer, or has come straight
 * from where it restored it. */
static bool is_outside_record(struct text text, uintptr_t pc)
{
    struct effect effect = {.is_understood = true};
    for (uintptr_t at = pc; at < pc + 4 * (uintptr_t)MAX_RUN && effect.is_understood; at += 4) {
        effect = effect_of(instruction_at(text, at));
        if (effect.sets_fp)
            return true;
    }
    effect.is_understood = true;
    for (uintptr_t at = pc - 4; at > pc - 4 * (uintptr_t)MAX_RUN && effect.is_understood; at -= 4) {
        effect = effect_of(instruction_at(text, at));
        if (effect.is_load && effect.moved[0] == REGISTER_FP && effect.moved[1] == REGISTER_RETURN)
            return true;
    }
    return false;
}

/* Whether the function at `pc` has yet to point the frame pointer at a record of its own, if it
 * ever does. Otherwise the link register is a copy of the record's, or is left from a call that
 * the function itself made. */
static bool is_frameless(struct text text, uintptr_t pc, uintptr_t link, uintptr_t recorded_link)
{
    enum {
        MAX_FUNCTION_SIZE = 16 << 10
    };
    if (is_outside_record(text, pc))
        return true;
    if (link == recorded_link || !code_follows_call(text.memory, link))
        return false;
    struct module_view view;
    struct eh_frame_function function;
    if (modules_find(link - 1, &view) && eh_frame_find(&view.image, link - 1, &function))
        return true;
    uintptr_t start = instruction_callee(text.memory, link - 4);
    if (!start || pc - start > MAX_FUNCTION_SIZE)
        return false;
    for (uintptr_t at = start; at < pc; at += 4) {
        if (at == link - 4 || effect_of(instruction_at(text, at)).sets_fp)
            return false;
    }
    return true;
}

static bool read_saved(struct memory *memory, uintptr_t sp, int32_t offset, uintptr_t *value)
{
    return offset == IN_REGISTER || memory_read(memory, sp + (uintptr_t)offset, value);
}

enum step_result code_guess_caller(const struct registers *callee, bool is_interrupted,
                                   struct memory *memory, struct registers *caller)
{
    struct text text = {.memory = memory};
    uintptr_t pc = callee->values[REGISTER_PC];
    uintptr_t sp = callee->values[REGISTER_SP];
    uintptr_t fp = callee->values[REGISTER_FP];
    bool has_link = is_interrupted && callee->known & register_bit(REGISTER_RETURN);
    uintptr_t link = has_link ? machine_strip(callee->values[REGISTER_RETURN]) : 0;

    struct shape shape;
    if (has_link && (read_stub(text, pc, &shape) || read_epilogue(text, nullptr, pc, &shape))) {
        if (!read_saved(memory, sp, shape.fp_at, &fp) ||
            !read_saved(memory, sp, shape.return_at, &link))
            return STEP_FAILED;
        caller->known = REGISTERS_BASIC;
        sp += (uintptr_t)shape.size;
    } else {
        uintptr_t record[2] = {};
        bool has_record = fp % 8 == 0 && fp - sp <= MAX_FRAME_SIZE &&
                          memory_read(memory, fp, &record[0]) &&
                          memory_read(memory, fp + 8, &record[1]);
        if (!has_link || !is_frameless(text, pc, link, machine_strip(record[1]))) {
            if (!has_record)
                return STEP_FAILED;
            sp = fp + sizeof record;
            fp = record[0];
            link = record[1];
        }
        /* The record may lie anywhere in its frame. */
        caller->known = REGISTERS_BASIC & ~register_bit(REGISTER_SP);
    }
    caller->values[REGISTER_PC] = machine_strip(link);
    caller->values[REGISTER_SP] = sp;
    caller->values[REGISTER_FP] = fp;
    return STEP_DONE;
}

uintptr_t code_find_sp(struct row_machine *machine, const struct image *image,
                       const struct registers *registers)
{
    enum {
        MAX_PROLOGUE_DISTANCE = 4096
    };
    uintptr_t address = registers->values[REGISTER_PC] - 1;
    uintptr_t lowest = registers->values[REGISTER_SP];
    struct eh_frame_function function;
    if (!eh_frame_find(image, address, &function))
        return lowest;
    const struct row *row = &machine->row;
    if (!row_compute(machine, &function, address) || row->cfa.kind != PLACE_IN_REGISTER)
        return 0;
    if (row->cfa.number != REGISTER_SP)
        return lowest;
    const struct place *saved = &row->registers[REGISTER_FP];
    uintptr_t record_at = (uintptr_t)row->cfa.offset + (uintptr_t)saved->offset;
    uintptr_t sp = registers->values[REGISTER_FP] - record_at;
    if (saved->kind != PLACE_AT_OFFSET || sp - lowest > MAX_FRAME_SIZE)
        return 0;
    /* The table says only that the register is saved, as any other might be. */
    for (uintptr_t at = function.start; at < address && at < function.start + MAX_PROLOGUE_DISTANCE;
         at += 4) {
        if (effect_of(instruction_at((struct text){.image = image}, at)).sets_fp)
            return sp;
    }
    return 0;
}

bool code_follows_call(struct memory *memory, uintptr_t address)
{
    uint32_t instruction = instruction_at((struct text){.memory = memory}, address - 4);
    return instruction_is_bl(instruction) || instruction_is_blr(instruction);
}

static bool is_signal_return(struct text text, uintptr_t address)
{
    const uint32_t choose_call = 0xd2801168; /* mov x8, SYS_rt_sigreturn */
    const uint32_t call = 0xd4000001;        /* svc 0 */
    uintptr_t start = address % 4 ? address + 1 : address;
    if (start == address && instruction_at(text, start) == call)
        start -= 4;
    return instruction_at(text, start) == choose_call && instruction_at(text, start + 4) == call;
}

bool code_has_signal_return(const struct image *image, uintptr_t address)
{
    return is_signal_return((struct text){.image = image}, address);
}

bool code_is_signal_return(struct memory *memory, uintptr_t address)
{
    return is_signal_return((struct text){.memory = memory}, address);
}

enum step_result code_leave_signal(uintptr_t sp, struct memory *memory, struct registers *caller)
{
    /* The kernel keeps the registers in the order of their DWARF numbers. */
    uintptr_t saved = sp + sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs);
    for (uintptr_t number = 0; number < REGISTER_COUNT; number++) {
        if (!memory_read(memory, saved + 8 * number, &caller->values[number]))
            return STEP_FAILED;
    }
    caller->known = REGISTERS_ALL;
    return STEP_DONE;
}

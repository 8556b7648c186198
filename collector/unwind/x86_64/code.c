#include "collector/unwind/code.h"

#include "collector/unwind/rule.h"

uint32_t rule_pack(const struct row *row)
{
    const struct place *pc = &row->registers[REGISTER_PC];
    const struct place *fp = &row->registers[REGISTER_FP];
    bool fp_is_saved = fp->kind == PLACE_AT_OFFSET && fp->offset < -8 && fp->offset % 8 == 0 &&
                       fp->offset > -(INT64_C(8) << RULE_FP_BITS) &&
                       row->cfa.offset >= -fp->offset - RULE_REACH;
    if (row->cfa.offset < 8 || row->cfa.offset > UINT32_MAX >> RULE_CFA_SHIFT ||
        pc->kind != PLACE_AT_OFFSET || pc->offset != -8 || (fp->kind != PLACE_SAME && !fp_is_saved))
        return RULE_GENERAL;

    uint32_t fp_slot = fp_is_saved ? (uint32_t)(-fp->offset / 8) : RULE_FP_UNCHANGED;
    return (row->cfa.number == REGISTER_SP ? RULE_FROM_SP : RULE_FROM_FP) |
           fp_slot << RULE_KIND_BITS | (uint32_t)row->cfa.offset << RULE_CFA_SHIFT;
}

static bool starts_with(uint64_t code, uint64_t bytes, int length)
{
    return (code & ((UINT64_C(1) << 8 * length) - 1)) == bytes;
}

/* How many bytes lie between the stack pointer and the return address at the instructions around
 * which the frame pointer is still, or again, the caller's; -1 at any other. */
static int bytes_pushed(uint64_t code)
{
    bool nothing_pushed = starts_with(code, 0x55, 1) ||     /* push %rbp */
                          starts_with(code, 0xc3, 1) ||     /* ret */
                          starts_with(code, 0xc2, 1) ||     /* ret $n */
                          starts_with(code, 0x25ff, 2) ||   /* jmp *n(%rip): a PLT stub */
                          starts_with(code, 0x25fff2, 3) || /* the same after bnd */
                          starts_with(code, 0xfa1e0ff3, 4); /* endbr64 */
    if (nothing_pushed)
        return 0;
    /* mov %rsp,%rbp in its two encodings */
    return starts_with(code, 0xe58948, 3) || starts_with(code, 0xec8b48, 3) ? 8 : -1;
}

enum step_result code_guess_caller(const struct registers *callee, bool is_interrupted,
                                   struct memory *memory, struct registers *caller)
{
    enum {
        MAX_FRAME_SIZE = 1 << 20
    };
    uintptr_t sp = callee->values[REGISTER_SP];
    uintptr_t fp = callee->values[REGISTER_FP];
    uintptr_t code;
    int pushed = is_interrupted && memory_read(memory, callee->values[REGISTER_PC], &code)
                     ? bytes_pushed(code)
                     : -1;

    uintptr_t return_slot = pushed >= 0 ? sp + (uintptr_t)pushed : fp + 8;
    if (pushed < 0 && (fp % 8 || fp - sp > MAX_FRAME_SIZE || !memory_read(memory, fp, &fp)))
        return STEP_FAILED;
    caller->values[REGISTER_FP] = fp;
    caller->values[REGISTER_SP] = return_slot + 8;
    caller->known = REGISTERS_BASIC;
    return memory_read(memory, return_slot, &caller->values[REGISTER_PC]) ? STEP_DONE : STEP_FAILED;
}

bool code_follows_call(struct memory *memory, uintptr_t address)
{
    uintptr_t code;
    if (!memory_read(memory, address - 8, &code)) {
        /* The call may be among the first bytes of its mapping. */
        uintptr_t offset = address % 4096;
        if (!offset || offset >= 8 || !memory_read(memory, address - offset, &code))
            return false;
        code <<= 8 * (8 - offset);
    }
    for (int length = 2; length <= 7; length++) {
        uint64_t instruction = code >> 8 * (8 - length);
        bool is_direct = length == 5 && starts_with(instruction, 0xe8, 1);
        bool is_indirect = (instruction & 0x38ff) == 0x10ff; /* ff /2 */
        if (is_direct || is_indirect)
            return true;
    }
    return false;
}

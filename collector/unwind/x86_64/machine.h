/* machine.h: x86-64, for collector/unwind/machine.h. */
#pragma once

#include <stdint.h>
#include <ucontext.h>

#define MACHINE_HAS_LINK_REGISTER 0
#define MACHINE_CODE_ALIGNMENT 1
#define MACHINE_TRUSTS_LIBUNWIND 1
#define MACHINE_POINTER_TAG UINT64_C(0)
/* How far a thread's stack may reach above its descriptor, which is aligned. */
#define MACHINE_ABOVE_DESCRIPTOR (64 << 10)

enum {
    REGISTER_RBX = 3,
    REGISTER_FP = 6,
    REGISTER_SP = 7,
    REGISTER_R12 = 12,
    REGISTER_PC = 16,
    REGISTER_COUNT,
    REGISTER_RETURN = REGISTER_PC,
    REGISTERS_BASIC = 1 << REGISTER_FP | 1 << REGISTER_SP | 1 << REGISTER_PC,
    REGISTERS_PRESERVED = REGISTERS_BASIC | 1 << REGISTER_RBX | 0xf << REGISTER_R12,
    REGISTERS_ALL = (1 << REGISTER_COUNT) - 1,
    REGISTERS_OF_RETURN = 1 << REGISTER_RETURN,
    REGISTERS_LOST_IN_CALL = 0,
};

typedef uint32_t register_set;

struct registers {
    uintptr_t values[REGISTER_COUNT];
    register_set known;
};

static inline void registers_from_signal(struct registers *registers, const ucontext_t *context)
{
    static const uint8_t places[REGISTER_COUNT] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
        REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
    };
    for (int number = 0; number < REGISTER_COUNT; number++)
        registers->values[number] = (uintptr_t)context->uc_mcontext.gregs[places[number]];
    registers->known = REGISTERS_ALL;
}

/* The registers at this point of the calling function, whose frame must outlive the walk. */
[[gnu::always_inline]] static inline void registers_from_here(struct registers *registers)
{
    __asm__ volatile("movq %%rbx, 3*8(%0)\n\t"
                     "movq %%rbp, 6*8(%0)\n\t"
                     "movq %%rsp, 7*8(%0)\n\t"
                     "movq %%r12, 12*8(%0)\n\t"
                     "movq %%r13, 13*8(%0)\n\t"
                     "movq %%r14, 14*8(%0)\n\t"
                     "movq %%r15, 15*8(%0)\n\t"
                     "leaq 0(%%rip), %%rax\n\t"
                     "movq %%rax, 16*8(%0)"
                     :
                     : "D"(registers->values)
                     : "rax", "memory");
    registers->known = REGISTERS_PRESERVED;
}

#define machine_constant_register(number, value) false
#define machine_strip(return_address) (return_address)
#define machine_ignores_instruction(opcode) false

/* Above its kind, a plain rule has how many words below the CFA the caller's frame pointer is
 * saved, and then the CFA's offset. The return address is just below the CFA. */
enum {
    RULE_FP_BITS = 7,
    RULE_CFA_SHIFT = RULE_KIND_BITS + RULE_FP_BITS,
    RULE_FP_UNCHANGED = 1, /* The return address's slot. */
};

/* In bytes, which the three bits of the kind make it without a shift. */
static inline uint32_t rule_fp_distance(uint32_t rule)
{
    static_assert(RULE_KIND_BITS == 3, "a word is 8 bytes");
    return rule & ((1 << RULE_FP_BITS) - 1) << RULE_KIND_BITS;
}

static inline uint32_t rule_cfa_offset(uint32_t rule)
{
    return rule >> RULE_CFA_SHIFT;
}

static inline uintptr_t rule_return_place(uint32_t, uintptr_t cfa)
{
    return cfa - 8;
}

static inline uintptr_t rule_fp_place(uint32_t rule, uintptr_t cfa)
{
    return cfa - rule_fp_distance(rule);
}

static inline bool rule_restores_fp(uint32_t rule)
{
    return rule_fp_distance(rule) != 8 * RULE_FP_UNCHANGED;
}

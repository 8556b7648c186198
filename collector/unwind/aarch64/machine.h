/* machine.h: AArch64, for collector/unwind/machine.h. */
#pragma once

#include <stdint.h>
#include <string.h>
#include <sys/auxv.h>
#include <ucontext.h>

#define MACHINE_HAS_LINK_REGISTER 1
#define MACHINE_CODE_ALIGNMENT 4
/* libunwind 1.6 faults on fibers and at some ticks, and stops at a signed return address. */
#define MACHINE_TRUSTS_LIBUNWIND 0
/* Loads and stores ignore a pointer's top byte, and some allocators keep a tag there. */
#define MACHINE_POINTER_TAG (UINT64_C(0xff) << 56)
/* How far a thread's stack may reach above its descriptor: thread-local data lies there. */
#define MACHINE_ABOVE_DESCRIPTOR (16 << 20)

enum {
    REGISTER_X19 = 19,
    REGISTER_FP = 29,
    REGISTER_RETURN = 30, /* The link register. */
    REGISTER_SP = 31,
    REGISTER_PC = 32,
    REGISTER_COUNT,
};

typedef uint64_t register_set;
#define REGISTERS_BASIC (UINT64_C(1) << REGISTER_FP | UINT64_C(3) << REGISTER_SP)
#define REGISTERS_ALL ((UINT64_C(1) << REGISTER_COUNT) - 1)
/* Where a table may say that the return address is. glibc's assembly uses x15 too. */
#define REGISTERS_OF_RETURN (REGISTERS_ALL & ~(UINT64_C(1) << REGISTER_SP))
#define REGISTERS_LOST_IN_CALL (UINT64_C(1) << REGISTER_RETURN)

struct registers {
    uintptr_t values[REGISTER_COUNT];
    register_set known;
};

static inline void registers_from_signal(struct registers *registers, const ucontext_t *context)
{
    memcpy(registers->values, context->uc_mcontext.regs, sizeof context->uc_mcontext.regs);
    registers->values[REGISTER_SP] = context->uc_mcontext.sp;
    registers->values[REGISTER_PC] = context->uc_mcontext.pc;
    registers->known = REGISTERS_ALL;
}

/* The registers at this point of the calling function, whose frame must outlive the walk. */
[[gnu::always_inline]] static inline void registers_from_here(struct registers *registers)
{
    __asm__ volatile("stp x19, x20, [%0, 19*8]\n\t"
                     "stp x21, x22, [%0, 21*8]\n\t"
                     "stp x23, x24, [%0, 23*8]\n\t"
                     "stp x25, x26, [%0, 25*8]\n\t"
                     "stp x27, x28, [%0, 27*8]\n\t"
                     "stp x29, x30, [%0, 29*8]\n\t"
                     "mov x16, sp\n\t"
                     "adr x17, .\n\t"
                     "stp x16, x17, [%0, 31*8]"
                     :
                     : "r"(registers->values)
                     : "x16", "x17", "memory");
    registers->known = REGISTERS_ALL >> REGISTER_X19 << REGISTER_X19;
}

/* For the registers beyond REGISTER_COUNT that never change. Frames with SVE vectors are measured
 * in VG, the vector length in words. */
static inline bool machine_constant_register(uint64_t number, uintptr_t *value)
{
    enum {
        REGISTER_VG = 46
    };
    if (number != REGISTER_VG || !(getauxval(AT_HWCAP) & HWCAP_SVE))
        return false;
    register uintptr_t length __asm__("x0");
    __asm__ volatile(".inst 0x04e0e3e0 /* cntd x0 */" : "=r"(length));
    *value = length;
    return true;
}

/* A return address without its pointer authentication code. An unsigned one stays as it is, and an
 * older processor skips the instruction, so nobody need track which are signed. */
static inline uintptr_t machine_strip(uintptr_t return_address)
{
    register uintptr_t link __asm__("x30") = return_address;
    __asm__("hint 7 /* xpaclri */" : "+r"(link));
    return link;
}

/* The call frame instructions that only track that: DW_CFA_AARCH64_negate_ra_state and its variant
 * _with_pc. */
static inline bool machine_ignores_instruction(uint8_t opcode)
{
    return opcode == 0x2d || opcode == 0x2c;
}

/* Above its kind, a plain rule has three counts of words: from the saved frame pointer up to the
 * return address, or 0 if it is unchanged; from the base register up to the return address; and
 * from the base register up to the CFA. */
enum {
    RULE_FP_BITS = 3,
    RULE_RETURN_BITS = 10,
    RULE_RETURN_SHIFT = RULE_KIND_BITS + RULE_FP_BITS,
    RULE_CFA_SHIFT = RULE_RETURN_SHIFT + RULE_RETURN_BITS,
};

static inline uint32_t rule_cfa_offset(uint32_t rule)
{
    return 8 * (rule >> RULE_CFA_SHIFT);
}

static inline uintptr_t rule_return_place(uint32_t rule, uintptr_t cfa)
{
    uintptr_t words = rule >> RULE_RETURN_SHIFT & ((1 << RULE_RETURN_BITS) - 1);
    return cfa - rule_cfa_offset(rule) + 8 * words;
}

static inline uintptr_t rule_fp_place(uint32_t rule, uintptr_t cfa)
{
    uintptr_t words = rule >> RULE_KIND_BITS & ((1 << RULE_FP_BITS) - 1);
    return rule_return_place(rule, cfa) - 8 * words;
}

static inline bool rule_restores_fp(uint32_t rule)
{
    return rule >> RULE_KIND_BITS & ((1 << RULE_FP_BITS) - 1);
}

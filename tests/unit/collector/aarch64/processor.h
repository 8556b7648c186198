/* processor.h: the machine code in the walker's tests, for AArch64. */
#pragma once

#include <signal.h>
#include <stdint.h>

/* stp x29, x30, [sp, -32]!; mov x29, sp; blr x0; ldp x29, x30, [sp], 32; ret */
#define GENERATED_CODE \
    "\xfd\x7b\xbe\xa9\xfd\x03\x00\x91\x00\x00\x3f\xd6\xfd\x7b\xc2\xa8\xc0\x03\x5f\xd6"
static constexpr int GENERATED_CALL_END = 12;

#define CALL_ON_FIBER                                            \
    ".cfi_undefined x30\n"                                       \
    "stp x19, x30, [sp, -16]!; mov x19, sp; mov sp, x1; blr x0;" \
    "mov sp, x19; ldp x19, x30, [sp], 16; ret\n"

#define CALL_BACK                             \
    "str x30, [sp, -(frame_size + 8)]!\n"     \
    ".cfi_adjust_cfa_offset frame_size + 8\n" \
    ".cfi_rel_offset x30, 0\n"                \
    "blr x0\n"                                \
    "ldr x30, [sp], frame_size + 8\n"         \
    ".cfi_restore x30\n"                      \
    ".cfi_def_cfa_offset 0\n"                 \
    "ret\n"

static constexpr int GUARD_SIZE = 64 << 10; /* Below a thread's stack, at any page size. */
/* They have no unwind table. */
#define LIBUNWIND_KNOWS_STUBS false

/* From a return address to within its call. */
static inline void back_into_call(ucontext_t *context)
{
    context->uc_mcontext.pc -= 4;
}

/* Only at its first instruction. */
static inline bool is_in_trampoline(uintptr_t pc)
{
    return *(const uint32_t *)pc == 0xd2801168; /* mov x8, SYS_rt_sigreturn */
}

/* stepping.h: single-steps the calling thread, on x86-64. */
#pragma once

#include "tests/unit/collector/walking.h"

/* Bit 8 of the flags makes the processor trap after each instruction. */
#define CHANGE_FLAGS(instruction)                                                \
    __asm__ volatile("pushfq\n\t.cfi_adjust_cfa_offset 8\n\t" instruction "\n\t" \
                     "popfq\n\t.cfi_adjust_cfa_offset -8" ::                     \
                         : "cc", "memory")
#define START_STEPPING() CHANGE_FLAGS("orq $0x100, (%%rsp)")
#define STOP_STEPPING() CHANGE_FLAGS("andq $~0x100, (%%rsp)")

static inline void at_each_step(void (*check)(int, siginfo_t *, void *))
{
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = check, .sa_flags = SA_SIGINFO}, nullptr);
}

/* If the last instruction was a call, the address to which it will return; otherwise 0. */
static inline uintptr_t call_just_made(uintptr_t last_pc, uintptr_t last_sp, uintptr_t pc,
                                       uintptr_t sp)
{
    uintptr_t pushed = *(uintptr_t *)sp;
    return sp == last_sp - 8 && pushed - last_pc - 2 < 14 && pc != pushed ? pushed : 0;
}

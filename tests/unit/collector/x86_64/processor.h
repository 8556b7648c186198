/* processor.h: the machine code in the walker's tests, for x86-64. */
#pragma once

#include <signal.h>
#include <stddef.h>
#include <stdint.h>

/* push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret */
#define GENERATED_CODE "\x55\x48\x89\xe5\xff\xd7\x5d\xc3"
static constexpr int GENERATED_CALL_END = 6;

#define CALL_ON_FIBER      \
    ".cfi_undefined rip\n" \
    "push %rbx; mov %rsp,%rbx; mov %rsi,%rsp; call *%rdi; mov %rbx,%rsp; pop %rbx; ret\n"

#define CALL_BACK                          \
    "sub $frame_size, %rsp\n"              \
    ".cfi_adjust_cfa_offset frame_size\n"  \
    "call *%rdi\n"                         \
    "add $frame_size, %rsp\n"              \
    ".cfi_adjust_cfa_offset -frame_size\n" \
    "ret\n"

static constexpr int GUARD_SIZE = 4096; /* Below a thread's stack. */
#define LIBUNWIND_KNOWS_STUBS true

/* From a return address to within its call. */
static inline void back_into_call(ucontext_t *context)
{
    context->uc_mcontext.gregs[REG_RIP]--;
}

static inline bool is_in_trampoline(uintptr_t pc)
{
    struct sigaction action;
    sigaction(SIGTRAP, nullptr, &action);
    return pc - (uintptr_t)action.sa_restorer < 9;
}

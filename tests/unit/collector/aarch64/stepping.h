/* stepping.h: single-steps the calling thread, on AArch64. A program cannot ask the processor to,
 * so each step plants a breakpoint wherever the next may be. */
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include "tests/unit/collector/walking.h"

#define START_STEPPING() __asm__ volatile("brk 1" ::: "memory")
#define STOP_STEPPING() __asm__ volatile("brk 2" ::: "memory")
#define BREAKPOINT(number) (0xd4200000 | (number) << 5)

static void (*step_check)(int, siginfo_t *, void *);
static struct {
    uint32_t *place, instruction;
} planted[2];

static inline void rewrite(uint32_t *place, uint32_t instruction)
{
    *place = instruction;
    __builtin___clear_cache((char *)place, (char *)(place + 1));
}

static inline void make_writable(const uint32_t *place)
{
    static uintptr_t done[256];
    uintptr_t page = (uintptr_t)place & -(uintptr_t)getpagesize();
    if (!place || done[page / 4096 % 256] == page)
        return;
    CHECK(!mprotect((void *)page, 1, PROT_READ | PROT_WRITE | PROT_EXEC));
    done[page / 4096 % 256] = page;
}

/* Where the instruction may jump to, or NULL. */
static inline uint32_t *jump_of(uint32_t *place, const ucontext_t *context)
{
    uint32_t code = *place;
    if ((code & 0x7c000000) == 0x14000000) /* b, bl */
        return place + cursor_extend_sign(code, 26);
    if (code >> 24 == 0x54 || (code & 0x7e000000) == 0x34000000) /* b.cond, cbz, cbnz */
        return place + cursor_extend_sign(code >> 5, 19);
    if ((code & 0x7e000000) == 0x36000000) /* tbz, tbnz */
        return place + cursor_extend_sign(code >> 5, 14);
    if ((code & 0xfe000000) != 0xd6000000) /* br, blr, ret */
        return nullptr;
    uint32_t number = code >> 5 & 31;
    return (uint32_t *)machine_strip(context->uc_mcontext.regs[number == 31 ? 30 : number]);
}

static inline void plant_after(uint32_t *pc, const ucontext_t *context)
{
    uint32_t *places[2] = {pc + 1, jump_of(pc, context)};
    /* A trap between an exclusive load and its store would make the store fail for ever. */
    if ((*pc & 0x3fe00000) == 0x08400000) {
        for (; (*pc & 0x3fe00000) != 0x08000000; pc++)
            places[1] = places[1] ? places[1] : jump_of(pc, context);
        places[0] = pc + 1;
    } else if (places[1] == places[0] || (*pc & 0xfe000000) == 0xd6000000) {
        places[0] = nullptr;
    }
    /* A handler's own return uses the trampoline too, so stepping ends there. */
    if (places[1] && is_in_trampoline((uintptr_t)places[1]))
        return;
    /* First, because it calls libc, where a breakpoint may be about to go. */
    for (int index = 0; index < 2; index++)
        make_writable(places[index]);
    for (int index = 0; index < 2; index++) {
        if ((planted[index].place = places[index])) {
            planted[index].instruction = *places[index];
            rewrite(places[index], BREAKPOINT(0));
        }
    }
}

static inline void take_step(int number, siginfo_t *info, void *argument)
{
    ucontext_t *context = argument;
    for (int index = 0; index < 2; index++) {
        if (planted[index].place)
            rewrite(planted[index].place, planted[index].instruction);
        planted[index].place = nullptr;
    }
    uint32_t instruction = *(uint32_t *)context->uc_mcontext.pc;
    if (instruction == BREAKPOINT(1) || instruction == BREAKPOINT(2))
        context->uc_mcontext.pc += 4;
    if (instruction == BREAKPOINT(2))
        return;
    step_check(number, info, context);
    plant_after((uint32_t *)context->uc_mcontext.pc, context);
}

static inline void at_each_step(void (*check)(int, siginfo_t *, void *))
{
    step_check = check;
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = take_step, .sa_flags = SA_SIGINFO},
              nullptr);
}

/* If the last instruction was a call, the address to which it will return; otherwise 0. */
static inline uintptr_t call_just_made(uintptr_t last_pc, uintptr_t, uintptr_t, uintptr_t)
{
    uint32_t code = last_pc ? *(const uint32_t *)last_pc : 0;
    return code >> 26 == 0x25 || (code & 0xfefff000) == 0xd63f0000 ? last_pc + 4 : 0;
}

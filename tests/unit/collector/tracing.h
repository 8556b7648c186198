/* tracing.h: single-steps through code and checks the walker at every instruction, against the
 * calls that were seen to happen. */
#pragma once

#include <dlfcn.h>

#include "stepping.h"
#include "tests/unit/unit.h"

struct call {
    uintptr_t sp, return_address;
};

static struct walker walker;

static struct {
    /* The calls made since stepping began, and the frames that were there before. */
    struct call calls[WALK_DEPTH];
    size_t call_count;
    struct reference outer;
    uintptr_t last_pc, last_sp;

    size_t steps, right, cut, wrong, unlike_libunwind;
    uintptr_t first_fault;
} trace;

static void follow_calls(uintptr_t pc, uintptr_t sp)
{
    /* By the return itself: some assembly keeps its stack pointer elsewhere for a while. */
    if (trace.call_count && pc == trace.calls[trace.call_count - 1].return_address &&
        sp == trace.calls[trace.call_count - 1].sp)
        trace.call_count--;
    uintptr_t return_address = call_just_made(trace.last_pc, trace.last_sp, pc, sp);
    if (return_address)
        trace.calls[trace.call_count++] = (struct call){trace.last_sp, return_address};
    trace.last_pc = pc;
    trace.last_sp = sp;
}

static void true_stack(uintptr_t pc, struct reference *truth)
{
    truth->depth = 0;
    truth->frames[truth->depth++] = modules_frame(pc);
    for (size_t index = trace.call_count; index; index--)
        truth->frames[truth->depth++] = modules_frame(trace.calls[index - 1].return_address - 1);
    for (size_t index = 1; index < trace.outer.depth; index++)
        truth->frames[truth->depth++] = trace.outer.frames[index];
}

/* A cut stack is honest if what it has is the inner end of the truth. */
static bool is_inner_part(struct stack stack, struct reference truth)
{
    truth.depth = stack.depth - 1;
    stack.frames++;
    stack.depth--;
    return stack_equals(stack, &truth);
}

static bool compares_with_libunwind;

static void check_step(int, siginfo_t *, void *context)
{
    struct registers registers;
    registers_from_signal(&registers, context);
    uintptr_t pc = registers.values[REGISTER_PC];
    if (!trace.steps++)
        walk_with_libunwind(context, &trace.outer);
    follow_calls(pc, registers.values[REGISTER_SP]);

    struct stack stack = walker_walk(&walker, &registers);
    struct reference truth;
    true_stack(pc, &truth);
    bool is_right = stack_equals(stack, &truth);
    bool is_cut = !is_right && stack.is_cut && is_inner_part(stack, truth);
    *(is_right ? &trace.right : is_cut ? &trace.cut : &trace.wrong) += 1;
    if (!is_right && !trace.first_fault)
        trace.first_fault = pc;
    if (compares_with_libunwind) {
        walk_with_libunwind(context, &truth);
        trace.unlike_libunwind += !stack_equals(stack, &truth);
    }
}

FRAME void step_through(void (*work)(void))
{
    memset(&trace, 0, sizeof trace);
    START_STEPPING();
    __asm__ volatile("nop"); /* The first trap comes after this, and notes the outer frames. */
    work();
    STOP_STEPPING();
}

static void report(void)
{
    Dl_info where = {.dli_fname = "none"};
    dladdr((void *)trace.first_fault, &where);
    print_message("%zu instructions: %zu right, %zu cut, %zu wrong; first fault: %s+%#zx\n",
                  trace.steps, trace.right, trace.cut, trace.wrong, where.dli_fname,
                  trace.first_fault - (uintptr_t)where.dli_fbase);
}

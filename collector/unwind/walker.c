#include "collector/unwind/walker.h"

#include "collector/unwind/code.h"
#include "collector/unwind/memos.h"
#include "collector/unwind/rule.h"
#include "collector/unwind/walk.h"

static_assert((int)REGION_MAX_MODULES <= RULE_SETS, "a module's number must fit a tag");

/* The frames of a walk's steps, root first, without the collector's own. Each step waits for two
 * loads in a row, so listing and hashing its frame meanwhile is nearly free. */
struct tail {
    uint64_t *frames; /* They end where the walker's `tail_frames` do. */
    uint64_t hash;
    uint64_t factor; /* Of the hash of the frames that come before these. */
};

static struct tail empty_tail(struct walker *walker)
{
    return (struct tail){.frames = walker->tail_frames + WALKER_CAPACITY, .factor = 1};
}

static void tail_prepend(struct tail *tail, uint64_t frame)
{
    *--tail->frames = frame;
    tail->hash += tail->factor * stack_hash_step(0, frame);
    tail->factor *= STACK_HASH_FACTOR;
}

[[gnu::noinline]] static struct tail tail_of_steps(struct walker *walker, uint32_t count)
{
    struct tail tail = empty_tail(walker);
    for (const struct walker_step *step = walker->steps; step < walker->steps + count; step++) {
        if (is_shown(step->frame))
            tail_prepend(&tail, step->frame);
    }
    return tail;
}

void walker_init(struct walker *walker, uintptr_t stack_top, uint32_t max_depth)
{
    memory_init(&walker->memory, stack_top);
    walker->max_depth = max_depth < REGION_MAX_DEPTH ? max_depth : REGION_MAX_DEPTH - 1;
    walker->memo_count = walker->poor_walks = 0;
}

static void begin(struct walker *walker)
{
    memory_begin_walk(&walker->memory);
    for (size_t index = 0; walker->has_unloadable_view && index < WALKER_VIEWS; index++) {
        if (!walker->views[index].is_permanent)
            walker->views[index].size = 0;
    }
    walker->has_unloadable_view = false;
}

static uint32_t rule_at(struct walker *walker, const struct module_view *view, uintptr_t address)
{
    uint64_t frame = address + view->frame_delta;
    uint64_t offset = frame_address(frame) + 1;
    uint32_t rule = rule_find(rule_set(offset), rule_tag(frame_module(frame), offset));
    if (__builtin_expect(rule == RULE_UNCACHED, 0))
        rule = rule_learn(&walker->machine, &view->image, address, frame);
    return rule;
}

static uintptr_t return_address(uint32_t rule, uintptr_t cfa)
{
    return machine_strip(memory_word(rule_return_place(rule, cfa)));
}

/* The loader's entry point has no table, but it runs where the kernel started the process. */
static bool is_process_entry(uintptr_t sp)
{
    return modules_initial_stack() - sp + 32 <= 64;
}

/* From registers[0] to registers[1]. */
static enum step_result step_by_guess(struct walker *walker, bool is_exact)
{
    struct registers *caller = &walker->registers[1];
    if (code_guess_caller(&walker->registers[0], is_exact, &walker->memory, caller) != STEP_DONE)
        return STEP_FAILED;
    uintptr_t pc = caller->values[REGISTER_PC];
    const struct image *image = &view_at(walker, pc - 1)->image;
    if (image->header_count && !code_follows_call(&walker->memory, pc) &&
        !code_has_signal_return(image, pc - 1))
        return STEP_FAILED;
    if (!(caller->known & register_bit(REGISTER_SP))) {
        /* With 0, the walk ends at the caller. */
        caller->values[REGISTER_SP] = code_find_sp(&walker->machine, image, caller);
        caller->known |= register_bit(REGISTER_SP);
    }
    return STEP_DONE;
}

/* Steps by the whole row, or by guessing, and leaves the caller's registers in registers[1].
 * `whole` may be NULL if only those in `step` are known. */
[[gnu::noinline]] static enum step_result step_slowly(struct walker *walker,
                                                      const struct image *image,
                                                      struct walker_step *step,
                                                      const struct registers *whole)
{
    struct registers *callee = &walker->registers[0];
    struct registers *caller = &walker->registers[1];
    if (whole) {
        *callee = *whole;
    } else {
        callee->values[REGISTER_PC] = step->address + 1;
        callee->values[REGISTER_SP] = step->sp;
        callee->values[REGISTER_FP] = step->fp;
        callee->known = REGISTERS_BASIC;
    }

    struct eh_frame_function function = {};
    enum step_result result = STEP_FAILED;
    if (rule_kind(step->rule) != RULE_NO_TABLE) {
        if (eh_frame_find(image, step->address, &function) &&
            row_compute(&walker->machine, &function, step->address)) {
            code_mend_row(image, &function, step->address, &walker->machine.row);
            result = step_by_row(&walker->machine.row, callee, &walker->memory, caller);
        }
    } else if (code_is_signal_return(&walker->memory, step->address)) {
        function.is_signal_frame = true;
        result = code_leave_signal(step->sp, &walker->memory, caller);
    } else if (image->header_count && is_process_entry(step->sp)) {
        result = STEP_OUTERMOST;
    } else {
        result = step_by_guess(walker, step->marks.is_exact);
    }
    /* A handler "returns" to the trampoline's first byte, which no call precedes. */
    step->frame += function.is_signal_frame && !step->marks.is_exact;
    step[1] =
        (struct walker_step){.address = caller->values[REGISTER_PC] - !function.is_signal_frame,
                             .sp = caller->values[REGISTER_SP],
                             .fp = caller->values[REGISTER_FP],
                             .marks.is_exact = function.is_signal_frame};
    return result;
}

/* For a step into no module. Compiled code is entered by a call, but an interpreter may push any
 * return address for its own frames. */
[[gnu::noinline]] static bool may_be_generated_code(struct walker *walker,
                                                    const struct walker_step *step)
{
    if (step->address >> FRAME_ADDRESS_BITS || step->marks.is_exact)
        return !(step->address >> FRAME_ADDRESS_BITS);
    if (code_is_signal_return(&walker->memory, step->address))
        return true;
    // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): the first step is exact
    return frame_module(step[-1].frame) == FRAME_NO_MODULE
               ? memory_probe(&walker->memory, step->address, 1)
               : code_follows_call(&walker->memory, step->address + 1);
}

/* Takes steps until one meets a memo, or is not plain: a cached rule, one module and the thread's
 * own stack. `first` has its registers filled in, and so has the step that is returned. An address
 * outside the module has a tag that is in no slot. */
static struct walker_step *step_quickly(const struct walker *walker, struct walker_step *first,
                                        const struct walker_step *end,
                                        const struct module_view *view, size_t *candidates,
                                        struct tail *tail)
{
    const uintptr_t lowest = walker->memory.low + RULE_REACH;
    const uintptr_t top = walker->memory.low + walker->memory.size;
    const uint64_t frame_delta = view->frame_delta;
    const uint64_t first_tag =
        rule_tag(frame_module(view->start + view->frame_delta), -view->image.bias);
    static const struct walker_marks plain_marks[] = {{.is_plain = true},
                                                      {.is_plain = true, .is_permanent = true}};
    const struct walker_marks marks = plain_marks[view->is_permanent];
    const bool first_is_exact = first->marks.is_exact;

    struct walker_step *step = first;
    struct tail longer = *tail;
    uintptr_t pc = step->address + 1, sp = step->sp, fp = step->fp;
    /* No step leads below its register, so only that needs a lower bound. */
    if (sp < lowest || sp > top)
        return first;
    for (uintptr_t stop_sp = candidate_sp(walker, *candidates); step < end;) {
        /* The set is from `pc` alone, since each addition between two loads delays all frames. */
        uint32_t rule = rule_find(rule_set(pc), first_tag + pc);
        uintptr_t cfa = sp + rule_cfa_offset(rule);
        if (__builtin_expect(rule_kind(rule) != RULE_FROM_SP, 0)) {
            cfa = fp + rule_cfa_offset(rule);
            if (rule_kind(rule) != RULE_FROM_FP || cfa == sp || fp < lowest || fp > top)
                break;
        }
        if (cfa > top)
            break;
        step->frame = pc - 1 + frame_delta;
        tail_prepend(&longer, step->frame);
        step->rule = rule;
        memcpy(&step->marks, &marks, sizeof marks);

        uintptr_t saved_fp = memory_word(rule_fp_place(rule, cfa));
        pc = return_address(rule, cfa);
        step++;
        step->address = pc - 1;
        step->sp = sp = cfa;
        step->fp = fp = rule_restores_fp(rule) ? saved_fp : fp;
        if (__builtin_expect(sp >= stop_sp, 0)) {
            if (meets_memo(walker, step, candidates))
                break;
            stop_sp = candidate_sp(walker, *candidates);
        }
    }
    step->marks.is_exact = false;
    first->marks.is_exact = first_is_exact;
    if (is_shown(view->start + frame_delta))
        *tail = longer;
    return step;
}

/* The same step for any stack. */
static enum step_result step_by_rule(struct memory *memory, struct walker_step *step)
{
    uint32_t rule = step->rule;
    uintptr_t cfa = (rule_kind(rule) == RULE_FROM_SP ? step->sp : step->fp) + rule_cfa_offset(rule);
    uintptr_t pc, saved_fp;
    if (cfa == step->sp || !memory_read(memory, rule_return_place(rule, cfa), &pc) ||
        !memory_read(memory, rule_fp_place(rule, cfa), &saved_fp))
        return STEP_FAILED;
    step->marks.is_plain = memory_is_proved(memory, rule_return_place(rule, cfa)) &&
                           memory_is_proved(memory, rule_fp_place(rule, cfa));
    step[1] = (struct walker_step){.address = machine_strip(pc) - 1,
                                   .sp = cfa,
                                   .fp = rule_restores_fp(rule) ? saved_fp : step->fp};
    return STEP_DONE;
}

/* Out of a function that has not saved its link register, which only `whole` can tell. */
static enum step_result step_by_link(struct walker_step *step, const struct registers *whole)
{
    if (!whole || !(whole->known & register_bit(REGISTER_RETURN)))
        return STEP_FAILED;
    step[1] = (struct walker_step){.address = machine_strip(whole->values[REGISTER_RETURN]) - 1,
                                   .sp = step->sp + rule_cfa_offset(step->rule),
                                   .fp = step->fp};
    return STEP_DONE;
}

/* The usual way tracks three registers and uses the memos; with `all_registers`, neither. */
static struct walk walk_frames(struct walker *walker, const struct registers *start,
                               bool all_registers, struct tail *tail)
{
    *tail = empty_tail(walker);
    size_t candidates = all_registers ? 0 : count_intact_memos(walker);
    const uint32_t limit = walker->max_depth + WALKER_OWN_FRAMES;
    struct walker_step *step = walker->steps;
    *step = (struct walker_step){.address = start->values[REGISTER_PC],
                                 .sp = start->values[REGISTER_SP],
                                 .fp = start->values[REGISTER_FP],
                                 .marks.is_exact = true};
    /* The other registers are known only at this step. */
    const struct registers *whole = start;
    const struct walker_step *whole_at = step;

    while (step < walker->steps + limit) {
        uint32_t count = (uint32_t)(step - walker->steps);
        if (joins_memos(walker, step, &candidates)) {
            if (count + candidates <= limit)
                return make_walk(count, (uint32_t)candidates, WALK_COMPLETE);
            candidates = 0;
        }
        const struct module_view *view = view_at(walker, step->address);
        if (!view->image.header_count && !may_be_generated_code(walker, step))
            return make_walk(count, 0, WALK_CUT);
        if (!all_registers) {
            struct walker_step *reached =
                step_quickly(walker, step, walker->steps + limit, view, &candidates, tail);
            if (reached != step) {
                step = reached;
                continue;
            }
        }

        step->frame = step->address + view->frame_delta;
        step->rule = rule_at(walker, view, step->address);
        step->marks.is_permanent = view->is_permanent;
        step->marks.is_plain = false;
        enum step_result result = STEP_OUTERMOST;
        if (rule_kind(step->rule) <= RULE_FROM_FP && !all_registers) {
            result = step_by_rule(&walker->memory, step);
        } else if (MACHINE_HAS_LINK_REGISTER && rule_kind(step->rule) == RULE_IN_LINK &&
                   !all_registers) {
            result = step_by_link(step, whole_at == step ? whole : nullptr);
        } else if (rule_kind(step->rule) != RULE_OUTERMOST) {
            result = step_slowly(walker, &view->image, step, whole_at == step ? whole : nullptr);
            whole = &walker->registers[1];
            whole_at = step + 1;
        }
        if (is_shown(step->frame))
            tail_prepend(tail, step->frame);
        if (result == STEP_NEEDS_REGISTER)
            return make_walk(count + 1, 0, WALK_NEEDS_REGISTERS);
        if (result != STEP_DONE)
            return make_walk(count + 1, 0, result == STEP_OUTERMOST ? WALK_COMPLETE : WALK_CUT);
        step++;
    }
    return make_walk(limit, 0, WALK_CUT);
}

/* Keeps the innermost frames, below a marker. */
[[gnu::noinline]] static struct stack cut(struct walker *walker, uint32_t depth)
{
    uint32_t kept = depth < walker->max_depth ? depth : walker->max_depth;
    memmove(walker->frames + 1, walker->frames + depth - kept, kept * sizeof *walker->frames);
    walker->frames[0] = frame_make(FRAME_MARKER, MARKER_CUT);
    walker->memo_count = 0;

    uint64_t hash = STACK_HASH_SEED;
    for (uint32_t index = 0; index <= kept; index++)
        hash = stack_hash_step(hash, walker->frames[index]);
    return (struct stack){walker->frames, kept + 1, true, hash};
}

/* A table that lies, as some hand-written ones do, leads to a word that is no return address, and
 * the walk then soon fails. Those last frames must not be shown. */
[[gnu::noinline]] static uint32_t count_believable_steps(struct walker *walker, uint32_t count)
{
    while (count && !walker->steps[count - 1].marks.is_exact &&
           !code_follows_call(&walker->memory, walker->steps[count - 1].address + 1))
        count--;
    return count;
}

static struct stack finish(struct walker *walker, struct walk walk, struct tail tail)
{
    bool is_complete = walk.end == WALK_COMPLETE;
    if (is_complete) {
        memorize(walker, walk);
    } else {
        walker->last_step =
            walk.step_count ? walker->steps[walk.step_count - 1] : (struct walker_step){};
        tail = tail_of_steps(walker, count_believable_steps(walker, walk.step_count));
    }
    const struct walker_memo *head = innermost_memo(walker, walk.reused);
    size_t length = (size_t)(empty_tail(walker).frames - tail.frames);
    memcpy(walker->frames + head->depth, tail.frames, length * sizeof *tail.frames);
    uint32_t depth = head->depth + (uint32_t)length;
    if (!is_complete || !depth || depth > walker->max_depth)
        return cut(walker, depth);
    return (struct stack){walker->frames, depth, false, head->hash * tail.factor + tail.hash};
}

[[gnu::noinline]] static struct stack walk_with_all_registers(struct walker *walker,
                                                              const struct registers *start)
{
    struct tail tail;
    struct walk walk = walk_frames(walker, start, true, &tail);
    return finish(walker, walk, tail);
}

/* Flattened but for its rare paths, or a short walk would spend as much on calls as on frames. */
[[gnu::flatten]] struct stack walker_walk(struct walker *walker, const struct registers *registers)
{
    begin(walker);
    struct tail tail;
    struct walk walk = walk_frames(walker, registers, false, &tail);
    if (__builtin_expect(walk.end == WALK_NEEDS_REGISTERS, 0))
        return walk_with_all_registers(walker, registers);
    return finish(walker, walk, tail);
}

struct stack walker_adopt(struct walker *walker, void *const *addresses, size_t count)
{
    begin(walker);
    struct walk walk = {.end = WALK_CUT};
    bool is_exact = true;
    while (walk.step_count < count && walk.step_count < walker->max_depth + WALKER_OWN_FRAMES) {
        uintptr_t address = machine_strip((uintptr_t)addresses[walk.step_count]) - !is_exact;
        if (address >> FRAME_ADDRESS_BITS)
            break;
        const struct module_view *view = view_at(walker, address);
        enum rule_kind kind = rule_kind(rule_at(walker, view, address));
        struct eh_frame_function function;
        bool is_signal_frame = kind == RULE_NO_TABLE
                                   ? code_is_signal_return(&walker->memory, address)
                                   : kind == RULE_GENERAL &&
                                         eh_frame_find(&view->image, address, &function) &&
                                         function.is_signal_frame;
        walker->steps[walk.step_count++] = (struct walker_step){
            .frame = address + view->frame_delta + (is_signal_frame && !is_exact),
            .address = address,
            .marks.is_exact = is_exact};
        is_exact = is_signal_frame;
        walk.end = kind == RULE_OUTERMOST ? WALK_COMPLETE : WALK_CUT;
    }
    return finish(walker, walk, tail_of_steps(walker, walk.step_count));
}

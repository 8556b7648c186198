/* memos.h: remembers the outer frames of the last stack, and tells when a walk has reached them.
 *
 * Private to walker.c, and a header so that a walk makes no calls. */
#pragma once

#include "collector/unwind/rule.h"
#include "collector/unwind/walk.h"

enum {
    FIRST_MEMOS = 2,
    FRAMES_WORTH_REUSING = 12,
    TRIAL_WALKS = 16,
    WALKS_PER_TRIAL = 256,
};

/* How many memos, from the root, still lead to the root through the same words of memory. These
 * loads do not depend on one another, which is why this is several times faster than walking. */
static inline uint32_t count_intact_memos(struct walker *walker)
{
    struct walker_memo *memos = walker->memos;
    if (!walker->memo_count)
        return 0;
    const struct walker_link *link = &walker->links[1];
#pragma GCC unroll 8
    while (machine_strip(memory_word(link->place)) == link->return_address)
        link++;
    /* No callee vouches for the last memo, so the walk itself has to tell. */
    uint32_t count = (uint32_t)(link - walker->links);
    count -= count != walker->memo_count;

    for (uint32_t index = walker->first_by_fp; index < count; index++) {
        // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): the root never goes by its fp
        const struct walker_memo *caller = &memos[index - 1];
        uint32_t rule = memos[index].step.rule;
        bool restores_fp = rule_restores_fp(rule);
        if (caller->needs_fp && restores_fp &&
            memory_word(rule_fp_place(rule, caller->step.sp)) != caller->step.fp)
            return index;
        memos[index].needs_fp =
            rule_kind(rule) == RULE_FROM_FP || (caller->needs_fp && !restores_fp);
    }
    return count;
}

static inline bool modules_are_unchanged(struct walker *walker, size_t memo_count)
{
    for (uint32_t index = walker->first_unloadable; index < memo_count; index++) {
        const struct walker_step *step = &walker->memos[index].step;
        if (!step->marks.is_permanent &&
            step->address + view_at(walker, step->address)->frame_delta != step->frame)
            return false;
    }
    return true;
}

/* The stack pointer at which a walk must next look at the memos. */
static inline uintptr_t candidate_sp(const struct walker *walker, size_t candidates)
{
    return candidates ? walker->memos[candidates - 1].step.sp : UINTPTR_MAX;
}

/* Drops the memos that lie inside `step`, and says whether the next one has its place and code. */
static inline bool meets_memo(const struct walker *walker, const struct walker_step *step,
                              size_t *candidates)
{
    for (; *candidates && candidate_sp(walker, *candidates) <= step->sp; --*candidates) {
        const struct walker_step *known = &walker->memos[*candidates - 1].step;
        if (known->sp == step->sp && known->address == step->address)
            return true;
    }
    return false;
}

/* The same, but says whether that memo's callers are those of `step` too. */
static inline bool joins_memos(struct walker *walker, const struct walker_step *step,
                               size_t *candidates)
{
    for (; meets_memo(walker, step, candidates); --*candidates) {
        const struct walker_memo *memo = &walker->memos[*candidates - 1];
        if (memo->needs_fp && memo->step.fp != step->fp)
            continue;
        if (modules_are_unchanged(walker, *candidates))
            return true;
        *candidates = 1;
    }
    return false;
}

static inline const struct walker_memo *innermost_memo(const struct walker *walker, uint32_t count)
{
    static const struct walker_memo none = {.hash = STACK_HASH_SEED};
    return count ? &walker->memos[count - 1] : &none;
}

/* Memos pay only if they are reused, so a walk adds about half as many as it reused. While walks
 * keep reusing just a few frames, none are added but in a trial now and then: memos that come and
 * go cost more in mispredicted branches than those frames do. */
static inline uint32_t memos_worth_keeping(struct walker *walker, struct walk walk)
{
    bool is_poor = walk.reused < FRAMES_WORTH_REUSING && walk.reused < walk.step_count;
    walker->poor_walks = is_poor ? walker->poor_walks + 1 : 0;
    bool adds = walker->poor_walks % WALKS_PER_TRIAL < TRIAL_WALKS;
    return walk.reused + (adds ? walk.reused / 2 + FIRST_MEMOS : 0);
}

/* Appends the steps, outermost first, to the memos that the walk reused, as far as they are plain.
 */
static inline void memorize(struct walker *walker, struct walk walk)
{
    size_t count = walk.reused;
    const struct walker_memo *caller = innermost_memo(walker, walk.reused);
    if (walker->first_by_fp >= count)
        walker->first_by_fp = UINT32_MAX;
    if (walker->first_unloadable >= count)
        walker->first_unloadable = UINT32_MAX;

    const struct walker_step *step = walker->steps + walk.step_count;
    const size_t most = memos_worth_keeping(walker, walk);
    for (; step-- > walker->steps && count < most && (step->marks.is_plain || !count); count++) {
        struct walker_memo *memo = &walker->memos[count];
        memo->hash =
            is_shown(step->frame) ? stack_hash_step(caller->hash, step->frame) : caller->hash;
        memo->depth = caller->depth + is_shown(step->frame);
        memo->needs_fp = false;
        memcpy(&memo->step, step, sizeof *step);
        if (__builtin_expect(rule_kind(step->rule) == RULE_FROM_FP && count < walker->first_by_fp,
                             0))
            walker->first_by_fp = (uint32_t)count;
        if (__builtin_expect(!step->marks.is_permanent && count < walker->first_unloadable, 0))
            walker->first_unloadable = (uint32_t)count;
        walker->links[count].place = rule_return_place(step->rule, caller->step.sp);
        walker->links[count].return_address = caller->step.address + 1;
        caller = memo;
    }
    walker->memo_count = (uint32_t)count;
    walker->links[count] = (struct walker_link){.place = (uintptr_t)&walker->links[count].place};
}

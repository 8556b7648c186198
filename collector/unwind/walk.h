/* walk.h: what the steps of a walk and its memos both need. Private to walker.c. */
#pragma once

#include "collector/unwind/walker.h"

#define STACK_HASH_SEED UINT64_C(0x243f6a8885a308d3)

enum walk_end {
    WALK_COMPLETE,
    WALK_CUT,
    WALK_NEEDS_REGISTERS,
};

/* One word, so that it is passed in a register. */
struct walk {
    uint16_t step_count;
    uint16_t reused; /* How many memos, from the root, continue the steps. */
    enum walk_end end;
};

static inline struct walk make_walk(uint32_t step_count, uint32_t reused, enum walk_end end)
{
    static_assert(WALKER_CAPACITY <= UINT16_MAX, "a count must fit");
    return (struct walk){(uint16_t)step_count, (uint16_t)reused, end};
}

static inline bool is_shown(uint64_t frame)
{
    return __builtin_expect(frame_module(frame) != modules_own_number, 1);
}

static inline const struct module_view *view_at(struct walker *walker, uintptr_t address)
{
    for (size_t index = 0; index < WALKER_VIEWS; index++) {
        if (address - walker->views[index].start < walker->views[index].size)
            return &walker->views[index];
    }
    struct module_view *view = &walker->views[walker->next_view++ % WALKER_VIEWS];
    modules_find(address, view);
    walker->has_unloadable_view |= !view->is_permanent;
    return view;
}

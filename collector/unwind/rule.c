#include "collector/unwind/rule.h"

#include "collector/sparse.h"
#include "collector/unwind/code.h"

SPARSE _Atomic uint64_t rule_cache[RULE_WAYS][RULE_SETS];

static uint32_t compact(const struct row *row)
{
    if (row->registers[REGISTER_PC].kind == PLACE_UNDEFINED)
        return RULE_OUTERMOST;
    bool may_fit = row->cfa.kind == PLACE_IN_REGISTER &&
                   (row->cfa.number == REGISTER_SP || row->cfa.number == REGISTER_FP) &&
                   row->registers[REGISTER_SP].kind == PLACE_SAME;
    return may_fit ? rule_pack(row) : RULE_GENERAL;
}

static void remember(uint64_t frame, uint32_t rule)
{
    size_t set = rule_set(frame_address(frame) + 1);
    uint64_t tag = rule_tag(frame_module(frame), frame_address(frame) + 1);
    if (frame_module(frame) == FRAME_NO_MODULE || tag >> 32)
        return;
    uint64_t older = atomic_load_explicit(rule_slot(0, set, tag), memory_order_relaxed);
    if (older)
        atomic_store_explicit(rule_slot(1, set, tag), older, memory_order_relaxed);
    atomic_store_explicit(rule_slot(0, set, tag), tag << 32 | rule, memory_order_relaxed);
}

uint32_t rule_learn(struct row_machine *machine, const struct image *image, uintptr_t address,
                    uint64_t frame)
{
    struct eh_frame_function function;
    uint32_t rule = RULE_NO_TABLE;
    if (!code_has_signal_return(image, address) && eh_frame_find(image, address, &function)) {
        bool is_plain = !function.is_signal_frame && row_compute(machine, &function, address);
        if (is_plain)
            code_mend_row(image, &function, address, &machine->row);
        rule = is_plain ? compact(&machine->row) : RULE_GENERAL;
    }
    remember(frame, rule);
    return rule;
}

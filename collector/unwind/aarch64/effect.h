/* effect.h: what an A64 instruction does to the stack pointer, the frame pointer and the link
 * register. Context: signal-safe. */
#pragma once

#include <stdint.h>

struct effect {
    /* It goes on to the next instruction, and changes those three only as told below. */
    bool is_understood;
    bool sets_fp; /* To the stack pointer plus `offset`. */
    bool is_load;
    int8_t moved[2]; /* The registers in the two words at the old stack pointer plus `offset`. */
    int32_t offset;
    int32_t sp_change;
};

enum {
    EFFECT_NO_REGISTER = -1
};

struct effect effect_of(uint32_t instruction);

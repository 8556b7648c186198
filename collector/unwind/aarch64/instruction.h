/* instruction.h: reads and recognises the A64 instructions that matter to a walk.
 * Context: signal-safe. */
#pragma once

#include "collector/unwind/image.h"
#include "collector/unwind/machine.h"
#include "collector/unwind/memory.h"

/* Where instructions come from: any memory or, without that, a module. */
struct text {
    const struct image *image;
    struct memory *memory;
};

/* Gives 0, which is no instruction, for an address that cannot be read. */
static inline uint32_t instruction_at(struct text text, uintptr_t address)
{
    if (address % 4)
        return 0;
    if (!text.memory) {
        struct cursor code = image_cursor(text.image, address);
        return code.failed ? 0 : (uint32_t)cursor_unsigned(&code, 4);
    }
    uintptr_t pair;
    return memory_read(text.memory, address - address % 8, &pair)
               ? (uint32_t)(pair >> address % 8 * 8)
               : 0;
}

static inline int64_t instruction_signed(uint32_t instruction, int lowest_bit, size_t bits)
{
    return cursor_extend_sign(instruction >> lowest_bit, bits);
}

static inline bool instruction_is_bl(uint32_t instruction)
{
    return instruction >> 26 == 0x25;
}

static inline bool instruction_is_b(uint32_t instruction)
{
    return instruction >> 26 == 0x05;
}

/* Of b or bl. */
static inline uintptr_t instruction_target(uint32_t instruction, uintptr_t address)
{
    return address + (uintptr_t)instruction_signed(instruction, 0, 26) * 4;
}

/* These two include the forms that authenticate. */
static inline bool instruction_is_blr(uint32_t instruction)
{
    return (instruction & 0xfefff000) == 0xd63f0000;
}

static inline bool instruction_is_br(uint32_t instruction)
{
    return (instruction & 0xfefff000) == 0xd61f0000;
}

/* nop, bti, and the signing and authenticating of the link register. */
static inline bool instruction_is_hint(uint32_t instruction)
{
    return (instruction & 0xfffff01f) == 0xd503201f;
}

/* Branches, traps and system instructions. */
static inline bool instruction_may_jump(uint32_t instruction)
{
    return (instruction & 0x1c000000) == 0x14000000 && !instruction_is_hint(instruction);
}

static inline bool instruction_is_adrp_x16(uint32_t instruction)
{
    return (instruction & 0x9f00001f) == 0x90000010;
}

/* ldr x17, [x16, offset] */
static inline bool instruction_loads_plt_slot(uint32_t instruction)
{
    return (instruction & 0xffc003ff) == 0xf9400211;
}

/* The word that an adrp at `address` and a later ldr address together. */
static inline uintptr_t instruction_slot(uint32_t adrp, uintptr_t address, uint32_t ldr)
{
    uintptr_t pages = (uintptr_t)instruction_signed(adrp, 5, 19) << 2 | (adrp >> 29 & 3);
    return (((address >> 12) + pages) << 12) + (uintptr_t)(ldr >> 10 & 0xfff) * 8;
}

/* The function that a bl at `address` reaches, through a PLT stub if need be, or 0. */
static inline uintptr_t instruction_callee(struct memory *memory, uintptr_t address)
{
    struct text text = {.memory = memory};
    uint32_t call = instruction_at(text, address);
    if (!instruction_is_bl(call))
        return 0;
    uintptr_t target = instruction_target(call, address);
    uintptr_t stub = instruction_is_hint(instruction_at(text, target)) ? target + 4 : target;
    uint32_t page = instruction_at(text, stub);
    uint32_t load = instruction_at(text, stub + 4);
    if (!instruction_is_adrp_x16(page) || !instruction_loads_plt_slot(load))
        return target;
    return memory_read(memory, instruction_slot(page, stub, load), &target) ? target : 0;
}

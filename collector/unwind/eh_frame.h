/* eh_frame.h: finds the record that describes a function's frames. Context: signal-safe. */
#pragma once

#include "collector/unwind/image.h"

/* A frame description entry, with what it needs from its common information entry. */
struct eh_frame_function {
    uintptr_t start, size;
    struct cursor common_program, program;
    uint64_t code_factor, data_factor;
    uint8_t pointer_encoding, return_register;
    bool is_signal_frame;
};

/* Returns false if the image has no sound record that covers `address`. */
bool eh_frame_find(const struct image *image, uintptr_t address, struct eh_frame_function *out);

/* Reads a pointer in one of the DW_EH_PE encodings that need no base but their own place. */
uintptr_t eh_frame_pointer(struct cursor *cursor, uint8_t encoding);

/* From the start of .eh_frame to the end of its segment; empty if there is none. */
struct cursor eh_frame_tables(const struct image *image);

/* stacks.h: samples as stacks of function names, which is how tables and graphs show them.
 *
 * Inlined functions are frames of their own; addresses, lines and labels are gone. Profiles that
 * are read into one table share its numbers, so they can be compared. A zeroed struct is empty. */
#pragma once

#include <limits.h>

#include "base/intern.h"
#include "config/text.h"
#include "pprof/view.h"
#include "viewer/expansion.h"
#include "viewer/patterns.h"

static constexpr size_t STACKS_ADDRESS_NAME_SIZE = NAME_MAX + sizeof "+0x0123456789abcdef";

struct stacks {
    struct intern names; /* Valid UTF-8, which can hold control characters. */
    struct intern paths; /* Arrays of numbers in `names`: the leaf first, and never empty. */
};

/* A value for each stack, by its number. A zeroed struct is empty. */
struct stack_values {
    int64_t *items;
    size_t count, capacity;
};

/* Gets each sample with the number of its stack. A result other than 0 ends the reading. */
typedef int stacks_visitor(void *context, uint32_t stack, struct profile_sample sample);

/* Frames that `hide` matches are left out, and a stack without frames gets a marker. Returns 0,
 * -ENOMEM or the visitor's result. */
int stacks_visit(struct stacks *stacks, const struct profile *profile, struct patterns *hide,
                 stacks_visitor *visit, void *context);

/* Adds one sample type of each sample to `values`, whose `items` the caller frees.
 * Returns 0, -ENOMEM or -EOVERFLOW. */
int stacks_read(struct stacks *stacks, const struct profile *profile, size_t sample_type,
                struct patterns *hide, struct stack_values *values);

void stacks_clear(struct stacks *stacks);

static inline const uint32_t *stacks_path(const struct stacks *stacks, size_t stack, size_t *depth)
{
    const uint32_t *names = intern_key(&stacks->paths, (uint32_t)stack, depth);
    *depth /= sizeof *names;
    return names;
}

static inline const char *stacks_name(const struct stacks *stacks, size_t name)
{
    return intern_key(&stacks->names, (uint32_t)name, nullptr);
}

/* The one frame of a sample that has no other to show. */
static inline const char *stacks_marker(struct profile_sample sample)
{
    return sample.depth ? "[hidden]" : "[no stack]";
}

/* The name of a location's frame; the innermost is 0. A frame without a name is called
 * "FILE+0xOFFSET", in `buffer`. */
const char *stacks_frame_name(const struct profile *profile, uint32_t location_id, size_t index,
                              struct text *buffer);

/* The name, without its folder, of the program or library that a location is in, or "". */
const char *stacks_module(const struct profile *profile, uint32_t location_id);

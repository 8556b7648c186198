#include "viewer/folded.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "viewer/printable.h"
#include "viewer/stacks.h"

/* Each name as it is written: name N is text[starts[N], starts[N + 1]). */
struct spellings {
    char *text;
    size_t *starts;
};

static int spell_names(const struct stacks *stacks, struct spellings *out)
{
    size_t size = 0;
    out->starts = calloc(stacks->names.count + 1, sizeof *out->starts);
    FILE *stream = out->starts ? open_memstream(&out->text, &size) : nullptr;
    if (!stream)
        return -ENOMEM;
    for (size_t name = 0; name < stacks->names.count; name++) {
        printable_put(stacks_name(stacks, name), stream);
        out->starts[name + 1] = (size_t)ftell(stream);
    }
    bool has_failed = ferror(stream);
    if (fclose(stream) || has_failed)
        return -ENOMEM;
    for (char *separator = out->text; (separator = strchr(separator, ';'));)
        *separator = ':';
    return 0;
}

int folded_write(const struct profile *profile, size_t sample_type, struct patterns *hide,
                 FILE *stream)
{
    struct stacks stacks = {};
    struct stack_values values = {};
    struct spellings spellings = {};
    int err = stacks_read(&stacks, profile, sample_type, hide, &values);
    if (!err)
        err = spell_names(&stacks, &spellings);
    for (size_t stack = 0; !err && stack < values.count && !ferror(stream); stack++) {
        if (!values.items[stack])
            continue;
        size_t depth;
        const uint32_t *names = stacks_path(&stacks, stack, &depth);
        while (depth--) {
            const size_t *start = &spellings.starts[names[depth]];
            (void)fwrite_unlocked(spellings.text + start[0], 1, start[1] - start[0], stream);
            (void)fputc_unlocked(depth ? ';' : ' ', stream);
        }
        (void)fprintf(stream, "%" PRId64 "\n", values.items[stack]);
    }
    free(spellings.text);
    free(spellings.starts);
    free(values.items);
    stacks_clear(&stacks);
    return err;
}

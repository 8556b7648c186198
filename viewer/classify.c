#include "viewer/classify.h"

#include <fnmatch.h>
#include <string.h>

#include "pprof/view.h"

static const struct profile_kind_info *info_of(int kind)
{
    return profile_kind_info((enum profile_kind)kind);
}

size_t classify_find_type(const struct profile *profile, const char *type)
{
    for (size_t index = 0; index < profile_sample_type_count(profile); index++) {
        if (!strcmp(profile_sample_type(profile, index).type, type))
            return index;
    }
    return CLASSIFY_NOWHERE;
}

static size_t find_usual_type(const struct profile *profile, int kind)
{
    return classify_find_type(profile, info_of(kind)->sample_types[1].type);
}

/* `shown` is the name of the type to show, or NULL for any. */
static bool fits(const struct profile *profile, int kind, const char *shown)
{
    const struct profile_value_type *types = info_of(kind)->sample_types;
    return find_usual_type(profile, kind) != CLASSIFY_NOWHERE &&
           (!shown || !strcmp(shown, types[0].type) || !strcmp(shown, types[1].type));
}

static int marked_kind(const struct profile *profile)
{
    size_t cursor = 0;
    for (const char *name; (name = profile_next_comment(profile, INPUTS_KIND_MARK, &cursor));) {
        for (int kind = 0; kind < PROFILE_KIND_COUNT; kind++) {
            if (!strcmp(name, info_of(kind)->name))
                return kind;
        }
    }
    return KIND_ANY;
}

/* The snapshot kinds share their sample types, so a file with another name is of the wanted one. */
static int kind_of_contents(const struct profile *profile, const struct selection *selection)
{
    if (selection->kind != KIND_ANY && fits(profile, selection->kind, selection->sample_type))
        return selection->kind;
    const char *shown = selection->sample_type;
    if (!shown)
        shown = profile_sample_type(profile, profile_default_sample_type(profile)).type;
    int kind = 0;
    while (kind < PROFILE_KIND_COUNT && !fits(profile, kind, shown))
        kind++;
    return kind;
}

bool classify(struct input *input, int named_kind, const struct selection *selection)
{
    const struct profile *profile = input->profile;
    int kind = named_kind == KIND_ANY ? marked_kind(profile) : named_kind;
    if (kind == KIND_ANY || !fits(profile, kind, nullptr))
        kind = kind_of_contents(profile, selection);
    input->kind = kind;
    if (selection->sample_type)
        input->sample_type = classify_find_type(profile, selection->sample_type);
    else if (kind == KIND_FOREIGN)
        input->sample_type = profile_default_sample_type(profile);
    else
        input->sample_type = find_usual_type(profile, kind);
    return input->sample_type != CLASSIFY_NOWHERE &&
           (selection->kind == KIND_ANY || selection->kind == kind);
}

void classify_name(struct input *input)
{
    if (input->kind == KIND_FOREIGN) {
        input->kind_name = profile_sample_type(input->profile, input->sample_type).type;
        input->is_snapshot =
            !fnmatch("@(goroutine*|threadcreate|inuse_*)", input->kind_name, FNM_EXTMATCH);
    } else {
        input->kind_name = info_of(input->kind)->name;
        input->is_snapshot = info_of(input->kind)->is_snapshot;
    }
}

bool classify_is_at_exit(const struct profile *profile)
{
    return profile_next_comment(profile, "max_resident_bytes=", &(size_t){});
}

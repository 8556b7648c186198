#include "viewer/idle.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "viewer/load.h"

struct idle_entry {
    uint32_t instance, path;
    int kind;
    uint64_t serial;
    size_t number;
};

int idle_note(struct idle *idle, const char *path, const struct file_name *name, size_t number)
{
    if (name->kind == KIND_ANY)
        return 0;
    struct idle_entry entry = {.kind = name->kind, .serial = name->serial, .number = number};
    if (ARRAY_RESERVE(idle->entries, idle->capacity, idle->count + 1) ||
        intern_add(&idle->instances, name->instance, strlen(name->instance), &entry.instance) < 0 ||
        intern_add(&idle->paths, path, strlen(path), &entry.path) < 0)
        return -ENOMEM;
    idle->entries[idle->count++] = entry;
    return 0;
}

/* In the order of writing. Of two copies, the one that is read first counts. */
static int compare_entries(const void *left_entry, const void *right_entry)
{
    const struct idle_entry *left = left_entry, *right = right_entry;
    if (left->instance != right->instance)
        return left->instance < right->instance ? -1 : 1;
    if (left->serial != right->serial)
        return left->serial < right->serial ? -1 : 1;
    return (left->number > right->number) - (left->number < right->number);
}

/* The file that tells of the lull after `last`, or NULL. */
static const struct idle_entry *find_teller(const struct idle_entry *last,
                                            const struct idle_entry *end)
{
    const struct idle_entry *heap = nullptr;
    for (const struct idle_entry *entry = last; entry < end; entry++) {
        if (entry->kind == last->kind && entry->serial > last->serial)
            return entry;
        if (entry->kind == PROFILE_HEAP)
            heap = entry;
    }
    return heap;
}

static void find_after_flow(const struct idle *idle, const struct idle_entry *first,
                            const struct idle_entry *end, int kind, struct lull *after)
{
    const struct idle_entry *last = nullptr;
    for (const struct idle_entry *entry = first; entry < end; entry++) {
        if (entry->kind == kind && entry->number != IDLE_UNREAD &&
            (!last || entry->serial > last->serial))
            last = entry;
    }
    const struct idle_entry *teller = last ? find_teller(last, end) : nullptr;
    struct profile *profile;
    if (!teller || load_profile(intern_key(&idle->paths, teller->path, nullptr), &profile,
                                &(const char *){nullptr}))
        return;
    after[last->number] = lull_before(profile, (enum profile_kind)kind);
    profile_destroy(profile);
}

void idle_find_after(struct idle *idle, struct lull *after)
{
    if (!idle->count)
        return;
    qsort(idle->entries, idle->count, sizeof *idle->entries, compare_entries);
    const struct idle_entry *all_end = idle->entries + idle->count;
    for (const struct idle_entry *first = idle->entries, *end = first; first < all_end;
         first = end) {
        while (end < all_end && end->instance == first->instance)
            end++;
        for (enum profile_kind kind = 0; kind < PROFILE_KIND_COUNT; kind++) {
            if (!profile_kind_info(kind)->is_snapshot)
                find_after_flow(idle, first, end, (int)kind, after);
        }
    }
}

int idle_note_result(struct idle *idle, const struct profile *result, enum profile_kind kind)
{
    struct lull lull;
    for (size_t cursor = 0; lull_next(result, kind, &cursor, &lull);) {
        if (ARRAY_RESERVE(idle->held_ns, idle->held_capacity, idle->held.count + 1))
            return -ENOMEM;
        uint32_t index;
        int64_t key[] = {kind, lull.from_ns};
        int added = intern_add(&idle->held, key, sizeof key, &index);
        if (added < 0)
            return added;
        if (added || lull.recorded_ns > idle->held_ns[index])
            idle->held_ns[index] = lull.recorded_ns;
    }
    return 0;
}

struct lull idle_select(struct lull lull, const struct selection *selection)
{
    int64_t from_ns = lull.from_ns > selection->since_ns ? lull.from_ns : selection->since_ns;
    int64_t to_ns = lull.to_ns < selection->until_ns ? lull.to_ns : selection->until_ns;
    if (to_ns <= from_ns)
        return (struct lull){};
    long double share = (long double)(to_ns - from_ns) / (long double)(lull.to_ns - lull.from_ns);
    return (struct lull){from_ns, to_ns, llroundl(share * (long double)lull.recorded_ns)};
}

int64_t idle_new_ns(const struct idle *idle, struct lull lull, enum profile_kind kind)
{
    uint32_t index;
    int64_t key[] = {kind, lull.from_ns};
    int64_t held_ns = intern_find(&idle->held, key, sizeof key, &index) ? idle->held_ns[index] : 0;
    return lull.recorded_ns > held_ns ? lull.recorded_ns - held_ns : 0;
}

void idle_clear(struct idle *idle)
{
    free(idle->held_ns);
    intern_clear(&idle->held);
    free(idle->entries);
    intern_clear(&idle->instances);
    intern_clear(&idle->paths);
}

#include "viewer/flame/graph.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "viewer/flame/labels.h"
#include "viewer/flame/pack.h"
#include "viewer/flame/sites.h"

enum side {
    SIDE_CURRENT,
    SIDE_BASE,
    SIDE_COUNT,
};

struct row {
    uint32_t stack, label_set, side;
};

struct graph {
    const struct profile *profiles[SIDE_COUNT]; /* The base may be NULL. */
    size_t (*types)[SIDE_COUNT];                /* Where each profile has each sample type. */
    size_t type_count, default_type;
    struct sites sites;
    struct labels labels;
    uint32_t *label_tickets[SIDE_COUNT];
    struct intern stacks; /* Arrays of sites, the root first. */
    size_t frame_count;
    struct intern rows;
    __int128 *values; /* type_count for each row. */
    size_t value_capacity;
};

/* Go's heap profiles hold a flow beside a snapshot, and what was combined as one is wrong as the
 * other. So a known kind shows only its own types. */
static bool belongs_to_kind(const struct total *total, const char *type)
{
    if (total->kind == KIND_FOREIGN)
        return true;
    const struct profile_kind_info *info = profile_kind_info((enum profile_kind)total->kind);
    return !strcmp(type, info->sample_types[0].type) || !strcmp(type, info->sample_types[1].type);
}

static int choose_types(struct graph *graph, const struct total *total, const struct total *base)
{
    size_t count = profile_sample_type_count(total->profile);
    if (!(graph->types = calloc(count, sizeof *graph->types)))
        return -ENOMEM;
    for (size_t index = 0; index < count; index++) {
        struct profile_value_type type = profile_sample_type(total->profile, index);
        size_t *places = graph->types[graph->type_count];
        places[SIDE_CURRENT] = index;
        if (index == total->sample_type) {
            places[SIDE_BASE] = base ? base->sample_type : 0;
            graph->default_type = graph->type_count++;
        } else if (belongs_to_kind(total, type.type) &&
                   (!base || profile_find_sample_type(base->profile, type, &places[SIDE_BASE]))) {
            graph->type_count++;
        }
    }
    return 0;
}

static int add_stack(struct graph *graph, struct profile_sample sample, uint32_t *stack)
{
    const uint32_t *sites;
    size_t depth;
    int err = sites_of_sample(&graph->sites, sample, &sites, &depth);
    int added = err ? err : intern_add(&graph->stacks, sites, depth * sizeof *sites, stack);
    if (added <= 0)
        return added;
    graph->frame_count += depth;
    return graph->frame_count > GRAPH_MAX_FRAMES ? -EFBIG : 0;
}

static int add_values(struct graph *graph, struct row row, const int64_t *values)
{
    uint32_t index;
    int added = intern_add(&graph->rows, &row, sizeof row, &index);
    if (added < 0 ||
        ARRAY_RESERVE(graph->values, graph->value_capacity, graph->rows.count * graph->type_count))
        return -ENOMEM;
    __int128 *sums = graph->values + index * graph->type_count;
    for (size_t type = 0; type < graph->type_count; type++)
        sums[type] = (added ? 0 : sums[type]) + values[graph->types[type][row.side]];
    return 0;
}

static int add_side(struct graph *graph, enum side side, struct patterns *hide)
{
    const struct profile *profile = graph->profiles[side];
    int err = sites_read(&graph->sites, profile, hide);
    for (size_t index = 0; !err && index < profile_sample_count(profile); index++) {
        struct profile_sample sample = profile_sample(profile, index);
        struct row row = {.side = side};
        err = add_stack(graph, sample, &row.stack);
        if (!err)
            err = labels_add(&graph->labels, graph->label_tickets[side][sample.label_set],
                             &row.label_set);
        if (!err)
            err = add_values(graph, row, sample.values);
    }
    return err;
}

static void write_types(FILE *stream, const struct graph *graph)
{
    pack_count(stream, graph->type_count);
    for (size_t index = 0; index < graph->type_count; index++) {
        struct profile_value_type type =
            profile_sample_type(graph->profiles[SIDE_CURRENT], graph->types[index][SIDE_CURRENT]);
        pack_text(stream, type.type);
        pack_text(stream, type.unit);
    }
    pack_count(stream, graph->default_type);
}

/* A row with its stack at hand, for sorting. */
struct entry {
    const uint32_t *sites;
    size_t depth;
    struct row row;
    const __int128 *values;
};

static size_t shared_depth(const struct entry *left, const struct entry *right)
{
    size_t depth = 0;
    while (depth < left->depth && depth < right->depth && left->sites[depth] == right->sites[depth])
        depth++;
    return depth;
}

static int compare_entries(const void *left_entry, const void *right_entry)
{
    const struct entry *left = left_entry, *right = right_entry;
    if (left->row.stack == right->row.stack)
        return memcmp(&left->row, &right->row, sizeof left->row);
    size_t depth = shared_depth(left, right);
    if (depth == left->depth || depth == right->depth)
        return depth == left->depth ? -1 : 1;
    return left->sites[depth] < right->sites[depth] ? -1 : 1;
}

static bool starts_stack(const struct entry *entries, size_t index)
{
    return !index || entries[index].row.stack != entries[index - 1].row.stack;
}

static void write_stacks(FILE *stream, const struct graph *graph, const struct entry *entries)
{
    pack_count(stream, graph->frame_count);
    pack_count(stream, graph->stacks.count);
    for (size_t index = 0; index < graph->rows.count; index++) {
        if (!starts_stack(entries, index))
            continue;
        const struct entry *entry = &entries[index];
        size_t shared = index ? shared_depth(entry - 1, entry) : 0;
        pack_count(stream, shared);
        pack_count(stream, entry->depth - shared);
        for (size_t depth = shared; depth < entry->depth; depth++)
            pack_count(stream, entry->sites[depth]);
    }
}

static void write_rows(FILE *stream, const struct graph *graph, const struct entry *entries)
{
    pack_count(stream, graph->rows.count);
    for (size_t index = 0; index < graph->rows.count; index++) {
        pack_count(stream, starts_stack(entries, index));
        pack_count(stream, entries[index].row.label_set);
        pack_count(stream, entries[index].row.side);
        for (size_t type = 0; type < graph->type_count; type++)
            pack_value(stream, entries[index].values[type]);
    }
}

/* Sorted, each stack shares most of its frames with the one before. */
static int write_samples(FILE *stream, const struct graph *graph)
{
    struct entry *entries = calloc(graph->rows.count + 1, sizeof *entries);
    if (!entries)
        return -ENOMEM;
    for (uint32_t index = 0; index < graph->rows.count; index++) {
        const struct row *row = intern_key(&graph->rows, index, nullptr);
        size_t size;
        const uint32_t *sites = intern_key(&graph->stacks, row->stack, &size);
        entries[index] = (struct entry){sites, size / sizeof *sites, *row,
                                        graph->values + index * graph->type_count};
    }
    qsort(entries, graph->rows.count, sizeof *entries, compare_entries);
    write_stacks(stream, graph, entries);
    write_rows(stream, graph, entries);
    free(entries);
    return 0;
}

int graph_write(FILE *stream, const struct total *total, const struct total *base,
                struct patterns *hide)
{
    struct graph graph = {.profiles = {total->profile, base ? base->profile : nullptr}};
    enum side side_count = base ? SIDE_COUNT : SIDE_BASE;
    int err = choose_types(&graph, total, base);
    for (enum side side = 0; !err && side < side_count; side++)
        err = labels_survey(&graph.labels, graph.profiles[side], &graph.label_tickets[side]);
    for (enum side side = 0; !err && side < side_count; side++)
        err = add_side(&graph, side, hide);
    if (!err) {
        write_types(stream, &graph);
        sites_write(stream, &graph.sites);
        labels_write(stream, &graph.labels);
        err = write_samples(stream, &graph);
    }
    free(graph.types);
    sites_clear(&graph.sites);
    labels_clear(&graph.labels);
    for (enum side side = 0; side < side_count; side++)
        free(graph.label_tickets[side]);
    intern_clear(&graph.stacks);
    intern_clear(&graph.rows);
    free(graph.values);
    return err;
}

#include "viewer/top/table.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "viewer/printable.h"
#include "viewer/stacks.h"

enum side {
    NOW,
    BASE,
    SIDE_COUNT,
};

struct row {
    __int128_t flat[SIDE_COUNT], cum[SIDE_COUNT];
    long double flat_change, cum_change; /* Without a base, the values themselves. */
    const char *name;
};

struct table {
    struct stacks stacks;
    struct row *rows;
    size_t row_count;
    long double whole; /* Of the magnitudes, as a profile of differences has negative values. */
};

static int add_side(struct table *table, const struct stack_values *values, enum side side)
{
    /* The last stack that counted for each name, plus one. */
    uint32_t *counted_in = calloc(table->stacks.names.count + 1, sizeof *counted_in);
    if (!counted_in)
        return -ENOMEM;
    for (uint32_t stack = 0; stack < values->count; stack++) {
        size_t depth;
        const uint32_t *names = stacks_path(&table->stacks, stack, &depth);
        int64_t value = values->items[stack];
        table->whole += side == NOW ? fabsl((long double)value) : 0;
        table->rows[names[0]].flat[side] += value;
        for (size_t frame = 0; frame < depth; frame++) {
            if (counted_in[names[frame]] != stack + 1)
                table->rows[names[frame]].cum[side] += value;
            counted_in[names[frame]] = stack + 1;
        }
    }
    free(counted_in);
    return 0;
}

/* The larger magnitude first. */
static int compare_sizes(long double left, long double right)
{
    return (fabsl(left) < fabsl(right)) - (fabsl(left) > fabsl(right));
}

static int compare_rows(const void *left_row, const void *right_row, void *sorts_by_cum)
{
    const struct row *left = left_row, *right = right_row;
    int flat = compare_sizes(left->flat_change, right->flat_change);
    int cum = compare_sizes(left->cum_change, right->cum_change);
    int order = *(const bool *)sorts_by_cum ? 2 * cum + flat : 2 * flat + cum;
    return order ? order : strcmp(left->name, right->name);
}

/* What is left of rounding the factor is no change. */
static long double change_of(const __int128_t values[SIDE_COUNT], double factor)
{
    long double change = (long double)values[NOW] - factor * (long double)values[BASE];
    return factor != 1 && fabsl(change) < fabsl((long double)values[NOW]) * 1e-12 ? 0 : change;
}

static void rank_rows(struct table *table, double factor, bool sorts_by_cum)
{
    for (size_t name = 0; name < table->stacks.names.count; name++) {
        struct row row = table->rows[name];
        row.name = stacks_name(&table->stacks, name);
        row.flat_change = change_of(row.flat, factor);
        row.cum_change = change_of(row.cum, factor);
        if (row.flat_change != 0 || row.cum_change != 0)
            table->rows[table->row_count++] = row;
    }
    qsort_r(table->rows, table->row_count, sizeof *table->rows, compare_rows, &sorts_by_cum);
}

/* `base` may be NULL. */
static int fill_table(struct table *table, const struct total *total, const struct total *base,
                      double factor, const struct report_style *style)
{
    struct stack_values values[SIDE_COUNT] = {};
    int err =
        stacks_read(&table->stacks, total->profile, total->sample_type, style->hide, &values[NOW]);
    if (!err && base)
        err = stacks_read(&table->stacks, base->profile, base->sample_type, style->hide,
                          &values[BASE]);
    if (!err && !(table->rows = calloc(table->stacks.names.count + 1, sizeof *table->rows)))
        err = -ENOMEM;
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        if (!err)
            err = add_side(table, &values[side], side);
        free(values[side].items);
    }
    if (!err)
        rank_rows(table, factor, style->sorts_by_cum);
    return err;
}

static void clear_table(struct table *table)
{
    stacks_clear(&table->stacks);
    free(table->rows);
}

static void end_row(const struct row *row)
{
    printf(" ");
    printable_put(row->name, stdout);
    printf("\n");
}

static void print_rows(const struct table *table, const char *unit,
                       const struct report_style *style)
{
    report_title_cell("flat", style);
    printf("%6s %6s ", "flat%", "sum%");
    report_title_cell("cum", style);
    printf("%6s  function\n", "cum%");
    long double sum = 0;
    for (size_t index = 0; index < table->row_count && index < style->limit; index++) {
        const struct row *row = &table->rows[index];
        sum += row->flat_change;
        report_value_cell(row->flat_change, unit, style);
        report_share_cell(row->flat_change, table->whole);
        report_share_cell(sum, table->whole);
        report_value_cell(row->cum_change, unit, style);
        report_share_cell(row->cum_change, table->whole);
        end_row(row);
    }
    report_rest(style->limit, table->row_count, "function");
}

int table_print(const struct total *total, const struct report_style *style)
{
    struct table table = {};
    int err = fill_table(&table, total, nullptr, 1, style);
    if (!err)
        report_heading(total->name, total, style);
    if (!err && table.row_count)
        print_rows(&table, report_unit(total), style);
    clear_table(&table);
    return err;
}

static void print_ratio_cell(long double now, long double base)
{
    if (base == 0 || now == 0)
        printf("%8s ", now != 0 ? "new" : base != 0 ? "gone" : "-");
    else
        printf("%+7.*Lf%% ", fabsl(now / base) < 10, 100 * (now - base) / fabsl(base));
}

static void print_change(long double now, long double base, long double change, const char *unit,
                         const struct report_style *style)
{
    report_value_cell(base, unit, style);
    report_value_cell(now, unit, style);
    report_change_cell(change, unit, style);
    print_ratio_cell(now, change != 0 ? base : now);
}

static void print_scaling(const struct total *total, const struct total *base,
                          enum total_scale scale, double factor)
{
    bool has_times = profile_timing(total->profile).duration_ns > 0 &&
                     profile_timing(base->profile).duration_ns > 0;
    if (factor != 1 && scale == TOTAL_SCALE_TIME)
        printf("  The base is multiplied by %.4g, to the same recorded time. For runs that did the "
               "same work, use --scale none.\n",
               factor);
    else if (factor != 1)
        printf("  The base is multiplied by %.4g, to the same total.\n", factor);
    else if (scale == TOTAL_SCALE_TIME && !total->is_snapshot && !has_times)
        printf("  The base is not scaled, because the profiles do not say how long they took.\n");
}

static void print_changed_rows(const struct table *table, const struct total *total,
                               const struct total *base, double factor,
                               const struct report_style *style)
{
    const char *unit = report_unit(total);
    bool is_cum = style->sorts_by_cum;
    report_title_cell(is_cum ? "base cum" : "base flat", style);
    report_title_cell(is_cum ? "cum" : "flat", style);
    report_title_cell("change", style);
    printf("%8s ", "change%");
    report_title_cell(is_cum ? "flat chg" : "cum chg", style);
    printf(" function\n");

    __int128_t sums[SIDE_COUNT] = {profile_total(total->profile, total->sample_type),
                                   profile_total(base->profile, base->sample_type)};
    struct row all = {{sums[NOW], sums[BASE]}, {sums[NOW], sums[BASE]}, .name = "[total]"};
    all.flat_change = all.cum_change = change_of(sums, factor);
    for (size_t index = 0; index <= table->row_count && index <= style->limit; index++) {
        const struct row *row = index ? &table->rows[index - 1] : &all;
        const __int128_t *values = is_cum ? row->cum : row->flat;
        print_change((long double)values[NOW], factor * (long double)values[BASE],
                     is_cum ? row->cum_change : row->flat_change, unit, style);
        report_change_cell(is_cum ? row->flat_change : row->cum_change, unit, style);
        end_row(row);
    }
    report_rest(style->limit, table->row_count, "changed function");
}

int table_print_changes(const struct total *total, const struct total *base, enum total_scale scale,
                        const struct report_style *style)
{
    struct table table = {};
    double factor = total_base_factor(total, base, scale);
    int err = fill_table(&table, total, base, factor, style);
    if (!err) {
        report_heading(total->name, total, style);
        report_heading("base", base, style);
        print_scaling(total, base, scale, factor);
        print_changed_rows(&table, total, base, factor, style);
    }
    clear_table(&table);
    return err;
}

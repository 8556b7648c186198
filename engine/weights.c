#include "engine/weights.h"

#include <stdlib.h>
#include <string.h>

#include "base/random.h"

/* Beyond any real value, and small enough that no sum of a window's samples overflows. */
static constexpr double MAX_TOTAL = 0x1p61;

struct rounding {
    double carry, total;
};

/* A random first carry makes each value unbiased too, and leaves whole numbers as they are. */
static struct rounding begin_rounding(void)
{
    uint64_t seed = random_seed();
    return (struct rounding){.carry = random_unit(&seed) * (1 - 0x1p-16)};
}

static int64_t round_with_carry(struct rounding *rounding, double value)
{
    if (!(value > 0) || rounding->total + value > MAX_TOTAL)
        return 0;
    rounding->total += value;
    int64_t whole = (int64_t)value;
    rounding->carry += value - (double)whole;
    if (rounding->carry >= 1) {
        rounding->carry -= 1;
        whole++;
    }
    return whole;
}

struct routine {
    double sampled_ns;
    double gained_ns, lost_ns; /* The positive and the negative corrections. */
};

static double corrected(const struct routine *routine, const struct sample *sample)
{
    double value = (double)sample->values[1];
    double correction = routine->gained_ns - routine->lost_ns;
    if (!sample->labels->is_correction)
        return value > 0 ? value * (1 + correction / routine->sampled_ns) : 0;
    return routine->sampled_ns == 0 && value > 0 ? value * correction / routine->gained_ns : 0;
}

/* Processes of one program are taken together, as threads are, so that those too short for a tick
 * of their own still get real stacks. */
static bool compute_cpu(const struct sums *sums, int64_t period, int64_t (*values)[2])
{
    size_t count = sums_count(sums);
    struct intern keys = {};
    struct routine *routines = calloc(count + 1, sizeof *routines);
    uint32_t *routine_of = calloc(count + 1, sizeof *routine_of);
    bool has_memory = routines && routine_of;

    for (size_t index = 0; has_memory && index < count; index++) {
        struct sample sample = sums_get(sums, index);
        struct sample_labels key = {.routine = sample.labels->routine};
        memcpy(key.program, sample.labels->program, sizeof key.program);
        /* Time that is read from a clock is exact, and stays out of the scaling. */
        key.pid = sample.labels->is_exact;
        has_memory = intern_add(&keys, &key, sizeof key, &routine_of[index]) >= 0;
        struct routine *routine = &routines[routine_of[index]];
        double value = (double)sample.values[1];
        if (!sample.labels->is_correction)
            routine->sampled_ns += value > 0 ? value : 0;
        else
            *(value > 0 ? &routine->gained_ns : &routine->lost_ns) += value > 0 ? value : -value;
    }

    struct rounding samples = begin_rounding();
    struct rounding time = begin_rounding();
    for (size_t index = 0; has_memory && index < count; index++) {
        struct sample sample = sums_get(sums, index);
        double nanoseconds = corrected(&routines[routine_of[index]], &sample);
        values[index][0] = round_with_carry(&samples, nanoseconds / (double)period);
        values[index][1] = round_with_carry(&time, nanoseconds);
    }
    intern_clear(&keys);
    free(routines);
    free(routine_of);
    return has_memory;
}

/* Counts and bytes have binary places; nanoseconds have none, and give the wall clock's count. */
static void compute_plain(const struct sums *sums, enum profile_kind kind, int64_t period,
                          int64_t (*values)[2])
{
    const double one = 1 << REGION_FRACTION_BITS;
    const double one_byte = 1 << REGION_ENTRY_BYTE_FRACTION_BITS;
    bool is_time = kind == PROFILE_WALL || kind == PROFILE_CONTENTION;
    struct rounding counts = begin_rounding();
    struct rounding amounts = begin_rounding();
    for (size_t index = 0; index < sums_count(sums); index++) {
        struct sample sample = sums_get(sums, index);
        double amount = (double)sample.values[1] / (is_time ? 1 : one_byte);
        values[index][0] =
            round_with_carry(&counts, kind == PROFILE_WALL ? amount / (double)period
                                                           : (double)sample.values[0] / one);
        values[index][1] = round_with_carry(&amounts, amount);
    }
}

int64_t (*weights_compute(const struct sums *sums, enum profile_kind kind, int64_t period))[2]
{
    int64_t (*values)[2] = calloc(sums_count(sums) + 1, sizeof *values);
    if (values && kind != PROFILE_CPU) {
        compute_plain(sums, kind, period > 0 ? period : 1, values);
    } else if (values && !compute_cpu(sums, period > 0 ? period : 1, values)) {
        free(values);
        return nullptr;
    }
    return values;
}

#include "exporter/fit.h"

#include <errno.h>
#include <stdlib.h>

#include "base/array.h"
#include "config/text.h"
#include "pprof/merge.h"
#include "pprof/profile.pb-c.h"
#include "pprof/wire.h"

/* Pyroscope cuts a longer string in mid-character, and then refuses the profile for its UTF-8. */
enum {
    MAX_STRING_SIZE = 65535
};

struct weighted_sample {
    double weight;
    size_t index;
};

struct folding {
    const struct profile *profile;
    struct fit_limits limits;
    size_t *ranks;      /* For each sample; the heaviest has 0. */
    size_t whole_count; /* The samples that rank below this stay whole. */
    size_t depth;       /* The frames that the others keep, counted from the root. */
};

static bool is_long(const char *text)
{
    return strnlen(text, MAX_STRING_SIZE + 1) > MAX_STRING_SIZE;
}

static bool has_long_name(const struct profile *profile)
{
    for (uint32_t id = 1; id <= profile_function_count(profile); id++) {
        struct profile_line function = profile_function(profile, id);
        if (is_long(function.name) || is_long(function.system_name) || is_long(function.filename))
            return true;
    }
    return false;
}

static int shorten_strings(struct bytes *encoded)
{
    Perftools__Profiles__Profile *message =
        perftools__profiles__profile__unpack(nullptr, encoded->size, encoded->data);
    if (!message)
        return -ENOMEM;
    for (size_t index = 0; index < message->n_string_table; index++)
        text_shorten(message->string_table[index], MAX_STRING_SIZE);
    encoded->size = perftools__profiles__profile__pack(message, encoded->data);
    perftools__profiles__profile__free_unpacked(message, nullptr);
    return 0;
}

/* Returns 1 if the result is within the limits, 0 if not, or a negative errno. Frees what *out
 * held. */
static int encode(const struct profile *profile, struct fit_limits limits, struct bytes *out)
{
    free(out->data);
    *out = (struct bytes){};
    if (profile_sample_count(profile) > limits.samples)
        return 0;
    int err = profile_encode(profile, out);
    if (!err && has_long_name(profile))
        err = shorten_strings(out);
    return err ? err : out->size <= limits.size;
}

static int compare_weights(const void *left_pointer, const void *right_pointer)
{
    const struct weighted_sample *left = left_pointer, *right = right_pointer;
    if (left->weight != right->weight)
        return left->weight > right->weight ? -1 : 1;
    return left->index < right->index ? -1 : 1;
}

/* A sample weighs its share of each total, so that many small blocks count like a few large ones.
 */
static size_t *rank_samples(const struct profile *profile)
{
    size_t count = profile_sample_count(profile);
    struct weighted_sample *samples = calloc(count + 1, sizeof *samples);
    size_t *ranks = samples ? calloc(count + 1, sizeof *ranks) : nullptr;
    if (ranks) {
        for (size_t type = 0; type < profile_sample_type_count(profile); type++) {
            double total = (double)profile_total(profile, type) + 1;
            for (size_t index = 0; index < count; index++) {
                samples[index].weight +=
                    (double)profile_sample(profile, index).values[type] / total;
                samples[index].index = index;
            }
        }
        qsort(samples, count, sizeof *samples, compare_weights);
        for (size_t rank = 0; rank < count; rank++)
            ranks[samples[rank].index] = rank;
    }
    free(samples);
    return ranks;
}

static struct profile_cut cut_sample(void *context, size_t index)
{
    const struct folding *folding = context;
    if (folding->ranks[index] < folding->whole_count)
        return (struct profile_cut){};
    size_t depth = profile_sample(folding->profile, index).depth;
    if (depth <= folding->depth)
        return (struct profile_cut){.drop_labels = true};
    return (struct profile_cut){
        .drop_labels = true, .dropped_frames = depth - folding->depth, .leaf = FIT_MARKER};
}

/* Returns as encode() does. */
static int encode_folded(struct folding *folding, size_t depth, struct bytes *out)
{
    folding->depth = depth;
    struct profile_filter filter = {.cut = cut_sample, .context = folding};
    struct profile *folded;
    int err = profile_copy(folding->profile, &filter, &folded);
    if (err)
        return err;
    int result = encode(folded, folding->limits, out);
    profile_destroy(folded);
    return result;
}

static int fold(struct folding *folding, struct bytes *out)
{
    /* First, how many can stay whole if the rest keep nothing. A quarter is left for the rest. */
    size_t count = profile_sample_count(folding->profile);
    folding->whole_count = count < folding->limits.samples ? count : folding->limits.samples;
    int fits;
    do {
        folding->whole_count = folding->whole_count * 3 / 4;
        fits = encode_folded(folding, 0, out);
    } while (!fits && folding->whole_count);
    if (fits <= 0)
        return fits;

    /* Then, how much of their stacks the rest can keep. The last is known to fit. */
    static const size_t depths[] = {SIZE_MAX, 32, 16, 8, 6, 4, 2, 1, 0};
    fits = 0;
    for (size_t index = 0; !fits && index < ARRAY_LENGTH(depths); index++)
        fits = encode_folded(folding, depths[index], out);
    return fits;
}

int fit_encode(const struct profile *profile, struct fit_limits limits, struct bytes *out)
{
    *out = (struct bytes){};
    int result = encode(profile, limits, out);
    if (result > 0)
        return 0;
    if (!result) {
        struct folding folding = {profile, limits, .ranks = rank_samples(profile)};
        result = folding.ranks ? fold(&folding, out) : -ENOMEM;
        free(folding.ranks);
    }
    if (result >= 0)
        return 1;
    free(out->data);
    return result;
}

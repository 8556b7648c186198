#include "viewer/flame/data.h"

#include <errno.h>
#include <stdlib.h>

#include "pprof/compress.h"
#include "pprof/view.h"
#include "viewer/flame/graph.h"
#include "viewer/flame/pack.h"
#include "viewer/units.h"

static void write_period(FILE *stream, const struct total *total)
{
    struct text *description = TEXT_BUFFER(1024);
    total_describe(total, description);
    struct profile_value_type type = profile_sample_type(total->profile, total->sample_type);
    if (total->whole_total != profile_total(total->profile, total->sample_type))
        text_add(description, "; selected from %s in all", UNITS(total->whole_total, type.unit));
    pack_text(stream, description->data);
    pack_value(stream, total->is_snapshot ? 0 : profile_timing(total->profile).duration_ns);
}

static int write_data(FILE *stream, const struct flame_data *data)
{
    pack_text(stream, data->title);
    pack_count(stream, data->scale);
    pack_texts(stream, data->notes);
    history_write(stream, data->history);
    pack_count(stream, data->totals->count);
    int err = 0;
    for (size_t index = 0; !err && index < data->totals->count; index++) {
        const struct total *total = &data->totals->items[index];
        const struct total *base = totals_find(data->base, total);
        pack_text(stream, total->name);
        pack_count(stream, base != nullptr);
        write_period(stream, total);
        if (base)
            write_period(stream, base);
        err = graph_write(stream, total, base, data->hide);
    }
    return err;
}

int flame_data_pack(const struct flame_data *data, struct bytes *out)
{
    char *bare = nullptr;
    size_t size = 0;
    FILE *stream = open_memstream(&bare, &size);
    if (!stream)
        return -ENOMEM;
    int err = write_data(stream, data);
    if (ferror(stream))
        err = -ENOMEM;
    if (fclose(stream))
        err = -ENOMEM;
    if (!err)
        err = compress_pack(COMPRESS_GZIP, bare, size, out);
    free(bare);
    return err;
}

#include "viewer/flame/sites.h"

#include <errno.h>
#include <string.h>

#include "viewer/flame/pack.h"
#include "viewer/stacks.h"

/* A key of the table, so it has no padding. */
struct site {
    uint32_t name, file, module, is_inlined;
    int64_t line;
};

static bool add_text(struct sites *sites, const char *text, uint32_t *number)
{
    return intern_add(&sites->texts, text, strlen(text), number) >= 0;
}

static int add_site(struct sites *sites, struct profile_line line, const char *module,
                    bool is_inlined, uint32_t *number)
{
    struct site site = {.is_inlined = is_inlined, .line = line.line};
    return add_text(sites, line.name, &site.name) && add_text(sites, line.filename, &site.file) &&
                   add_text(sites, module, &site.module) &&
                   intern_add(&sites->table, &site, sizeof site, number) >= 0
               ? 0
               : -ENOMEM;
}

struct reader {
    struct sites *sites;
    const struct profile *profile;
    struct patterns *hide;
};

static int number_frame(void *context, uint32_t id, size_t index, uint32_t *number)
{
    const struct reader *reader = context;
    size_t line_count = profile_location(reader->profile, id).line_count;
    struct profile_line line = {.filename = ""};
    if (line_count)
        line = profile_line(reader->profile, id, index);
    struct text *buffer = TEXT_BUFFER(STACKS_ADDRESS_NAME_SIZE);
    line.name = stacks_frame_name(reader->profile, id, index, buffer);
    *number = EXPANSION_HIDDEN;
    if (patterns_match(reader->hide, line.name))
        return 0;
    return add_site(reader->sites, line, stacks_module(reader->profile, id), index + 1 < line_count,
                    number);
}

int sites_read(struct sites *sites, const struct profile *profile, struct patterns *hide)
{
    return expansion_read(&sites->expansion, profile, EXPANSION_ROOT_FIRST, number_frame,
                          &(struct reader){sites, profile, hide});
}

int sites_of_sample(struct sites *sites, struct profile_sample sample, const uint32_t **stack,
                    size_t *depth)
{
    uint32_t *frames = expansion_of_sample(&sites->expansion, sample, depth);
    if (!frames)
        return -ENOMEM;
    *stack = frames;
    struct profile_line marker = {.name = stacks_marker(sample), .filename = ""};
    return *depth ? 0 : add_site(sites, marker, "", false, &frames[(*depth)++]);
}

void sites_write(FILE *stream, const struct sites *sites)
{
    pack_texts(stream, &sites->texts);
    pack_count(stream, sites->table.count);
    for (uint32_t index = 0; index < sites->table.count; index++) {
        const struct site *site = intern_key(&sites->table, index, nullptr);
        pack_count(stream, site->name);
        pack_count(stream, site->file);
        pack_count(stream, site->module);
        pack_value(stream, site->line);
        pack_count(stream, site->is_inlined);
    }
}

void sites_clear(struct sites *sites)
{
    intern_clear(&sites->texts);
    intern_clear(&sites->table);
    expansion_clear(&sites->expansion);
}

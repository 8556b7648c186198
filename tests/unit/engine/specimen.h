/* specimen.h: a small, sound region, and everything that an engine does with one. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "collector/protocol/frame.h"
#include "config/config.h"
#include "engine/job.h"
#include "engine/reader.h"

enum {
    SPECIMEN_STACKS = 12, /* Of each kind. */
    SPECIMEN_NS = 10000000,
    SPECIMEN_BYTES = 4096,
};

static const struct region_geometry specimen_geometry = {.entries = 48, .cells = 96, .modules = 4};

static void specimen_add_entry(const struct region *region, enum region_entry_kind kind,
                               uint16_t depth)
{
    struct region_entry *entry = &region->entries[region_take_entry(region)];
    _Atomic uint32_t *link = &entry->next;
    for (size_t done = 0; done < depth; done += REGION_CELL_FRAMES) {
        *link = region_take_cell(region);
        struct region_cell *cell = region->cells + *link;
        for (uint32_t place = 0; place < REGION_CELL_FRAMES; place++)
            cell->frames[place] = frame_make(place % specimen_geometry.modules, 4096 + depth);
        link = &cell->next;
    }
    entry->kind = (uint8_t)kind;
    entry->depth = depth;
    entry->pins = ENTRY_OPEN + (kind == ENTRY_HEAP);
    entry->added[0] = kind == ENTRY_HEAP ? 1 << REGION_FRACTION_BITS : 0;
    entry->added[1] =
        kind == ENTRY_HEAP ? SPECIMEN_BYTES << REGION_ENTRY_BYTE_FRACTION_BITS : SPECIMEN_NS;
}

/* From the heap, so that a sanitizer sees any access past its end. The caller frees it. */
static struct region_header *specimen_create(void)
{
    struct region_header *header =
        aligned_alloc(REGION_HEADER_SIZE, region_size(specimen_geometry));
    memset(header, 0, region_size(specimen_geometry));
    struct region region = region_view(header, specimen_geometry);
    header->magic = REGION_MAGIC;
    header->version = REGION_VERSION;
    header->geometry = specimen_geometry;
    header->cpu_rate = 100;
    header->peak_epoch = 1;
    header->entry_pool.used = header->cell_pool.used = 1;
    header->module_count = specimen_geometry.modules;
    for (uint32_t number = 1; number < specimen_geometry.modules; number++)
        region.modules[number] = (struct region_module){.ready = true,
                                                        .is_program = number == 1,
                                                        .code = {{4096, 4096 * number, 4096}},
                                                        .path = "/specimen"};
    for (int index = 0; index < SPECIMEN_STACKS; index++) {
        specimen_add_entry(&region, ENTRY_CPU, (uint16_t)(1 + 3 * index));
        specimen_add_entry(&region, ENTRY_HEAP, (uint16_t)(1 + 3 * index));
    }
    specimen_add_entry(&region, ENTRY_CPU_CORRECTION, 1);
    return header;
}

static void specimen_take(void *sums, enum profile_kind kind, const struct sample *sample)
{
    sums_add((struct sums *)sums + (kind == READER_EVENT ? PROFILE_CPU : kind), sample);
}

static struct symbols *specimen_symbols(void)
{
    static struct symbols *symbols;
    struct config *config;
    if (symbols)
        return symbols;
    if (config_load(&(struct config_input){.environment = (char *[]){nullptr}}, &config,
                    &(struct config_error){}) ||
        symbols_create(config, false, &symbols))
        abort();
    config_destroy(config);
    return symbols;
}

/* Reads the region and makes a profile of each kind, which the caller destroys. `meddle` runs
 * between the steps, as a process may. Returns false if the region is refused. Aborts if a profile
 * cannot be made. */
static bool specimen_read(struct region_header *header, void (*meddle)(void *, void *),
                          void *context, struct profile *profiles[PROFILE_KIND_COUNT])
{
    struct reader reader = {};
    if (catalog_create(1, &reader.catalog))
        abort();
    struct sums sums[PROFILE_KIND_COUNT];
    for (int kind = 0; kind < PROFILE_KIND_COUNT; kind++)
        sums[kind] = (struct sums){.catalog = reader.catalog, .max_memory = 1 << 16};
    struct reader_sink sink = {specimen_take, sums};

    bool is_open = !reader_open(&reader, header, region_size(specimen_geometry));
    /* The second round frees the entries that the first left idle. */
    for (int round = 0; is_open && round < 2; round++) {
        meddle(header, context);
        reader_take_startup(&reader, 0, sink);
        struct reader_clock clock = {header->settled_cpu_ns, ~header->resident_bytes};
        reader_take_flows(&reader, clock, sink);
        reader_add_level(&reader, round ? READER_AT_PEAK : READER_LIVE, UINT32_MAX,
                         &sums[round ? PROFILE_PEAK : PROFILE_HEAP]);
    }
    for (enum profile_kind kind = 0; is_open && kind < PROFILE_KIND_COUNT; kind++) {
        struct job *job = job_create(JOB_ANSWER, kind, &sums[kind], nullptr);
        job->timing.period = SPECIMEN_NS;
        if (job_make_profile(job, specimen_symbols(), 0))
            abort();
        profiles[kind] = job->profile;
        job->profile = nullptr;
        job_destroy(job);
    }
    reader_close(&reader);
    catalog_destroy(reader.catalog);
    return is_open;
}

#include "symbols/symbols.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "config/config.h"
#include "symbols/image.h"
#include "symbols/vdso.h"

enum {
    EMBEDDED_MAX_MEMORY = 22 << 20,
    MAX_IDLE_LOADED = 256, /* Each can hold a descriptor, and with it a deleted file. */
    MAX_IDLE = 1024,
};

/* A stripped file shares its build ID with the original, and anyone can write a file that claims
 * any ID. So copies share an image only if size and owner agree too. Without a build ID, it must be
 * the same file. */
struct entry {
    struct build_id build_id;
    struct stat status; /* Zeroed if there was no file. */
    size_t module_count;
    struct image image;
    TAILQ_ENTRY(entry) by_use;
};

struct symbols {
    struct budget budget; /* First, so that its callback finds the rest. */
    struct debug_files debug_files;
    TAILQ_HEAD(, entry) entries; /* The least recently used is first. */
    size_t cache_memory;
    unsigned parts_left_out;
    struct profile_line lines[ANSWER_MAX_FRAMES];
    char offset_name[NAME_MAX + sizeof "+0x0123456789abcdef"];
};

struct symbols_module {
    struct symbols *symbols;
    int fd;
    struct stat status;
    bool path_is_trusted;
    struct build_id build_id;
    struct entry *entry; /* Set at first use, since most of a host's files are never sampled. */
    char path[];
};

static void unload(struct symbols *symbols, struct entry *entry)
{
    symbols->cache_memory -= image_cache_memory(&entry->image);
    image_unload(&entry->image);
}

static void discard(struct symbols *symbols, struct entry *entry)
{
    unload(symbols, entry);
    TAILQ_REMOVE(&symbols->entries, entry, by_use);
    free(entry);
}

static bool release_idle(struct budget *budget)
{
    struct symbols *symbols = (struct symbols *)budget;
    for (struct entry *entry = TAILQ_FIRST(&symbols->entries); entry;
         entry = TAILQ_NEXT(entry, by_use)) {
        if (!entry->module_count && entry->image.is_loaded) {
            unload(symbols, entry);
            return true;
        }
    }
    return false;
}

/* Images outlive their modules, for the next process that loads the same file. */
static void limit_idle(struct symbols *symbols)
{
    size_t idle = 0, loaded = 0;
    struct entry *oldest = nullptr;
    for (struct entry *entry = TAILQ_FIRST(&symbols->entries); entry;
         entry = TAILQ_NEXT(entry, by_use)) {
        if (entry->module_count)
            continue;
        if (!idle++)
            oldest = entry;
        loaded += entry->image.is_loaded;
    }
    if (loaded > MAX_IDLE_LOADED)
        (void)release_idle(&symbols->budget);
    if (idle > MAX_IDLE)
        discard(symbols, oldest);
}

static void limit_caches(struct symbols *symbols)
{
    struct entry *entry = TAILQ_FIRST(&symbols->entries);
    while (entry && symbols->cache_memory > budget_for_caches(&symbols->budget)) {
        size_t before = image_cache_memory(&entry->image);
        image_shrink_caches(&entry->image);
        symbols->cache_memory -= before - image_cache_memory(&entry->image);
        if (!before)
            entry = TAILQ_NEXT(entry, by_use);
    }
}

static void mark_used(struct symbols *symbols, struct entry *entry)
{
    TAILQ_REMOVE(&symbols->entries, entry, by_use);
    TAILQ_INSERT_TAIL(&symbols->entries, entry, by_use);
}

int symbols_create(const struct config *config, bool embedded, struct symbols **out)
{
    struct symbols *symbols = calloc(1, sizeof *symbols);
    if (!symbols)
        return -ENOMEM;
    TAILQ_INIT(&symbols->entries);
    if (config->symbols.detail == CONFIG_DETAIL_FUNCTIONS)
        symbols->parts_left_out = IMAGE_DWARF;
    struct budget *budget = &symbols->budget;
    budget->release_idle = release_idle;
    budget->max_memory = config->symbols.max_memory;
    if (embedded && config_source(config, "symbols.max_memory") == CONFIG_FROM_DEFAULT)
        budget->max_memory = EMBEDDED_MAX_MEMORY;

    int err = debug_files_init(&symbols->debug_files, config, !embedded);
    /* A host's disk and page cache are its own. */
    if (!err && !embedded && config->symbols.scratch_dir) {
        budget->max_scratch = config->symbols.max_scratch;
        budget->scratch_dir = strdup(config->symbols.scratch_dir);
        err = budget->scratch_dir ? 0 : -ENOMEM;
    }
    if (err) {
        symbols_destroy(symbols);
        return err;
    }
    *out = symbols;
    return 0;
}

void symbols_destroy(struct symbols *symbols)
{
    if (!symbols)
        return;
    for (struct entry *entry = TAILQ_FIRST(&symbols->entries), *next; entry; entry = next) {
        next = TAILQ_NEXT(entry, by_use);
        discard(symbols, entry);
    }
    debug_files_clear(&symbols->debug_files);
    free(symbols->budget.scratch_dir);
    free(symbols);
}

int symbols_open(struct symbols *symbols, const struct symbols_source *source,
                 struct symbols_module **out)
{
    size_t path_size = strlen(source->path) + 1;
    struct symbols_module *module = calloc(1, sizeof *module + path_size);
    if (!module)
        return -ENOMEM;
    module->symbols = symbols;
    module->fd = source->fd >= 0 && !fstat(source->fd, &module->status) ? source->fd : -1;
    module->path_is_trusted = source->path_is_trusted;
    module->build_id = build_id_from(source->build_id, source->build_id_size);
    memcpy(module->path, source->path, path_size);
    *out = module;
    return 0;
}

void symbols_close(struct symbols_module *module)
{
    if (!module)
        return;
    if (module->entry && !--module->entry->module_count)
        limit_idle(module->symbols);
    free(module);
}

/* Leaves *out NULL unless the file is still the one that the host loaded. */
static int open_file(const struct symbols_module *module, struct elf_file **out)
{
    struct elf_file *file = nullptr;
    bool is_vdso = module->fd < 0 && !strcmp(module->path, VDSO_PATH);
    int err = is_vdso ? vdso_open(&file) : elf_file_open(module->fd, &file);
    if (!err && build_id_equals(&file->build_id, &module->build_id) &&
        (is_vdso || file_is_unwritten(&module->status, &file->status)))
        *out = file;
    else
        elf_file_close(file);
    return err == -ENOMEM ? err : 0;
}

static bool is_copy_of(const struct entry *entry, const struct build_id *id,
                       const struct stat *status)
{
    if (!build_id_equals(&entry->build_id, id) || entry->status.st_size != status->st_size ||
        entry->status.st_uid != status->st_uid)
        return false;
    return id->size ||
           (entry->status.st_dev == status->st_dev && entry->status.st_ino == status->st_ino &&
            file_is_unwritten(&entry->status, status));
}

static struct entry *find_entry(const struct symbols_module *module, const struct elf_file *file)
{
    struct symbols *symbols = module->symbols;
    const struct stat *status = file ? &file->status : &(struct stat){};
    struct entry *entry;
    for (entry = TAILQ_FIRST(&symbols->entries); entry; entry = TAILQ_NEXT(entry, by_use)) {
        /* A module whose file has been overwritten can use what was read from an earlier copy. */
        bool stands_in = !file && module->fd >= 0 && module->build_id.size &&
                         entry->image.is_loaded && entry->status.st_uid == module->status.st_uid &&
                         build_id_equals(&entry->build_id, &module->build_id);
        if (stands_in || is_copy_of(entry, &module->build_id, status))
            return entry;
    }
    entry = calloc(1, sizeof *entry);
    if (entry) {
        entry->build_id = module->build_id;
        entry->status = *status;
        entry->image.parts_left_out = symbols->parts_left_out;
        TAILQ_INSERT_TAIL(&symbols->entries, entry, by_use);
    }
    return entry;
}

static int attach_to(struct symbols_module *module, const struct elf_file *file)
{
    struct symbols *symbols = module->symbols;
    struct entry *entry = find_entry(module, file);
    if (!entry)
        return -ENOMEM;
    if (!entry->image.is_loaded) {
        struct image_source source = {file, module->build_id, module->path,
                                      module->path_is_trusted};
        int err = image_load(&entry->image, &source, &symbols->debug_files, &symbols->budget);
        if (err) {
            limit_idle(symbols);
            return err;
        }
        symbols->cache_memory += image_cache_memory(&entry->image);
    }
    entry->module_count++;
    module->entry = entry;
    mark_used(symbols, entry);
    limit_caches(symbols);
    return 0;
}

static int attach(struct symbols_module *module)
{
    if (module->entry)
        return 0;
    struct elf_file *file = nullptr;
    int err = open_file(module, &file);
    if (!err)
        err = attach_to(module, file);
    elf_file_close(file);
    return err == -ESTALE ? attach_to(module, nullptr) : err;
}

void symbols_describe(struct symbols_module *module, struct profile_mapping *mapping)
{
    /* Always set, or viewers would name the addresses from whatever file has that path now. */
    mapping->has_functions = true;
    mapping->has_filenames = mapping->has_line_numbers = mapping->has_inline_frames =
        !attach(module) && module->entry->image.debug_info;
}

int symbols_find_bias(struct symbols_module *module, const struct profile_mapping *mapping,
                      uint64_t *bias)
{
    int err = attach(module);
    if (err)
        return err;
    return code_segments_find_bias(&module->entry->image.code, mapping->memory_start,
                                   mapping->memory_limit, mapping->file_offset, bias)
               ? 0
               : -ENOENT;
}

static int find_answer(struct symbols *symbols, struct entry *entry, uint64_t address,
                       const struct answer **out)
{
    struct image *image = &entry->image;
    mark_used(symbols, entry);
    *out = answers_find(&image->answers, address);
    if (*out)
        return 0;
    limit_caches(symbols);
    symbols->cache_memory -= image_cache_memory(image);
    int err = image_answer(image, address);
    symbols->cache_memory += image_cache_memory(image);
    *out = answers_find(&image->answers, address);
    return err;
}

int symbols_resolve(struct symbols_module *module, uint64_t address,
                    const struct profile_line **lines, size_t *line_count)
{
    struct symbols *symbols = module->symbols;
    const struct answer *answer;
    int err = attach(module);
    if (!err)
        err = find_answer(symbols, module->entry, address, &answer);
    if (err)
        return err;

    for (size_t i = 0; i < answer->frame_count; i++)
        symbols->lines[i] = answers_line(&module->entry->image.answers, &answer->frames[i]);
    if (!answer->frame_count) {
        (void)snprintf(symbols->offset_name, sizeof symbols->offset_name, "%.*s+0x%" PRIx64,
                       NAME_MAX, basename(module->path), answer->function_start);
        symbols->lines[0] = (struct profile_line){
            .name = symbols->offset_name, .system_name = symbols->offset_name, .filename = ""};
    }
    *lines = symbols->lines;
    *line_count = answer->frame_count ? answer->frame_count : 1;
    return 0;
}

bool symbols_is_offset_name(const char *name)
{
    const char *plus = strrchr(name, '+');
    return plus && !strncmp(plus, "+0x", 3) && plus[3] &&
           !plus[3 + strspn(plus + 3, "0123456789abcdef")];
}

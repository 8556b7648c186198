#include "engine/catalog.h"

#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "collector/protocol/frame.h"
#include "collector/protocol/message.h"

static constexpr uint64_t PATIENCE_NS = 30 * NS_PER_SECOND;

/* `identity` comes first and is the key. A perf map grows, so it is found by its inode alone. */
struct catalog_file {
    struct region_file_identity identity;
    int descriptor;
    size_t users;
    uint64_t unused_since_ns;
    struct catalog_file *next;
};

struct catalog {
    void *file_tree, *inode_tree, *module_tree;
    struct catalog_file *files;
    size_t file_count, max_files;
    uint32_t number_limit, first_free_number;
    /* Never moved, because the builder reads it; touched only as far as it is used. */
    struct catalog_module *modules[FRAME_MARKER];
};

static int compare_files(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct region_file_identity));
}

static int compare_inodes(const void *left, const void *right)
{
    return memcmp(left, right, offsetof(struct region_file_identity, size));
}

/* Everything but where it was loaded: a client must not be able to describe another's module. */
static int compare_modules(const void *left_module, const void *right_module)
{
    const struct catalog_module *left = left_module;
    const struct catalog_module *right = right_module;
    int order = compare_files(&left->record.file, &right->record.file);
    order = order ? order : left->is_generated - right->is_generated;
    order = order ? order : left->path_is_trusted - right->path_is_trusted;
    size_t start = offsetof(struct region_module, code);
    return order ? order
                 : memcmp((const char *)&left->record + start, (const char *)&right->record + start,
                          sizeof left->record - start);
}

static void *find(const void *key, void *const *tree, int (*compare)(const void *, const void *))
{
    void **node = tfind(key, tree, compare);
    return node ? *node : nullptr;
}

int catalog_create(size_t max_files, struct catalog **out)
{
    *out = calloc(1, sizeof **out);
    if (!*out)
        return -ENOMEM;
    (*out)->max_files = max_files;
    (*out)->number_limit = (*out)->first_free_number = 1;
    return 0;
}

bool catalog_add_file(struct catalog *catalog, int descriptor)
{
    struct stat status;
    /* One that cannot be read would take the place of the same file from another client. */
    bool is_readable = (fcntl(descriptor, F_GETFL) & (O_ACCMODE | O_PATH | O_DIRECT)) == O_RDONLY;
    if (!is_readable || fstat(descriptor, &status) || !S_ISREG(status.st_mode)) {
        close(descriptor);
        return true;
    }
    struct region_file_identity identity = message_file_identity(&status, false);
    struct catalog_file *file = find(&identity, &catalog->file_tree, compare_files);
    bool is_known = file != nullptr;
    if (!is_known && catalog->file_count < catalog->max_files && (file = malloc(sizeof *file))) {
        *file = (struct catalog_file){identity, descriptor, .next = catalog->files};
        if (tsearch(file, &catalog->file_tree, compare_files)) {
            (void)tsearch(file, &catalog->inode_tree, compare_inodes);
            catalog->files = file;
            catalog->file_count++;
        } else {
            free(file);
            file = nullptr;
        }
    }
    if (file)
        file->unused_since_ns = clock_ns(CLOCK_MONOTONIC_COARSE);
    if (!file || is_known)
        close(descriptor);
    return file != nullptr;
}

bool catalog_lacks_file(struct catalog *catalog, uint32_t number)
{
    struct catalog_module *module = catalog->modules[number];
    if (!module || module->file || !module->record.has_file)
        return false;
    module->file = module->is_generated
                       ? find(&module->record.file, &catalog->inode_tree, compare_inodes)
                       : find(&module->record.file, &catalog->file_tree, compare_files);
    if (!module->file)
        return true;
    module->file->users++;
    module->descriptor = module->file->descriptor;
    return false;
}

static struct catalog_module *add_module(struct catalog *catalog, const struct catalog_module *key)
{
    uint32_t number = catalog->first_free_number;
    while (number < FRAME_MARKER && catalog->modules[number])
        number++;
    catalog->first_free_number = number;
    struct catalog_module *module = number < FRAME_MARKER ? malloc(sizeof *module) : nullptr;
    if (!module)
        return nullptr;
    memcpy(module, key, sizeof *module);
    module->number = number;
    if (!tsearch(module, &catalog->module_tree, compare_modules)) {
        free(module);
        return nullptr;
    }
    catalog->modules[number] = module;
    if (number >= catalog->number_limit)
        catalog->number_limit = number + 1;
    return module;
}

uint32_t catalog_acquire(struct catalog *catalog, const struct region_module *record,
                         bool is_generated, bool path_is_trusted)
{
    struct catalog_module key = {
        .is_generated = is_generated, .path_is_trusted = path_is_trusted, .descriptor = -1};
    memcpy(&key.record, record, sizeof *record);
    key.record.path[sizeof key.record.path - 1] = '\0';
    if (key.record.build_id_size > sizeof key.record.build_id)
        key.record.build_id_size = 0;
    if (!key.record.has_file)
        key.record.file = (struct region_file_identity){};

    struct catalog_module *module = find(&key, &catalog->module_tree, compare_modules);
    if (!module && !(module = add_module(catalog, &key)))
        return FRAME_NO_MODULE;
    module->users++;
    return module->number;
}

void catalog_retain(struct catalog *catalog, uint32_t number)
{
    if (catalog->modules[number])
        catalog->modules[number]->users++;
}

void catalog_release(struct catalog *catalog, uint32_t number)
{
    struct catalog_module *module = catalog->modules[number];
    if (module && !--module->users)
        module->unused_since_ns = clock_ns(CLOCK_MONOTONIC_COARSE);
}

struct catalog_module *catalog_module(const struct catalog *catalog, uint32_t number)
{
    return number < FRAME_MARKER ? catalog->modules[number] : nullptr;
}

static void close_symbols(struct catalog_module *module)
{
    symbols_close(module->symbols);
    module->symbols = nullptr;
    jit_map_destroy(module->jit);
    module->jit = nullptr;
}

void catalog_close_symbols(struct catalog *catalog)
{
    for (uint32_t number = 1; number < catalog->number_limit; number++) {
        if (catalog->modules[number])
            close_symbols(catalog->modules[number]);
    }
}

static void sweep_modules(struct catalog *catalog, uint64_t unused_before_ns)
{
    for (uint32_t number = catalog->number_limit - 1; number; number--) {
        struct catalog_module *module = catalog->modules[number];
        if (!module || module->users || module->unused_since_ns > unused_before_ns)
            continue;
        close_symbols(module);
        if (module->file)
            module->file->users--;
        tdelete(module, &catalog->module_tree, compare_modules);
        free(module);
        catalog->modules[number] = nullptr;
        if (number < catalog->first_free_number)
            catalog->first_free_number = number;
    }
}

static void sweep_files(struct catalog *catalog, uint64_t unused_before_ns)
{
    for (struct catalog_file **link = &catalog->files; *link;) {
        struct catalog_file *file = *link;
        if (file->users || file->unused_since_ns > unused_before_ns) {
            link = &file->next;
            continue;
        }
        *link = file->next;
        tdelete(file, &catalog->file_tree, compare_files);
        if (find(file, &catalog->inode_tree, compare_inodes) == file)
            tdelete(file, &catalog->inode_tree, compare_inodes);
        close(file->descriptor);
        free(file);
        catalog->file_count--;
    }
}

void catalog_sweep(struct catalog *catalog)
{
    uint64_t patience = catalog->file_count > catalog->max_files / 2 ? NS_PER_SECOND : PATIENCE_NS;
    uint64_t now_ns = clock_ns(CLOCK_MONOTONIC_COARSE);
    if (now_ns < patience)
        return;
    sweep_modules(catalog, now_ns - patience);
    sweep_files(catalog, now_ns - patience);
}

void catalog_destroy(struct catalog *catalog)
{
    if (!catalog)
        return;
    sweep_modules(catalog, UINT64_MAX);
    sweep_files(catalog, UINT64_MAX);
    free(catalog);
}

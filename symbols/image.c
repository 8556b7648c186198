#include "symbols/image.h"

#include <errno.h>
#include <string.h>

#include "base/array.h"
#include "base/log.h"
#include "symbols/dwarf_copy.h"
#include "symbols/expand.h"
#include "symbols/store.h"
#include "symbols/vdso.h"

static_assert((int)DEBUG_INFO_MAX_FRAMES <= (int)ANSWER_MAX_FRAMES, "an answer holds every frame");

struct loading {
    struct image *image;
    const struct image_source *source;
    struct debug_files *files;
    struct budget *budget;
    struct elf_file *debug_file;
    unsigned parts_left_out;
};

static int count_bytes(const void *, size_t size, void *context)
{
    uint64_t *room = context;
    if (size > *room)
        return -EFBIG;
    *room -= size;
    return 0;
}

/* .gnu_debugdata is a small ELF file, compressed with xz, with the symbols that .dynsym lacks. */
static int load_mini_debug_info(struct loading *loading, const struct elf_file *file)
{
    GElf_Shdr section;
    if (loading->image->functions.full.functions.count ||
        !elf_file_section(file, ".gnu_debugdata", &section))
        return 0;
    struct expand_source source = {EXPAND_XZ, section.sh_offset, section.sh_size};
    uint64_t limit = loading->budget->max_memory / 4, room = limit;
    struct store *store = nullptr;
    struct elf_file *inner = nullptr;
    int err = expand(file, source, count_bytes, &room);
    if (!err)
        err = room < limit ? store_create(loading->budget, limit - room, &store) : -EINVAL;
    if (!err)
        err = expand(file, source, store_append, store);
    if (!err)
        err = elf_file_open_memory(store->bytes, store->size, &inner);
    if (!err)
        err = functions_load_symtab(&loading->image->functions, inner, loading->budget);
    elf_file_close(inner);
    store_destroy(store);
    return err == -EINVAL ? 0 : err;
}

static int load_symtab(struct loading *loading)
{
    struct functions *functions = &loading->image->functions;
    const struct elf_file *file = loading->source->file;
    int err = 0;
    if (loading->debug_file)
        err = functions_load_symtab(functions, loading->debug_file, loading->budget);
    if (!err && file)
        err = functions_load_symtab(functions, file, loading->budget);
    return !err && file ? load_mini_debug_info(loading, file) : err;
}

static int load_runtime_tables(struct loading *loading)
{
    const struct elf_file *file = loading->source->file;
    struct functions *functions = &loading->image->functions;
    if (!file)
        return 0;
    int err = functions_load_runtime(functions, file, loading->budget);
    if (!err && !functions->full.functions.count && !strcmp(loading->source->path, VDSO_PATH))
        err = vdso_name_jump_targets(file, functions);
    return err;
}

static const char *trusted_path(const struct image_source *source)
{
    return source->path_is_trusted ? source->path : nullptr;
}

static int find_debug_file(struct loading *loading)
{
    const struct image_source *source = loading->source;
    GElf_Shdr section;
    if (source->file && dwarf_copy_is_possible(source->file) &&
        elf_file_section(source->file, ".symtab", &section))
        return 0;
    int err = debug_files_find(loading->files, &source->build_id, source->file,
                               trusted_path(source), &loading->debug_file);
    return err || loading->debug_file ? err : -ENODATA;
}

static int load_dwarf(struct loading *loading)
{
    const struct elf_file *file = loading->debug_file;
    const char *path = file ? file->path : nullptr;
    if (!file || !dwarf_copy_is_possible(file)) {
        file = loading->source->file;
        path = trusted_path(loading->source);
    }
    if (!file || !dwarf_copy_is_possible(file))
        return -ENODATA;

    struct elf_file *supplement;
    int err = debug_files_find_supplement(loading->files, file, path, &supplement);
    if (!err)
        err = debug_info_create(file, supplement, loading->budget, &loading->image->debug_info);
    if (!err && supplement && !elf_file_is_intact(supplement))
        err = -EAGAIN;
    elf_file_close(supplement);
    return err;
}

static void explain(const char *path, enum image_part part, int err)
{
    const char *loss = part == IMAGE_DWARF ? "no source lines or inlined frames" : "names missing";
    if (err == -EFBIG)
        log_message("%s: %s, because its %s not fit under symbols.max_memory%s", path, loss,
                    part == IMAGE_DWARF ? "debug data does" : "symbols do",
                    part == IMAGE_DWARF ? " or in scratch space" : "");
    else if (err == -ENOENT)
        log_message("%s: %s, because its dwz supplement was not found", path, loss);
    else if (err == -EINVAL)
        log_message("%s: %s, because its debug data cannot be read", path, loss);
}

static int load_parts(struct loading *loading)
{
    static const struct {
        enum image_part part;
        int (*load)(struct loading *);
    } steps[] = {{IMAGE_DEBUG_FILE, find_debug_file},
                 {IMAGE_SYMTAB, load_symtab},
                 {IMAGE_RUNTIME_TABLES, load_runtime_tables},
                 {IMAGE_DWARF, load_dwarf}};
    for (size_t i = 0; i < ARRAY_LENGTH(steps); i++) {
        int err = loading->parts_left_out & steps[i].part ? 0 : steps[i].load(loading);
        if (err == -ENOMEM || err == -EAGAIN)
            return err;
        if (err) {
            loading->parts_left_out |= steps[i].part;
            explain(loading->source->path, steps[i].part, err);
        }
    }
    if (loading->source->file && !elf_file_is_intact(loading->source->file))
        return -ESTALE;
    return loading->debug_file && !elf_file_is_intact(loading->debug_file) ? -EAGAIN : 0;
}

static int load_once(struct loading *loading)
{
    struct image *image = loading->image;
    int err = load_parts(loading);
    const struct elf_file *file = loading->source->file;
    if (file || loading->debug_file)
        image->code = (file ? file : loading->debug_file)->code;
    elf_file_close(loading->debug_file);
    loading->debug_file = nullptr;
    if (err)
        image_unload(image);
    return err;
}

int image_load(struct image *image, const struct image_source *source, struct debug_files *files,
               struct budget *budget)
{
    struct loading loading = {image, source, files, budget, nullptr, image->parts_left_out};
    int err = load_once(&loading);
    if (err == -EAGAIN) {
        /* A debug file changed while it was read. */
        loading.parts_left_out |= IMAGE_DEBUG_FILE | IMAGE_DWARF;
        err = load_once(&loading);
    }
    if (err)
        return err;
    image->parts_left_out = loading.parts_left_out;
    image->is_loaded = true;
    return 0;
}

void image_unload(struct image *image)
{
    functions_clear(&image->functions);
    debug_info_destroy(image->debug_info);
    answers_clear(&image->answers);
    *image = (struct image){.parts_left_out = image->parts_left_out};
}

static int add_frame(struct image *image, const struct debug_frame *found, struct answer *answer)
{
    struct answers *answers = &image->answers;
    struct answer_frame *frame = &answer->frames[answer->frame_count++];
    *frame = (struct answer_frame){.start_line = found->start_line, .line = found->line};
    if (answers_add_string(answers, found->name, &frame->system_name) ||
        answers_add_string(answers, found->file, &frame->filename))
        return -ENOMEM;
    if (answers_find_readable(answers, frame->system_name, &frame->name))
        return 0;
    char readable[FUNCTIONS_READABLE_SIZE];
    functions_make_readable(&image->functions, found->name, readable);
    return answers_add_readable(answers, frame->system_name, readable, &frame->name);
}

static int add_frames(struct image *image, uint64_t address, const struct function *function,
                      struct answer *answer)
{
    const struct debug_frame *frames = nullptr;
    size_t count = 0;
    /* Proving that DWARF has no function at an address takes a walk through its whole unit. */
    if (image->debug_info && !function->is_padding &&
        debug_info_find(image->debug_info, address, &frames, &count))
        return -ENOMEM;
    /* The symbol wins, since DWARF leaves out the scope of functions with internal linkage. */
    struct debug_frame outermost = count ? frames[count - 1] : (struct debug_frame){.file = ""};
    if (function->symbol[0])
        outermost.name = function->symbol;
    if (!outermost.name)
        return 0;

    for (size_t i = 0; i + 1 < count; i++) {
        if (add_frame(image, &frames[i], answer))
            return -ENOMEM;
    }
    return add_frame(image, &outermost, answer);
}

int image_answer(struct image *image, uint64_t address)
{
    struct function function;
    functions_find(&image->functions, address, &function);
    struct answer answer;
    answer.function_start = function.start;
    answer.frame_count = 0;
    int err = add_frames(image, address, &function, &answer);
    return err ? err : answers_add(&image->answers, address, &answer);
}

size_t image_cache_memory(const struct image *image)
{
    return answers_memory(&image->answers) + debug_info_cache_memory(image->debug_info);
}

void image_shrink_caches(struct image *image)
{
    if (debug_info_cache_memory(image->debug_info) > answers_memory(&image->answers))
        debug_info_drop_caches(image->debug_info);
    else
        answers_clear(&image->answers);
}

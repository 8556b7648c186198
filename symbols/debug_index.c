#include "symbols/debug_index.h"

#include <errno.h>
#include <fts.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "symbols/dwarf_copy.h"

struct debug_index_file {
    char *path;
    int worth;
};

static int add_file(struct debug_index *index, struct elf_file *file)
{
    char id_text[BUILD_ID_TEXT_SIZE];
    build_id_format(&file->build_id, id_text);
    if (ARRAY_RESERVE(index->files, index->capacity, index->build_ids.count + 1))
        return -ENOMEM;
    uint32_t id;
    int added = intern_add(&index->build_ids, id_text, strlen(id_text), &id);
    if (added < 0)
        return added;

    GElf_Shdr section;
    int worth = 2 * dwarf_copy_is_possible(file) + elf_file_section(file, ".symtab", &section);
    if (added || worth > index->files[id].worth) {
        if (!added)
            free(index->files[id].path);
        index->files[id] = (struct debug_index_file){file->path, worth};
        file->path = nullptr;
    }
    return 0;
}

static int add_path(struct debug_index *index, const char *path)
{
    struct elf_file *file;
    int err = elf_file_open_path(path, &file);
    if (err)
        return err == -ENOMEM ? err : 0;
    err = file->build_id.size ? add_file(index, file) : 0;
    elf_file_close(file);
    return err;
}

int debug_index_add_folder(struct debug_index *index, const char *folder)
{
    FTS *tree = fts_open((char *[]){(char *)folder, nullptr},
                         FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, nullptr);
    if (!tree)
        return -errno;
    int err = 0;
    for (FTSENT *entry; !err && (entry = fts_read(tree));) {
        if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
            err = add_path(index, entry->fts_path);
        else if (entry->fts_level == FTS_ROOTLEVEL)
            err = -entry->fts_errno;
    }
    (void)fts_close(tree);
    return err;
}

const char *debug_index_find(const struct debug_index *index, const char *build_id)
{
    uint32_t id;
    return intern_find(&index->build_ids, build_id, strlen(build_id), &id) ? index->files[id].path
                                                                           : nullptr;
}

void debug_index_clear(struct debug_index *index)
{
    for (size_t i = 0; i < index->build_ids.count; i++)
        free(index->files[i].path);
    free(index->files);
    intern_clear(&index->build_ids);
    *index = (struct debug_index){};
}

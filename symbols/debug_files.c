#include "symbols/debug_files.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "base/log.h"
#include "symbols/dwarf_copy.h"
#include "symbols/expand.h"

#define SYSTEM_FOLDER "/usr/lib/debug"

struct search {
    struct build_id id;
    uint32_t checksum; /* Counts if there is no build ID. */
    bool wants_supplement;
    struct elf_file *found;
    int err;
};

static int add_folder(struct debug_files *files, const char *folder)
{
    char *copy = strdup(folder);
    if (copy)
        files->folders.items[files->folders.count++] = copy;
    return copy ? 0 : -ENOMEM;
}

static int set_server(struct debuginfod *client, const char *url)
{
    char *variable;
    if (asprintf(&variable, "DEBUGINFOD_URLS=%s", url) < 0)
        return -ENOMEM;
    client->urls_variable = variable;
    return 0;
}

int debug_files_init(struct debug_files *files, const struct config *config, bool may_spawn)
{
    const struct config_list *extra = &config->symbols.debug_dirs;
    files->folders.items = calloc(extra->count + 1, sizeof *files->folders.items);
    int err = files->folders.items ? 0 : -ENOMEM;
    for (size_t i = 0; !err && i <= extra->count; i++)
        err = add_folder(files, i < extra->count ? extra->items[i] : SYSTEM_FOLDER);
    if (err || !config->symbols.debuginfod)
        return err;
    if (may_spawn)
        return set_server(&files->debuginfod, config->symbols.debuginfod);
    log_message("symbols.debuginfod is ignored inside a program; use an agent, or name the "
                "profiles later with `profcast merge`");
    return 0;
}

void debug_files_clear(struct debug_files *files)
{
    config_list_clear(&files->folders);
    free(files->debuginfod.urls_variable);
    *files = (struct debug_files){};
}

static int add_to_checksum(const void *bytes, size_t size, void *context)
{
    uLong *checksum = context;
    *checksum = crc32_z(*checksum, bytes, size);
    return 0;
}

static bool is_match(struct search *search, const struct elf_file *file)
{
    GElf_Shdr section;
    if (!build_id_equals(&search->id, &file->build_id) ||
        !(search->wants_supplement || dwarf_copy_is_possible(file) ||
          elf_file_section(file, ".symtab", &section)))
        return false;
    if (search->id.size)
        return true;
    uLong checksum = 0;
    int err = expand(file, (struct expand_source){.size = (uint64_t)file->status.st_size},
                     add_to_checksum, &checksum);
    if (err == -ENOMEM)
        search->err = err;
    return !err && checksum == search->checksum;
}

static bool is_over(const struct search *search)
{
    return search->err ||
           (search->found && (search->wants_supplement || dwarf_copy_is_possible(search->found)));
}

/* Takes the outcome of opening a file. One with symbols alone is kept until a better turns up. */
static void consider(struct search *search, int err, struct elf_file *file)
{
    if (err == -ENOMEM)
        search->err = err;
    if (!err && is_match(search, file)) {
        elf_file_close(search->found);
        search->found = file;
    } else if (!err) {
        elf_file_close(file);
    }
}

[[gnu::format(printf, 2, 3)]] static void try_path(struct search *search, const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    if (length >= sizeof path || is_over(search))
        return;
    struct elf_file *file = nullptr;
    int err = elf_file_open_path(path, &file);
    consider(search, err, file);
}

static void try_folders(struct search *search, const struct debug_files *files, const char *name)
{
    char id[BUILD_ID_TEXT_SIZE];
    build_id_format(&search->id, id);
    for (size_t i = 0; i < files->folders.count; i++) {
        if (search->id.size)
            try_path(search, "%s/.build-id/%.2s/%s.debug", files->folders.items[i], id, id + 2);
        if (name[0])
            try_path(search, "%s/%s", files->folders.items[i], basename(name));
    }
}

static int finish(struct search *search, struct debug_files *files, struct elf_file **out)
{
    if (!is_over(search)) {
        struct elf_file *file = nullptr;
        int err = debuginfod_fetch(&files->debuginfod, &search->id, &file);
        consider(search, err, file);
    }
    if (search->err)
        elf_file_close(search->found);
    *out = search->err ? nullptr : search->found;
    return search->err;
}

/* A link section holds a name and then what identifies the file. Returns its size, or 0. */
static size_t read_link(const struct elf_file *file, const char *name, char link[PATH_MAX])
{
    GElf_Shdr section;
    if (!file || !elf_file_section(file, name, &section) || section.sh_size > PATH_MAX ||
        elf_file_read(file, section.sh_offset, link, section.sh_size) ||
        !memchr(link, '\0', section.sh_size)) {
        link[0] = '\0';
        return 0;
    }
    return section.sh_size;
}

/* With its last slash. */
static int folder_length(const char *path)
{
    return (int)(basename(path) - path);
}

int debug_files_find(struct debug_files *files, const struct build_id *id,
                     const struct elf_file *stripped, const char *trusted_path,
                     struct elf_file **out)
{
    struct search search = {.id = *id};
    char link[PATH_MAX];
    size_t size = read_link(stripped, ".gnu_debuglink", link);
    if (size > strlen(link) + sizeof search.checksum)
        memcpy(&search.checksum, link + size - sizeof search.checksum, sizeof search.checksum);
    else
        link[0] = '\0';

    try_folders(&search, files, link);
    if (link[0] && trusted_path) {
        int length = folder_length(trusted_path);
        try_path(&search, "%.*s%s", length, trusted_path, basename(link));
        try_path(&search, "%.*s.debug/%s", length, trusted_path, basename(link));
        for (size_t i = 0; i < files->folders.count; i++)
            try_path(&search, "%s/%.*s%s", files->folders.items[i], length, trusted_path,
                     basename(link));
    }
    return finish(&search, files, out);
}

int debug_files_find_supplement(struct debug_files *files, const struct elf_file *file,
                                const char *trusted_path, struct elf_file **out)
{
    *out = nullptr;
    char link[PATH_MAX];
    size_t size = read_link(file, ".gnu_debugaltlink", link), name_size = strlen(link) + 1;
    if (size <= name_size)
        return size ? -ENOENT : 0;
    struct search search = {.id = build_id_from(link + name_size, size - name_size),
                            .wants_supplement = true};

    try_folders(&search, files, link);
    /* Debug packages that were unpacked somewhere else still name the system's folder. */
    if (!strncmp(link, SYSTEM_FOLDER "/", sizeof SYSTEM_FOLDER) && !strstr(link, "..")) {
        for (size_t i = 0; i < files->folders.count; i++)
            try_path(&search, "%s/%s", files->folders.items[i], link + sizeof SYSTEM_FOLDER);
    }
    if (trusted_path) {
        int length = folder_length(trusted_path);
        try_path(&search, "%.*s%s", link[0] == '/' ? 0 : length, trusted_path, link);
        try_path(&search, "%.*s%s", length, trusted_path, basename(link));
    }
    int err = finish(&search, files, out);
    return err || *out ? err : -ENOENT;
}

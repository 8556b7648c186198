#include "exporter/archive.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/log.h"
#include "exporter/folder.h"
#include "exporter/hash.h"
#include "exporter/profile_name.h"
#include "exporter/records.h"

/* The folder is listed once for each such fraction of the cap that is written, which also notices
 * what other processes wrote. Trimming frees that much, so that the next write needs no listing. */
enum {
    LISTINGS_PER_CAP = 16
};

struct archive {
    struct archive_options options;
    char *folder;
    uint64_t serial;
    struct records allowances; /* By service: the bytes that may be written before a listing. */
    struct records peaks;      /* By series: the name of its file. */
    bool has_deleted;
};

int archive_create(const struct archive_options *options, struct archive **out)
{
    struct archive *archive = calloc(1, sizeof *archive);
    if (!archive || !(archive->folder = strdup(options->folder))) {
        free(archive);
        return -ENOMEM;
    }
    archive->options = *options;
    *out = archive;
    return 0;
}

void archive_destroy(struct archive *archive)
{
    if (!archive)
        return;
    records_clear(&archive->allowances);
    records_clear(&archive->peaks);
    free(archive->folder);
    free(archive);
}

static bool is_profile_of_service(const void *service, struct folder_file *file)
{
    struct profile_name name;
    if (!profile_name_parse(file->name, &name, &file->age))
        return false;
    file->is_precious = name.kind == PROFILE_KILLED;
    return !service || !strcmp(name.service, service);
}

static void keep_under_cap(struct archive *archive, const char *service, const char *newest,
                           uint64_t written)
{
    if (!archive->options.cap_is_per_service)
        service = nullptr;
    uint64_t *allowance =
        records_get(&archive->allowances, hash_text(0, service), sizeof *allowance);
    if (!allowance)
        return;
    if (written <= *allowance) {
        *allowance -= written;
        return;
    }

    struct folder_listing listing;
    if (folder_list(archive->folder, is_profile_of_service, service, &listing))
        return;
    uint64_t cap = archive->options.max_size, step = cap / LISTINGS_PER_CAP;
    if (listing.size > cap && folder_trim(archive->folder, &listing, cap - step, newest) &&
        !archive->has_deleted) {
        archive->has_deleted = true;
        log_message("the profiles%s%s in %s have reached %s, so the oldest are being deleted",
                    service ? " of " : "", service ? service : "", archive->folder,
                    archive->options.cap_setting);
    }
    uint64_t room = listing.size < cap ? cap - listing.size : 0;
    *allowance = room < step ? room : step;
    folder_listing_clear(&listing);
}

static void replace_peak(struct archive *archive, const struct parcel *parcel, const char *name)
{
    uint64_t series = hash_bytes(0, parcel->series.data, parcel->series.size);
    char *previous = records_get(&archive->peaks, series, NAME_MAX + 1);
    if (!previous)
        return;
    if (*previous)
        file_remove(archive->folder, previous);
    memcpy(previous, name, strlen(name) + 1);
}

static int compress_as(enum compress_format format, struct bytes packed, struct bytes *out)
{
    if (compress_detect(packed.data, packed.size) == format)
        return compress_pack(COMPRESS_NONE, packed.data, packed.size, out);
    struct bytes bare;
    int err = compress_unpack(packed.data, packed.size, PROFILE_MAX_SIZE, &bare);
    if (err)
        return err;
    err = compress_pack(format, bare.data, bare.size, out);
    free(bare.data);
    return err;
}

static uint32_t hash_labels(const struct parcel *parcel)
{
    struct profile_label label = {};
    uint64_t hash = 0;
    parcel_next_label(parcel, &label); /* The first is `instance`, which every series has. */
    while (parcel_next_label(parcel, &label))
        hash = hash_text(hash_text(hash, label.key), label.text);
    return (uint32_t)hash;
}

int archive_write(struct archive *archive, const struct parcel *parcel, int64_t time_ns,
                  char name[NAME_MAX + 1])
{
    const struct archive_options *options = &archive->options;
    struct profile_name parts = {.kind = parcel->kind,
                                 .time_ns = time_ns,
                                 .run = options->run,
                                 .serial = ++archive->serial,
                                 .labels = hash_labels(parcel),
                                 .format = options->format};
    profile_name_set_service(&parts, parcel_service(parcel));
    profile_name_format(&parts, name);

    struct bytes content;
    int err = compress_as(options->format, parcel->profile, &content);
    if (err)
        return err;
    mode_t mode = options->folder_mode & 0666;
    err = file_write(archive->folder, name, content, mode);
    if (err == -ENOENT && !(err = folder_create(archive->folder, options->folder_mode)))
        err = file_write(archive->folder, name, content, mode);
    free(content.data);
    if (err)
        return err;

    if (parcel->kind == PROFILE_PEAK)
        replace_peak(archive, parcel, name);
    keep_under_cap(archive, parts.service, name, content.size);
    return 0;
}

#include "exporter/file_sink.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"
#include "base/log.h"
#include "config/text.h"
#include "exporter/archive.h"
#include "exporter/profile_name.h"

static constexpr mode_t FOLDER_MODE = 0777;

struct file_sink {
    struct sink sink;
    struct archive *archive;
    enum compress_format format;
    uint32_t run;
    /* For each kind, the newest file that has samples; empty if there is none. */
    char newest[PROFILE_KIND_COUNT][NAME_MAX + 1];

    pthread_mutex_t lock;
    /* The first kind, in the enum's order, whose newest such file is still there. */
    enum profile_kind shown_kind;
    char shown_name[NAME_MAX + 1];
};

int file_sink_prepare(const struct config *config)
{
    int err = folder_create(config->output.dir, FOLDER_MODE);
    if (!err && faccessat(AT_FDCWD, config->output.dir, W_OK | X_OK, AT_EACCESS))
        err = -errno;
    return err;
}

static bool has_file(const struct file_sink *files, enum profile_kind kind)
{
    char path[PATH_MAX];
    return *files->newest[kind] && !path_join(path, files->sink.place, files->newest[kind]) &&
           !access(path, F_OK);
}

/* After each write, which may have deleted other files. It is not left to the summary, whose caller
 * must not wait for a disk. */
static void choose_shown_file(struct file_sink *files)
{
    enum profile_kind kind = 0;
    while (kind < PROFILE_KIND_COUNT && !has_file(files, kind))
        kind++;
    pthread_mutex_lock(&files->lock);
    files->shown_kind = kind;
    if (kind < PROFILE_KIND_COUNT)
        memcpy(files->shown_name, files->newest[kind], sizeof files->shown_name);
    pthread_mutex_unlock(&files->lock);
}

static void write_file(struct sink *sink, struct attempt *attempt)
{
    struct file_sink *files = (struct file_sink *)sink;
    char name[NAME_MAX + 1];
    int err = archive_write(files->archive, &attempt->parcel, attempt->summary->time_ns, name);
    if (err) {
        /* A limit on the size of files stops this profile only. */
        attempt->outcome =
            outcome_of_error(err == -EFBIG ? VERDICT_REFUSED : VERDICT_UNAVAILABLE, err);
        return;
    }
    attempt->outcome = (struct outcome){.verdict = VERDICT_DELIVERED};
    if (!attempt->summary->is_empty)
        memcpy(files->newest[attempt->parcel.kind], name, sizeof name);
    choose_shown_file(files);
}

static void destroy(struct sink *sink)
{
    struct file_sink *files = (struct file_sink *)sink;
    archive_destroy(files->archive);
    pthread_mutex_destroy(&files->lock);
    free(sink->place);
    free(files);
}

int file_sink_create(const struct config *config, uint32_t run, struct sink **out)
{
    struct file_sink *files = malloc(sizeof *files);
    if (!files)
        return -ENOMEM;
    bool is_zstd = config->output.compression == CONFIG_COMPRESSION_ZSTD;
    *files = (struct file_sink){
        .sink = {.start = write_file, .destroy = destroy, .id = "files"},
        .format = is_zstd ? COMPRESS_ZSTD : COMPRESS_GZIP,
        .run = run,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .shown_kind = PROFILE_KIND_COUNT,
    };
    struct archive_options options = {.folder = config->output.dir,
                                      .folder_mode = FOLDER_MODE,
                                      .format = files->format,
                                      .max_size = config->output.max_size,
                                      .cap_is_per_service = true,
                                      .cap_setting = "output.max_size",
                                      .run = run};
    files->sink.place = strdup(config->output.dir);
    if (!files->sink.place || archive_create(&options, &files->archive)) {
        destroy(&files->sink);
        return -ENOMEM;
    }
    *out = &files->sink;
    return 0;
}

enum compress_format file_sink_format(const struct sink *sink)
{
    return ((const struct file_sink *)sink)->format;
}

static void append_for_shell(struct text *command, const char *word)
{
    if (!word[strspn(word, TEXT_ALPHANUMERIC "/._-+")]) {
        text_add(command, "%s", word);
        return;
    }
    text_add(command, "'");
    for (; *word; word++) {
        if (*word == '\'')
            text_add(command, "'\\''");
        else if (text_is_control(*word))
            text_add(command, "'?'"); /* A message cannot hold it, but a glob finds it. */
        else
            text_add(command, "%c", *word);
    }
    text_add(command, "'");
}

static void log_own_verbs(const struct file_sink *files)
{
    /* The command is named as the user named it, because it may not be installed. */
    struct text *command = TEXT_BUFFER(PATH_MAX), *folder = TEXT_BUFFER(PATH_MAX);
    append_for_shell(command, strcmp(program_invocation_short_name, "profcast")
                                  ? "profcast"
                                  : program_invocation_name);
    append_for_shell(folder, files->sink.place);
    log_message("see them with `top`, or as a graph with `flame`: %s top --run " PROFILE_NAME_RUN
                " %s",
                command->data, files->run, folder->data);
}

void file_sink_log_command(struct sink *sink)
{
    struct file_sink *files = (struct file_sink *)sink;
    struct text *pattern = TEXT_BUFFER(PATH_MAX);
    append_for_shell(pattern, sink->place);

    pthread_mutex_lock(&files->lock);
    const struct profile_kind_info *kind =
        files->shown_kind < PROFILE_KIND_COUNT ? profile_kind_info(files->shown_kind) : nullptr;
    if (kind && kind->is_snapshot) /* Snapshots must not be summed. */
        text_add(pattern, "/%s", files->shown_name);
    else if (kind)
        text_add(pattern, "/*.%s.*." PROFILE_NAME_RUN "-*%s", kind->name, files->run,
                 profile_name_extension(files->format));
    pthread_mutex_unlock(&files->lock);

    if (kind)
        log_own_verbs(files);
    if (kind && files->format == COMPRESS_ZSTD)
        log_message("open with: zstd -dqf %s && go tool pprof -top %.*s", pattern->data,
                    (int)(pattern->length - strlen(".zst")), pattern->data);
    else if (kind)
        log_message("open with: go tool pprof -top %s", pattern->data);
}

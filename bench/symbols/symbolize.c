/* Drives the symbolizer from standard input, for its benchmark and its tests.
 *
 * Usage: symbolize [--embedded] [SETTING FLAGS]
 *
 * Each command is a line, and each reply ends with an empty line.
 *   open trusted|untrusted|absent BUILD-ID|- PATH   opens and selects the next module: 0, 1, 2...
 *   use NUMBER, close NUMBER                        select a module, or close it
 *   describe                                        whether the module has source lines
 *   0xADDRESS                                       name, system name, file, line and start line
 *   usage                                           CPU time in ns, and /proc/self/status */
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "config/config.h"
#include "symbols/elf_file.h"
#include "symbols/symbols.h"

static struct {
    struct symbols_module *module;
    int fd;
} files[4096];
static size_t file_count, selected;

static void open_module(struct symbols *symbols, char *arguments)
{
    const char *mode = strsep(&arguments, " "), *id_text = strsep(&arguments, " ");
    if (!mode || !arguments || file_count == ARRAY_LENGTH(files))
        errx(2, "open needs a mode, a build ID, a path and a free slot");
    struct build_id id = build_id_parse(id_text);
    struct symbols_source source = {
        .fd = strcmp(mode, "absent") ? open(arguments, O_RDONLY | O_CLOEXEC) : -1,
        .path = arguments,
        .path_is_trusted = !strcmp(mode, "trusted"),
        .build_id = id.bytes,
        .build_id_size = id.size,
    };
    selected = file_count++;
    files[selected].fd = source.fd;
    if (symbols_open(symbols, &source, &files[selected].module))
        errx(1, "out of memory");
}

static void close_module(size_t number)
{
    if (!files[number].module)
        return;
    symbols_close(files[number].module);
    files[number].module = nullptr;
    if (files[number].fd >= 0)
        close(files[number].fd);
}

static struct symbols_module *selected_module(void)
{
    if (!files[selected].module)
        errx(2, "no module is selected");
    return files[selected].module;
}

/* A damaged file can put the separators into a name. */
static void print_field(const char *text)
{
    while (*text) {
        size_t length = strcspn(text, "\t\n");
        (void)fwrite_unlocked(text, 1, length, stdout);
        text += length + (text[length] != '\0');
    }
    putchar_unlocked('\t');
}

static void print_frames(uint64_t address)
{
    const struct profile_line *lines;
    size_t count;
    if (symbols_resolve(selected_module(), address, &lines, &count))
        errx(1, "out of memory");
    for (size_t i = 0; i < count; i++) {
        print_field(lines[i].name);
        print_field(lines[i].system_name);
        print_field(lines[i].filename);
        printf("%" PRId64 "\t%" PRId64 "\n", lines[i].line, lines[i].start_line);
    }
}

static void print_description(void)
{
    struct profile_mapping mapping = {};
    symbols_describe(selected_module(), &mapping);
    puts(mapping.has_line_numbers ? "lines" : "functions");
}

static void print_usage(void)
{
    printf("CpuNs:\t%" PRIu64 "\n", clock_ns(CLOCK_PROCESS_CPUTIME_ID));
    FILE *status = fopen("/proc/self/status", "re");
    if (!status)
        err(1, "/proc/self/status");
    for (int byte; (byte = getc(status)) != EOF;)
        putchar(byte);
    (void)fclose(status);
}

static void obey(struct symbols *symbols, char *line)
{
    const char *command = strsep(&line, " ");
    size_t number = line ? strtoul(line, nullptr, 10) % ARRAY_LENGTH(files) : 0;
    if (!strncmp(command, "0x", 2))
        print_frames(strtoull(command, nullptr, 16));
    else if (!strcmp(command, "open"))
        open_module(symbols, line);
    else if (!strcmp(command, "use"))
        selected = number;
    else if (!strcmp(command, "close"))
        close_module(number);
    else if (!strcmp(command, "describe"))
        print_description();
    else if (!strcmp(command, "usage"))
        print_usage();
    else
        errx(2, "unknown command %s", command);
}

int main(int argc, char **argv)
{
    int embedded = argc > 1 && !strcmp(argv[1], "--embedded");
    struct config_input input = {.flags = argv + 1 + embedded,
                                 .flag_count = (size_t)(argc - 1 - embedded)};
    struct config *config;
    struct config_error error;
    if (config_load(&input, &config, &error))
        errx(2, "%s", error.message);
    struct symbols *symbols;
    if (symbols_create(config, embedded, &symbols))
        errx(1, "out of memory");
    config_destroy(config);

    bool is_dialogue = lseek(STDIN_FILENO, 0, SEEK_CUR) < 0;
    for (char line[8192]; fgets(line, sizeof line, stdin);) {
        line[strcspn(line, "\n")] = '\0';
        obey(symbols, line);
        putchar('\n');
        if (is_dialogue)
            (void)fflush(stdout);
    }
    for (size_t i = 0; i < file_count; i++)
        close_module(i);
    symbols_destroy(symbols);
    return 0;
}

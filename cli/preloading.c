#include "cli/preloading.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/installation.h"
#include "base/log.h"
#include "config/config.h"

#define LIBRARY_NAME "libprofcast.so"
#define LOCKS_NAME "libprofcast-locks.so"

static char *find_preload(const char *name)
{
    char *library =
        installation_find("/proc/self/exe", INSTALLATION_COMMAND, INSTALLATION_PRELOADS, name);
    if (library && strpbrk(library, ":;$"))
        log_message("the loader cannot preload a path with ':', ';' or '$' in it: %s", library);
    else if (!library || access(library, R_OK))
        log_message("cannot find %s beside the profcast command or in its ../lib/profcast: %s",
                    name, strerror(errno));
    else
        return library;
    free(library);
    return nullptr;
}

char *preloading_find_library(bool with_locks)
{
    char *locks = with_locks ? find_preload(LOCKS_NAME) : nullptr;
    bool is_missing = with_locks && !locks;
    free(locks);
    return is_missing ? nullptr : find_preload(LIBRARY_NAME);
}

static bool prepend(const char *variable, const char *item, size_t length)
{
    const char *old = getenv(variable);
    char *value;
    if (asprintf(&value, "%.*s%s%s", (int)length, item, old && *old ? ":" : "", old ? old : "") < 0)
        return false;
    bool is_set = !setenv(variable, value, true);
    free(value);
    return is_set;
}

bool preloading_set_environment(const char *library, bool with_locks, const char *tree_text)
{
    /* LD_PRELOAD is split at spaces, and LD_LIBRARY_PATH is not. */
    if (strchr(library, ' ')) {
        if (!prepend("LD_LIBRARY_PATH", library, (size_t)(strrchr(library, '/') - library)))
            return false;
        library = LIBRARY_NAME;
    }
    char *locks = nullptr;
    int folder = (int)(strlen(library) - strlen(LIBRARY_NAME));
    bool has_locks = with_locks && asprintf(&locks, "%.*s" LOCKS_NAME, folder, library) >= 0 &&
                     prepend("LD_PRELOAD", locks, strlen(locks));
    free(locks);
    if (has_locks != with_locks)
        return false;
    /* First, so that it stands in front of a preloaded allocator. */
    return prepend("LD_PRELOAD", library, strlen(library)) &&
           !setenv(CONFIG_TREE_VARIABLE, tree_text, true);
}

static int open_command(const char *command)
{
    if (strchr(command, '/'))
        return open(command, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    const char *path = getenv("PATH");
    char *folders = strdup(path ? path : "/bin:/usr/bin");
    int file = -1;
    for (char *rest = folders, *folder; file < 0 && (folder = strsep(&rest, ":"));) {
        char *candidate;
        if (asprintf(&candidate, "%s/%s", *folder ? folder : ".", command) < 0)
            break;
        if (!access(candidate, X_OK))
            file = open(candidate, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        free(candidate);
    }
    free(folders);
    return file;
}

static bool needs_loader(int file, const Elf64_Ehdr *elf)
{
    Elf64_Phdr header;
    for (size_t index = 0; index < elf->e_phnum; index++) {
        off_t offset = (off_t)(elf->e_phoff + index * sizeof header);
        if (pread(file, &header, sizeof header, offset) != sizeof header ||
            header.p_type == PT_INTERP)
            return true;
    }
    return false;
}

static const char *obstacle(int file, const char *command)
{
    struct stat status;
    Elf64_Ehdr elf;
    if (fstat(file, &status) || pread(file, &elf, sizeof elf, 0) != sizeof elf ||
        memcmp(elf.e_ident, ELFMAG, SELFMAG) != 0)
        return nullptr;
    if ((status.st_mode & S_ISUID && status.st_uid != getuid()) ||
        (status.st_mode & S_ISGID && status.st_gid != getgid()))
        return "is setuid or setgid";
    if (getuid() && fgetxattr(file, "security.capability", nullptr, 0) > 0)
        return "has file capabilities";
    if (elf.e_ident[EI_CLASS] != ELFCLASS64)
        return "is a 32-bit program";
    bool is_loader = !strncmp(basename(command), "ld-linux", strlen("ld-linux"));
    return is_loader || needs_loader(file, &elf) ? nullptr : "is statically linked";
}

void preloading_check_command(const char *command)
{
    int file = open_command(command);
    if (file < 0)
        return;
    const char *reason = obstacle(file, command);
    if (reason)
        log_message("%s %s, so the loader will not put the profiler into it", command, reason);
    close(file);
}

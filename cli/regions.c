#include "cli/regions.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"

#define REGION_NAME "/memfd:profcast (deleted)"

static bool forget_wanted(struct regions *regions, ino_t inode)
{
    for (size_t index = 0; index < regions->wanted_count; index++) {
        if (regions->wanted[index] == inode) {
            regions->wanted[index] = regions->wanted[--regions->wanted_count];
            return true;
        }
    }
    return false;
}

static FILE *open_proc(const char *folder, const char *name)
{
    char path[128];
    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
    return fopen(path, "re");
}

static bool is_named_profcast(const char *folder)
{
    char name[32] = "";
    FILE *file = open_proc(folder, "comm");
    bool is_ours = file && fgets(name, sizeof name, file) && !strcmp(name, "profcast\n");
    if (file)
        (void)fclose(file);
    return is_ours;
}

static int list_mapped(const char *folder, struct regions *regions)
{
    FILE *maps = open_proc(folder, "maps");
    if (!maps)
        return errno == ENOENT ? -ESRCH : -errno;
    char *line = nullptr;
    int err = 0;
    for (size_t capacity = 0; !err && getline(&line, &capacity, maps) > 0;) {
        char *name = strstr(line, REGION_NAME);
        if (!name || (err = ARRAY_RESERVE(regions->wanted, regions->wanted_capacity,
                                          regions->wanted_count + 1)))
            continue;
        /* The inode follows the device, which has the line's first colon. */
        ino_t inode = strtoul(strchr(strchr(line, ':'), ' '), nullptr, 10);
        forget_wanted(regions, inode);
        regions->wanted[regions->wanted_count++] = inode;
    }
    free(line);
    (void)fclose(maps);
    return err;
}

/* `profcast run` has no region, but its agent has them all. */
static void list_agent_child(pid_t pid, struct regions *regions)
{
    char folder[64];
    char text[4096] = "";
    (void)snprintf(folder, sizeof folder, "/proc/%d/task/%d", pid, pid);
    FILE *children = is_named_profcast(folder) ? open_proc(folder, "children") : nullptr;
    if (!children)
        return;
    char *rest = fgets(text, sizeof text, children);
    for (long child; rest && (child = strtol(rest, &rest, 10));) {
        (void)snprintf(folder, sizeof folder, "/proc/%ld", child);
        if (is_named_profcast(folder))
            list_mapped(folder, regions);
    }
    (void)fclose(children);
}

static void map_if_wanted(const char *path, struct regions *regions)
{
    char target[sizeof REGION_NAME + 1] = "";
    struct stat status;
    if (readlink(path, target, sizeof target - 1) < 0 || strcmp(target, REGION_NAME) != 0)
        return;
    int file = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return;
    int seals = fcntl(file, F_GET_SEALS);
    struct region_header *header = MAP_FAILED;
    if (seals > 0 && seals & F_SEAL_SHRINK && !fstat(file, &status) &&
        status.st_size >= REGION_HEADER_SIZE &&
        !ARRAY_RESERVE(regions->headers, regions->capacity, regions->count + 1) &&
        forget_wanted(regions, status.st_ino))
        header = mmap(nullptr, REGION_HEADER_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (header != MAP_FAILED && header->magic == REGION_MAGIC && header->version == REGION_VERSION)
        regions->headers[regions->count++] = header;
    else if (header != MAP_FAILED)
        munmap(header, REGION_HEADER_SIZE);
}

static void search_descriptors(const char *folder, struct regions *regions)
{
    char pattern[128];
    glob_t found;
    (void)snprintf(pattern, sizeof pattern, "%s/fd/*", folder);
    if (!regions->wanted_count || glob(pattern, GLOB_NOSORT, nullptr, &found))
        return;
    for (size_t index = 0; index < found.gl_pathc; index++)
        map_if_wanted(found.gl_pathv[index], regions);
    globfree(&found);
}

static void search_engines(const char *pattern, struct regions *regions)
{
    glob_t found;
    if (!regions->wanted_count || glob(pattern, GLOB_NOSORT, nullptr, &found))
        return;
    for (size_t index = 0; index < found.gl_pathc; index++) {
        if (is_named_profcast(found.gl_pathv[index]))
            search_descriptors(found.gl_pathv[index], regions);
    }
    globfree(&found);
}

int regions_open(pid_t pid, struct regions *regions)
{
    *regions = (struct regions){};
    char folder[64];
    (void)snprintf(folder, sizeof folder, "/proc/%d", pid);
    int err = list_mapped(folder, regions);
    if (!err && !regions->wanted_count)
        list_agent_child(pid, regions);
    if (err || !regions->wanted_count)
        return err ? err : -ENODATA;

    /* The process may keep no descriptor, but its engine does: a thread of its own, or an agent. */
    search_descriptors(folder, regions);
    (void)snprintf(folder, sizeof folder, "/proc/%d/task/*", pid);
    search_engines(folder, regions);
    search_engines("/proc/[0-9]*", regions);
    return regions->count ? 0 : -EACCES;
}

void regions_close(struct regions *regions)
{
    while (regions->count)
        munmap(regions->headers[--regions->count], REGION_HEADER_SIZE);
    free(regions->headers);
    free(regions->wanted);
}

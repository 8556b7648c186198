#include "viewer/file_name.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "viewer/moment.h"

struct file_name file_name_read(const char *path)
{
    struct profile_name parts;
    struct file_name name = {};
    const char *time, *base = basename(path);
    /* `zstd -d` leaves the unpacked file beside its original. */
    struct text *packed = TEXT_BUFFER(NAME_MAX + sizeof ".gz");
    text_add(packed, "%s%s", base, fnmatch("*.pb", base, 0) ? "" : ".gz");
    if (!profile_name_parse(packed->data, &parts, &time) ||
        !moment_parse_stamp(time, &name.time_ns))
        return (struct file_name){.kind = KIND_ANY};
    name.kind = (int)parts.kind;
    name.serial = parts.serial;
    (void)snprintf(name.run, sizeof name.run, PROFILE_NAME_RUN, parts.run);
    (void)snprintf(name.service, sizeof name.service, "%s", parts.service);
    (void)snprintf(name.instance, sizeof name.instance, "%s.%s.%08" PRIx32, name.service, name.run,
                   parts.labels);
    return name;
}

bool file_name_is_excluded(const struct file_name *name, const struct selection *selection)
{
    return name->kind != KIND_ANY &&
           ((selection->kind != KIND_ANY && selection->kind != name->kind) ||
            !selection_wants_source(selection, name->service, name->run) ||
            (name->time_ns < selection->since_ns &&
             (uint64_t)selection->since_ns - (uint64_t)name->time_ns >= NS_PER_MS) ||
            name->time_ns >= selection->until_ns);
}

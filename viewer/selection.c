#include "viewer/selection.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/log.h"
#include "exporter/exporter.h"
#include "pprof/view.h"
#include "viewer/inputs.h"
#include "viewer/moment.h"

const char selection_help[] =
    "Selection:\n"
    "  --kind KIND           cpu, alloc, heap, peak, killed, wall or contention\n"
    "  --sample-type TYPE    The value to show, such as samples, alloc_objects or inuse_objects\n"
    "  --since TIME          Windows that begin, and snapshots taken, at TIME or later\n"
    "  --until TIME          Those before TIME\n"
    "  --service NAME        Files of this service\n"
    "  --run ID              Files of one run: the eight hex digits in their names\n"
    "  --thread NAME         Samples of this thread\n"
    "  --label KEY=VALUE     Samples with this label, such as pid=1234 or process=nginx\n"
    "  --focus REGEX         Samples with a matching function on their stack\n"
    "  --ignore REGEX        Samples without one\n"
    "  --hide REGEX          Charge matching functions to their callers\n"
    "TIME is a duration ago (90m), or 13:05, 2027-01-04 or 2027-01-04T13:05:00+01:00; it is in\n"
    "UTC unless it has an offset. NAME and VALUE may have * and ?. A repeated flag means either.\n";

enum flag {
    FLAG_KIND,
    FLAG_SAMPLE_TYPE,
    FLAG_SINCE,
    FLAG_UNTIL,
    FLAG_SERVICE,
    FLAG_RUN,
    FLAG_THREAD,
    FLAG_LABEL,
    FLAG_FOCUS,
    FLAG_IGNORE,
    FLAG_HIDE,
    FLAG_COUNT,
};

static enum flag find_flag(const char *flag)
{
    static const char *const names[FLAG_COUNT] = {
        "--kind",   "--sample-type", "--since", "--until",  "--service", "--run",
        "--thread", "--label",       "--focus", "--ignore", "--hide"};
    enum flag found = 0;
    while (found < FLAG_COUNT && strcmp(flag, names[found]))
        found++;
    return found;
}

bool selection_has_flag(const char *flag)
{
    return find_flag(flag) != FLAG_COUNT;
}

static bool set_kind(int *kind, const char *value)
{
    struct text *names = TEXT_BUFFER(128);
    for (*kind = 0; *kind < PROFILE_KIND_COUNT; ++*kind) {
        const char *name = profile_kind_info((enum profile_kind) * kind)->name;
        if (!strcmp(value, name))
            return true;
        text_add(names, " %s", name);
    }
    log_message("there is no kind \"%s\"; the kinds are:%s", value, names->data);
    return false;
}

static bool set_time(int64_t *time_ns, const char *flag, const char *value, int64_t now_ns)
{
    if (moment_parse(value, now_ns, time_ns))
        return true;
    log_message("%s: \"%s\" is not a time; write a duration ago such as 90m, or 13:05, 2027-01-04 "
                "or 2027-01-04T13:05:00+01:00",
                flag, value);
    return false;
}

static bool add_word(struct selection_words *words, const char *value)
{
    if (ARRAY_RESERVE(words->items, words->capacity, words->count + 1)) {
        log_message("out of memory");
        return false;
    }
    words->items[words->count++] = value;
    return true;
}

bool selection_set(struct selection *selection, const char *flag, const char *value, int64_t now_ns)
{
    switch (find_flag(flag)) {
    case FLAG_KIND:
        return set_kind(&selection->kind, value);
    case FLAG_SAMPLE_TYPE:
        selection->sample_type = value;
        return true;
    case FLAG_SINCE:
        return set_time(&selection->since_ns, flag, value, now_ns);
    case FLAG_UNTIL:
        return set_time(&selection->until_ns, flag, value, now_ns);
    case FLAG_SERVICE:
        return add_word(&selection->services, value);
    case FLAG_RUN:
        return add_word(&selection->runs, value);
    case FLAG_THREAD:
        return add_word(&selection->threads, value);
    case FLAG_LABEL:
        if (value[0] != '=' && strchr(value, '='))
            return add_word(&selection->labels, value);
        log_message("%s: write KEY=VALUE, not \"%s\"", flag, value);
        return false;
    case FLAG_FOCUS:
        return patterns_add(&selection->focus, flag, value);
    case FLAG_IGNORE:
        return patterns_add(&selection->ignore, flag, value);
    default:
        return patterns_add(&selection->hide, flag, value);
    }
}

void selection_clear(struct selection *selection)
{
    free(selection->services.items);
    free(selection->runs.items);
    free(selection->threads.items);
    free(selection->labels.items);
    patterns_clear(&selection->focus);
    patterns_clear(&selection->ignore);
    patterns_clear(&selection->hide);
    *selection = SELECTION_ALL;
}

bool selection_name_matches(const char *wanted, const char *name)
{
    return !strcmp(wanted, name) || (strpbrk(wanted, "*?") && !fnmatch(wanted, name, 0));
}

static bool allow(const struct selection_words *words, const char *name)
{
    for (size_t index = 0; index < words->count; index++) {
        if (selection_name_matches(words->items[index], name))
            return true;
    }
    return !words->count;
}

bool selection_wants_source(const struct selection *selection, const char *service, const char *run)
{
    return allow(&selection->services, service) && allow(&selection->runs, run);
}

const char *selection_series_value(const struct profile *profile, const char *pair)
{
    if (profile_has_comment(profile, INPUTS_RESULT_MARK))
        return nullptr;
    size_t cursor = 0, length = strcspn(pair, "=") + 1;
    const char *value = nullptr;
    for (const char *label;
         (label = profile_next_comment(profile, EXPORTER_LABEL_MARK, &cursor));) {
        if (strncmp(label, pair, length))
            continue;
        if (value)
            return nullptr;
        value = label + length;
    }
    return value;
}

static bool allow_value(const struct selection_words *labels, const char *pair, const char *value)
{
    size_t length = strcspn(pair, "=") + 1;
    for (size_t index = 0; index < labels->count; index++) {
        const char *other = labels->items[index];
        if (!strncmp(other, pair, length) && selection_name_matches(other + length, value))
            return true;
    }
    return false;
}

bool selection_wants_series(const struct selection *selection, const struct profile *profile)
{
    const struct selection_words *labels = &selection->labels;
    for (size_t index = 0; index < labels->count; index++) {
        const char *value = selection_series_value(profile, labels->items[index]);
        if (value && !allow_value(labels, labels->items[index], value))
            return false;
    }
    return true;
}

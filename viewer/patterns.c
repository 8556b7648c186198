#include "viewer/patterns.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/log.h"

bool patterns_add(struct patterns *patterns, const char *flag, const char *pattern)
{
    int err =
        ARRAY_RESERVE(patterns->compiled, patterns->capacity, patterns->count + 1)
            ? REG_ESPACE
            : regcomp(&patterns->compiled[patterns->count], pattern, REG_EXTENDED | REG_NOSUB);
    if (err) {
        char cause[128];
        regerror(err, nullptr, cause, sizeof cause);
        log_message("%s: \"%s\" is not a regular expression: %s", flag, pattern, cause);
        return false;
    }
    patterns->count++;
    intern_clear(&patterns->others);
    return true;
}

bool patterns_match(struct patterns *patterns, const char *name)
{
    if (!patterns->count)
        return false;
    size_t size = strlen(name);
    uint32_t id;
    if (intern_find(&patterns->others, name, size, &id))
        return false;
    if (intern_find(&patterns->matching, name, size, &id))
        return true;
    bool matches = false;
    for (size_t index = 0; index < patterns->count && !matches; index++)
        matches = !regexec(&patterns->compiled[index], name, 0, nullptr, 0);
    /* Without memory, the answer is only worked out again. */
    intern_add(matches ? &patterns->matching : &patterns->others, name, size, &id);
    return matches;
}

void patterns_clear(struct patterns *patterns)
{
    while (patterns->count)
        regfree(&patterns->compiled[--patterns->count]);
    free(patterns->compiled);
    intern_clear(&patterns->matching);
    intern_clear(&patterns->others);
    *patterns = (struct patterns){};
}

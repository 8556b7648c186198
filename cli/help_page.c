#include "cli/help_page.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/verbs.h"

enum {
    MAX_ENTRY_INDENT = 4
};

static int capture(const char *verb, char **text, size_t *size)
{
    FILE *memory = open_memstream(text, size), *terminal = stdout;
    if (!memory)
        return -errno;
    char *words[] = {"profcast", verb ? (char *)verb : "--help", "--help", nullptr};
    stdout = memory; /* glibc documents it as a variable that may be set. */
    int status = verbs_dispatch(3, words);
    stdout = terminal;
    return fclose(memory) ? -errno : status || !*size ? -EINVAL : 0;
}

/* `words` lie behind `text` in the same storage, so there is room. */
static void append(char *text, const char *words)
{
    char *end = strchr(text, '\0');
    *end = ' ';
    memmove(end + 1, words, strlen(words) + 1);
}

static void add_line(struct help_page *page, char *line)
{
    size_t indent = strspn(line, " ");
    char *words = line + indent;
    struct help_item *last = page->count ? &page->items[page->count - 1] : nullptr;
    if (indent > MAX_ENTRY_INDENT && last && last->term) {
        if (*last->text)
            append(last->text, words);
        else
            last->text = words;
    } else if (indent) {
        char *gap = strstr(words, "  ");
        char *text = gap ? gap + strspn(gap, " ") : strchr(words, '\0');
        if (gap)
            *gap = '\0';
        if (last && last->term && !*last->text && last->text[-1] == ',') {
            append(last->term, words);
            last->text = *text ? text : strchr(last->term, '\0');
        } else {
            page->items[page->count++] = (struct help_item){words, text};
        }
    } else {
        page->items[page->count++] = (struct help_item){.text = line};
    }
}

int help_page_read(const char *verb, struct help_page *out)
{
    *out = (struct help_page){};
    size_t size;
    int err = capture(verb, &out->storage, &size);
    if (err)
        return err;
    if (!(out->items = calloc(size, sizeof *out->items)))
        return -ENOMEM;
    for (char *rest = out->storage; rest && *rest;)
        add_line(out, strsep(&rest, "\n"));
    return 0;
}

void help_page_clear(struct help_page *page)
{
    free(page->items);
    free(page->storage);
    *page = (struct help_page){};
}

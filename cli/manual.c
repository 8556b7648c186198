/* manual.c: `profcast manual`, which the build runs for the manual page's VERBS and SETTINGS. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "cli/help_page.h"
#include "cli/verbs.h"

/* `check` takes the settings and no other flag. */
#define VERB_OF_SETTINGS "check"

/* As roff, in which a backslash or a line's first '.' would be a command, and '-' a hyphen. */
static void print_line(const char *text)
{
    bool is_code = false;
    (void)fputs("\\&", stdout);
    for (; *text; text++) {
        if (*text == '`')
            (void)fputs((is_code = !is_code) ? "\\fB" : "\\fR", stdout);
        else if (*text == '\\' || *text == '-')
            (void)fputs(*text == '-' ? "\\-" : "\\e", stdout);
        else
            putchar(*text);
    }
    putchar('\n');
}

static void print_bold(const char *text)
{
    (void)fputs("\\fB", stdout);
    print_line(text);
    puts(".ft R");
}

static void print_entry(const struct help_item *item)
{
    puts(".TP");
    print_bold(item->term);
    print_line(item->text);
}

static const struct help_item *first_entry(const struct help_page *page)
{
    const struct help_item *item = page->items;
    while (item < page->items + page->count && !item->term)
        item++;
    return item;
}

/* How many items at the end of `page` are the whole list of settings: all of it, or none. */
static size_t count_settings(const struct help_page *page, const struct help_page *settings)
{
    const struct help_item *first = first_entry(settings);
    size_t count = (size_t)(settings->items + settings->count - first);
    for (size_t index = 0; index < count; index++) {
        const char *term =
            count < page->count ? page->items[page->count - count + index].term : nullptr;
        if (!term || strcmp(term, first[index].term) != 0)
            return 0;
    }
    return count;
}

static int print_verb(const char *verb, const struct help_page *settings)
{
    struct help_page page;
    int err = help_page_read(verb, &page);
    if (!err) {
        size_t setting_count = count_settings(&page, settings);
        printf(".SS %s\n", verb);
        print_bold(page.items[0].text + strlen("Usage: "));
        for (size_t index = 1; index < page.count - setting_count; index++) {
            const struct help_item *item = &page.items[index], *previous = item - 1;
            if (item->term) {
                print_entry(item);
            } else if (*item->text) {
                if (previous->term || !*previous->text)
                    puts(".PP");
                print_line(item->text);
            }
        }
        if (setting_count)
            puts(".PP\nThe flags are those under\n.BR SETTINGS .");
    }
    help_page_clear(&page);
    return err;
}

/* config_walk() goes in the order of --help. */
static void print_setting(void *context, const char *key, const char *, enum config_source)
{
    const struct help_item **item = context;
    print_entry((*item)++);
    if (strcmp(key, "config") != 0)
        printf(".br\nIn the file:\n.B %s\n", key);
}

int manual_main(int, char **)
{
    struct help_page verbs, settings = {};
    struct config *defaults = nullptr;
    int err = help_page_read(nullptr, &verbs);
    err = err ? err : help_page_read(VERB_OF_SETTINGS, &settings);
    err = err ? err : config_load(&(struct config_input){}, &defaults, &(struct config_error){});
    puts(".SH VERBS");
    for (size_t index = 0; !err && index < verbs.count; index++) {
        if (verbs.items[index].term)
            err = print_verb(verbs.items[index].term, &settings);
    }
    if (!err) {
        puts(".SH SETTINGS");
        const struct help_item *item = first_entry(&settings);
        err = config_walk(defaults, print_setting, &item);
    }
    if (err)
        log_message("cannot make the manual: %s", strerror(-err));
    config_destroy(defaults);
    help_page_clear(&settings);
    help_page_clear(&verbs);
    return err ? EXIT_FAILURE : EXIT_SUCCESS;
}

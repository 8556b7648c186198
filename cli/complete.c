/* complete.c: `profcast complete WORD...`, which the shells' completion scripts run.
 *
 * The last word is the one being typed. The first line of the answer is "files", "pids", "words",
 * or "command N" if another command begins at the Nth word. After "words" come the candidates, each
 * with a tab and its meaning. The shell picks those that match. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/help_page.h"
#include "cli/verbs.h"
#include "config/text.h"

/* A term is a list such as "pause, resume" or "--since TIME, --label KEY=VALUE". */
static const char *next_name(const char *name)
{
    const char *comma = strstr(name, ", ");
    return comma ? comma + 2 : nullptr;
}

struct entry {
    bool exists;
    char placeholder[64]; /* Empty if it takes no value. */
    const char *text;
};

/* `word` may go on with "=VALUE". */
static struct entry find_entry(const struct help_page *page, const char *word)
{
    size_t length = strcspn(word, "=");
    for (const struct help_item *item = page->items; item < page->items + page->count; item++) {
        for (const char *name = item->term; name; name = next_name(name)) {
            if (strcspn(name, ", ") != length || strncmp(name, word, length) != 0)
                continue;
            struct entry entry = {.exists = true, .text = item->text};
            const char *value = name + length + 1;
            if (name[length] == ' ')
                (void)snprintf(entry.placeholder, sizeof entry.placeholder, "%.*s",
                               (int)strcspn(value, " "), value);
            return entry;
        }
    }
    return (struct entry){.text = ""};
}

static int sentence_length(const char *text)
{
    const char *end = strstr(text, ". ");
    size_t length = end ? (size_t)(end - text) : strlen(text);
    return (int)(length - (!end && length && text[length - 1] == '.'));
}

/* The flags, or else the verbs or actions. A term in capitals is a variable. */
static void offer_names(const struct help_page *page, bool wants_flags)
{
    puts("words");
    for (const struct help_item *item = page->items; item < page->items + page->count; item++) {
        for (const char *name = item->term; name; name = next_name(name)) {
            if (wants_flags ? *name == '-' : islower((unsigned char)*name))
                printf("%.*s\t%.*s\n", (int)strcspn(name, ", "), name, sentence_length(item->text),
                       item->text);
        }
    }
    if (wants_flags)
        puts("--help\tExplain the usage");
}

/* Without its remarks in parentheses. */
static void copy_sentence(const char *text, struct text *out)
{
    for (const char *end = text + sentence_length(text); text < end; text++) {
        if (!strncmp(text, " (", 2) && strchr(text, ')'))
            text = strchr(text, ')');
        else
            text_add_char(out, *text);
    }
}

/* Whether the sentence is nothing but single words, as in "cpu, alloc or heap". */
static bool lists_choices(const char *sentence)
{
    const char *space = strchr(sentence, ' ');
    while (space && space > sentence && space[-1] == ',')
        space = strchr(space + 1, ' ');
    return space && !strncmp(space, " or ", 4) && !strchr(space + 4, ' ');
}

static void offer_list(const char *list)
{
    for (size_t length; *list; list += length + strspn(list + length, ", ")) {
        length = strcspn(list, ", ");
        if (strncmp(list, "or ", 3) != 0)
            printf("%.*s\t\n", (int)length, list);
    }
}

static void offer_quoted(const char *text)
{
    for (const char *end; (text = strchr(text, '`')) && (end = strchr(++text, '`')); text = end + 1)
        printf("%.*s\t\n", (int)(end - text), text);
}

static void offer_values(struct entry flag)
{
    if (strstr(flag.placeholder, "PATH") || strstr(flag.placeholder, "FILE")) {
        puts("files");
        return;
    }
    puts("words");
    const char *takes = strstr(flag.text, "Takes ");
    struct text *sentence = TEXT_BUFFER(256);
    copy_sentence(takes ? takes + strlen("Takes ") : flag.text, sentence);
    if (lists_choices(sentence->data))
        offer_list(sentence->data);
    else
        offer_quoted(flag.text);
}

static void complete_verb(const struct help_page *page, char **words, int last)
{
    const char *usage = page->items[0].text;
    bool takes_command = strstr(usage, "COMMAND"), flags_have_ended = false;
    int operands = 0, index = 2;
    for (; index < last; index++) {
        const char *word = words[index];
        if (flags_have_ended || *word != '-') {
            if (takes_command)
                break;
            operands++;
        } else if (!strcmp(word, "--")) {
            flags_have_ended = true;
        } else if (!strchr(word, '=')) {
            struct entry flag = find_entry(page, word);
            if (*flag.placeholder && ++index == last) {
                offer_values(flag);
                return;
            }
        }
    }

    bool is_flag = index == last && !flags_have_ended && *words[last] == '-';
    if (is_flag && strchr(words[last], '='))
        offer_values(find_entry(page, words[last]));
    else if (!is_flag && takes_command)
        printf("command %d\n", index);
    else if (!is_flag && strstr(usage, "INPUT"))
        puts("files");
    else if (is_flag || !strstr(usage, "PID ACTION"))
        offer_names(page, true);
    else if (operands == 1)
        offer_names(page, false);
    else
        puts(operands ? "words" : "pids");
}

int complete_main(int argc, char **argv)
{
    struct help_page verbs, page = {};
    int err = help_page_read(nullptr, &verbs);
    if (!err && argc <= 2) {
        bool wants_flags = argc == 2 && *argv[1] == '-';
        offer_names(&verbs, wants_flags);
        if (wants_flags)
            puts("--version\tPrint the version");
    } else if (!err && find_entry(&verbs, argv[1]).exists && !strchr(argv[1], '=') &&
               !(err = help_page_read(argv[1], &page))) {
        complete_verb(&page, argv, argc - 1);
    }
    help_page_clear(&page);
    help_page_clear(&verbs);
    return err ? EXIT_FAILURE : EXIT_SUCCESS;
}

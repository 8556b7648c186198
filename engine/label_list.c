#include "engine/label_list.h"

#include <stdio.h>
#include <string.h>

enum {
    FIXED_LABELS = 3, /* The process's own, which no key of the program's hides. */
};

static size_t place_of(const struct label_list *list, const char *key)
{
    size_t index = 0;
    while (index < list->count && strcmp(list->labels[index].key, key) != 0)
        index++;
    return index;
}

const char *label_list_find(const struct label_list *list, const char *key)
{
    size_t index = place_of(list, key);
    return index < list->count ? list->labels[index].text : nullptr;
}

static void set(struct label_list *list, const char *key, const char *text)
{
    size_t index = place_of(list, key);
    if (index < FIXED_LABELS || index == LABEL_LIST_MAX)
        return;
    list->labels[index] = (struct profile_label){.key = key, .text = text};
    list->count += index == list->count;
}

/* Whether the bytes are known, or there is room to know them. */
static bool admit(struct intern *known, const char *bytes, size_t size, bool has_room, uint32_t *id)
{
    return intern_find(known, bytes, size, id) ||
           (has_room && intern_add(known, bytes, size, id) > 0);
}

/* In the text, the value follows its key. */
static const char *capped_value(struct label_list *list, const struct profile_label *label)
{
    uint32_t key, pair;
    size_t key_size = strlen(label->key) + 1;
    if (!admit(&list->keys, label->key, key_size, list->keys.count < LABEL_LIST_MAX_KEYS, &key))
        return "";
    size_t pair_count = list->pairs.count;
    bool is_kept = admit(&list->pairs, label->key, key_size + strlen(label->text),
                         list->value_counts[key] < LABEL_LIST_MAX_VALUES, &pair);
    list->value_counts[key] += list->pairs.count - pair_count;
    return is_kept ? label->text : "[other]";
}

/* An ID of zeros means none, as in W3C trace context. */
static const char *hex(char *text, const char *bytes, size_t size)
{
    for (size_t index = 0; index < size; index++)
        (void)snprintf(text + 2 * index, 3, "%02x", (unsigned char)bytes[index]);
    return strspn(text, "0") == 2 * size ? "" : text;
}

static void set_span(struct label_list *list, const char *record)
{
    uint32_t id;
    if (!admit(&list->spans, record, LABELS_SPAN_RECORD_SIZE,
               list->spans.count < LABEL_LIST_MAX_SPANS, &id))
        return;
    set(list, "trace_id", hex(list->trace_id, record + 1, LABELS_TRACE_ID_SIZE));
    set(list, "span_id",
        hex(list->span_id, record + 1 + LABELS_TRACE_ID_SIZE, LABELS_SPAN_ID_SIZE));
}

void label_list_fill(struct label_list *list, const struct sample *sample)
{
    const struct sample_labels *fixed = sample->labels;
    /* Text, because pprof's filters and the servers take only text labels. */
    (void)snprintf(list->pid, sizeof list->pid, "%.0d", fixed->pid);
    list->labels[0] = (struct profile_label){.key = "pid", .text = list->pid};
    list->labels[1] = (struct profile_label){.key = "process", .text = fixed->program};
    list->labels[2] = (struct profile_label){.key = "thread", .text = fixed->thread};
    list->count = FIXED_LABELS;

    const char *span = nullptr;
    const char *at = (const char *)(sample->frames + sample->depth);
    for (const char *end = at + fixed->text_words * sizeof(uint64_t); at < end; at++) {
        if (*at == LABELS_SPAN && end - at >= LABELS_SPAN_RECORD_SIZE) {
            span = at;
            at += LABELS_SPAN_RECORD_SIZE - 1;
        } else if (*at) {
            const char *key_end = memchr(at, '\0', (size_t)(end - at));
            const char *value_end =
                key_end ? memchr(key_end + 1, '\0', (size_t)(end - key_end - 1)) : nullptr;
            if (!value_end)
                break;
            set(list, at, key_end + 1);
            at = value_end;
        }
    }
    for (size_t index = FIXED_LABELS; index < list->count; index++)
        list->labels[index].text = capped_value(list, &list->labels[index]);
    if (span)
        set_span(list, span);
}

void label_list_clear(struct label_list *list)
{
    intern_clear(&list->keys);
    intern_clear(&list->pairs);
    intern_clear(&list->spans);
}

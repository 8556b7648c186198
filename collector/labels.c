/* labels.c: the C API for labels. A thread's labels are copied into its own record, so a sample
 * never follows a pointer of the host's. */
#include <errno.h>

#include "collector/include/profcast.h"
#include "collector/locals.h"
#include "collector/next.h"
#include "collector/storage.h"
#include "collector/thread.h"

[[gnu::noinline]] static struct thread *take_on_thread(void)
{
    int saved_errno = errno;
    bool was_busy = locals_enter();
    struct thread *thread = was_busy || locals.is_ours ? nullptr : thread_current();
    locals_leave(was_busy);
    errno = saved_errno;
    return thread;
}

static inline struct thread *own_record(void)
{
    return locals.thread || !storage_header() ? locals.thread : take_on_thread();
}

/* One store changes what a sample sees, after the bytes are in place. */
static void publish(struct thread *thread, size_t size)
{
    atomic_store_explicit(&thread->label_size, (uint32_t)size, memory_order_release);
}

static size_t size_now(const struct thread *thread)
{
    return atomic_load_explicit(&thread->label_size, memory_order_relaxed);
}

EXPORT profcast_mark profcast_label(const char *key, const char *value)
{
    struct thread *thread = own_record();
    if (!thread)
        return 0;
    size_t mark = size_now(thread);
    size_t key_size = strlen(key) + 1;
    size_t value_size = strlen(value) + 1;
    if ((unsigned char)key[0] > LABELS_SPAN && key_size + value_size <= LABELS_THREAD_SIZE - mark) {
        memcpy(thread->labels + mark, key, key_size);
        memcpy(thread->labels + mark + key_size, value, value_size);
        publish(thread, mark + key_size + value_size);
    }
    return mark;
}

EXPORT profcast_mark profcast_span(const uint8_t trace_id[16], const uint8_t span_id[8])
{
    struct thread *thread = own_record();
    if (!thread)
        return 0;
    size_t mark = size_now(thread);
    if (LABELS_SPAN_RECORD_SIZE <= LABELS_THREAD_SIZE - mark) {
        char *record = thread->labels + mark;
        record[0] = LABELS_SPAN;
        memcpy(record + 1, trace_id, LABELS_TRACE_ID_SIZE);
        memcpy(record + 1 + LABELS_TRACE_ID_SIZE, span_id, LABELS_SPAN_ID_SIZE);
        publish(thread, mark + LABELS_SPAN_RECORD_SIZE);
    }
    return mark;
}

EXPORT void profcast_restore(profcast_mark mark)
{
    struct thread *thread = locals.thread;
    if (thread && mark < size_now(thread))
        publish(thread, mark);
}

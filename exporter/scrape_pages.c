#include "exporter/scrape_pages.h"

#include <errno.h>
#include <stdlib.h>

#include "base/array.h"
#include "config/text.h"
#include "exporter/scrape_profiles.h"
#include "pprof/compress.h"

#define PPROF_PATH "/debug/pprof"

enum {
    MAX_SECONDS = 300,
    MAX_SOURCE_METRICS = 128,
};

typedef void page_writer(const struct scrape_source *source, struct text *out);

struct index_writer {
    struct text *out;
    size_t count;
};

struct page page_of_message(unsigned status, const char *message)
{
    char *line = text_format("%s\n", message);
    return (struct page){
        status, "text/plain; charset=utf-8", {(uint8_t *)line, line ? strlen(line) : 0}};
}

static struct page page_of_text(const struct scrape_source *source, const char *content_type,
                                page_writer *write)
{
    for (size_t size = 16384;;) {
        struct text text = {.data = malloc(size), .size = size};
        if (text.data)
            write(source, &text);
        if (text.length < size)
            return (struct page){200, content_type, {(uint8_t *)text.data, text.length}};
        free(text.data);
        size = 2 * text.length;
    }
}

/* Writes each byte of `text` as it is if that is safe anywhere, and otherwise escaped. */
static void add_escaped(struct text *out, const char *text, bool for_url)
{
    for (; *text; text++) {
        unsigned char byte = (unsigned char)*text;
        if (strchr(TEXT_ALPHANUMERIC "-._", byte) || (!for_url && byte >= 0x80))
            text_add_char(out, *text);
        else
            text_add(out, for_url ? "%%%02X" : "&#%u;", byte);
    }
}

static void write_service(void *context, const char *service)
{
    struct index_writer *index = context;
    index->count++;
    text_add(index->out, "<li>");
    add_escaped(index->out, service, false);
    text_add(index->out, ":");
    for (const struct scrape_profile *profile = scrape_profiles; profile->name; profile++) {
        text_add(index->out, " <a href=\"" PPROF_PATH "/%s?service=", profile->name);
        add_escaped(index->out, service, true);
        text_add(index->out, "\">%s</a>", profile->name);
    }
    text_add(index->out, "</li>\n");
}

static void write_index(const struct scrape_source *source, struct text *out)
{
    text_add(out, "<!DOCTYPE html>\n<html lang=\"en\">\n<title>profcast</title>\n"
                  "<h1>profcast</h1>\n<h2>Services</h2>\n<ul>\n");
    struct index_writer index = {out, 0};
    source->list_services(source->context, write_service, &index);
    text_add(out, "%s</ul>\n<h2>Profiles</h2>\n<dl>\n", index.count ? "" : "<li>None yet</li>\n");
    for (const struct scrape_profile *profile = scrape_profiles; profile->name; profile++)
        text_add(out, "<dt>%s</dt><dd>%s</dd>\n", profile->name, profile->meaning);
    text_add(out, "</dl>\n<p>Open one with <code>go tool pprof URL</code>. "
                  "See also <a href=\"/metrics\">/metrics</a>.</p>\n</html>\n");
}

static void write_metrics(const struct scrape_source *source, struct text *out)
{
    struct metric metrics[MAX_SOURCE_METRICS];
    size_t count = source->read_metrics(source->context, metrics, ARRAY_LENGTH(metrics));
    for (size_t index = 0; index < count; index++)
        metric_write(&metrics[index], out);
    if (source->exporter)
        exporter_write_metrics(source->exporter, out);
}

static const struct scrape_profile *find_profile(const char *path)
{
    if (strncmp(path, PPROF_PATH "/", strlen(PPROF_PATH "/")))
        return nullptr;
    for (const struct scrape_profile *profile = scrape_profiles; profile->name; profile++) {
        if (!strcmp(path + strlen(PPROF_PATH "/"), profile->name))
            return profile;
    }
    return nullptr;
}

bool page_is_profile(const char *path)
{
    return find_profile(path);
}

static struct page page_of_failure(int err)
{
    switch (err) {
    case -ENOENT:
        return page_of_message(404, "no such service; " PPROF_PATH "/ lists them");
    case -EINVAL:
        return page_of_message(400, "add ?service=NAME; " PPROF_PATH "/ lists the services");
    case -ECANCELED:
        return page_of_message(503, "the profiler is shutting down");
    default:
        return page_of_message(500, text_of_error(err));
    }
}

static struct page page_of_profile(const struct scrape_source *source,
                                   const struct scrape_profile *wanted,
                                   const struct page_request *request)
{
    unsigned long seconds = wanted->default_seconds;
    if (request->seconds) {
        seconds = strtoul(request->seconds, nullptr, 10);
        if (request->seconds[strspn(request->seconds, TEXT_DIGITS)] || !seconds ||
            seconds > MAX_SECONDS) {
            struct text *message = TEXT_BUFFER(64);
            text_add(message, "seconds must be a whole number from 1 to %d", MAX_SECONDS);
            return page_of_message(400, message->data);
        }
    }
    struct bytes bare;
    int err =
        wanted->collect(source, request->service, wanted->kind, seconds * NS_PER_SECOND, &bare);
    if (err)
        return page_of_failure(err);
    struct page page = {.status = 200, .content_type = "application/octet-stream"};
    err = compress_pack(COMPRESS_GZIP, bare.data, bare.size, &page.body);
    free(bare.data);
    return err ? page_of_failure(err) : page;
}

struct page page_render(const struct scrape_source *source, const struct page_request *request)
{
    const char *path = request->path;
    const struct scrape_profile *profile = find_profile(path);
    if (profile)
        return page_of_profile(source, profile, request);
    if (!strcmp(path, "/") || !strcmp(path, PPROF_PATH) || !strcmp(path, PPROF_PATH "/"))
        return page_of_text(source, "text/html; charset=utf-8", write_index);
    if (!strcmp(path, "/metrics"))
        return page_of_text(source, "text/plain; version=0.0.4; charset=utf-8", write_metrics);
    if (!strcmp(path, "/healthz"))
        return page_of_message(200, "ok");
    /* pprof asks here about addresses without names, and gives up on a 404. */
    if (!strcmp(path, PPROF_PATH "/symbol"))
        return page_of_message(200, "num_symbols: 0");
    return page_of_message(404, "no such page; see " PPROF_PATH "/");
}

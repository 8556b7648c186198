/* Runs an exporter and a pull endpoint on made-up profiles, for the end-to-end tests.
 *
 * It takes profcast's flags and variables. Each command is a line of tab-separated fields on stdin,
 * in which %XX stands for a byte; each answer on stdout ends with a line ".".
 *   submit KIND SERVICE TIME_NS DURATION_NS STACKS WEIGHT PADDING [KEY=VALUE | @KEY=VALUE]...
 *          (a series label, or with @ a sample label)
 *   serve SERVICE | collecting | flush MS | summary | metrics | stop MS */
#include <dlfcn.h>
#include <errno.h>
#include <netdb.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "exporter/scrape.h"
#include "tests/unit/exporter/sample_profile.h"

enum {
    MAX_FIELDS = 128
};

static struct {
    pthread_mutex_t lock;
    pthread_cond_t has_stopped;
    bool is_stopped;
    char *services[8];
    size_t service_count;
    atomic_int collecting;
} source = {.lock = PTHREAD_MUTEX_INITIALIZER, .has_stopped = PTHREAD_COND_INITIALIZER};

/* Stands in for the resolver, so that no test reaches DNS: "stuck.test" never gets an answer, and
 * every other name is unknown. */
[[gnu::visibility("default")]] int getaddrinfo(const char *name, const char *service,
                                               const struct addrinfo *hints, struct addrinfo **out)
{
    if (!strcmp(name, "stuck.test")) {
        dprintf(STDERR_FILENO, "looking up stuck.test\n");
        pause();
    }
    struct addrinfo numeric = *hints;
    numeric.ai_flags |= AI_NUMERICHOST;
    typeof(getaddrinfo) *real = (typeof(getaddrinfo) *)dlsym(RTLD_NEXT, "getaddrinfo");
    return real(name, service, &numeric, out);
}

/* A service's weight is its place in the list, times 100 for the running totals. */
static int collect(void *, const char *service, enum profile_kind kind, uint64_t duration_ns,
                   struct profile **out)
{
    struct sample_recipe recipe = {kind, (int64_t)clock_ns(CLOCK_REALTIME), (int64_t)duration_ns,
                                   .stacks = 3};
    pthread_mutex_lock(&source.lock);
    for (size_t index = 0; index < source.service_count; index++) {
        if (!service || !strcmp(service, source.services[index]))
            recipe.weight =
                (int64_t)(index + 1) * (kind == PROFILE_ALLOC && !duration_ns ? 100 : 1);
    }
    int err = !recipe.weight ? -ENOENT : !service && source.service_count > 1 ? -EINVAL : 0;
    struct timespec end = timespec_from_ns(clock_ns(CLOCK_MONOTONIC) + duration_ns);
    source.collecting++;
    while (!err && !source.is_stopped &&
           !pthread_cond_clockwait(&source.has_stopped, &source.lock, CLOCK_MONOTONIC, &end)) {
    }
    source.collecting--;
    err = source.is_stopped ? -ECANCELED : err;
    pthread_mutex_unlock(&source.lock);
    if (!err)
        *out = sample_profile(recipe);
    return err;
}

static void list_services(void *, scrape_service_visitor *visit, void *visitor_context)
{
    pthread_mutex_lock(&source.lock);
    for (size_t index = 0; index < source.service_count; index++)
        visit(visitor_context, source.services[index]);
    pthread_mutex_unlock(&source.lock);
}

static size_t read_metrics(void *, struct metric *metrics, size_t capacity)
{
    sample_check(capacity < 2);
    metrics[0] = (struct metric){"driver_busy_seconds_total", "Made up.", METRIC_COUNTER, 1.25};
    metrics[1] = (struct metric){"driver_heap_bytes", "Made up.", METRIC_GAUGE, 1e12};
    return 2;
}

static size_t split(char *line, char *fields[MAX_FIELDS])
{
    size_t count = 0;
    // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): strcspn() stops at the end
    line[strcspn(line, "\n")] = '\0';
    while (line && count < MAX_FIELDS) {
        char *from = strsep(&line, "\t"), *to = fields[count++] = from;
        while (*from) {
            bool is_escape = *from == '%';
            *to++ = (char)(is_escape ? strtol((char[]){from[1], from[2], 0}, nullptr, 16) : *from);
            from += is_escape ? 3 : 1;
        }
        *to = '\0';
    }
    return count;
}

static int64_t number(const char *text)
{
    return strtoll(text, nullptr, 10);
}

static void submit(struct exporter *exporter, char **fields, size_t count)
{
    struct config_pair pairs[MAX_FIELDS];
    struct profile_label labels[MAX_FIELDS];
    struct exporter_series series = {fields[2], {pairs, 0}};
    struct sample_recipe recipe = {.time_ns = number(fields[3]),
                                   .duration_ns = number(fields[4]),
                                   .stacks = (unsigned)number(fields[5]),
                                   .weight = number(fields[6]),
                                   .name_padding = (unsigned)number(fields[7]),
                                   .labels = labels};
    while (strcmp(profile_kind_info(recipe.kind)->name, fields[1]))
        recipe.kind++;
    for (size_t index = 8; index < count; index++) {
        char *value = fields[index], *key = strsep(&value, "=");
        if (*key == '@')
            labels[recipe.label_count++] = (struct profile_label){.key = key + 1, .text = value};
        else
            pairs[series.labels.count++] = (struct config_pair){key, value};
    }
    exporter_submit(exporter, &series, recipe.kind, sample_profile(recipe));
}

static void stop(struct exporter **exporter, struct scrape **scrape, uint64_t timeout_ns)
{
    pthread_mutex_lock(&source.lock);
    source.is_stopped = true;
    pthread_cond_broadcast(&source.has_stopped);
    pthread_mutex_unlock(&source.lock);
    scrape_stop(*scrape);
    exporter_stop(*exporter, timeout_ns);
    *scrape = nullptr;
    *exporter = nullptr;
}

static void obey(char *line, struct exporter **exporter, struct scrape **scrape)
{
    char *fields[MAX_FIELDS];
    size_t count = split(line, fields);
    const char *verb = fields[0];
    if (!strcmp(verb, "submit") && count >= 8) {
        submit(*exporter, fields, count);
    } else if (!strcmp(verb, "serve") && count == 2) {
        pthread_mutex_lock(&source.lock);
        sample_check(source.service_count == ARRAY_LENGTH(source.services));
        source.services[source.service_count++] = strdup(fields[1]);
        pthread_mutex_unlock(&source.lock);
    } else if (!strcmp(verb, "collecting")) {
        printf("%d\n", source.collecting);
    } else if (!strcmp(verb, "flush") && count == 2) {
        printf("%d\n", exporter_flush(*exporter, number(fields[1]) * NS_PER_MS));
    } else if (!strcmp(verb, "summary")) {
        exporter_log_summary(*exporter);
    } else if (!strcmp(verb, "metrics")) {
        struct text *text = TEXT_BUFFER(16384);
        exporter_write_metrics(*exporter, text);
        fputs(text->data, stdout);
    } else if (!strcmp(verb, "stop") && count == 2) {
        stop(exporter, scrape, number(fields[1]) * NS_PER_MS);
    } else {
        abort();
    }
}

int main(int argc, char **argv)
{
    struct config_input input = {environ, argv + 1, (size_t)argc - 1, nullptr};
    struct config *config;
    struct config_error error;
    if (config_load(&input, &config, &error)) {
        fprintf(stderr, "%s\n", error.message);
        return 2;
    }
    struct exporter *exporter = nullptr;
    struct scrape *scrape = nullptr;
    int err = exporter_start(config, &exporter);
    if (!err)
        err = scrape_start(
            config,
            &(struct scrape_source){nullptr, collect, list_services, read_metrics, exporter},
            &scrape);
    config_destroy(config);

    char *line = nullptr;
    size_t capacity = 0;
    while (!err && puts(".") >= 0 && !fflush(stdout) && getline(&line, &capacity, stdin) > 0)
        obey(line, &exporter, &scrape);
    free(line);
    stop(&exporter, &scrape, 0);
    return err != 0;
}

#include "exporter/server_sink.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/log.h"
#include "exporter/protocol.h"
#include "exporter/secrets.h"
#include "exporter/throttle.h"
#include "pprof/compress.h"
#include "pprof/merge.h"

enum {
    /* A server that calls a smaller profile too large has another complaint. */
    MIN_SIZE_LIMIT = 4096,
    /* Whether an early refusal or the reset behind it is seen is a race. */
    PROBE_TRIES = 5,
};

static const char *const trace_labels[] = {"span_id", "trace_id"};

struct server_sink {
    struct sink sink;
    const struct protocol *protocol;
    struct access access;
    struct http_client client;
    struct fit_limits limits; /* Falls when the server turns out to have lower ones. */
    char sample_labels[ARRAY_LENGTH(trace_labels) + CONFIG_MAX_LABELS][CONFIG_MAX_LABEL_NAME + 1];
    size_t sample_label_count;
    size_t sample_label_room; /* What the series in hand leaves of the limit on labels. */
    struct throttle foldings, crowdings;
};

static bool keep_label(void *context, const struct profile_label *label)
{
    const struct server_sink *server = context;
    if (!label->text || strlen(label->text) > SERIES_MAX_VALUE_SIZE)
        return false;
    for (size_t index = 0; index < server->sample_label_room; index++) {
        if (!strcmp(label->key, server->sample_labels[index]))
            return true;
    }
    return false;
}

static int decode_for_upload(struct server_sink *server, const struct parcel *parcel,
                             const struct series_labels *labels, struct profile **out)
{
    size_t room = SERIES_MAX_LABELS - labels->count;
    bool lacks_room = room < server->sample_label_count;
    server->sample_label_room = lacks_room ? room : server->sample_label_count;
    if ((lacks_room || labels->lacked_room) && throttle_allows(&server->crowdings))
        log_message("an upload has room for %d labels, so the last are left out",
                    SERIES_MAX_LABELS);

    struct profile *whole;
    int err = parcel_decode(parcel, &whole);
    if (err)
        return err;
    if (profile_label_set_count(whole) == 1) { /* Only the empty set. */
        *out = whole;
        return 0;
    }
    struct profile_filter filter = {.keep_label = keep_label, .context = server};
    err = profile_copy(whole, &filter, out);
    profile_destroy(whole);
    return err;
}

static void post(struct server_sink *server, const struct series_labels *labels,
                 struct bytes profile, struct attempt *attempt)
{
    struct http_request request = server->protocol->request;
    int err = server->protocol->pack(labels, profile, &request.body);
    if (err)
        attempt->outcome = outcome_of_error(VERDICT_UNAVAILABLE, err);
    else
        attempt->transfer =
            http_start(&server->client, &server->access, &request, &attempt->outcome);
}

/* Gives the gzipped profile. */
static int encode_for_upload(struct server_sink *server, const struct profile *profile,
                             struct attempt *attempt, struct bytes *out)
{
    /* A parcel keeps its limit when another one teaches a lower, so that its bytes stay the same.
     */
    if (!attempt->size_limit)
        attempt->size_limit = server->limits.size;
    struct bytes bare;
    int was_folded = fit_encode(
        profile, (struct fit_limits){server->limits.samples, attempt->size_limit}, &bare);
    if (was_folded < 0)
        return was_folded;
    if (was_folded && throttle_allows(&server->foldings))
        log_message("a profile is too large for %s, so its rarest stacks end in " FIT_MARKER,
                    server->sink.place);
    attempt->sent_size = bare.size;
    int err = compress_pack(COMPRESS_GZIP, bare.data, bare.size, out);
    free(bare.data);
    return err;
}

static void start(struct sink *sink, struct attempt *attempt)
{
    struct server_sink *server = (struct server_sink *)sink;
    struct series_labels labels;
    struct profile *profile = nullptr;
    struct bytes packed = {};
    int err = series_labels_init(&attempt->parcel, server->protocol->needs_delta_label, &labels);
    if (!err)
        err = decode_for_upload(server, &attempt->parcel, &labels, &profile);
    if (!err)
        err = encode_for_upload(server, profile, attempt, &packed);
    profile_destroy(profile);
    if (err)
        attempt->outcome =
            outcome_of_error(err == -ENOMEM ? VERDICT_DOUBTFUL : VERDICT_REFUSED, err);
    else
        post(server, &labels, packed, attempt);
    free(packed.data);
    series_labels_clear(&labels);
}

static void wait_for_replies(struct sink *sink)
{
    http_wait(&((struct server_sink *)sink)->client);
}

static bool finish(struct sink *sink, struct attempt *attempt, bool must_end)
{
    struct server_sink *server = (struct server_sink *)sink;
    if (!must_end && !http_has_ended(attempt->transfer))
        return false;
    attempt->outcome = http_finish(attempt->transfer, server->protocol->judge);
    attempt->transfer = nullptr;

    enum verdict *verdict = &attempt->outcome.verdict;
    if (*verdict == VERDICT_DELIVERED) {
        server->limits.size = MIN(server->limits.size, attempt->size_limit);
    } else if (*verdict == VERDICT_TOO_LARGE) {
        if (attempt->sent_size / 2 < MIN_SIZE_LIMIT || attempt->sent_size > attempt->size_limit)
            *verdict = VERDICT_REFUSED; /* It cannot shrink any further. */
        attempt->size_limit = attempt->sent_size / 2;
    }
    return true;
}

static void destroy(struct sink *sink)
{
    struct server_sink *server = (struct server_sink *)sink;
    http_close(&server->client);
    access_clear(&server->access);
    free(sink->place);
    free(server);
}

static void allow_sample_label(struct server_sink *server, const char *name)
{
    struct text slot = {.data = server->sample_labels[server->sample_label_count++],
                        .size = sizeof *server->sample_labels};
    text_add(&slot, "%s", name);
}

static struct sink *create(const struct config *config, const struct config_server *settings,
                           const struct protocol *protocol)
{
    struct server_sink *server = calloc(1, sizeof *server);
    if (!server)
        return nullptr;
    struct text *place = TEXT_BUFFER(256);
    text_add(place, "%s at ", protocol->title);
    secrets_add_url(place, settings->url);
    server->sink = (struct sink){.start = start,
                                 .wait = wait_for_replies,
                                 .finish = finish,
                                 .destroy = destroy,
                                 .id = protocol->id,
                                 .place = strdup(place->data),
                                 .is_remote = true};
    server->protocol = protocol;
    server->limits = protocol->limits;
    for (size_t index = 0; index < ARRAY_LENGTH(trace_labels); index++)
        allow_sample_label(server, trace_labels[index]);
    for (size_t index = 0; index < config->upload.labels.count; index++)
        allow_sample_label(server, config->upload.labels.items[index]);
    if (server->sink.place && !access_init(config, settings, &server->access))
        return &server->sink;
    destroy(&server->sink);
    return nullptr;
}

int server_sinks_create(const struct config *config, struct sink *sinks[SERVER_SINK_MAX])
{
    const struct config_server *settings[SERVER_SINK_MAX] = {&config->pyroscope, &config->parca};
    const struct protocol *protocols[SERVER_SINK_MAX] = {&pyroscope_protocol, &parca_protocol};
    int count = 0;
    for (size_t index = 0; index < SERVER_SINK_MAX; index++) {
        if (!settings[index]->url)
            continue;
        sinks[count] = create(config, settings[index], protocols[index]);
        if (!sinks[count]) {
            while (count--)
                destroy(sinks[count]);
            return -ENOMEM;
        }
        count++;
    }
    return count;
}

uint64_t server_sink_account(const struct sink *sink)
{
    return access_account(&((const struct server_sink *)sink)->access);
}

static struct outcome post_nothing(struct server_sink *server)
{
    struct attempt attempt = {};
    post(server, nullptr, (struct bytes){}, &attempt);
    if (!attempt.transfer)
        return attempt.outcome;
    while (!http_has_ended(attempt.transfer))
        http_wait(&server->client);
    return http_finish(attempt.transfer, server->protocol->judge_probe);
}

struct outcome server_sink_probe(struct sink *sink)
{
    struct server_sink *server = (struct server_sink *)sink;
    struct outcome outcome = {.was_reset = true};
    for (int tries = 0; outcome.was_reset && tries < PROBE_TRIES; tries++)
        outcome = post_nothing(server);
    return outcome;
}

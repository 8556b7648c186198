#include "exporter/grpc.h"

#include <endian.h>
#include <stdlib.h>

#include "base/array.h"

enum {
    STATUS_RESOURCE_EXHAUSTED = 8
};

/* In the order of the status codes. */
static const struct {
    const char *name;
    enum verdict verdict;
    const char *advice;
} statuses[] = {
    {"ok", VERDICT_DELIVERED, nullptr},
    {"cancelled", VERDICT_UNAVAILABLE, nullptr},
    {"unknown", VERDICT_DOUBTFUL, nullptr},
    {"invalid argument", VERDICT_REFUSED, nullptr},
    {"deadline exceeded", VERDICT_UNAVAILABLE, nullptr},
    {"not found", VERDICT_REFUSED, REPLY_ADVICE_PATH},
    {"already exists", VERDICT_REFUSED, nullptr},
    {"permission denied", VERDICT_REFUSED, REPLY_ADVICE_CREDENTIALS},
    {"resource exhausted", VERDICT_DOUBTFUL, nullptr},
    {"failed precondition", VERDICT_REFUSED, nullptr},
    {"aborted", VERDICT_DOUBTFUL, nullptr},
    {"out of range", VERDICT_REFUSED, nullptr},
    {"unimplemented", VERDICT_REFUSED, REPLY_ADVICE_PATH},
    {"internal", VERDICT_DOUBTFUL, nullptr},
    {"unavailable", VERDICT_UNAVAILABLE, nullptr},
    {"data loss", VERDICT_DOUBTFUL, nullptr},
    {"unauthenticated", VERDICT_REFUSED, REPLY_ADVICE_CREDENTIALS},
};

void grpc_write_prefix(uint8_t prefix[GRPC_PREFIX_SIZE], uint32_t message_size)
{
    uint32_t big_endian = htobe32(message_size);
    prefix[0] = 0;
    memcpy(prefix + 1, &big_endian, sizeof big_endian);
}

bool grpc_is_one_message(const void *body, size_t size)
{
    if (size < GRPC_PREFIX_SIZE)
        return false;
    const uint8_t *prefix = body;
    uint32_t big_endian;
    memcpy(&big_endian, prefix + 1, sizeof big_endian);
    return prefix[0] <= 1 && be32toh(big_endian) == size - GRPC_PREFIX_SIZE;
}

static struct outcome judge_without_status(const struct http_reply *reply)
{
    bool is_grpc = strstr(reply->content_type, "application/grpc");
    if (reply->status != 200 || (!is_grpc && reply->is_whole))
        return reply_judge_failure(reply);
    return (struct outcome){
        .verdict = VERDICT_UNAVAILABLE,
        .reason = "the reply ended without a gRPC status",
        .advice = "every gateway on the way has to pass HTTP/2 and its trailers",
    };
}

struct outcome grpc_judge(const struct http_reply *reply)
{
    size_t digits = strspn(reply->grpc_status, TEXT_DIGITS);
    if (!digits || reply->grpc_status[digits])
        return judge_without_status(reply);
    unsigned long code = strtoul(reply->grpc_status, nullptr, 10);
    size_t row = code < ARRAY_LENGTH(statuses) ? code : 2; /* As gRPC's own clients do. */

    struct outcome outcome = {.verdict = statuses[row].verdict,
                              .code = (unsigned)row,
                              .retry_after_ns = reply->retry_after_ns,
                              .advice = statuses[row].advice};
    struct text reason = outcome_reason(&outcome);
    text_add(&reason, "gRPC status %lu (%s) %s", code, statuses[row].name, reply->grpc_message);
    /* The same status serves for a rate limit, which passes. */
    if (code == STATUS_RESOURCE_EXHAUSTED && strstr(reply->grpc_message, "larger than max"))
        outcome.verdict = VERDICT_TOO_LARGE;

    bool body_was_cut = reply->body_size == sizeof reply->body - 1;
    if (!code && !body_was_cut && !grpc_is_one_message(reply->body, reply->body_size)) {
        outcome.verdict = VERDICT_DOUBTFUL;
        text_add(&reason, "but no whole message");
    }
    return outcome;
}

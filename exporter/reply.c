#include "exporter/reply.h"

#include "base/array.h"

static const struct {
    unsigned first, last;
    enum verdict verdict;
    const char *advice;
} rules[] = {
    {200, 299, VERDICT_REFUSED, REPLY_ADVICE_PATH}, /* Some web page, not the API. */
    {300, 399, VERDICT_REFUSED,
     "redirects are not followed, to protect the credentials: set the URL that it leads to"},
    {401, 401, VERDICT_REFUSED, REPLY_ADVICE_CREDENTIALS},
    {403, 403, VERDICT_REFUSED, REPLY_ADVICE_CREDENTIALS},
    {404, 405, VERDICT_REFUSED, REPLY_ADVICE_PATH},
    {407, 407, VERDICT_UNAVAILABLE, "the proxy wants a user and password in its URL"},
    {408, 408, VERDICT_UNAVAILABLE, nullptr},
    {413, 413, VERDICT_TOO_LARGE, nullptr},
    {429, 429, VERDICT_DOUBTFUL, "the server is limiting this tenant's rate or series"},
    {501, 501, VERDICT_REFUSED, REPLY_ADVICE_PATH},
    {502, 504, VERDICT_UNAVAILABLE, "the server is starting, overloaded, or down behind a gateway"},
    {500, 599, VERDICT_DOUBTFUL, nullptr},
};

struct outcome reply_judge_failure(const struct http_reply *reply)
{
    struct outcome outcome = {
        .verdict = VERDICT_REFUSED, .code = reply->status, .retry_after_ns = reply->retry_after_ns};
    for (size_t index = 0; index < ARRAY_LENGTH(rules); index++) {
        if (reply->status >= rules[index].first && reply->status <= rules[index].last) {
            outcome.verdict = rules[index].verdict;
            outcome.advice = rules[index].advice;
            break;
        }
    }
    struct text reason = outcome_reason(&outcome);
    text_add(&reason, "HTTP %u", reply->status);
    int length = (int)text_trimmed_length(reply->body, TEXT_BLANKS);
    if (strstr(reply->content_type, "html"))
        text_add(&reason, " with a web page");
    else if (length)
        text_add(&reason, " %.*s", length, reply->body);
    return outcome;
}

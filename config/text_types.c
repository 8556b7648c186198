/* The types of setting whose field is a text, a list or a map. */
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "config/settings.h"

enum {
    MAX_TEXT = 16384, /* Bearer tokens can be this long. */
    MAX_URL = 2048,
    MAX_HEADER_NAME = 128,
};

static bool is_made_of(const char *text, const char *characters, size_t max_length)
{
    size_t length = strspn(text, characters);
    return length && length <= max_length && !text[length];
}

static void describe_text(const struct setting *setting, struct text *out)
{
    text_add(out, "one line of at most %zu bytes", setting_max_length(setting));
}

const struct setting_type setting_text = {
    .shape = SHAPE_TEXT,
    .placeholder = "TEXT",
    .describe = describe_text,
    .max_length = MAX_TEXT,
};

static void describe_path(const struct setting *setting, struct text *out)
{
    text_add(out, "a path");
    if (setting->max)
        text_add(out, " of at most %zu bytes when made absolute", setting_max_length(setting));
}

const struct setting_type setting_path = {
    .shape = SHAPE_TEXT,
    .placeholder = "PATH",
    .describe = describe_path,
    .max_length = PATH_MAX - 1,
    .is_path = true,
};

static void describe_paths(const struct setting *setting, struct text *out)
{
    text_add(out, "up to %" PRIu64 " paths", setting->max);
}

const struct setting_type setting_paths = {
    .shape = SHAPE_LIST,
    .placeholder = "PATH,...",
    .describe = describe_paths,
    .max_length = PATH_MAX - 1,
    .is_path = true,
};

static bool accepts_url(const char *text)
{
    const char *separator = strstr(text, "://");
    if (!separator || strpbrk(text, " ?#\\"))
        return false;
    size_t scheme_length = (size_t)(separator - text);
    if (!text_is_word(text, scheme_length, "http") && !text_is_word(text, scheme_length, "https"))
        return false;

    /* An '@' after the host is most likely a password with a bare '/' in it. */
    const char *host = separator + 3, *end = strchrnul(host, '/'), *at = strrchr(host, '@');
    if (at && at > end)
        return false;
    host = at ? at + 1 : host;
    const char *rest = host + (*host == '[' ? strcspn(host, "]/") : strcspn(host, ":/"));
    if (rest == host || (*host == '[' && *rest++ != ']'))
        return false;
    if (rest == end)
        return true;

    uint64_t port = 0;
    if (*rest++ != ':' || rest + strspn(rest, TEXT_DIGITS) != end || end - rest > 5)
        return false;
    while (rest < end)
        port = port * 10 + (uint64_t)(*rest++ - '0');
    return port && port <= UINT16_MAX;
}

static void describe_url(const struct setting *, struct text *out)
{
    text_add(out, "http(s)://HOST[:PORT][/PATH], of at most %d bytes", MAX_URL);
}

const struct setting_type setting_url = {
    .shape = SHAPE_TEXT,
    .placeholder = "URL",
    .describe = describe_url,
    .accepts = accepts_url,
    .max_length = MAX_URL,
    .is_url = true,
};

static bool accepts_address(const char *text)
{
    const char *colon = strrchr(text, ':'), *port = colon ? colon + 1 : text;
    size_t host_length = colon ? (size_t)(colon - text) : 0;
    bool is_bracketed = host_length > 2 && text[0] == '[' && colon[-1] == ']';
    return is_made_of(port, TEXT_DIGITS, 5) && (strlen(port) < 5 || strcmp(port, "65535") <= 0) &&
           (is_bracketed || strspn(text, TEXT_LETTERS TEXT_DIGITS ".-_") >= host_length);
}

static void describe_address(const struct setting *, struct text *out)
{
    text_add(out, "PORT, HOST:PORT or [IPV6]:PORT");
}

const struct setting_type setting_address = {
    .shape = SHAPE_TEXT,
    .placeholder = "[HOST:]PORT",
    .describe = describe_address,
    .accepts = accepts_address,
    .max_length = 260,
};

static bool accepts_pattern(const char *text)
{
    return !strchr(text, '/') && strcmp(text, "!");
}

static void describe_patterns(const struct setting *setting, struct text *out)
{
    text_add(out,
             "all, none, or up to %" PRIu64 " patterns such as redis-* or !sh (which excludes), "
             "each of at most %zu bytes and without a slash",
             setting->max, setting_max_length(setting));
}

const struct setting_type setting_patterns = {
    .shape = SHAPE_LIST,
    .placeholder = "PATTERN,...",
    .describe = describe_patterns,
    .accepts = accepts_pattern,
    .max_length = 64,
    .all = "*",
    .none = "!*",
};

static bool accepts_label_name(const char *name)
{
    return is_made_of(name, TEXT_LETTERS TEXT_DIGITS "_", CONFIG_MAX_LABEL_NAME) &&
           !strspn(name, TEXT_DIGITS) && strspn(name, "_") < 2 && strcmp(name, "service_name");
}

static void describe_label_name(struct text *out)
{
    text_add(out,
             "a name has up to %d letters, digits and underscores, does not start with a digit or "
             "two underscores, and is not service_name",
             CONFIG_MAX_LABEL_NAME);
}

static void describe_label_names(const struct setting *setting, struct text *out)
{
    text_add(out, "up to %" PRIu64 " names; ", setting->max);
    describe_label_name(out);
}

const struct setting_type setting_label_names = {
    .shape = SHAPE_LIST,
    .placeholder = "NAME,...",
    .describe = describe_label_names,
    .accepts = accepts_label_name,
    .max_length = CONFIG_MAX_LABEL_NAME,
};

static void describe_labels(const struct setting *setting, struct text *out)
{
    text_add(out, "up to %" PRIu64 " pairs NAME=VALUE; a value is ", setting->max);
    describe_text(setting, out);
    text_add(out, "; ");
    describe_label_name(out);
}

const struct setting_type setting_labels = {
    .shape = SHAPE_MAP,
    .placeholder = "NAME=VALUE,...",
    .describe = describe_labels,
    .accepts_key = accepts_label_name,
    .max_length = CONFIG_MAX_LABEL_VALUE,
};

static bool accepts_header_name(const char *name)
{
    return is_made_of(name, TEXT_LETTERS TEXT_DIGITS "!#$%&'*+-.^_`|~", MAX_HEADER_NAME);
}

static void describe_headers(const struct setting *setting, struct text *out)
{
    text_add(out,
             "up to %" PRIu64 " pairs NAME=VALUE; a name is an HTTP token of at most %d bytes; ",
             setting->max, MAX_HEADER_NAME);
    text_add(out, "a value is ");
    describe_text(setting, out);
}

const struct setting_type setting_headers = {
    .shape = SHAPE_MAP,
    .placeholder = "NAME=VALUE,...",
    .describe = describe_headers,
    .accepts_key = accepts_header_name,
    .max_length = MAX_TEXT,
};

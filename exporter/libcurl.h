/* libcurl.h: libcurl, loaded on first use. Context: one of our own threads. */
#pragma once

#define CURL_DISABLE_TYPECHECK /* Its checks are macros with the functions' names. */
#include <curl/curl.h>

#define LIBCURL_FUNCTIONS(X) \
    X(global_init)           \
    X(easy_init)             \
    X(easy_cleanup)          \
    X(easy_setopt)           \
    X(easy_getinfo)          \
    X(easy_strerror)         \
    X(easy_unescape)         \
    X(free)                  \
    X(multi_init)            \
    X(multi_cleanup)         \
    X(multi_add_handle)      \
    X(multi_remove_handle)   \
    X(multi_perform)         \
    X(multi_poll)            \
    X(multi_info_read)       \
    X(slist_append)          \
    X(slist_free_all)

/* Valid once libcurl_load() has succeeded. */
extern struct libcurl {
#define LIBCURL_MEMBER(name) typeof(curl_##name) *(name);
    LIBCURL_FUNCTIONS(LIBCURL_MEMBER)
#undef LIBCURL_MEMBER
} libcurl;

/* Loads it once for the process. Gives NULL, or why it cannot be had. */
const char *libcurl_load(void);

#include "collector/clash.h"

#include <dlfcn.h>
#include <string.h>

#include "base/array.h"

/* A copy of a library is unlikely to leave out all of these. */
static const struct {
    const char *file;
    const char *symbols[4];
} libraries[] = {
    {"libprotobuf-c.so.1", {"protobuf_c_message_pack", "protobuf_c_message_unpack"}},
    {"libzstd.so.1", {"ZSTD_isError", "ZSTD_compress", "ZSTD_decompress", "ZSTD_createDCtx"}},
    {"libelf.so.1", {"elf_version", "elf_begin"}},
    {"libdw.so.1", {"dwarf_begin_elf", "dwarf_errmsg"}},
    {"libz.so.1", {"inflate", "deflate", "crc32"}},
    {"libisal.so.2", {"isal_inflate", "isal_adler32"}},
    {"liblzma.so.5", {"lzma_code"}},
    {"libbz2.so.1", {"BZ2_bzDecompress"}},
    {"libcurl.so.4", {"curl_easy_init"}},
    {"libssl.so.3", {"SSL_new"}},
    {"libcrypto.so.3", {"CRYPTO_free", "EVP_DigestInit_ex", "RAND_bytes"}},
    {"libnghttp2.so.14", {"nghttp2_session_send"}},
    {"libmicrohttpd.so.12", {"MHD_start_daemon"}},
};

bool clash_exists(void)
{
    bool exists = false;
    for (size_t library = 0; library < ARRAY_LENGTH(libraries); library++) {
        const char *file = libraries[library].file;
        for (size_t index = 0; index < ARRAY_LENGTH(libraries->symbols); index++) {
            const char *name = libraries[library].symbols[index];
            void *found = name ? dlsym(RTLD_DEFAULT, name) : nullptr;
            Dl_info info;
            exists |= found && dladdr(found, &info) &&
                      strncmp(basename(info.dli_fname), file, strlen(file)) != 0;
        }
    }
    dlerror(); /* The host must not find ours. */
    return exists;
}

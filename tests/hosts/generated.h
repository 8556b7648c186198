/* generated.h: code in no module, as a JIT compiler makes, and the perf map that names it. */
#pragma once

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/hosts/host.h"
#include "tests/hosts/ticks.h"

enum {
    GENERATED_SIZE = 256
};

/* Position-independent, and shorter than GENERATED_SIZE. */
FRAME void generated_model(void)
{
    for (volatile int round = 0; round < 1000000; round = round + 1)
        continue;
}

static inline const char *generated_map_path(void)
{
    static char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    return path;
}

static inline char *generated_make(void)
{
    // NOLINTNEXTLINE(clang-analyzer-security.MmapWriteExec): as a JIT compiler does
    char *code = mmap(nullptr, GENERATED_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(code != MAP_FAILED);
    memcpy(code, (void *)generated_model, GENERATED_SIZE);
    __builtin___clear_cache(code, code + GENERATED_SIZE);
    return code;
}

/* Names the code "generated". */
static inline void generated_write_map(const char *code)
{
    FILE *map = fopen(generated_map_path(), "we");
    CHECK(map && fprintf(map, "%lx %x generated\n", (uintptr_t)code, GENERATED_SIZE) > 0);
    CHECK(!fclose(map));
}

static inline void generated_run(const char *code, long milliseconds)
{
    for (long end_ms = ticked_ms() + milliseconds; ticked_ms() < end_ms;)
        ((void (*)(void))code)();
}

// Allocates 10 blocks of 4,096 bytes in each way there is and frees 7, and prints the ways' names.
#include <cstring>
#include <dlfcn.h>
#include <malloc.h>
#include <new>

#include "tests/hosts/host.h"

constexpr size_t SIZE = 4096;
constexpr std::align_val_t WIDE{256};

static void *by_posix_memalign()
{
    void *block;
    return posix_memalign(&block, 256, SIZE) ? nullptr : block;
}

static void free_with_size(void *block)
{
    auto sized = reinterpret_cast<void (*)(void *, size_t)>(dlsym(RTLD_DEFAULT, "free_sized"));
    sized(block, SIZE);
}

static void free_with_alignment(void *block)
{
    void *found = dlsym(RTLD_DEFAULT, "free_aligned_sized");
    reinterpret_cast<void (*)(void *, size_t, size_t)>(found)(block, 256, SIZE);
}

#define WAY(name, alignment, allocate, release)                                  \
    extern "C" __attribute__((noinline)) void name()                             \
    {                                                                            \
        for (int index = 0; index < 10; index++) {                               \
            void *block = keep(allocate);                                        \
            CHECK(block && reinterpret_cast<uintptr_t>(block) % alignment == 0); \
            CHECK(malloc_usable_size(block) >= SIZE);                            \
            if (index < 7)                                                       \
                release;                                                         \
        }                                                                        \
    }                                                                            \
    static int ran_##name = (name(), puts(#name));

WAY(way_malloc, 16, malloc(SIZE), free(block))
WAY(way_calloc, 16, calloc(64, SIZE / 64), free_with_size(block))
WAY(way_realloc, 16, realloc(keep(nullptr), SIZE), free(block))
WAY(way_reallocarray, 16, reallocarray(nullptr, 64, SIZE / 64), free(block))
WAY(way_memalign, 256, memalign(256, SIZE), free(block))
WAY(way_posix_memalign, 256, by_posix_memalign(), free(block))
WAY(way_aligned_alloc, 256, aligned_alloc(256, SIZE), free_with_alignment(block))
WAY(way_valloc, 4096, valloc(SIZE), free(block))
WAY(way_new, 16, operator new(SIZE), operator delete(block))
WAY(way_new_sized, 16, operator new(SIZE), operator delete(block, SIZE))
WAY(way_array, 16, operator new[](SIZE), operator delete[](block))
WAY(way_array_sized, 16, operator new[](SIZE), operator delete[](block, SIZE))
WAY(way_nothrow, 16, operator new(SIZE, std::nothrow), operator delete(block, std::nothrow))
WAY(way_array_nothrow,
    16, operator new[](SIZE, std::nothrow), operator delete[](block, std::nothrow))
WAY(way_wide, 256, operator new(SIZE, WIDE), operator delete(block, WIDE))
WAY(way_wide_sized, 256, operator new(SIZE, WIDE), operator delete(block, SIZE, WIDE))
WAY(way_wide_array, 256, operator new[](SIZE, WIDE), operator delete[](block, WIDE))
WAY(way_wide_array_sized, 256, operator new[](SIZE, WIDE), operator delete[](block, SIZE, WIDE))
WAY(way_wide_nothrow,
    256, operator new(SIZE, WIDE, std::nothrow), operator delete(block, WIDE, std::nothrow))
WAY(way_wide_array_nothrow,
    256, operator new[](SIZE, WIDE, std::nothrow), operator delete[](block, WIDE, std::nothrow))

int main()
{
}

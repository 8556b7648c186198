/* Has its allocator linked in, where no preloaded library can stand in front of it. */
#include <string.h>

#include "tests/hosts/host.h"

enum {
    ALIGNMENT = 16
};

static alignas(ALIGNMENT) char arena[64 << 20];
static size_t used;

void *malloc(size_t size)
{
    CHECK(size < sizeof arena - used);
    void *block = arena + used;
    used += (size / ALIGNMENT + 1) * ALIGNMENT;
    return block;
}

void *calloc(size_t count, size_t size)
{
    return keep(malloc(count * size));
}

void *realloc(void *block, size_t size)
{
    return block ? memmove(malloc(size), block, size) : malloc(size);
}

void free(void *)
{
}

int main(void)
{
    keep(malloc(16 << 20));
    burn_ms(50);
    return 0;
}

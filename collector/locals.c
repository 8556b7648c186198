#include "collector/locals.h"

[[gnu::tls_model("initial-exec")]] thread_local struct locals locals;

static _Atomic uint64_t next_seed;

uint64_t *locals_random(void)
{
    if (!locals.random_state) {
        uint64_t seed = atomic_fetch_add(&next_seed, 1);
        locals.random_state = random_next(&seed);
    }
    return &locals.random_state;
}

void locals_reseed(uint64_t seed)
{
    next_seed = seed;
    locals.random_state = 0;
}

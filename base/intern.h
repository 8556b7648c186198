/* intern.h: gives each distinct byte string a number: 0, 1, 2... in order of first sight.
 *
 * Callers keep what belongs to a key in arrays indexed by that number. A zeroed struct is an empty
 * table. Context: ordinary thread, one at a time. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct intern {
    size_t count;
    /* The rest is private. */
    struct intern_key *keys;
    size_t key_capacity;
    char *bytes;
    size_t bytes_used, bytes_capacity;
    uint64_t *slots;
    size_t slot_count;
    uint64_t seed;
};

/* Returns 1 if the key was added, 0 if it was there, or -ENOMEM. The key is copied; it must not
 * point into this table. */
int intern_add(struct intern *table, const void *key, size_t size, uint32_t *id);

bool intern_find(const struct intern *table, const void *key, size_t size, uint32_t *id);

/* The stored key: aligned to 8 bytes, followed by a NUL, valid until the next add.
 * `size` may be NULL. */
const void *intern_key(const struct intern *table, uint32_t id, size_t *size);

/* Bytes of memory that the table holds. */
size_t intern_memory(const struct intern *table);

/* Frees everything and leaves an empty table. */
void intern_clear(struct intern *table);

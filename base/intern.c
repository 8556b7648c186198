#include "base/intern.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/array.h"
#include "base/random.h"

struct intern_key {
    size_t offset;
    size_t size;
};

/* A slot holds 32 bits of hash above id + 1, or 0 when empty. At most half are in use. */

static uint32_t hash_key(const struct intern *table, const void *key, size_t size)
{
    return (uint32_t)XXH3_64bits_withSeed(key, size, table->seed);
}

static uint64_t *find_slot(const struct intern *table, uint32_t hash, const void *key, size_t size)
{
    for (size_t index = hash;; index++) {
        uint64_t *slot = &table->slots[index & (table->slot_count - 1)];
        if (!*slot)
            return slot;
        if (*slot >> 32 != hash)
            continue;
        const struct intern_key *stored = &table->keys[(uint32_t)*slot - 1];
        if (stored->size == size && (!size || !memcmp(table->bytes + stored->offset, key, size)))
            return slot;
    }
}

static int grow_slots(struct intern *table)
{
    size_t slot_count = table->slot_count ? table->slot_count * 2 : 64;
    uint64_t *slots = table->count < INT32_MAX ? calloc(slot_count, sizeof *slots) : nullptr;
    if (!slots)
        return -ENOMEM;
    /* Keys come from hosts and files, which must not be able to choose their collisions. */
    if (!table->slot_count)
        table->seed = random_seed();

    for (size_t old = 0; old < table->slot_count; old++) {
        if (!table->slots[old])
            continue;
        size_t index = table->slots[old] >> 32;
        while (slots[index & (slot_count - 1)])
            index++;
        slots[index & (slot_count - 1)] = table->slots[old];
    }
    free(table->slots);
    table->slots = slots;
    table->slot_count = slot_count;
    return 0;
}

int intern_add(struct intern *table, const void *key, size_t size, uint32_t *id)
{
    if (table->count * 2 >= table->slot_count && grow_slots(table))
        return -ENOMEM;

    uint32_t hash = hash_key(table, key, size);
    uint64_t *slot = find_slot(table, hash, key, size);
    if (*slot) {
        *id = (uint32_t)*slot - 1;
        return 0;
    }

    size_t padded_size = (size + 8) & ~(size_t)7;
    if (ARRAY_RESERVE(table->keys, table->key_capacity, table->count + 1) ||
        ARRAY_RESERVE(table->bytes, table->bytes_capacity, table->bytes_used + padded_size))
        return -ENOMEM;
    if (size)
        memcpy(table->bytes + table->bytes_used, key, size);
    table->bytes[table->bytes_used + size] = '\0';
    table->keys[table->count] = (struct intern_key){.offset = table->bytes_used, .size = size};
    table->bytes_used += padded_size;
    *id = (uint32_t)table->count++;
    *slot = (uint64_t)hash << 32 | table->count;
    return 1;
}

bool intern_find(const struct intern *table, const void *key, size_t size, uint32_t *id)
{
    if (!table->count)
        return false;
    uint64_t slot = *find_slot(table, hash_key(table, key, size), key, size);
    if (slot)
        *id = (uint32_t)slot - 1;
    return slot != 0;
}

const void *intern_key(const struct intern *table, uint32_t id, size_t *size)
{
    if (size)
        *size = table->keys[id].size;
    return table->bytes + table->keys[id].offset;
}

size_t intern_memory(const struct intern *table)
{
    return table->key_capacity * sizeof *table->keys + table->bytes_capacity +
           table->slot_count * sizeof *table->slots;
}

void intern_clear(struct intern *table)
{
    free(table->keys);
    free(table->bytes);
    free(table->slots);
    *table = (struct intern){};
}

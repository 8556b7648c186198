#include "exporter/records.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"

enum {
    MAX_RECORDS = 16384
};

void *records_get(struct records *records, uint64_t key, size_t size)
{
    uint32_t id;
    if (intern_find(&records->keys, &key, sizeof key, &id))
        return records->data + id * size;
    if (records->keys.count == MAX_RECORDS)
        records_clear(records);
    if (ARRAY_RESERVE(records->data, records->capacity, (records->keys.count + 1) * size) ||
        intern_add(&records->keys, &key, sizeof key, &id) < 0)
        return nullptr;
    return memset(records->data + id * size, 0, size);
}

void records_clear(struct records *records)
{
    intern_clear(&records->keys);
    free(records->data);
    *records = (struct records){};
}

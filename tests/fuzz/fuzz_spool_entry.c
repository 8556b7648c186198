/* Reads arbitrary bytes as a spool entry and as the name of one. */
#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "exporter/hash.h"
#include "exporter/profile_name.h"
#include "exporter/series_labels.h"
#include "exporter/spool_entry.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum {
    HEADER_SIZE = 32
};

static void read_entry(struct bytes bytes)
{
    struct parcel parcel;
    if (parcel_open(bytes, &parcel))
        return;
    struct series_labels labels;
    series_labels_init(&parcel, true, &labels);
    series_labels_clear(&labels);

    /* Whatever the service is, its file must be one that the size cap knows. */
    struct profile_name name = {.kind = parcel.kind, .labels = (uint32_t)bytes.size % 2}, parsed;
    char text[NAME_MAX + 1];
    const char *time;
    profile_name_set_service(&name, parcel_service(&parcel));
    profile_name_format(&name, text);
    if (strchr(text, '/') || !profile_name_parse(text, &parsed, &time) ||
        strcmp(parsed.service, name.service) || parsed.labels != name.labels)
        abort();

    struct profile *profile;
    if (!parcel_decode(&parcel, &profile))
        profile_destroy(profile);
}

/* No fuzzer guesses a checksum, so the input is also read behind a right header. Its first byte
 * says how much of it is text. */
static void read_behind_header(const uint8_t *data, size_t size)
{
    struct bytes entry = {malloc(HEADER_SIZE + size - 1), HEADER_SIZE + size - 1};
    if (!entry.data)
        return;
    uint64_t header[] = {htole64(0x184d2a50 | (uint64_t)(HEADER_SIZE - 8 + data[0]) << 32), 0,
                         htole64(PARCEL_VERSION), htole64(hash_bytes(0, data + 1, size - 1))};
    static const char signature[] = "profcast";
    memcpy(&header[1], signature, sizeof *header);
    memcpy(mempcpy(entry.data, header, sizeof header), data + 1, size - 1);
    read_entry(entry);
    free(entry.data);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_entry((struct bytes){(uint8_t *)data, size});
    if (size)
        read_behind_header(data, size);

    char *name = strndup((const char *)data, size);
    const char *time;
    if (name) {
        spool_entry_parse(name, &(struct spool_entry){});
        profile_name_parse(name, &(struct profile_name){}, &time);
    }
    free(name);
    return 0;
}

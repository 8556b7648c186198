/* scan.h: sizes up bare protobuf without parsing it. Private to this folder. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Whether it has more than `limit` records: samples, locations, strings and the like, with the
 * lists, labels and lines inside samples and locations. Counting ends at the first damage. */
bool scan_exceeds_records(const uint8_t *data, size_t size, size_t limit);

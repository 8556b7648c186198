#include "collector/unwind/eh_frame.h"

#include <dwarf.h>
#include <string.h>

#include "collector/unwind/machine.h"

static uint64_t read_value(struct cursor *cursor, uint8_t encoding)
{
    switch (encoding & 0x0f) {
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_unsigned(cursor, 8);
    case DW_EH_PE_udata2:
        return cursor_unsigned(cursor, 2);
    case DW_EH_PE_udata4:
        return cursor_unsigned(cursor, 4);
    case DW_EH_PE_sdata2:
        return (uint64_t)cursor_signed(cursor, 2);
    case DW_EH_PE_sdata4:
        return (uint64_t)cursor_signed(cursor, 4);
    case DW_EH_PE_uleb128:
        return cursor_uleb128(cursor);
    case DW_EH_PE_sleb128:
        return cursor_sleb128(cursor);
    default:
        cursor->failed = true;
        return 0;
    }
}

uintptr_t eh_frame_pointer(struct cursor *cursor, uint8_t encoding)
{
    uintptr_t place = (uintptr_t)cursor->at;
    uintptr_t value = read_value(cursor, encoding);
    if ((encoding & 0xf0) == DW_EH_PE_pcrel)
        return place + value;
    if (encoding & 0xf0)
        cursor->failed = true;
    return value;
}

struct cursor eh_frame_tables(const struct image *image)
{
    struct cursor header = image_segment(image, PT_GNU_EH_FRAME);
    if (header.failed)
        return header;
    uint8_t encoding = (uint8_t)(cursor_unsigned(&header, 4) >> 8);
    return image_cursor(image, eh_frame_pointer(&header, encoding));
}

/* Searches .eh_frame_hdr for the last function that starts at or before `address`. */
static uintptr_t find_record(const struct image *image, uintptr_t address)
{
    struct cursor header = image_segment(image, PT_GNU_EH_FRAME);
    uintptr_t base = (uintptr_t)header.at;
    if (header.failed || cursor_unsigned(&header, 1) != 1)
        return 0;
    uint8_t section_encoding = (uint8_t)cursor_unsigned(&header, 1);
    uint8_t count_encoding = (uint8_t)cursor_unsigned(&header, 1);
    uint64_t table_encoding = cursor_unsigned(&header, 1);
    read_value(&header, section_encoding);
    uint64_t count = read_value(&header, count_encoding);

    struct {
        int32_t start, record;
    } row;
    if (header.failed || table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) || !count ||
        count > cursor_left(&header) / sizeof row)
        return 0;

    size_t first = 0;
    for (; count > 1; count -= count / 2) {
        memcpy(&row, header.at + (first + count / 2) * sizeof row, sizeof row);
        if (base + (uintptr_t)row.start <= address)
            first += count / 2;
    }
    memcpy(&row, header.at + first * sizeof row, sizeof row);
    return base + (uintptr_t)row.record;
}

static struct cursor record_body(const struct image *image, uintptr_t record)
{
    struct cursor cursor = image_cursor(image, record);
    return cursor.failed ? cursor : cursor_take(&cursor, cursor_unsigned(&cursor, 4));
}

static bool read_augmentation(const uint8_t *letters, struct cursor data,
                              struct eh_frame_function *out)
{
    for (; *letters; letters++) {
        if (*letters == 'R')
            out->pointer_encoding = (uint8_t)cursor_unsigned(&data, 1);
        else if (*letters == 'P')
            read_value(&data, (uint8_t)cursor_unsigned(&data, 1));
        else if (*letters == 'L')
            cursor_unsigned(&data, 1);
        else if (*letters == 'S')
            out->is_signal_frame = true;
        else if (*letters != 'B' && *letters != 'G') /* AArch64's second key, and tagged stacks */
            return false;
    }
    return !data.failed;
}

static bool read_common(struct cursor common, struct eh_frame_function *out, bool *is_augmented)
{
    if (common.failed || cursor_unsigned(&common, 4) != 0)
        return false;
    uint64_t version = cursor_unsigned(&common, 1);
    const uint8_t *letters = common.at;
    while (cursor_unsigned(&common, 1))
        continue;
    out->code_factor = cursor_uleb128(&common);
    out->data_factor = cursor_sleb128(&common);
    uint64_t return_register = version == 1 ? cursor_unsigned(&common, 1) : cursor_uleb128(&common);
    if (common.failed || (version != 1 && version != 3) || return_register >= REGISTER_COUNT ||
        !(REGISTERS_OF_RETURN & register_bit(return_register)))
        return false;
    out->return_register = (uint8_t)return_register;

    *is_augmented = letters[0] == 'z';
    if (letters[0] &&
        (!*is_augmented ||
         !read_augmentation(letters + 1, cursor_take(&common, cursor_uleb128(&common)), out)))
        return false;
    out->common_program = common;
    return true;
}

bool eh_frame_find(const struct image *image, uintptr_t address, struct eh_frame_function *out)
{
    *out = (struct eh_frame_function){};
    uintptr_t record = find_record(image, address);
    if (!record)
        return false;
    struct cursor body = record_body(image, record);
    if (body.failed)
        return false;
    uintptr_t place = (uintptr_t)body.at;
    bool is_augmented;
    if (!read_common(record_body(image, place - cursor_unsigned(&body, 4)), out, &is_augmented))
        return false;

    out->start = eh_frame_pointer(&body, out->pointer_encoding);
    out->size = read_value(&body, out->pointer_encoding);
    if (is_augmented)
        cursor_take(&body, cursor_uleb128(&body));
    out->program = body;
    return !body.failed && address - out->start < out->size;
}

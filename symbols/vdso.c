#include "symbols/vdso.h"

#include <errno.h>
#include <string.h>
#include <sys/auxv.h>

int vdso_open(struct elf_file **out)
{
    const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return -EINVAL;
    size_t size = header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr);
    return elf_file_open_memory(header, size, out);
}

/* [endbr64] jmp target */
static bool find_jump_target(const struct elf_file *file, struct range function, uint64_t *target)
{
    uint8_t code[9] = {};
    uint64_t offset = function.start - file->code.items[0].p_vaddr + file->code.items[0].p_offset;
    if (function.size > sizeof code || elf_file_read(file, offset, code, function.size))
        return false;
    size_t at = memcmp(code, "\xf3\x0f\x1e\xfa", 4) ? 0 : 4;
    int32_t displacement;
    if (code[at] == 0xe9 && function.size == at + 5)
        memcpy(&displacement, code + at + 1, sizeof displacement);
    else if (code[at] == 0xeb && function.size == at + 2)
        displacement = (code[at + 1] ^ 0x80) - 0x80;
    else
        return false;
    *target = function.start + function.size + (uint64_t)displacement;
    return true;
}

int vdso_name_jump_targets(const struct elf_file *file, struct functions *functions)
{
    struct ranges *exports = &functions->dynamic.functions;
    size_t count = file->header.e_machine == EM_X86_64 ? exports->count : 0;
    int err = 0;
    for (size_t i = 0; !err && i < count; i++) {
        uint64_t target;
        if (!find_jump_target(file, exports->items[i], &target))
            continue;
        const struct range *body = ranges_find(&functions->unnamed, target);
        if (body && body->start == target)
            err = ranges_add(exports, body->start, body->size, exports->items[i].value);
    }
    ranges_sort(exports);
    return err;
}

#include "symbols/plt.h"

#include <string.h>

#include "base/array.h"

struct search {
    const struct elf_file *file;
    const struct symtab *dynamic;
    GElf_Shdr symbols;
    struct ranges slots; /* From a slot's address to the index of its stub in `unnamed`. */
    struct ranges unnamed;
    struct ranges *stubs;
    uint64_t address; /* Of the record being decoded. */
    size_t record_size;
    uint32_t previous_instructions[2]; /* The nearer first. */
    uint64_t stub_start, stub_slot;    /* Of a stub whose end is still to come, or 0. */
};

static int add_stub(struct search *search, uint64_t start, uint64_t size, uint64_t slot)
{
    int err = ranges_add(&search->slots, slot, 1, (uint32_t)search->unnamed.count);
    return err ? err : ranges_add(&search->unnamed, start, size, 0);
}

/* [endbr64] [mov $index, %r11d] [bnd] jmp *slot(%rip) */
static int decode_x86_stub(const void *record, void *context)
{
    struct search *search = context;
    const uint8_t *code = record;
    uint64_t start = search->address;
    search->address += search->record_size;

    size_t at = memcmp(code, "\xf3\x0f\x1e\xfa", 4) ? 0 : 4;
    if (code[at] == 0x41 && code[at + 1] == 0xbb)
        at += 6;
    if (at < search->record_size && code[at] == 0xf2)
        at++;
    if (at + 6 > search->record_size || code[at] != 0xff || code[at + 1] != 0x25)
        return 0;
    int32_t displacement;
    memcpy(&displacement, code + at + 2, sizeof displacement);
    return add_stub(search, start, search->record_size, start + at + 6 + (uint64_t)displacement);
}

/* [bti c] adrp x16, page; ldr x17, [x16, offset]; add x16, x16, offset; [autia1716] br x17 */
static int decode_aarch64_instruction(const void *record, void *context)
{
    struct search *search = context;
    uint32_t before = search->previous_instructions[1];
    uint32_t adrp = search->previous_instructions[1] = search->previous_instructions[0];
    memcpy(&search->previous_instructions[0], record, sizeof adrp);
    uint32_t instruction = search->previous_instructions[0];
    uint64_t adrp_address = search->address - 4;
    search->address += 4;

    if ((adrp & 0x9f00001f) == 0x90000010 && (instruction & 0xffc003ff) == 0xf9400211) {
        uint64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);
        pages = (pages ^ 0x100000) - 0x100000; /* Extends the sign of 21 bits. */
        uint64_t offset = (uint64_t)(instruction >> 10 & 0xfff) * 8;
        search->stub_slot = ((adrp_address >> 12) + pages) * 4096 + offset;
        search->stub_start = before == 0xd503245f ? adrp_address - 4 : adrp_address;
    }
    uint64_t start = search->stub_start;
    if (instruction != 0xd61f0220 || !start)
        return 0;
    search->stub_start = 0;
    return add_stub(search, start, search->address - start, search->stub_slot);
}

static int decode_section(struct search *search, const char *name)
{
    GElf_Shdr section;
    if (!elf_file_section(search->file, name, &section))
        return 0;
    bool is_x86 = search->file->header.e_machine == EM_X86_64;
    search->address = section.sh_addr;
    search->record_size = !is_x86 ? 4 : section.sh_entsize == 8 ? 8 : 16;
    return elf_file_each_record(search->file, section.sh_offset, section.sh_size,
                                search->record_size,
                                is_x86 ? decode_x86_stub : decode_aarch64_instruction, search);
}

static bool find_target(const struct search *search, const GElf_Rela *relocation, uint32_t *symbol)
{
    uint64_t type = GELF_R_TYPE(relocation->r_info);
    if (type == R_X86_64_IRELATIVE || type == R_AARCH64_IRELATIVE) {
        /* The addend is the resolver, which bears the name of the function that it chooses. */
        uint64_t address = (uint64_t)relocation->r_addend;
        const struct range *resolver = ranges_find(&search->dynamic->functions, address);
        if (!resolver || resolver->start != address)
            return false;
        *symbol = resolver->value;
        return true;
    }
    GElf_Sym entry;
    uint64_t offset = GELF_R_SYM(relocation->r_info) * sizeof entry;
    if (!offset || offset >= search->symbols.sh_size ||
        elf_file_read(search->file, search->symbols.sh_offset + offset, &entry, sizeof entry))
        return false;
    *symbol = symtab_symbol(&entry);
    return true;
}

static int name_stub(const void *record, void *context)
{
    const GElf_Rela *relocation = record;
    struct search *search = context;
    const struct range *slot = ranges_find(&search->slots, relocation->r_offset);
    uint32_t symbol;
    if (!slot || !find_target(search, relocation, &symbol))
        return 0;
    const struct range *stub = &search->unnamed.items[slot->value];
    return ranges_add(search->stubs, stub->start, stub->size, symbol);
}

int plt_find_stubs(const struct elf_file *file, const struct symtab *dynamic, struct ranges *stubs)
{
    static const char *const stub_sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    static const char *const relocation_sections[] = {".rela.plt", ".rela.dyn"};
    struct search search = {.file = file,
                            .dynamic = dynamic,
                            .slots.budget = stubs->budget,
                            .unnamed.budget = stubs->budget,
                            .stubs = stubs};
    if ((file->header.e_machine != EM_X86_64 && file->header.e_machine != EM_AARCH64) ||
        !elf_file_section(file, ".dynsym", &search.symbols))
        return 0;

    int err = 0;
    for (size_t i = 0; !err && i < ARRAY_LENGTH(stub_sections); i++)
        err = decode_section(&search, stub_sections[i]);
    ranges_sort(&search.slots);
    for (size_t i = 0; !err && i < ARRAY_LENGTH(relocation_sections); i++) {
        GElf_Shdr section;
        if (stubs->count < search.slots.count &&
            elf_file_section(file, relocation_sections[i], &section) && section.sh_type == SHT_RELA)
            err = elf_file_each_record(file, section.sh_offset, section.sh_size, sizeof(GElf_Rela),
                                       name_stub, &search);
    }
    ranges_clear(&search.slots);
    ranges_clear(&search.unnamed);
    return err;
}

#include "collector/unwind/modules.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/random.h"
#include "collector/protocol/frame.h"
#include "collector/sparse.h"
#include "collector/unwind/eh_frame.h"

enum {
    MAX_PERMANENT = 64,
    FINGERPRINT_BITS = 52,
    FIRST_TABLE_SLOTS = 256,
};

uint32_t modules_own_number = FRAME_MARKER - 1;

static struct region region;
static struct module_view permanent[MAX_PERMANENT];
static _Atomic size_t permanent_count;
static _Atomic enum modules_sighting generated_code;
static bool program_is_proc_exe;
static const uintptr_t *initial_stack; /* A variable in the loader. */

/* Each slot has a module's number above its fingerprint. Most processes need only the first few
 * slots, and so touch one page. */
SPARSE static alignas(4096) _Atomic uint64_t numbers[2 * REGION_MAX_MODULES];

static uint64_t fingerprint(const struct image *image, const char *path)
{
    struct cursor build_id = image_build_id(image);
    uint64_t hash = random_hash_bytes(1, build_id.at, cursor_left(&build_id));
    if (!cursor_left(&build_id)) {
        struct cursor table = image_segment(image, PT_GNU_EH_FRAME);
        hash = random_hash_bytes(hash, path, strlen(path));
        hash =
            random_hash_bytes(hash, image->headers, image->header_count * sizeof *image->headers);
        hash = random_hash_bytes(hash, table.at,
                                 cursor_left(&table) < 256 ? cursor_left(&table) : 256);
    }
    return hash >> (64 - FINGERPRINT_BITS);
}

static void copy_path(struct region_module *module, const char *path)
{
    /* Of a path that is too long, the end says more. */
    size_t length = strlen(path);
    size_t kept = length < sizeof module->path ? length : sizeof module->path - 1;
    memcpy(module->path, path + length - kept, kept);
    if (kept < length)
        memset(module->path, '.', 3);
}

static void describe_program(struct region_module *module)
{
    module->is_program = true;
    /* With no interpreter base, the loader was the command and /proc names the loader. */
    program_is_proc_exe =
        getauxval(AT_BASE) && readlink("/proc/self/exe", module->path, sizeof module->path - 1) > 0;
    if (!program_is_proc_exe)
        copy_path(module, (const char *)getauxval(AT_EXECFN));
}

static void describe(struct region_module *module, const struct image *image, const char *path)
{
    module->bias = image->bias;
    size_t segments = 0;
    for (size_t index = 0; index < image->header_count && segments < REGION_SEGMENTS; index++) {
        const Elf64_Phdr *header = &image->headers[index];
        if (header->p_type == PT_LOAD && header->p_flags & PF_X)
            module->code[segments++] = (struct region_segment){.address = header->p_vaddr,
                                                               .size = header->p_memsz,
                                                               .file_offset = header->p_offset};
    }
    struct cursor build_id = image_build_id(image);
    if (cursor_left(&build_id) && cursor_left(&build_id) <= sizeof module->build_id) {
        module->build_id_size = (uint8_t)cursor_left(&build_id);
        memcpy(module->build_id, build_id.at, module->build_id_size);
    }

    if (!*path)
        describe_program(module);
    else if ((uintptr_t)image->headers - getauxval(AT_SYSINFO_EHDR) < 4096)
        copy_path(module, "[vdso]");
    else
        copy_path(module, path);
    /* Release pairs with the acquire of whoever reads the description. */
    atomic_store_explicit(&module->ready, true, memory_order_release);
}

static uint32_t add(const struct image *image, const char *path)
{
    uint32_t number = atomic_load(&region.header->module_count);
    do {
        if (!number || number >= region.geometry.modules)
            return FRAME_NO_MODULE;
    } while (!atomic_compare_exchange_weak(&region.header->module_count, &number, number + 1));
    describe(&region.modules[number], image, path);
    return number;
}

/* Two threads that meet a new module at once may describe it twice, which does no harm. */
static uint32_t number_of(const struct image *image, const char *path)
{
    enum {
        PROBES = 8
    };
    uint64_t print = fingerprint(image, path);
    uint32_t number = FRAME_NO_MODULE;
    for (size_t slots = FIRST_TABLE_SLOTS; slots <= REGION_MAX_MODULES; slots *= 2) {
        for (size_t probe = 0; probe < PROBES; probe++) {
            _Atomic uint64_t *slot = &numbers[slots - FIRST_TABLE_SLOTS + (print + probe) % slots];
            uint64_t found = atomic_load(slot);
            if (!found) {
                number = number ? number : add(image, path);
                if (!number || atomic_compare_exchange_strong(
                                   slot, &found, (uint64_t)number << FINGERPRINT_BITS | print))
                    return number;
            }
            if (found << (64 - FINGERPRINT_BITS) == print << (64 - FINGERPRINT_BITS))
                return (uint32_t)(found >> FINGERPRINT_BITS);
        }
    }
    return number;
}

static struct module_view make_view(struct image image, const char *path)
{
    uintptr_t low = UINTPTR_MAX;
    uintptr_t high = 0;
    for (size_t index = 0; index < image.header_count; index++) {
        const Elf64_Phdr *header = &image.headers[index];
        if (header->p_type != PT_LOAD || !(header->p_flags & PF_X))
            continue;
        low = header->p_vaddr < low ? header->p_vaddr : low;
        high = header->p_vaddr + header->p_memsz > high ? header->p_vaddr + header->p_memsz : high;
    }
    uint32_t number = number_of(&image, path);
    return (struct module_view){.start = image.bias + low,
                                .size = high > low ? high - low : 0,
                                .frame_delta = number ? frame_make(number, 0) - image.bias : 0,
                                .image = image};
}

void modules_attach(const struct region *new_region)
{
    region = *new_region;
}

/* Without a build ID, a fingerprint may miss that a library was rebuilt and loaded again. Its
 * tables tell, but are too long to read at every walk. Context: under the loader's lock. */
static void renumber_if_rebuilt(const struct image *image, const char *path, bool saw_unload)
{
    SPARSE static uint64_t table_hashes[REGION_MAX_MODULES];
    struct cursor build_id = image_build_id(image);
    uint32_t number = cursor_left(&build_id) ? FRAME_NO_MODULE : number_of(image, path);
    if (!number || (table_hashes[number] && !saw_unload))
        return;
    struct cursor tables = eh_frame_tables(image);
    uint64_t hash = random_hash_bytes(1, tables.at, cursor_left(&tables));
    if (table_hashes[number] && table_hashes[number] != hash) {
        uint64_t print = fingerprint(image, path);
        uint64_t stale = (uint64_t)number << FINGERPRINT_BITS | print;
        number = add(image, path);
        for (size_t slot = 0; slot < sizeof numbers / sizeof *numbers; slot++) {
            if (numbers[slot] == stale)
                numbers[slot] = (uint64_t)number << FINGERPRINT_BITS | print;
        }
    }
    table_hashes[number] = hash;
}

static bool is_permanent(const struct image *image)
{
    for (size_t index = 0; index < permanent_count; index++) {
        if (permanent[index].image.headers == image->headers)
            return true;
    }
    return false;
}

struct scan {
    bool finds_permanent, saw_unload;
    unsigned long long loads;
};

static int scan_module(struct dl_phdr_info *info, size_t size, void *context)
{
    static _Atomic unsigned long long loads_scanned, unloads_scanned;
    struct scan *scan = context;
    (void)size;
    if (!scan->loads && atomic_exchange(&loads_scanned, info->dlpi_adds) == info->dlpi_adds)
        return 1;
    scan->loads = info->dlpi_adds;
    scan->saw_unload |= atomic_exchange(&unloads_scanned, info->dlpi_subs) != info->dlpi_subs;

    struct image image = {info->dlpi_addr, info->dlpi_phdr, info->dlpi_phnum};
    if (!scan->finds_permanent && !is_permanent(&image))
        renumber_if_rebuilt(&image, info->dlpi_name, scan->saw_unload);
    struct module_view view = make_view(image, info->dlpi_name);
    if ((uintptr_t)modules_scan - view.start < view.size && view.frame_delta)
        modules_own_number = frame_module((uintptr_t)modules_scan + view.frame_delta);

    /* The loader lists itself among the modules that it loaded at start-up, and those stay. */
    if (scan->finds_permanent && permanent_count < MAX_PERMANENT) {
        view.is_permanent = true;
        permanent[permanent_count] = view;
        permanent_count++;
    }
    if (!initial_stack || !image_cursor(&image, (uintptr_t)initial_stack).failed)
        scan->finds_permanent = false;
    return 0;
}

void modules_scan(void)
{
    struct scan scan = {.finds_permanent = !permanent_count};
    if (scan.finds_permanent)
        initial_stack = dlsym(RTLD_DEFAULT, "__libc_stack_end");
    dl_iterate_phdr(scan_module, &scan);
}

static bool find_unloadable(uintptr_t address, struct module_view *view)
{
    struct dl_find_object found;
    if (_dl_find_object((void *)address, &found) || !found.dlfo_link_map->l_name[0])
        return false;
    const Elf64_Ehdr *elf = found.dlfo_map_start;
    if (memcmp(elf->e_ident, ELFMAG, SELFMAG) != 0 || elf->e_phoff > 4096 ||
        elf->e_phoff + elf->e_phnum * sizeof(Elf64_Phdr) > 4096)
        return false;
    struct image image = {found.dlfo_link_map->l_addr,
                          (const Elf64_Phdr *)((const char *)elf + elf->e_phoff), elf->e_phnum};
    *view = make_view(image, found.dlfo_link_map->l_name);
    return address - view->start < view->size;
}

bool modules_find(uintptr_t address, struct module_view *view)
{
    size_t count = permanent_count;
    for (size_t index = 0; index < count; index++) {
        if (address - permanent[index].start < permanent[index].size) {
            *view = permanent[index];
            return true;
        }
    }
    if (find_unloadable(address, view))
        return true;
    *view = (struct module_view){.start = address, .size = 1};
    if (modules_saw_generated_code() != SEEN_LATELY)
        atomic_store_explicit(&generated_code, SEEN_LATELY, memory_order_relaxed);
    return false;
}

bool modules_may_hold(uintptr_t address)
{
    return !_dl_find_object((void *)address, &(struct dl_find_object){});
}

uintptr_t modules_initial_stack(void)
{
    return initial_stack ? *initial_stack : 0;
}

enum modules_sighting modules_saw_generated_code(void)
{
    return atomic_load_explicit(&generated_code, memory_order_relaxed);
}

void modules_age_sighting(void)
{
    atomic_store_explicit(&generated_code, SEEN_EARLIER, memory_order_relaxed);
}

const char *modules_file_name(const struct region_module *module)
{
    /* It opens the running file even after that was deleted or replaced. */
    return module->is_program && program_is_proc_exe ? "/proc/self/exe" : module->path;
}

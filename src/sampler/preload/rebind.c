#include "sampler/preload/rebind.h"

#include <dlfcn.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* The relocations that store a symbol's address. */
#if defined(__x86_64__)
enum { FOR_CALLS = R_X86_64_JUMP_SLOT, FOR_ADDRESS = R_X86_64_GLOB_DAT, IN_DATA = R_X86_64_64 };
#else
enum { FOR_CALLS = R_AARCH64_JUMP_SLOT, FOR_ADDRESS = R_AARCH64_GLOB_DAT, IN_DATA = R_AARCH64_ABS64 };
#endif

const struct link_map *pk_rebind_module(const void *address) {
    struct dl_find_object found;
    return _dl_find_object((void *)address, &found) == 0 ? found.dlfo_link_map : NULL;
}

static uintptr_t dynamic_value(const struct link_map *module, ElfW(Sxword) tag) {
    for (const ElfW(Dyn) *entry = module->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* The loader adds the bias in place, unless the section is read-only, as the vDSO's is. */
static const void *dynamic_table(const struct link_map *module, ElfW(Sxword) tag) {
    uintptr_t value = dynamic_value(module, tag);
    return (const void *)(value && value < module->l_addr ? value + module->l_addr : value);
}

/* A name has a definition for each of its versions. `previous` is NULL for the first. */
static const ElfW(Sym) * find_after(const struct link_map *module, const char *name, const ElfW(Sym) * previous) {
    const struct {
        uint32_t buckets, first_symbol, filter_words, filter_shift;
        uint64_t filter[];
    } *table = dynamic_table(module, DT_GNU_HASH);
    if (!table || !table->buckets)
        return NULL;
    uint32_t hash = 5381;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (unsigned char)*at;
    const uint32_t *buckets = (const uint32_t *)(table->filter + table->filter_words);
    const ElfW(Sym) *symbols = dynamic_table(module, DT_SYMTAB);
    const char *names = dynamic_table(module, DT_STRTAB);
    for (uint32_t index = buckets[hash % table->buckets], entry = 0; index && !(entry & 1); index++) {
        const ElfW(Sym) *symbol = &symbols[index];
        entry = buckets[table->buckets + index - table->first_symbol];
        if ((!previous || symbol > previous) && (entry | 1) == (hash | 1) && symbol->st_shndx != SHN_UNDEF &&
            ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && strcmp(names + symbol->st_name, name) == 0)
            return symbol;
    }
    return NULL;
}

const ElfW(Sym) * pk_rebind_find(const struct link_map *module, const char *name) {
    return find_after(module, name, NULL);
}

void *pk_rebind_newest(const struct link_map *module, const char *name) {
    enum { OUTDATED = 0x8000 };
    const ElfW(Sym) *symbols = dynamic_table(module, DT_SYMTAB), *symbol = NULL;
    const ElfW(Half) *versions = dynamic_table(module, DT_VERSYM);
    while ((symbol = find_after(module, name, symbol)))
        if (!versions || !(versions[symbol - symbols] & OUTDATED))
            return pk_rebind_address(module, symbol);
    return NULL;
}

struct word {
    uintptr_t address;
    int protection;
};

static int find_protection(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    struct word *word = context;
    uintptr_t page_mask = (uintptr_t)getpagesize() - 1;
    bool is_sealed = false;
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum; segment++) {
        uintptr_t start = info->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;
        if (segment->p_type == PT_GNU_RELRO)
            is_sealed = word->address >= (start & ~page_mask) && word->address < (end & ~page_mask);
        else if (segment->p_type == PT_LOAD && word->address >= start && word->address < end)
            word->protection =
                PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) | (segment->p_flags & PF_X ? PROT_EXEC : 0);
    }
    if (is_sealed)
        word->protection &= ~PROT_WRITE;
    return word->protection;
}

static void overwrite(const void *place, uintptr_t value) {
    struct word word = {.address = (uintptr_t)place};
    dl_iterate_phdr(find_protection, &word);
    void *page = (void *)(word.address & ~((uintptr_t)getpagesize() - 1));
    bool is_writable = word.protection & PROT_WRITE;
    if (!word.protection || (!is_writable && mprotect(page, 1, word.protection | PROT_WRITE) != 0))
        return;
    __atomic_store_n((uintptr_t *)place, value, __ATOMIC_RELEASE);
    if (!is_writable)
        mprotect(page, 1, word.protection);
}

void pk_rebind_symbol(const struct link_map *module, const ElfW(Sym) * symbol, void *wrapper) {
    overwrite(&symbol->st_value, (uintptr_t)wrapper - module->l_addr);
}

void pk_rebind_versions(const struct link_map *module, const char *name, void *original, void *wrapper) {
    for (const ElfW(Sym) *symbol = NULL; (symbol = find_after(module, name, symbol));)
        if (pk_rebind_address(module, symbol) == original)
            pk_rebind_symbol(module, symbol, wrapper);
}

struct walk {
    struct dl_find_object provider;
    pk_rebind_choice *choose;
};

static void walk_relocations(const struct walk *walk, const struct link_map *module, const ElfW(Rela) * relocations,
                             size_t bytes) {
    const ElfW(Sym) *symbols = dynamic_table(module, DT_SYMTAB);
    const char *names = dynamic_table(module, DT_STRTAB);
    bool is_providers = module == walk->provider.dlfo_link_map;
    for (size_t i = 0; i < bytes / sizeof *relocations; i++) {
        uint64_t type = ELF64_R_TYPE(relocations[i].r_info);
        void **slot = (void **)(module->l_addr + relocations[i].r_offset);
        if ((type != FOR_CALLS && type != FOR_ADDRESS && type != IN_DATA) || (uintptr_t)slot % sizeof *slot)
            continue;
        if (!is_providers && (*slot < walk->provider.dlfo_map_start || *slot >= walk->provider.dlfo_map_end))
            continue;
        void *chosen = walk->choose(names + symbols[ELF64_R_SYM(relocations[i].r_info)].st_name, *slot, is_providers);
        if (chosen && chosen != *slot)
            overwrite(slot, (uintptr_t)chosen);
    }
}

static int walk_module(struct dl_phdr_info *info, size_t size, void *walk) {
    (void)size;
    const struct link_map *module = pk_rebind_module(info->dlpi_phdr);
    if (!module)
        return 0;
    /* The relative ones come first, and are most of a large program's. */
    size_t skipped = dynamic_value(module, DT_RELACOUNT);
    const ElfW(Rela) *of_data = dynamic_table(module, DT_RELA);
    if (of_data)
        walk_relocations(walk, module, of_data + skipped, dynamic_value(module, DT_RELASZ) - skipped * sizeof *of_data);
    walk_relocations(walk, module, dynamic_table(module, DT_JMPREL), dynamic_value(module, DT_PLTRELSZ));
    return 0;
}

void pk_rebind_references(const struct link_map *provider, pk_rebind_choice *choose) {
    struct walk walk = {.choose = choose};
    if (_dl_find_object(provider->l_ld, &walk.provider) == 0)
        dl_iterate_phdr(walk_module, &walk);
}

#include "record/attach/exports.h"

#include "unwind/remote/memory.h"

enum { MAX_CHAIN = 4096, MAX_NAME_BYTES = 64, OLD_VERSION = 0x8000 };

struct tables {
    pid_t pid;
    uint64_t bias, hash, old_hash, symbols, names, versions;
};

static bool get(const struct tables *tables, uint64_t address, void *to, size_t bytes) {
    return pk_process_read(tables->pid, address, to, bytes) == bytes;
}

static uint32_t word_at(const struct tables *tables, uint64_t table, uint64_t index) {
    uint32_t word;
    return get(tables, table + index * sizeof word, &word, sizeof word) ? word : 0;
}

/* The loader has added the bias to the entries, unless they are read-only. */
static void read_dynamic(struct tables *tables, const GElf_Phdr *segment) {
    Elf64_Dyn entry;
    for (uint64_t at = 0;
         at < segment->p_memsz && get(tables, tables->bias + segment->p_vaddr + at, &entry, sizeof entry) &&
         entry.d_tag != DT_NULL;
         at += sizeof entry) {
        uint64_t address = entry.d_un.d_ptr + (entry.d_un.d_ptr < tables->bias ? tables->bias : 0);
        tables->hash = entry.d_tag == DT_GNU_HASH ? address : tables->hash;
        tables->old_hash = entry.d_tag == DT_HASH ? address : tables->old_hash;
        tables->symbols = entry.d_tag == DT_SYMTAB ? address : tables->symbols;
        tables->names = entry.d_tag == DT_STRTAB ? address : tables->names;
        tables->versions = entry.d_tag == DT_VERSYM ? address : tables->versions;
    }
}

static uint64_t address_if_named(const struct tables *tables, uint64_t index, const char *name) {
    Elf64_Sym symbol;
    char found[MAX_NAME_BYTES];
    uint16_t version = 0;
    bool is_it =
        get(tables, tables->symbols + index * sizeof symbol, &symbol, sizeof symbol) && symbol.st_shndx != SHN_UNDEF &&
        ELF64_ST_TYPE(symbol.st_info) == STT_FUNC &&
        get(tables, tables->names + symbol.st_name, found, strlen(name) + 1) &&
        memcmp(found, name, strlen(name) + 1) == 0 &&
        (!tables->versions || get(tables, tables->versions + index * sizeof version, &version, sizeof version));
    return is_it && !(version & OLD_VERSION) ? tables->bias + symbol.st_value : 0;
}

static uint64_t find_by_hash(const struct tables *tables, const char *name) {
    uint32_t buckets = word_at(tables, tables->hash, 0), first = word_at(tables, tables->hash, 1);
    uint64_t heads = tables->hash + 16 + 8 * (uint64_t)word_at(tables, tables->hash, 2), address = 0;
    uint32_t index = buckets ? word_at(tables, heads, elf_gnu_hash(name) % buckets) : 0, link = 0;
    for (size_t steps = 0; index && !address && !(link & 1) && steps < MAX_CHAIN; index++, steps++) {
        link = word_at(tables, heads, (uint64_t)buckets + index - first);
        address = address_if_named(tables, index, name);
    }
    return address;
}

static uint64_t find_by_old_hash(const struct tables *tables, const char *name) {
    uint64_t buckets = word_at(tables, tables->old_hash, 0), address = 0;
    uint32_t index = buckets ? word_at(tables, tables->old_hash, 2 + elf_hash(name) % buckets) : 0;
    for (size_t steps = 0; index && !address && steps < MAX_CHAIN; steps++) {
        address = address_if_named(tables, index, name);
        index = word_at(tables, tables->old_hash, 2 + buckets + index);
    }
    return address;
}

uint64_t pk_export_find(pid_t pid, const struct pk_placed *module, const char *name) {
    const struct pk_elf *elf = module->binary->elf;
    struct tables tables = {.pid = pid, .bias = module->start - module->link_start};
    for (size_t i = 0; elf && elf->word_bytes == 8 && i < elf->segments.count; i++)
        if (elf->segments.items[i].p_type == PT_DYNAMIC)
            read_dynamic(&tables, &elf->segments.items[i]);
    return tables.hash ? find_by_hash(&tables, name) : tables.old_hash ? find_by_old_hash(&tables, name) : 0;
}

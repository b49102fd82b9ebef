#include "interpreter/exports.h"

#include <elf.h>

enum { MAX_DYNAMIC_ENTRIES = 512, MAX_CHAIN = 256 };

struct pk_exports pk_exports_of(struct pk_host_memory *memory, uint64_t bias, uint64_t dynamic) {
    struct pk_exports exports = {.memory = memory, .bias = bias};
    Elf64_Dyn entry;
    for (size_t i = 0; i < MAX_DYNAMIC_ENTRIES && !(exports.hashes && exports.symbols && exports.names) &&
                       pk_host_copy(memory, dynamic + i * sizeof entry, &entry, sizeof entry) && entry.d_tag;
         i++) {
        /* glibc's loader adds the bias in place. */
        uint64_t address = entry.d_un.d_ptr < bias ? entry.d_un.d_ptr + bias : entry.d_un.d_ptr;
        if (entry.d_tag == DT_GNU_HASH)
            exports.hashes = address;
        else if (entry.d_tag == DT_SYMTAB)
            exports.symbols = address;
        else if (entry.d_tag == DT_STRTAB)
            exports.names = address;
    }
    return exports;
}

static bool is_named(const struct pk_exports *exports, const Elf64_Sym *symbol, const char *name) {
    size_t bytes = strlen(name) + 1;
    const unsigned char *found = pk_host_view(exports->memory, exports->names + symbol->st_name, bytes);
    return found && memcmp(found, name, bytes) == 0;
}

struct pk_export pk_exported(const struct pk_exports *exports, const char *name) {
    struct pk_host_memory *memory = exports->memory;
    struct {
        uint32_t buckets, first_symbol, filter_words;
    } table;
    uint32_t hash = 5381, index, entry = 0;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (unsigned char)*at;
    if (!exports->hashes || !pk_host_copy(memory, exports->hashes, &table, sizeof table) || !table.buckets)
        return (struct pk_export){0};
    uint64_t buckets = exports->hashes + 16 + sizeof(uint64_t) * table.filter_words;
    uint64_t chains = buckets + sizeof index * table.buckets;
    if (!pk_host_copy(memory, buckets + sizeof index * (hash % table.buckets), &index, sizeof index) || !index)
        return (struct pk_export){0};
    for (size_t step = 0; step < MAX_CHAIN && !(entry & 1); step++, index++) {
        Elf64_Sym symbol;
        if (!pk_host_copy(memory, chains + sizeof entry * (index - table.first_symbol), &entry, sizeof entry))
            break;
        if ((entry | 1) == (hash | 1) &&
            pk_host_copy(memory, exports->symbols + sizeof symbol * index, &symbol, sizeof symbol) &&
            symbol.st_shndx != SHN_UNDEF && is_named(exports, &symbol, name))
            return (struct pk_export){exports->bias + symbol.st_value, symbol.st_size};
    }
    return (struct pk_export){0};
}

uint64_t pk_exported_variable(const struct pk_exports *exports, const char *name) {
    uint64_t taken = exports->program ? pk_exported(exports->program, name).address : 0;
    return taken ? taken : pk_exported(exports, name).address;
}

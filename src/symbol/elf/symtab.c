#include "symbol/elf/symtab.h"

static Elf_Scn *find_table(const struct pk_elf *elf, uint32_t type, GElf_Shdr *header) {
    for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf->handle, section));)
        if (gelf_getshdr(section, header) && header->sh_type == type)
            return section;
    return NULL;
}

/* The end of a symbol of code, or 0. Assembly often gives no size: a complete table says where the next one starts. */
static uint64_t end_of(const struct pk_symtab *table, const struct pk_elf *elf, const GElf_Sym *symbol) {
    int type = GELF_ST_TYPE(symbol->st_info);
    bool is_function = type == STT_FUNC || type == STT_GNU_IFUNC;
    if (symbol->st_shndx == SHN_UNDEF || !symbol->st_value)
        return 0;
    if (is_function && symbol->st_size)
        return symbol->st_value + symbol->st_size;
    GElf_Shdr section;
    if ((!is_function && (type != STT_NOTYPE || GELF_ST_BIND(symbol->st_info) == STB_LOCAL)) ||
        !gelf_getshdr(elf_getscn(elf->handle, symbol->st_shndx), &section) || !(section.sh_flags & SHF_EXECINSTR))
        return 0;
    if (symbol->st_size)
        return symbol->st_value + symbol->st_size;
    return table->complete ? section.sh_addr + section.sh_size : symbol->st_value + 1;
}

/* Exported before local, then fewer leading underscores, then shorter: "free" before "__libc_free" and "cfree". */
static bool is_better_alias(const struct pk_symbol *a, const struct pk_symbol *b) {
    if (a->unsized != b->unsized)
        return b->unsized;
    if (a->local != b->local)
        return b->local;
    int order = PK_ORDER(strspn(a->name, "_"), strspn(b->name, "_"));
    if (!order)
        order = PK_ORDER(strcspn(a->name, "@"), strcspn(b->name, "@"));
    return (order ? order : strcmp(a->name, b->name)) < 0;
}

static void keep_one_symbol_per_start(struct pk_symtab *table) {
    size_t kept = 0;
    for (size_t i = 0; i < table->ranges.count; i++) {
        struct pk_range range = table->ranges.items[i], *last = kept ? &table->ranges.items[kept - 1] : NULL;
        if (last && last->start == range.start) {
            if (is_better_alias(&table->symbols.items[range.value], &table->symbols.items[last->value]))
                *last = range;
            continue;
        }
        if (last && table->symbols.items[last->value].unsized) {
            if (last->end > range.start)
                last->end = range.start;
        } else if (last && last->end > range.start && table->symbols.items[range.value].unsized) {
            continue; /* a label inside a function */
        }
        table->ranges.items[kept++] = range;
    }
    table->ranges.count = kept;
}

bool pk_symtab_read(struct pk_symtab *out, const struct pk_elf *elf, const struct pk_elf *debug, struct pk_error *err) {
    GElf_Shdr header;
    Elf_Scn *section = find_table(debug, SHT_SYMTAB, &header);
    if (section)
        elf = debug;
    else
        section = find_table(elf, SHT_SYMTAB, &header);
    out->complete = section != NULL;
    if (!section && !(section = find_table(elf, SHT_DYNSYM, &header)))
        return true;

    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Sym entry;
    for (int i = 0; data && gelf_getsym(data, i, &entry); i++) {
        uint64_t end = end_of(out, elf, &entry);
        const char *name = end ? elf_strptr(elf->handle, header.sh_link, entry.st_name) : NULL;
        if (!name || !*name)
            continue;
        struct pk_symbol symbol = {name, .local = GELF_ST_BIND(entry.st_info) == STB_LOCAL, .unsized = !entry.st_size};
        if (!pk_ranges_add(&out->ranges, entry.st_value, end, (uint32_t)out->symbols.count, err) ||
            !pk_vec_push(&out->symbols, symbol, err))
            return false;
    }
    pk_ranges_sort(&out->ranges);
    keep_one_symbol_per_start(out);
    pk_ranges_sort(&out->ranges);
    return true;
}

void pk_symtab_fini(struct pk_symtab *table) {
    pk_vec_free(&table->symbols);
    pk_vec_free(&table->ranges);
}

const struct pk_symbol *pk_symtab_find(const struct pk_symtab *table, uint64_t address) {
    const struct pk_range *range = pk_ranges_nearest(&table->ranges, address);
    return range ? &table->symbols.items[range->value] : NULL;
}

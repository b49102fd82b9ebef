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

/* These keep their prefix, which tells them from libc's functions that call them. */
static bool is_of_vdso(const char *name) {
    return pk_text_starts(pk_text_of(name), "__vdso_");
}

/* Exported before local, then fewer leading underscores, then shorter: "free" before "__libc_free" and "cfree". */
static bool is_better_alias(const struct pk_symbol *a, const struct pk_symbol *b) {
    if (a->unsized != b->unsized)
        return b->unsized;
    if (is_of_vdso(a->name) != is_of_vdso(b->name))
        return is_of_vdso(a->name);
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

static bool add_symbol(struct pk_symtab *table, const struct pk_elf *elf, const GElf_Sym *entry,
                       struct pk_symbol symbol, struct pk_error *err) {
    uint64_t end = end_of(table, elf, entry);
    if (!end || !symbol.name || !*symbol.name)
        return true;
    symbol.unsized = !entry->st_size;
    return pk_ranges_add(&table->ranges, entry->st_value, end, (uint32_t)table->symbols.count, err) &&
           pk_vec_push(&table->symbols, symbol, err);
}

/* In many kernels, __vdso_clock_gettime is only a jump to a function that has no symbol. */
static bool add_jump_target(struct pk_symtab *table, const struct pk_elf *elf, GElf_Sym entry, struct pk_symbol symbol,
                            struct pk_error *err) {
    static const char branch_mark[] = "\xf3\x0f\x1e\xfa", jump[] = "\xe9";
    struct pk_cursor cur = pk_elf_cursor_at(elf, entry.st_value);
    struct pk_text code = pk_cursor_bytes(&cur, entry.st_size);
    pk_text_take(&code, branch_mark);
    if (!pk_text_take(&code, jump) || code.length != sizeof(int32_t))
        return true;
    cur = pk_elf_cursor(elf, code);
    entry.st_value += entry.st_size + (uint64_t)(int32_t)pk_cursor_u32(&cur);
    entry.st_size = pk_elf_unwind_entry(elf, entry.st_value).end - entry.st_value;
    return entry.st_size > elf->bytes.length || add_symbol(table, elf, &entry, symbol, err);
}

/* The local symbols of an object file follow one that names its source. */
static bool read_section(struct pk_symtab *table, const struct pk_elf *elf, uint32_t type, struct pk_error *err) {
    GElf_Shdr header;
    Elf_Scn *section = find_table(elf, type, &header);
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    const struct pk_symbol global = {.source = ""};
    struct pk_symbol local = {.source = "", .local = true};
    GElf_Sym entry;
    for (int i = 0; data && gelf_getsym(data, i, &entry); i++) {
        struct pk_symbol symbol = GELF_ST_BIND(entry.st_info) == STB_LOCAL ? local : global;
        symbol.name = elf_strptr(elf->handle, header.sh_link, entry.st_name);
        if (GELF_ST_TYPE(entry.st_info) == STT_FILE) {
            local.source = symbol.name ? symbol.name : "";
            local.object = (uint32_t)i;
        } else if (!add_symbol(table, elf, &entry, symbol, err) ||
                   (type == SHT_DYNSYM && symbol.name && is_of_vdso(symbol.name) &&
                    !add_jump_target(table, elf, entry, symbol, err))) {
            return false;
        }
    }
    return true;
}

static uint64_t dynamic_value(const struct pk_elf *elf, uint64_t tag) {
    for (size_t i = 0; i < elf->segments.count; i++) {
        if (elf->segments.items[i].p_type != PT_DYNAMIC)
            continue;
        struct pk_cursor cur = pk_elf_cursor_at(elf, elf->segments.items[i].p_vaddr);
        for (uint64_t found; (found = pk_cursor_word(&cur)) != DT_NULL;) {
            uint64_t value = pk_cursor_word(&cur);
            if (found == tag)
                return value;
        }
    }
    return 0;
}

/* Only the hash tables know it. In GNU's, the last symbol ends the chain that starts highest. */
static uint64_t count_loaded_symbols(const struct pk_elf *elf) {
    uint64_t gnu = dynamic_value(elf, DT_GNU_HASH), classic = dynamic_value(elf, DT_HASH);
    struct pk_cursor cur = pk_elf_cursor_at(elf, gnu ? gnu : classic);
    uint32_t buckets = pk_cursor_u32(&cur), first = pk_cursor_u32(&cur);
    if (!gnu)
        return classic ? first : 0;
    uint64_t filter_words = pk_cursor_u32(&cur), last = first;
    pk_cursor_bytes(&cur, 4 + filter_words * elf->word_bytes);
    for (uint32_t i = 0; i < buckets && pk_cursor_ok(&cur); i++) {
        uint32_t start = pk_cursor_u32(&cur);
        last = start > last ? start : last;
    }
    pk_cursor_bytes(&cur, (last - first) * 4);
    while (pk_cursor_ok(&cur) && !(pk_cursor_u32(&cur) & 1))
        last++;
    return last + 1;
}

/* What was copied from a process's memory has no sections, only what the loader needs. */
static bool read_loaded(struct pk_symtab *table, const struct pk_elf *elf, struct pk_error *err) {
    uint64_t names = dynamic_value(elf, DT_STRTAB), count = elf->word_bytes == 8 ? count_loaded_symbols(elf) : 0;
    struct pk_cursor cur = pk_elf_cursor_at(elf, dynamic_value(elf, DT_SYMTAB));
    for (uint64_t i = 0; i < count && pk_cursor_ok(&cur); i++) {
        struct pk_cursor name = pk_elf_cursor_at(elf, names + pk_cursor_u32(&cur));
        GElf_Sym entry = {.st_info = pk_cursor_u8(&cur)};
        entry.st_other = pk_cursor_u8(&cur);
        entry.st_shndx = pk_cursor_u16(&cur);
        entry.st_value = pk_cursor_u64(&cur);
        entry.st_size = pk_cursor_u64(&cur);
        struct pk_text text = pk_cursor_string(&name);
        if (text.length && !add_symbol(table, elf, &entry, (struct pk_symbol){.name = text.at, .source = ""}, err))
            return false;
    }
    return true;
}

/* .gnu_debugdata has only the functions that are not exported. */
static bool read_stripped(struct pk_symtab *table, const struct pk_elf *elf, struct pk_error *err) {
    GElf_Shdr header;
    if (!pk_elf_open_debugdata(elf, &table->debugdata, err))
        return false;
    table->complete = find_table(table->debugdata, SHT_SYMTAB, &header);
    return read_section(table, table->debugdata, SHT_SYMTAB, err) &&
           (find_table(elf, SHT_DYNSYM, &header) ? read_section(table, elf, SHT_DYNSYM, err)
                                                 : read_loaded(table, elf, err));
}

bool pk_symtab_read(struct pk_symtab *out, const struct pk_elf *elf, const struct pk_elf *debug, struct pk_error *err) {
    GElf_Shdr header;
    const struct pk_elf *best = find_table(debug, SHT_SYMTAB, &header) ? debug : elf;
    out->complete = find_table(best, SHT_SYMTAB, &header);
    if (!(out->complete ? read_section(out, best, SHT_SYMTAB, err) : read_stripped(out, elf, err)))
        return false;
    pk_ranges_sort(&out->ranges);
    keep_one_symbol_per_start(out);
    pk_ranges_sort(&out->ranges);
    return true;
}

void pk_symtab_fini(struct pk_symtab *table) {
    pk_vec_free(&table->symbols);
    pk_vec_free(&table->ranges);
    pk_elf_close(table->debugdata);
}

const struct pk_symbol *pk_symtab_find(const struct pk_symtab *table, uint64_t address) {
    const struct pk_range *range = pk_ranges_nearest(&table->ranges, address);
    return range ? &table->symbols.items[range->value] : NULL;
}

const char *pk_symtab_find_variable(const struct pk_elf *elf, uint64_t address, uint64_t *offset) {
    GElf_Shdr header;
    Elf_Scn *section = find_table(elf, SHT_SYMTAB, &header);
    section = section ? section : find_table(elf, SHT_DYNSYM, &header);
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    GElf_Sym entry;
    for (int i = 0; data && gelf_getsym(data, i, &entry); i++) {
        *offset = address - entry.st_value;
        if (GELF_ST_TYPE(entry.st_info) == STT_OBJECT && entry.st_shndx != SHN_UNDEF && *offset < entry.st_size)
            return elf_strptr(elf->handle, header.sh_link, entry.st_name);
    }
    return NULL;
}

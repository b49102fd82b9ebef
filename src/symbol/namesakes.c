#include "symbol/namesakes.h"

#include "base/containers/map.h"
#include "symbol/demangle.h"

static bool add(struct pk_namesakes *table, struct pk_text name, struct pk_namesake namesake, struct pk_error *err) {
    uint32_t id;
    if (!pk_strtab_intern(&table->names, name, &id, err) || !pk_vec_extend(&table->firsts, (size_t)id + 1, err))
        return false;
    namesake.next = table->firsts.items[id];
    const char *newest = namesake.next ? table->items.items[namesake.next - 1].home : NULL;
    if (namesake.home && newest && strcmp(newest, namesake.home) == 0)
        return true;
    if (!pk_vec_push(&table->items, namesake, err))
        return false;
    table->firsts.items[id] = (uint32_t)table->items.count;
    return true;
}

bool pk_namesakes_add(struct pk_namesakes *table, const char *name, const char *home, struct pk_error *err) {
    return add(table, pk_text_of(name), (struct pk_namesake){.home = home}, err);
}

/* Each object file may have a local copy of one inline function of C++, so there the name has to say "internal". */
static bool may_have_namesake(const struct pk_symbol *symbol) {
    return !pk_is_mangled(symbol->name) || (symbol->local && pk_is_mangled_as_internal(symbol->name));
}

static struct pk_digest digest_of_stem(const char *name) {
    return pk_digest_bytes(name, pk_symbol_stem_length(name));
}

bool pk_namesakes_add_symbols(struct pk_namesakes *table, const struct pk_symtab *symtab, struct pk_error *err) {
    const uint32_t shared = UINT32_MAX;
    struct pk_map holders = {0}; /* by name: 1 + the object file that has it, or `shared` */
    struct pk_out name = {0};
    bool ok = true, any = false;
    for (size_t i = 0; ok && symtab->complete && i < symtab->symbols.count; i++) {
        const struct pk_symbol *symbol = &symtab->symbols.items[i];
        if (!may_have_namesake(symbol))
            continue;
        /* Local symbols come first in a table. */
        struct pk_digest key = digest_of_stem(symbol->name);
        uint32_t holder = pk_map_get_digest(&holders, key), own = 1 + symbol->object;
        any |= holder && holder != own;
        if (holder != own && (holder || symbol->local))
            ok = pk_map_set_digest(&holders, key, holder ? shared : own, err);
    }
    for (size_t i = 0; ok && any && i < symtab->ranges.count; i++) {
        const struct pk_range *range = &symtab->ranges.items[i];
        const struct pk_symbol *symbol = &symtab->symbols.items[range->value];
        if (!may_have_namesake(symbol) || pk_map_get_digest(&holders, digest_of_stem(symbol->name)) != shared)
            continue;
        pk_demangle(&name, symbol->name);
        ok = pk_out_flush(&name, err) &&
             add(table, pk_out_text(&name), (struct pk_namesake){.address = range->start}, err);
        pk_out_clear(&name);
    }
    pk_out_fini(&name);
    pk_map_fini(&holders);
    return ok;
}

void pk_namesakes_fini(struct pk_namesakes *table) {
    pk_strtab_fini(&table->names);
    pk_vec_free(&table->firsts);
    pk_vec_free(&table->items);
}

uint32_t pk_namesakes_first(const struct pk_namesakes *table, const char *name) {
    uint32_t id = pk_strtab_find(&table->names, pk_text_of(name));
    return id && id < table->firsts.count ? table->firsts.items[id] : 0;
}

const char *pk_namesakes_label(const struct pk_namesakes *table, uint32_t first, const char *home) {
    size_t length = strlen(home), needed = 0;
    for (uint32_t at = first; at && length; at = table->items.items[at - 1].next) {
        const char *other = table->items.items[at - 1].home;
        size_t other_length = strlen(other), common = 0;
        while (common < length && common < other_length &&
               home[length - 1 - common] == other[other_length - 1 - common])
            common++;
        if ((common < length || common < other_length) && common >= needed)
            needed = common + 1;
    }
    if (!needed)
        return NULL;
    const char *label = home + (needed < length ? length - needed : 0);
    while (label > home && label[-1] != '/')
        label--;
    return label;
}

#include "symbol/binary.h"

#include "base/containers/map.h"
#include "base/task.h"
#include "symbol/demangle.h"
#include "symbol/elf/debug_file.h"
#include "symbol/elf/go_table.h"
#include "symbol/names.h"
#include "symbol/namesakes.h"

struct pk_binary {
    struct pk_elf *elf, *debug, *supplement; /* the last two may be NULL */
    bool is_read;
    struct pk_symtab symtab;
    struct pk_go_table go;
    struct pk_namesakes namesakes;
    bool knows_namesakes;
    struct pk_units units, supplement_units;
    struct pk_arena texts;
    struct pk_out scratch;
    /* C++ functions without a mangled name, by declaration: the symbol of a copy that was not inlined. */
    struct pk_map local_symbols;
    struct pk_map indexed_units;
};

bool pk_binary_new(struct pk_elf *elf, struct pk_binary **out, struct pk_error *err) {
    if (!pk_array_new(*out, 1, err)) {
        pk_elf_close(elf);
        return false;
    }
    (*out)->elf = elf;
    return true;
}

void pk_binary_free(struct pk_binary *binary) {
    if (!binary)
        return;
    pk_units_fini(&binary->units);
    pk_units_fini(&binary->supplement_units);
    pk_symtab_fini(&binary->symtab);
    pk_namesakes_fini(&binary->namesakes);
    pk_map_fini(&binary->local_symbols);
    pk_map_fini(&binary->indexed_units);
    pk_arena_fini(&binary->texts);
    pk_out_fini(&binary->scratch);
    pk_elf_close(binary->supplement);
    pk_elf_close(binary->debug);
    pk_elf_close(binary->elf);
    free(binary);
}

const struct pk_elf *pk_binary_elf(const struct pk_binary *binary) {
    return binary->elf;
}

void pk_binary_offer_debug_file(struct pk_binary *binary, struct pk_elf *debug) {
    if (binary->debug || binary->is_read)
        pk_elf_close(debug);
    else
        binary->debug = debug;
}

bool pk_binary_is_stripped(const struct pk_binary *binary) {
    return !binary->symtab.complete;
}

bool pk_binary_is_damaged(const struct pk_binary *binary) {
    return pk_units_are_damaged(&binary->units) || pk_units_are_damaged(&binary->supplement_units);
}

const struct pk_elf *pk_binary_shrunken_file(const struct pk_binary *binary) {
    return binary->elf->image.shrank                      ? binary->elf
           : binary->debug && binary->debug->image.shrank ? binary->debug
                                                          : NULL;
}

static bool open_debug_info(struct pk_binary *binary, const pk_string_list *debug_dirs, struct pk_error *err) {
    if (!binary->debug && !pk_has_debug_info(binary->elf) &&
        !pk_debug_file_of(debug_dirs, binary->elf, &binary->debug, err))
        return false;
    const struct pk_elf *described = binary->debug ? binary->debug : binary->elf;
    if (!pk_units_init(&binary->units, described, err) ||
        !pk_debug_supplement_of(debug_dirs, described, &binary->supplement, err))
        return false;
    if (!binary->supplement)
        return true;
    binary->units.info.supplement = &binary->supplement_units.info;
    return pk_units_init(&binary->supplement_units, binary->supplement, err);
}

static bool read_symtab(void *context, struct pk_error *err) {
    struct pk_binary *binary = context;
    return pk_symtab_read(&binary->symtab, binary->elf, binary->debug, err) &&
           pk_namesakes_add_symbols(&binary->namesakes, &binary->symtab, err);
}

/* The first unit takes the longest to reach, so the symbol table is read beside it. */
static bool find_unit(struct pk_binary *binary, const pk_string_list *debug_dirs, uint64_t address,
                      struct pk_unit **unit, struct pk_error *err) {
    enum { WORTH_A_THREAD_BYTES = 1 << 20 };
    struct pk_task symtab = {.work = read_symtab, .context = binary, .ok = true};
    if (!binary->is_read) {
        binary->is_read = true;
        if (!open_debug_info(binary, debug_dirs, err))
            return false;
        if (!pk_has_debug_info(binary->units.info.elf))
            pk_go_table_find(&binary->go, binary->elf);
        pk_task_start(&symtab, binary->units.info.sections[PK_DEBUG_INFO].bytes.length >= WORTH_A_THREAD_BYTES);
    }
    *unit = NULL;
    bool ok = pk_ranges_nearest(&binary->elf->stubs, address) ||
              pk_units_find(&binary->units, debug_dirs, address, unit, err);
    return pk_task_finish(&symtab, ok, err);
}

static bool keep_scratch(struct pk_binary *binary, const char **text, struct pk_error *err) {
    if (!pk_out_flush(&binary->scratch, err))
        return false;
    struct pk_text written = pk_out_text(&binary->scratch);
    *text = pk_arena_copy(&binary->texts, written.at, written.length);
    pk_out_clear(&binary->scratch);
    return *text || pk_fail_memory(err);
}

static bool name_symbol(struct pk_binary *binary, const char *symbol, const char **name, struct pk_error *err) {
    *name = symbol;
    if (!pk_is_mangled(symbol) && !strpbrk(symbol, ".@"))
        return true;
    pk_demangle(&binary->scratch, symbol);
    return keep_scratch(binary, name, err);
}

/* Where it lies in memory, which tells the entries of different files apart. */
static uint64_t declaration_key(const struct pk_declaration *declaration) {
    return (uintptr_t)declaration->info->sections[PK_DEBUG_INFO].bytes.at + declaration->die;
}

/* So that a function has one name, whether or not a call of it was inlined. */
static bool find_local_symbol(struct pk_binary *binary, const struct pk_unit *unit, const struct pk_declaration *wanted,
                              const struct pk_symbol **symbol, struct pk_error *err) {
    bool is_indexed = pk_map_get(&binary->indexed_units, (uintptr_t)unit);
    for (size_t i = 1; !is_indexed && i < unit->scopes.count; i++) {
        const struct pk_dwarf_scope *scope = &unit->scopes.items[i];
        const struct pk_symbol *own = scope->caller ? NULL : pk_symtab_find(&binary->symtab, scope->entry);
        struct pk_declaration declaration;
        if (own && own->local && pk_is_mangled(own->name) &&
            (!pk_declaration_read(unit->info, scope->die, &declaration, err) ||
             !pk_map_set(&binary->local_symbols, declaration_key(&declaration),
                         (uint32_t)(own - binary->symtab.symbols.items) + 1, err)))
            return false;
    }
    uint32_t id = pk_map_get(&binary->local_symbols, declaration_key(wanted));
    *symbol = id ? &binary->symtab.symbols.items[id - 1] : NULL;
    return pk_map_set(&binary->indexed_units, (uintptr_t)unit, 1, err);
}

/* "malloc" for "__libc_malloc": the name that callers know, and that a machine without the debug file would show. */
static bool is_public_alias(const struct pk_symbol *symbol, const char *name) {
    return !symbol->local && strspn(symbol->name, "_") < strspn(name, "_");
}

static bool name_scope(struct pk_binary *binary, const struct pk_unit *unit, struct pk_dwarf_scope *scope,
                       struct pk_error *err) {
    struct pk_declaration declaration;
    if (!pk_declaration_read(unit->info, scope->die, &declaration, err))
        return false;
    if (declaration.mangled)
        return name_symbol(binary, declaration.mangled, &scope->name, err);
    const struct pk_symbol *symbol = scope->caller ? NULL : pk_symtab_find(&binary->symtab, scope->entry);
    if (!symbol && unit->is_cxx && !find_local_symbol(binary, unit, &declaration, &symbol, err))
        return false;
    if (symbol && (!declaration.name || pk_is_mangled(symbol->name) || is_public_alias(symbol, declaration.name)))
        return name_symbol(binary, symbol->name, &scope->name, err);
    if (!symbol && unit->is_cxx && declaration.name)
        return pk_declaration_write_cxx(&declaration, &binary->scratch, err) && keep_scratch(binary, &scope->name, err);
    scope->name = declaration.name ? declaration.name : "";
    return true;
}

static bool find_home(struct pk_binary *binary, const struct pk_unit *unit, const struct pk_dwarf_scope *scope,
                      const char **home, bool *is_external, struct pk_error *err) {
    struct pk_declaration declaration;
    if (!pk_declaration_read(unit->info, scope->die, &declaration, err))
        return false;
    /* gcc gives a mangled name only to what is external, and clang marks the rest with an L or a namespace. */
    *is_external = declaration.external || (declaration.mangled && !pk_is_mangled_as_internal(declaration.mangled));
    struct pk_die die = pk_debug_info_die(declaration.info, declaration.die);
    bool ok = pk_unit_declaring_file(die, &binary->texts, home, err);
    pk_die_free(die);
    return ok;
}

/* A function that is inlined everywhere has no symbol. Only a small binary can be searched for those in no time. */
static bool find_described_namesakes(struct pk_binary *binary, const pk_string_list *debug_dirs, struct pk_error *err) {
    enum { MAX_SEARCHED_BYTES = 512 * 1024 };
    const struct pk_section *sections = binary->units.info.sections;
    binary->knows_namesakes = true;
    if (sections[PK_DEBUG_INFO].bytes.length + sections[PK_DEBUG_LINE].bytes.length > MAX_SEARCHED_BYTES)
        return true;
    struct pk_unit *unit;
    for (size_t number = 0; pk_units_get(&binary->units, debug_dirs, number, &unit, err); number++) {
        if (!unit)
            return true;
        for (size_t i = 1; i < unit->scopes.count; i++) {
            struct pk_dwarf_scope *scope = &unit->scopes.items[i];
            const char *home;
            bool is_external;
            if (!find_home(binary, unit, scope, &home, &is_external, err))
                return false;
            if (*home && !(is_external && unit->is_cxx) &&
                !((scope->name || name_scope(binary, unit, scope, err)) &&
                  pk_namesakes_add(&binary->namesakes, scope->name, home, err)))
                return false;
        }
    }
    return false;
}

static bool find_home_of_symbol(struct pk_binary *binary, const pk_string_list *debug_dirs,
                                struct pk_namesake *namesake, struct pk_error *err) {
    const struct pk_symbol *symbol = pk_symtab_find(&binary->symtab, namesake->address);
    struct pk_unit *unit;
    bool is_external;
    namesake->home = symbol ? symbol->source : "";
    if (!pk_units_find(&binary->units, debug_dirs, namesake->address, &unit, err))
        return false;
    const struct pk_range *range = unit ? pk_ranges_highest(&unit->ranges, namesake->address) : NULL;
    const struct pk_dwarf_scope *scope = range ? &unit->scopes.items[range->value] : NULL;
    while (scope && scope->caller)
        scope = &unit->scopes.items[scope->caller];
    return !scope || find_home(binary, unit, scope, &namesake->home, &is_external, err);
}

/* `*first` is 0 if nothing else can have that name. */
static bool find_namesakes(struct pk_binary *binary, const pk_string_list *debug_dirs, const char *name,
                           uint32_t *first, struct pk_error *err) {
    if (!binary->knows_namesakes && !find_described_namesakes(binary, debug_dirs, err))
        return false;
    *first = pk_namesakes_first(&binary->namesakes, name);
    for (uint32_t at = *first; at; at = binary->namesakes.items.items[at - 1].next) {
        struct pk_namesake *namesake = &binary->namesakes.items.items[at - 1];
        if (!namesake->home && !find_home_of_symbol(binary, debug_dirs, namesake, err))
            return false;
    }
    return true;
}

/* Turns "parse" into "parse (json.c)" if another file has a function of that name. */
static bool tell_apart(struct pk_binary *binary, uint32_t namesakes, const char *home, const char **name,
                       struct pk_error *err) {
    const char *label = pk_namesakes_label(&binary->namesakes, namesakes, home);
    return !label || (*name = pk_arena_printf(&binary->texts, "%s (%s)", *name, label)) || pk_fail_memory(err);
}

static bool label_scope(struct pk_binary *binary, const pk_string_list *debug_dirs, const struct pk_unit *unit,
                        struct pk_dwarf_scope *scope, struct pk_error *err) {
    uint32_t namesakes;
    const char *home;
    bool is_external;
    if ((!scope->name && !name_scope(binary, unit, scope, err)) ||
        !find_namesakes(binary, debug_dirs, scope->name, &namesakes, err))
        return false;
    scope->label = scope->name;
    return !namesakes || (find_home(binary, unit, scope, &home, &is_external, err) &&
                          (is_external || tell_apart(binary, namesakes, home, &scope->label, err)));
}

static bool label_symbol(struct pk_binary *binary, const pk_string_list *debug_dirs, const struct pk_symbol *symbol,
                         const char **name, struct pk_error *err) {
    uint32_t namesakes;
    if (!name_symbol(binary, symbol->name, name, err) || !find_namesakes(binary, debug_dirs, *name, &namesakes, err))
        return false;
    /* A local part of an exported function, such as "parse.cold", has that function for a namesake. */
    bool is_part = symbol->name[pk_symbol_stem_length(symbol->name)];
    for (uint32_t at = namesakes; at && is_part; at = binary->namesakes.items.items[at - 1].next)
        if (!*binary->namesakes.items.items[at - 1].home)
            return true;
    return tell_apart(binary, namesakes, symbol->source, name, err);
}

/* The innermost frame has its line from the line table, and each other one from the call that was inlined into it. */
static bool add_described_places(struct pk_binary *binary, const pk_string_list *debug_dirs, struct pk_unit *unit,
                                 uint64_t address, pk_places *places, struct pk_error *err) {
    const struct pk_line_row *row = pk_lines_find(&unit->lines, address);
    const struct pk_range *range = pk_ranges_highest(&unit->ranges, address);
    uint64_t file = row ? row->file : UINT64_MAX;
    uint32_t line = row ? row->line : 0, at = range ? range->value : 0;
    do {
        struct pk_dwarf_scope *scope = &unit->scopes.items[at];
        if (at && !scope->label && !label_scope(binary, debug_dirs, unit, scope, err))
            return false;
        struct pk_place place = {.function = at && *scope->label ? scope->label : NULL, .line = line};
        if (!pk_lines_path(&unit->lines, file, &binary->texts, &place.file, err) || !pk_vec_push(places, place, err))
            return false;
        file = scope->call_file;
        line = scope->call_line;
        at = scope->caller;
    } while (at);
    return true;
}

bool pk_binary_lookup(struct pk_binary *binary, const pk_string_list *debug_dirs, uint64_t address, pk_places *places,
                      struct pk_error *err) {
    struct pk_unit *unit;
    places->count = 0;
    if (!find_unit(binary, debug_dirs, address, &unit, err))
        return false;
    if (unit ? !add_described_places(binary, debug_dirs, unit, address, places, err)
             : !pk_go_table_lookup(&binary->go, address, places, err))
        return false;
    if (!places->count && !pk_vec_push(places, (struct pk_place){.file = ""}, err))
        return false;
    struct pk_place *outermost = &places->items[places->count - 1];
    const struct pk_symbol *symbol = outermost->function ? NULL : pk_symtab_find(&binary->symtab, address);
    return !symbol || label_symbol(binary, debug_dirs, symbol, &outermost->function, err);
}

bool pk_binary_name_variable(struct pk_binary *binary, const pk_string_list *debug_dirs, uint64_t address,
                             struct pk_out *name, struct pk_error *err) {
    struct pk_unit *unit;
    uint64_t offset;
    if (!binary->is_read && !find_unit(binary, debug_dirs, address, &unit, err)) /* which opens the debug file */
        return false;
    const char *symbol = pk_symtab_find_variable(binary->debug, address, &offset);
    symbol = symbol ? symbol : pk_symtab_find_variable(binary->elf, address, &offset);
    if (symbol)
        pk_demangle(name, symbol);
    if (symbol && offset)
        pk_out_printf(name, "+0x%llx", (unsigned long long)offset);
    return true;
}

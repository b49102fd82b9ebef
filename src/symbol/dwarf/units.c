#include "symbol/dwarf/units.h"

#include "symbol/dwarf/die_ranges.h"
#include "symbol/dwarf/split.h"

/* libdwarf passes an entry's children again to find its sibling, so the time grows with the square of the depth. */
enum { MAX_NESTING = 1024 };

struct pk_split {
    struct pk_elf *file; /* NULL if it was not found */
    struct pk_units units;
};

/* Where the walk of a unit stands at one depth. */
struct level {
    struct pk_die die; /* the next to visit */
    uint32_t scope, container;
};

static bool read_address_list(struct pk_units *units, struct pk_error *err) {
    struct pk_section *section = &units->info.sections[PK_DEBUG_ARANGES];
    for (uint64_t offset = 0; offset < section->bytes.length;) {
        size_t offset_bytes;
        struct pk_cursor cur = pk_section_unit(section, offset, &offset_bytes);
        pk_cursor_u16(&cur); /* its version */
        uint64_t unit_offset = pk_cursor_uint(&cur, offset_bytes);
        cur.word_bytes = pk_cursor_u8(&cur);
        if (pk_cursor_u8(&cur) || !pk_cursor_ok(&cur) || (cur.word_bytes != 4 && cur.word_bytes != 8))
            break;
        uint64_t end = pk_cursor_offset(&cur) + pk_cursor_left(&cur);
        pk_cursor_bytes(&cur, (offset - pk_cursor_offset(&cur)) % (2 * (uint64_t)cur.word_bytes));
        while (pk_cursor_left(&cur)) {
            uint64_t start = pk_cursor_word(&cur), length = pk_cursor_word(&cur);
            if (start &&
                !pk_ranges_add(&units->listed, start, start + length, (uint32_t)units->listed_offsets.count, err))
                return false;
        }
        if (!pk_vec_push(&units->listed_offsets, unit_offset, err))
            return false;
        offset = end;
    }
    pk_ranges_sort(&units->listed);
    return true;
}

bool pk_units_init(struct pk_units *out, const struct pk_elf *elf, struct pk_error *err) {
    return pk_debug_info_init(&out->info, elf, "", err) && read_address_list(out, err);
}

static void release_units(struct pk_units *units) {
    for (size_t i = 0; i < units->units.count; i++) {
        struct pk_unit *unit = units->units.items[i];
        if (!unit)
            continue;
        pk_vec_free(&unit->scopes);
        pk_vec_free(&unit->containers);
        pk_vec_free(&unit->ranges);
        pk_lines_fini(&unit->lines);
        free(unit);
    }
    pk_vec_free(&units->units);
    pk_vec_free(&units->listed_offsets);
    pk_vec_free(&units->listed);
    pk_vec_free(&units->scanned);
    pk_debug_info_fini(&units->info);
}

void pk_units_fini(struct pk_units *units) {
    for (size_t i = 0; i < units->splits.count; i++) {
        release_units(&units->splits.items[i]->units);
        pk_elf_close(units->splits.items[i]->file);
        free(units->splits.items[i]);
    }
    pk_vec_free(&units->splits);
    release_units(units);
}

bool pk_units_are_damaged(const struct pk_units *units) {
    for (size_t i = 0; i < units->splits.count; i++)
        if (!units->splits.items[i]->file || units->splits.items[i]->units.info.damaged)
            return true;
    return units->info.damaged;
}

static bool is_container(unsigned tag) {
    return tag == DW_TAG_namespace || tag == DW_TAG_structure_type || tag == DW_TAG_class_type ||
           tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type || tag == DW_TAG_subprogram;
}

/* Outside C, a method's code can be described inside its type. */
static bool may_hold_code(struct pk_die die, unsigned tag, bool is_c) {
    if (is_c && tag == DW_TAG_subprogram)
        return !pk_die_has(die, DW_AT_declaration);
    return tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block ||
           tag == DW_TAG_try_block || tag == DW_TAG_catch_block || tag == DW_TAG_module ||
           (!is_c && is_container(tag) && tag != DW_TAG_enumeration_type);
}

/* Records the level's entry, and leaves in `inner` what its children are nested in. */
static bool visit(struct pk_unit *unit, const struct pk_range_bases *bases, unsigned tag, const struct level *level,
                  struct level *inner, struct pk_error *err) {
    struct pk_die die = level->die;
    if (unit->is_cxx && is_container(tag)) {
        inner->container = (uint32_t)unit->containers.count;
        if (!pk_vec_push(&unit->containers, ((struct pk_container){pk_die_offset(die), level->container}), err))
            return false;
    }
    if (tag != DW_TAG_subprogram && (tag != DW_TAG_inlined_subroutine || !level->scope))
        return true;
    size_t first = unit->ranges.count;
    if (!pk_die_add_ranges(die, bases, &unit->ranges, (uint32_t)unit->scopes.count, err))
        return false;
    bool has_code = unit->ranges.count > first;
    if (!has_code && tag == DW_TAG_subprogram) {
        inner->scope = 0;
        return true;
    }
    struct pk_dwarf_scope scope = {.die = pk_die_offset(die), .entry = has_code ? unit->ranges.items[first].start : 0};
    if (tag == DW_TAG_inlined_subroutine) {
        scope.caller = level->scope;
        scope.call_file = (uint32_t)pk_die_number(die, DW_AT_call_file);
        scope.call_line = (uint32_t)pk_die_number(die, DW_AT_call_line);
    }
    inner->scope = (uint32_t)unit->scopes.count;
    return pk_vec_push(&unit->scopes, scope, err);
}

static bool walk(struct pk_unit *unit, struct pk_die root, bool is_c, struct pk_error *err) {
    PK_VEC(struct level) outer = {0};
    struct pk_range_bases bases = pk_range_bases_of(root);
    struct level level = {.die = pk_die_child(root)};
    uint64_t visited = 0;
    bool ok = true;
    while (ok && (level.die.handle || outer.count)) {
        if (!level.die.handle) {
            level = outer.items[--outer.count];
            level.die = pk_die_next(level.die);
            continue;
        }
        /* A damaged link from an entry to one of its own children would double the work at each level. */
        uint64_t offset = pk_die_offset(level.die);
        if (offset <= visited || outer.count > MAX_NESTING) {
            root.info->damaged = true;
            break;
        }
        visited = offset;
        struct level inner = level;
        unsigned tag = pk_die_tag(level.die);
        bool descends = may_hold_code(level.die, tag, is_c);
        ok = (is_c && !descends) || visit(unit, &bases, tag, &level, &inner, err);
        if (!ok || !descends) {
            level.die = pk_die_next(level.die);
        } else if ((ok = pk_vec_push(&outer, level, err))) {
            inner.die = pk_die_child(level.die);
            level = inner;
        }
    }
    pk_die_free(level.die);
    while (outer.count)
        pk_die_free(outer.items[--outer.count].die);
    pk_vec_free(&outer);
    pk_ranges_sort(&unit->ranges);
    return ok;
}

static bool read_lines(struct pk_unit *unit, struct pk_die root, struct pk_error *err) {
    struct pk_section *sections = root.info->sections;
    const char *directory = pk_die_string(root, DW_AT_comp_dir);
    if (!pk_die_has(root, DW_AT_stmt_list) || !pk_debug_info_spend(root.info, 0))
        return true;
    struct pk_line_sections needed = {&sections[PK_DEBUG_LINE], &sections[PK_DEBUG_LINE_STR], &sections[PK_DEBUG_STR]};
    if (!pk_lines_read(&unit->lines, needed, pk_die_number(root, DW_AT_stmt_list), directory ? directory : "", err))
        return false;
    root.info->damaged |= unit->lines.damaged;
    pk_debug_info_spend(root.info, unit->lines.rows.count + unit->lines.files.count + unit->lines.directories.count);
    return true;
}

static bool get_unit(struct pk_units *units, size_t number, struct pk_unit **out, struct pk_error *err) {
    *out = NULL;
    if (number >= units->info.unit_ends.count)
        return true;
    if (!pk_vec_extend(&units->units, number + 1, err))
        return false;
    if ((*out = units->units.items[number]))
        return true;
    struct pk_unit *unit;
    if (!pk_array_new(unit, 1, err))
        return false;
    *out = units->units.items[number] = unit;
    unit->info = &units->info;
    struct pk_die root;
    if (!pk_debug_info_root(&units->info, number, &root, err))
        return false;
    uint64_t language = pk_die_number(root, DW_AT_language);
    bool is_c = language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 || language == DW_LANG_C11;
    /* The units of shared types that dwz makes name no language. */
    unit->is_cxx = !language || language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
                   language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14;
    bool ok =
        pk_vec_extend(&unit->scopes, 1, err) && pk_vec_extend(&unit->containers, 1, err) && walk(unit, root, is_c, err);
    pk_die_free(root);
    return ok;
}

static bool open_split(struct pk_units *units, struct pk_die skeleton, const pk_string_list *debug_dirs,
                       struct pk_unit **full, struct pk_error *err) {
    struct pk_split *split;
    struct pk_unit *found = NULL;
    size_t number;
    if (!pk_vec_reserve(&units->splits, units->splits.count + 1, err) || !pk_array_new(split, 1, err))
        return false;
    units->splits.items[units->splits.count++] = split;
    bool ok = pk_split_open(skeleton, debug_dirs, &split->file, &split->units.info, &number, err) &&
              (!split->file || get_unit(&split->units, number, &found, err));
    *full = found ? found : *full;
    return ok;
}

/* The line table of a split unit is its skeleton's. */
static bool complete_unit(struct pk_units *units, size_t number, const pk_string_list *debug_dirs,
                          struct pk_error *err) {
    struct pk_unit *unit = units->units.items[number];
    struct pk_die root;
    unit->full = unit;
    if (!pk_debug_info_root(&units->info, number, &root, err))
        return false;
    bool ok = (!pk_is_skeleton(root) || open_split(units, root, debug_dirs, &unit->full, err)) &&
              read_lines(unit->full, root, err);
    pk_die_free(root);
    return ok;
}

static bool scan_root(struct pk_units *units, size_t number, struct pk_error *err) {
    struct pk_die root;
    if (!pk_debug_info_root(&units->info, number, &root, err))
        return false;
    struct pk_range_bases bases = pk_range_bases_of(root);
    bool ok = pk_die_add_ranges(root, &bases, &units->scanned, (uint32_t)number, err);
    pk_die_free(root);
    return ok;
}

/* clang writes no .debug_aranges, and one binary can mix its units with gcc's. */
static bool scan_unlisted(struct pk_units *units, struct pk_error *err) {
    size_t count, number;
    bool *is_listed;
    units->has_scanned = true;
    if (!pk_debug_info_unit_at(&units->info, UINT64_MAX, &count, err) || !pk_array_new(is_listed, count + 1, err))
        return false;
    bool ok = true;
    for (size_t i = 0; ok && i < units->listed_offsets.count; i++)
        if ((ok = pk_debug_info_unit_at(&units->info, units->listed_offsets.items[i], &number, err)))
            is_listed[number] = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = is_listed[i] || scan_root(units, i, err);
    free(is_listed);
    pk_ranges_sort(&units->scanned);
    return ok;
}

static bool get_full_unit(struct pk_units *units, const pk_string_list *debug_dirs, size_t number,
                          struct pk_unit **unit, struct pk_error *err) {
    if (!get_unit(units, number, unit, err) ||
        (*unit && !(*unit)->full && !complete_unit(units, number, debug_dirs, err)))
        return false;
    *unit = *unit ? (*unit)->full : NULL;
    return true;
}

bool pk_units_get(struct pk_units *units, const pk_string_list *debug_dirs, size_t number, struct pk_unit **unit,
                  struct pk_error *err) {
    size_t count;
    return pk_debug_info_unit_at(&units->info, UINT64_MAX, &count, err) &&
           get_full_unit(units, debug_dirs, number, unit, err);
}

bool pk_units_find(struct pk_units *units, const pk_string_list *debug_dirs, uint64_t address, struct pk_unit **unit,
                   struct pk_error *err) {
    size_t number = SIZE_MAX;
    const struct pk_range *range = pk_ranges_nearest(&units->listed, address);
    if (range) {
        if (!pk_debug_info_unit_at(&units->info, units->listed_offsets.items[range->value], &number, err))
            return false;
    } else {
        if (!units->has_scanned && !scan_unlisted(units, err))
            return false;
        if ((range = pk_ranges_nearest(&units->scanned, address)))
            number = range->value;
    }
    return get_full_unit(units, debug_dirs, number, unit, err);
}

bool pk_unit_declaring_file(struct pk_die die, struct pk_arena *arena, const char **path, struct pk_error *err) {
    struct pk_units *units = (struct pk_units *)die.info;
    struct pk_unit *unit;
    size_t number;
    *path = "";
    if (!pk_die_has(die, DW_AT_decl_file))
        return true;
    /* A split unit has been given its skeleton's lines already. */
    return pk_debug_info_unit_at(die.info, pk_die_offset(die), &number, err) &&
           (die.info->is_split ? get_unit(units, number, &unit, err)
                               : get_full_unit(units, &(const pk_string_list){0}, number, &unit, err)) &&
           (!unit || pk_lines_path(&unit->lines, pk_die_number(die, DW_AT_decl_file), arena, path, err));
}

bool pk_unit_of(struct pk_die die, struct pk_unit **unit, struct pk_error *err) {
    _Static_assert(offsetof(struct pk_units, info) == 0, "an entry leads back to its units");
    size_t number;
    return pk_debug_info_unit_at(die.info, pk_die_offset(die), &number, err) &&
           get_unit((struct pk_units *)die.info, number, unit, err);
}

static int compare_containers(const void *left, const void *right) {
    return PK_ORDER(((const struct pk_container *)left)->die, ((const struct pk_container *)right)->die);
}

uint32_t pk_unit_container(const struct pk_unit *unit, uint64_t die) {
    struct pk_container key = {.die = die};
    const struct pk_container *match =
        bsearch(&key, unit->containers.items, unit->containers.count, sizeof key, compare_containers);
    return match ? (uint32_t)(match - unit->containers.items) : 0;
}

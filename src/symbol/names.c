#include "symbol/names.h"

#include "symbol/demangle.h"

/* Longer chains of references, scopes and type modifiers are cut, so a circle in a damaged file ends. */
enum { MAX_CHAIN = 16 };

bool pk_declaration_read(struct pk_debug_info *info, uint64_t die, struct pk_declaration *out, struct pk_error *err) {
    *out = (struct pk_declaration){.info = info, .die = die};
    struct pk_die at = pk_debug_info_die(info, die);
    bool ok = true;
    for (int i = 0; ok && at.handle && !out->mangled && i < MAX_CHAIN; i++) {
        const char *linkage = pk_die_string(at, DW_AT_linkage_name);
        if (!linkage)
            linkage = pk_die_string(at, DW_AT_MIPS_linkage_name);
        /* In C it is an assembler alias, such as glibc's "__GI_read". */
        if (linkage && pk_is_mangled(linkage))
            out->mangled = linkage;
        if (!out->name)
            out->name = pk_die_string(at, DW_AT_name);
        out->external |= pk_die_has(at, DW_AT_external);
        out->info = at.info;
        out->die = pk_die_offset(at);
        struct pk_die next;
        ok = pk_die_follow(at, DW_AT_abstract_origin, &next, err) &&
             (next.handle || pk_die_follow(at, DW_AT_specification, &next, err));
        pk_die_free(at);
        at = next;
    }
    pk_die_free(at);
    return ok;
}

static bool has_call_operator(struct pk_debug_info *info, uint64_t offset) {
    struct pk_die type = pk_debug_info_die(info, offset);
    bool has = false;
    for (struct pk_die member = pk_die_child(type); member.handle; member = pk_die_next(member)) {
        const char *name = pk_die_string(member, DW_AT_name);
        has |= name && pk_text_starts(pk_text_of(name), "operator()");
    }
    pk_die_free(type);
    return has;
}

/* A type without a name is told from its neighbours by its number among them. */
static void write_unnamed(struct pk_debug_info *info, const struct pk_unit *unit, uint32_t container,
                          struct pk_out *out) {
    uint32_t parent = unit->containers.items[container].parent, number = 0;
    for (uint32_t i = parent + 1; i <= container; i++) {
        if (unit->containers.items[i].parent != parent)
            continue;
        struct pk_die sibling = pk_debug_info_die(info, unit->containers.items[i].die);
        unsigned tag = pk_die_tag(sibling);
        number += tag != DW_TAG_subprogram && tag != DW_TAG_namespace && !pk_die_has(sibling, DW_AT_name);
        pk_die_free(sibling);
    }
    bool is_lambda = has_call_operator(info, unit->containers.items[container].die);
    pk_out_printf(out, "{%s#%u}", is_lambda ? "lambda" : "unnamed type", number);
}

static bool write_container(struct pk_debug_info *info, const struct pk_unit *unit, uint32_t container,
                            struct pk_out *out, bool *is_qualified, struct pk_error *err) {
    struct pk_declaration declaration;
    uint64_t offset = unit->containers.items[container].die;
    if (!pk_declaration_read(info, offset, &declaration, err))
        return false;
    struct pk_die die = pk_debug_info_die(info, offset);
    unsigned tag = pk_die_tag(die);
    pk_die_free(die);
    *is_qualified = declaration.mangled && tag == DW_TAG_subprogram;
    if (*is_qualified)
        pk_demangle(out, declaration.mangled);
    else if (declaration.name)
        pk_out_string(out, declaration.name);
    else if (tag == DW_TAG_namespace)
        pk_out_string(out, "(anonymous namespace)");
    else
        write_unnamed(info, unit, container, out);
    return true;
}

/* Writes nothing if the entry is no container. */
static bool write_qualified(struct pk_die die, struct pk_out *out, struct pk_error *err) {
    struct pk_unit *unit;
    if (!pk_unit_of(die, &unit, err))
        return false;
    uint32_t chain[MAX_CHAIN];
    size_t depth = 0, start = out->bytes.count;
    for (uint32_t at = unit ? pk_unit_container(unit, pk_die_offset(die)) : 0; at && depth < MAX_CHAIN;
         at = unit->containers.items[at].parent)
        chain[depth++] = at;
    while (depth--) {
        bool is_qualified;
        size_t before = out->bytes.count;
        if (!write_container(die.info, unit, chain[depth], out, &is_qualified, err))
            return false;
        if (is_qualified && before > start) {
            memmove(out->bytes.items + start, out->bytes.items + before, out->bytes.count - before);
            out->bytes.count -= before - start;
        }
        if (depth)
            pk_out_string(out, "::");
    }
    return true;
}

static bool write_plain_type(struct pk_die type, struct pk_out *out, struct pk_error *err) {
    static const char *const spellings[][2] = {
        {"short int", "short"},         {"short unsigned int", "unsigned short"},
        {"long int", "long"},           {"long unsigned int", "unsigned long"},
        {"long long int", "long long"}, {"long long unsigned int", "unsigned long long"},
    };
    size_t before = out->bytes.count;
    if (type.handle && !write_qualified(type, out, err))
        return false;
    if (out->bytes.count > before)
        return true;
    const char *name = type.handle ? pk_die_string(type, DW_AT_name) : "void";
    for (size_t i = 0; name && i < PK_COUNT(spellings); i++)
        if (strcmp(name, spellings[i][0]) == 0)
            name = spellings[i][1];
    pk_out_string(out, name ? name : pk_die_tag(type) == DW_TAG_subroutine_type ? "{function}" : "{type}");
    return true;
}

/* NULL if the tag is no modifier. */
static const char *modifier_suffix(unsigned tag) {
    switch (tag) {
    case DW_TAG_pointer_type:
        return "*";
    case DW_TAG_reference_type:
        return "&";
    case DW_TAG_rvalue_reference_type:
        return "&&";
    case DW_TAG_const_type:
        return " const";
    case DW_TAG_volatile_type:
        return " volatile";
    case DW_TAG_array_type:
        return "[]";
    case DW_TAG_typedef:
    case DW_TAG_restrict_type:
        return "";
    default:
        return NULL;
    }
}

/* A parameter's own `const` is no part of the signature. */
static bool write_parameter(struct pk_die parameter, struct pk_out *out, struct pk_error *err) {
    const char *suffixes[MAX_CHAIN], *suffix;
    size_t count = 0;
    struct pk_die type;
    bool ok = pk_die_follow(parameter, DW_AT_type, &type, err);
    for (int i = 0; ok && i < MAX_CHAIN && (suffix = modifier_suffix(pk_die_tag(type))); i++) {
        if (*suffix && (count || *suffix != ' '))
            suffixes[count++] = suffix;
        struct pk_die modifier = type;
        ok = pk_die_follow(modifier, DW_AT_type, &type, err);
        pk_die_free(modifier);
    }
    ok = ok && write_plain_type(type, out, err);
    pk_die_free(type);
    while (count)
        pk_out_string(out, suffixes[--count]);
    return ok;
}

/* `this` is the first, artificial parameter, and says whether the method is const. */
static bool points_to_const(struct pk_die parameter, bool *is_const, struct pk_error *err) {
    struct pk_out text = {0};
    bool ok = write_parameter(parameter, &text, err);
    *is_const = pk_text_ends(pk_out_text(&text), " const*");
    pk_out_fini(&text);
    return ok;
}

static bool write_parameters(struct pk_die function, struct pk_out *out, struct pk_error *err) {
    bool ok = true, is_const = false;
    size_t seen = 0, written = 0;
    pk_out_char(out, '(');
    for (struct pk_die child = pk_die_child(function); child.handle; child = pk_die_next(child)) {
        unsigned tag = pk_die_tag(child);
        if (!ok || (tag != DW_TAG_formal_parameter && tag != DW_TAG_unspecified_parameters))
            continue;
        if (pk_die_has(child, DW_AT_artificial)) {
            ok = seen++ || points_to_const(child, &is_const, err);
            continue;
        }
        pk_out_string(out, written++ ? ", " : "");
        if (tag == DW_TAG_formal_parameter)
            ok = write_parameter(child, out, err);
        else
            pk_out_string(out, "...");
    }
    pk_out_string(out, is_const ? ") const" : ")");
    return ok;
}

bool pk_declaration_write_cxx(const struct pk_declaration *declaration, struct pk_out *out, struct pk_error *err) {
    struct pk_die die = pk_debug_info_die(declaration->info, declaration->die);
    size_t before = out->bytes.count;
    bool ok = !die.handle || write_qualified(die, out, err);
    if (out->bytes.count == before)
        pk_out_string(out, declaration->name);
    /* `main` and extern "C" functions have no mangled name either, and their symbols show no parameters. */
    bool is_plain = declaration->external && out->bytes.count - before == strlen(declaration->name) &&
                    !strchr(declaration->name, '<');
    ok = ok && (is_plain || write_parameters(die, out, err));
    pk_die_free(die);
    return ok;
}

#include "symbol/debug_info.h"

#ifndef DW_FORM_ref_sup4
#define DW_FORM_ref_sup4 0x1c
#endif

static const char *const section_names[PK_DEBUG_SECTIONS] = {
    "",
    ".debug_info",
    ".debug_abbrev",
    ".debug_str",
    ".debug_str_offsets",
    ".debug_line_str",
    ".debug_addr",
    ".debug_ranges",
    ".debug_rnglists",
    ".debug_line",
    ".debug_aranges",
};

static Dwarf_Small word_bytes(void *object) {
    return ((struct pk_debug_info *)object)->elf->word_bytes;
}

static Dwarf_Small length_bytes(void *object) {
    (void)object;
    return 4;
}

/* Lines and address ranges are read without libdwarf. */
static Dwarf_Unsigned section_count(void *object) {
    (void)object;
    return PK_DEBUG_LINE;
}

#ifdef DW_LIBDWARF_VERSION_MAJOR
typedef Dwarf_Unsigned section_index;
#else
typedef Dwarf_Half section_index;
#endif

/* The entries are decompressed unit by unit, before libdwarf is asked for any in that unit. */
static int load_section(void *object, section_index index, Dwarf_Small **bytes, int *error) {
    (void)error;
    struct pk_section *section = &((struct pk_debug_info *)object)->sections[index];
    if (index != PK_DEBUG_INFO)
        pk_section_read(section, 0, UINT64_MAX);
    *bytes = (Dwarf_Small *)section->bytes.at;
    return DW_DLV_OK;
}

#ifdef DW_LIBDWARF_VERSION_MAJOR

static int describe_section(void *object, section_index index, Dwarf_Obj_Access_Section_a *out, int *error) {
    (void)error;
    *out = (Dwarf_Obj_Access_Section_a){.as_name = section_names[index],
                                        .as_type = index ? SHT_PROGBITS : SHT_NULL,
                                        .as_size = ((struct pk_debug_info *)object)->sections[index].bytes.length};
    return DW_DLV_OK;
}

static Dwarf_Small byte_order(void *object) {
    return ((struct pk_debug_info *)object)->elf->big_endian ? DW_END_big : DW_END_little;
}

/* libdwarf checks sizes against this, so it has to be the size after decompression. */
static Dwarf_Unsigned file_bytes(void *object) {
    const struct pk_debug_info *info = object;
    Dwarf_Unsigned total = info->elf->bytes.length;
    for (size_t i = 0; i < PK_DEBUG_SECTIONS; i++)
        total += info->sections[i].bytes.length;
    return total;
}

static const Dwarf_Obj_Access_Methods_a methods = {
    .om_get_section_info = describe_section,
    .om_get_byte_order = byte_order,
    .om_get_length_size = length_bytes,
    .om_get_pointer_size = word_bytes,
    .om_get_filesize = file_bytes,
    .om_get_section_count = section_count,
    .om_load_section = load_section,
};

#define finish_libdwarf(info) dwarf_object_finish((info)->handle)
#define free_ranges dwarf_dealloc_ranges

#else

static int describe_section(void *object, section_index index, Dwarf_Obj_Access_Section *out, int *error) {
    (void)error;
    *out = (Dwarf_Obj_Access_Section){.name = section_names[index],
                                      .type = index ? SHT_PROGBITS : SHT_NULL,
                                      .size = ((struct pk_debug_info *)object)->sections[index].bytes.length};
    return DW_DLV_OK;
}

static Dwarf_Endianness byte_order(void *object) {
    return ((struct pk_debug_info *)object)->elf->big_endian ? DW_OBJECT_MSB : DW_OBJECT_LSB;
}

static const Dwarf_Obj_Access_Methods methods = {
    .get_section_info = describe_section,
    .get_byte_order = byte_order,
    .get_length_size = length_bytes,
    .get_pointer_size = word_bytes,
    .get_section_count = section_count,
    .load_section = load_section,
};

#define finish_libdwarf(info) dwarf_object_finish((info)->handle, &(info)->error)
#define free_ranges dwarf_ranges_dealloc

#endif

/* Whether a call that was given `&info->error` found something. */
static bool found(struct pk_debug_info *info, int result) {
    if (result == DW_DLV_ERROR) {
        info->damaged = true;
        if (info->error)
            dwarf_dealloc_error(info->handle, info->error);
        info->error = NULL;
    }
    return result == DW_DLV_OK;
}

bool pk_debug_info_init(struct pk_debug_info *out, const struct pk_elf *elf, struct pk_error *err) {
    out->elf = elf;
    out->sections[PK_DEBUG_NONE] = (struct pk_section){.elf = elf, .bytes = {"", 0}};
    for (size_t i = PK_DEBUG_INFO; i < PK_DEBUG_SECTIONS; i++)
        if (!pk_section_init(&out->sections[i], elf, section_names[i] + strlen(".debug_"), err))
            return false;
    out->damaged = out->sections[PK_DEBUG_INFO].damaged;
    out->access = (pk_dwarf_access){out, &methods};
    if (out->sections[PK_DEBUG_INFO].bytes.length &&
        !found(out, dwarf_object_init_b(&out->access, NULL, NULL, DW_GROUPNUMBER_ANY, &out->handle, &out->error)))
        out->handle = NULL;
    return true;
}

void pk_debug_info_fini(struct pk_debug_info *info) {
    if (info->handle)
        finish_libdwarf(info);
    for (size_t i = 0; i < PK_DEBUG_SECTIONS; i++)
        pk_section_fini(&info->sections[i]);
    pk_vec_free(&info->unit_ends);
}

static uint64_t unit_start(const struct pk_debug_info *info, size_t unit) {
    return unit ? info->unit_ends.items[unit - 1] : 0;
}

bool pk_debug_info_unit_at(struct pk_debug_info *info, uint64_t offset, size_t *unit, struct pk_error *err) {
    struct pk_section *section = &info->sections[PK_DEBUG_INFO];
    for (uint64_t next; (next = unit_start(info, info->unit_ends.count)) <= offset && next < section->bytes.length;) {
        size_t offset_bytes;
        struct pk_cursor cur = pk_section_unit(section, next, &offset_bytes);
        if (!pk_cursor_left(&cur)) {
            info->damaged = true;
            break;
        }
        if (!pk_vec_push(&info->unit_ends, pk_cursor_offset(&cur) + pk_cursor_left(&cur), err))
            return false;
    }
    size_t low = 0, high = info->unit_ends.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (info->unit_ends.items[middle] <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    *unit = low;
    return true;
}

struct pk_die pk_debug_info_die(struct pk_debug_info *info, uint64_t offset) {
    struct pk_die die = {info, NULL};
    if (!info->handle || !found(info, dwarf_offdie_b(info->handle, offset, true, &die.handle, &info->error)))
        die.handle = NULL;
    return die;
}

/* Section 7.5.1 of the DWARF 5 standard. libdwarf 20210528 crashes if it is asked for this before it has read a unit.
 */
struct pk_die pk_debug_info_root(struct pk_debug_info *info, size_t unit) {
    enum { ID_BYTES = 8 };
    size_t offset_bytes;
    struct pk_cursor cur = pk_section_unit(&info->sections[PK_DEBUG_INFO], unit_start(info, unit), &offset_bytes);
    uint8_t type = pk_cursor_u16(&cur) >= 5 ? pk_cursor_u8(&cur) : DW_UT_compile;
    pk_cursor_bytes(&cur, 1 + offset_bytes); /* the size of an address, and the offset of its abbreviations */
    if (type == DW_UT_skeleton || type == DW_UT_split_compile)
        pk_cursor_bytes(&cur, ID_BYTES);
    else if (type == DW_UT_type || type == DW_UT_split_type)
        pk_cursor_bytes(&cur, ID_BYTES + offset_bytes);
    return pk_cursor_left(&cur) ? pk_debug_info_die(info, pk_cursor_offset(&cur)) : (struct pk_die){info, NULL};
}

void pk_die_free(struct pk_die die) {
    if (die.handle)
        dwarf_dealloc_die(die.handle);
}

struct pk_die pk_die_child(struct pk_die die) {
    struct pk_die child = {die.info, NULL};
    if (!die.handle || !found(die.info, dwarf_child(die.handle, &child.handle, &die.info->error)))
        child.handle = NULL;
    return child;
}

struct pk_die pk_die_next(struct pk_die die) {
    struct pk_die next = {die.info, NULL};
    if (!die.handle ||
        !found(die.info, dwarf_siblingof_b(die.info->handle, die.handle, true, &next.handle, &die.info->error)))
        next.handle = NULL;
    /* A damaged link to a sibling could lead in a circle. */
    if (next.handle && pk_die_offset(next) <= pk_die_offset(die)) {
        pk_die_free(next);
        next.handle = NULL;
    }
    pk_die_free(die);
    return next;
}

unsigned pk_die_tag(struct pk_die die) {
    Dwarf_Half tag;
    return die.handle && found(die.info, dwarf_tag(die.handle, &tag, &die.info->error)) ? tag : 0;
}

uint64_t pk_die_offset(struct pk_die die) {
    Dwarf_Off offset;
    return die.handle && found(die.info, dwarf_dieoffset(die.handle, &offset, &die.info->error)) ? offset : 0;
}

bool pk_die_has(struct pk_die die, Dwarf_Half attribute) {
    Dwarf_Bool has;
    return die.handle && found(die.info, dwarf_hasattr(die.handle, attribute, &has, &die.info->error)) && has;
}

/* NULL if absent. Release it with dwarf_dealloc_attribute. */
static Dwarf_Attribute get_attribute(struct pk_die die, Dwarf_Half name, Dwarf_Half *form) {
    Dwarf_Attribute attribute;
    if (!die.handle || !found(die.info, dwarf_attr(die.handle, name, &attribute, &die.info->error)))
        return NULL;
    if (!found(die.info, dwarf_whatform(attribute, form, &die.info->error)))
        *form = 0;
    return attribute;
}

const char *pk_die_string(struct pk_die die, Dwarf_Half attribute) {
    Dwarf_Half form;
    Dwarf_Attribute value = get_attribute(die, attribute, &form);
    if (!value)
        return NULL;
    struct pk_debug_info *info = die.info;
    char *text = NULL;
    Dwarf_Off offset;
    if (form != DW_FORM_GNU_strp_alt && form != DW_FORM_strp_sup) {
        if (!found(info, dwarf_formstring(value, &text, &info->error)))
            text = NULL;
    } else if (info->supplement && found(info, dwarf_global_formref(value, &offset, &info->error))) {
        struct pk_cursor cur = pk_section_read(&info->supplement->sections[PK_DEBUG_STR], offset, UINT64_MAX);
        const char *start = pk_cursor_string(&cur).at;
        text = pk_cursor_ok(&cur) ? (char *)start : NULL;
    }
    dwarf_dealloc_attribute(value);
    return text;
}

static uint64_t number_of(struct pk_debug_info *info, Dwarf_Attribute value, Dwarf_Half form) {
    Dwarf_Unsigned number;
    Dwarf_Signed signed_number;
    /* libdwarf 20210528 refuses an implicit constant as unsigned. */
    if (form == DW_FORM_implicit_const || form == DW_FORM_sdata)
        return found(info, dwarf_formsdata(value, &signed_number, &info->error)) ? (uint64_t)signed_number : 0;
    if (form == DW_FORM_sec_offset)
        return found(info, dwarf_global_formref(value, &number, &info->error)) ? number : 0;
    return found(info, dwarf_formudata(value, &number, &info->error)) ? number : 0;
}

uint64_t pk_die_number(struct pk_die die, Dwarf_Half attribute) {
    Dwarf_Half form;
    Dwarf_Attribute value = get_attribute(die, attribute, &form);
    if (!value)
        return 0;
    uint64_t number = number_of(die.info, value, form);
    dwarf_dealloc_attribute(value);
    return number;
}

bool pk_die_follow(struct pk_die die, Dwarf_Half attribute, struct pk_die *target, struct pk_error *err) {
    Dwarf_Half form;
    Dwarf_Off offset;
    Dwarf_Attribute value = get_attribute(die, attribute, &form);
    *target = (struct pk_die){die.info, NULL};
    if (!value)
        return true;
    bool known = form != DW_FORM_ref_sig8 && found(die.info, dwarf_global_formref(value, &offset, &die.info->error));
    dwarf_dealloc_attribute(value);
    struct pk_debug_info *info =
        form == DW_FORM_GNU_ref_alt || form == DW_FORM_ref_sup4 ? die.info->supplement : die.info;
    size_t unit;
    if (!known || !info)
        return true;
    if (!pk_debug_info_unit_at(info, offset, &unit, err))
        return false;
    if (unit < info->unit_ends.count)
        *target = pk_debug_info_die(info, offset);
    return true;
}

uint64_t pk_die_low_pc(struct pk_die die) {
    Dwarf_Addr address;
    return die.handle && found(die.info, dwarf_lowpc(die.handle, &address, &die.info->error)) ? address : 0;
}

/* Linkers leave what they discard at address 0, or at 1 in a DWARF 4 list, where 0 would end it. */
static bool add_kept_range(pk_ranges *ranges, uint64_t start, uint64_t end, uint32_t value, struct pk_error *err) {
    return start <= 1 || pk_ranges_add(ranges, start, end, value, err);
}

static bool add_dwarf4_list(struct pk_die die, uint64_t offset, uint64_t base, pk_ranges *ranges, uint32_t value,
                            struct pk_error *err) {
    struct pk_debug_info *info = die.info;
    Dwarf_Ranges *list;
    Dwarf_Signed count;
    Dwarf_Unsigned bytes;
    Dwarf_Off real_offset;
    if (!found(info,
               dwarf_get_ranges_b(info->handle, offset, die.handle, &real_offset, &list, &count, &bytes, &info->error)))
        return true;
    bool ok = true;
    for (Dwarf_Signed i = 0; ok && i < count; i++) {
        if (list[i].dwr_type == DW_RANGES_ADDRESS_SELECTION)
            base = list[i].dwr_addr2;
        else if (list[i].dwr_type == DW_RANGES_ENTRY)
            ok = add_kept_range(ranges, base + list[i].dwr_addr1, base + list[i].dwr_addr2, value, err);
    }
    free_ranges(info->handle, list, count);
    return ok;
}

static bool add_dwarf5_list(struct pk_debug_info *info, Dwarf_Attribute attribute, Dwarf_Half form, uint64_t base,
                            pk_ranges *ranges, uint32_t value, struct pk_error *err) {
    Dwarf_Rnglists_Head list;
    Dwarf_Unsigned count, offset, number = number_of(info, attribute, form);
    if (!found(info, dwarf_rnglists_get_rle_head(attribute, form, number, &list, &count, &offset, &info->error)))
        return true;
    bool ok = true;
    for (Dwarf_Unsigned i = 0; ok && i < count; i++) {
        unsigned bytes, kind;
        Dwarf_Unsigned raw_start, raw_end, start, end;
        Dwarf_Bool unavailable = false;
        if (!found(info, dwarf_get_rnglists_entry_fields_a(list, i, &bytes, &kind, &raw_start, &raw_end, &unavailable,
                                                           &start, &end, &info->error)))
            break;
        if (kind == DW_RLE_base_address || kind == DW_RLE_base_addressx)
            base = start;
        else if (kind == DW_RLE_offset_pair)
            ok = !base || add_kept_range(ranges, base + raw_start, base + raw_end, value, err);
        else if (kind != DW_RLE_end_of_list && !unavailable)
            ok = add_kept_range(ranges, start, end, value, err);
    }
    dwarf_dealloc_rnglists_head(list);
    return ok;
}

bool pk_die_add_ranges(struct pk_die die, uint64_t base, pk_ranges *ranges, uint32_t value, struct pk_error *err) {
    struct pk_debug_info *info = die.info;
    Dwarf_Half form, version, offset_bytes;
    Dwarf_Attribute list = get_attribute(die, DW_AT_ranges, &form);
    if (list) {
        bool ok = dwarf_get_version_of_die(die.handle, &version, &offset_bytes) == DW_DLV_OK && version >= 5
                      ? add_dwarf5_list(info, list, form, base, ranges, value, err)
                      : add_dwarf4_list(die, number_of(info, list, form), base, ranges, value, err);
        dwarf_dealloc_attribute(list);
        return ok;
    }
    Dwarf_Addr start = pk_die_low_pc(die), end;
    enum Dwarf_Form_Class class;
    if (!start || !found(info, dwarf_highpc_b(die.handle, &end, &form, &class, &info->error)))
        return true;
    return add_kept_range(ranges, start, class == DW_FORM_CLASS_CONSTANT ? start + end : end, value, err);
}

#include "symbol/dwarf/debug_info.h"

#include "base/task.h"

#include <stdio.h>

/* A reader costs about as much to open as a few units cost to pass. */
enum { UNITS_PER_READER = 16 };
/* For the few toolchains whose units do share a line table. */
enum { SPARE_ITEMS = 4 << 20 };

bool pk_debug_info_init(struct pk_debug_info *out, const struct pk_elf *elf, const char *suffix, struct pk_error *err) {
    out->elf = elf;
    out->items_left = SPARE_ITEMS;
    out->sections[PK_DEBUG_NONE] = (struct pk_section){.elf = elf, .bytes = {"", 0}};
    for (size_t i = PK_DEBUG_INFO; i < PK_DEBUG_SECTIONS; i++) {
        char name[32];
        snprintf(name, sizeof name, "%s%s", pk_debug_section_names[i], suffix);
        if (!pk_section_init(&out->sections[i], elf, name, err))
            return false;
        out->items_left += out->sections[i].bytes.length;
    }
    out->damaged = out->sections[PK_DEBUG_INFO].damaged;
    return true;
}

void pk_debug_info_fini(struct pk_debug_info *info) {
    for (size_t i = 0; i < info->readers.count; i++)
        pk_dwarf_reader_close(info->readers.items[i]);
    pk_vec_free(&info->readers);
    for (size_t i = 0; i < PK_DEBUG_SECTIONS; i++)
        pk_section_fini(&info->sections[i]);
    pk_vec_free(&info->unit_ends);
}

bool pk_debug_info_spend(struct pk_debug_info *info, size_t items) {
    bool has_enough = items < info->items_left;
    info->items_left = has_enough ? info->items_left - items : 0;
    info->damaged |= !has_enough;
    return has_enough;
}

static uint64_t unit_start(const struct pk_debug_info *info, size_t unit) {
    return unit ? info->unit_ends.items[unit - 1] : 0;
}

static size_t known_unit_at(const struct pk_debug_info *info, uint64_t offset) {
    size_t low = 0, high = info->unit_ends.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (info->unit_ends.items[middle] <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool decompress_other_sections(void *context, struct pk_error *err) {
    struct pk_debug_info *info = context;
    (void)err;
    for (size_t i = PK_DEBUG_INFO + 1; i < PK_DEBUG_SECTIONS; i++)
        pk_section_read(&info->sections[i], 0, UINT64_MAX);
    return true;
}

/* A unit that lies far into the entries lies as far into the other sections, so a second thread takes those. */
static void decompress_all_sections(struct pk_debug_info *info) {
    enum { WORTH_A_THREAD_BYTES = 1 << 20 };
    struct pk_section *entries = &info->sections[PK_DEBUG_INFO];
    struct pk_task others = {.work = decompress_other_sections, .context = info};
    pk_task_start(&others, entries->bytes.length >= WORTH_A_THREAD_BYTES);
    pk_section_read(entries, 0, UINT64_MAX);
    pk_task_wait(&others);
}

bool pk_debug_info_unit_at(struct pk_debug_info *info, uint64_t offset, size_t *unit, struct pk_error *err) {
    struct pk_section *section = &info->sections[PK_DEBUG_INFO];
    if (pk_section_needs_all(section, offset))
        decompress_all_sections(info);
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
    *unit = known_unit_at(info, offset);
    return true;
}

/* Whether a call that was given the error of the entry's reader found something. */
static bool found(struct pk_die die, int result) {
    if (result == DW_DLV_ERROR) {
        die.info->damaged = true;
        pk_dwarf_reader_clear_error(die.reader);
    }
    return result == DW_DLV_OK;
}

struct pk_die pk_debug_info_die(struct pk_debug_info *info, uint64_t offset) {
    size_t unit = known_unit_at(info, offset), index = unit / UNITS_PER_READER;
    struct pk_dwarf_reader *reader =
        unit < info->unit_ends.count && index < info->readers.count ? info->readers.items[index] : NULL;
    struct pk_die die = {.info = info, .reader = reader};
    if (reader && reader->handle &&
        !found(die, dwarf_offdie_b(reader->handle, offset - reader->start, true, &die.handle, &reader->error)))
        die.handle = NULL;
    return die;
}

static bool open_die(struct pk_debug_info *info, uint64_t offset, struct pk_die *die, struct pk_error *err) {
    size_t unit;
    *die = (struct pk_die){.info = info};
    if (!pk_debug_info_unit_at(info, offset, &unit, err))
        return false;
    size_t index = unit / UNITS_PER_READER;
    if (unit == info->unit_ends.count)
        return true;
    if (!pk_vec_extend(&info->readers, index + 1, err) ||
        (!info->readers.items[index] &&
         !pk_dwarf_reader_open(info->sections, unit_start(info, index * UNITS_PER_READER), &info->readers.items[index],
                               err)))
        return false;
    info->damaged |= !info->readers.items[index]->handle;
    *die = pk_debug_info_die(info, offset);
    return true;
}

/* Section 7.5.1 of the DWARF 5 standard. libdwarf 20210528 crashes if asked for this before it has read a unit. */
static struct pk_cursor after_unit_header(struct pk_debug_info *info, size_t unit, uint64_t *split_id) {
    enum { SIGNATURE_BYTES = 8 };
    size_t offset_bytes;
    struct pk_cursor cur = pk_section_unit(&info->sections[PK_DEBUG_INFO], unit_start(info, unit), &offset_bytes);
    uint8_t type = pk_cursor_u16(&cur) >= 5 ? pk_cursor_u8(&cur) : DW_UT_compile;
    pk_cursor_bytes(&cur, 1 + offset_bytes); /* the size of an address, and the offset of its abbreviations */
    *split_id = type == DW_UT_skeleton || type == DW_UT_split_compile ? pk_cursor_u64(&cur) : 0;
    if (type == DW_UT_type || type == DW_UT_split_type)
        pk_cursor_bytes(&cur, SIGNATURE_BYTES + offset_bytes);
    return cur;
}

uint64_t pk_debug_info_split_id(struct pk_debug_info *info, size_t unit) {
    uint64_t id;
    after_unit_header(info, unit, &id);
    return id;
}

bool pk_debug_info_root(struct pk_debug_info *info, size_t unit, struct pk_die *root, struct pk_error *err) {
    uint64_t id;
    struct pk_cursor cur = after_unit_header(info, unit, &id);
    *root = (struct pk_die){.info = info};
    return !pk_cursor_left(&cur) || open_die(info, pk_cursor_offset(&cur), root, err);
}

void pk_die_free(struct pk_die die) {
    if (die.handle)
        dwarf_dealloc_die(die.handle);
}

struct pk_die pk_die_child(struct pk_die die) {
    struct pk_die child = die;
    if (!die.handle || !found(die, dwarf_child(die.handle, &child.handle, &die.reader->error)))
        child.handle = NULL;
    return child;
}

struct pk_die pk_die_next(struct pk_die die) {
    struct pk_die next = die;
    if (!die.handle ||
        !found(die, dwarf_siblingof_b(die.reader->handle, die.handle, true, &next.handle, &die.reader->error)))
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
    return die.handle && found(die, dwarf_tag(die.handle, &tag, &die.reader->error)) ? tag : 0;
}

uint64_t pk_die_offset(struct pk_die die) {
    Dwarf_Off offset;
    return die.handle && found(die, dwarf_dieoffset(die.handle, &offset, &die.reader->error))
               ? die.reader->start + offset
               : 0;
}

bool pk_die_has(struct pk_die die, Dwarf_Half attribute) {
    Dwarf_Bool has;
    return die.handle && found(die, dwarf_hasattr(die.handle, attribute, &has, &die.reader->error)) && has;
}

/* NULL if absent. Release it with dwarf_dealloc_attribute. */
static Dwarf_Attribute get_attribute(struct pk_die die, Dwarf_Half name, Dwarf_Half *form) {
    Dwarf_Attribute attribute;
    *form = 0;
    if (!die.handle || !found(die, dwarf_attr(die.handle, name, &attribute, &die.reader->error)))
        return NULL;
    found(die, dwarf_whatform(attribute, form, &die.reader->error));
    return attribute;
}

Dwarf_Half pk_die_form(struct pk_die die, Dwarf_Half attribute) {
    Dwarf_Half form;
    Dwarf_Attribute value = get_attribute(die, attribute, &form);
    if (value)
        dwarf_dealloc_attribute(value);
    return form;
}

const char *pk_die_string(struct pk_die die, Dwarf_Half attribute) {
    Dwarf_Half form;
    Dwarf_Attribute value = get_attribute(die, attribute, &form);
    if (!value)
        return NULL;
    struct pk_debug_info *supplement = die.info->supplement;
    char *text = NULL;
    Dwarf_Off offset;
    if (form != DW_FORM_GNU_strp_alt && form != DW_FORM_strp_sup) {
        if (!found(die, dwarf_formstring(value, &text, &die.reader->error)))
            text = NULL;
    } else if (supplement && found(die, dwarf_global_formref(value, &offset, &die.reader->error))) {
        struct pk_cursor cur = pk_section_read(&supplement->sections[PK_DEBUG_STR], offset, UINT64_MAX);
        const char *start = pk_cursor_string(&cur).at;
        text = pk_cursor_ok(&cur) ? (char *)start : NULL;
    }
    dwarf_dealloc_attribute(value);
    return text;
}

uint64_t pk_die_number(struct pk_die die, Dwarf_Half attribute) {
    Dwarf_Half form;
    Dwarf_Attribute value = get_attribute(die, attribute, &form);
    if (!value)
        return 0;
    Dwarf_Unsigned number = 0;
    Dwarf_Signed signed_number = 0;
    /* libdwarf 20210528 refuses an implicit constant as unsigned. */
    if (form == DW_FORM_implicit_const || form == DW_FORM_sdata)
        found(die, dwarf_formsdata(value, &signed_number, &die.reader->error));
    else if (form == DW_FORM_sec_offset)
        found(die, dwarf_global_formref(value, &number, &die.reader->error));
    else
        found(die, dwarf_formudata(value, &number, &die.reader->error));
    dwarf_dealloc_attribute(value);
    return number ? number : (uint64_t)signed_number;
}

bool pk_die_follow(struct pk_die die, Dwarf_Half attribute, struct pk_die *target, struct pk_error *err) {
    Dwarf_Half form;
    Dwarf_Off offset;
    Dwarf_Attribute value = get_attribute(die, attribute, &form);
    *target = (struct pk_die){.info = die.info};
    if (!value)
        return true;
    bool known = form != DW_FORM_ref_sig8 && found(die, dwarf_global_formref(value, &offset, &die.reader->error));
    dwarf_dealloc_attribute(value);
    if (!known)
        return true;
    if (form == DW_FORM_GNU_ref_alt || form == DW_FORM_ref_sup4)
        return !die.info->supplement || open_die(die.info->supplement, offset, target, err);
    return open_die(die.info, form == DW_FORM_ref_addr ? offset : die.reader->start + offset, target, err);
}

uint64_t pk_die_low_pc(struct pk_die die) {
    Dwarf_Addr address;
    return die.handle && found(die, dwarf_lowpc(die.handle, &address, &die.reader->error)) ? address : 0;
}

uint64_t pk_die_high_pc(struct pk_die die, uint64_t low_pc) {
    Dwarf_Addr value;
    Dwarf_Half form;
    enum Dwarf_Form_Class class;
    if (!die.handle || !found(die, dwarf_highpc_b(die.handle, &value, &form, &class, &die.reader->error)))
        return 0;
    return class == DW_FORM_CLASS_CONSTANT ? low_pc + value : value;
}

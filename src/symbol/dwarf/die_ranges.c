#include "symbol/dwarf/die_ranges.h"

/* Section 2.17.3 of the DWARF 4 and 5 standards. */
struct list {
    struct pk_debug_info *info;
    const struct pk_range_bases *bases;
    struct pk_cursor cur;
    uint64_t base;
};

struct pk_range_bases pk_range_bases_of(struct pk_die root) {
    struct pk_range_bases bases = {.address = pk_die_low_pc(root),
                                   .addresses = pk_die_number(root, DW_AT_addr_base),
                                   .lists = pk_die_number(root, DW_AT_rnglists_base)};
    if (root.handle)
        dwarf_get_version_of_die(root.handle, &bases.version, &bases.offset_bytes);
    if (root.info->is_split) {
        bases.address = root.info->skeleton_low_pc;
        bases.lists = bases.offset_bytes == 8 ? 20 : 12; /* after the header of the file's only table */
    }
    return bases;
}

/* These give false at the end of the list. An entry that only moves the base gives an empty range. */
static bool take_dwarf4_entry(struct list *list, uint64_t *start, uint64_t *end) {
    uint64_t first = pk_cursor_word(&list->cur), second = pk_cursor_word(&list->cur);
    if (first == (list->cur.word_bytes == 4 ? UINT32_MAX : UINT64_MAX)) {
        list->base = second;
    } else {
        *start = list->base + first;
        *end = list->base + second;
    }
    return first || second;
}

static uint64_t take_indexed_address(struct list *list) {
    uint64_t offset = list->bases->addresses + pk_cursor_varint(&list->cur) * list->cur.word_bytes;
    struct pk_cursor at = pk_section_read(&list->info->sections[PK_DEBUG_ADDR], offset, list->cur.word_bytes);
    return pk_cursor_word(&at);
}

static bool take_dwarf5_entry(struct list *list, uint64_t *start, uint64_t *end) {
    struct pk_cursor *cur = &list->cur;
    switch (pk_cursor_u8(cur)) {
    case DW_RLE_base_addressx:
        list->base = take_indexed_address(list);
        return true;
    case DW_RLE_base_address:
        list->base = pk_cursor_word(cur);
        return true;
    case DW_RLE_offset_pair:
        *start = list->base + pk_cursor_varint(cur);
        *end = list->base + pk_cursor_varint(cur);
        if (!list->base) /* of code that the linker discarded */
            *end = *start;
        return true;
    case DW_RLE_startx_endx:
        *start = take_indexed_address(list);
        *end = take_indexed_address(list);
        return true;
    case DW_RLE_startx_length:
        *start = take_indexed_address(list);
        *end = *start + pk_cursor_varint(cur);
        return true;
    case DW_RLE_start_end:
        *start = pk_cursor_word(cur);
        *end = pk_cursor_word(cur);
        return true;
    case DW_RLE_start_length:
        *start = pk_cursor_word(cur);
        *end = *start + pk_cursor_varint(cur);
        return true;
    default:
        return false;
    }
}

/* Linkers leave what they discard at address 0, or at 1 in a DWARF 4 list, where 0 would end it. */
static bool add_kept_range(pk_ranges *ranges, uint64_t start, uint64_t end, uint32_t value, struct pk_error *err) {
    return start <= 1 || pk_ranges_add(ranges, start, end, value, err);
}

bool pk_die_add_ranges(struct pk_die die, const struct pk_range_bases *bases, pk_ranges *ranges, uint32_t value,
                       struct pk_error *err) {
    Dwarf_Half form = pk_die_form(die, DW_AT_ranges);
    if (!form) {
        uint64_t start = pk_die_low_pc(die);
        return !start || add_kept_range(ranges, start, pk_die_high_pc(die, start), value, err);
    }
    struct pk_section *section = &die.info->sections[bases->version >= 5 ? PK_DEBUG_RNGLISTS : PK_DEBUG_RANGES];
    uint64_t offset = pk_die_number(die, DW_AT_ranges);
    if (form == DW_FORM_rnglistx) {
        struct pk_cursor table = pk_section_read(section, bases->lists + offset * bases->offset_bytes, UINT64_MAX);
        offset = bases->lists + pk_cursor_uint(&table, bases->offset_bytes);
    }
    struct list list = {die.info, bases, pk_section_read(section, offset, UINT64_MAX), bases->address};
    for (;;) {
        uint64_t start = 0, end = 0;
        bool is_entry =
            bases->version >= 5 ? take_dwarf5_entry(&list, &start, &end) : take_dwarf4_entry(&list, &start, &end);
        die.info->damaged |= !pk_cursor_ok(&list.cur);
        if (!is_entry || !pk_cursor_ok(&list.cur) || !pk_debug_info_spend(die.info, 1))
            return true;
        if (!add_kept_range(ranges, start, end, value, err))
            return false;
    }
}

#include "symbol/dwarf/lines.h"

#include <dwarf.h>

/* Section 6.2 of the DWARF 5 standard. */
struct reader {
    struct pk_lines *lines;
    struct pk_line_sections sections;
    size_t offset_bytes;
    uint8_t instruction_bytes, line_range, opcode_base;
    int line_base;
    struct pk_text operand_counts;
};

static const char *take_string(struct pk_cursor *cur) {
    struct pk_text text = pk_cursor_string(cur);
    return pk_cursor_ok(cur) ? text.at : "";
}

static void take_field(const struct reader *reader, struct pk_cursor *cur, uint64_t form, const char **text,
                       uint64_t *number) {
    switch (form) {
    case DW_FORM_string:
        *text = take_string(cur);
        break;
    case DW_FORM_strp:
    case DW_FORM_line_strp: {
        struct pk_section *strings = form == DW_FORM_strp ? reader->sections.str : reader->sections.line_str;
        struct pk_cursor at = pk_section_read(strings, pk_cursor_uint(cur, reader->offset_bytes), UINT64_MAX);
        *text = take_string(&at);
        break;
    }
    case DW_FORM_udata:
        *number = pk_cursor_varint(cur);
        break;
    case DW_FORM_data1:
        *number = pk_cursor_u8(cur);
        break;
    case DW_FORM_data2:
        *number = pk_cursor_u16(cur);
        break;
    case DW_FORM_data4:
        *number = pk_cursor_u32(cur);
        break;
    case DW_FORM_data8:
        *number = pk_cursor_u64(cur);
        break;
    case DW_FORM_data16:
        pk_cursor_bytes(cur, 16);
        break;
    case DW_FORM_block:
        pk_cursor_bytes(cur, pk_cursor_varint(cur));
        break;
    default:
        pk_cursor_fail(cur);
    }
}

/* A DWARF 5 list of directories or files: the layout of an entry, then the entries. */
static bool read_described_entries(const struct reader *reader, struct pk_cursor *cur, bool are_files,
                                   struct pk_error *err) {
    uint8_t field_count = pk_cursor_u8(cur);
    struct pk_cursor layout = *cur;
    for (int i = 0; i < 2 * field_count; i++)
        pk_cursor_varint(cur);
    for (uint64_t count = pk_cursor_varint(cur); count && field_count && pk_cursor_ok(cur); count--) {
        struct pk_line_file entry = {.name = ""};
        struct pk_cursor fields = layout;
        for (int i = 0; i < field_count; i++) {
            uint64_t content = pk_cursor_varint(&fields), number = 0;
            const char *text = "";
            take_field(reader, cur, pk_cursor_varint(&fields), &text, &number);
            if (content == DW_LNCT_path)
                entry.name = text;
            else if (content == DW_LNCT_directory_index)
                entry.directory = number;
        }
        if (are_files ? !pk_vec_push(&reader->lines->files, entry, err)
                      : !pk_vec_push(&reader->lines->directories, entry.name, err))
            return false;
    }
    return true;
}

/* Before DWARF 5, directory 0 is the unit's and there is no file 0. */
static bool read_plain_entries(struct pk_lines *lines, struct pk_cursor *cur, const char *directory,
                               struct pk_error *err) {
    do {
        if (!pk_vec_push(&lines->directories, directory, err))
            return false;
    } while (*(directory = take_string(cur)));
    for (struct pk_line_file file = {.name = ""};;) {
        if (!pk_vec_push(&lines->files, file, err))
            return false;
        if (!*(file.name = take_string(cur)))
            return true;
        file.directory = pk_cursor_varint(cur);
        pk_cursor_varint(cur); /* its time */
        pk_cursor_varint(cur); /* its size */
    }
}

static bool read_header(struct reader *reader, struct pk_cursor *unit, const char *directory, struct pk_error *err) {
    uint16_t version = pk_cursor_u16(unit);
    if (version >= 5)
        pk_cursor_bytes(unit, 2); /* the sizes of an address and of a segment */
    struct pk_cursor cur = pk_cursor_sub(unit, pk_cursor_uint(unit, reader->offset_bytes));
    reader->instruction_bytes = pk_cursor_u8(&cur);
    pk_cursor_bytes(&cur, version >= 4 ? 2 : 1); /* operations per instruction, and the first is_stmt */
    reader->line_base = (pk_cursor_u8(&cur) ^ 0x80) - 0x80;
    reader->line_range = pk_cursor_u8(&cur);
    reader->opcode_base = pk_cursor_u8(&cur);
    reader->operand_counts = pk_cursor_bytes(&cur, (uint64_t)reader->opcode_base - 1);
    bool ok = version >= 5
                  ? read_described_entries(reader, &cur, false, err) && read_described_entries(reader, &cur, true, err)
                  : read_plain_entries(reader->lines, &cur, directory, err);
    if (!pk_cursor_ok(&cur) || version < 2 || version > 5 || !reader->line_range)
        pk_cursor_fail(unit);
    return ok;
}

/* Signed LEB128, modulo 2^32. */
static uint32_t take_signed(struct pk_cursor *cur) {
    size_t before = pk_cursor_used(cur);
    uint64_t value = pk_cursor_varint(cur);
    size_t bits = 7 * (pk_cursor_used(cur) - before);
    return (uint32_t)(bits && bits < 64 && value >> (bits - 1) ? value | UINT64_MAX << bits : value);
}

static size_t sequence_start(const struct pk_lines *lines, size_t sequence) {
    return sequence ? lines->sequence_ends.items[sequence - 1] : 0;
}

/* Of several rows at one address the last counts. */
static bool add_row(struct pk_lines *lines, struct pk_line_row row, struct pk_error *err) {
    if (lines->rows.count > sequence_start(lines, lines->sequence_ends.count) &&
        lines->rows.items[lines->rows.count - 1].address == row.address)
        lines->rows.count--;
    return pk_vec_push(&lines->rows, row, err);
}

static bool end_sequence(struct pk_lines *lines, uint64_t end, struct pk_error *err) {
    size_t first = sequence_start(lines, lines->sequence_ends.count);
    /* Code that the linker discarded is left at address 0. */
    if (first == lines->rows.count || !lines->rows.items[first].address) {
        lines->rows.count = first;
        return true;
    }
    return pk_ranges_add(&lines->sequences, lines->rows.items[first].address, end, (uint32_t)lines->sequence_ends.count,
                         err) &&
           pk_vec_push(&lines->sequence_ends, lines->rows.count, err);
}

static void run_standard_opcode(const struct reader *reader, struct pk_cursor *cur, uint8_t opcode,
                                struct pk_line_row *row) {
    switch (opcode) {
    case DW_LNS_advance_pc:
        row->address += pk_cursor_varint(cur) * reader->instruction_bytes;
        break;
    case DW_LNS_advance_line:
        row->line += take_signed(cur);
        break;
    case DW_LNS_set_file:
        row->file = (uint32_t)pk_cursor_varint(cur);
        break;
    case DW_LNS_const_add_pc:
        row->address += (uint64_t)((255 - reader->opcode_base) / reader->line_range) * reader->instruction_bytes;
        break;
    case DW_LNS_fixed_advance_pc:
        row->address += pk_cursor_u16(cur);
        break;
    default:
        for (int i = 0; i < (unsigned char)reader->operand_counts.at[opcode - 1]; i++)
            pk_cursor_varint(cur);
    }
}

static bool run_program(const struct reader *reader, struct pk_cursor *cur, struct pk_error *err) {
    static const struct pk_line_row first_row = {.file = 1, .line = 1};
    struct pk_line_row row = first_row;
    bool ok = true;
    while (ok && pk_cursor_left(cur)) {
        uint8_t opcode = pk_cursor_u8(cur);
        if (opcode >= reader->opcode_base) {
            int step = opcode - reader->opcode_base;
            row.address += (uint64_t)(step / reader->line_range) * reader->instruction_bytes;
            row.line += (uint32_t)(reader->line_base + step % reader->line_range);
            ok = add_row(reader->lines, row, err);
        } else if (opcode == DW_LNS_copy) {
            ok = add_row(reader->lines, row, err);
        } else if (opcode) {
            run_standard_opcode(reader, cur, opcode, &row);
        } else {
            struct pk_cursor extended = pk_cursor_sub(cur, pk_cursor_varint(cur));
            opcode = pk_cursor_u8(&extended);
            if (opcode == DW_LNE_set_address) {
                row.address = pk_cursor_uint(&extended, pk_cursor_left(&extended));
            } else if (opcode == DW_LNE_end_sequence) {
                ok = end_sequence(reader->lines, row.address, err);
                row = first_row;
            }
        }
    }
    return ok;
}

bool pk_lines_read(struct pk_lines *out, struct pk_line_sections sections, uint64_t offset, const char *directory,
                   struct pk_error *err) {
    struct reader reader = {.lines = out, .sections = sections};
    struct pk_cursor unit = pk_section_unit(sections.line, offset, &reader.offset_bytes);
    if (!read_header(&reader, &unit, directory, err) || (pk_cursor_ok(&unit) && !run_program(&reader, &unit, err)))
        return false;
    out->damaged = !pk_cursor_ok(&unit);
    pk_ranges_sort(&out->sequences);
    return true;
}

void pk_lines_fini(struct pk_lines *lines) {
    pk_vec_free(&lines->rows);
    pk_vec_free(&lines->sequence_ends);
    pk_vec_free(&lines->sequences);
    pk_vec_free(&lines->directories);
    pk_vec_free(&lines->files);
}

const struct pk_line_row *pk_lines_find(const struct pk_lines *lines, uint64_t address) {
    const struct pk_range *sequence = pk_ranges_nearest(&lines->sequences, address);
    if (!sequence)
        return NULL;
    size_t low = sequence_start(lines, sequence->value), high = lines->sequence_ends.items[sequence->value];
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (lines->rows.items[middle].address <= address)
            low = middle;
        else
            high = middle;
    }
    return &lines->rows.items[low];
}

/* So that a header has one name, whichever folder included it. */
static void drop_dots(char *path) {
    char *root = path + (*path == '/'), *end = root;
    size_t removable = 0;
    struct pk_text rest = pk_text_of(root), part;
    while (pk_text_split(&rest, '/', &part)) {
        if (!part.length || pk_text_is(part, "."))
            continue;
        if (pk_text_is(part, "..") && removable) {
            removable--;
            while (end > root && *--end != '/')
                continue;
            continue;
        }
        removable += !pk_text_is(part, "..");
        if (end > root)
            *end++ = '/';
        memmove(end, part.at, part.length);
        end += part.length;
    }
    *end = '\0';
}

bool pk_lines_path(struct pk_lines *lines, uint64_t file, struct pk_arena *arena, const char **path,
                   struct pk_error *err) {
    *path = "";
    if (file >= lines->files.count || !*lines->files.items[file].name)
        return true;
    struct pk_line_file *entry = &lines->files.items[file];
    if (!entry->path) {
        const char *base = "", *directory = "";
        if (*entry->name != '/' && entry->directory < lines->directories.count) {
            directory = lines->directories.items[entry->directory];
            if (*directory != '/' && entry->directory)
                base = lines->directories.items[0];
        }
        char *joined =
            pk_arena_printf(arena, "%s%s%s%s%s", base, *base ? "/" : "", directory, *directory ? "/" : "", entry->name);
        if (!joined)
            return pk_fail_memory(err);
        drop_dots(joined);
        entry->path = joined;
    }
    *path = entry->path;
    return true;
}

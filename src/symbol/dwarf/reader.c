#include "symbol/dwarf/reader.h"

const char *const pk_debug_section_names[PK_DEBUG_SECTIONS] = {
    "",
    ".debug_info",
    ".debug_abbrev",
    ".debug_str",
    ".debug_str_offsets",
    ".debug_line_str",
    ".debug_addr",
    ".debug_line",
    ".debug_ranges",
    ".debug_rnglists",
    ".debug_aranges",
};

static Dwarf_Small word_bytes(void *object) {
    return ((struct pk_dwarf_reader *)object)->sections->elf->word_bytes;
}

static Dwarf_Small length_bytes(void *object) {
    (void)object;
    return 4;
}

static Dwarf_Unsigned section_count(void *object) {
    (void)object;
    return PK_DEBUG_LINE;
}

#ifdef DW_LIBDWARF_VERSION_MAJOR
typedef Dwarf_Unsigned section_index;
#else
typedef Dwarf_Half section_index;
#endif

static struct pk_text section_bytes(const struct pk_dwarf_reader *reader, section_index index) {
    return pk_text_after(reader->sections[index].bytes, index == PK_DEBUG_INFO ? reader->start : 0);
}

static int load_section(void *object, section_index index, Dwarf_Small **bytes, int *error) {
    (void)error;
    struct pk_dwarf_reader *reader = object;
    if (index != PK_DEBUG_INFO)
        pk_section_read(&reader->sections[index], 0, UINT64_MAX);
    *bytes = (Dwarf_Small *)section_bytes(reader, index).at;
    return DW_DLV_OK;
}

#ifdef DW_LIBDWARF_VERSION_MAJOR

static int describe_section(void *object, section_index index, Dwarf_Obj_Access_Section_a *out, int *error) {
    (void)error;
    *out = (Dwarf_Obj_Access_Section_a){.as_name = pk_debug_section_names[index],
                                        .as_type = index ? SHT_PROGBITS : SHT_NULL,
                                        .as_size = section_bytes(object, index).length};
    return DW_DLV_OK;
}

static Dwarf_Small byte_order(void *object) {
    return ((struct pk_dwarf_reader *)object)->sections->elf->big_endian ? DW_END_big : DW_END_little;
}

/* libdwarf checks sizes against this, so it has to be the size after decompression. */
static Dwarf_Unsigned file_bytes(void *object) {
    const struct pk_dwarf_reader *reader = object;
    Dwarf_Unsigned total = reader->sections->elf->bytes.length;
    for (size_t i = 0; i < PK_DEBUG_SECTIONS; i++)
        total += reader->sections[i].bytes.length;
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

#define finish_libdwarf(reader) dwarf_object_finish((reader)->handle)

#else

static int describe_section(void *object, section_index index, Dwarf_Obj_Access_Section *out, int *error) {
    (void)error;
    *out = (Dwarf_Obj_Access_Section){.name = pk_debug_section_names[index],
                                      .type = index ? SHT_PROGBITS : SHT_NULL,
                                      .size = section_bytes(object, index).length};
    return DW_DLV_OK;
}

static Dwarf_Endianness byte_order(void *object) {
    return ((struct pk_dwarf_reader *)object)->sections->elf->big_endian ? DW_OBJECT_MSB : DW_OBJECT_LSB;
}

static const Dwarf_Obj_Access_Methods methods = {
    .get_section_info = describe_section,
    .get_byte_order = byte_order,
    .get_length_size = length_bytes,
    .get_pointer_size = word_bytes,
    .get_section_count = section_count,
    .load_section = load_section,
};

#define finish_libdwarf(reader) dwarf_object_finish((reader)->handle, &(reader)->error)

#endif

void pk_dwarf_reader_clear_error(struct pk_dwarf_reader *reader) {
    if (reader->error)
        dwarf_dealloc_error(reader->handle, reader->error);
    reader->error = NULL;
}

bool pk_dwarf_reader_open(struct pk_section sections[PK_DEBUG_SECTIONS], uint64_t start, struct pk_dwarf_reader **out,
                          struct pk_error *err) {
    struct pk_dwarf_reader *reader;
    if (!pk_array_new(reader, 1, err))
        return false;
    *reader = (struct pk_dwarf_reader){.sections = sections, .start = start, .access = {reader, &methods}};
    if (dwarf_object_init_b(&reader->access, NULL, NULL, DW_GROUPNUMBER_ANY, &reader->handle, &reader->error) !=
        DW_DLV_OK) {
        reader->handle = NULL;
        pk_dwarf_reader_clear_error(reader);
    }
    *out = reader;
    return true;
}

void pk_dwarf_reader_close(struct pk_dwarf_reader *reader) {
    if (reader && reader->handle)
        finish_libdwarf(reader);
    free(reader);
}

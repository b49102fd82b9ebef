/* The layouts are those of pcHeader, moduledata, _func and inlinedCall in Go's package runtime. */
#include "symbol/elf/go_table.h"

#define MAGIC_1_18 UINT32_C(0xfffffff0)
#define MAGIC_1_20 UINT32_C(0xfffffff1)

enum {
    MODULE_TEXT_WORD = 22,
    MODULE_FUNCTION_DATA_WORD = 38, /* two later since 1.20 */
    INLINE_INDEX_STEPS = 2,
    INLINE_TREE_DATA = 3,
    MAX_INLINED = 1024,
};

struct function {
    uint64_t entry;
    uint32_t name, frame_steps, file_steps, line_steps, unit;
    uint8_t flags;
    uint32_t inline_steps, inline_tree; /* the first is 0 if nothing was inlined */
};

static uint32_t u32_at(const struct pk_go_table *table, uint64_t address) {
    struct pk_cursor cur = pk_elf_cursor_at(table->elf, address);
    return pk_cursor_u32(&cur);
}

static uint64_t word_at(struct pk_cursor cur, size_t index) {
    pk_cursor_bytes(&cur, index * cur.word_bytes);
    return pk_cursor_word(&cur);
}

static const char *text_at(const struct pk_go_table *table, uint64_t address) {
    struct pk_cursor cur = pk_elf_cursor_at(table->elf, address);
    struct pk_text text = pk_cursor_string(&cur);
    return text.length ? text.at : NULL;
}

/* The module's record starts with the address of the table's header, and then that of its names. */
static bool try_module(struct pk_go_table *table, const struct pk_elf *elf, struct pk_cursor module) {
    enum { MAX_HEADER_BYTES = 256 };
    uint64_t start = word_at(module, 0), names = word_at(module, 1);
    if (names - start - 1 >= MAX_HEADER_BYTES)
        return false;
    struct pk_cursor header = pk_elf_cursor_at(elf, start);
    uint32_t magic = pk_cursor_u32(&header);
    pk_cursor_u16(&header);
    uint8_t instruction_bytes = pk_cursor_u8(&header), word_bytes = pk_cursor_u8(&header);
    if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) || word_bytes != elf->word_bytes ||
        start + word_at(header, 3) != names)
        return false;
    *table = (struct pk_go_table){.elf = elf,
                                  .has_start_lines = magic == MAGIC_1_20,
                                  .instruction_bytes = instruction_bytes,
                                  .function_count = word_at(header, 0),
                                  .names = names,
                                  .units = start + word_at(header, 4),
                                  .files = start + word_at(header, 5),
                                  .steps = start + word_at(header, 6),
                                  .functions = start + word_at(header, 7),
                                  .text = word_at(module, MODULE_TEXT_WORD),
                                  .function_data =
                                      word_at(module, MODULE_FUNCTION_DATA_WORD + (magic == MAGIC_1_20 ? 2 : 0))};
    return true;
}

/* No section names the module's record, and after external linking none names the table either. */
void pk_go_table_find(struct pk_go_table *table, const struct pk_elf *elf) {
    if (!pk_elf_section(elf, ".go.buildinfo", NULL).length)
        return;
    for (size_t i = elf->segments.count; i--;) {
        const GElf_Phdr *segment = &elf->segments.items[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
            continue;
        struct pk_cursor cur = pk_elf_cursor_at(elf, (segment->p_vaddr + 7) & ~UINT64_C(7));
        for (; pk_cursor_left(&cur); pk_cursor_word(&cur))
            if (try_module(table, elf, cur))
                return;
    }
}

/* The list has each function's start and the offset of its record, and then the end of the last. */
static bool find_function(const struct pk_go_table *table, uint64_t address, struct function *out) {
    enum { ROW_BYTES = 8 };
    uint64_t low = 0, high = table->function_count + 1;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (table->text + u32_at(table, table->functions + middle * ROW_BYTES) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low || low > table->function_count)
        return false;
    uint32_t record = u32_at(table, table->functions + (low - 1) * ROW_BYTES + 4);
    struct pk_cursor cur = pk_elf_cursor_at(table->elf, table->functions + record);
    *out = (struct function){.entry = table->text + pk_cursor_u32(&cur)};
    out->name = pk_cursor_u32(&cur);
    pk_cursor_bytes(&cur, 8);
    out->frame_steps = pk_cursor_u32(&cur);
    out->file_steps = pk_cursor_u32(&cur);
    out->line_steps = pk_cursor_u32(&cur);
    uint32_t step_lists = pk_cursor_u32(&cur);
    out->unit = pk_cursor_u32(&cur);
    pk_cursor_bytes(&cur, table->has_start_lines ? 5 : 1);
    out->flags = pk_cursor_u8(&cur);
    pk_cursor_u8(&cur);
    if (pk_cursor_u8(&cur) > INLINE_TREE_DATA && step_lists > INLINE_INDEX_STEPS) {
        struct pk_cursor lists = pk_cursor_sub(&cur, step_lists * UINT64_C(4));
        pk_cursor_bytes(&lists, INLINE_INDEX_STEPS * UINT64_C(4));
        pk_cursor_bytes(&cur, INLINE_TREE_DATA * UINT64_C(4));
        out->inline_tree = pk_cursor_u32(&cur);
        out->inline_steps = out->inline_tree == UINT32_MAX ? 0 : pk_cursor_u32(&lists);
    }
    return pk_cursor_ok(&cur);
}

/* A list has pairs of a change of the value and the length of code for which it then holds. -1 is no value. */
static int32_t value_at(const struct pk_go_table *table, uint32_t steps, uint64_t entry, uint64_t address) {
    struct pk_cursor cur = pk_elf_cursor_at(table->elf, table->steps + steps);
    uint32_t value = UINT32_MAX;
    for (uint64_t end = entry; steps && pk_cursor_left(&cur);) {
        int64_t change = pk_cursor_zigzag(&cur);
        uint64_t length = pk_cursor_varint(&cur) * table->instruction_bytes;
        if (!length || (!change && end != entry))
            break;
        value += (uint32_t)change;
        if (address < (end += length))
            return (int32_t)value;
    }
    return -1;
}

static struct pk_place place_at(const struct pk_go_table *table, const struct function *function, uint64_t address,
                                uint32_t name) {
    int32_t file = value_at(table, function->file_steps, function->entry, address);
    int32_t line = value_at(table, function->line_steps, function->entry, address);
    uint32_t path_at = file < 0 ? UINT32_MAX : u32_at(table, table->units + (function->unit + (uint64_t)file) * 4);
    const char *path = path_at == UINT32_MAX ? NULL : text_at(table, table->files + path_at);
    return (struct pk_place){text_at(table, table->names + name), path ? path : "", line < 0 ? 0 : (uint32_t)line};
}

bool pk_go_table_lookup(const struct pk_go_table *table, uint64_t address, pk_places *places, struct pk_error *err) {
    struct function function;
    if (!table->elf || !find_function(table, address, &function))
        return true;
    const uint64_t call_bytes = table->has_start_lines ? 16 : 20, name_at = table->has_start_lines ? 4 : 12;
    /* An inlined call has its name, and then the place of an instruction that has the line of the call. */
    for (int depth = 0; depth < MAX_INLINED; depth++) {
        int32_t index = value_at(table, function.inline_steps, function.entry, address);
        if (index < 0)
            break;
        uint64_t call = table->function_data + function.inline_tree + (uint64_t)index * call_bytes;
        if (!pk_vec_push(places, place_at(table, &function, address, u32_at(table, call + name_at)), err))
            return false;
        address = function.entry + u32_at(table, call + name_at + 4);
    }
    return pk_vec_push(places, place_at(table, &function, address, function.name), err);
}

int32_t pk_go_table_frame_bytes(const struct pk_go_table *table, uint64_t address) {
    enum { IS_OUTERMOST = 1, SWITCHES_STACKS = 2 };
    struct function function;
    if (!table->elf || !find_function(table, address, &function))
        return PK_GO_UNKNOWN_FRAME;
    if (function.flags & (IS_OUTERMOST | SWITCHES_STACKS))
        return PK_GO_OUTERMOST_FRAME;
    int32_t bytes = value_at(table, function.frame_steps, function.entry, address);
    return bytes < 0 ? PK_GO_UNKNOWN_FRAME : bytes;
}

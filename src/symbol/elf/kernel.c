#include "symbol/elf/kernel.h"

#include <stdio.h>

enum { LINE_BYTES = 1024, MAX_FUNCTION_BYTES = 1 << 17 };

struct line {
    uint64_t address;
    struct pk_text type, name, module;
};

static bool read_line(FILE *file, char buffer[LINE_BYTES], struct line *line) {
    if (!file || !fgets(buffer, LINE_BYTES, file))
        return false;
    struct pk_text rest = {buffer, strcspn(buffer, "\n")};
    *line = (struct line){0};
    if (!pk_text_take_hex(&rest, &line->address) || !pk_text_take_word(&rest, &line->type))
        return true;
    rest = pk_text_trim(rest);
    line->name = (struct pk_text){rest.at, strcspn(rest.at, " \t\n")};
    line->module = pk_text_trim(pk_text_after(rest, line->name.length));
    return true;
}

static void read_build_id(char *build_id) {
    char notes[4096];
    FILE *file = fopen("/sys/kernel/notes", "re");
    struct pk_cursor in = pk_cursor_over((struct pk_text){notes, file ? fread(notes, 1, sizeof notes, file) : 0}, 0);
    while (pk_cursor_left(&in)) {
        uint64_t name_bytes = pk_cursor_u32(&in), bytes = pk_cursor_u32(&in), type = pk_cursor_u32(&in);
        struct pk_text name = pk_cursor_bytes(&in, (name_bytes + 3) / 4 * 4);
        struct pk_text content = pk_cursor_bytes(&in, (bytes + 3) / 4 * 4);
        if (pk_cursor_ok(&in) && type == NT_GNU_BUILD_ID && pk_text_starts(name, "GNU"))
            pk_build_id_write(build_id, (struct pk_text){content.at, bytes});
    }
    if (file)
        fclose(file);
}

struct pk_kernel_identity pk_kernel_running(void) {
    struct pk_kernel_identity kernel = {0};
    char buffer[LINE_BYTES];
    FILE *file = fopen("/proc/kallsyms", "re");
    for (struct line line; read_line(file, buffer, &line);) {
        if (pk_text_is(line.name, "_text")) {
            kernel.text_start = line.address;
            break;
        }
    }
    if (file)
        fclose(file);
    read_build_id(kernel.build_id);
    return kernel;
}

static bool add_name(struct pk_kernel_symbols *symbols, struct pk_text name, uint32_t *offset, struct pk_error *err) {
    *offset = (uint32_t)symbols->names.count + 1;
    if (!pk_vec_extend(&symbols->names, *offset + name.length + 1, err))
        return false;
    memcpy(symbols->names.items + *offset, name.at, name.length);
    return true;
}

static int compare_symbols(const void *a, const void *b) {
    const struct pk_kernel_symbol *first = a, *second = b;
    return first->address != second->address ? PK_ORDER(first->address, second->address)
                                             : PK_ORDER(first->name, second->name);
}

bool pk_kernel_symbols_read(struct pk_kernel_symbols *symbols, const char *path, struct pk_error *err) {
    char buffer[LINE_BYTES], page[4096];
    FILE *file = fopen(path, "re");
    if (file)
        setvbuf(file, page, _IOFBF, sizeof page); /* stdio would read /proc a kilobyte at a time */
    bool ok = true, is_sorted = true;
    for (struct line line; ok && read_line(file, buffer, &line);) {
        struct pk_kernel_symbol symbol = {.address = line.address};
        if (!line.address || !line.name.length || !strchr("tTwW", line.type.at[0]) ||
            pk_text_starts(line.name, "__pfx_")) /* the padding before a function */
            continue;
        is_sorted &= !symbols->all.count || symbols->all.items[symbols->all.count - 1].address <= line.address;
        ok = add_name(symbols, line.name, &symbol.name, err) &&
             (!line.module.length || add_name(symbols, line.module, &symbol.module, err)) &&
             pk_vec_push(&symbols->all, symbol, err);
    }
    if (file)
        fclose(file);
    if (!is_sorted)
        pk_vec_sort(&symbols->all, compare_symbols);
    return ok;
}

const struct pk_kernel_symbol *pk_kernel_symbols_find(const struct pk_kernel_symbols *symbols, uint64_t address) {
    size_t low = 0;
    for (size_t high = symbols->all.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (symbols->all.items[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low && address - symbols->all.items[low - 1].address < MAX_FUNCTION_BYTES ? &symbols->all.items[low - 1]
                                                                                     : NULL;
}

void pk_kernel_symbols_fini(struct pk_kernel_symbols *symbols) {
    pk_vec_free(&symbols->all);
    pk_vec_free(&symbols->names);
}

#include "symbol/jit.h"

#include "base/io/input.h"

#include <sys/stat.h>

static bool add_line(struct pk_jit_map *map, struct pk_text line, struct pk_error *err) {
    uint64_t start, size;
    if (!pk_text_take_hex(&line, &start) || !pk_text_take_hex(&line, &size) || !(line = pk_text_trim(line)).length)
        return true;
    const char *name = pk_arena_copy(&map->texts, line.at, line.length);
    if (!name)
        return pk_fail_memory(err);
    return pk_ranges_add(&map->ranges, start, start + size, (uint32_t)map->names.count, err) &&
           pk_vec_push(&map->names, name, err);
}

bool pk_jit_map_read(struct pk_jit_map *map, const char *path, struct pk_error *err) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return true;
    struct pk_input *input = NULL;
    struct pk_text line;
    bool ok = pk_input_open(path, NULL, &input, err);
    while (ok && (ok = pk_input_line(input, &line, err)) && line.at)
        ok = add_line(map, line, err);
    pk_input_close(input);
    pk_ranges_sort(&map->ranges);
    return ok || err->code != PK_E_MEMORY;
}

void pk_jit_map_fini(struct pk_jit_map *map) {
    pk_vec_free(&map->ranges);
    pk_vec_free(&map->names);
    pk_arena_fini(&map->texts);
}

const char *pk_jit_map_find(const struct pk_jit_map *map, uint64_t address) {
    const struct pk_range *range = pk_ranges_highest(&map->ranges, address);
    return range ? map->names.items[range->value] : NULL;
}

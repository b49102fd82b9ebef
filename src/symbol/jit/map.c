/* The formats are those of jit-interface.txt and jitdump-specification.txt in Linux's tools/perf/Documentation. */
#include "symbol/jit/map.h"

#include "base/io/cursor.h"
#include "symbol/elf/image.h"

#define DUMP_MAGIC "DTiJ"

enum { DUMP_CODE_LOAD = 0, DUMP_CODE_MOVE = 1, DUMP_COUNTS_CYCLES = 1 };

static bool add_code(struct pk_jit_map *map, uint64_t start, uint64_t bytes, const char *name, int64_t since_ns,
                     struct pk_error *err) {
    map->is_sorted = false;
    return (name || pk_fail_memory(err)) &&
           pk_vec_push(&map->codes, ((struct pk_jit_code){.name = name, .since_ns = since_ns}), err) &&
           pk_ranges_add(&map->ranges, start, start + bytes, (uint32_t)map->codes.count - 1, err) &&
           pk_map_set(&map->newest, start, (uint32_t)map->codes.count, err);
}

static bool add_lines(struct pk_jit_map *map, struct pk_text rest, int64_t since_ns, struct pk_error *err) {
    pk_text_take(&rest, "\xef\xbb\xbf");
    for (struct pk_text line; pk_text_split(&rest, '\n', &line);) {
        uint64_t start, bytes;
        if (pk_text_take_hex(&line, &start) && pk_text_take_hex(&line, &bytes) && (line = pk_text_trim(line)).length &&
            !add_code(map, start, bytes, pk_arena_copy(&map->texts, line.at, line.length), since_ns, err))
            return false;
    }
    return true;
}

static bool add_record(struct pk_jit_map *map, uint32_t kind, int64_t time_ns, struct pk_cursor *fields,
                       struct pk_error *err) {
    pk_cursor_bytes(fields, 16); /* the process, the thread, and the address once more */
    uint64_t address = pk_cursor_u64(fields), moved_to = kind == DUMP_CODE_MOVE ? pk_cursor_u64(fields) : 0;
    uint64_t bytes = pk_cursor_u64(fields);
    pk_cursor_u64(fields); /* its serial number */
    if (kind == DUMP_CODE_MOVE) {
        uint32_t moved = pk_cursor_ok(fields) ? pk_map_get(&map->newest, address) : 0;
        return !moved || add_code(map, moved_to, bytes, map->codes.items[moved - 1].name, time_ns, err);
    }
    struct pk_text name = pk_cursor_string(fields);
    return !name.length ||
           add_code(map, address, bytes, pk_arena_copy(&map->texts, name.at, name.length), time_ns, err);
}

static bool add_dump(struct pk_jit_map *map, struct pk_text bytes, struct pk_error *err) {
    enum { RECORD_HEAD_BYTES = 16 };
    struct pk_cursor cur = pk_cursor_over(bytes, 0), header = cur;
    pk_cursor_bytes(&header, 8);
    pk_cursor_bytes(&cur, pk_cursor_u32(&header));
    pk_cursor_bytes(&header, 20);
    bool has_times = !(pk_cursor_u64(&header) & DUMP_COUNTS_CYCLES);
    while (pk_cursor_left(&cur)) {
        uint32_t kind = pk_cursor_u32(&cur);
        uint64_t length = pk_cursor_u32(&cur), time_ns = pk_cursor_u64(&cur);
        struct pk_cursor fields = pk_cursor_sub(&cur, length - RECORD_HEAD_BYTES);
        if (pk_cursor_ok(&cur) && (kind == DUMP_CODE_LOAD || kind == DUMP_CODE_MOVE) &&
            !add_record(map, kind, has_times ? (int64_t)(time_ns & INT64_MAX) : 0, &fields, err))
            return false;
    }
    return true;
}

bool pk_jit_map_add(struct pk_jit_map *map, struct pk_text bytes, int64_t since_ns, struct pk_error *err) {
    bool is_dump = pk_jit_is_dump(bytes);
    map->has_dump |= is_dump;
    return is_dump ? add_dump(map, bytes, err) : add_lines(map, bytes, since_ns, err);
}

bool pk_jit_is_dump(struct pk_text bytes) {
    return pk_text_starts(bytes, DUMP_MAGIC);
}

bool pk_jit_map_read(struct pk_jit_map *map, const char *path, struct pk_error *err) {
    struct pk_elf_image image = {0};
    bool ok = !pk_elf_image_map(&image, path) || pk_jit_map_add(map, image.bytes, 0, err);
    pk_elf_image_close(&image);
    return ok;
}

void pk_jit_map_fini(struct pk_jit_map *map) {
    pk_vec_free(&map->codes);
    pk_vec_free(&map->ranges);
    pk_map_fini(&map->newest);
    pk_arena_fini(&map->texts);
}

/* Of one time, the code that was written last wins. */
static bool is_later(const struct pk_jit_code *a, const struct pk_jit_code *b) {
    return a->since_ns != b->since_ns ? a->since_ns > b->since_ns : a > b;
}

struct pk_jit_code *pk_jit_map_find(struct pk_jit_map *map, uint64_t address, int64_t now_ns, int64_t *until_ns) {
    if (address - map->copy.start < map->copy.bytes)
        address += map->copy.original - map->copy.start;
    if (!map->is_sorted)
        pk_ranges_sort(&map->ranges);
    map->is_sorted = true;
    struct pk_jit_code *present = NULL, *next = NULL;
    const struct pk_range *nearest = pk_ranges_nearest(&map->ranges, address), *ranges = map->ranges.items;
    for (size_t i = nearest ? (size_t)(nearest - ranges) + 1 : 0; i-- && ranges[i].reach > address;) {
        struct pk_jit_code *code = &map->codes.items[ranges[i].value];
        if (ranges[i].end <= address)
            continue;
        if (code->since_ns <= now_ns && (!present || is_later(code, present)))
            present = code;
        if (code->since_ns > now_ns &&
            (!next || code->since_ns < next->since_ns || (code->since_ns == next->since_ns && is_later(code, next))))
            next = code;
    }
    if (next && next->since_ns < *until_ns)
        *until_ns = next->since_ns;
    return present ? present : next;
}

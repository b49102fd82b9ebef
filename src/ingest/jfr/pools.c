#include "ingest/jfr/pools.h"

#include "base/utf8.h"

#include <inttypes.h>

bool pk_jfr_pools_add(struct pk_jfr_pools *pools, struct pk_cursor *cur, struct pk_error *err) {
    for (int skipped = 0; skipped < 3; skipped++) /* start, duration, distance to the one before */
        pk_jfr_integer(cur);
    pk_cursor_u8(cur);
    for (uint64_t left = pk_jfr_integer(cur); left && pk_cursor_ok(cur); left--) {
        uint64_t id = pk_jfr_integer(cur);
        uint32_t type = pk_map_get(&pools->types->by_id, id);
        if (!type)
            return pk_fail(err, PK_E_FORMAT, "a pool has the type %" PRIu64 ", which is not declared", id);
        enum pk_jfr_kind kind = pools->types->types.items[type].kind;
        for (uint64_t count = pk_jfr_integer(cur); count && pk_cursor_ok(cur); count--) {
            uint64_t key = pk_jfr_integer(cur);
            struct pk_jfr_entry entry = {.place = (uint32_t)pk_cursor_used(cur)};
            pk_jfr_skip(pools->types, type, cur);
            if (kind < PK_JFR_STRING || kind >= PK_JFR_FRAME)
                continue;
            if (pools->entries.count > PK_MAX_SAMPLES)
                return pk_fail(err, PK_E_LIMIT, "a chunk has more than %u constants, which is the limit",
                               PK_MAX_SAMPLES);
            if (!pk_map_set(&pools->keys[kind], key, (uint32_t)pools->entries.count, err) ||
                !pk_vec_push(&pools->entries, entry, err))
                return false;
        }
    }
    return pk_cursor_ok(cur) || pk_fail(err, PK_E_FORMAT, "a pool of constants is damaged");
}

void pk_jfr_pools_fini(struct pk_jfr_pools *pools) {
    for (size_t i = 0; i < PK_COUNT(pools->keys); i++)
        pk_map_fini(&pools->keys[i]);
    pk_vec_free(&pools->entries);
    pk_vec_free(&pools->frames);
    pk_map_fini(&pools->known_frames);
    pk_out_fini(&pools->text);
    pk_out_fini(&pools->name);
}

static struct pk_cursor cursor_at(const struct pk_jfr_pools *pools, uint64_t place) {
    struct pk_cursor cur = pools->chunk;
    pk_cursor_bytes(&cur, place ? place : UINT64_MAX);
    return cur;
}

static struct pk_jfr_entry *find(const struct pk_jfr_pools *pools, enum pk_jfr_kind kind, uint64_t key) {
    return &pools->entries.items[pk_map_get(&pools->keys[kind], key)];
}

static struct pk_jfr_record record_of(const struct pk_jfr_pools *pools, enum pk_jfr_kind kind,
                                      const struct pk_jfr_entry *entry) {
    struct pk_cursor cur = cursor_at(pools, entry->place);
    struct pk_jfr_record record;
    pk_jfr_read(pools->types, pools->types->by_kind[kind], &cur, &record);
    return record;
}

/* Java's UTF-8 writes each half of a surrogate pair by itself, in three bytes. */
static uint32_t take_unit(struct pk_cursor *cur, int encoding) {
    if (encoding != PK_JFR_UTF8)
        return encoding == PK_JFR_UTF16 ? (uint16_t)pk_jfr_integer(cur) : pk_cursor_u8(cur);
    struct pk_text rest = {(const char *)cur->at, pk_cursor_left(cur)};
    if (pk_text_starts(rest, "\xed") && rest.length >= 3)
        return pk_cursor_bytes(cur, 3), 0xd000u | ((uint8_t)rest.at[1] & 0x3fu) << 6 | ((uint8_t)rest.at[2] & 0x3fu);
    uint32_t character = pk_utf8_take(&rest);
    pk_cursor_bytes(cur, pk_cursor_left(cur) - rest.length);
    return character;
}

struct pk_text pk_jfr_text(struct pk_jfr_pools *pools, uint64_t place) {
    struct pk_cursor cur = cursor_at(pools, place);
    int encoding = pk_cursor_u8(&cur);
    if (encoding == PK_JFR_POOLED) {
        cur = cursor_at(pools, find(pools, PK_JFR_STRING, pk_jfr_integer(&cur))->place);
        encoding = pk_cursor_u8(&cur);
    }
    uint64_t units = encoding > PK_JFR_POOLED ? pk_jfr_integer(&cur) : 0;
    if (encoding != PK_JFR_UTF16)
        cur = pk_cursor_sub(&cur, units);
    pk_out_clear(&pools->text);
    for (uint32_t high = 0; units && pk_cursor_left(&cur) && pools->text.bytes.count <= PK_MAX_NAME_BYTES; units--) {
        uint32_t unit = take_unit(&cur, encoding);
        char bytes[4];
        if (unit >> 10 == 0xdc00 >> 10 && high)
            unit = 0x10000 + ((high & 0x3ff) << 10 | (unit & 0x3ff));
        high = unit >> 10 == 0xd800 >> 10 ? unit : 0;
        if (!high)
            pk_out_bytes(&pools->text, bytes, pk_utf8_encode(unit & PK_UTF8_BAD ? 0xfffd : unit, bytes));
    }
    return pk_out_text(&pools->text);
}

static struct pk_text symbol_text(struct pk_jfr_pools *pools, uint64_t key) {
    return pk_jfr_text(pools, record_of(pools, PK_JFR_SYMBOL, find(pools, PK_JFR_SYMBOL, key)).values[PK_JFR_NAME]);
}

static bool intern_name(struct pk_jfr_pools *pools, pk_string_id *id, struct pk_error *err) {
    struct pk_text name = pk_out_text(&pools->name);
    pk_out_clear(&pools->name);
    return pk_out_flush(&pools->text, err) && pk_out_flush(&pools->name, err) &&
           pk_run_string(pools->run, name, id, err);
}

static void put_text(struct pk_out *out, struct pk_text text) {
    pk_out_bytes(out, text.at, text.length);
}

/* The name of a class that the JVM made holds an address, which no other run shares. */
static struct pk_text strip_address(struct pk_text name) {
    static const char *const marks[] = {"+0x", "/0x", ".0x"};
    const char *lambda = pk_text_find(name, "$$Lambda");
    if (lambda)
        return pk_text_between(name.at, lambda + strlen("$$Lambda"));
    for (size_t i = 0; i < PK_COUNT(marks); i++)
        if (pk_text_find(name, marks[i]))
            name = pk_text_between(name.at, pk_text_find(name, marks[i]));
    return name;
}

/* "java/lang/String" is "java.lang.String", and "[[B" is "byte[][]". */
static void spell_class(struct pk_out *out, struct pk_text name) {
    static const char letters[] = "ZBCSIJFD";
    static const char *const primitives[] = {"boolean", "byte", "char", "short", "int", "long", "float", "double"};
    size_t dimensions = 0;
    while (dimensions < name.length && name.at[dimensions] == '[')
        dimensions++;
    name = pk_text_after(name, dimensions);
    if (dimensions && name.length == 1 && *name.at && strchr(letters, *name.at))
        name = pk_text_of(primitives[strchr(letters, *name.at) - letters]);
    else if (dimensions && pk_text_starts(name, "L") && pk_text_ends(name, ";"))
        name = (struct pk_text){name.at + 1, name.length - 2};
    name = strip_address(name);
    for (size_t i = 0; i < name.length; i++)
        pk_out_bytes(out, name.at[i] == '/' ? "." : &name.at[i], 1);
    for (; dimensions; dimensions--)
        pk_out_string(out, "[]");
}

static void spell_thread(struct pk_jfr_pools *pools, const struct pk_jfr_record *thread) {
    put_text(&pools->name, pk_jfr_text(pools, thread->values[PK_JFR_NAME]));
    if (!pools->name.bytes.count)
        put_text(&pools->name, pk_jfr_text(pools, thread->values[PK_JFR_TEXT]));
    if (thread->values[PK_JFR_ID])
        pk_out_printf(&pools->name, pools->name.bytes.count ? " (%" PRIu64 ")" : "%" PRIu64, thread->values[PK_JFR_ID]);
}

bool pk_jfr_name(struct pk_jfr_pools *pools, enum pk_jfr_kind kind, uint64_t key, pk_string_id *name,
                 struct pk_error *err) {
    struct pk_jfr_entry *entry = find(pools, kind, key);
    if (entry->place && !entry->is_decoded) {
        struct pk_jfr_record record = record_of(pools, kind, entry);
        if (kind == PK_JFR_CLASS)
            spell_class(&pools->name, symbol_text(pools, record.values[PK_JFR_NAME]));
        else if (kind == PK_JFR_THREAD)
            spell_thread(pools, &record);
        else
            put_text(&pools->name, pk_jfr_text(pools, record.values[PK_JFR_NAME]));
        if (!(entry->is_decoded = intern_name(pools, &entry->id, err)))
            return false;
    }
    *name = entry->id;
    return true;
}

/* For async-profiler's native frames, the class is the library. A Java frame's file is not recorded, and is taken to
 * be named after its outermost class, as the compiler asks of a public one. */
static bool name_frame(struct pk_jfr_pools *pools, uint64_t key, struct pk_frame *frame, struct pk_error *err) {
    struct pk_jfr_record method = record_of(pools, PK_JFR_METHOD, find(pools, PK_JFR_METHOD, key));
    uint64_t class =
        record_of(pools, PK_JFR_CLASS, find(pools, PK_JFR_CLASS, method.values[PK_JFR_TYPE])).values[PK_JFR_NAME];
    struct pk_text owner = symbol_text(pools, class);
    if (frame->language != PK_LANGUAGE_JAVA) {
        if (!pk_run_string(pools->run, owner, &frame->module, err))
            return false;
    } else if (owner.length) {
        size_t outer = strcspn(owner.at, "$");
        if (frame->line && outer) {
            pk_out_printf(&pools->name, "%.*s.java", (int)outer, owner.at);
            if (!intern_name(pools, &frame->file, err))
                return false;
        }
        spell_class(&pools->name, owner);
        pk_out_char(&pools->name, '.');
    }
    put_text(&pools->name, symbol_text(pools, method.values[PK_JFR_NAME]));
    return intern_name(pools, &frame->function, err);
}

static void classify(const struct pk_jfr_pools *pools, const char *how, struct pk_frame *frame) {
    bool is_native = strcmp(how, "Native") == 0;
    frame->language = PK_LANGUAGE_JAVA;
    frame->inlined = strcmp(how, "Inlined") == 0;
    frame->kind = strcmp(how, "Interpreted") == 0 ? PK_FRAME_INTERPRETED : is_native ? PK_FRAME_NATIVE : PK_FRAME_JIT;
    if (strcmp(how, "Kernel") == 0)
        *frame = (struct pk_frame){.kind = PK_FRAME_KERNEL, .language = PK_LANGUAGE_KERNEL};
    else if (strcmp(how, "C++") == 0 || (is_native && pools->types->is_async_profiler))
        *frame = (struct pk_frame){0};
}

static bool read_frame(struct pk_jfr_pools *pools, struct pk_cursor *cur, pk_frame_id *id, struct pk_error *err) {
    struct pk_jfr_record record;
    pk_jfr_read(pools->types, pools->types->by_kind[PK_JFR_FRAME], cur, &record);
    uint64_t key[] = {record.values[PK_JFR_ID], record.values[PK_JFR_AMOUNT], record.values[PK_JFR_TYPE]};
    struct pk_digest digest = pk_digest_bytes(key, sizeof key);
    if ((*id = pk_map_get_digest(&pools->known_frames, digest)))
        return true;
    struct pk_frame frame = {.line = (int32_t)key[1] > 0 ? (uint32_t)key[1] : 0};
    pk_string_id how;
    if (!pk_jfr_name(pools, PK_JFR_FRAME_TYPE, key[2], &how, err))
        return false;
    classify(pools, pk_run_text(pools->run, how), &frame);
    return name_frame(pools, key[0], &frame, err) && pk_run_frame(pools->run, frame, id, err) &&
           pk_map_set_digest(&pools->known_frames, digest, *id, err);
}

static bool decode_stack(struct pk_jfr_pools *pools, struct pk_jfr_entry *entry, struct pk_error *err) {
    struct pk_jfr_record trace = record_of(pools, PK_JFR_TRACE, entry);
    struct pk_cursor cur = cursor_at(pools, trace.values[PK_JFR_ITEMS]);
    uint64_t depth = pk_jfr_integer(&cur);
    if (depth > PK_MAX_DEPTH)
        return pk_fail(err, PK_E_LIMIT, "a stack is deeper than %d frames, which is the limit", PK_MAX_DEPTH);
    if (!pk_vec_extend(&pools->frames, depth, err))
        return false;
    for (size_t i = 0; i < depth && pk_cursor_ok(&cur); i++)
        if (!read_frame(pools, &cur, &pools->frames.items[i], err))
            return false;
    if (!pk_cursor_ok(&cur))
        return pk_fail(err, PK_E_FORMAT, "a stack is damaged");
    while (depth--)
        if (!pk_run_push(pools->run, &entry->id, pools->frames.items[depth], err))
            return false;
    entry->is_truncated = trace.values[PK_JFR_FLAG];
    return entry->is_decoded = true;
}

bool pk_jfr_stack(struct pk_jfr_pools *pools, uint64_t key, const struct pk_jfr_entry **stack, struct pk_error *err) {
    struct pk_jfr_entry *entry = find(pools, PK_JFR_TRACE, key);
    *stack = entry;
    return !entry->place || entry->is_decoded || decode_stack(pools, entry, err);
}

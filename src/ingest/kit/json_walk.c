#include "ingest/kit/json_walk.h"

#include "base/containers/arena.h"
#include "base/limits.h"
#include "ingest/kit/lines.h"

#include <errno.h>
#include <inttypes.h>
#include <setjmp.h>
#include <yajl/yajl_parse.h>

enum {
    NOWHERE = UINT8_MAX,
    /* A V8 heap profile opens an object and an array for each frame. */
    MAX_NESTING = 2 * PK_MAX_DEPTH + 16,
};

struct walker {
    const struct pk_json_format *format;
    void *context;
    struct pk_error *err;
    bool sniffing, recognized;
    PK_VEC(uint8_t) open; /* the places of the objects and arrays that enclose the next value */
    unsigned next;        /* the place of the next value */
    uint64_t tokens;
    struct pk_arena memory; /* all of yajl's */
    jmp_buf out_of_memory;
};

/* yajl does not check its allocations, so a failed one must not return to it. Its few buffers only ever double. */
static void *reallocate(void *context, void *old, size_t bytes) {
    struct walker *walker = context;
    const size_t header = sizeof(max_align_t);
    char *block = pk_arena_alloc(&walker->memory, header + bytes);
    if (!block)
        longjmp(walker->out_of_memory, 1);
    memcpy(block, &bytes, sizeof bytes);
    if (old) {
        size_t old_bytes;
        memcpy(&old_bytes, (char *)old - header, sizeof old_bytes);
        memcpy(block + header, old, old_bytes < bytes ? old_bytes : bytes);
    }
    return block + header;
}

static void *allocate(void *context, size_t bytes) {
    return reallocate(context, NULL, bytes);
}

static void release(void *context, void *block) {
    (void)context, (void)block;
}

/* The member with `key`, or the elements if that is NULL. */
static unsigned find_place(const struct pk_json_format *format, unsigned parent, const struct pk_text *key) {
    for (unsigned i = 1; parent != NOWHERE && i < format->place_count; i++) {
        const struct pk_json_place *place = &format->places[i];
        if (place->parent == parent && (key ? place->key && pk_text_is(*key, place->key) : !place->key))
            return place->same_as ? place->same_as : i;
    }
    return NOWHERE;
}

static bool fail_type(const struct walker *walker) {
    static const char *const names[] = {"an object", "an array", "a string", "a number", "a whole number"};
    const struct pk_json_place *places = walker->format->places, *place = &places[walker->next], *named = place;
    if (place == places)
        return pk_fail(walker->err, PK_E_FORMAT, "the document is not a JSON object");
    while (!named->key)
        named = &places[named->parent];
    return pk_fail(walker->err, PK_E_FORMAT, "%s\"%s\" is not %s", named == place ? "" : "an element of ", named->key,
                   names[place->type]);
}

/* Checks the type of a value that begins. False ends the walk. */
static bool arrive(struct walker *walker, enum pk_json_type type) {
    walker->tokens++;
    if (walker->next == NOWHERE)
        return true;
    const struct pk_json_place *place = &walker->format->places[walker->next];
    if (place->type != type && !(place->type == PK_JSON_NUMBER && type == PK_JSON_INTEGER))
        return fail_type(walker);
    walker->recognized = walker->sniffing && place->telltale;
    return !walker->recognized;
}

static bool deliver(const struct walker *walker, unsigned place, const struct pk_json_value *value) {
    return place == NOWHERE || walker->sniffing || walker->format->end(walker->context, place, value, walker->err);
}

static int on_null(void *context) {
    struct walker *walker = context;
    walker->tokens++;
    return walker->next == NOWHERE || walker->format->places[walker->next].key || fail_type(walker);
}

static int on_boolean(void *context, int value) {
    (void)value;
    struct walker *walker = context;
    walker->tokens++;
    return walker->next == NOWHERE || fail_type(walker);
}

static int on_number(void *context, const char *digits, size_t length) {
    struct walker *walker = context;
    struct pk_json_value value = {.text = {digits, length}};
    struct pk_text rest = value.text;
    uint64_t plain;
    bool whole = true;
    if (pk_text_take_decimal(&rest, &plain) && !rest.length && plain <= INT64_MAX) {
        value.integer = (int64_t)plain;
        value.number = pk_weight_of(value.integer);
    } else if (walker->next != NOWHERE) {
        rest = value.text;
        if (!pk_weight_take(&rest, &value.number) || pk_weight_abs(value.number) > PK_WEIGHT_MAX)
            return pk_fail(walker->err, PK_E_LIMIT, "%.*s would overflow 64 bits", PK_QUOTE(value.text));
        value.integer = pk_weight_round(value.number);
        whole = pk_weight_of(value.integer) == value.number;
    }
    return arrive(walker, whole ? PK_JSON_INTEGER : PK_JSON_NUMBER) && deliver(walker, walker->next, &value);
}

static int on_string(void *context, const unsigned char *text, size_t length) {
    struct walker *walker = context;
    struct pk_json_value value = {.text = {(const char *)text, length}};
    return arrive(walker, PK_JSON_STRING) && deliver(walker, walker->next, &value);
}

static int on_key(void *context, const unsigned char *text, size_t length) {
    struct walker *walker = context;
    struct pk_text key = {(const char *)text, length};
    walker->next = find_place(walker->format, walker->open.items[walker->open.count - 1], &key);
    return true;
}

static bool begin(struct walker *walker, enum pk_json_type type) {
    unsigned place = walker->next;
    if (walker->open.count == MAX_NESTING)
        return pk_fail(walker->err, PK_E_LIMIT, "JSON nested more than %d deep, which is the limit", MAX_NESTING);
    if (!arrive(walker, type) || !pk_vec_push(&walker->open, (uint8_t)place, walker->err))
        return false;
    walker->next = find_place(walker->format, place, NULL);
    return place == NOWHERE || walker->sniffing || walker->format->begin(walker->context, place, walker->err);
}

static int on_object(void *context) {
    return begin(context, PK_JSON_OBJECT);
}

static int on_array(void *context) {
    return begin(context, PK_JSON_ARRAY);
}

static int on_close(void *context) {
    struct walker *walker = context;
    /* In an array the next value has the same place as this one, and in an object a key comes first. */
    walker->next = walker->open.items[--walker->open.count];
    return deliver(walker, walker->next, &(struct pk_json_value){0});
}

static bool fail_syntax(const struct walker *walker, yajl_handle parser) {
    const char *message = (const char *)yajl_get_error(parser, 0, NULL, 0), *colon = strstr(message, ": ");
    message = colon ? colon + 2 : message;
    return pk_fail(walker->err, PK_E_FORMAT, "bad JSON: %.*s", (int)strcspn(message, "\n"), message);
}

static bool feed(struct walker *walker, yajl_handle parser, struct pk_input *input) {
    struct pk_error *err = walker->err;
    /* yajl scans an unfinished token again with each piece, so the pieces grow with the token. */
    size_t unfinished = 0;
    for (struct pk_text piece; pk_input_peek(input, unfinished + 1, &piece, err); pk_input_skip(input, piece.length)) {
        uint64_t offset = pk_input_offset(input), tokens = walker->tokens;
        if (!piece.length)
            return (tokens && !walker->open.count) ||
                   pk_fail(err, PK_E_FORMAT, "the file is truncated: its JSON stops at byte %" PRIu64, offset);
        yajl_status status = yajl_parse(parser, (const unsigned char *)piece.at, piece.length);
        if (status == yajl_status_error)
            fail_syntax(walker, parser);
        if (status != yajl_status_ok)
            return !walker->sniffing && pk_wrap(err, "byte %" PRIu64, offset + yajl_get_bytes_consumed(parser));
        unfinished = tokens == walker->tokens ? unfinished + piece.length : 0;
        if (unfinished > PK_MAX_RECORD_BYTES)
            return pk_fail(err, PK_E_LIMIT, "byte %" PRIu64 ": a JSON value is longer than %zu MiB, which is the limit",
                           offset, PK_MAX_RECORD_BYTES >> 20);
    }
    return false;
}

static bool parse(struct walker *walker, struct pk_input *input) {
    static const yajl_callbacks callbacks = {
        .yajl_null = on_null,
        .yajl_boolean = on_boolean,
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_start_map = on_object,
        .yajl_map_key = on_key,
        .yajl_end_map = on_close,
        .yajl_start_array = on_array,
        .yajl_end_array = on_close,
    };
    yajl_alloc_funcs allocator = {.malloc = allocate, .realloc = reallocate, .free = release, .ctx = walker};
    if (setjmp(walker->out_of_memory))
        return pk_fail_memory(walker->err);
    yajl_handle parser = yajl_alloc(&callbacks, &allocator, walker);
    yajl_config(parser, yajl_dont_validate_strings, 1);
    return feed(walker, parser, input);
}

static bool walk(struct walker *walker, struct pk_input *input) {
    bool ok = parse(walker, input);
    pk_vec_free(&walker->open);
    pk_arena_fini(&walker->memory);
    return ok;
}

bool pk_json_sniff(const struct pk_json_format *format, struct pk_text head) {
    struct pk_text rest = head;
    if (!pk_text_starts(pk_lines_take(&rest), "{"))
        return false;
    struct pk_error err = {0};
    struct walker walker = {.format = format, .err = &err, .sniffing = true};
    struct pk_input *input = NULL;
    if (pk_input_open_memory(head, &input, &err))
        walk(&walker, input);
    pk_input_close(input);
    errno = err.code == PK_E_MEMORY ? ENOMEM : 0;
    return walker.recognized;
}

bool pk_json_walk(const struct pk_json_format *format, struct pk_input *input, void *context, struct pk_error *err) {
    struct walker walker = {.format = format, .context = context, .err = err};
    return walk(&walker, input);
}

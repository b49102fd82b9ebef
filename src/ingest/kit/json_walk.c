#include "ingest/kit/json_walk.h"

#include "base/containers/arena.h"
#include "base/limits.h"
#include "ingest/kit/lines.h"

#include <inttypes.h>
#include <setjmp.h>
#include <yajl/yajl_parse.h>

enum {
    NOWHERE = UINT8_MAX,
    /* A V8 heap profile opens an object and an array for each frame. */
    MAX_NESTING = 2 * PK_MAX_DEPTH + 16,
};

/* The table of places as a tree, so that a key is compared with few others. */
struct links {
    uint8_t first_member, next_member, elements, any_member;
    size_t key_length;
};

struct walker {
    const struct pk_json_format *format;
    void *context;
    struct pk_error *err;
    bool sniffing, recognized;
    PK_VEC(uint8_t) open; /* the places of the objects and arrays that enclose the next value */
    unsigned next;        /* the place of the next value */
    uint64_t tokens;
    bool is_bare;
    struct links links[NOWHERE + 1];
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

static void link_places(struct walker *walker) {
    for (size_t i = 0; i < PK_COUNT(walker->links); i++)
        walker->links[i] = (struct links){.elements = NOWHERE, .any_member = NOWHERE};
    for (size_t i = walker->format->place_count - 1; i > 0; i--) {
        const struct pk_json_place *place = &walker->format->places[i];
        struct links *parent = &walker->links[place->parent];
        if (!place->key) {
            parent->elements = (uint8_t)(place->same_as ? place->same_as : i);
        } else if (strcmp(place->key, PK_JSON_ANY_KEY) == 0) {
            parent->any_member = (uint8_t)(place->same_as ? place->same_as : i);
        } else {
            walker->links[i].key_length = strlen(place->key);
            walker->links[i].next_member = parent->first_member;
            parent->first_member = (uint8_t)i;
        }
    }
}

static bool fail_type(const struct walker *walker) {
    static const char *const names[] = {
        "an object", "an array", "a string", "a number", "a whole number", "true or false", "a string or a number"};
    const struct pk_json_place *places = walker->format->places, *place = &places[walker->next], *named = place;
    if (place == places)
        return pk_fail(walker->err, PK_E_FORMAT, "the document is not a JSON object");
    while (!named->key)
        named = &places[named->parent];
    return pk_fail(walker->err, PK_E_FORMAT, "%s\"%s\" is not %s", named == place ? "" : "an element of ", named->key,
                   names[place->type]);
}

static bool fits(enum pk_json_type wanted, enum pk_json_type type) {
    return wanted == type || wanted == PK_JSON_ANY || (wanted == PK_JSON_NUMBER && type == PK_JSON_INTEGER) ||
           (wanted == PK_JSON_ID && (type == PK_JSON_STRING || type == PK_JSON_INTEGER || type == PK_JSON_NUMBER));
}

/* Checks the type of a value that begins, and gives its place. False ends the walk. */
static bool arrive(struct walker *walker, enum pk_json_type type, unsigned *at) {
    walker->tokens++;
    if ((*at = walker->next) == NOWHERE)
        return true;
    const struct pk_json_place *place = &walker->format->places[*at];
    if (!fits(place->type, type)) {
        *at = NOWHERE;
        return place->loose || fail_type(walker);
    }
    walker->recognized = walker->sniffing && place->telltale && walker->tokens > 1; /* any text may start with "[" */
    return !walker->recognized;
}

static bool deliver(const struct walker *walker, unsigned place, const struct pk_json_value *value) {
    return place == NOWHERE || walker->sniffing || walker->format->end(walker->context, place, value, walker->err);
}

static bool take(struct walker *walker, enum pk_json_type type, const struct pk_json_value *value) {
    unsigned place;
    return arrive(walker, type, &place) && deliver(walker, place, value);
}

static int on_null(void *context) {
    struct walker *walker = context;
    walker->tokens++;
    if (walker->next == NOWHERE)
        return true;
    const struct pk_json_place *place = &walker->format->places[walker->next];
    if (place->nullable)
        return deliver(walker, walker->next, &(struct pk_json_value){.is_null = true});
    return place->key || place->loose || fail_type(walker);
}

static int on_boolean(void *context, int value) {
    return take(context, PK_JSON_BOOLEAN, &(struct pk_json_value){.integer = value != 0});
}

static bool wants_number(const struct walker *walker) {
    return walker->next != NOWHERE && fits(walker->format->places[walker->next].type, PK_JSON_INTEGER) &&
           walker->format->places[walker->next].type != PK_JSON_ID;
}

/* Text that is no number stays a string. */
static bool take_number(struct walker *walker, struct pk_text text) {
    struct pk_json_value value = {.text = text};
    struct pk_text rest = text;
    uint64_t plain;
    if (pk_text_take_decimal(&rest, &plain) && !rest.length && plain <= INT64_MAX) {
        value.integer = (int64_t)plain;
        value.number = pk_weight_of(value.integer);
        return take(walker, PK_JSON_INTEGER, &value);
    }
    rest = text;
    if (!pk_weight_take(&rest, &value.number) || rest.length)
        return take(walker, PK_JSON_STRING, &value);
    if (pk_weight_abs(value.number) > PK_WEIGHT_MAX)
        return walker->format->places[walker->next].type == PK_JSON_ANY
                   ? take(walker, PK_JSON_ANY, &(struct pk_json_value){.is_null = true})
                   : pk_fail(walker->err, PK_E_LIMIT, "%.*s would overflow 64 bits", PK_QUOTE(text));
    value.integer = pk_weight_round(value.number);
    return take(walker, pk_weight_of(value.integer) == value.number ? PK_JSON_INTEGER : PK_JSON_NUMBER, &value);
}

static int on_number(void *context, const char *digits, size_t length) {
    struct pk_text text = {digits, length};
    return wants_number(context) ? take_number(context, text)
                                 : take(context, PK_JSON_NUMBER, &(struct pk_json_value){.text = text});
}

static int on_string(void *context, const unsigned char *bytes, size_t length) {
    struct pk_text text = {(const char *)bytes, length};
    return wants_number(context) ? take_number(context, text)
                                 : take(context, PK_JSON_STRING, &(struct pk_json_value){.text = text});
}

static int on_key(void *context, const unsigned char *text, size_t length) {
    struct walker *walker = context;
    const struct links *object = &walker->links[walker->open.items[walker->open.count - 1]];
    for (unsigned i = object->first_member; i; i = walker->links[i].next_member) {
        const struct pk_json_place *place = &walker->format->places[i];
        if (walker->links[i].key_length == length && *place->key == (char)*text && !memcmp(place->key, text, length)) {
            walker->next = place->same_as ? place->same_as : i;
            return true;
        }
    }
    walker->next = object->any_member;
    return walker->next == NOWHERE || walker->sniffing ||
           walker->format->key(walker->context, walker->next, (struct pk_text){(const char *)text, length},
                               walker->err);
}

static bool begin(struct walker *walker, enum pk_json_type type) {
    unsigned place;
    if (walker->open.count == MAX_NESTING)
        return pk_fail(walker->err, PK_E_LIMIT, "JSON nested more than %d deep, which is the limit", MAX_NESTING);
    if (!walker->tokens && type == PK_JSON_ARRAY && walker->format->bare_array) {
        walker->is_bare = true;
        walker->next = walker->format->bare_array;
    }
    if (!arrive(walker, type, &place) || !pk_vec_push(&walker->open, (uint8_t)place, walker->err))
        return false;
    walker->next = walker->links[place].elements;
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
    unsigned place = walker->open.items[--walker->open.count];
    /* In an object, a key comes first. */
    walker->next = walker->open.count ? walker->links[walker->open.items[walker->open.count - 1]].elements : NOWHERE;
    return deliver(walker, place, &(struct pk_json_value){0});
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
            return (tokens && walker->open.count <= walker->is_bare) ||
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
    link_places(walker);
    bool ok = parse(walker, input);
    pk_vec_free(&walker->open);
    pk_arena_fini(&walker->memory);
    return ok;
}

bool pk_json_sniff(const struct pk_json_format *format, struct pk_text head, bool *recognized, struct pk_error *err) {
    struct pk_text rest = head, first = pk_lines_take(&rest);
    struct pk_error met = {0};
    struct walker walker = {.format = format, .err = &met, .sniffing = true};
    struct pk_input *input = NULL;
    if ((pk_text_starts(first, "{") || pk_text_starts(first, "[")) && pk_input_open_memory(head, &input, &met))
        walk(&walker, input);
    pk_input_close(input);
    *recognized = walker.recognized;
    return met.code != PK_E_MEMORY || pk_fail_memory(err);
}

bool pk_json_walk(const struct pk_json_format *format, struct pk_input *input, void *context, struct pk_error *err) {
    struct walker walker = {.format = format, .context = context, .err = err};
    return walk(&walker, input);
}

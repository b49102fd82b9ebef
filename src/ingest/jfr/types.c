#include "ingest/jfr/types.h"

#include <inttypes.h>

enum { MOST_NESTING = 32, MOST_DECLARED = 1 << 20 };

struct known {
    const char *name;
    int value;
};

static const struct known kinds[] = {
    {"boolean", PK_JFR_BYTE},
    {"byte", PK_JFR_BYTE},
    {"char", PK_JFR_INTEGER},
    {"short", PK_JFR_INTEGER},
    {"int", PK_JFR_INTEGER},
    {"long", PK_JFR_INTEGER},
    {"float", PK_JFR_FLOAT},
    {"double", PK_JFR_DOUBLE},
    {"java.lang.String", PK_JFR_STRING},
    {"java.lang.Class", PK_JFR_CLASS},
    {"java.lang.Thread", PK_JFR_THREAD},
    {"jdk.types.Symbol", PK_JFR_SYMBOL},
    {"jdk.types.Method", PK_JFR_METHOD},
    {"jdk.types.FrameType", PK_JFR_FRAME_TYPE},
    {"jdk.types.StackTrace", PK_JFR_TRACE},
    {"jdk.types.StackFrame", PK_JFR_FRAME},
    {"jdk.types.ThreadState", PK_JFR_STATE},
    {"jdk.ActiveSetting", PK_JFR_SETTING},
    {"jdk.JVMInformation", PK_JFR_COMMAND},
    {"jdk.DataLoss", PK_JFR_DATA_LOSS},
    {"jdk.CPUTimeSamplesLost", PK_JFR_SAMPLES_LOST},
    {"jdk.ExecutionSample", PK_JFR_EXECUTION},
    {"jdk.NativeMethodSample", PK_JFR_NATIVE_METHOD},
    {"jdk.CPUTimeSample", PK_JFR_CPU_TIME},
    {"profiler.WallClockSample", PK_JFR_WALL_CLOCK},
    {"jdk.ObjectAllocationSample", PK_JFR_ALLOCATION},
    {"jdk.ObjectAllocationInNewTLAB", PK_JFR_NEW_TLAB},
    {"jdk.ObjectAllocationOutsideTLAB", PK_JFR_OUTSIDE_TLAB},
    {"profiler.LiveObject", PK_JFR_LIVE_OBJECT},
    {"profiler.Malloc", PK_JFR_MALLOC},
    {"jdk.JavaMonitorEnter", PK_JFR_MONITOR},
    {"jdk.ThreadPark", PK_JFR_PARK},
    {NULL, PK_JFR_OTHER},
};

/* clang-format off */
static const struct known roles[] = {
    {"startTime", PK_JFR_START}, {"duration", PK_JFR_SPAN}, {"samplingPeriod", PK_JFR_PERIOD},
    {"stackTrace", PK_JFR_STACK}, {"sampledThread", PK_JFR_WHO}, {"eventThread", PK_JFR_WHO},
    {"objectClass", PK_JFR_WHAT}, {"monitorClass", PK_JFR_WHAT}, {"parkedClass", PK_JFR_WHAT},
    {"state", PK_JFR_TYPE}, {"type", PK_JFR_TYPE},
    {"weight", PK_JFR_AMOUNT}, {"tlabSize", PK_JFR_AMOUNT}, {"samples", PK_JFR_AMOUNT}, {"amount", PK_JFR_AMOUNT},
    {"lostSamples", PK_JFR_AMOUNT}, {"lineNumber", PK_JFR_AMOUNT},
    {"allocationSize", PK_JFR_SIZE}, {"size", PK_JFR_SIZE},
    {"id", PK_JFR_ID}, {"osThreadId", PK_JFR_ID}, {"method", PK_JFR_ID},
    {"name", PK_JFR_NAME}, {"string", PK_JFR_NAME}, {"description", PK_JFR_NAME}, {"javaName", PK_JFR_NAME},
    {"value", PK_JFR_TEXT}, {"osName", PK_JFR_TEXT}, {"javaArguments", PK_JFR_TEXT},
    {"truncated", PK_JFR_FLAG}, {"frames", PK_JFR_ITEMS},
    {NULL, PK_JFR_UNUSED},
};
/* clang-format on */

static const struct known time_units[] = {
    {"NANOSECONDS", 1}, {"MICROSECONDS", 1000}, {"MILLISECONDS", 1000000}, {"SECONDS", 1000000000}, {NULL, 0},
};

static int look_up(const struct known *table, struct pk_text name) {
    while (table->name && !pk_text_is(name, table->name))
        table++;
    return table->value;
}

int pk_jfr_string(struct pk_cursor *cur, struct pk_text *bytes) {
    int encoding = pk_cursor_u8(cur);
    uint64_t length = encoding >= PK_JFR_POOLED ? pk_jfr_integer(cur) : 0;
    *bytes = pk_cursor_bytes(cur, encoding == PK_JFR_UTF8 || encoding == PK_JFR_LATIN1 ? length : 0);
    for (; encoding == PK_JFR_UTF16 && length && pk_cursor_ok(cur); length--)
        pk_jfr_integer(cur);
    if (encoding > PK_JFR_LATIN1)
        pk_cursor_fail(cur);
    return encoding;
}

typedef PK_VEC(struct pk_text) text_list;

/* The names that matter are ASCII, and so have the same bytes in each encoding. */
static bool read_strings(struct pk_cursor *cur, text_list *strings, struct pk_error *err) {
    uint64_t count = pk_jfr_integer(cur);
    if (count > MOST_DECLARED)
        return pk_fail(err, PK_E_LIMIT, "the metadata has more than %d strings, which is the limit", MOST_DECLARED);
    for (struct pk_text text; count && pk_cursor_ok(cur); count--) {
        struct pk_cursor units = *cur;
        if (pk_jfr_string(cur, &text) == PK_JFR_UTF16) {
            pk_cursor_u8(&units);
            pk_jfr_integer(&units);
            text = pk_cursor_bytes(&units, pk_cursor_ok(cur) ? (uint64_t)(cur->at - units.at) : 0);
        }
        if (!pk_vec_push(strings, text, err))
            return false;
    }
    return true;
}

static struct pk_text read_name(struct pk_cursor *cur, const text_list *strings) {
    uint64_t index = pk_jfr_integer(cur);
    if (index < strings->count)
        return strings->items[index];
    pk_cursor_fail(cur);
    return pk_text_of("");
}

struct element {
    struct pk_text tag, name, value;
    uint64_t id, children; /* the id is a class's own, or that of a field's class */
    bool is_array, is_key;
};

static struct element read_element(struct pk_cursor *cur, const text_list *strings) {
    struct element element = {.tag = read_name(cur, strings), .name = {"", 0}};
    for (uint64_t count = pk_jfr_integer(cur); count && pk_cursor_ok(cur); count--) {
        struct pk_text key = read_name(cur, strings), value = read_name(cur, strings);
        element.name = pk_text_is(key, "name") ? value : element.name;
        element.value = pk_text_is(key, "value") ? value : element.value;
        element.is_array |= pk_text_is(key, "dimension") && pk_text_is(value, "1");
        element.is_key |= pk_text_is(key, "constantPool") && pk_text_is(value, "true");
        if (pk_text_is(key, pk_text_is(element.tag, "class") ? "id" : "class"))
            pk_text_take_decimal(&value, &element.id);
    }
    element.children = pk_jfr_integer(cur);
    return element;
}

static bool declare(struct pk_jfr_types *types, const struct element *element, struct pk_text parent,
                    struct pk_error *err) {
    uint32_t count = (uint32_t)types->types.count;
    struct pk_jfr_type *newest = &types->types.items[count - 1];
    if (count + types->fields.count > MOST_DECLARED)
        return pk_fail(err, PK_E_LIMIT, "more than %d types and fields, which is the limit", MOST_DECLARED);
    if (pk_text_is(element->tag, "class")) {
        struct pk_jfr_type type = {element->id, (enum pk_jfr_kind)look_up(kinds, element->name),
                                   .first_field = (uint32_t)types->fields.count};
        types->by_kind[type.kind] = count;
        types->is_async_profiler |= pk_text_starts(element->name, "profiler.");
        return pk_vec_push(&types->types, type, err) && pk_map_set(&types->by_id, type.id, count, err);
    }
    if (pk_text_is(element->tag, "field") && pk_text_is(parent, "class")) {
        struct pk_jfr_field field = {element->id, .role = (enum pk_jfr_role)look_up(roles, element->name),
                                     .is_array = element->is_array, .is_key = element->is_key};
        newest->field_count++;
        return pk_vec_push(&types->fields, field, err);
    }
    if (pk_text_is(element->tag, "annotation") && pk_text_is(parent, "field") && newest->field_count) {
        enum pk_jfr_role role = types->fields.items[types->fields.count - 1].role;
        uint32_t unit_ns = (uint32_t)look_up(time_units, element->value);
        if (unit_ns && (role == PK_JFR_SPAN || role == PK_JFR_PERIOD))
            *(role == PK_JFR_SPAN ? &newest->span_ns : &newest->period_ns) = unit_ns;
    }
    return true;
}

static bool read_elements(struct pk_jfr_types *types, struct pk_cursor *cur, const text_list *strings,
                          struct pk_error *err) {
    struct element path[MOST_NESTING] = {{.children = 1}};
    for (size_t depth = 1; depth && pk_cursor_ok(cur);) {
        if (!path[depth - 1].children--) {
            depth--;
            continue;
        }
        if (depth == MOST_NESTING)
            return pk_fail(err, PK_E_LIMIT, "the metadata is nested more than %d deep, which is the limit",
                           MOST_NESTING);
        path[depth] = read_element(cur, strings);
        if (!declare(types, &path[depth], path[depth - 1].tag, err))
            return false;
        depth++;
    }
    return pk_cursor_ok(cur) || pk_fail(err, PK_E_FORMAT, "the metadata is damaged");
}

static bool link_fields(struct pk_jfr_types *types, struct pk_error *err) {
    for (size_t i = 0; i < types->fields.count; i++) {
        struct pk_jfr_field *field = &types->fields.items[i];
        if (!(field->type = pk_map_get(&types->by_id, field->type_id)))
            return pk_fail(err, PK_E_FORMAT, "a field has the type %" PRIu64 ", which is not declared", field->type_id);
        field->is_varint =
            !field->is_array && (field->is_key || types->types.items[field->type].kind == PK_JFR_INTEGER);
    }
    return true;
}

bool pk_jfr_types_read(struct pk_jfr_types *types, struct pk_cursor *cur, struct pk_error *err) {
    text_list strings = {0};
    pk_jfr_types_fini(types);
    for (int skipped = 0; skipped < 3; skipped++) /* start, duration, id */
        pk_jfr_integer(cur);
    bool ok = pk_vec_extend(&types->types, 1, err) && read_strings(cur, &strings, err) &&
              read_elements(types, cur, &strings, err) && link_fields(types, err);
    pk_vec_free(&strings);
    return ok;
}

void pk_jfr_types_fini(struct pk_jfr_types *types) {
    pk_vec_free(&types->types);
    pk_vec_free(&types->fields);
    pk_map_fini(&types->by_id);
    *types = (struct pk_jfr_types){0};
}

/* False if the type is a record. Every value takes at least a byte, which bounds the work. */
static bool skip_simple(const struct pk_jfr_type *type, struct pk_cursor *cur) {
    struct pk_text unused;
    if (type->kind == PK_JFR_STRING)
        pk_jfr_string(cur, &unused);
    else if (type->kind == PK_JFR_INTEGER)
        pk_jfr_integer(cur);
    else if (type->kind == PK_JFR_BYTE || type->kind == PK_JFR_FLOAT || type->kind == PK_JFR_DOUBLE)
        pk_cursor_bytes(cur, type->kind == PK_JFR_BYTE ? 1 : type->kind == PK_JFR_FLOAT ? 4 : 8);
    else if (!type->field_count)
        pk_cursor_fail(cur);
    else
        return false;
    return true;
}

static void skip_field(const struct pk_jfr_types *types, const struct pk_jfr_field *outermost, struct pk_cursor *cur) {
    struct level {
        const struct pk_jfr_field *next, *end;
        uint64_t left; /* values of the field before `next` */
    } path[MOST_NESTING];
    struct level *level = path;
    *level = (struct level){outermost, outermost + 1, 0};
    while (pk_cursor_ok(cur)) {
        if (level->left) {
            const struct pk_jfr_field *field = level->next - 1;
            const struct pk_jfr_type *type = &types->types.items[field->type];
            level->left--;
            if (field->is_key) {
                pk_jfr_integer(cur);
            } else if (!skip_simple(type, cur)) {
                if (++level == path + MOST_NESTING)
                    break;
                const struct pk_jfr_field *first = &types->fields.items[type->first_field];
                *level = (struct level){first, first + type->field_count, 0};
            }
        } else if (level->next < level->end) {
            const struct pk_jfr_field *field = level->next++;
            if (field->is_varint)
                pk_jfr_integer(cur);
            else
                level->left = field->is_array ? pk_jfr_integer(cur) : 1;
        } else if (level == path) {
            return;
        } else {
            level--;
        }
    }
    pk_cursor_fail(cur);
}

void pk_jfr_skip(const struct pk_jfr_types *types, uint32_t type, struct pk_cursor *cur) {
    skip_field(types, &(struct pk_jfr_field){.type = type}, cur);
}

void pk_jfr_read(const struct pk_jfr_types *types, uint32_t type, struct pk_cursor *cur, struct pk_jfr_record *out) {
    const struct pk_jfr_type *whole = &types->types.items[type];
    *out = (struct pk_jfr_record){0};
    if (!whole->field_count)
        pk_cursor_fail(cur);
    for (uint32_t i = 0; i < whole->field_count && pk_cursor_ok(cur); i++) {
        const struct pk_jfr_field *field = &types->fields.items[whole->first_field + i];
        if (field->is_varint) {
            out->values[field->role] = pk_jfr_integer(cur);
        } else if (!field->is_array && types->types.items[field->type].kind == PK_JFR_BYTE) {
            out->values[field->role] = pk_cursor_u8(cur);
        } else {
            out->values[field->role] = pk_cursor_used(cur);
            skip_field(types, field, cur);
        }
    }
}

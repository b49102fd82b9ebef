#include "ingest/v8/frame.h"

#include "ingest/kit/names.h"

#include <ctype.h>

/* No one writes a line this long by hand. */
enum { MINIFIED_COLUMN = 200 };

/* A file: URL becomes a path, so that the source can be found. */
static bool intern_url(struct pk_run *run, struct pk_text url, pk_string_id *id, struct pk_error *err) {
    if (!pk_text_take(&url, "file://"))
        return pk_run_string(run, url, id, err);
    struct pk_out path = {0};
    for (size_t i = 0; i < url.length; i++) {
        uint64_t byte = (unsigned char)url.at[i];
        if (byte == '%' && url.length - i > 2 && isxdigit((unsigned char)url.at[i + 1]) &&
            isxdigit((unsigned char)url.at[i + 2]) && pk_text_take_hex(&(struct pk_text){url.at + i + 1, 2}, &byte))
            i += 2;
        pk_out_char(&path, (char)byte);
    }
    return pk_name_intern(run, &path, id, err);
}

static bool add_function(struct pk_v8_functions *functions, struct pk_v8_function function, uint32_t *id,
                         struct pk_error *err) {
    struct pk_digest key = pk_digest_bytes(&function, sizeof function);
    if ((*id = pk_map_get_digest(&functions->ids, key)))
        return true;
    if (functions->list.count > PK_MAX_FRAMES)
        return pk_fail(err, PK_E_LIMIT, "more than %u functions, which is the limit", PK_MAX_FRAMES);
    return pk_vec_extend(&functions->list, 1, err) &&
           pk_map_set_digest(&functions->ids, key, *id = (uint32_t)functions->list.count, err) &&
           pk_vec_push(&functions->list, function, err);
}

bool pk_v8_function_take(struct pk_v8_functions *functions, unsigned place, const struct pk_json_value *value,
                         struct pk_v8_function *draft, uint32_t *id, struct pk_error *err) {
    struct pk_v8_function whole = *draft;
    switch (place) {
    case PK_V8_FUNCTION:
        return pk_run_string(functions->run, value->text, &draft->name, err);
    case PK_V8_URL:
        return intern_url(functions->run, value->text, &draft->file, err);
    case PK_V8_LINE: /* these count from 0, and are -1 if unknown */
    case PK_V8_COLUMN:
        *(place == PK_V8_LINE ? &draft->line : &draft->column) =
            value->integer >= 0 && value->integer < UINT32_MAX ? (uint32_t)value->integer + 1 : 0;
        return true;
    case PK_V8_CALL_FRAME:
        *draft = (struct pk_v8_function){0};
        return add_function(functions, whole, id, err);
    default:
        return true;
    }
}

/* Under one name, all of a program's callbacks would be a single row. */
static bool name_anonymous(struct pk_run *run, struct pk_frame *frame, uint32_t column, struct pk_error *err) {
    struct pk_out name = {0};
    pk_out_string(&name, "(anonymous");
    if (frame->file)
        pk_out_printf(&name, " %s", pk_base_name(pk_run_text(run, frame->file)));
    if (frame->file && frame->line)
        pk_out_printf(&name, column ? ":%u:%u" : ":%u", frame->line, column);
    pk_out_char(&name, ')');
    return pk_name_intern(run, &name, &frame->function, err);
}

static bool add_frame(struct pk_run *run, struct pk_v8_function function, bool shares_line, pk_frame_id *id,
                      struct pk_error *err) {
    const char *name = pk_run_text(run, function.name);
    struct pk_frame frame = {function.name, function.file, .line = function.line};
    if (!function.file && strcmp(name, "(root)") == 0)
        return true;
    frame.kind = !function.file && *name == '(' ? PK_FRAME_SYNTHETIC : PK_FRAME_JIT;
    frame.language = PK_LANGUAGE_JAVASCRIPT;
    uint32_t column = shares_line || function.column > MINIFIED_COLUMN ? function.column : 0;
    /* A script's top level, which is at its first column, keeps one name whatever else was sampled. */
    return (function.name || name_anonymous(run, &frame, column > 1 ? column : 0, err)) &&
           pk_run_frame(run, frame, id, err);
}

bool pk_v8_functions_finish(struct pk_v8_functions *functions, struct pk_error *err) {
    const struct pk_v8_function *list = functions->list.items;
    struct pk_map anonymous = {0}; /* their number, by file and line */
    bool ok = pk_array_new(functions->frames, functions->list.count + 1, err);
    for (size_t i = 1; ok && i < functions->list.count; i++) {
        uint64_t key = pk_pair(list[i].file, list[i].line);
        ok = list[i].name || pk_map_set(&anonymous, key, pk_map_get(&anonymous, key) + 1, err);
    }
    for (size_t i = 1; ok && i < functions->list.count; i++)
        ok = add_frame(functions->run, list[i], pk_map_get(&anonymous, pk_pair(list[i].file, list[i].line)) > 1,
                       &functions->frames[i], err);
    pk_map_fini(&anonymous);
    return ok;
}

void pk_v8_functions_fini(struct pk_v8_functions *functions) {
    pk_vec_free(&functions->list);
    pk_map_fini(&functions->ids);
    free(functions->frames);
}

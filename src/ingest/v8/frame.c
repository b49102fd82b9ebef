#include "ingest/v8/frame.h"

#include "ingest/kit/names.h"

#include <ctype.h>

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

/* Under one name, all of a program's callbacks would be a single row. */
static bool name_anonymous(struct pk_run *run, struct pk_frame *frame, struct pk_error *err) {
    struct pk_out name = {0};
    pk_out_string(&name, "(anonymous");
    if (frame->file)
        pk_out_printf(&name, " %s", pk_base_name(pk_run_text(run, frame->file)));
    if (frame->file && frame->line)
        pk_out_printf(&name, ":%u", frame->line);
    pk_out_char(&name, ')');
    return pk_name_intern(run, &name, &frame->function, err);
}

bool pk_v8_frame_take(struct pk_run *run, unsigned place, const struct pk_json_value *value, struct pk_frame *frame,
                      pk_frame_id *id, struct pk_error *err) {
    switch (place) {
    case PK_V8_FUNCTION:
        return pk_run_string(run, value->text, &frame->function, err);
    case PK_V8_URL:
        return intern_url(run, value->text, &frame->file, err);
    case PK_V8_LINE: /* counts from 0, and is -1 if unknown */
        frame->line = value->integer >= 0 && value->integer < UINT32_MAX ? (uint32_t)value->integer + 1 : 0;
        return true;
    case PK_V8_CALL_FRAME: {
        struct pk_frame whole = *frame;
        *frame = (struct pk_frame){0};
        *id = 0;
        if (!whole.file && strcmp(pk_run_text(run, whole.function), "(root)") == 0)
            return true;
        return (whole.function || name_anonymous(run, &whole, err)) && pk_run_frame(run, whole, id, err);
    }
    default:
        return true;
    }
}

#include "render/draw/captions.h"

#include "base/escape.h"
#include "base/utf8.h"
#include "model/measures.h"
#include "render/format.h"

#include <stdarg.h>
#include <stdio.h>

enum { MAX_LINES = 6, MORE_COLUMNS = 12, KEY_GAP_PX = 14 };

static const struct role {
    double size_px, line_px, column_px;
    pk_colour ink;
} roles[] = {
    [PK_CAPTION_TITLE] = {15, 22, 9.8, PK_COLOUR_INK},
    [PK_CAPTION_BODY] = {12, 17, 6.8, PK_COLOUR_FAINT_INK},
    [PK_CAPTION_NOTE] = {10.5, 18, 5.7, PK_COLOUR_NOTE_INK},
};

static void place(struct pk_captions *captions, enum pk_caption_role role, struct pk_caption caption) {
    struct pk_error err;
    caption.y = captions->bottom - 4;
    caption.size_px = roles[role].size_px;
    caption.bold = role == PK_CAPTION_TITLE;
    caption.ink = roles[role].ink;
    if (!caption.text || !pk_vec_push(&captions->items, caption, &err))
        captions->failed = true;
}

static void start_line(struct pk_captions *captions, enum pk_caption_role role) {
    captions->bottom += roles[role].line_px + (captions->bottom > 0 ? 0 : 6);
    captions->legend_x = 0;
}

/* Removes a line of at most `columns` from `rest`, broken at a space if it has one. */
static struct pk_text take_line(struct pk_text *rest, size_t columns) {
    const char *start = rest->at;
    struct pk_text from_space = {0};
    for (size_t used = 0; rest->length;) {
        struct pk_text next = *rest;
        uint32_t character = pk_utf8_take(&next);
        if (character == ' ' && used)
            from_space = *rest;
        size_t width = pk_utf8_char_width(character);
        if (used && used + width > columns) {
            if (from_space.length)
                *rest = from_space;
            break;
        }
        used += width;
        *rest = next;
    }
    struct pk_text line = pk_text_between(start, rest->at);
    *rest = pk_text_trim(*rest);
    return line;
}

static size_t columns_of(const struct pk_captions *captions, enum pk_caption_role role) {
    return (size_t)((captions->width - 2 * PK_MARGIN_PX) / roles[role].column_px);
}

void pk_captions_add(struct pk_captions *captions, enum pk_caption_role role, const char *format, ...) {
    char paragraph[4096];
    va_list args;
    va_start(args, format);
    vsnprintf(paragraph, sizeof paragraph, format, args);
    va_end(args);
    if (role == PK_CAPTION_NOTE) {
        pk_out_bytes(&captions->notes, paragraph, strlen(paragraph) + 1);
        captions->note_count++;
        return;
    }
    size_t columns = columns_of(captions, role);
    struct pk_text rest = pk_text_of(paragraph);
    for (size_t lines = 1; rest.length && lines <= MAX_LINES; lines++) {
        struct pk_text line = take_line(&rest, columns);
        const char *text = pk_arena_printf(&captions->arena, "%.*s%s", (int)line.length, line.at,
                                           lines == MAX_LINES && rest.length ? "…" : "");
        start_line(captions, role);
        place(captions, role, (struct pk_caption){.text = text, .x = PK_MARGIN_PX});
    }
}

const char *pk_measure_heading(const char *measure) {
    const char *heading = pk_measure_type(measure)->heading;
    return heading ? heading : measure;
}

void pk_captions_add_selection(struct pk_captions *captions, const char *prefix, const struct pk_selection *selection) {
    struct pk_out line = {0};
    pk_describe_selection(&line, selection);
    pk_captions_add(captions, PK_CAPTION_BODY, "%s%s", prefix, pk_out_text(&line).at);
    captions->failed |= line.failure != 0;
    pk_out_fini(&line);
}

void pk_captions_add_notes(struct pk_captions *captions, const struct pk_notes *notes) {
    for (enum pk_severity severity = PK_NOTE_SERIOUS; severity >= PK_NOTE_HINT; severity--)
        for (size_t i = 0; i < pk_notes_count(notes); i++)
            if (notes->tags.items[i].severity == severity && !notes->tags.items[i].is_aside)
                pk_captions_add(captions, PK_CAPTION_NOTE, "Note: %s", pk_notes_get(notes, i));
}

void pk_captions_end(struct pk_captions *captions) {
    struct pk_text rest = pk_out_text(&captions->notes), note;
    if (!rest.length)
        return;
    size_t columns = columns_of(captions, PK_CAPTION_NOTE), left = captions->note_count;
    size_t room = columns > MORE_COLUMNS ? columns - MORE_COLUMNS : 1;
    struct pk_out line = {0};
    for (; pk_text_split(&rest, '\0', &note); left--) {
        if (line.bytes.count &&
            pk_utf8_width(pk_out_text(&line)) + 2 + pk_utf8_width(note) > (left > 1 ? room : columns))
            break;
        struct pk_text shown = take_line(&note, left > 1 ? room : columns);
        pk_out_printf(&line, "%s%.*s%s", line.bytes.count ? "  " : "", (int)shown.length, shown.at,
                      note.length ? "…" : "");
    }
    if (left)
        pk_out_printf(&line, "  (+%zu more)", left);
    start_line(captions, PK_CAPTION_NOTE);
    place(
        captions, PK_CAPTION_NOTE,
        (struct pk_caption){.text = pk_arena_printf(&captions->arena, "%s", pk_out_text(&line).at), .x = PK_MARGIN_PX});
    pk_out_absorb(&captions->notes, &line);
}

void pk_captions_write_notes(struct pk_captions *captions, struct pk_out *out) {
    for (struct pk_text rest = pk_out_text(&captions->notes), note; pk_text_split(&rest, '\0', &note);) {
        pk_escape_xml(out, note.at);
        pk_out_char(out, '\n');
    }
}

static void add_key(struct pk_captions *captions, enum pk_swatch swatch, pk_colour colour, const char *text,
                    size_t columns) {
    double lead = swatch == PK_SWATCH_NONE ? 0 : PK_SWATCH_PX + PK_SWATCH_GAP_PX;
    double width = lead + (double)columns * roles[PK_CAPTION_BODY].column_px;
    if (captions->legend_x <= 0 || captions->legend_x + width > captions->width - PK_MARGIN_PX) {
        start_line(captions, PK_CAPTION_BODY);
        captions->legend_x = PK_MARGIN_PX;
    }
    place(captions, PK_CAPTION_BODY,
          (struct pk_caption){.text = pk_arena_copy(&captions->arena, text, strlen(text)),
                              .x = captions->legend_x + lead,
                              .swatch = swatch,
                              .swatch_colour = colour});
    captions->legend_x += width + KEY_GAP_PX;
}

void pk_captions_add_key(struct pk_captions *captions, enum pk_swatch swatch, pk_colour colour, const char *text) {
    add_key(captions, swatch, colour, text, pk_utf8_width(pk_text_of(text)));
}

void pk_captions_add_keys(struct pk_captions *captions, const pk_colour *colours, const char *const *texts,
                          size_t count) {
    size_t widest = 0;
    for (size_t i = 0; i < count; i++) {
        size_t columns = pk_utf8_width(pk_text_of(texts[i]));
        widest = columns > widest ? columns : widest;
    }
    for (size_t i = 0; i < count; i++)
        add_key(captions, PK_SWATCH_FILL, colours[i], texts[i], widest);
}

bool pk_captions_check(const struct pk_captions *captions, struct pk_error *err) {
    return (!captions->failed && !captions->notes.failure) || pk_fail_memory(err);
}

void pk_captions_fini(struct pk_captions *captions) {
    pk_vec_free(&captions->items);
    pk_out_fini(&captions->notes);
    pk_arena_fini(&captions->arena);
}

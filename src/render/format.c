#include "render/format.h"

#include "base/escape.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

void pk_render_prose(struct pk_out *out, const struct pk_style *style, const char *text) {
    (style->format == PK_FORMAT_MARKDOWN ? pk_escape_markdown : pk_escape_plain)(out, text);
}

void pk_render_line(struct pk_out *out, const struct pk_style *style, const char *format, ...) {
    if (style->format != PK_FORMAT_TEXT && style->format != PK_FORMAT_MARKDOWN)
        return;
    va_list args;
    va_start(args, format);
    char *line;
    int length = vasprintf(&line, format, args);
    va_end(args);
    if (length < 0) {
        pk_out_fail_memory(out);
        return;
    }
    /* Markdown would take these, at the start of a line, for a heading or a list. */
    if (style->format == PK_FORMAT_MARKDOWN && length && strchr("#+-=", line[0]))
        pk_out_char(out, '\\');
    pk_render_prose(out, style, line);
    pk_out_string(out, style->format == PK_FORMAT_MARKDOWN ? "\n\n" : "\n");
    free(line);
}

void pk_render_notes(struct pk_out *out, const struct pk_style *style, const struct pk_notes *notes) {
    size_t chosen[PK_NOTES_SHOWN], count = style->all_notes ? pk_notes_count(notes) : pk_notes_count_relevant(notes);
    size_t shown = style->all_notes ? count : pk_notes_choose(notes, PK_NOTES_SHOWN, chosen);
    for (size_t i = 0; i < shown; i++)
        pk_render_line(out, style, "Note: %s", pk_notes_get(notes, style->all_notes ? i : chosen[i]));
    if (shown < count)
        pk_render_line(out, style, "(%zu more note%s: --notes=all)", count - shown, count - shown == 1 ? "" : "s");
}

struct pk_amount pk_format_margin(struct pk_noise noise, pk_weight weight) {
    struct pk_amount margin = {{0}};
    double percent = weight ? 100 * pk_noise_margin(noise) / pk_weight_real(pk_weight_abs(weight)) : 0;
    if (percent >= 999.5)
        snprintf(margin.text, sizeof margin.text, ">±999%%");
    else if (percent >= 0.05)
        snprintf(margin.text, sizeof margin.text, "±%.*f%%", percent < 9.95, percent);
    return margin;
}

void pk_describe_selection(struct pk_out *out, const struct pk_selection *selection) {
    const struct pk_run *run = selection->run;
    pk_out_printf(out, "%s of %s", selection->measure, pk_run_text(run, run->name));
    if (run->profiles.count > 1 && run->kind == PK_RUN_REPEATS)
        pk_out_printf(out, " (mean of %" PRIu32 " repeats)", selection->divisor);
    else if (run->profiles.count > 1)
        pk_out_printf(out, run->kind == PK_RUN_PARTS ? " (sum of %zu parts)" : " (a series of %zu)",
                      run->profiles.count);
    pk_out_printf(out, ": %s", pk_format_amount(selection->total, selection->unit).text);
    if (!pk_unit_is_scaled(selection->unit))
        pk_out_printf(out, " %s", selection->unit);
    struct pk_amount margin = pk_format_margin(selection->noise, selection->total);
    if (margin.text[0])
        pk_out_printf(out, " %s", margin.text);
    if (selection->accuracy == PK_EXACT)
        pk_out_string(out, ", exact");
    else if (selection->noise.observations && !selection->type->counts_samples && !selection->type->moment)
        pk_out_printf(out, " in %s sample%s",
                      pk_format_amount(pk_weight_of_unsigned(selection->noise.observations), PK_UNIT_COUNT).text,
                      selection->noise.observations == 1 ? "" : "s");
    if (selection->total != selection->unfiltered_total)
        pk_out_printf(out, " (%.1f%% of %s before filters)",
                      pk_weight_percent(selection->total, selection->unfiltered_total),
                      pk_format_amount(selection->unfiltered_total, selection->unit).text);
}

void pk_render_heading(struct pk_out *out, const struct pk_style *style, const struct pk_selection *selection) {
    struct pk_out line = {0};
    pk_describe_selection(&line, selection);
    pk_render_line(out, style, "%s", pk_out_text(&line).at);
    pk_out_absorb(out, &line);
}

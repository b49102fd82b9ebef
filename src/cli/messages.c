#include "cli/messages.h"

#include "base/escape.h"
#include "model/units.h"
#include "render/shorten.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum { FIRST_DRAW_MS = 250, REDRAW_MS = 100, BAR_COLUMNS = 24, NAME_COLUMNS = 28 };

/* There is one stderr, and every message has to clear the bar first. */
static struct {
    const char *path;
    size_t index, count;
    int64_t next_draw_ms;
    bool is_forbidden, is_drawn;
} bar;

static int64_t now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void draw_bar(void *context, uint64_t done, uint64_t total) {
    (void)context;
    if (now_ms() < bar.next_draw_ms)
        return;
    bar.next_draw_ms = now_ms() + REDRAW_MS;
    struct pk_out line = {0}, scratch = {0};
    pk_escape_plain(&line, pk_shorten(&scratch, pk_base_name(bar.path), NAME_COLUMNS));
    if (total) {
        double share = ((double)bar.index + (done < total ? (double)done / (double)total : 1)) / (double)bar.count;
        size_t filled = (size_t)(share * BAR_COLUMNS);
        pk_out_string(&line, " [");
        pk_out_repeat(&line, '#', filled);
        pk_out_repeat(&line, '.', BAR_COLUMNS - filled);
        pk_out_printf(&line, "] %3.0f%%", 100 * share);
    }
    fprintf(stderr, "\r%s  %s\033[K", pk_out_text(&line).at,
            pk_format_amount(pk_weight_of_unsigned(done), PK_UNIT_BYTES).text);
    bar.is_drawn = true;
    pk_out_fini(&line);
    pk_out_fini(&scratch);
}

struct pk_progress pk_bar_start(const char *path, size_t index, size_t count) {
    bar.path = path;
    bar.index = index;
    bar.count = count;
    if (!index)
        bar.next_draw_ms = now_ms() + FIRST_DRAW_MS;
    const char *terminal = getenv("TERM");
    bool can_draw = !bar.is_forbidden && isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
    return (struct pk_progress){.update = can_draw ? draw_bar : NULL};
}

void pk_bar_forbid(void) {
    bar.is_forbidden = true;
}

void pk_bar_clear(void) {
    if (bar.is_drawn)
        fputs("\r\033[K", stderr);
    bar.is_drawn = false;
}

void pk_cli_say(const char *format, ...) {
    char text[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    pk_bar_clear();
    struct pk_out line = {0};
    pk_escape_plain(&line, text);
    struct pk_text escaped = pk_out_text(&line);
    fprintf(stderr, "%s\n", line.failure ? "profkit: out of memory" : escaped.at);
    pk_out_fini(&line);
}

void pk_cli_say_notes(const struct pk_notes *notes) {
    size_t chosen[12], shown = pk_notes_choose(notes, PK_COUNT(chosen), chosen);
    for (size_t i = 0; i < shown; i++)
        pk_cli_say("Note: %s", pk_notes_get(notes, chosen[i]));
    if (shown < pk_notes_count_relevant(notes))
        pk_cli_say("(%zu more: `profkit info --notes=all`)", pk_notes_count_relevant(notes) - shown);
}

#include "tui/dialog.h"

#include "base/containers/arena.h"
#include "base/utf8.h"

#define CONTROL(letter) ((letter) - '@')

bool pk_scroll_move(struct pk_scroll *scroll, size_t count, struct pk_area area, struct pk_keystroke stroke) {
    ptrdiff_t step, page = area.height > 1 ? area.height - 1 : 1;
    switch (stroke.key) {
    case 'k':
    case PK_KEY_UP:
        step = -1;
        break;
    case 'j':
    case PK_KEY_DOWN:
        step = 1;
        break;
    case 'b':
    case CONTROL('B'):
    case PK_KEY_PAGE_UP:
        step = -page;
        break;
    case ' ':
    case CONTROL('F'):
    case PK_KEY_PAGE_DOWN:
        step = page;
        break;
    case 'g':
    case PK_KEY_HOME:
        step = -(ptrdiff_t)count;
        break;
    case 'G':
    case PK_KEY_END:
        step = (ptrdiff_t)count;
        break;
    case PK_KEY_PRESS:
        step = (ptrdiff_t)scroll->first + stroke.row - area.top - (ptrdiff_t)scroll->cursor;
        if (stroke.row < area.top || stroke.row >= area.top + area.height || scroll->cursor + (size_t)step >= count)
            return false;
        break;
    default:
        return false;
    }
    scroll->cursor = step < -(ptrdiff_t)scroll->cursor ? 0 : scroll->cursor + (size_t)step;
    pk_scroll_settle(scroll, count, area);
    return true;
}

void pk_scroll_settle(struct pk_scroll *scroll, size_t count, struct pk_area area) {
    size_t height = area.height > 0 ? (size_t)area.height : 1;
    if (scroll->cursor >= count)
        scroll->cursor = count ? count - 1 : 0;
    if (scroll->centres && scroll->cursor >= height)
        scroll->first = scroll->cursor - height / 2;
    scroll->centres = false;
    if (scroll->first + height > count)
        scroll->first = count > height ? count - height : 0;
    if (scroll->cursor < scroll->first)
        scroll->first = scroll->cursor;
    if (scroll->cursor >= scroll->first + height)
        scroll->first = scroll->cursor - height + 1;
}

/* Returns the first key that does not move the cursor. A click on a line is Enter. */
static uint32_t run_list(const char *title, const char *hint, const pk_string_list *lines, struct pk_scroll *scroll) {
    for (;;) {
        struct pk_area area = {1, pk_screen_rows() - 2};
        pk_scroll_settle(scroll, lines->count, area);
        pk_screen_clear();
        pk_screen_put(0, 0, pk_screen_columns(), PK_LOOK_BAR, title);
        for (size_t i = scroll->first; i < lines->count && (int)(i - scroll->first) < area.height; i++)
            pk_screen_put(area.top + (int)(i - scroll->first), 1, pk_screen_columns() - 1,
                          i == scroll->cursor ? PK_LOOK_CURSOR : PK_LOOK_PLAIN, lines->items[i]);
        pk_screen_put(area.top + area.height, 0, pk_screen_columns(), PK_LOOK_FAINT, hint);
        struct pk_keystroke stroke = pk_screen_wait(-1);
        bool moved = pk_scroll_move(scroll, lines->count, area, stroke);
        if (moved && stroke.key == PK_KEY_PRESS)
            return PK_KEY_ENTER;
        if (!moved && stroke.key != PK_KEY_NONE && stroke.key != PK_KEY_RELEASE)
            return stroke.key;
    }
}

bool pk_dialog_choose(const char *title, const pk_string_list *choices, size_t *choice) {
    struct pk_scroll scroll = {.cursor = *choice};
    bool chosen = run_list(title, "Enter choose  q back", choices, &scroll) == PK_KEY_ENTER;
    *choice = scroll.cursor;
    return chosen;
}

/* Removes a line that fits, broken at a blank if there is one. */
static struct pk_text take_line(struct pk_text *rest, size_t columns) {
    struct pk_text ahead = *rest;
    const char *end = NULL, *start = rest->at;
    for (size_t width = 0; ahead.length && *ahead.at != '\n';) {
        const char *at = ahead.at;
        width += pk_utf8_char_width(pk_utf8_take(&ahead));
        if (width > columns && at > start) {
            *rest = pk_text_after(*rest, (size_t)((end ? end : at) - start));
            return pk_text_between(start, rest->at);
        }
        end = *at == ' ' ? ahead.at : end;
    }
    *rest = pk_text_after(ahead, ahead.length ? 1 : 0);
    return pk_text_between(start, ahead.at);
}

bool pk_dialog_show(const char *title, const char *text, struct pk_error *err) {
    struct pk_arena arena = {0};
    pk_string_list lines = {0};
    bool ok = true;
    for (struct pk_text rest = pk_text_of(text); ok && rest.length;) {
        struct pk_text taken = take_line(&rest, (size_t)pk_screen_columns() - 1);
        const char *line = pk_arena_copy(&arena, taken.at, taken.length);
        ok = line ? pk_vec_push(&lines, line, err) : pk_fail_memory(err);
    }
    if (ok)
        run_list(title, "j k scroll  q back", &lines, &(struct pk_scroll){0});
    pk_vec_free(&lines);
    pk_arena_fini(&arena);
    return ok;
}

bool pk_dialog_ask(const char *prompt, struct pk_out *answer) {
    pk_out_clear(answer);
    for (int indent = (int)strlen(prompt);;) {
        struct pk_text shown = pk_out_text(answer);
        while (shown.length && (int)pk_utf8_width(shown) >= pk_screen_columns() - indent)
            pk_utf8_take(&shown);
        pk_screen_put(pk_screen_rows() - 1, 0, indent, PK_LOOK_HEADING, prompt);
        pk_screen_put(pk_screen_rows() - 1, indent, pk_screen_columns(), PK_LOOK_PLAIN, shown.at);
        pk_screen_put(pk_screen_rows() - 1, indent + (int)pk_utf8_width(shown), 1, PK_LOOK_CURSOR, "");
        uint32_t key = pk_screen_wait(-1).key;
        char bytes[4];
        if (key == PK_KEY_ENTER)
            return true;
        if (key == PK_KEY_ESCAPE || key == PK_KEY_HANGUP || (key == PK_KEY_BACKSPACE && !answer->bytes.count))
            return false;
        if (key == PK_KEY_BACKSPACE)
            while (answer->bytes.count && (answer->bytes.items[--answer->bytes.count] & 0xc0) == 0x80)
                continue;
        else if (key < PK_KEY_NONE && pk_utf8_is_printable(key))
            pk_out_bytes(answer, bytes, pk_utf8_encode(key, bytes));
    }
}

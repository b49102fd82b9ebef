/* Moving through a list, and the questions that are asked in front of a view. */
#ifndef PK_TUI_DIALOG_H
#define PK_TUI_DIALOG_H

#include "tui/screen.h"

/* A place in a list that is longer than its area. */
struct pk_scroll {
    size_t cursor, first;
    bool centres; /* the cursor, the next time that it is settled */
};

/* Moves the cursor as `less` would, or to the line clicked. False if the key means nothing of the kind. */
bool pk_scroll_move(struct pk_scroll *scroll, size_t count, struct pk_area area, struct pk_keystroke stroke);
/* Brings the cursor into the list, and into view. */
void pk_scroll_settle(struct pk_scroll *scroll, size_t count, struct pk_area area);

/* Takes the whole screen, for at least one choice. `*choice` is where the cursor starts, and what was chosen. False if
 * nothing was. */
bool pk_dialog_choose(const char *title, const pk_string_list *choices, size_t *choice);
/* Shows lines, wrapped to the screen, until a key that does not scroll. */
PK_MUST_USE bool pk_dialog_show(const char *title, const char *text, struct pk_error *err);
/* Reads a line on the last row, into the memory output `answer`. False if the user gave up. */
bool pk_dialog_ask(const char *prompt, struct pk_out *answer);

#endif

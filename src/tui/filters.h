/* The browser's keys that change the query. Each visits a new view, unless the user gives up. */
#ifndef PK_TUI_FILTERS_H
#define PK_TUI_FILTERS_H

#include "tui/browser.h"

PK_MUST_USE bool pk_tui_choose_measure(struct pk_browser *browser, struct pk_error *err);
PK_MUST_USE bool pk_tui_choose_group(struct pk_browser *browser, struct pk_error *err);
PK_MUST_USE bool pk_tui_choose_thread(struct pk_browser *browser, struct pk_error *err);
/* These act on the function under the cursor. */
PK_MUST_USE bool pk_tui_focus(struct pk_browser *browser, struct pk_error *err);
PK_MUST_USE bool pk_tui_ignore(struct pk_browser *browser, struct pk_error *err);
PK_MUST_USE bool pk_tui_hide(struct pk_browser *browser, struct pk_error *err);
/* Opens a row of the table: a label's shows its functions, and any other its callers. */
PK_MUST_USE bool pk_tui_open_row(struct pk_browser *browser, struct pk_error *err);
PK_MUST_USE bool pk_tui_clear_filters(struct pk_browser *browser, struct pk_error *err);
PK_MUST_USE bool pk_tui_take_peak(struct pk_browser *browser, struct pk_error *err);
/* `first` is the key that asked for it, or a press on the strip. */
PK_MUST_USE bool pk_tui_choose_window(struct pk_browser *browser, struct pk_keystroke first, struct pk_error *err);

#endif

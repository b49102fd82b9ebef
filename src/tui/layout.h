/* The browser's screen: tabs, headline, filters, strip, the pane, the chosen name, and hints. */
#ifndef PK_TUI_LAYOUT_H
#define PK_TUI_LAYOUT_H

#include "tui/browser.h"

enum { PK_TAB_ROW = 0, PK_STRIP_ROW = 3 };

PK_MUST_USE bool pk_layout_draw(struct pk_browser *browser, struct pk_error *err);
struct pk_area pk_layout_pane_area(const struct pk_browser *browser);
/* PK_PANES if there is no tab. */
enum pk_pane pk_layout_tab_at(int column);

#endif

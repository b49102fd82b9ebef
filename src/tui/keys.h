/* What each key and click does in the browser. */
#ifndef PK_TUI_KEYS_H
#define PK_TUI_KEYS_H

#include "tui/browser.h"

/* For a browser that has been drawn. A failure leaves it as it was, and is for the user to read. */
PK_MUST_USE bool pk_keys_handle(struct pk_browser *browser, struct pk_keystroke stroke, struct pk_error *err);

#endif

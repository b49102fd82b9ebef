/* The terminal, through ncurses. There is one, and it is put back as it was however the process ends. */
#ifndef PK_TUI_SCREEN_H
#define PK_TUI_SCREEN_H

#include "base/io/out.h"

#include <wchar.h>

/* Every look that matters is told apart without colour too. */
enum pk_look {
    PK_LOOK_PLAIN,
    PK_LOOK_FAINT,
    PK_LOOK_HEADING,
    PK_LOOK_BAR,
    PK_LOOK_CURSOR,
    PK_LOOK_WARNING,
    PK_LOOK_GREW,
    PK_LOOK_SHRANK,
    PK_LOOK_BOX, /* the first of PK_BOX_LOOKS */
};
enum { PK_BOX_LOOKS = 4 };

/* Beyond the characters. */
enum pk_key {
    PK_KEY_ENTER = '\n',
    PK_KEY_TAB = '\t',
    PK_KEY_ESCAPE = 27,
    PK_KEY_BACKSPACE = 127,
    PK_KEY_NONE = 0x110000, /* the wait is over, or the terminal has a new size */
    PK_KEY_HANGUP,
    PK_KEY_UP,
    PK_KEY_DOWN,
    PK_KEY_LEFT,
    PK_KEY_RIGHT,
    PK_KEY_PAGE_UP,
    PK_KEY_PAGE_DOWN,
    PK_KEY_HOME,
    PK_KEY_END,
    PK_KEY_PRESS,
    PK_KEY_RELEASE,
};

struct pk_keystroke {
    uint32_t key;
    int row, column; /* of the mouse */
};

/* A band of whole rows. */
struct pk_area {
    int top, height;
};

PK_MUST_USE bool pk_screen_open(bool colour, struct pk_error *err);
void pk_screen_close(void);
int pk_screen_rows(void);
int pk_screen_columns(void);
void pk_screen_clear(void);
/* Fills `width` columns with the text, escaped, and cut or padded to fit. */
void pk_screen_put(int row, int column, int width, enum pk_look look, const char *text);
/* The same, flush right. Returns the next column. */
int pk_screen_put_right(int row, int column, int width, enum pk_look look, const char *text);
/* As pk_screen_put, for the name of a function, which gives up its least telling parts first. */
void pk_screen_put_name(int row, int column, int width, enum pk_look look, const char *name);
/* And for one on a box, where few columns are best spent on the start of its own name. */
void pk_screen_put_label(int row, int column, int width, enum pk_look look, const char *name);
/* Shows what was put, and waits for a key: for ever if `timeout_ms` is negative. */
struct pk_keystroke pk_screen_wait(int timeout_ms);

#endif

#include "tui/screen.h"

#include "base/escape.h"
#include "base/utf8.h"
#include "render/draw/label.h"
#include "render/shorten.h"

#include <locale.h>
#include <signal.h>
#include <unistd.h>
#define NCURSES_WIDECHAR 1
#include <curses.h>

/* ncurses itself sees to SIGTSTP and SIGWINCH. */
static const int fatal_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGABRT, SIGSEGV, SIGBUS, SIGUSR1, SIGUSR2};

static const struct look {
    attr_t plain, coloured;
    short ink, paper; /* -1 is the terminal's own */
} looks[PK_LOOK_BOX + PK_BOX_LOOKS] = {
    [PK_LOOK_PLAIN] = {A_NORMAL, A_NORMAL, -1, -1},
    [PK_LOOK_FAINT] = {A_DIM, A_DIM, -1, -1},
    [PK_LOOK_HEADING] = {A_BOLD, A_BOLD, -1, -1},
    [PK_LOOK_BAR] = {A_UNDERLINE, A_NORMAL, COLOR_WHITE, COLOR_BLUE},
    [PK_LOOK_CURSOR] = {A_REVERSE | A_BOLD, A_REVERSE | A_BOLD, -1, -1},
    [PK_LOOK_WARNING] = {A_BOLD, A_BOLD, COLOR_YELLOW, -1},
    [PK_LOOK_GREW] = {A_BOLD, A_BOLD, COLOR_RED, -1},
    [PK_LOOK_SHRANK] = {A_BOLD, A_BOLD, COLOR_CYAN, -1},
    [PK_LOOK_BOX] = {A_UNDERLINE, A_NORMAL, COLOR_BLACK, COLOR_YELLOW},
    {A_UNDERLINE, A_NORMAL, COLOR_BLACK, COLOR_CYAN},
    {A_UNDERLINE, A_NORMAL, COLOR_BLACK, COLOR_GREEN},
    {A_UNDERLINE, A_NORMAL, COLOR_BLACK, COLOR_MAGENTA},
};

static const struct {
    wint_t code;
    enum pk_key key;
} function_keys[] = {
    {KEY_UP, PK_KEY_UP},         {KEY_DOWN, PK_KEY_DOWN},           {KEY_LEFT, PK_KEY_LEFT}, {KEY_RIGHT, PK_KEY_RIGHT},
    {KEY_PPAGE, PK_KEY_PAGE_UP}, {KEY_NPAGE, PK_KEY_PAGE_DOWN},     {KEY_HOME, PK_KEY_HOME}, {KEY_END, PK_KEY_END},
    {KEY_ENTER, PK_KEY_ENTER},   {KEY_BACKSPACE, PK_KEY_BACKSPACE},
};

static struct {
    SCREEN *curses;
    FILE *keyboard;
    bool colour;
    MEVENT mouse[8];
    size_t mouse_count;
    struct sigaction former[PK_COUNT(fatal_signals)];
    struct pk_out shortened, escaped;
} screen;

static void restore_signals(void) {
    for (size_t i = 0; i < PK_COUNT(fatal_signals); i++)
        sigaction(fatal_signals[i], &screen.former[i], NULL);
}

/* endwin is not safe in a handler, but the process is ending, and ncurses's own handler calls it too. */
static void leave_and_end(int signo) {
    endwin();
    restore_signals();
    raise(signo);
}

bool pk_screen_open(bool colour, struct pk_error *err) {
    /* All of profkit's output is UTF-8, whatever the locale. Standard input may be the profile. */
    setlocale(LC_CTYPE, "C.UTF-8");
    if (!(screen.keyboard = fopen("/dev/tty", "re")))
        return pk_fail_errno(err, "cannot open the terminal");
    for (size_t i = 0; i < PK_COUNT(fatal_signals); i++) {
        sigaction(fatal_signals[i], NULL, &screen.former[i]);
        if (screen.former[i].sa_handler != SIG_IGN)
            sigaction(fatal_signals[i], &(struct sigaction){.sa_handler = leave_and_end}, NULL);
    }
    if (!(screen.curses = newterm(NULL, stdout, screen.keyboard)) || !tigetstr("cup")) {
        pk_screen_close();
        const char *name = getenv("TERM");
        return pk_fail(err, PK_E_USAGE, "a terminal of the type '%s' cannot show a full screen. Try TERM=xterm.",
                       name ? name : "");
    }
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, true);
    set_escdelay(50);
    mouseinterval(0);
    mousemask(BUTTON1_PRESSED | BUTTON1_RELEASED | BUTTON4_PRESSED | BUTTON5_PRESSED, NULL);
    screen.colour = colour && has_colors() && start_color() == OK && use_default_colors() == OK;
    for (size_t look = 1; screen.colour && look < PK_COUNT(looks); look++)
        init_pair((short)look, looks[look].ink, looks[look].paper);
    return true;
}

void pk_screen_close(void) {
    if (screen.curses) {
        endwin();
        delscreen(screen.curses);
    }
    restore_signals();
    fclose(screen.keyboard);
    pk_out_fini(&screen.shortened);
    pk_out_fini(&screen.escaped);
}

int pk_screen_rows(void) {
    return LINES;
}

int pk_screen_columns(void) {
    return COLS;
}

void pk_screen_clear(void) {
    erase();
}

void pk_screen_put(int row, int column, int width, enum pk_look look, const char *text) {
    if (column + width > COLS)
        width = COLS - column;
    if (width <= 0 || move(row, column) == ERR)
        return;
    attr_set(screen.colour ? looks[look].coloured : looks[look].plain, screen.colour ? (short)look : 0, NULL);
    pk_out_clear(&screen.escaped);
    pk_escape_plain(&screen.escaped, text);
    for (struct pk_text rest = pk_out_text(&screen.escaped); rest.length;) {
        wchar_t character = (wchar_t)pk_utf8_take(&rest);
        character = wcwidth(character) < 0 ? L'?' : character;
        if (wcwidth(character) > width)
            break;
        width -= wcwidth(character);
        addnwstr(&character, 1);
    }
    for (; width > 0; width--)
        addch(' ');
}

int pk_screen_put_right(int row, int column, int width, enum pk_look look, const char *text) {
    int used = (int)pk_utf8_width(pk_text_of(text)), gap = used < width ? width - used : 0;
    pk_screen_put(row, column, gap, look, "");
    pk_screen_put(row, column + gap, width - gap, look, text);
    return column + width;
}

void pk_screen_put_name(int row, int column, int width, enum pk_look look, const char *name) {
    if (width > 0)
        pk_screen_put(row, column, width, look, pk_shorten(&screen.shortened, name, (size_t)width));
}

void pk_screen_put_label(int row, int column, int width, enum pk_look look, const char *name) {
    if (width > 0)
        pk_screen_put(row, column, width, look, pk_label_function(&screen.shortened, name, (size_t)width));
}

/* Events that arrive together, as those of a tap do, are one KEY_MOUSE, and getmouse gives the newest first. */
static struct pk_keystroke read_mouse(void) {
    while (screen.mouse_count < PK_COUNT(screen.mouse) && getmouse(&screen.mouse[screen.mouse_count]) == OK)
        screen.mouse_count++;
    if (!screen.mouse_count)
        return (struct pk_keystroke){.key = PK_KEY_NONE};
    MEVENT event = screen.mouse[--screen.mouse_count];
    enum pk_key key = event.bstate & BUTTON4_PRESSED    ? PK_KEY_UP
                      : event.bstate & BUTTON5_PRESSED  ? PK_KEY_DOWN
                      : event.bstate & BUTTON1_PRESSED  ? PK_KEY_PRESS
                      : event.bstate & BUTTON1_RELEASED ? PK_KEY_RELEASE
                                                        : PK_KEY_NONE;
    return (struct pk_keystroke){key, event.y, event.x};
}

struct pk_keystroke pk_screen_wait(int timeout_ms) {
    if (screen.mouse_count)
        return read_mouse();
    timeout(timeout_ms);
    wint_t code;
    int kind = get_wch(&code);
    if (kind == ERR)
        return (struct pk_keystroke){.key = isatty(fileno(screen.keyboard)) ? PK_KEY_NONE : PK_KEY_HANGUP};
    if (kind == OK)
        return (struct pk_keystroke){.key = code == '\b' ? PK_KEY_BACKSPACE : code};
    for (size_t i = 0; i < PK_COUNT(function_keys); i++)
        if (function_keys[i].code == code)
            return (struct pk_keystroke){.key = function_keys[i].key};
    return code == KEY_MOUSE ? read_mouse() : (struct pk_keystroke){.key = PK_KEY_NONE};
}

#include "base/escape.h"
#include "cli/pair.h"
#include "tui/keys.h"
#include "tui/layout.h"

#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* A recording is read again this often, less often while it stands still, and for at most a fifth of the time. */
enum { RENEW_MS = 1000, LONGEST_PAUSE_MS = 8000, IDLE_PER_READ = 4 };

struct browse_args {
    struct pk_query query;
    struct pk_diff_options scale;
    const char *base;
    pk_string_list source_dirs;
};

static const struct pk_option options[] = {
    {.name = "base",
     .kind = PK_OPT_TEXT,
     .offset = offsetof(struct browse_args, base),
     .value = "RUN",
     .help = "show what changed since this run"},
    {.name = "source-dir",
     .kind = PK_OPT_LIST,
     .offset = offsetof(struct browse_args, source_dirs),
     .value = "DIR",
     .help = "look for source files here first"},
    {0},
};

static int64_t now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Nothing in a recording tells a program that is idle from one that vanished, so any without an end is watched. */
static bool may_grow(const struct pk_cli *cli, const struct pk_run *run) {
    struct stat file;
    const char *path = pk_cli_operand(cli, 0);
    return path && stat(path, &file) == 0 && S_ISREG(file.st_mode) && run->profiles.count == 1 &&
           strcmp(pk_strtab_get(&run->strings, run->profiles.items[0].format), "pkp") == 0 &&
           run->profiles.items[0].ending != PK_ENDING_CLEAN;
}

static bool renew(struct pk_cli *cli, struct pk_browser *browser, struct pk_error *err) {
    struct pk_run *run = NULL, *former = browser->runs.run;
    bool ok = pk_cli_open_run(cli, pk_cli_operand(cli, 0), &run, err) && pk_browser_renew(browser, run, err);
    browser->is_live =
        ok && may_grow(cli, run) && run->profiles.items[0].duration_ns != former->profiles.items[0].duration_ns;
    pk_run_free(ok ? former : run);
    return ok;
}

/* What does not fit the last row gets the screen. */
static bool complain(struct pk_browser *browser, struct pk_error *err) {
    pk_out_clear(&browser->message);
    pk_escape_plain(&browser->message, err->text);
    if ((int)browser->message.bytes.count <= pk_screen_columns())
        return true;
    bool ok = pk_dialog_show("That has no answer", pk_out_text(&browser->message).at, err);
    pk_out_clear(&browser->message);
    return ok;
}

static bool converse(struct pk_cli *cli, struct pk_browser *browser, struct pk_error *err) {
    for (int64_t pause = RENEW_MS, due = now_ms() + pause; pk_layout_draw(browser, err);) {
        int64_t left = due - now_ms();
        bool watches = may_grow(cli, browser->runs.run);
        struct pk_keystroke stroke = pk_screen_wait(!watches ? -1 : left > 0 ? (int)left : 0);
        if (stroke.key == 'q' || stroke.key == PK_KEY_HANGUP)
            return true;
        if (stroke.key != PK_KEY_NONE && stroke.key != PK_KEY_RELEASE) {
            pk_out_clear(&browser->message);
            if (!pk_keys_handle(browser, stroke, err) && !complain(browser, err))
                return false;
        } else if (watches && now_ms() >= due) {
            int64_t began = now_ms();
            pk_out_clear(&browser->message);
            if (!renew(cli, browser, err))
                pk_out_string(&browser->message, err->text);
            pause = browser->is_live ? RENEW_MS : pause < LONGEST_PAUSE_MS ? 2 * pause : pause;
            due = now_ms() + pause + (now_ms() - began) * IDLE_PER_READ;
        }
    }
    return false;
}

static bool run_browse(struct pk_cli *cli, void *data, struct pk_error *err) {
    const struct browse_args *args = data;
    if (!isatty(STDOUT_FILENO))
        return pk_fail(err, PK_E_USAGE,
                       "browse needs a terminal. For text, use `profkit top` or `profkit tree`; for a page to explore, "
                       "`profkit report -o report.html`.");
    struct pk_browser browser = {.runs.scale = args->scale, .folders = &args->source_dirs};
    bool ok = pk_cli_check_scale(args->base, &args->scale, err) &&
              pk_cli_open_runs(cli, args->base, pk_cli_operand(cli, 0), &browser.runs.base, &browser.runs.run, err) &&
              pk_screen_open(cli->style.colour, err);
    if (ok) {
        pk_bar_forbid();
        ok = pk_browser_visit(&browser, (struct pk_tui_view){.query = &args->query}, err) &&
             converse(cli, &browser, err);
        pk_screen_close();
    }
    pk_browser_fini(&browser);
    pk_run_free(browser.runs.run);
    pk_run_free(browser.runs.base);
    return ok;
}

const struct pk_command pk_command_browse = {
    .name = "browse",
    .operands = "[RUN]",
    .summary = "explore a run in the terminal",
    .details =
        "It has the table, the tree in both directions, an icicle graph, callers, source and a timeline. ? lists "
        "the keys, and q quits. A .pkp file that is still being written is followed.",
    .examples = "profkit browse\n"
                "profkit browse v2 --base=v1\n"
                "profkit browse server.pkp --by=resident  # while `record -o server.pkp` runs",
    .max_operands = 1,
    .traits = PK_READS_PROFILES,
    .args_bytes = sizeof(struct browse_args),
    .options = {{options, 0, NULL},
                PK_QUERY_OPTIONS(struct browse_args, query),
                {pk_scale_options, offsetof(struct browse_args, scale), "With --base"}},
    .run = run_browse,
};

#include "cli/output.h"

#include <errno.h>
#include <strings.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct format {
    const char *name;
    enum pk_format format;
    bool is_for_people;
    const char *extensions;
} formats[] = {
    {"text", PK_FORMAT_TEXT, true, ".txt"},
    {"json", PK_FORMAT_JSON, true, ".json"},
    {"csv", PK_FORMAT_CSV, true, ".csv"},
    {"markdown", PK_FORMAT_MARKDOWN, true, ".md .markdown"},
    {"svg", PK_FORMAT_SVG, false, ".svg"},
    {"png", PK_FORMAT_PNG, false, ".png"},
    {"pdf", PK_FORMAT_PDF, false, ".pdf"},
    {"dot", PK_FORMAT_DOT, true, ".dot .gv"},
    {"html", PK_FORMAT_HTML, false, ".html .htm"},
    {"pprof", PK_FORMAT_PPROF, false, ".pb.gz .pprof .pb"},
    {"folded", PK_FORMAT_FOLDED, true, ".folded .collapsed .txt"},
    {"speedscope", PK_FORMAT_SPEEDSCOPE, true, ".json .speedscope"},
    {"callgrind", PK_FORMAT_CALLGRIND, true, ".callgrind"},
};

static bool has_extension(const char *path, const char *extensions) {
    size_t length = strlen(path);
    struct pk_text rest = pk_text_of(extensions), extension;
    while (pk_text_take_word(&rest, &extension))
        if (length >= extension.length &&
            strncasecmp(path + length - extension.length, extension.at, extension.length) == 0)
            return true;
    return false;
}

/* KCachegrind lists only the files that are named as callgrind names them. */
static bool is_named_as(const char *path, const struct format *format) {
    return has_extension(path, format->extensions) ||
           (format->format == PK_FORMAT_CALLGRIND && pk_text_starts(pk_text_of(pk_base_name(path)), "callgrind.out"));
}

static bool choose_format(const char *choices, const struct pk_common_args *common, const char *path,
                          const struct format **chosen, struct pk_error *err) {
    if (common->json && common->format && strcmp(common->format, "json") != 0)
        return pk_fail(err, PK_E_USAGE, "--json and --format=%s contradict each other", common->format);
    const char *asked = common->json ? "json" : common->format;
    struct pk_text name = asked ? pk_text_of(asked) : (struct pk_text){choices, strcspn(choices, "|")};
    const struct format *unfit = NULL;
    for (const struct format *format = formats; format < formats + PK_COUNT(formats); format++) {
        bool is_implied = !asked && path && is_named_as(path, format);
        if (is_implied && pk_is_choice(choices, format->name)) {
            *chosen = format;
            return true;
        }
        if (is_implied && !unfit)
            unfit = format;
        if (pk_text_is(name, format->name))
            *chosen = format;
    }
    if (!asked && path &&
        has_extension(path, ".jpg .jpeg .gif .webp .bmp .tif .tiff .eps .xls .xlsx .pkp .db .jfr .cpuprofile "
                            ".heapprofile .pstats .data"))
        return pk_fail(err, PK_E_USAGE, "%s: this command writes %s", path, choices);
    return !unfit || pk_fail(err, PK_E_USAGE, "%s: this command writes %s, not %s", path, choices, unfit->name);
}

static size_t terminal_width(bool is_terminal) {
    const char *columns = getenv("COLUMNS");
    struct pk_text rest = pk_text_of(columns ? columns : "");
    uint64_t width;
    if (pk_text_take_decimal(&rest, &width))
        return width;
    struct winsize size;
    if (!is_terminal)
        return 0;
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
}

static bool wants_colour(void) {
    const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return !(no_colour && *no_colour) && !(terminal && strcmp(terminal, "dumb") == 0);
}

bool pk_output_check_spares_store(const char *path, const char *store, struct pk_error *err) {
    struct stat a, b;
    if (path && stat(path, &a) == 0 && stat(store, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino)
        return pk_fail(err, PK_E_USAGE, "%s is the store; write the output to another file", path);
    return true;
}

bool pk_output_open(struct pk_output *output, const struct pk_command *command, const struct pk_common_args *common,
                    struct pk_style *style, struct pk_error *err) {
    const struct format *format = formats;
    output->path = common->output && strcmp(common->output, "-") != 0 ? common->output : NULL;
    if (command->formats && !choose_format(command->formats, common, output->path, &format, err))
        return false;
    bool is_terminal = !output->path && isatty(STDOUT_FILENO);
    if (is_terminal && !format->is_for_people)
        return pk_fail(err, PK_E_USAGE, "%s is not for a terminal. Write it to a file: profkit %s -o %s%.*s",
                       format->name, command->name, command->name, (int)strcspn(format->extensions, " "),
                       format->extensions);
    if (output->path && !pk_draft_open(&output->draft, output->path, err))
        return pk_wrap(err, "%s", output->path);
    output->out = pk_out_to_fd(output->path ? output->draft.fd : STDOUT_FILENO);
    bool is_for_screen = !output->path && format->format == PK_FORMAT_TEXT;
    *style = (struct pk_style){.format = format->format,
                               .all_notes = common->notes && strcmp(common->notes, "all") == 0,
                               .width = is_for_screen ? terminal_width(is_terminal) : 0,
                               .colour = is_for_screen && is_terminal && wants_colour()};
    return true;
}

bool pk_output_commit(struct pk_output *output, struct pk_error *err) {
    /* A reader that has seen enough, such as `head`, is no fault. This is only reached if SIGPIPE is ignored. */
    if (!pk_out_flush(&output->out, err) && output->out.failure != EPIPE)
        return pk_wrap(err, "%s", output->path ? output->path : "standard output");
    return !output->path || pk_draft_commit(&output->draft, err) || pk_wrap(err, "%s", output->path);
}

void pk_output_close(struct pk_output *output) {
    pk_out_fini(&output->out);
    pk_draft_close(&output->draft);
}

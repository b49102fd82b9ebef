#include "cli/help/help.h"

#include "ingest/import.h"
#include "symbol/dwarf/debug_info.h"

#include <cairo.h>
#include <ctype.h>
#include <libdeflate.h>
#include <sqlite3.h>
#include <yajl/yajl_version.h>
#include <zlib.h>
#include <zstd.h>

enum { LINE_COLUMNS = 100, HELP_COLUMN = 28 };

/* Continues a line that has reached `column`, and breaks it between words. */
static void write_wrapped(struct pk_out *out, const char *text, size_t column, size_t indent) {
    struct pk_text rest = pk_text_of(text), word;
    for (bool first = true; pk_text_take_word(&rest, &word); first = false) {
        if (column + 1 + word.length > LINE_COLUMNS || (first && column + 2 > indent && column)) {
            pk_out_char(out, '\n');
            column = 0;
        }
        size_t spaces = column < indent ? indent - column : column > 0;
        pk_out_repeat(out, ' ', spaces);
        pk_out_bytes(out, word.at, word.length);
        column += spaces + word.length;
    }
    pk_out_char(out, '\n');
}

void pk_help_overview(struct pk_out *out) {
    pk_out_string(out, "profkit finds the call stack, size or source that made a program slow or big.\n\n"
                       "Usage: profkit COMMAND [OPTION]... [OPERAND]...\n\nCommands:\n");
    const struct pk_command *command;
    for (size_t i = 0; (command = pk_command_at(i)); i++)
        pk_out_printf(out, "  %-10s%s\n", command->name, command->summary);
    pk_out_string(out, "\nExamples:\n"
                       "  profkit import heap.pb.gz\n"
                       "  profkit record -- ./app input.txt\n"
                       "  profkit top --by=bytes\n"
                       "  profkit flame > out.svg\n"
                       "  profkit diff before.pb.gz after.pb.gz\n\n"
                       "`profkit COMMAND --help` has a command's options and more examples.\n");
}

void pk_help_option_text(struct pk_out *out, const struct pk_option *row) {
    pk_out_string(out, row->help);
    for (size_t i = 0; row->listed && row->listed(i); i++)
        pk_out_printf(out, "%s %s", i ? "," : ":", row->listed(i));
}

void pk_help_option_name(struct pk_out *out, const struct pk_option *row) {
    if (row->letter)
        pk_out_printf(out, "-%c, ", row->letter);
    pk_out_printf(out, "--%s", row->name);
    if (row->kind != PK_OPT_FLAG)
        pk_out_printf(out, row->kind == PK_OPT_OPTIONAL ? "[=%s]" : "=%s", row->choices ? row->choices : row->value);
}

static void write_option(struct pk_out *out, const struct pk_option *row) {
    struct pk_out text = {0};
    pk_out_string(&text, "  ");
    pk_help_option_name(&text, row);
    size_t column = text.bytes.count;
    pk_out_string(out, pk_out_text(&text).at);
    pk_out_clear(&text);
    pk_help_option_text(&text, row);
    if (row->fallback)
        pk_out_printf(&text, " (default: %s)", row->fallback);
    write_wrapped(out, pk_out_text(&text).at, column, HELP_COLUMN);
    pk_out_absorb(out, &text);
}

static void write_options(struct pk_out *out, const struct pk_syntax *syntax, bool titled) {
    const char *heading = "";
    for (const struct pk_bound_set *set = syntax->sets; set < syntax->sets + syntax->count; set++) {
        if ((set->title != NULL) != titled)
            continue;
        const char *title = set->title ? set->title : "Options";
        if (strcmp(title, heading) != 0)
            pk_out_printf(out, "\n%s:\n", title);
        heading = title;
        for (const struct pk_option *row = set->rows; row->name; row++)
            write_option(out, row);
    }
}

void pk_help_command(struct pk_out *out, const struct pk_command *command) {
    const char *operands = command->operands ? command->operands : "";
    pk_out_printf(out, "Usage: profkit %s [OPTION]...%s%s\n\n%c%s.\n", command->name, *operands ? " " : "", operands,
                  toupper((unsigned char)command->summary[0]), command->summary + 1);
    if (command->details)
        write_wrapped(out, command->details, 0, 0);
    if (strstr(operands, "[RUN]"))
        pk_out_string(out,
                      "RUN is a stored run, a profile file or - for standard input. Left out, it is the newest run.\n");
    pk_out_string(out, "\nExamples:\n");
    struct pk_text rest = pk_text_of(command->examples), line;
    while (pk_text_split(&rest, '\n', &line))
        pk_out_printf(out, "  %.*s\n", (int)line.length, line.at);
    struct pk_syntax syntax;
    pk_syntax_init(&syntax, command, NULL, NULL, NULL);
    write_options(out, &syntax, false);
    write_options(out, &syntax, true);
    if (strcmp(command->name, "import") != 0)
        return;
    pk_out_string(out, "\nFormats, plain or inside gzip or zstd:\n");
    const struct pk_importer *importer;
    for (size_t i = 0; (importer = pk_importer_at(i)); i++)
        pk_out_printf(out, "  %-*s%s\n", HELP_COLUMN - 2, importer->name, importer->description);
}

void pk_help_version(struct pk_out *out) {
    pk_out_printf(out, "profkit " PK_VERSION "\nSQLite %s\nCairo %s\nzlib %s\nzstd %s\nyajl %d.%d.%d\n",
                  sqlite3_libversion(), cairo_version_string(), zlibVersion(), ZSTD_versionString(),
                  yajl_version() / 10000, yajl_version() / 100 % 100, yajl_version() % 100);
    pk_out_printf(out, "libdwarf %s\nlibdeflate " LIBDEFLATE_VERSION_STRING "\n", dwarf_package_version());
}

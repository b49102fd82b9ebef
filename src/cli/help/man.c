#include "cli/help/generate.h"

#include "cli/help/help.h"
#include "ingest/import.h"

#include <ctype.h>

/* Writes lines of text that roff takes literally. */
static void write_text(struct pk_out *out, const char *text) {
    pk_out_string(out, "\\&");
    for (; *text; text++) {
        const char *escaped = *text == '\\'   ? "\\e"
                              : *text == '-'  ? "\\-"
                              : *text == '\'' ? "\\(aq"
                              : *text == '`'  ? "\\(ga"
                              : *text == '\n' ? "\n\\&"
                                              : NULL;
        if (escaped)
            pk_out_string(out, escaped);
        else
            pk_out_char(out, *text);
    }
    pk_out_char(out, '\n');
}

static void write_options(struct pk_out *out, const struct pk_option *rows) {
    struct pk_out name = {0};
    for (const struct pk_option *row = rows; row->name; row++) {
        pk_out_clear(&name);
        pk_help_option_name(&name, row);
        pk_out_string(out, ".TP\n.B\n");
        write_text(out, pk_out_text(&name).at);
        pk_out_clear(&name);
        pk_help_option_text(&name, row);
        write_text(out, pk_out_text(&name).at);
        if (row->fallback)
            pk_out_printf(out, "(default: %s)\n", row->fallback);
    }
    pk_out_absorb(out, &name);
}

static bool has_own_section(const struct pk_option *rows) {
    return rows == pk_filter_options || rows == pk_transform_options || rows == pk_input_options ||
           rows == pk_symbol_options || rows == pk_general_options;
}

static void write_command(struct pk_out *out, const struct pk_command *command) {
    pk_out_printf(out, ".SS \"profkit %s %s\"\n%c%s.\n", command->name, command->operands ? command->operands : "",
                  toupper((unsigned char)command->summary[0]), command->summary + 1);
    if (command->details)
        write_text(out, command->details);
    struct pk_syntax syntax;
    pk_syntax_init(&syntax, command, NULL, NULL, NULL);
    for (size_t i = 0; i < syntax.count; i++)
        if (syntax.sets[i].rows == pk_filter_options)
            pk_out_string(out, "It takes the FILTERS and TRANSFORMS below.\n");
    pk_out_string(out, ".PP\n.EX\n");
    write_text(out, command->examples);
    pk_out_string(out, ".EE\n");
    for (size_t i = 0; i < syntax.count; i++)
        if (!has_own_section(syntax.sets[i].rows))
            write_options(out, syntax.sets[i].rows);
}

void pk_generate_man(struct pk_out *out) {
    pk_out_string(out,
                  ".TH PROFKIT 1 \"\" \"profkit " PK_VERSION "\"\n.nh\n.ad l\n"
                  ".SH NAME\nprofkit \\- find what made a program slow or big\n"
                  ".SH SYNOPSIS\n.B profkit\n.IR COMMAND \" [\" OPTION \"]... [\" OPERAND ]...\n"
                  ".SH DESCRIPTION\nprofkit imports or records profiles into an SQLite store, and reports on them.\n"
                  "A RUN is the name of a stored run, a profile file, or \\- for standard input.\n"
                  "Left out, it is the newest run.\n");
    write_options(out, pk_general_options);
    pk_out_string(out, ".SH COMMANDS\n");
    for (size_t i = 0; pk_command_at(i); i++)
        write_command(out, pk_command_at(i));
    pk_out_string(out, ".SH MEASURES\n");
    for (size_t i = 0; pk_measure_type_at(i); i++) {
        pk_out_printf(out, ".TP\n.B %s\n", pk_measure_type_at(i)->name);
        write_text(out, pk_measure_type_at(i)->help);
    }
    pk_out_string(out, ".SH FILTERS\nRE is an unanchored POSIX extended regular expression, or a pasted name.\n");
    write_options(out, pk_filter_options);
    pk_out_string(out, ".SH TRANSFORMS\nThey follow the filters, and never change the total.\n");
    write_options(out, pk_transform_options);
    pk_out_string(out, ".SH \"READING PROFILE FILES\"\nEvery command that reads a profile file takes these options.\n");
    write_options(out, pk_input_options);
    write_options(out, pk_symbol_options);
    pk_out_string(out, ".PP\nThese formats are recognised by content, also inside gzip or zstd.\n");
    for (size_t i = 0; pk_importer_at(i); i++) {
        pk_out_printf(out, ".TP\n.B %s\n", pk_importer_at(i)->name);
        write_text(out, pk_importer_at(i)->description);
    }
    pk_out_string(
        out,
        ".SH \"EXIT STATUS\"\n0 when done, and 2 after an error.\n"
        "With \\-\\-fail\\-over, diff and compare exit 1 if the change is above the limit, and 3 if they cannot tell.\n"
        "record passes on the status of its command, or 128 + N for signal N.\n"
        ".SH ENVIRONMENT\n.TP\n.B PROFKIT_DB\nThe store, unless \\-\\-db is given.\n"
        ".TP\n.B NO_COLOR\nTurns colour off.\n.TP\n.B COLUMNS\nThe width that tables are fitted to.\n"
        ".TP\n.B TMPDIR\nThe folder for scratch files.\n");
}

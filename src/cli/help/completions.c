#include "cli/help/generate.h"

#include "cli/parse.h"
#include "ingest/import.h"

#define LIST_RUNS "profkit runs --format=csv 2>/dev/null | tail -n +2 | cut -d, -f1"

typedef void option_fn(struct pk_out *out, const struct pk_command *command, const struct pk_option *row,
                       const char *values);

static bool takes_path(const struct pk_option *row) {
    return row->value && pk_is_choice("FILE|PATH|DIR", row->value);
}

static bool takes_runs(const struct pk_command *command) {
    return command->operands && (strstr(command->operands, "RUN") || strstr(command->operands, "BASE NEW"));
}

/* The words that an option's value is likely to be, separated by spaces. */
static void write_values(struct pk_out *out, const struct pk_option *row) {
    if (row->choices) {
        for (const char *c = row->choices; *c; c++)
            pk_out_bytes(out, *c == '|' ? " " : c, 1);
    } else if (strcmp(row->name, "by") == 0) {
        pk_out_string(out, "cpu wall samples bytes allocs live live-objects leaked peak growth temporary promoted");
    } else if (strcmp(row->name, "group") == 0) {
        pk_out_string(out, "function line file module stack size lifetime source pool state thread process");
    } else if (strcmp(row->name, "type") == 0) {
        for (size_t i = 0; pk_importer_at(i); i++)
            pk_out_printf(out, "%s%s", i ? " " : "", pk_importer_at(i)->name);
    }
}

static void each_option(struct pk_out *out, const struct pk_command *command, option_fn *write) {
    struct pk_syntax syntax;
    struct pk_out values = {0};
    pk_syntax_init(&syntax, command, NULL, NULL, NULL);
    for (size_t i = 0; i < syntax.count; i++) {
        for (const struct pk_option *row = syntax.sets[i].rows; row->name; row++) {
            pk_out_clear(&values);
            write_values(&values, row);
            write(out, command, row, pk_out_text(&values).at);
        }
    }
    pk_out_absorb(out, &values);
}

/* For the inside of single quotes. Each of `special` gets a backslash. */
static void write_quoted(struct pk_out *out, const char *text, const char *special) {
    for (; *text; text++) {
        pk_out_repeat(out, '\\', strchr(special, *text) != NULL);
        pk_out_bytes(out, *text == '\'' ? "'\\''" : text, *text == '\'' ? 4 : 1);
    }
}

static void write_bash_name(struct pk_out *out, const struct pk_command *command, const struct pk_option *row,
                            const char *values) {
    (void)command, (void)values;
    pk_out_printf(out, " --%s", row->name);
}

static void write_bash_values(struct pk_out *out, const struct pk_command *command, const struct pk_option *row,
                              const char *values) {
    if (*values)
        pk_out_printf(out, "    '%s --%s') words='%s' ;;\n", command->name, row->name, values);
}

void pk_generate_bash(struct pk_out *out) {
    pk_out_string(
        out,
        "_profkit() {\n"
        "    local word=${COMP_WORDS[COMP_CWORD]} option=${COMP_WORDS[COMP_CWORD - 1]} words=\n"
        "    if [[ $word == = ]]; then word=; elif [[ $option == = ]]; then option=${COMP_WORDS[COMP_CWORD - 2]}; fi\n"
        "    if ((COMP_CWORD == 1)); then option=command; elif [[ $word == -* ]]; then option=options; fi\n"
        "    case \"${COMP_WORDS[1]} $option\" in\n    *' command') words='");
    const struct pk_command *command;
    for (size_t i = 0; (command = pk_command_at(i)); i++)
        pk_out_printf(out, "%s ", command->name);
    pk_out_string(out, "' ;;\n");
    for (size_t i = 0; (command = pk_command_at(i)); i++) {
        pk_out_printf(out, "    '%s options') words='", command->name);
        each_option(out, command, write_bash_name);
        pk_out_string(out, "' ;;\n");
        each_option(out, command, write_bash_values);
        /* `compgen -W` would expand a run's name. */
        if (takes_runs(command))
            pk_out_printf(out, "    '%s '*) words=$(" LIST_RUNS " | grep -x '[[:alnum:]._+-]*') ;;\n", command->name);
    }
    pk_out_string(out, "    esac\n    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")\n}\n"
                       "complete -o default -F _profkit profkit\n");
}

static void write_zsh_option(struct pk_out *out, const struct pk_command *command, const struct pk_option *row,
                             const char *values) {
    (void)command;
    pk_out_printf(out, "        '%s--%s%s[", row->kind == PK_OPT_LIST ? "*" : "", row->name,
                  row->kind == PK_OPT_FLAG       ? ""
                  : row->kind == PK_OPT_OPTIONAL ? "=-"
                                                 : "=");
    write_quoted(out, row->help, "[]:\\");
    pk_out_char(out, ']');
    if (row->kind != PK_OPT_FLAG)
        pk_out_printf(out, *values ? "%s:value:(%s)" : "%s:value:%s", row->kind == PK_OPT_OPTIONAL ? ":" : "",
                      takes_path(row) ? "_files" : values);
    pk_out_string(out, "' \\\n");
}

void pk_generate_zsh(struct pk_out *out) {
    pk_out_string(out,
                  "#compdef profkit\n\n_profkit_runs() {\n    compadd -- ${(f)\"$(" LIST_RUNS ")\"}\n    _files\n}\n\n"
                  "if ((CURRENT == 2)); then\n    local -a subcommands=(\n");
    const struct pk_command *command;
    for (size_t i = 0; (command = pk_command_at(i)); i++) {
        pk_out_printf(out, "        '%s:", command->name);
        write_quoted(out, command->summary, "");
        pk_out_string(out, "'\n");
    }
    pk_out_string(
        out,
        "    )\n    _describe command subcommands\n    return\nfi\nshift words\n((CURRENT--))\ncase $words[1] in\n");
    for (size_t i = 0; (command = pk_command_at(i)); i++) {
        pk_out_printf(out, "%s)\n    _arguments -S \\\n", command->name);
        each_option(out, command, write_zsh_option);
        pk_out_printf(out, "        '*:operand:%s' ;;\n", takes_runs(command) ? "_profkit_runs" : "_files");
    }
    pk_out_string(out, "esac\n");
}

static void write_fish_option(struct pk_out *out, const struct pk_command *command, const struct pk_option *row,
                              const char *values) {
    pk_out_printf(out, "complete -c profkit -n '__fish_seen_subcommand_from %s' -l %s", command->name, row->name);
    if (row->letter)
        pk_out_printf(out, " -s %c", row->letter);
    if (row->kind != PK_OPT_FLAG && row->kind != PK_OPT_OPTIONAL)
        pk_out_printf(out, " %s -a '%s'", takes_path(row) ? "-r" : "-x", values);
    pk_out_string(out, " -d '");
    write_quoted(out, row->help, "\\");
    pk_out_string(out, "'\n");
}

void pk_generate_fish(struct pk_out *out) {
    const struct pk_command *command;
    for (size_t i = 0; (command = pk_command_at(i)); i++) {
        pk_out_printf(out, "complete -c profkit -n __fish_use_subcommand -f -a %s -d '", command->name);
        write_quoted(out, command->summary, "\\");
        pk_out_string(out, "'\n");
        if (takes_runs(command))
            pk_out_printf(out, "complete -c profkit -n '__fish_seen_subcommand_from %s' -a '(" LIST_RUNS ")'\n",
                          command->name);
        each_option(out, command, write_fish_option);
    }
}

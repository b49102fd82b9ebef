#include "cli/parse.h"

#include "model/weight.h"

#include <inttypes.h>

#define COMMON(field) .offset = offsetof(struct pk_common_args, field)

const struct pk_option pk_general_options[] = {
    {.name = "db",
     .kind = PK_OPT_TEXT,
     COMMON(db),
     .value = "PATH",
     .help = "the store (default: $PROFKIT_DB, or ./profkit.db)"},
    {.name = "help", .letter = 'h', .kind = PK_OPT_FLAG, COMMON(help), .help = "show this help"},
    {0},
};

/* Accepted, for the scripts that pass them, and never listed. */
static const struct pk_option ignored_input_options[] = {
    {.name = "type", .kind = PK_OPT_TEXT, COMMON(ignored), .value = "FORMAT"},
    {.name = "measure", .kind = PK_OPT_TEXT, COMMON(ignored), .value = "MEASURE"},
    {0},
};

static void bind(struct pk_syntax *syntax, const struct pk_option *rows, void *base, size_t offset, const char *title) {
    syntax->sets[syntax->count++] = (struct pk_bound_set){rows, base ? (char *)base + offset : NULL, title};
}

void pk_syntax_init(struct pk_syntax *syntax, const struct pk_command *command, void *args,
                    struct pk_common_args *common, struct pk_import_options *import) {
    *syntax = (struct pk_syntax){.command = command};
    for (size_t i = 0; i < PK_MAX_OPTION_SETS && command->options[i].rows; i++)
        bind(syntax, command->options[i].rows, args, command->options[i].offset, command->options[i].title);
    if (command->traits & PK_READS_PROFILES) {
        bind(syntax, pk_input_options, import, 0, "Reading profile files");
        bind(syntax, pk_symbol_options, import, 0, "Reading profile files");
    } else if (command->traits & PK_RECORDS) {
        bind(syntax, pk_symbol_options, import, 0, "Resolving addresses");
        if (common)
            bind(syntax, ignored_input_options, common, 0, NULL);
    }
    if (command->formats) {
        struct pk_option *rows = syntax->output_rows;
        rows[0] = (struct pk_option){.name = "format",
                                     .kind = PK_OPT_TEXT,
                                     COMMON(format),
                                     .value = "FORMAT",
                                     .choices = command->formats,
                                     .help = "what to write; the first is the default"};
        rows[1] = (struct pk_option){.name = "output",
                                     .letter = 'o',
                                     .kind = PK_OPT_TEXT,
                                     COMMON(output),
                                     .value = "FILE",
                                     .help = "write to a file, whose extension picks the format"};
        rows[2] = (struct pk_option){.name = "notes",
                                     .kind = PK_OPT_TEXT,
                                     COMMON(notes),
                                     .value = "WHICH",
                                     .choices = "serious|all",
                                     .help = "spell out the two most serious notes, or all"};
        if (pk_is_choice(command->formats, "json"))
            rows[3] = (struct pk_option){
                .name = "json", .kind = PK_OPT_FLAG, COMMON(json), .help = "short for --format=json"};
        bind(syntax, rows, common, 0, "Output");
    }
    bind(syntax, pk_general_options, common, 0, "General");
}

static void *field_of(const struct pk_bound_set *set, const struct pk_option *row) {
    return (char *)set->base + row->offset;
}

void pk_syntax_fini(struct pk_syntax *syntax) {
    for (const struct pk_bound_set *set = syntax->sets; set < syntax->sets + syntax->count; set++)
        for (const struct pk_option *row = set->rows; set->base && row->name; row++)
            if (row->kind == PK_OPT_LIST)
                pk_vec_free((pk_string_list *)field_of(set, row));
}

bool pk_is_choice(const char *choices, const char *word) {
    struct pk_text rest = pk_text_of(choices), choice;
    while (pk_text_split(&rest, '|', &choice))
        if (pk_text_is(choice, word))
            return true;
    return false;
}

static bool set_whole_number(const struct pk_option *row, uint64_t *field, const char *value, struct pk_error *err) {
    struct pk_text rest = pk_text_of(value);
    if (!pk_text_take_decimal(&rest, field) || rest.length)
        return pk_fail(err, PK_E_USAGE, "--%s needs a whole number, not '%s'", row->name, value);
    if (row->most && (*field < row->least || *field > row->most))
        return pk_fail(err, PK_E_USAGE, "--%s must be from %" PRIu64 " to %" PRIu64, row->name, row->least, row->most);
    return *field >= row->least || pk_fail(err, PK_E_USAGE, "--%s must be at least %" PRIu64, row->name, row->least);
}

static bool set_value(const struct pk_option *row, void *field, const char *value, struct pk_error *err) {
    if (row->choices && (*value || row->kind != PK_OPT_OPTIONAL) && !pk_is_choice(row->choices, value))
        return pk_fail(err, PK_E_USAGE, "--%s is one of %s, not '%s'", row->name, row->choices, value);
    struct pk_text rest = pk_text_of(value);
    pk_weight number;
    switch (row->kind) {
    case PK_OPT_FLAG:
        *(bool *)field = true;
        return true;
    case PK_OPT_LIST:
        return pk_vec_push((pk_string_list *)field, value, err);
    case PK_OPT_UINT:
        return set_whole_number(row, field, value, err);
    case PK_OPT_REAL:
        if (!pk_weight_take(&rest, &number) || rest.length || number < 0)
            return pk_fail(err, PK_E_USAGE, "--%s needs a number that is not negative, not '%s'", row->name, value);
        *(double *)field = pk_weight_real(number);
        return true;
    default:
        *(const char **)field = value;
        return *value || row->kind == PK_OPT_OPTIONAL || pk_fail(err, PK_E_USAGE, "--%s needs a value", row->name);
    }
}

/* `word` is "--name", "--name=value", "-l" or "-lvalue". `*value` is NULL if it holds none. */
static bool find_option(const struct pk_syntax *syntax, const char *word, const struct pk_option **found, void **field,
                        const char **value, struct pk_error *err) {
    bool is_long = word[1] == '-';
    struct pk_text name = {word + 1 + is_long, strcspn(word + 1 + is_long, "=")};
    char typed[64] = "";
    memcpy(typed, name.at, name.length < sizeof typed ? name.length : sizeof typed - 1);
    struct pk_suggestion suggestion = {.typed = typed};
    *found = NULL;
    for (const struct pk_bound_set *set = syntax->sets; set < syntax->sets + syntax->count; set++) {
        for (const struct pk_option *row = set->rows; row->name; row++) {
            pk_suggestion_offer(&suggestion, row->name);
            if (!*found && (is_long ? pk_text_is(name, row->name)
                                    : row->letter == word[1] && (row->kind != PK_OPT_FLAG || !word[2]))) {
                *found = row;
                *field = field_of(set, row);
            }
        }
    }
    /* "-output=x" is a long option that lacks a dash, not "-o utput=x". */
    if (*found && (is_long || !suggestion.best || suggestion.distance)) {
        const char *rest = is_long ? name.at + name.length : word + 2;
        *value = *rest ? rest + (*rest == '=') : NULL;
        return true;
    }
    pk_error_set(err, PK_E_USAGE, "%s has no option %.*s. ", syntax->command->name, (int)strcspn(word, "="), word);
    if (suggestion.best)
        pk_error_append(err, "Did you mean --%s?", suggestion.best);
    else
        pk_error_append(err, "See `profkit %s --help`.", syntax->command->name);
    return false;
}

static bool parse_option(const struct pk_syntax *syntax, char ***words, struct pk_error *err) {
    const struct pk_option *row;
    void *field = NULL;
    const char *value;
    if (!find_option(syntax, **words, &row, &field, &value, err))
        return false;
    if (row->kind == PK_OPT_FLAG && value)
        return pk_fail(err, PK_E_USAGE, "--%s takes no value", row->name);
    if (!value && row->kind != PK_OPT_FLAG && row->kind != PK_OPT_OPTIONAL && !(value = *++*words))
        return pk_fail(err, PK_E_USAGE, "--%s needs a value: --%s=%s", row->name, row->name, row->value);
    return set_value(row, field, value ? value : "", err);
}

bool pk_parse(const struct pk_syntax *syntax, char **words, pk_string_list *operands, struct pk_error *err) {
    for (const struct pk_bound_set *set = syntax->sets; set < syntax->sets + syntax->count; set++)
        for (const struct pk_option *row = set->rows; row->name; row++)
            if (row->fallback && !set_value(row, field_of(set, row), row->fallback, err))
                return false;
    for (bool in_options = true; *words; words++) {
        if (in_options && strcmp(*words, "--") == 0) {
            in_options = false;
        } else if (in_options && (*words)[0] == '-' && (*words)[1]) {
            if (!parse_option(syntax, &words, err))
                return false;
        } else {
            in_options &= !(syntax->command->traits & PK_RUNS_PROGRAM);
            if (!pk_vec_push(operands, *words, err))
                return false;
        }
    }
    if (!pk_vec_push(operands, NULL, err))
        return false;
    operands->count--;
    return true;
}

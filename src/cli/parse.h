/* Turns a command line into a command's arguments, by its option rows. */
#ifndef PK_CLI_PARSE_H
#define PK_CLI_PARSE_H

#include "cli/command.h"

/* The options that the program handles for every command. */
struct pk_common_args {
    const char *db, *format, *output, *notes;
    const char *ignored;
    bool json, help;
};

extern const struct pk_option pk_general_options[];

/* Rows, and the struct that they fill; `base` is NULL when they are only listed. */
struct pk_bound_set {
    const struct pk_option *rows;
    void *base;
    const char *title;
};

struct pk_syntax {
    const struct pk_command *command;
    struct pk_bound_set sets[PK_MAX_OPTION_SETS + 4];
    size_t count;
    struct pk_option output_rows[5]; /* their choices depend on the command */
};

/* All the options of a command. The three structs may be NULL, for listing. `syntax` must not move afterwards. */
void pk_syntax_init(struct pk_syntax *syntax, const struct pk_command *command, void *args,
                    struct pk_common_args *common, struct pk_import_options *import);
/* Releases the lists that parsing filled. */
void pk_syntax_fini(struct pk_syntax *syntax);

/* Fills the structs from the NULL-terminated `words`, and adds the rest to `operands`. */
PK_MUST_USE bool pk_parse(const struct pk_syntax *syntax, char **words, pk_string_list *operands, struct pk_error *err);

/* Whether `word` is one of "a|b|c". */
bool pk_is_choice(const char *choices, const char *word);

#endif

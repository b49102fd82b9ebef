/* Options as table rows. Parsing, validation, help, the man page and the completions all read the same rows. */
#ifndef PK_CLI_OPTIONS_H
#define PK_CLI_OPTIONS_H

#include "base/containers/vec.h"

#include <stdint.h>

/* The kind gives the type of the field. A field whose option is not given stays zero, or as `fallback` says. */
enum pk_option_kind {
    PK_OPT_FLAG,     /* bool */
    PK_OPT_TEXT,     /* const char * */
    PK_OPT_OPTIONAL, /* const char *: "" if given without "=VALUE" */
    PK_OPT_LIST,     /* pk_string_list: may be repeated; released by the parser */
    PK_OPT_UINT,     /* uint64_t */
    PK_OPT_REAL,     /* double, not negative */
};

struct pk_option {
    const char *name; /* without the dashes */
    char letter;      /* the short form, or 0 */
    enum pk_option_kind kind;
    size_t offset;        /* of the field */
    const char *value;    /* its name in the help, such as "N"; "FILE", "PATH" and "DIR" complete as paths */
    const char *choices;  /* "self|cum": the only values allowed, or NULL */
    const char *fallback; /* the value to assume, as it would be typed, or NULL */
    uint64_t least, most; /* the range of a PK_OPT_UINT; `most` is 0 for no end */
    const char *help;
    const char *(*listed)(size_t index); /* gives the words that follow `help`, then NULL */
};

/* Rows, which end with an empty one, for a struct that lies at `offset` in a command's arguments. */
struct pk_option_set {
    const struct pk_option *rows;
    size_t offset;
    const char *title; /* a heading in the help; NULL continues "Options" */
};

/* Rows for a struct pk_query: --by and --group, the filters and the transforms. */
extern const struct pk_option pk_measure_options[], pk_filter_options[], pk_transform_options[];
// clang-format off
#define PK_QUERY_OPTIONS(type, field)                                                                                  \
    {pk_measure_options, offsetof(type, field), NULL}, {pk_filter_options, offsetof(type, field), "Filters"},           \
    {pk_transform_options, offsetof(type, field), "Transforms"}
// clang-format on

/* The row of --limit, for the uint64_t of a table that shows 20 rows unless told. */
extern const struct pk_option pk_limit_option[];
/* Rows for a struct pk_import_options: how to read a profile file, and where its binaries are. */
extern const struct pk_option pk_input_options[], pk_symbol_options[];

#endif

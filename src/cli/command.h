/* What a command implements, and what it gets. A command is one file, and one row in commands.c. */
#ifndef PK_CLI_COMMAND_H
#define PK_CLI_COMMAND_H

#include "cli/messages.h"
#include "cli/options.h"
#include "ingest/kit/importer.h"
#include "render/format.h"

struct pk_cli {
    pk_string_list operands; /* counted against the command's bounds; a NULL follows the last */
    const char *store_path;
    struct pk_style style;
    struct pk_out *out; /* stdout, or the draft of -o FILE. Flushed, checked and committed if the command succeeds. */
    struct pk_import_options import; /* for profile files */
    int status;                      /* the exit status if the command succeeds: 0 unless it sets another */
    struct pk_store *store;          /* kept by pk_cli_open_run */
};

enum pk_command_trait {
    PK_READS_PROFILES = 1, /* takes --type, --measure, --binary and --debug-dir, for `import` above */
    PK_RECORDS = 2,        /* reads only its own recordings, so of those four it ignores the first two */
    PK_RUNS_PROGRAM = 4,   /* its first operand ends the options, as "--" does */
};

enum { PK_MAX_OPTION_SETS = 12 };
#define PK_ANY_NUMBER SIZE_MAX
#define PK_TABLE_FORMATS "text|json|csv|markdown"

struct pk_command {
    const char *name;
    const char *operands; /* for the usage line: "FUNCTION [RUN]" */
    const char *summary;  /* a few words in lower case */
    const char *details;  /* a paragraph, without line breaks, or NULL */
    const char *examples; /* lines, each a whole command, perhaps with a "  # comment" */
    size_t min_operands, max_operands;
    /* The values of --format, the default first. They bring --json and -o too. NULL if it writes no result. */
    const char *formats;
    unsigned traits;
    size_t args_bytes;
    struct pk_option_set options[PK_MAX_OPTION_SETS];
    /* `args` is the struct that the options fill. False is exit status 2, with `err` printed. */
    bool (*run)(struct pk_cli *cli, void *args, struct pk_error *err);
};

/* The commands, then NULL. */
const struct pk_command *pk_command_at(size_t index);

/* The operand, or NULL if there are fewer. */
static inline const char *pk_cli_operand(const struct pk_cli *cli, size_t index) {
    return index < cli->operands.count ? cli->operands.items[index] : NULL;
}

#endif

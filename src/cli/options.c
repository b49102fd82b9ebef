/* The option rows that several commands share. */
#include "cli/options.h"

#include "cli/batches.h"

#define QUERY(field) .offset = offsetof(struct pk_query, field)
#define IMPORT(field) .offset = offsetof(struct pk_import_options, field)
#define DESTINATION(field) .offset = offsetof(struct pk_destination, field)

const struct pk_option pk_measure_options[] = {
    {.name = "by",
     .kind = PK_OPT_TEXT,
     QUERY(by),
     .value = "MEASURE",
     .help =
         "cpu, wall, samples, bytes, allocs, live, live-objects, leaked, peak, growth, temporary, promoted, or one of "
         "the profile's own"},
    {.name = "group",
     .kind = PK_OPT_TEXT,
     QUERY(group),
     .value = "GROUP",
     .help = "function, line, file, module, stack, size, lifetime, source, pool, state, thread, process or label:KEY; "
             "combine them with commas"},
    {0},
};

const struct pk_option pk_filter_options[] = {
    {.name = "focus",
     .kind = PK_OPT_LIST,
     QUERY(focus),
     .value = "RE",
     .help = "keep the stacks with a matching function"},
    {.name = "ignore",
     .kind = PK_OPT_LIST,
     QUERY(ignore),
     .value = "RE",
     .help = "drop the stacks with a matching function"},
    {.name = "hide",
     .kind = PK_OPT_LIST,
     QUERY(hide),
     .value = "RE",
     .help = "drop matching frames, and charge their callers"},
    {.name = "thread",
     .kind = PK_OPT_TEXT,
     QUERY(thread),
     .value = "THREAD",
     .help = "keep the threads with this name or id"},
    {.name = "label",
     .kind = PK_OPT_LIST,
     QUERY(labels),
     .value = "KEY=VALUE",
     .help = "keep the samples with this label"},
    {.name = "from",
     .kind = PK_OPT_TEXT,
     QUERY(from),
     .value = "TIME",
     .help = "start of the time window, such as 1.5s"},
    {.name = "to", .kind = PK_OPT_TEXT, QUERY(to), .value = "TIME", .help = "end of the time window"},
    {.name = "at",
     .kind = PK_OPT_TEXT,
     QUERY(at),
     .value = "TIME",
     .help = "the moment for live memory: a time, or 'peak'"},
    {.name = "min-size",
     .kind = PK_OPT_TEXT,
     QUERY(min_size),
     .value = "SIZE",
     .help = "keep blocks at least this large, such as 4KiB"},
    {.name = "max-size",
     .kind = PK_OPT_TEXT,
     QUERY(max_size),
     .value = "SIZE",
     .help = "keep blocks at most this large"},
    {.name = "keep-wrappers",
     .kind = PK_OPT_FLAG,
     QUERY(keep_wrappers),
     .help = "show operator new, strdup and other allocation wrappers, instead of charging their callers"},
    {0},
};

const struct pk_option pk_limit_option[] = {
    {.name = "limit",
     .letter = 'n',
     .kind = PK_OPT_UINT,
     .value = "N",
     .fallback = "20",
     .help = "rows to show; 0 for all"},
    {0},
};

const struct pk_option pk_input_options[] = {
    {.name = "type",
     .kind = PK_OPT_TEXT,
     IMPORT(type),
     .value = "FORMAT",
     .help = "the file's format, if it is not recognised"},
    {.name = "measure",
     .kind = PK_OPT_TEXT,
     IMPORT(measure),
     .value = "MEASURE[:UNIT]",
     .help = "what a folded file's weights are, such as bytes or cpu:us (default: samples)"},
    {0},
};

const struct pk_option pk_symbol_options[] = {
    {.name = "binary",
     .kind = PK_OPT_LIST,
     IMPORT(binaries),
     .value = "PATH",
     .help = "a program or library to resolve addresses with"},
    {.name = "debug-dir",
     .kind = PK_OPT_LIST,
     IMPORT(debug_dirs),
     .value = "DIR",
     .help = "a folder with separate debug files"},
    {0},
};

const struct pk_option pk_destination_options[] = {
    {.name = "name", .kind = PK_OPT_TEXT, DESTINATION(name), .value = "RUN", .help = "the name of the run"},
    {.name = "replace", .kind = PK_OPT_FLAG, DESTINATION(replace), .help = "replace the run of that name"},
    {.name = "append", .kind = PK_OPT_FLAG, DESTINATION(append), .help = "add to the run of that name"},
    {.name = "as",
     .kind = PK_OPT_TEXT,
     DESTINATION(kind),
     .value = "KIND",
     .choices = "parts|repeats|series",
     .help = "whether a run's profiles are summed, averaged or follow each other"},
    {0},
};

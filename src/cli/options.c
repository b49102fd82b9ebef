/* The option rows that several commands share. */
#include "cli/options.h"

#include "ingest/kit/importer.h"
#include "report/query/group.h"
#include "report/query/query.h"

#define QUERY(field) .offset = offsetof(struct pk_query, field)
#define IMPORT(field) .offset = offsetof(struct pk_import_options, field)

static const char *measure_at(size_t index) {
    return pk_measure_type_at(index) ? pk_measure_type_at(index)->name : NULL;
}

static const char *group_at(size_t index) {
    return pk_group_at(index) ? pk_group_at(index)->name : NULL;
}

const struct pk_option pk_measure_options[] = {
    {.name = "by",
     .kind = PK_OPT_TEXT,
     QUERY(by),
     .value = "MEASURE",
     .help = "a measure of the profile's own, or one of profkit's",
     .listed = measure_at},
    {.name = "group",
     .kind = PK_OPT_TEXT,
     QUERY(group),
     .value = "GROUP",
     .help = "label:KEY or a group, or several with commas",
     .listed = group_at},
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
    {.name = "thread",
     .kind = PK_OPT_LIST,
     QUERY(threads),
     .value = "THREAD",
     .help = "keep the threads with this name or id"},
    {.name = "process",
     .kind = PK_OPT_LIST,
     QUERY(processes),
     .value = "PROCESS",
     .help = "keep the processes with this name or id"},
    {.name = "label",
     .kind = PK_OPT_LIST,
     QUERY(labels),
     .value = "KEY=VALUE",
     .help = "keep the samples with this label; also KEY!=VALUE and KEY~RE. Several values of one key mean any"},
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
    {0},
};

const struct pk_option pk_transform_options[] = {
    {.name = "root",
     .kind = PK_OPT_LIST,
     QUERY(root),
     .value = "RE",
     .help = "start each stack at its outermost match; one with none becomes [other]"},
    {.name = "prune",
     .kind = PK_OPT_LIST,
     QUERY(prune),
     .value = "RE",
     .help = "end each stack at its outermost match"},
    {.name = "hide",
     .kind = PK_OPT_LIST,
     QUERY(hide),
     .value = "RE",
     .help = "drop matching frames, whose weight goes to their callers"},
    {.name = "show", .kind = PK_OPT_LIST, QUERY(show), .value = "RE", .help = "drop all other frames"},
    {.name = "collapse",
     .kind = PK_OPT_LIST,
     QUERY(collapse),
     .value = "WHAT",
     .help = "any of recursion, inlined, modules and templates; or module:NAME, package:NAME"},
    {.name = "rename",
     .kind = PK_OPT_LIST,
     QUERY(rename),
     .value = "RE=TEXT",
     .help = "give the matching functions this one name"},
    {.name = "trim-path",
     .kind = PK_OPT_LIST,
     QUERY(trim_path),
     .value = "PREFIX",
     .help = "cut this folder from files, and from names that hold a path"},
    {.name = "hide-wrappers",
     .kind = PK_OPT_FLAG,
     QUERY(hide_wrappers),
     .help = "find the program's own allocation wrappers, and show their callers in their place"},
    {.name = "keep-wrappers",
     .kind = PK_OPT_FLAG,
     QUERY(keep_wrappers),
     .help = "show operator new, strdup and other allocation wrappers, in place of their callers"},
    {.name = "native",
     .kind = PK_OPT_FLAG,
     QUERY(native),
     .help = "show an interpreter's own frames among those of its language"},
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
    {.name = "skip-bad-lines",
     .kind = PK_OPT_FLAG,
     IMPORT(skip_bad_lines),
     .help = "leave out the malformed lines of a folded file, and say how many"},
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

/* What an importer implements. A format is one file that defines a pk_importer, and one row in import.c. */
#ifndef PK_INGEST_KIT_IMPORTER_H
#define PK_INGEST_KIT_IMPORTER_H

#include "base/io/input.h"
#include "model/run.h"

/* One call of `profkit import`. Set what the user gave and zero the rest. It serves any number of files. */
struct pk_import_options {
    const char *type;    /* --type: skip recognition */
    const char *measure; /* --measure: what the weights are, where the file does not say */
    bool skip_bad_lines; /* of folded stacks */
    pk_string_list binaries, debug_dirs;
    struct pk_progress progress;
    struct pk_symbol_cache *symbols; /* binaries that earlier files needed */
};

struct pk_import {
    struct pk_run *run; /* its newest profile is this file's */
    struct pk_input *input;
    const char *path; /* NULL for standard input and for memory */
    struct pk_import_options *options;
};

/* A sniffer sees this much, or the whole file if that is shorter, so its last line may be cut anywhere. */
enum { PK_SNIFF_BYTES = 64 * 1024 };

struct pk_importer {
    const char *name;        /* for --type, and stored with the profile */
    const char *description; /* a few words, for --help */
    const char *extensions;  /* that its files tend to have, with spaces between them; a run's name leaves them out */
    /* Only recognizes. Once it matches, an error from `load` is final. */
    bool (*sniff)(struct pk_text head);
    bool is_guess;                     /* the format has no signature, so that of a foreign one outranks `sniff` */
    const struct pk_json_format *json; /* in place of `sniff`: it is known by a telltale place */
    /* Errors name the place ("line 7", "byte 4096") and the cause. The caller adds the file. */
    bool (*load)(const struct pk_import *import, struct pk_error *err);
};

#endif

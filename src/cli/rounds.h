/* Runs two commands round by round, in turn or at the same time, for `compare`. They are recorded, or write profiles of
 * their own. */
#ifndef PK_CLI_ROUNDS_H
#define PK_CLI_ROUNDS_H

#include "cli/recorder.h"

struct pk_rounds_side {
    const char *command; /* as typed */
    const char *program; /* the base name of its first word */
    pk_string_list argv;
    pk_string_list paths;        /* its profiles, which last as long as the pairing */
    PK_VEC(int64_t) launches_ns; /* when each was begun, which not every format says */
};

struct pk_rounds {
    struct pk_rounds_side sides[2]; /* by PK_SIDE_NEW and PK_SIDE_BASE */
    bool together;
    bool has_placeholder; /* the commands write their own profiles */
    struct pk_recorder recorder;
    struct pk_arena arena;
};

/* A command is split at blanks or, if it has any of a shell's syntax, given to /bin/sh. `pairing` must start zeroed;
 * release it after a failure too. */
PK_MUST_USE bool pk_rounds_init(struct pk_rounds *pairing, const char *base, const char *new,
                                const struct pk_record_options *what, bool together, struct pk_error *err);
/* Records each command once. Fails if one does, or if this process was asked to end. */
PK_MUST_USE bool pk_rounds_next(struct pk_rounds *pairing, struct pk_error *err);
void pk_rounds_fini(struct pk_rounds *pairing);

#endif

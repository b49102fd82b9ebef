/* The table of measures. A row says all that is particular to a measure: code asks the row, and never compares names.
 * A run may also have measures that are in no row, such as perf's events. */
#ifndef PK_MODEL_MEASURES_H
#define PK_MODEL_MEASURES_H

#include "model/units.h"

/* How a measure's figure depends on time. */
enum pk_measure_form {
    PK_FORM_FLOW,   /* adds up over time */
    PK_FORM_LEVEL,  /* is held at a moment */
    PK_FORM_PEAK,   /* a level at its highest */
    PK_FORM_GROWTH, /* a level at the end less that at the start */
    PK_FORM_FINAL,  /* a level at the program's exit, and at no other time */
};

/* Which blocks of the heap's events a measure adds up. */
enum pk_measure_blocks { PK_BLOCKS_NONE, PK_BLOCKS_ALLOCATED, PK_BLOCKS_LIVE, PK_BLOCKS_TEMPORARY, PK_BLOCKS_PROMOTED };

/* The moment that answers for a level that has events of its own, unless another is asked for. */
enum pk_measure_moment { PK_MOMENT_NONE, PK_MOMENT_HIGHEST, PK_MOMENT_LAST };

/* The clock that a measure of time reads. */
enum pk_measure_clock { PK_TIMES_NOTHING, PK_TIMES_CPU, PK_TIMES_WALL };

struct pk_measure_type {
    const char *name, *unit;
    const char *aliases;    /* what --by also takes, separated by spaces */
    const char *pprof_name; /* its sample type in pprof's files, where that differs; an alias too */
    const char *help;
    const char *heading;       /* of a picture */
    const char *noun;          /* in a sentence */
    const char *section_title; /* of its rows in `info`, which shows them also when it is not the main measure */
    const char *how_to_record; /* a sentence for when a run lacks it */
    const char *if_empty;      /* a sentence for when no sample of it was taken */

    const char *derived_from; /* the level that answers for it where a run does not store it */
    enum pk_measure_form form;
    enum pk_measure_blocks blocks;
    enum pk_measure_moment moment;
    enum pk_measure_clock clock;
    unsigned preference; /* as the default of a run that declares none: 1 is the first choice, and 0 is never */
    bool is_heap;        /* its stacks end in the allocator, so wrappers are hidden, and its blocks have sizes */
    bool counts_blocks;  /* and not their bytes */
    bool counts_samples; /* whatever they were samples of */
    bool is_waiting;     /* it is about time in which a thread need not run */
    bool is_steady;      /* a count that the same work gives every time, however busy the machine is */
    const char *partner; /* the same blocks, counted the other way */
    const char *heeds;   /* a measure whose notes concern this one too */
};

/* What a note may concern, beside a measure's name and a unit. */
#define PK_CONCERNS_HEAP "heap"
#define PK_CONCERNS_BLOCKS "blocks" /* the bytes of the heap's blocks, and no other memory */

/* The rows in order, then NULL. */
const struct pk_measure_type *pk_measure_type_at(size_t index);
/* Never NULL: a name that is in no row gets a plain flow, whose strings are all NULL. */
const struct pk_measure_type *pk_measure_type(const char *name);

/* Our name for an alias, such as "live" for "inuse_space"; otherwise `name`. */
const char *pk_measure_own_name(const char *name);
/* The names that reports prefer, the best first, then NULL. */
const char *pk_preferred_measure(size_t index);
/* Whether a note with these `concerns` belongs in a report of a measure. */
bool pk_measure_heeds(const char *name, const char *unit, const char *concerns);

/* The unit of one of profkit's own measures, such as "ns" for "cpu"; otherwise NULL. */
static inline const char *pk_measure_unit(const char *name) {
    return pk_measure_type(name)->unit;
}

#endif

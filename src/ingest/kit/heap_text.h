/* The figures "N: B [N: B]" of the text heap profiles of gperftools, Go and jemalloc, and their scaling. */
#ifndef PK_INGEST_KIT_HEAP_TEXT_H
#define PK_INGEST_KIT_HEAP_TEXT_H

#include "model/run.h"

enum pk_dump_column { PK_DUMP_LIVE, PK_DUMP_ALLOCATED, PK_DUMP_COLUMNS };

struct pk_dump_counts {
    struct pk_dump_pair {
        uint64_t objects, bytes;
    } columns[PK_DUMP_COLUMNS];
};

/* Set the first two fields, then declare. */
struct pk_dump_measures {
    uint64_t interval; /* mean bytes between samples; at most 1 if every block was recorded */
    bool has[PK_DUMP_COLUMNS];
    uint32_t objects[PK_DUMP_COLUMNS], bytes[PK_DUMP_COLUMNS];
};

PK_MUST_USE bool pk_dump_take_counts(struct pk_text *rest, struct pk_dump_counts *counts, struct pk_error *err);
/* Parses "heap profile: N: B [N: B] @ KIND" or "... @ KIND/PERIOD". `period` is 0 if there is none. */
PK_MUST_USE bool pk_dump_parse_heading(struct pk_text line, struct pk_dump_counts *totals, struct pk_text *kind,
                                       uint64_t *period, struct pk_error *err);
void pk_dump_counts_add(struct pk_dump_counts *sum, const struct pk_dump_counts *counts);
bool pk_dump_counts_empty(const struct pk_dump_counts *counts);

PK_MUST_USE bool pk_dump_declare(struct pk_run *run, struct pk_dump_measures *measures, struct pk_error *err);
/* Adds a stack's counts, scaled by the chance of sampling a block of their mean size. */
PK_MUST_USE bool pk_dump_add(struct pk_run *run, const struct pk_dump_measures *measures, uint32_t sample,
                             const struct pk_dump_counts *counts, struct pk_error *err);
/* Adds the share of a stack's scaled `counts` that `part` has in `all_parts`: one thread's, for one. */
PK_MUST_USE bool pk_dump_add_share(struct pk_run *run, const struct pk_dump_measures *measures, uint32_t sample,
                                   const struct pk_dump_counts *counts, const struct pk_dump_counts *part,
                                   const struct pk_dump_counts *all_parts, struct pk_error *err);
/* Notes it if the records add up to less than the heading says. */
PK_MUST_USE bool pk_dump_check_totals(struct pk_run *run, const struct pk_dump_counts *totals,
                                      const struct pk_dump_counts *sum, struct pk_error *err);

#endif

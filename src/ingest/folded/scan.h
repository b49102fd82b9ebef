/* The half of reading folded stacks that needs no run. Files are usually sorted, so most of a line repeats the one
 * before it, and only the rest is split into names. */
#ifndef PK_INGEST_FOLDED_SCAN_H
#define PK_INGEST_FOLDED_SCAN_H

#include "base/containers/index.h"
#include "base/io/input.h"
#include "model/weight.h"

struct pk_folded_line {
    pk_weight weight;
    uint64_t number;
    uint32_t shared, added; /* frames from the previous line, and from the batch's names */
    bool was_cut;
};

struct pk_folded_name {
    struct pk_digest digest;
    uint32_t offset, length; /* in the batch's text */
};

struct pk_folded_batch {
    PK_VEC(struct pk_folded_line) lines;
    PK_VEC(struct pk_folded_name) names;
    PK_VEC(char) text;
};

/* Set the first two and zero the rest. */
struct pk_folded_scanner {
    struct pk_input *input;
    bool skips_bad_lines;
    bool at_end;
    struct pk_folded_skipped {
        uint64_t count, first_line;
    } bad, commented; /* the second are comments that could be stacks */
    uint64_t stacks, stacks_with_two_counts;
    PK_VEC(char) previous;
    PK_VEC(uint32_t) ends; /* of the names in `previous` */
};

/* Replaces the batch's lines with the next ones. After a failure, it holds those before the line at fault. */
PK_MUST_USE bool pk_folded_scan(struct pk_folded_scanner *scanner, struct pk_folded_batch *batch, struct pk_error *err);
void pk_folded_scanner_fini(struct pk_folded_scanner *scanner);
void pk_folded_batch_fini(struct pk_folded_batch *batch);

bool pk_folded_sniff(struct pk_text head);

#endif

/* A run's labels, as reports name and list them. */
#ifndef PK_REPORT_QUERY_LABELS_H
#define PK_REPORT_QUERY_LABELS_H

#include "model/run.h"

/* The label that a sample gets from its profile, after the filters, where a query groups by that. */
#define PK_LABEL_PROFILE "profkit::profile"

/* The id of `key` if some label of the run has it; otherwise 0. */
pk_string_id pk_label_key(const struct pk_run *run, struct pk_text key);
/* A label's value: "io (412)", "2048 B". */
void pk_label_write(struct pk_out *out, const struct pk_run *run, const struct pk_label *label);

/* A key and its values, in the order that the run first has them. */
struct pk_label_values {
    const char *key;
    struct pk_strtab values;
};

/* Fills `out`, which must start zeroed. On failure too, release its values with pk_strtab_fini. */
PK_MUST_USE bool pk_label_values(const struct pk_run *run, pk_string_id key, struct pk_label_values *out,
                                 struct pk_error *err);
/* The first values in words: "eu, us and 3 more". */
void pk_label_write_values(struct pk_out *out, const struct pk_label_values *label, size_t most);

typedef PK_VEC(struct pk_label_values) pk_label_list;

/* The run's first 50 keys, without a block's size and lifetime, which `hist` shows. On failure too, release `out`. */
PK_MUST_USE bool pk_label_list_build(const struct pk_run *run, pk_label_list *out, struct pk_error *err);
void pk_label_list_fini(pk_label_list *list);

#endif

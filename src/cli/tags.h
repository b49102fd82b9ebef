/* Tags as they are typed, KEY=VALUE: giving them to a run, and choosing runs by them. */
#ifndef PK_CLI_TAGS_H
#define PK_CLI_TAGS_H

#include "cli/options.h"
#include "db/listing.h"

/* The row of --tag that chooses runs, for a pk_string_list. */
extern const struct pk_option pk_tag_filter_option[];

PK_MUST_USE bool pk_tags_check(const char *const *tags, size_t count, struct pk_error *err);
/* The tags must have been checked. */
PK_MUST_USE bool pk_tags_apply(struct pk_store *store, int64_t id, const char *const *tags, size_t count,
                               struct pk_error *err);
/* Lists the runs that have every key of `tags`, each with one of the values given for it. If there are tags and no such
 * run, fails with PK_E_NOT_FOUND and says which values exist. `out` starts zeroed; release it after a failure too. */
PK_MUST_USE bool pk_tags_choose(struct pk_store *store, const pk_string_list *tags, struct pk_listing *out,
                                struct pk_error *err);

#endif

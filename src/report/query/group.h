/* What --group means: the name that each frame and each set of labels goes by. */
#ifndef PK_REPORT_QUERY_GROUP_H
#define PK_REPORT_QUERY_GROUP_H

#include "base/containers/map.h"
#include "report/query/labels.h"

enum pk_frame_group {
    PK_BY_NO_FRAME,
    PK_BY_FUNCTION,
    PK_BY_LINE,
    PK_BY_STACK,
    /* Many functions share one of these, so calls within one are a single level. */
    PK_BY_FILE,
    PK_BY_MODULE,
    PK_BY_PACKAGE,
    PK_BY_LANGUAGE
};

/* A row of the table of groups. One that a label feeds needs nothing but its row. */
struct pk_group {
    const char *name;
    enum pk_frame_group by_frame;
    const char *label;
    const char *instead;           /* to suggest when the run cannot feed it */
    const char *measure, *divides; /* if only some measures have the label: the default one, and all of them in words */
};

/* Rewrites a name before names are compared, by writing the new one to `out`. With one, threads and processes also
 * go by their names alone. */
typedef void pk_rename_fn(enum pk_frame_group what, const char *name, struct pk_out *out);

/* One grouping of one run, such as "function", "thread" or "function,size": at most one group of frames, and any
 * number of groups of labels. Keys are ids in the caller's table of names, which several groupings may share. */
struct pk_grouping {
    enum pk_frame_group by_frame;
    bool by_label;
    bool labels_first;    /* whether they were listed before the group of frames */
    uint32_t *frame_keys; /* by frame; 0 if hidden. Functions for PK_BY_STACK and PK_BY_NO_FRAME. */
    uint32_t *label_keys; /* by set of labels, if `by_label` */
    uint32_t no_frames;   /* the key for a stack with no visible frame */
    struct pk_map pairs;  /* for pk_grouping_key */
};

#define PK_NO_FRAMES_NAME "[no stack]"

/* `hidden` is a selection's, or NULL. `rename` may be NULL. A group that the run cannot feed is an error that
 * suggests another. On failure too, release `out` with pk_grouping_fini. */
PK_MUST_USE bool pk_grouping_init(struct pk_grouping *out, const struct pk_run *run, const char *group,
                                  const bool *hidden, pk_rename_fn *rename, struct pk_strtab *names,
                                  struct pk_error *err);
void pk_grouping_fini(struct pk_grouping *grouping);

/* The key of the row for a frame's key under a set of labels: "parse | 2048 B". Just the frame's, without `by_label`.
 */
PK_MUST_USE bool pk_grouping_key(struct pk_grouping *grouping, uint32_t frame_key, pk_labels_id labels,
                                 struct pk_strtab *names, uint32_t *key, struct pk_error *err);

/* The rows in order, then NULL. */
const struct pk_group *pk_group_at(size_t index);

/* These take groups as they are typed, such as "function,size", or NULL. */
bool pk_group_has(const char *groups, const char *name);
/* The first that only some measures can feed, or NULL. */
const struct pk_group *pk_group_of_measure(const char *typed);
/* The one in which neighbouring frames of one name are a single level, or NULL. */
const struct pk_group *pk_group_that_merges(const char *typed);
/* Whether one of them reads the label with this key. */
bool pk_group_reads(const char *groups, const char *key);

/* The key of the label that feeds a group, such as "bytes" for "size"; otherwise `name`. */
struct pk_text pk_group_label(struct pk_text name);
/* Whether the text names a group, rather than a measure. */
bool pk_group_exists(const char *group);
/* The single groups that the run can feed, "label:KEY" included. */
PK_MUST_USE bool pk_group_list(const struct pk_run *run, struct pk_strtab *list, struct pk_error *err);
/* Appends that list to an error, as a sentence. */
void pk_group_append_list(const struct pk_run *run, struct pk_error *err);

#endif

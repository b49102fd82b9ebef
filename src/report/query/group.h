/* What --group means: the name that each frame and each set of labels goes by. */
#ifndef PK_REPORT_QUERY_GROUP_H
#define PK_REPORT_QUERY_GROUP_H

#include "base/containers/map.h"
#include "report/query/select.h"

enum pk_frame_group { PK_BY_NO_FRAME, PK_BY_FUNCTION, PK_BY_LINE, PK_BY_FILE, PK_BY_MODULE, PK_BY_STACK };

/* Rewrites a name before names are compared, by writing the new one to `out`. PK_BY_NO_FRAME stands for the name of
 * a thread or a process. */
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

/* `hidden` is a selection's or a filter's. `rename` may be NULL. A group that the run cannot feed is an error that
 * suggests another. On failure too, release `out` with pk_grouping_fini. */
PK_MUST_USE bool pk_grouping_init(struct pk_grouping *out, const struct pk_run *run, const char *group,
                                  const bool *hidden, pk_rename_fn *rename, struct pk_strtab *names,
                                  struct pk_error *err);
void pk_grouping_fini(struct pk_grouping *grouping);

/* The key of the row for a frame's key under a set of labels: "parse | 2048 B". Just the frame's, without `by_label`.
 */
PK_MUST_USE bool pk_grouping_key(struct pk_grouping *grouping, uint32_t frame_key, pk_labels_id labels,
                                 struct pk_strtab *names, uint32_t *key, struct pk_error *err);

/* Whether the text names a group, rather than a measure. */
bool pk_group_exists(const char *group);
/* The single groups that the run can feed, "label:KEY" included. */
PK_MUST_USE bool pk_group_list(const struct pk_run *run, struct pk_strtab *list, struct pk_error *err);
/* Appends that list to an error, as a sentence. */
void pk_group_append_list(const struct pk_run *run, struct pk_error *err);
/* The id of `key` if some label of the run has it; otherwise 0. */
pk_string_id pk_label_key(const struct pk_run *run, struct pk_text key);
/* Whether the values of a label have the form "NAME (ID)". */
static inline bool pk_label_has_id(struct pk_text key) {
    return pk_text_is(key, PK_LABEL_THREAD) || pk_text_is(key, PK_LABEL_PROCESS);
}

#endif

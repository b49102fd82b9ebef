/* A run on one screen: what `profkit info` shows. */
#ifndef PK_REPORT_SUMMARY_H
#define PK_REPORT_SUMMARY_H

#include "report/query/labels.h"
#include "report/query/select.h"

struct pk_summary_total {
    const char *measure, *unit;
    enum pk_accuracy accuracy;
    pk_weight total;
    struct pk_noise noise;
};

struct pk_summary_row {
    const char *name;
    pk_weight weight;
    struct pk_noise noise;
    pk_weight whole; /* what the weight is a share of: see the section's `share_of` */
};

struct pk_summary_section {
    const char *id;    /* such as "top", "memory", "peak" or "rising"; docs/memory.md lists them */
    const char *title; /* a few words, with a capital */
    const char *measure, *unit, *group;
    const char *share_of;               /* "total"; "peak" for rising; "allocated", by the row itself, for survival */
    bool is_whole;                      /* it is not cut short to fit the screen */
    PK_VEC(struct pk_summary_row) rows; /* at least one, the largest first */
    size_t minor_rows;                  /* the last so many say little beside the rest, and a screen leaves them out */
};

struct pk_summary_counter {
    const char *name, *unit;
    int64_t lowest, highest, last;
};

struct pk_summary_mark {
    const char *name;
    uint64_t count;
    int64_t first, last; /* times */
};

/* Its strings are static, the run's or its own. */
struct pk_summary {
    const struct pk_run *run;
    const char *format;    /* of the first profile */
    const char *command;   /* likewise; "" if it is not known */
    int64_t duration_ns;   /* the longest profile's, or the mean of repeats; 0 if it is not known */
    enum pk_ending ending; /* unclean if any profile's is; clean if all are */
    const char *time_unit; /* as in struct pk_timeline; NULL if the run has no time */
    PK_VEC(struct pk_summary_total) totals;
    bool has_peak_time; /* parts and repeats have no single one */
    int64_t peak_time;
    PK_VEC(struct pk_summary_section) sections;
    PK_VEC(struct pk_summary_counter) counters; /* of the first profile that has any, as are the marks */
    bool repeats_rss; /* its one counter says what `resident` does, and a screen leaves it out */
    PK_VEC(struct pk_summary_mark) marks;
    pk_label_list labels;
    struct pk_notes notes;
    struct pk_strtab names;
};

/* `limit` is the most rows in a section: 0 for all, or PK_SUMMARY_FIT for as many as fit a screen. The query's `by`
 * chooses the first section's measure. The run must outlive `out`. On failure too, release it with pk_summary_fini. */
PK_MUST_USE bool pk_summary_build(struct pk_run *run, const struct pk_query *query, size_t limit,
                                  struct pk_summary *out, struct pk_error *err);
#define PK_SUMMARY_FIT SIZE_MAX
void pk_summary_fini(struct pk_summary *summary);

#endif

/* What the files of the .pkp importer share. It reads the streams twice: one by one, to survey processes and thread
 * names, which may come late, and then merged by time, to replay the events. */
#ifndef PK_INGEST_PKP_PKP_H
#define PK_INGEST_PKP_PKP_H

#include "base/containers/map.h"
#include "ingest/kit/importer.h"
#include "ingest/pkp/reader.h"
#include "ingest/pkp/time.h"
#include "model/events/events.h"
#include "symbol/allocator.h"
#include "symbol/python_scopes.h"
#include "symbol/resolver.h"

/* A process between one `fork` or `exec` and the next. */
struct pkp_image {
    uint32_t pid;
    uint64_t started; /* with the pid, names its process */
    uint64_t flags;
    pk_string_id name, command;
    bool exited, stopped, replaced; /* the last by `exec` */
    bool allocates, has_own_title;
    bool outlived;       /* the command */
    uint32_t account;    /* 1 + its index, or 0 until it is needed */
    bool watches_itself; /* from its first WAIT written inside, those from outside do not count */
    uint32_t open_streams;
    pk_module_id jit;
};

/* The meaning of an id. Which members are set depends on `kind`. */
struct pkp_definition {
    uint8_t kind;
    bool from_malloc;              /* of an origin */
    uint32_t id;                   /* a pk_module_id, pk_frame_id, pk_stack_id, or for an origin a pk_labels_id */
    uint32_t heap_stack;           /* 1 + the stack without the allocator's frames, once that is known */
    uint64_t address;              /* of a module's start, as linked */
    struct pkp_timed_stack *timed; /* of a stack through JIT code that is replaced later, or NULL */
};

/* A frame of the stack that a stream defined last, and the stack down to it. */
struct pkp_level {
    uint64_t definition, offset;
    pk_stack_id stack;
    int64_t until_ns; /* when JIT code in that stack is replaced, on CLOCK_MONOTONIC */
};

#define PKP_NO_IMAGE UINT32_MAX

struct pkp_stream {
    uint32_t id, image; /* the latter indexes `images`, or is PKP_NO_IMAGE in a stream of the whole recording */
    struct pkp_position position;
    int64_t first_ns;
    PK_VEC(struct pkp_definition) definitions;
    PK_VEC(struct pkp_level) levels;
    bool levels_cut;
    uint64_t blocks, last_address;
    uint32_t tid;
    pk_labels_id thread_labels;
    uint64_t last_label_key; /* and what it gave */
    pk_labels_id last_labels;
};

struct pkp_import {
    struct pk_run *run;
    struct pkp_reader reader;
    PK_VEC(struct pkp_image) images; /* in the order in which they began */
    PK_VEC(struct pkp_stream) streams;
    struct pk_map thread_names, thread_name_times; /* by image and tid */
    struct pk_map failed_frees;                    /* see blocks.c */
    struct pkp_memory *memory;
    bool has_states, has_clock[PKP_CLOCKS];

    struct pk_events *events;
    struct pk_resolver *resolver;
    struct pkp_outside *outside;
    struct pk_allocator_frames allocator;
    struct pk_map modules, label_sets;
    PK_VEC(struct pkp_kept_file) kept;
    PK_VEC(struct pkp_code_copy) code_copies;
    struct pk_arena timed_stacks;
    size_t timed_bytes;
    struct pk_python_scopes python_scopes;
    uint32_t clock_measures[PKP_CLOCKS], samples_measure;
    enum pkp_clock counted_clock; /* the one whose samples `samples` counts */
    uint64_t cut_stacks;
    double cpu_ns, unseen_cpu_ns;
    struct pkp_waits waits;
    struct pkp_locks locks;
    struct pkp_unseen unseen;
};

/* Reads the fields of `stream->position`, whose bounds are checked afterwards. */
typedef bool pkp_handler(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err);

/* A kind without a row is skipped. */
struct pkp_kind_row {
    pkp_handler *survey, *replay; /* either may be NULL */
    bool of_recording;            /* it may stand in a stream that has no image */
};

/* Steps of the import, each optional, for a part that keeps its state in a member of `pkp_import`. */
struct pkp_part {
    /* After the survey, with the clocks' measures declared and `events` and `resolver` open. */
    bool (*begin)(struct pkp_import *pkp, struct pk_error *err);
    /* After the last record of an image that has ended. */
    bool (*end_image)(struct pkp_import *pkp, uint32_t image, int64_t time_ns, struct pk_error *err);
    /* After the replay, while those are still open. */
    bool (*finish)(struct pkp_import *pkp, struct pk_error *err);
    /* Always, also after a failure and without `begin`. */
    void (*fini)(struct pkp_import *pkp);
};

/* kinds.c. The parts end with NULL. */
extern const struct pkp_kind_row pkp_kinds[UINT8_MAX + 1];
extern const struct pkp_part *const pkp_parts[];

/* survey.c */
pkp_handler pkp_survey_image, pkp_survey_end, pkp_survey_thread_name, pkp_survey_frame, pkp_survey_tick,
    pkp_survey_alloc;
/* Fills `images`, `streams` and the members that follow them. */
PK_MUST_USE bool pkp_survey(struct pkp_import *pkp, struct pk_error *err);
/* Whether the image's blocks leave the timeline after its last event. */
bool pkp_image_has_ended(const struct pkp_import *pkp, const struct pkp_image *image);
/* Sets the profile's command, times and ending, and adds the notes. */
PK_MUST_USE bool pkp_describe(struct pkp_import *pkp, struct pk_error *err);

/* definitions.c. Reads the stream's present record, which is a MODULE, FRAME, STACK or ORIGIN. */
PK_MUST_USE bool pkp_define(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err);
PK_MUST_USE bool pkp_find(const struct pkp_stream *stream, uint64_t id, enum pkp_kind kind,
                          struct pkp_definition **found, struct pk_error *err);
/* Brings a `timed` stack up to the stream's time. */
PK_MUST_USE bool pkp_renew_stack(struct pkp_import *pkp, const struct pkp_stream *stream, struct pkp_definition *stack,
                                 struct pk_error *err);
extern const struct pkp_part pkp_part_definitions;

static inline int64_t pkp_monotonic_ns(const struct pkp_import *pkp, uint64_t since_start_ns) {
    return (int64_t)((pkp->reader.header.start_ns + since_start_ns) & INT64_MAX);
}

/* interpreters.c */
pkp_handler pkp_replay_unread_interpreter;

/* kept.c */
pkp_handler pkp_survey_kept_file, pkp_survey_kept_piece, pkp_survey_code_copy;
extern const struct pkp_part pkp_part_kept;

/* events.c */
pkp_handler pkp_replay_thread, pkp_replay_context, pkp_replay_tick, pkp_replay_bytes, pkp_replay_promote,
    pkp_replay_free, pkp_replay_counter, pkp_replay_mark, pkp_replay_rss;
/* The stack with that id in the stream; `from_malloc` takes the allocator's frames off it. */
PK_MUST_USE bool pkp_stack_of(struct pkp_import *pkp, const struct pkp_stream *stream, uint64_t id, bool from_malloc,
                              pk_stack_id *stack, struct pk_error *err);
/* The labels of an event: those of its thread, the `added` ones, such as an origin's, and its state. */
PK_MUST_USE bool pkp_labels_of(struct pkp_import *pkp, struct pkp_stream *stream, pk_labels_id added, uint64_t state,
                               pk_labels_id *labels, struct pk_error *err);
/* A stack of one frame that stands for no code. */
PK_MUST_USE bool pkp_synthetic_stack(struct pkp_import *pkp, const char *name, pk_stack_id *stack,
                                     struct pk_error *err);

/* locks.c */
extern const struct pkp_part pkp_locks_part;
pkp_handler pkp_replay_lock, pkp_replay_lock_begin, pkp_replay_lock_end, pkp_replay_lock_wait, pkp_replay_lock_release;

/* processes.c */
pkp_handler pkp_survey_title, pkp_survey_still_running;
PK_MUST_USE bool pkp_note_missing_processes(struct pkp_import *pkp, struct pk_error *err);

/* unseen.c */
extern const struct pkp_part pkp_unseen_part;
pkp_handler pkp_survey_kernel_cpu, pkp_replay_kernel_cpu, pkp_survey_tree_cpu;
/* Tells it of a CPU tick, in both passes. */
PK_MUST_USE bool pkp_unseen_see_tick(struct pkp_import *pkp, struct pkp_stream *stream, uint64_t ns, uint64_t flags,
                                     bool surveying, struct pk_error *err);

/* waits.c */
extern const struct pkp_part pkp_waits_part;
pkp_handler pkp_survey_wait, pkp_replay_wait;
/* Tells it where a CPU tick found the stream's thread. */
PK_MUST_USE bool pkp_waits_see_tick(struct pkp_import *pkp, const struct pkp_stream *stream, pk_stack_id stack,
                                    pk_labels_id labels, struct pk_error *err);

#endif

/* The one in-memory model: a run, which is one or more profiles that share their strings, frames and stacks.
 *
 * Importers add to the newest profile. Read the fields freely, and change them through the functions, except where
 * a field says otherwise. Ids are dense, never change, and 0 means none. After a failure the run may hold part of
 * what was being added, and is only good for pk_run_free. Not thread-safe. */
#ifndef PK_MODEL_RUN_H
#define PK_MODEL_RUN_H

#include "base/containers/strtab.h"
#include "base/containers/tree.h"
#include "base/limits.h"
#include "model/measures.h"
#include "model/note.h"
#include "model/weight.h"

typedef uint32_t pk_string_id;
typedef uint32_t pk_frame_id;
typedef uint32_t pk_stack_id; /* a node of `stacks`, whose key is a frame; 0 is the empty stack */
typedef uint32_t pk_labels_id;

/* The values of these enums are stored. */
enum pk_run_kind { PK_RUN_PARTS, PK_RUN_REPEATS, PK_RUN_SERIES };
enum pk_accuracy { PK_EXACT, PK_SAMPLED, PK_UNKNOWN };
enum pk_ending { PK_ENDING_UNKNOWN, PK_ENDING_CLEAN, PK_ENDING_UNCLEAN };

extern const char *const pk_run_kind_names[3];
extern const char *const pk_accuracy_names[3];
extern const char *const pk_ending_names[3];

/* What ran in a frame. Code of any kind may also be inlined. */
enum pk_frame_kind {
    PK_FRAME_NATIVE,
    PK_FRAME_INTERPRETED,
    PK_FRAME_JIT,
    PK_FRAME_KERNEL,
    PK_FRAME_SYNTHETIC,
    PK_FRAME_RUNTIME, /* native code of an interpreter or a virtual machine; its `language` is the one that it runs */
};
/* Native stands for all that is compiled ahead of time, and for what is not known. */
enum pk_language {
    PK_LANGUAGE_NATIVE,
    PK_LANGUAGE_KERNEL,
    PK_LANGUAGE_PYTHON,
    PK_LANGUAGE_JAVA,
    PK_LANGUAGE_JAVASCRIPT,
    PK_LANGUAGE_RUBY,
    PK_LANGUAGE_PHP,
    PK_LANGUAGE_DOTNET,
    PK_LANGUAGES
};

extern const char *const pk_frame_kind_names[6];
extern const char *const pk_language_names[PK_LANGUAGES];

/* Hashed as bytes, so it has no padding. */
struct pk_frame {
    pk_string_id function; /* never 0: name an unresolved address "libx.so+0x1f0" */
    pk_string_id file;
    uint32_t line;
    uint8_t inlined;   /* 1 if it was inlined into its parent */
    uint8_t kind;      /* an enum pk_frame_kind */
    uint16_t language; /* an enum pk_language */
    pk_string_id module, build_id;
    uint64_t offset; /* in the module */
};

/* The language that a frame's code is in. */
static inline enum pk_language pk_frame_language(const struct pk_frame *frame) {
    return frame->kind == PK_FRAME_KERNEL    ? PK_LANGUAGE_KERNEL
           : frame->kind == PK_FRAME_RUNTIME ? PK_LANGUAGE_NATIVE
                                             : frame->language;
}

/* The labels that feed the groups of the same names. Size (of one block, in bytes) and lifetime (ns) are numbers. */
#define PK_LABEL_SIZE "bytes"
#define PK_LABEL_LIFETIME "lifetime"
#define PK_LABEL_THREAD "thread"   /* "NAME (ID)", or whichever of the two is known */
#define PK_LABEL_PROCESS "process" /* likewise */
#define PK_LABEL_SOURCE "source"
#define PK_LABEL_POOL "pool"
#define PK_LABEL_STATE "state"
#define PK_LABEL_MEMORY "memory"
#define PK_LABEL_WAIT "wait"
#define PK_LABEL_IDLE "idle" /* "yes" for a wait for something to do, else "no" */
#define PK_LABEL_LOCK "lock"

/* Hashed as bytes too. */
struct pk_label {
    pk_string_id key;
    pk_string_id text;
    pk_string_id unit;  /* of a number */
    uint16_t is_number; /* 0 or 1 */
    uint16_t id_length; /* of the ID in the text of a thread or a process that has both a name and an id */
    int64_t number;
};

struct pk_labels {
    const struct pk_label *items;
    size_t count;
};

struct pk_sample {
    uint32_t profile; /* an index of `profiles`; always 0 in a run of parts, whose samples are summed */
    pk_stack_id stack;
    pk_labels_id labels;
};

/* What one profile of a run of parts added to a sample. */
struct pk_share {
    pk_weight weight;
    struct pk_noise noise;
    uint32_t sample;
};

struct pk_measure {
    pk_string_id name, unit;
    enum pk_accuracy accuracy;
    bool unread;         /* the store has the two vectors: call pk_run_read_measure first */
    bool sums_to_zero;   /* by the store's total, while it is unread */
    pk_weight magnitude; /* the sum of the weights' sizes */
    /* By sample. Either may be shorter than `samples`; what is missing is zero. */
    PK_VEC(pk_weight) weights;
    PK_VEC(struct pk_noise) noise;
    PK_VEC(struct pk_share) shares; /* of the newest profile, until pk_parts_finish */
    PK_VEC(uint32_t) share_ids;     /* by sample: one more than its index there */
};

static inline bool pk_measure_is_empty(const struct pk_measure *measure) {
    return measure->unread ? measure->sums_to_zero : !measure->magnitude;
}

/* One imported file or recording. Its importer sets what it knows directly, from `command` on. */
struct pk_profile {
    pk_string_id source, format;
    uint64_t measures; /* bit N: it has measure N */
    pk_string_id command;
    int64_t start_ns, duration_ns; /* since the Unix epoch, and from then; 0 if unknown */
    enum pk_ending ending;         /* of the profiled program */
};

/* How far to trust a profile: a struct pk_note_kind and its values. Reports show it. */
struct pk_note {
    uint32_t profile;
    pk_string_id concerns; /* 0 for every measure */
    pk_string_id text;     /* the kind's wording; without a kind, the sentence itself */
    pk_string_id kind, values;
    uint32_t severity; /* an enum pk_severity, or 0 without a kind */
};

/* Anything else that is known of a profile. Readers ignore keys that they do not know. */
struct pk_property {
    uint32_t profile;
    pk_string_id key;
    int64_t value;
};

/* When the profiled command was started, in ns since the Unix epoch, if `compare` started it. */
#define PK_PROPERTY_LAUNCH "launch.ns"

/* What the user says of a run, such as the commit that it measures. A key appears once. */
struct pk_tag {
    pk_string_id key, value;
};

/* Bytes that stay on disk until they are asked for: events, checkpoints. Their maker defines `kind`. */
struct pk_chunk {
    uint32_t profile, kind;
    int64_t start_ns, end_ns;
    uint64_t bytes;
    bool stored;       /* whether the backing has it, or the scratch file */
    uint64_t location; /* in either */
};

/* The store that a loaded run reads the rest of itself from. */
struct pk_run;
struct pk_backing {
    bool (*read_measure)(void *context, struct pk_run *run, uint32_t measure, struct pk_error *err);
    bool (*read_chunk)(void *context, const struct pk_chunk *chunk, void *bytes, struct pk_error *err);
    void (*release)(void *context);
    void *context;
};

struct pk_run {
    pk_string_id name;            /* set directly */
    pk_string_id default_measure; /* set directly, by an importer whose file declares one, if it is still 0 */
    enum pk_run_kind kind;

    struct pk_strtab strings;
    PK_VEC(struct pk_frame) frames;
    struct pk_tree stacks;
    PK_VEC(struct pk_labels) label_sets;
    PK_VEC(struct pk_sample) samples;
    PK_VEC(struct pk_measure) measures;
    PK_VEC(struct pk_profile) profiles;
    PK_VEC(struct pk_note) notes;
    PK_VEC(struct pk_property) properties;
    PK_VEC(struct pk_chunk) chunks;
    PK_VEC(struct pk_tag) tags; /* of a stored run, by key */

    struct pk_backing backing;
    struct pk_arena label_arena;
    struct pk_index frame_index, label_index, sample_index;
    pk_stack_id newest_sampled;                /* no sample has a higher stack id */
    uint32_t recorded_frames, recorded_stacks; /* see pk_run_seal */
    bool keeps_shares;                         /* see model/parts.h */
    int scratch_fd;                            /* -1 until there is a chunk */
    uint64_t scratch_bytes;
};

PK_MUST_USE bool pk_run_new(enum pk_run_kind kind, struct pk_run **out, struct pk_error *err);
void pk_run_free(struct pk_run *run);

/* Begins the profile that later calls add to. */
PK_MUST_USE bool pk_run_begin_profile(struct pk_run *run, const char *source, const char *format, struct pk_error *err);
/* Checks what the adding functions leave unchecked: ids and depth. Call it after importing and after loading. */
PK_MUST_USE bool pk_run_validate(const struct pk_run *run, struct pk_error *err);

/* Sets `recorded_frames` and `recorded_stacks`, unless they were set since the newest profile began. Later ids are
 * those that reports have made by transforming stacks, and no sample or event has them. */
void pk_run_seal(struct pk_run *run);

/* The newest profile. The pointer is valid until another begins. */
static inline struct pk_profile *pk_run_profile(const struct pk_run *run) {
    return &run->profiles.items[run->profiles.count - 1];
}

static inline uint32_t pk_run_profile_index(const struct pk_run *run) {
    return (uint32_t)run->profiles.count - 1;
}

/* Strings, frames and stacks. */

/* NUL and bytes that are not UTF-8 become \x00 and the like, so every string of a run is valid UTF-8. */
PK_MUST_USE bool pk_run_string(struct pk_run *run, struct pk_text text, pk_string_id *id, struct pk_error *err);

static inline const char *pk_run_text(const struct pk_run *run, pk_string_id id) {
    return pk_strtab_get(&run->strings, id);
}

/* A frame without a function gets the name "[unknown]". */
PK_MUST_USE bool pk_run_frame(struct pk_run *run, struct pk_frame frame, pk_frame_id *id, struct pk_error *err);
/* A frame of which only the name is known. */
PK_MUST_USE bool pk_run_named_frame(struct pk_run *run, struct pk_text name, pk_frame_id *id, struct pk_error *err);

/* Moves `*stack` one call deeper. Start at 0 and go from the root to the leaf. */
PK_MUST_USE static inline bool pk_run_push(struct pk_run *run, pk_stack_id *stack, pk_frame_id frame,
                                           struct pk_error *err) {
    return pk_tree_child(&run->stacks, stack, frame, err);
}

static inline pk_stack_id pk_run_parent(const struct pk_run *run, pk_stack_id stack) {
    return run->stacks.nodes.items[stack].parent;
}

static inline const struct pk_frame *pk_run_leaf(const struct pk_run *run, pk_stack_id stack) {
    return &run->frames.items[run->stacks.nodes.items[stack].key];
}

/* Labels. */

/* Interns a set, and sorts `labels` on the way. A key may repeat. */
PK_MUST_USE bool pk_run_labels(struct pk_run *run, struct pk_label *labels, size_t count, pk_labels_id *id,
                               struct pk_error *err);
/* These move `*id` to the set that also has this label, in place of any with the same key. */
PK_MUST_USE bool pk_run_set_label(struct pk_run *run, pk_labels_id *id, const char *key, struct pk_text text,
                                  struct pk_error *err);
PK_MUST_USE bool pk_run_set_number_label(struct pk_run *run, pk_labels_id *id, const char *key, int64_t number,
                                         const char *unit, struct pk_error *err);
/* A thread or a process, of which either `name` or `id` may be empty. */
PK_MUST_USE bool pk_run_set_owner_label(struct pk_run *run, pk_labels_id *labels, const char *key, struct pk_text name,
                                        struct pk_text id, struct pk_error *err);
struct pk_owner {
    struct pk_text name, id;
};
/* Unless the label has both, its whole text is the name. */
struct pk_owner pk_label_owner(const struct pk_run *run, const struct pk_label *label);
/* The set's first label with `key`, or NULL. It lives as long as the run. */
const struct pk_label *pk_run_find_label(const struct pk_run *run, pk_labels_id id, pk_string_id key);

/* Measures and samples. */

/* Declares that the newest profile has a measure, and gives its index. Of two profiles' accuracies the worse holds. */
PK_MUST_USE bool pk_run_measure(struct pk_run *run, const char *name, const char *unit, enum pk_accuracy accuracy,
                                uint32_t *measure, struct pk_error *err);
bool pk_run_find_measure(const struct pk_run *run, const char *name, uint32_t *measure);
/* The index of the newest profile's sample with this stack and these labels, which is added if it is new. */
PK_MUST_USE bool pk_run_sample(struct pk_run *run, pk_stack_id stack, pk_labels_id labels, uint32_t *sample,
                               struct pk_error *err);
/* Makes room for `count` samples in all, under every measure, which spares copying them as they grow. */
PK_MUST_USE bool pk_run_expect_samples(struct pk_run *run, size_t count, struct pk_error *err);
/* Adds to a sample's weight. Fails if the measure's sum would pass 64 bits. */
PK_MUST_USE bool pk_run_add(struct pk_run *run, uint32_t sample, uint32_t measure, pk_weight weight,
                            struct pk_noise noise, struct pk_error *err);
/* Fetches a measure's weights from the store, if they are still there. */
PK_MUST_USE bool pk_run_read_measure(struct pk_run *run, uint32_t measure, struct pk_error *err);

static inline pk_weight pk_measure_weight(const struct pk_measure *measure, size_t sample) {
    return sample < measure->weights.count ? measure->weights.items[sample] : 0;
}

static inline struct pk_noise pk_measure_noise(const struct pk_measure *measure, size_t sample) {
    return sample < measure->noise.count ? measure->noise.items[sample] : PK_NO_NOISE;
}

/* Notes, properties and chunks, all of the newest profile. */

PK_MUST_USE bool pk_run_add_note(struct pk_run *run, const struct pk_note_kind *kind, const struct pk_value *values,
                                 struct pk_error *err);
/* Appends the note's sentence. */
void pk_run_word_note(const struct pk_run *run, const struct pk_note *note, struct pk_out *out);
/* `concerns` is a unit, the name of a measure, or NULL for all measures. Write whole sentences. */
PK_MUST_USE bool pk_run_note(struct pk_run *run, const char *concerns, struct pk_error *err, const char *format, ...)
    PK_PRINTF(4, 5);
PK_MUST_USE bool pk_run_set_property(struct pk_run *run, const char *key, int64_t value, struct pk_error *err);
bool pk_run_property(const struct pk_run *run, uint32_t profile, const char *key, int64_t *value);
/* Writes the bytes to a scratch file. Chunks keep their order, in the store too. */
PK_MUST_USE bool pk_run_add_chunk(struct pk_run *run, uint32_t kind, int64_t start_ns, int64_t end_ns,
                                  struct pk_text bytes, struct pk_error *err);
/* Replaces the content of the memory output `bytes`. A damaged store can make it anything. */
PK_MUST_USE bool pk_run_read_chunk(const struct pk_run *run, const struct pk_chunk *chunk, struct pk_out *bytes,
                                   struct pk_error *err);

#endif

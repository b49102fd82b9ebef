/* The JSON of Valgrind's DHAT, and of the Rust crate dhat: figures for each stack, and after them the frames. */
#include "ingest/kit/importer.h"
#include "ingest/kit/json_walk.h"
#include "ingest/valgrind/frame.h"
#include "symbol/allocator.h"

#include <inttypes.h>

/* clang-format off */
enum {
    DOCUMENT, VERSION, MODE, COMMAND, HAS_LIVES, HAS_ACCESSES, POINTS, POINT, STACK, STACK_FRAME, FRAMES, FRAME,
    BYTES, BLOCKS, PEAK, LIVE, LIVE_BLOCKS, READ, WRITTEN, PLACES
};
/* clang-format on */
enum { FIGURES = PLACES - BYTES, KNOWN_VERSION = 2 };

static const struct pk_json_place places[] = {
    [VERSION] = {DOCUMENT, PK_JSON_INTEGER, .key = "dhatFileVersion", .telltale = true},
    [MODE] = {DOCUMENT, PK_JSON_STRING, .key = "mode"},
    [COMMAND] = {DOCUMENT, PK_JSON_STRING, .key = "cmd"},
    [HAS_LIVES] = {DOCUMENT, PK_JSON_BOOLEAN, .key = "bklt", .telltale = true},
    [HAS_ACCESSES] = {DOCUMENT, PK_JSON_BOOLEAN, .key = "bkacc", .telltale = true},
    [POINTS] = {DOCUMENT, PK_JSON_ARRAY, .key = "pps"},
    [POINT] = {POINTS, PK_JSON_OBJECT, .key = NULL},
    [STACK] = {POINT, PK_JSON_ARRAY, .key = "fs"},
    [STACK_FRAME] = {STACK, PK_JSON_INTEGER, .key = NULL},
    [FRAMES] = {DOCUMENT, PK_JSON_ARRAY, .key = "ftbl"},
    [FRAME] = {FRAMES, PK_JSON_STRING, .key = NULL},
    [BYTES] = {POINT, PK_JSON_INTEGER, .key = "tb"},
    [BLOCKS] = {POINT, PK_JSON_INTEGER, .key = "tbk"},
    [PEAK] = {POINT, PK_JSON_INTEGER, .key = "gb"},
    [LIVE] = {POINT, PK_JSON_INTEGER, .key = "eb"},
    [LIVE_BLOCKS] = {POINT, PK_JSON_INTEGER, .key = "ebk"},
    [READ] = {POINT, PK_JSON_INTEGER, .key = "rb"},
    [WRITTEN] = {POINT, PK_JSON_INTEGER, .key = "wb"},
};

/* By mode, then by figure. */
enum mode { HEAP, COPY, AD_HOC };
static const char *const measures[][FIGURES][2] = {
    [HEAP] = {{"bytes", PK_UNIT_BYTES},
              {"allocs", PK_UNIT_COUNT},
              {"peak", PK_UNIT_BYTES},
              {"live", PK_UNIT_BYTES},
              {"live-objects", PK_UNIT_COUNT},
              {"bytes-read", PK_UNIT_BYTES},
              {"bytes-written", PK_UNIT_BYTES}},
    [COPY] = {{"bytes-copied", PK_UNIT_BYTES}, {"copies", PK_UNIT_COUNT}},
    [AD_HOC] = {{"units", PK_UNIT_COUNT}, {"events", PK_UNIT_COUNT}},
};

struct point {
    int64_t figures[FIGURES];
    size_t first, end; /* in `stacks` */
};

struct reader {
    struct pk_run *run;
    PK_VEC(struct point) points;
    PK_VEC(uint32_t) stacks; /* indexes of `frames`, leaf first */
    PK_VEC(struct pk_valgrind_frame) frames;
    int64_t version;
    enum mode mode;
    bool has_lives, has_accesses;
    struct pk_allocator_frames allocator;
};

static bool begin(void *context, unsigned place, struct pk_error *err) {
    struct reader *reader = context;
    if (place == POINT && reader->points.count == PK_MAX_FRAMES)
        return pk_fail(err, PK_E_LIMIT, "more than %u stacks, which is the limit", PK_MAX_FRAMES);
    return place != POINT || pk_vec_push(&reader->points, ((struct point){.first = reader->stacks.count}), err);
}

static bool add_frame(struct reader *reader, struct pk_text text, struct pk_error *err) {
    struct pk_valgrind_frame frame = {0};
    if (reader->frames.count == PK_MAX_FRAMES)
        return pk_fail(err, PK_E_LIMIT, "more than %u frames, which is the limit", PK_MAX_FRAMES);
    return (pk_text_is(text, "[root]") ||
            (pk_text_starts(text, "0x") ? pk_valgrind_frame_read(reader->run, text, &frame, err)
                                        : pk_run_named_frame(reader->run, text, &frame.id, err))) &&
           pk_vec_push(&reader->frames, frame, err);
}

static bool end(void *context, unsigned place, const struct pk_json_value *value, struct pk_error *err) {
    struct reader *reader = context;
    switch (place) {
    case VERSION:
        reader->version = value->integer;
        return value->integer == KNOWN_VERSION ||
               pk_fail(err, PK_E_FORMAT, "it is in version %" PRId64 " of DHAT's format. Only %d is read",
                       value->integer, KNOWN_VERSION);
    case MODE:
        reader->mode = pk_text_ends(value->text, "heap") ? HEAP : pk_text_is(value->text, "copy") ? COPY : AD_HOC;
        return true;
    case COMMAND:
        return pk_run_string(reader->run, value->text, &pk_run_profile(reader->run)->command, err);
    case HAS_LIVES:
    case HAS_ACCESSES:
        *(place == HAS_LIVES ? &reader->has_lives : &reader->has_accesses) = value->integer;
        return true;
    case POINT:
        reader->points.items[reader->points.count - 1].end = reader->stacks.count;
        return true;
    case STACK_FRAME:
        if (reader->stacks.count == PK_MAX_NODES)
            return pk_fail(err, PK_E_LIMIT, "its stacks have more than %u frames in all, which is the limit",
                           PK_MAX_NODES);
        return pk_vec_push(&reader->stacks,
                           (uint64_t)value->integer < UINT32_MAX ? (uint32_t)value->integer : UINT32_MAX, err);
    case FRAME:
        return add_frame(reader, value->text, err);
    default:
        if (place >= BYTES)
            reader->points.items[reader->points.count - 1].figures[place - BYTES] = value->integer;
        return value->integer >= 0 || pk_fail(err, PK_E_FORMAT, "\"%s\" is negative", places[place].key);
    }
}

static const struct pk_json_format format = {places, PK_COUNT(places), .begin = begin, .end = end};

static bool find_stack(struct reader *reader, const struct point *point, pk_stack_id *stack, struct pk_error *err) {
    struct pk_run *run = reader->run;
    struct pk_valgrind_frame caller = {0};
    *stack = 0;
    for (size_t i = point->end; i > point->first; i--) {
        if (reader->stacks.items[i - 1] >= reader->frames.count)
            return pk_fail(err, PK_E_FORMAT, "a stack has a frame that is not in \"ftbl\"");
        struct pk_valgrind_frame frame = reader->frames.items[reader->stacks.items[i - 1]];
        /* What Valgrind puts in place of malloc or memcpy. */
        if (pk_text_starts(pk_text_of(pk_base_name(pk_run_text(run, run->frames.items[frame.id].module))),
                           "vgpreload_"))
            break;
        if (frame.id && !pk_valgrind_frame_push(run, stack, caller, frame, err))
            return false;
        caller = frame;
    }
    return reader->mode != HEAP || pk_allocator_trim(&reader->allocator, run, stack, err);
}

static bool add_points(struct reader *reader, struct pk_error *err) {
    struct pk_run *run = reader->run;
    size_t count = (size_t)(reader->mode != HEAP || !reader->has_lives ? PEAK
                            : reader->has_accesses                     ? PLACES
                                                                       : READ) -
                   BYTES;
    uint32_t ids[FIGURES] = {0}, sample;
    bool ok = reader->version || pk_fail(err, PK_E_FORMAT, "it has no \"dhatFileVersion\", so it is not DHAT's");
    for (size_t i = 0; ok && i < count; i++)
        ok = pk_run_measure(run, measures[reader->mode][i][0], measures[reader->mode][i][1], PK_EXACT, &ids[i], err);
    if (ok && !run->default_measure)
        run->default_measure = run->measures.items[ids[0]].name;
    for (size_t at = 0; ok && at < reader->points.count; at++) {
        const struct point *point = &reader->points.items[at];
        pk_stack_id stack;
        ok = find_stack(reader, point, &stack, err) && pk_run_sample(run, stack, 0, &sample, err);
        for (size_t i = 0; ok && i < count; i++)
            ok = pk_run_add(run, sample, ids[i], pk_weight_of(point->figures[i]), PK_NO_NOISE, err);
    }
    return ok;
}

static bool load(const struct pk_import *import, struct pk_error *err) {
    struct reader reader = {.run = import->run};
    bool ok = pk_json_walk(&format, import->input, &reader, err) && add_points(&reader, err);
    pk_vec_free(&reader.points);
    pk_vec_free(&reader.stacks);
    pk_vec_free(&reader.frames);
    pk_allocator_frames_fini(&reader.allocator);
    return ok;
}

const struct pk_importer pk_importer_dhat = {
    .name = "dhat", .description = "Valgrind's DHAT", .extensions = "dhat", .json = &format, .load = load};

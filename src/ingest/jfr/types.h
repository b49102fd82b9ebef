/* The types that a chunk of a Java Flight Recorder file declares, and reading values by them. Ids and the order of
 * fields differ between writers, so the types and the fields that matter are found by name. */
#ifndef PK_INGEST_JFR_TYPES_H
#define PK_INGEST_JFR_TYPES_H

#include "base/containers/map.h"
#include "base/containers/vec.h"
#include "base/io/cursor.h"

/* clang-format off */
enum pk_jfr_kind {
    PK_JFR_OTHER,
    PK_JFR_BYTE, PK_JFR_INTEGER, PK_JFR_FLOAT, PK_JFR_DOUBLE,
    /* These have pools. */
    PK_JFR_STRING, PK_JFR_SYMBOL, PK_JFR_CLASS, PK_JFR_METHOD, PK_JFR_FRAME_TYPE, PK_JFR_TRACE, PK_JFR_THREAD,
    PK_JFR_STATE,
    PK_JFR_FRAME,
    /* Events. */
    PK_JFR_SETTING, PK_JFR_COMMAND, PK_JFR_DATA_LOSS, PK_JFR_SAMPLES_LOST,
    /* Events with a stack. */
    PK_JFR_EXECUTION, PK_JFR_NATIVE_METHOD, PK_JFR_CPU_TIME, PK_JFR_WALL_CLOCK, PK_JFR_ALLOCATION, PK_JFR_NEW_TLAB,
    PK_JFR_OUTSIDE_TLAB, PK_JFR_LIVE_OBJECT, PK_JFR_MALLOC, PK_JFR_MONITOR, PK_JFR_PARK,
    PK_JFR_KINDS
};

/* What a field is for. Fields that no type has both of may share a role. */
enum pk_jfr_role {
    PK_JFR_UNUSED, PK_JFR_START, PK_JFR_SPAN, PK_JFR_PERIOD, PK_JFR_STACK, PK_JFR_WHO, PK_JFR_WHAT, PK_JFR_AMOUNT,
    PK_JFR_SIZE, PK_JFR_ID, PK_JFR_NAME, PK_JFR_TEXT, PK_JFR_TYPE, PK_JFR_FLAG, PK_JFR_ITEMS, PK_JFR_ROLES
};
/* clang-format on */

struct pk_jfr_field {
    uint64_t type_id;
    uint32_t type; /* an index of `types` */
    enum pk_jfr_role role;
    bool is_array, is_key;
    bool is_varint;
};

struct pk_jfr_type {
    uint64_t id;
    enum pk_jfr_kind kind;
    uint32_t first_field, field_count;
    uint32_t span_ns, period_ns; /* in one unit of these fields; 0 for ticks */
};

struct pk_jfr_types {
    PK_VEC(struct pk_jfr_type) types; /* from 1 */
    PK_VEC(struct pk_jfr_field) fields;
    struct pk_map by_id;
    uint32_t by_kind[PK_JFR_KINDS];
    bool is_async_profiler;
};

/* By role: a number or a key. For a string, an array or a nested record, its place in the chunk. 0 if there is none. */
struct pk_jfr_record {
    uint64_t values[PK_JFR_ROLES];
};

/* Seven bits a byte, but a ninth byte has eight. */
static inline uint64_t pk_jfr_integer(struct pk_cursor *cur) {
    uint64_t value = 0;
    for (unsigned shift = 0; cur->at < cur->end; shift += 7) {
        uint64_t byte = *cur->at++;
        if (byte < 0x80 || shift == 56)
            return value | byte << shift;
        value |= (byte & 0x7f) << shift;
    }
    pk_cursor_fail(cur);
    return 0;
}

enum { PK_JFR_POOLED = 2, PK_JFR_UTF8, PK_JFR_UTF16, PK_JFR_LATIN1 };
/* Gives a string's encoding, and its bytes if that is UTF-8 or Latin-1. */
int pk_jfr_string(struct pk_cursor *cur, struct pk_text *bytes);

/* Replaces the types by those of a metadata event, read from after its size and type. */
PK_MUST_USE bool pk_jfr_types_read(struct pk_jfr_types *types, struct pk_cursor *cur, struct pk_error *err);
void pk_jfr_types_fini(struct pk_jfr_types *types);

/* These fail the cursor on a value that does not fit its type. */
void pk_jfr_read(const struct pk_jfr_types *types, uint32_t type, struct pk_cursor *cur, struct pk_jfr_record *out);
void pk_jfr_skip(const struct pk_jfr_types *types, uint32_t type, struct pk_cursor *cur);

#endif

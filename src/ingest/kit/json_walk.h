/* Streams a JSON document past an importer, which lists the places that it cares about. Keys may come in any order.
 * Values at other places are skipped, and a member that is null counts as absent. */
#ifndef PK_INGEST_KIT_JSON_WALK_H
#define PK_INGEST_KIT_JSON_WALK_H

#include "base/io/input.h"
#include "model/weight.h"

enum pk_json_type {
    PK_JSON_OBJECT,
    PK_JSON_ARRAY,
    PK_JSON_STRING,
    PK_JSON_NUMBER, /* these two may also be written in quotes */
    PK_JSON_INTEGER,
    PK_JSON_BOOLEAN, /* `integer` is 0 or 1 */
    PK_JSON_ID,      /* a string or a number, as text */
    PK_JSON_ANY,     /* for an element that must be counted whatever it is; a number too large is null */
};

/* The key of a place for every member of an object that has no place of its own. */
#define PK_JSON_ANY_KEY "*"

/* A place is known by its index in the importer's table, which has fewer than 255. Place 0 is the document. */
struct pk_json_place {
    unsigned parent;
    enum pk_json_type type;
    const char *key;  /* NULL for the elements of an array */
    bool telltale;    /* only this format has such a place */
    bool loose;       /* a value of another type is skipped, and is no error */
    bool nullable;    /* an element may be null */
    unsigned same_as; /* if not 0, the place that this one is taken for: a format that nests in itself */
};

struct pk_json_value {
    struct pk_text text; /* valid during the call */
    pk_weight number;
    int64_t integer;
    bool is_null;
};

struct pk_json_format {
    const struct pk_json_place *places;
    size_t place_count;
    /* An object or an array begins. */
    bool (*begin)(void *context, unsigned place, struct pk_error *err);
    /* A value is complete. For an object or an array, `value` is empty. */
    bool (*end)(void *context, unsigned place, const struct pk_json_value *value, struct pk_error *err);
    /* A member at a place with PK_JSON_ANY_KEY comes next. */
    bool (*key)(void *context, unsigned place, struct pk_text key, struct pk_error *err);
    /* If not 0, the document may be an array, which is taken for this place. The file may then stop between two of its
     * elements, and the array gets no `end`. */
    unsigned bare_array;
};

/* Sets whether `head` is JSON at least as far as a telltale place. Fails only for lack of memory. */
PK_MUST_USE bool pk_json_sniff(const struct pk_json_format *format, struct pk_text head, bool *recognized,
                               struct pk_error *err);
/* Errors name the byte. */
PK_MUST_USE bool pk_json_walk(const struct pk_json_format *format, struct pk_input *input, void *context,
                              struct pk_error *err);

#endif

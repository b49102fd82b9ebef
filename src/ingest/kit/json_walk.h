/* Streams a JSON document past an importer, which lists the places that it cares about. Keys may come in any order.
 * Values at other places are skipped, and a member that is null counts as absent. */
#ifndef PK_INGEST_KIT_JSON_WALK_H
#define PK_INGEST_KIT_JSON_WALK_H

#include "base/io/input.h"
#include "model/weight.h"

enum pk_json_type { PK_JSON_OBJECT, PK_JSON_ARRAY, PK_JSON_STRING, PK_JSON_NUMBER, PK_JSON_INTEGER };

/* A place is known by its index in the importer's table. Place 0 is the document, an object. */
struct pk_json_place {
    unsigned parent;
    enum pk_json_type type;
    const char *key;  /* NULL for the elements of an array */
    bool telltale;    /* only this format has such a place */
    unsigned same_as; /* if not 0, the place that this one is taken for: a format that nests in itself */
};

struct pk_json_value {
    struct pk_text text; /* valid during the call */
    pk_weight number;
    int64_t integer;
};

struct pk_json_format {
    const struct pk_json_place *places;
    size_t place_count;
    /* An object or an array begins. */
    bool (*begin)(void *context, unsigned place, struct pk_error *err);
    /* A value is complete. For an object or an array, `value` is empty. */
    bool (*end)(void *context, unsigned place, const struct pk_json_value *value, struct pk_error *err);
};

/* Whether `head` is JSON at least as far as a telltale place. */
bool pk_json_sniff(const struct pk_json_format *format, struct pk_text head);
/* Errors name the byte. */
PK_MUST_USE bool pk_json_walk(const struct pk_json_format *format, struct pk_input *input, void *context,
                              struct pk_error *err);

#endif

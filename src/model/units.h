/* Amounts as people write and read them. The units that profkit scales are "ns", "bytes" and "count". */
#ifndef PK_MODEL_UNITS_H
#define PK_MODEL_UNITS_H

#include "model/weight.h"

#define PK_UNIT_NS "ns"
#define PK_UNIT_BYTES "bytes"
#define PK_UNIT_COUNT "count"

/* A short string returned by value: use `pk_format_amount(...).text` within one expression, or keep the struct. */
struct pk_amount {
    char text[48];
};

static inline bool pk_unit_is_scaled(const char *unit) {
    return strcmp(unit, PK_UNIT_NS) == 0 || strcmp(unit, PK_UNIT_BYTES) == 0 || strcmp(unit, PK_UNIT_COUNT) == 0;
}

/* Three or four digits and a unit: "1.33 s", "4.16 MiB". Counts keep every digit: "15,006", "12.4". */
struct pk_amount pk_format_amount(pk_weight amount, const char *unit);
/* The same, with "+" before a positive amount. */
struct pk_amount pk_format_change(pk_weight amount, const char *unit);

/* Translates a unit as a file or a user spells it ("microseconds", "ms", "kB", "MiB") into ours and the factor to it.
 * kB, MB and GB are powers of 1000; K, M, G, KiB, MiB and GiB of 1024. False if it is none that we know. */
bool pk_unit_convert(struct pk_text spelled, const char **unit, int64_t *factor);
/* Reads "20MB", "1.5s" or "300" as an amount of `unit`. A time needs its unit, unless it is 0. */
PK_MUST_USE bool pk_parse_amount(const char *text, const char *unit, pk_weight *amount, struct pk_error *err);

#endif

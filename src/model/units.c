#include "model/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <strings.h>

#define SECOND 1000000000LL

struct scale {
    const char *unit;
    int64_t factor;
    bool shown;            /* whether output uses it, under its first spelling */
    const char *spellings; /* separated by spaces */
};

static const struct scale scales[] = {
    {PK_UNIT_NS, 1, true, "ns nanosecond nanoseconds nsec"},
    {PK_UNIT_NS, 1000, true, "µs us microsecond microseconds usec"},
    {PK_UNIT_NS, 1000000, true, "ms millisecond milliseconds msec"},
    {PK_UNIT_NS, SECOND, true, "s second seconds sec"},
    {PK_UNIT_NS, 60 * SECOND, false, "min minute minutes m"},
    {PK_UNIT_NS, 3600 * SECOND, false, "h hour hours"},
    {PK_UNIT_BYTES, 1, true, "B byte bytes"},
    {PK_UNIT_BYTES, 1LL << 10, true, "KiB K kilobyte kilobytes"},
    {PK_UNIT_BYTES, 1LL << 20, true, "MiB M megabyte megabytes"},
    {PK_UNIT_BYTES, 1LL << 30, true, "GiB G gigabyte gigabytes"},
    {PK_UNIT_BYTES, 1LL << 40, true, "TiB T"},
    {PK_UNIT_BYTES, 1LL << 50, true, "PiB"},
    {PK_UNIT_BYTES, 1000, false, "kB"},
    {PK_UNIT_BYTES, 1000000, false, "MB"},
    {PK_UNIT_BYTES, 1000000000, false, "GB"},
    {PK_UNIT_BYTES, 1000000000000, false, "TB"},
    {PK_UNIT_COUNT, 1, false, "count"},
};

static const struct scale *find_spelling(struct pk_text spelled, const char *unit,
                                         int (*compare)(const char *, const char *, size_t)) {
    for (size_t i = 0; i < PK_COUNT(scales); i++) {
        struct pk_text rest = pk_text_of(scales[i].spellings), word;
        while ((!unit || strcmp(unit, scales[i].unit) == 0) && pk_text_take_word(&rest, &word))
            if (word.length == spelled.length && compare(word.at, spelled.at, word.length) == 0)
                return &scales[i];
    }
    return NULL;
}

/* `unit` may be NULL for any. Only its case tells "M" from "m". */
static const struct scale *find_scale(struct pk_text spelled, const char *unit) {
    const struct scale *scale = find_spelling(spelled, unit, strncmp);
    return scale ? scale : find_spelling(spelled, unit, strncasecmp);
}

bool pk_unit_convert(struct pk_text spelled, const char **unit, int64_t *factor) {
    const struct scale *scale = find_scale(spelled, NULL);
    if (scale) {
        *unit = scale->unit;
        *factor = scale->factor;
    }
    return scale != NULL;
}

bool pk_parse_amount(const char *text, const char *unit, pk_weight *amount, struct pk_error *err) {
    bool is_time = strcmp(unit, PK_UNIT_NS) == 0, is_size = strcmp(unit, PK_UNIT_BYTES) == 0;
    struct pk_text rest = pk_text_of(text);
    bool is_number = pk_weight_take(&rest, amount) && *amount >= 0;
    rest = pk_text_trim(rest);
    const struct scale *scale = find_scale(rest, unit);
    if (!is_number || (!scale && (rest.length || (is_time && *amount))))
        return pk_fail(err, PK_E_USAGE, "'%s' is not %s", text,
                       is_time   ? "a time with a unit, such as 250ms, 10s or 2min"
                       : is_size ? "a size, such as 512, 64KiB or 20MB"
                                 : "a plain number");
    int64_t factor = scale ? scale->factor : 1;
    if (*amount > PK_WEIGHT_MAX / factor)
        return pk_fail(err, PK_E_USAGE, "'%s' is too large", text);
    *amount *= factor;
    return true;
}

/* Appends `digits` with commas between the thousands. */
static void append_number(struct pk_amount *amount, const char *digits) {
    size_t used = strlen(amount->text), whole = strcspn(digits, ".");
    for (size_t i = 0; digits[i] && used + 2 < sizeof amount->text; i++) {
        if (i && i < whole && (whole - i) % 3 == 0)
            amount->text[used++] = ',';
        amount->text[used++] = digits[i];
    }
    amount->text[used] = '\0';
}

static struct pk_amount format(pk_weight weight, const char *unit, const char *plus) {
    struct pk_amount amount = {{0}};
    snprintf(amount.text, sizeof amount.text, "%s", weight < 0 ? "-" : weight > 0 ? plus : "");
    weight = pk_weight_abs(weight);
    const struct scale *scale = NULL;
    for (size_t i = 0; weight && i < PK_COUNT(scales); i++)
        if (scales[i].shown && strcmp(scales[i].unit, unit) == 0 &&
            (!scale || pk_weight_real(weight) >= 0.9995 * (double)scales[i].factor))
            scale = &scales[i];
    int64_t factor = scale ? scale->factor : 1;
    double value = pk_weight_real(weight) / (double)factor;
    char digits[32];
    if (factor == 1 && (weight % PK_WEIGHT_ONE == 0 || value >= 1000))
        snprintf(digits, sizeof digits, "%" PRId64, pk_weight_round(weight));
    else if (value < 0.9995)
        snprintf(digits, sizeof digits, "%.*f", value < 1e-7 ? 9 : (int)(1 - floor(log10(value))), value);
    else
        snprintf(digits, sizeof digits, "%.*f", value < 9.995 ? 2 : value < 99.95 || factor == 1 ? 1 : 0, value);
    append_number(&amount, digits);
    if (scale) {
        size_t used = strlen(amount.text);
        snprintf(amount.text + used, sizeof amount.text - used, " %.*s", (int)strcspn(scale->spellings, " "),
                 scale->spellings);
    }
    return amount;
}

struct pk_amount pk_format_amount(pk_weight amount, const char *unit) {
    return format(amount, unit, "");
}

struct pk_amount pk_format_change(pk_weight amount, const char *unit) {
    return format(amount, unit, "+");
}

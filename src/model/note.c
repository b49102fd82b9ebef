#include "model/note.h"

#include "model/units.h"

#include <inttypes.h>

enum { SEPARATOR = 0x1f, MOST_VALUE_BYTES = 1000 };

static void pack_text(struct pk_text text, struct pk_out *out) {
    size_t length = text.length < MOST_VALUE_BYTES ? text.length : MOST_VALUE_BYTES;
    while (length && length < text.length && (text.at[length] & 0xc0) == 0x80)
        length--;
    for (size_t i = 0; i < length; i++)
        pk_out_bytes(out, text.at[i] == SEPARATOR || !text.at[i] ? "?" : &text.at[i], 1);
    if (length < text.length)
        pk_out_string(out, "…");
}

void pk_note_pack(const struct pk_value *values, struct pk_out *out) {
    for (; values && values->type != PK_VALUE_NULL; values++) {
        if (values->type == PK_VALUE_INT)
            pk_out_printf(out, "%" PRId64, values->whole);
        else if (values->type == PK_VALUE_REAL)
            pk_out_printf(out, "%.4g", values->real);
        else
            pack_text(values->bytes, out);
        pk_out_bytes(out, &(char){SEPARATOR}, 1);
    }
}

static void put_value(struct pk_text value, struct pk_text unit, struct pk_out *out) {
    static const char *const units[] = {PK_UNIT_COUNT, PK_UNIT_BYTES, PK_UNIT_NS};
    struct pk_text rest = value;
    pk_weight amount;
    for (size_t i = 0; i < PK_COUNT(units); i++)
        if (pk_text_is(unit, units[i]) && pk_weight_take(&rest, &amount)) {
            pk_out_string(out, pk_format_amount(amount, units[i]).text);
            return;
        }
    pk_out_bytes(out, value.at, value.length);
}

void pk_note_word(const char *wording, struct pk_text packed, struct pk_out *out) {
    struct pk_text value = {"", 0};
    for (const char *open, *close; (open = strchr(wording, '{')) && (close = strchr(open, '}')); wording = close + 1) {
        pk_out_bytes(out, wording, (size_t)(open - wording));
        struct pk_text inside = pk_text_between(open + 1, close);
        if (pk_text_is(inside, "s"))
            pk_out_string(out, pk_text_is(value, "1") ? "" : "s");
        else if (pk_text_split(&packed, SEPARATOR, &value))
            put_value(value, inside, out);
        else
            pk_out_bytes(out, open, inside.length + 2);
    }
    pk_out_string(out, wording);
}

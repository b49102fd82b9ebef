#include "db/blocks.h"

#include "base/io/cursor.h"

#include <math.h>

bool pk_block_take_ids(const char **text, uint32_t ids[PK_BLOCK_ITEMS], size_t *count, struct pk_error *err) {
    const char *at = *text;
    size_t found = 0;
    for (char separator = '['; *at == separator && found < PK_BLOCK_ITEMS; separator = ',') {
        uint32_t id = 0;
        while (pk_is_digit(*++at))
            id = id * 10 + (uint32_t)(*at - '0');
        ids[found++] = id;
    }
    if (!pk_expect(found && (!*count || found == *count) && at[0] == ']' && !at[1], "lists", err))
        return false;
    *count = found;
    *text = at + 2;
    return true;
}

bool pk_block_ids(sqlite3_stmt *row, int column, uint32_t ids[PK_BLOCK_ITEMS], size_t *count, struct pk_error *err) {
    struct pk_text text;
    return pk_sql_bytes(row, column, &text, err) && pk_block_take_ids(&text.at, ids, count, err);
}

bool pk_block_numbers(sqlite3_stmt *row, int column, struct pk_weight_block *out, struct pk_error *err) {
    struct pk_text text;
    out->count = 0;
    out->has_noise = false;
    if (!pk_sql_bytes(row, column, &text, err))
        return false;
    if (pk_text_is(text, "[]"))
        return true;
    for (char separator = '['; text.at[0] == separator && out->count < PK_BLOCK_ITEMS; separator = ',') {
        text = pk_text_after(text, 1);
        if (!pk_expect(pk_weight_take(&text, &out->weights[out->count++]), "weights", err))
            return false;
    }
    return pk_expect(pk_text_is(text, "]"), "weights", err);
}

static struct pk_noise read_noise(struct pk_cursor *cur, pk_weight weight) {
    uint64_t head = pk_cursor_varint(cur);
    struct pk_noise noise = {.observations = head / PK_VARIANCE_FORMS};
    if (head % PK_VARIANCE_FORMS == PK_VARIANCE_OF_TICKS)
        return pk_noise_of_ticks(noise.observations, weight);
    if (head % PK_VARIANCE_FORMS == PK_VARIANCE_FOLLOWS)
        noise.variance = pk_cursor_f64(cur);
    if (!isfinite(noise.variance) || noise.variance < 0)
        pk_cursor_fail(cur);
    return noise;
}

bool pk_block_weights(sqlite3_stmt *row, int column, struct pk_weight_block *out, struct pk_error *err) {
    struct pk_text bytes;
    if (!pk_block_numbers(row, column, out, err) || !pk_sql_bytes(row, column + 1, &bytes, err))
        return false;
    struct pk_cursor cur = pk_cursor_over(bytes, 0);
    out->has_noise = bytes.length > 0;
    for (size_t i = 0; out->has_noise && i < out->count; i++)
        out->noise[i] = read_noise(&cur, out->weights[i]);
    return pk_expect(pk_cursor_ok(&cur), "weights", err);
}

void pk_block_write_noise(struct pk_out *out, pk_weight weight, struct pk_noise noise) {
    unsigned form = noise.variance > 0 ? PK_VARIANCE_FOLLOWS : PK_VARIANCE_ZERO;
    if (form && noise.variance == pk_noise_of_ticks(noise.observations, weight).variance)
        form = PK_VARIANCE_OF_TICKS;
    pk_out_varint(out, noise.observations * PK_VARIANCE_FORMS + form);
    if (form == PK_VARIANCE_FOLLOWS)
        pk_out_f64(out, noise.variance);
}

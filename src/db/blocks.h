/* Reading the rows of the _blocks tables, which hold lists as JSON arrays. Private to db/. */
#ifndef PK_DB_BLOCKS_H
#define PK_DB_BLOCKS_H

#include "db/sql.h"

/* Items in a row. The views have the same figure. */
enum { PK_BLOCK_ITEMS = 64 };

/* How pk_weight_blocks.noise gives a variance. */
enum { PK_VARIANCE_ZERO, PK_VARIANCE_OF_TICKS, PK_VARIANCE_FOLLOWS, PK_VARIANCE_FORMS = 4 };

/* Takes an array of ids and its NUL. `*count` is 0, or the number that it must have. */
PK_MUST_USE bool pk_block_take_ids(const char **text, uint32_t ids[PK_BLOCK_ITEMS], size_t *count,
                                   struct pk_error *err);
PK_MUST_USE bool pk_block_ids(sqlite3_stmt *row, int column, uint32_t ids[PK_BLOCK_ITEMS], size_t *count,
                              struct pk_error *err);

struct pk_weight_block {
    pk_weight weights[PK_BLOCK_ITEMS];
    struct pk_noise noise[PK_BLOCK_ITEMS];
    size_t count;
    bool has_noise; /* otherwise `noise` is not set */
};

/* An array of weights, without noise. */
PK_MUST_USE bool pk_block_numbers(sqlite3_stmt *row, int column, struct pk_weight_block *out, struct pk_error *err);
/* The same, with their noise from the next column. */
PK_MUST_USE bool pk_block_weights(sqlite3_stmt *row, int column, struct pk_weight_block *out, struct pk_error *err);
void pk_block_write_noise(struct pk_out *out, pk_weight weight, struct pk_noise noise);

#endif

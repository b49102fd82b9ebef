/* What the two halves of saving a run share: the rows on their way, and the block being written. Private to db/. */
#ifndef PK_DB_WRITER_H
#define PK_DB_WRITER_H

#include "db/blocks.h"
#include "db/inserts.h"
#include "db/origin.h"

enum { PK_BLOCK_ARRAYS = 3 };

struct pk_writer {
    struct pk_inserts rows; /* without a store for a writer on another thread */
    struct pk_run *run;
    int64_t id;
    struct pk_extent stored;
    struct pk_out arrays[PK_BLOCK_ARRAYS]; /* the columns of the block being written */
};

static inline struct pk_value pk_writer_text(const struct pk_writer *writer, pk_string_id id) {
    return PK_TEXT(pk_strtab_text(&writer->run->strings, id));
}

/* Where the next element of a column's array goes. */
static inline struct pk_out *pk_writer_element(struct pk_writer *writer, size_t column) {
    struct pk_out *array = &writer->arrays[column];
    pk_out_char(array, array->bytes.count ? ',' : '[');
    return array;
}

static inline size_t pk_block_length(size_t first, size_t count) {
    return count - first < PK_BLOCK_ITEMS ? count - first : PK_BLOCK_ITEMS;
}

/* Closes a column's array. */
struct pk_value pk_writer_array(struct pk_writer *writer, size_t column);
/* Sends a row, which in an append replaces any that has its key, and empties the arrays. */
PK_MUST_USE bool pk_writer_put(struct pk_writer *writer, const struct pk_insert *insert, const struct pk_value *values,
                               size_t count, struct pk_error *err);
void pk_writer_fini(struct pk_writer *writer);

#endif

/* Byte strings, interned under dense ids. Id 0 is the empty string, so a zeroed table is ready. Not thread-safe. */
#ifndef PK_BASE_CONTAINERS_STRTAB_H
#define PK_BASE_CONTAINERS_STRTAB_H

#include "base/containers/arena.h"
#include "base/containers/index.h"
#include "base/containers/vec.h"
#include "base/text.h"

struct pk_strtab {
    PK_VEC(struct pk_text) texts; /* the string with id N is item N - 1 */
    size_t bytes;
    struct pk_arena arena;
    struct pk_index index; /* catches up with `texts` when a lookup needs it */
};

/* Copies `text` if it is new. Failure leaves the ids unchanged. */
PK_MUST_USE bool pk_strtab_intern(struct pk_strtab *tab, struct pk_text text, uint32_t *id, struct pk_error *err);
/* Gives `text` the next id without looking for it: for loading a table whose strings are known to differ. */
PK_MUST_USE bool pk_strtab_append(struct pk_strtab *tab, struct pk_text text, struct pk_error *err);
/* The id of `text`, or 0. */
uint32_t pk_strtab_find(const struct pk_strtab *tab, struct pk_text text);
void pk_strtab_fini(struct pk_strtab *tab);

/* One more than the highest id. */
static inline uint32_t pk_strtab_size(const struct pk_strtab *tab) {
    return (uint32_t)tab->texts.count + 1;
}

/* The text has a NUL after it, and lives as long as the table. */
static inline struct pk_text pk_strtab_text(const struct pk_strtab *tab, uint32_t id) {
    return id ? tab->texts.items[id - 1] : (struct pk_text){"", 0};
}

static inline const char *pk_strtab_get(const struct pk_strtab *tab, uint32_t id) {
    return pk_strtab_text(tab, id).at;
}

#endif

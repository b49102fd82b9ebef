#ifndef PK_SYMBOL_PLACE_H
#define PK_SYMBOL_PLACE_H

#include "base/containers/vec.h"

#include <stdint.h>

/* One frame of an address. The texts live as long as the binary. */
struct pk_place {
    const char *function; /* NULL if it has no name */
    const char *file;     /* "" if unknown */
    uint32_t line;
};

typedef PK_VEC(struct pk_place) pk_places;

#endif

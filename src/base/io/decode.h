/* The encodings that pk_input undoes. Private to base/. */
#ifndef PK_BASE_IO_DECODE_H
#define PK_BASE_IO_DECODE_H

#include "base/error.h"
#include "base/text.h"

struct pk_decoding {
    void *state;
    struct pk_text source; /* `step` removes what it used */
    char *target;          /* `step` writes here and advances it, lowering `room` */
    size_t room;
    bool may_end; /* whether the stream is whole if the source ends here */
};

struct pk_decoder {
    const char *name;
    bool (*recognize)(struct pk_text head);
    void *(*open)(void); /* NULL when out of memory */
    /* Makes progress whenever it has PK_DECODE_STEP bytes both of source and of room. */
    bool (*step)(struct pk_decoding *decoding, struct pk_error *err);
    void (*close)(void *state);
};

enum { PK_DECODE_STEP = 4 };

/* The decoder for a stream that starts with `head`, or NULL. */
const struct pk_decoder *pk_decoder_for(struct pk_text head);

#endif

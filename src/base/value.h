/* One value of SQL. It owns nothing. */
#ifndef PK_BASE_VALUE_H
#define PK_BASE_VALUE_H

#include "base/text.h"

struct pk_value {
    enum { PK_VALUE_NULL, PK_VALUE_INT, PK_VALUE_REAL, PK_VALUE_TEXT, PK_VALUE_BLOB } type;
    int64_t whole;
    double real;
    struct pk_text bytes;
};

#define PK_NULL ((struct pk_value){.type = PK_VALUE_NULL})
#define PK_INT(number) ((struct pk_value){.type = PK_VALUE_INT, .whole = (int64_t)(number)})
#define PK_REAL(number) ((struct pk_value){.type = PK_VALUE_REAL, .real = (number)})
#define PK_TEXT(text) ((struct pk_value){.type = PK_VALUE_TEXT, .bytes = (text)})
#define PK_STRING(string) PK_TEXT(pk_text_of(string))
#define PK_BLOB(text) ((struct pk_value){.type = PK_VALUE_BLOB, .bytes = (text)})

#endif

/* The one error type. A fallible function returns false and fills the caller's `err`; only the CLI prints it. */
#ifndef PK_BASE_ERROR_H
#define PK_BASE_ERROR_H

#include <stdbool.h>

#define PK_MUST_USE __attribute__((warn_unused_result))
#define PK_PRINTF(format_at, args_at) __attribute__((format(printf, format_at, args_at)))
#define PK_COUNT(array) (sizeof(array) / sizeof((array)[0]))

enum pk_code {
    PK_OK,
    PK_E_MEMORY,
    PK_E_IO,
    PK_E_FORMAT,    /* bad input */
    PK_E_LIMIT,     /* input past a limit of base/limits.h, or a sum that overflows */
    PK_E_USAGE,     /* a request that makes no sense, or that this run cannot answer */
    PK_E_NOT_FOUND, /* no such run, store or function */
    PK_E_STORE,
    PK_E_FULL, /* the store's disk has no room */
};

struct pk_error {
    enum pk_code code;
    char text[1024];
};

void pk_error_set(struct pk_error *err, enum pk_code code, const char *format, ...) PK_PRINTF(3, 4);
void pk_error_set_errno(struct pk_error *err, const char *format, ...) PK_PRINTF(2, 3);
void pk_error_prepend(struct pk_error *err, const char *format, ...) PK_PRINTF(2, 3);
void pk_error_append(struct pk_error *err, const char *format, ...) PK_PRINTF(2, 3);

static inline bool pk_false(void) {
    return false;
}

/* These evaluate to false. They are macros so that analyzers, which do not follow variadic calls, can see that. */
#define pk_fail(err, code, ...) (pk_error_set(err, code, __VA_ARGS__), pk_false())
/* Appends ": " and the text of `errno`. */
#define pk_fail_errno(err, ...) (pk_error_set_errno(err, __VA_ARGS__), pk_false())
#define pk_fail_memory(err) pk_fail(err, PK_E_MEMORY, "out of memory")
/* Prepends what this layer alone knows, and ": ". */
#define pk_wrap(err, ...) (pk_error_prepend(err, __VA_ARGS__), pk_false())

#endif

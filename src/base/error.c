#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static PK_PRINTF(2, 0) void append(struct pk_error *err, const char *format, va_list args) {
    size_t used = strlen(err->text);
    vsnprintf(err->text + used, sizeof err->text - used, format, args);
}

static PK_PRINTF(3, 0) void set(struct pk_error *err, enum pk_code code, const char *format, va_list args) {
    err->code = code;
    vsnprintf(err->text, sizeof err->text, format, args);
}

void pk_error_set(struct pk_error *err, enum pk_code code, const char *format, ...) {
    va_list args;
    va_start(args, format);
    set(err, code, format, args);
    va_end(args);
}

void pk_error_set_errno(struct pk_error *err, const char *format, ...) {
    int cause = errno;
    va_list args;
    va_start(args, format);
    set(err, cause == ENOMEM ? PK_E_MEMORY : PK_E_IO, format, args);
    va_end(args);
    pk_error_append(err, ": %s", strerror(cause));
}

void pk_error_prepend(struct pk_error *err, const char *format, ...) {
    struct pk_error inner = *err;
    va_list args;
    va_start(args, format);
    set(err, inner.code, format, args);
    va_end(args);
    pk_error_append(err, ": %s", inner.text);
}

void pk_error_append(struct pk_error *err, const char *format, ...) {
    va_list args;
    va_start(args, format);
    append(err, format, args);
    va_end(args);
}

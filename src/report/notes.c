#include "report/notes.h"

#include <stdarg.h>
#include <stdio.h>

bool pk_notes_add(struct pk_notes *notes, struct pk_error *err, const char *format, ...) {
    char text[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    uint32_t id;
    return pk_strtab_intern(&notes->texts, pk_text_of(text), &id, err);
}

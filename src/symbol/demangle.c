#include "symbol/demangle.h"

#include "base/limits.h"

#include <demangle.h>
#include <setjmp.h>

struct printer {
    struct pk_out *out;
    size_t room;
    jmp_buf too_long;
};

/* Back references let a short symbol stand for terabytes, and the demanglers have no other way to be stopped. */
static void append(const char *text, size_t length, void *context) {
    struct printer *printer = context;
    if (length > printer->room)
        longjmp(printer->too_long, 1);
    printer->room -= length;
    pk_out_bytes(printer->out, text, length);
}

/* The length without a symbol version and without suffixes such as ".constprop.0.cold". Go names hold dots too. */
static size_t stem_length(const char *symbol) {
    static const char *const suffixes[] = {".cold",  ".part.",   ".isra.",     ".constprop.",
                                           ".llvm.", ".__uniq.", ".lto_priv.", ".localalias"};
    size_t length = *symbol ? 1 + strcspn(symbol + 1, "@") : 0;
    for (const char *dot = symbol; *dot && (dot = strchr(dot + 1, '.')) && dot < symbol + length;) {
        for (size_t i = 0; i < PK_COUNT(suffixes); i++) {
            size_t matched = strlen(suffixes[i]);
            if (strncmp(dot, suffixes[i], matched) == 0 &&
                (!dot[matched] || dot[matched] == '.' || pk_is_digit(dot[matched])))
                return (size_t)(dot - symbol);
        }
    }
    return length;
}

static bool try_demangler(int (*demangler)(const char *, int, demangle_callbackref, void *), int options,
                          const char *symbol, struct pk_out *out) {
    size_t before = out->bytes.count;
    struct printer printer = {.out = out, .room = PK_MAX_NAME_BYTES};
    if (!setjmp(printer.too_long)) {
        if (demangler(symbol, options, append, &printer))
            return true;
    }
    out->bytes.count = before;
    return false;
}

void pk_demangle(struct pk_out *out, const char *symbol) {
    char stem[4096];
    size_t length = stem_length(symbol);
    if (pk_is_mangled(symbol) && length < sizeof stem) {
        memcpy(stem, symbol, length);
        stem[length] = '\0';
        /* Rust's older scheme is also valid C++, so it goes first. */
        if (try_demangler(rust_demangle_callback, 0, stem, out) ||
            try_demangler(cplus_demangle_v3_callback, DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP, stem, out))
            return;
    }
    pk_out_bytes(out, symbol, length);
}

#include "symbol/demangle.h"

#include "base/limits.h"

#include <ctype.h>
#include <demangle.h>
#include <setjmp.h>

enum { MAX_MANGLED_BYTES = 4096 };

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

bool pk_is_mangled_as_internal(const char *symbol) {
    for (const char *mark = symbol; (mark = strchr(mark + 1, 'L'));)
        if (pk_is_digit(mark[1]) || strncmp(mark, "L__N_", strlen("L__N_")) == 0)
            return true;
    return false;
}

/* Go names hold dots too. */
size_t pk_symbol_stem_length(const char *symbol) {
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

/* In a Rust symbol, "G" and a number of base 62 bind that many lifetimes. libiberty counts through them even where it
 * prints nothing, so `append` cannot stop it. The same letters can be part of a name or a hash, and only then does the
 * symbol still parse with another letter for the "G". */
static bool binds_countless_lifetimes(const char *symbol, struct pk_out *out) {
    enum { MANY_DIGITS = 3 };
    char probe[MAX_MANGLED_BYTES];
    size_t length = strlen(symbol), digits = 0, before = out->bytes.count;
    memcpy(probe, symbol, length + 1);
    for (size_t i = length - 1; i; i--) {
        if (symbol[i] == 'G' && digits >= MANY_DIGITS && (symbol[i - 1] == 'F' || symbol[i - 1] == 'D'))
            probe[i] = 'H';
        digits = isalnum((unsigned char)symbol[i]) ? digits + 1 : 0;
    }
    bool binds = strcmp(probe, symbol) != 0 && !try_demangler(rust_demangle_callback, 0, probe, out);
    out->bytes.count = before;
    return binds;
}

static bool try_rust(const char *symbol, struct pk_out *out) {
    return (symbol[1] != 'R' || !binds_countless_lifetimes(symbol, out)) &&
           try_demangler(rust_demangle_callback, 0, symbol, out);
}

void pk_demangle(struct pk_out *out, const char *symbol) {
    char stem[MAX_MANGLED_BYTES];
    size_t length = pk_symbol_stem_length(symbol);
    if (pk_is_mangled(symbol) && length < sizeof stem) {
        memcpy(stem, symbol, length);
        stem[length] = '\0';
        /* Rust's older scheme is also valid C++, so it goes first. */
        if (try_rust(stem, out) ||
            try_demangler(cplus_demangle_v3_callback, DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP, stem, out))
            return;
    }
    pk_out_bytes(out, symbol, length);
}

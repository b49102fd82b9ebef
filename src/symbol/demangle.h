/* C++ and Rust linkage names, as people read them. */
#ifndef PK_SYMBOL_DEMANGLE_H
#define PK_SYMBOL_DEMANGLE_H

#include "base/io/out.h"

static inline bool pk_is_mangled(const char *symbol) {
    return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
}

/* Whether a C++ symbol says that it is static, or in an anonymous namespace. */
bool pk_is_mangled_as_internal(const char *symbol);

/* The length without a symbol version and without suffixes such as ".constprop.0.cold". */
size_t pk_symbol_stem_length(const char *symbol);

/* Appends the readable form of `symbol`. A C++ name keeps its parameters, so overloads stay apart, and loses its
 * return type; a Rust name loses its hash. What a compiler adds to a part or a copy of a function (".cold",
 * ".isra.0") is dropped, so that all count as that function. Any other name is appended as it is. */
void pk_demangle(struct pk_out *out, const char *symbol);

#endif

#include "symbol/runtimes.h"

static const struct {
    const char *stem; /* of a base name, before any version or suffix */
    enum pk_language language;
} runtimes[] = {
    {"python", PK_LANGUAGE_PYTHON},      {"libpython", PK_LANGUAGE_PYTHON}, {"platform-python", PK_LANGUAGE_PYTHON},
    {"libjvm", PK_LANGUAGE_JAVA},        {"node", PK_LANGUAGE_JAVASCRIPT},  {"nodejs", PK_LANGUAGE_JAVASCRIPT},
    {"libnode", PK_LANGUAGE_JAVASCRIPT},
};

enum pk_language pk_runtime_language(const char *path) {
    const char *name = pk_base_name(path);
    /* The modules of Python's own library, which some builds have inside the interpreter. */
    if (pk_text_ends(pk_text_between(path, name), "/lib-dynload/"))
        return PK_LANGUAGE_PYTHON;
    struct pk_text stem = {name, strcspn(name, "0123456789. ")};
    for (size_t i = 0; i < PK_COUNT(runtimes); i++)
        if (pk_text_is(stem, runtimes[i].stem))
            return runtimes[i].language;
    return PK_LANGUAGE_NATIVE;
}

/* Node has OpenSSL, zlib and libuv inside it, and time in those is worth seeing. */
bool pk_runtime_owns(enum pk_language language, const char *function) {
    struct pk_text name = pk_text_of(function);
    if (language == PK_LANGUAGE_JAVASCRIPT)
        return pk_text_starts(name, "v8::") || pk_text_starts(name, "Builtins_");
    return language != PK_LANGUAGE_NATIVE;
}

#include "report/query/provenance.h"

#include "report/query/spelling.h"

/* Each list is of words, separated by spaces. */
#define SYSTEM_MODULES                                                                                                 \
    "/lib/ /lib64/ /usr/lib/ /usr/lib64/ /usr/local/lib/ [vdso] [kernel linux-vdso libc.so libm.so libstdc++.so "      \
    "ld-linux"
#define SYSTEM_FILES "/usr/include/ node: <frozen"
#define PACKAGE_FOLDERS                                                                                                \
    "/.cargo/registry/ /pkg/mod/ /vendor/ /site-packages/ /dist-packages/ /lib/python /node_modules/ /lib/ruby/ "      \
    "/gems/"
#define STANDARD_NAMES                                                                                                 \
    "std:: __gnu_cxx:: java. javax. jdk. sun. java/ javax/ jdk/ sun/ __libc_ __GI_ __mem __str _int_ [ ("
#define C_FUNCTIONS                                                                                                    \
    "malloc calloc realloc free memcpy memmove memset memcmp strlen strcmp _start start_thread clone clone3"
/* The starts of the names of libstdc++'s headers, for Valgrind, which leaves out folders. */
#define CXX_HEADERS                                                                                                    \
    "stl_ new_allocator.h alloc_traits.h allocated_ptr.h basic_string. cow_string.h shared_ptr_base.h std_function.h " \
    "std_thread.h hashtable_policy.h regex_automaton. regex_compiler. regex_executor. regex_scanner. vector.tcc "      \
    "deque.tcc list.tcc regex.tcc forward_list.tcc predefined_ops.h string_conversions.h locale_classes. ranges_algo " \
    "ranges_uninitialized.h uses_allocator locale_facets. std_mutex.h"
/* Whole names that a program's own header may have too. */
#define PLAIN_CXX_HEADERS                                                                                              \
    "allocator.h hashtable.h unordered_map.h unordered_set.h forward_list.h shared_ptr.h unique_ptr.h regex.h "        \
    "invoke.h char_traits.h charconv.h array mutex string_view thread "                                                \
    "fs_path.h tuple optional variant any functional future sstream ostream istream fstream format memory_resource"
#define GO_ROOTS                                                                                                       \
    "archive bufio bytes cmp compress container context crypto database embed encoding errors flag fmt go hash html "  \
    "image "                                                                                                           \
    "index internal io iter log maps math mime net os path reflect regexp runtime slices sort strconv strings sync "   \
    "syscall testing text time unicode unique vendor"

/* This runs for each of a profile's functions, so only the words with the right first letter are looked at. */
static bool starts_with_any(struct pk_text text, const char *words, bool whole) {
    for (const char *at = words; text.length && *text.at && (at = strchr(at, *text.at)); at++) {
        size_t length = at == words || at[-1] == ' ' ? strcspn(at, " ") : 0;
        if (length && (whole ? text.length == length : text.length >= length) && memcmp(text.at, at, length) == 0)
            return true;
    }
    return false;
}

static bool starts_with(struct pk_text text, const char *words) {
    return starts_with_any(text, words, false);
}

static bool is_word(struct pk_text text, const char *words) {
    return starts_with_any(text, words, true);
}

/* For words that start with a slash. */
static bool has_folder(struct pk_text text, const char *words) {
    for (size_t i = 0; i < text.length; i++)
        if (text.at[i] == '/' && starts_with(pk_text_after(text, i), words))
            return true;
    return false;
}

bool pk_frame_is_rust_library(const struct pk_run *run, const struct pk_frame *frame) {
    struct pk_text file = pk_strtab_text(&run->strings, frame->file),
                   name = pk_strtab_text(&run->strings, frame->function);
    if (file.length)
        return starts_with(file, "/rustc/ /rust/deps/ library/core/ library/alloc/ library/std/") ||
               pk_text_find(file, "/rustlib/src/");
    /* A C++ function has parameters. */
    return !pk_text_ends(name, ")") && !pk_text_ends(name, " const") &&
           starts_with(name, "core:: <core:: <alloc:: std:: <std:: hashbrown:: <hashbrown:: <str> <[ <u8");
}

enum pk_likelihood pk_file_is_cxx_library(struct pk_text file) {
    if (memchr(file.at, '/', file.length))
        return pk_text_find(file, "/include/c++/") ? PK_SURELY : PK_NOT;
    return starts_with(file, CXX_HEADERS) && (pk_text_ends(file, ".h") || pk_text_ends(file, ".tcc")) ? PK_SURELY
           : is_word(file, PLAIN_CXX_HEADERS)                                                         ? PK_PERHAPS
                                                                                                      : PK_NOT;
}

bool pk_frame_is_rust_container(const struct pk_run *run, const struct pk_frame *frame) {
    struct pk_text file = pk_strtab_text(&run->strings, frame->file),
                   name = pk_strtab_text(&run->strings, frame->function);
    /* Where inlined calls are not known, the program's function has the file of the code that was inlined into it. */
    if (pk_text_ends(file, ".rs") && pk_frame_is_rust_library(run, frame) &&
        (frame->inlined || starts_with(name, "core:: <core:: <alloc:: <[ <& <str <u8 <T> <I>")) &&
        (pk_text_find(file, "library/core/") || pk_text_find(file, "library/alloc/") ||
         pk_text_find(file, "/src/collections/") || pk_text_find(file, "/hashbrown-")))
        return true;
    if (pk_text_starts(name, "<u8 as <[_]>::") || pk_text_starts(name, "<u8 as alloc::"))
        return true;
    (void)pk_text_take(&name, "<");
    if (pk_text_take(&name, "core::"))
        return !pk_text_ends(name, ")") && !pk_text_ends(name, " const") &&
               starts_with(name, "array:: clone:: ops:: option:: result:: slice:: str::");
    return starts_with(name, "hashbrown:: std::collections:: [u8]>:: [T]>:: str>::");
}

static bool is_go_library(struct pk_text name, struct pk_text file) {
    struct pk_text root = {name.at, strcspn(name.at, "./")};
    bool is_go =
        !file.length || pk_text_ends(file, ".go") || pk_text_ends(file, ".s") || pk_text_is(file, "<autogenerated>");
    return is_go && ((root.length < name.length && is_word(root, GO_ROOTS)) ||
                     (pk_text_ends(file, ".s") && pk_text_find(file, "/src/")));
}

bool pk_frame_is_library(const struct pk_run *run, const struct pk_frame *frame) {
    struct pk_text name = pk_text_of(pk_spell_past_return_type(pk_run_text(run, frame->function)));
    struct pk_text file = pk_strtab_text(&run->strings, frame->file);
    bool is_native = frame->kind == PK_FRAME_NATIVE;
    if (is_native && frame->language == PK_LANGUAGE_PYTHON)
        return true; /* a built-in */
    if (!is_native && frame->kind != PK_FRAME_INTERPRETED && frame->kind != PK_FRAME_JIT)
        return true;
    return (is_native && starts_with(pk_strtab_text(&run->strings, frame->module), SYSTEM_MODULES)) ||
           starts_with(file, SYSTEM_FILES) || has_folder(file, PACKAGE_FOLDERS) ||
           (starts_with(name, STANDARD_NAMES) && !pk_text_starts(name, "(anonymous")) || is_word(name, C_FUNCTIONS) ||
           (frame->inlined && pk_file_is_cxx_library(file) == PK_SURELY) || pk_frame_is_rust_library(run, frame) ||
           is_go_library(name, file);
}

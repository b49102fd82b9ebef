#include "render/draw/origin.h"

#include "report/query/provenance.h"

enum field { MODULE_NAME, MODULE_PATH, FILE_PATH, BARE_FILE, ASSEMBLY_PATH, FUNCTION, GO_PACKAGE };

/* The first rule that holds decides. Words are separated by "|". A path must contain one, and a name start with one. A
 * file without a folder, which is all that Valgrind gives, must be one, or start with one that ends in "_" or "-". */
static const struct rule {
    enum pk_origin origin;
    enum field field;
    const char *words;
} rules[] = {
    {PK_ORIGIN_KERNEL, MODULE_NAME, "[kernel|vmlinux"},
    {PK_ORIGIN_KERNEL, MODULE_PATH, "/lib/modules/"},
    {PK_ORIGIN_RUNTIME, MODULE_NAME,
     "libc.so|libc-2|ld-linux|ld-musl|ld-2|libpthread|libdl.|librt.|libgcc_s|[vdso|linux-vdso|libjvm|libjava.|libjli|"
     "libpython|libnode|libruby|libperl|libjemalloc|libtcmalloc|libmimalloc"},
    {PK_ORIGIN_RUNTIME, FILE_PATH, "<frozen |node:internal|/sysdeps/"},
    {PK_ORIGIN_RUNTIME, BARE_FILE,
     "clone.S|clone3.S|dl-|rtld.c|libc-start.c|libc_start_call_main.h|pthread_create.c|allocatestack.c|genops.c|"
     "fileops.c|filedoalloc.c|vfprintf-|printf.c|vg_replace_malloc.c"},
    {PK_ORIGIN_RUNTIME, ASSEMBLY_PATH, "runtime/|internal/bytealg/"},
    {PK_ORIGIN_RUNTIME, GO_PACKAGE, "runtime"},
    {PK_ORIGIN_RUNTIME, FUNCTION,
     "__libc_|_start|__GI_|_dl_|_int_malloc|_int_free|__memc|__memm|__mems|__str|start_thread|__clone|clone3|"
     "operator new|operator delete|__cxa_|_Unwind_|std::rt::|std::sys::backtrace|std::panic|__rust_|__rdl_|__rustc::|"
     "_Py|PyObject_|PyEval_|PyRun_|Py_|pymain_|jdk.internal.|jdk/internal/|java.lang.invoke.|java/lang/invoke/|"
     "v8::|node::|Builtins_|(garbage collector)|(program)|_IO_|built-in method |method '"},
    {PK_ORIGIN_LIBRARY, FILE_PATH,
     "/usr/include/|/rustc/|/rust/deps/|/rustlib/|/.cargo/|/pkg/mod/|/vendor/|/third_party/|"
     "site-packages/|dist-packages/|/lib/python|node_modules/|node:|/gems/"},
    {PK_ORIGIN_LIBRARY, ASSEMBLY_PATH, "/src/crypto/|/src/hash/|/src/internal/|/src/math/|/src/reflect/|/src/syscall/"},
    {PK_ORIGIN_LIBRARY, GO_PACKAGE,
     "archive|bufio|bytes|cmp|compress|container|context|crypto|database|encoding|errors|fmt|go|hash|html|image|"
     "internal|io|log|maps|math|mime|net|os|path|reflect|regexp|slices|sort|strconv|strings|sync|syscall|text|time|"
     "unicode|vendor"},
    {PK_ORIGIN_LIBRARY, FUNCTION,
     "std::|_M_|_S_|__gnu_cxx::|boost::|absl::|core::|alloc::|hashbrown::|java.|java/|javax.|javax/|jdk.|jdk/|"
     "sun.|sun/|kotlin.|scala.|org.apache.|org.springframework.|com.fasterxml.|com.google.common.|io.netty."},
    {PK_ORIGIN_RUNTIME, MODULE_NAME, "python2|python3"},
};

/* A C++ template's name starts with its return type, and a Rust method's with its own type in brackets. */
static const char *without_type(const char *function) {
    const char *start = function + strspn(function, "<&");
    size_t depth = 0;
    if (!strchr(start, ' '))
        return start;
    for (const char *at = start; *function != '<' && *at && (depth || *at != '('); at++) {
        if (!depth && strncmp(at, "operator", strlen("operator")) == 0)
            break;
        depth += *at == '<';
        depth -= *at == '>' && depth;
        if (*at == ' ' && !depth && at[1] != '(')
            start = at + 1;
    }
    return start;
}

static bool holds(const struct rule *rule, const char *text) {
    if (!*text)
        return false;
    if (rule->field == MODULE_PATH || rule->field == FILE_PATH || rule->field == ASSEMBLY_PATH) {
        size_t length = strlen(text);
        for (struct pk_text rest = pk_text_of(rule->words), word; pk_text_split(&rest, '|', &word);)
            if (memmem(text, length, word.at, word.length))
                return true;
        return false;
    }
    for (const char *word = strchr(rule->words, *text); word; word = strchr(word + 1, *text)) {
        if (word > rule->words && word[-1] != '|')
            continue;
        size_t same = 0;
        while (word[same] && word[same] != '|' && word[same] == text[same])
            same++;
        if (word[same] && word[same] != '|')
            continue;
        if (rule->field == GO_PACKAGE ? text[same] == '.' || text[same] == '/'
                                      : rule->field != BARE_FILE || !text[same] || strchr("_-", word[same - 1]))
            return true;
    }
    return false;
}

/* A shared object that was built in place is as much the program as its executable is. */
static bool is_installed_library(const char *module) {
    return strstr(pk_base_name(module), ".so") &&
           (!strchr(module, '/') || strstr(module, "/lib/") || strstr(module, "/lib64/"));
}

enum pk_origin pk_origin_judge(const char *function, const char *file, const char *module) {
    struct pk_text name = pk_text_of(function);
    if (pk_text_ends(name, "_[k]"))
        return PK_ORIGIN_KERNEL;
    /* The class that the JVM makes to call a lambda. */
    if (strstr(function, "$$Lambda"))
        return PK_ORIGIN_RUNTIME;
    /* Text formats have the module only in the name of a frame without a symbol: "libc.so.6+0x1f0", "[libc.so.6]". */
    if (!*module && strstr(function, ".so") && (*function == '[' || strstr(function, "+0x")))
        module = function + (*function == '[');
    /* Go's assembly has functions without a package. */
    bool is_assembly = pk_text_ends(pk_text_of(file), ".s");
    bool may_be_go = pk_text_ends(pk_text_of(file), ".go") || is_assembly || !*file;
    const char *texts[] = {[MODULE_NAME] = pk_base_name(module),
                           [MODULE_PATH] = module,
                           [FILE_PATH] = file,
                           [BARE_FILE] = strchr(file, '/') ? "" : file,
                           [ASSEMBLY_PATH] = is_assembly && !strchr(function, '.') ? file : "",
                           [FUNCTION] = without_type(function),
                           [GO_PACKAGE] = may_be_go ? function : ""};
    for (size_t i = 0; i < PK_COUNT(rules); i++)
        if (holds(&rules[i], texts[rules[i].field]))
            return rules[i].origin;
    if (is_installed_library(module) || pk_file_is_cxx_library(pk_text_of(file)) != PK_NOT)
        return PK_ORIGIN_LIBRARY;
    bool is_unnamed = !*function || pk_text_starts(name, "0x");
    return *function == '[' || (is_unnamed && !*file && !*module) ? PK_ORIGIN_NONE : PK_ORIGIN_PROGRAM;
}

enum pk_origin pk_origin_of(const struct pk_run *run, const struct pk_frame *frame, enum pk_frame_group group) {
    if (!frame || frame->kind == PK_FRAME_SYNTHETIC)
        return PK_ORIGIN_NONE;
    if (frame->kind == PK_FRAME_KERNEL)
        return PK_ORIGIN_KERNEL;
    if (frame->kind == PK_FRAME_RUNTIME)
        return PK_ORIGIN_RUNTIME;
    /* An interpreted frame is not the interpreter's, even if it names that as its module. */
    bool is_native = frame->kind == PK_FRAME_NATIVE || group == PK_BY_MODULE;
    return pk_origin_judge(group == PK_BY_MODULE ? "" : pk_run_text(run, frame->function),
                           group == PK_BY_MODULE ? "" : pk_run_text(run, frame->file),
                           is_native ? pk_run_text(run, frame->module) : "");
}

const char *pk_origin_name(enum pk_origin origin) {
    static const char *const names[PK_ORIGINS] = {"other", "program", "libraries", "runtime", "kernel"};
    return names[origin];
}

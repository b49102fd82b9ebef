#include "symbol/shortfalls.h"

#include "symbol/allocator.h"
#include "symbol/elf/debuginfod.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

enum { MAX_NOTED_FILES = 4 };

#define SUPPLY_ORIGINAL                                                                                                \
    "If it is another build, its names are wrong: supply the binary that was profiled with --binary=PATH."

static const struct pk_note_kind
    missing = {"symbols.missing", PK_NOTE_CAUTION,
               "{} was not found, so its addresses are unresolved. Supply it with --binary=PATH.", NULL},
    unusable = {"symbols.unusable", PK_NOTE_CAUTION,
                "{} is {}, so its addresses are unresolved. Supply the binary that was profiled with --binary=PATH.",
                NULL},
    other_build = {"symbols.other-build", PK_NOTE_CAUTION,
                   "{} was not used: its build id is {}, and the profile's is {}. Supply the binary that was profiled "
                   "with --binary=PATH, or its debug file with --debug-dir=DIR.",
                   NULL},
    more_missing = {"symbols.more-missing", PK_NOTE_CAUTION,
                    "More binaries are missing or of another build: {count} in all.", NULL},
    truncated = {"symbols.truncated", PK_NOTE_CAUTION,
                 "{} is truncated, at {bytes} of {bytes}, so names are missing. Supply all of it with --binary=PATH.",
                 NULL},
    damaged = {"symbols.damaged", PK_NOTE_CAUTION,
               "Some debug information of {} could not be read, so lines and inlined calls may be missing.", NULL},
    misfit = {"symbols.misfit", PK_NOTE_SERIOUS, "{} does not fit the addresses in the profile. " SUPPLY_ORIGINAL,
              NULL},
    newer = {"symbols.newer", PK_NOTE_CAUTION, "{} is newer than the profile. " SUPPLY_ORIGINAL, NULL},
    stripped = {"symbols.stripped", PK_NOTE_HINT,
                "Stripped code in {} is named by offset. For names, install its debug symbols or give "
                "--debug-dir=DIR, then import or record again.",
                NULL},
    no_server = {"symbols.debuginfod", PK_NOTE_CAUTION, "Debug files could not be fetched from DEBUGINFOD_URLS: {}.",
                 NULL},
    no_jit_names = {"symbols.jit", PK_NOTE_CAUTION,
                    "Some addresses lie in no binary and are unresolved. If a JIT compiler made that code, have it "
                    "write /tmp/perf-PID.map or a jitdump.",
                    NULL},
    no_node_names = {"symbols.node", PK_NOTE_CAUTION,
                     "JavaScript functions have no names. Run node with --perf-basic-prof "
                     "--interpreted-frames-native-stack.",
                     NULL},
    late_node_names = {"symbols.node-dump", PK_NOTE_CAUTION,
                       "Some JavaScript functions have no names. Node writes its jitdump in blocks, so that lacks the "
                       "newest code until it exits. --perf-basic-prof writes each name at once.",
                       NULL},
    node_interprets = {"symbols.node-interpreted", PK_NOTE_CAUTION,
                       "JavaScript functions that were not compiled are missing from stacks, and count for their "
                       "callers. Run node with --interpreted-frames-native-stack too.",
                       NULL},
    no_java_names = {"symbols.java", PK_NOTE_CAUTION,
                     "Java methods have no names. Run java with -XX:+PreserveFramePointer "
                     "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit, or run `jcmd PID Compiler.perfmap` before "
                     "the recording ends.",
                     NULL},
    unlisted = {"symbols.unlisted", PK_NOTE_CAUTION,
                "Some addresses lie in no binary that the profile lists, and are unresolved.", NULL};

/* Without a build id, the time is the only sign that a binary was rebuilt. */
static bool is_newer_than_profile(const struct pk_symbol_search *search, const struct pk_module_file *file) {
    struct stat profile;
    return !file->build_id && file->located.at_recorded_path && search->profile_path &&
           stat(search->profile_path, &profile) == 0 && S_ISREG(profile.st_mode) &&
           pk_binary_elf(file->located.binary)->image.modified_s > profile.st_mtime;
}

static bool note_missing(struct pk_run *run, const struct pk_module_file *file, struct pk_error *err) {
    const struct pk_elf *rejected = file->located.rejected;
    const char *flaw = pk_why_no_binary(file->raw_path);
    if (rejected && !pk_elf_is_truncated(rejected))
        return pk_run_add_note(run, &other_build,
                               PK_NOTE_VALUES(PK_STRING(rejected->path),
                                              PK_STRING(*rejected->build_id ? rejected->build_id : "missing"),
                                              PK_STRING(pk_run_text(run, file->build_id))),
                               err);
    if (rejected || flaw)
        return pk_run_add_note(run, &unusable,
                               PK_NOTE_VALUES(PK_STRING(rejected ? rejected->path : file->raw_path),
                                              PK_STRING(rejected ? "truncated" : flaw)),
                               err);
    return pk_run_add_note(run, &missing, PK_NOTE_VALUES(PK_STRING(*file->raw_path ? file->raw_path : "The program")),
                           err);
}

static bool note_doubts(struct pk_run *run, const struct pk_symbol_search *search, const struct pk_module_file *file,
                        struct pk_error *err) {
    const struct pk_elf *elf = pk_binary_elf(file->located.binary);
    const struct pk_elf *shrunken = pk_binary_shrunken_file(file->located.binary);
    const struct pk_value *path = PK_NOTE_VALUES(PK_STRING(elf->path));
    if (shrunken)
        return pk_fail(err, PK_E_IO, "%s was truncated while it was being read", shrunken->path);
    if (pk_elf_is_truncated(elf))
        return pk_run_add_note(run, &truncated,
                               PK_NOTE_VALUES(*path, PK_INT(elf->bytes.length), PK_INT(elf->whole_bytes)), err);
    if (pk_binary_is_damaged(file->located.binary) && !pk_run_add_note(run, &damaged, path, err))
        return false;
    if (file->is_mapped_differently || (file->outside && !file->build_id))
        return pk_run_add_note(run, &misfit, path, err);
    return !is_newer_than_profile(search, file) || pk_run_add_note(run, &newer, path, err);
}

static int compare_names(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* Repeats meet different libraries by chance, and a run should name each once. A property marks those that it has. */
static bool list_if_new(struct pk_run *run, const char *path, pk_string_list *names, struct pk_error *err) {
    char key[NAME_MAX + sizeof "stripped."], real[PATH_MAX];
    /* The loader knows a library by its link, and the kernel by its file. */
    snprintf(key, sizeof key, "stripped.%.*s", NAME_MAX, pk_base_name(realpath(path, real) ? real : path));
    pk_string_id id;
    if (!pk_run_string(run, pk_text_of(key), &id, err))
        return false;
    for (size_t i = 0; i < run->properties.count; i++)
        if (run->properties.items[i].key == id)
            return true;
    return pk_run_set_property(run, key, 1, err) && pk_vec_push(names, pk_base_name(path), err);
}

static bool lacks_symbols(const struct pk_module_file *file) {
    const struct pk_binary *binary = file->located.binary;
    return file->unnamed > file->outside && binary && pk_binary_is_stripped(binary) &&
           !pk_elf_is_truncated(pk_binary_elf(binary)) && !pk_is_allocator_library(file->raw_path);
}

static bool note_stripped(struct pk_run *run, const struct pk_module_file *files, size_t count, struct pk_error *err) {
    pk_string_list names = {0};
    struct pk_out list = {0};
    bool ok = true;
    for (size_t i = 1; ok && i < count; i++)
        ok = !lacks_symbols(&files[i]) || list_if_new(run, files[i].raw_path, &names, err);
    pk_vec_sort(&names, compare_names);
    for (size_t i = 0; i < names.count && i < MAX_NOTED_FILES; i++)
        pk_out_printf(&list, "%s%s", i ? ", " : "", names.items[i]);
    if (names.count > MAX_NOTED_FILES)
        pk_out_printf(&list, " and %zu more", names.count - MAX_NOTED_FILES);
    if (ok && names.count)
        ok = pk_out_flush(&list, err) &&
             pk_run_add_note(run, &stripped, PK_NOTE_VALUES(PK_TEXT(pk_out_text(&list))), err);
    pk_vec_free(&names);
    pk_out_fini(&list);
    return ok;
}

static bool note_jit(struct pk_run *run, const struct pk_module_file *files, size_t count, struct pk_error *err) {
    bool lacks_map = false, has_map = false, interprets = false, names_bytecode = false, runs[PK_LANGUAGES] = {false};
    bool has_short_dump = false;
    for (const struct pk_module_file *file = files; file < files + count; file++) {
        has_short_dump |= file->unnamed && file->jit.has_dump;
        lacks_map |= file->is_jit && file->unnamed && !file->jit.codes.count;
        has_map |= file->jit.codes.count != 0;
        interprets |= file->interprets;
        names_bytecode |= file->names_bytecode;
        runs[file->runs] = true;
    }
    bool lacks_node = runs[PK_LANGUAGE_JAVASCRIPT] && (lacks_map || (interprets && !has_map));
    bool lacks_java = runs[PK_LANGUAGE_JAVA] && lacks_map;
    return (!lacks_node || pk_run_add_note(run, &no_node_names, NULL, err)) &&
           (lacks_node || !interprets || names_bytecode || pk_run_add_note(run, &node_interprets, NULL, err)) &&
           (lacks_node || !runs[PK_LANGUAGE_JAVASCRIPT] || !has_short_dump ||
            pk_run_add_note(run, &late_node_names, NULL, err)) &&
           (!lacks_java || pk_run_add_note(run, &no_java_names, NULL, err)) &&
           (lacks_node || lacks_java || !lacks_map || pk_run_add_note(run, &no_jit_names, NULL, err));
}

bool pk_shortfalls_note(struct pk_run *run, const struct pk_symbol_search *search, const struct pk_module_file *files,
                        size_t count, struct pk_error *err) {
    size_t missing_count = 0;
    bool ok = true;
    for (const struct pk_module_file *file = files + 1; ok && file < files + count; file++) {
        if (file->located.binary)
            ok = note_doubts(run, search, file, err);
        else if (!file->is_jit && file->unnamed && missing_count++ < MAX_NOTED_FILES)
            ok = note_missing(run, file, err);
    }
    const char *problem = pk_debuginfod_problem();
    return ok &&
           (missing_count <= MAX_NOTED_FILES ||
            pk_run_add_note(run, &more_missing, PK_NOTE_VALUES(PK_INT(missing_count)), err)) &&
           note_jit(run, files, count, err) && (!files[0].unnamed || pk_run_add_note(run, &unlisted, NULL, err)) &&
           (!problem || pk_run_add_note(run, &no_server, PK_NOTE_VALUES(PK_STRING(problem)), err)) &&
           note_stripped(run, files, count, err);
}

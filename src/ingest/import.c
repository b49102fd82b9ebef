#include "ingest/import.h"

#include "ingest/foreign.h"
#include "ingest/kit/json_walk.h"
#include "model/parts.h"
#include "symbol/resolver.h"

/* Formats with a signature come first. pprof has none, and almost any text could be folded stacks. */
/* clang-format off */
#define IMPORTERS(row) \
    row(pkp) \
    row(memtrace) \
    row(gperftools_cpu) \
    row(perf_data) \
    row(jfr) \
    row(pstats) \
    row(callgrind) \
    row(go_text) \
    row(gperftools_heap) \
    row(jemalloc) \
    row(heaptrack) \
    row(massif) \
    row(nim) \
    row(speedscope) \
    row(v8_cpu) \
    row(v8_heap) \
    row(chrome_trace) \
    row(firefox) \
    row(dhat) \
    row(perf_script) \
    row(stack_counts) \
    row(pprof) \
    row(folded)
/* clang-format on */
#define DECLARE(name) extern const struct pk_importer pk_importer_##name;
#define LIST(name) &pk_importer_##name,
IMPORTERS(DECLARE)
static const struct pk_importer *const importers[] = {IMPORTERS(LIST)};

const struct pk_importer *pk_importer_at(size_t index) {
    return index < PK_COUNT(importers) ? importers[index] : NULL;
}

static bool has_word(const char *words, struct pk_text wanted) {
    struct pk_text rest = pk_text_of(words ? words : ""), word;
    while (pk_text_take_word(&rest, &word))
        if (pk_text_same(word, wanted))
            return true;
    return false;
}

bool pk_import_knows_extension(struct pk_text extension) {
    bool is_known = has_word("gz zst zstd txt text out log json prof profile", extension);
    for (size_t i = 0; i < PK_COUNT(importers); i++)
        is_known |= has_word(importers[i]->extensions, extension);
    return is_known;
}

static bool choose_importer(const struct pk_import *import, const struct pk_importer **chosen, struct pk_error *err) {
    const char *type = import->options->type;
    struct pk_text head;
    if (!pk_input_peek(import->input, PK_SNIFF_BYTES, &head, err))
        return false;
    if (!head.length)
        return pk_fail(err, PK_E_FORMAT, "the file is empty, perhaps truncated before its writer got to it");
    if (head.length > PK_SNIFF_BYTES)
        head.length = PK_SNIFF_BYTES;
    const char *advice = pk_foreign_advice(head);
    for (size_t i = 0; (*chosen = pk_importer_at(i)); i++) {
        bool matches = type ? strcmp(type, (*chosen)->name) == 0 : !(*chosen)->json && (*chosen)->sniff(head);
        if (!type && (*chosen)->json && !pk_json_sniff((*chosen)->json, head, &matches, err))
            return false;
        if (matches && (type || !advice || !(*chosen)->is_guess))
            return true;
    }
    if (advice && !type)
        return pk_fail(err, PK_E_FORMAT, "%s", advice);
    if (type)
        pk_error_set(err, PK_E_USAGE, "there is no format '%s'. The known formats are", type);
    else
        pk_error_set(err, PK_E_FORMAT, "unknown format. The known formats, plain or inside gzip or zstd, are");
    for (size_t i = 0; pk_importer_at(i); i++)
        pk_error_append(err, "%s %s", i ? "," : "", pk_importer_at(i)->name);
    return false;
}

static bool load(const struct pk_import *import, const char *source, struct pk_error *err) {
    const struct pk_importer *importer;
    if (!choose_importer(import, &importer, err) || !pk_run_begin_profile(import->run, source, importer->name, err))
        return false;
    pk_parts_begin(import->run);
    if (!importer->load(import, err))
        return false;
    if (!pk_run_profile(import->run)->measures)
        return pk_fail(err, PK_E_FORMAT, "it holds no samples");
    return pk_parts_finish(import->run, err);
}

bool pk_import_file(struct pk_run *run, const char *path, struct pk_import_options *options, struct pk_error *err) {
    struct pk_import import = {.run = run, .path = strcmp(path, "-") == 0 ? NULL : path, .options = options};
    const char *source = import.path ? path : "standard input";
    bool ok = pk_input_open(path, &options->progress, &import.input, err) && load(&import, source, err);
    pk_input_close(import.input);
    return ok || pk_wrap(err, "%s", source);
}

bool pk_import_memory(struct pk_run *run, struct pk_text bytes, struct pk_import_options *options,
                      struct pk_error *err) {
    struct pk_import import = {.run = run, .options = options};
    bool ok =
        pk_input_open_memory(bytes, &import.input, err) && load(&import, "memory", err) && pk_run_validate(run, err);
    pk_input_close(import.input);
    return ok;
}

void pk_import_options_fini(struct pk_import_options *options) {
    pk_vec_free(&options->binaries);
    pk_vec_free(&options->debug_dirs);
    pk_symbol_cache_free(options->symbols);
    options->symbols = NULL;
}

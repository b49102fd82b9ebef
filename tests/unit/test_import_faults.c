/* Fails each allocation and each write of an import in turn. It must say so, or give the run that it gives otherwise.
 * Under ASan, a leak or a use after free on the way out fails the test too. */
#include "support/check.h"
#include "support/faults.h"

#include "base/io/file.h"
#include "base/io/pack.h"
#include "db/store.h"
#include "ingest/import.h"
#include "sampler/format.h"

#include <fcntl.h>
#include <glob.h>
#include <link.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static char folder[] = "/tmp/profkit-faults-XXXXXX";
static uint32_t formats_swept; /* a bit for each importer */

/* All of a run that does not depend on where its memory lies. */
static uint32_t hash_run(const struct pk_run *run) {
    struct pk_out all = {0};
    struct pk_error err;
#define APPEND(vec) pk_out_bytes(&all, (vec).items, (vec).count * sizeof *(vec).items)
    for (uint32_t id = 1; id < pk_strtab_size(&run->strings); id++)
        pk_out_printf(&all, "%s\n", pk_run_text(run, id));
    for (size_t i = 0; i < run->label_sets.count; i++)
        APPEND(run->label_sets.items[i]);
    for (size_t i = 0; i < run->measures.count; i++) {
        APPEND(run->measures.items[i].weights);
        APPEND(run->measures.items[i].noise);
    }
    APPEND(run->frames);
    APPEND(run->stacks.nodes);
    APPEND(run->samples);
    APPEND(run->notes);
    pk_out_uint(&all, run->scratch_bytes);
    assert_ok(pk_out_flush(&all, &err));
    uint32_t hash = pk_hash_bytes(all.bytes.items, all.bytes.count);
    pk_out_fini(&all);
    return hash;
}

static unsigned count_descriptors(void) {
    unsigned count = 0;
    for (int fd = 0; fd < 32; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

/* Imports with one call failed. The run is NULL if the import failed. */
static struct pk_run *import(const char *path, struct pk_import_options *options, unsigned long call,
                             enum pk_code *caused, struct pk_error *err) {
    struct pk_run *run = NULL;
    faults_begin(call);
    bool ok =
        pk_run_new(PK_RUN_PARTS, &run, err) && pk_import_file(run, path, options, err) && pk_run_validate(run, err);
    *caused = faults_end();
    if (ok)
        return run;
    pk_run_free(run);
    return NULL;
}

/* The run must have the string `expected`, unless that is NULL. Some fixtures map this machine's libc, which takes long
 * to read, so binaries are read only once unless `rereads_binaries`. */
static void sweep(const char *path, const char *expected, bool rereads_binaries) {
    struct pk_import_options options = {0};
    struct pk_error err = {0};
    enum pk_code caused;
    struct pk_run *run = import(path, &options, 0, &caused, &err);
    assert_ok(run);
    if (expected && !pk_strtab_find(&run->strings, pk_text_of(expected)))
        fail_msg("%s has no '%s'", path, expected);
    for (size_t i = 0; pk_importer_at(i); i++)
        formats_swept |= (uint32_t)!strcmp(pk_importer_at(i)->name, pk_run_text(run, pk_run_profile(run)->format)) << i;
    uint32_t right = hash_run(run);
    pk_run_free(run);

    unsigned long calls = 0, refusals = 0;
    do {
        if (rereads_binaries)
            pk_import_options_fini(&options);
        unsigned descriptors = count_descriptors();
        run = import(path, &options, ++calls, &caused, &err);
        if (run ? hash_run(run) != right : err.code != caused)
            fail_msg("%s, call %lu: %s", path, calls, run ? "a wrong result" : err.text);
        refusals += !run;
        pk_run_free(run);
        if (count_descriptors() != descriptors)
            fail_msg("%s, call %lu: a descriptor stays open", path, calls);
    } while (caused != PK_OK);
    pk_import_options_fini(&options);
    print_message("%s: %lu calls, %lu refusals\n", pk_base_name(path), calls - 1, refusals);
    assert_true(refusals > calls / 2);
}

/* Valid until the next call. */
static const char *write_file(const char *name, struct pk_text content) {
    static char path[128];
    struct pk_error err;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0700);
    require(fd >= 0);
    assert_ok(pk_file_write_at(fd, content.at, content.length, 0, &err));
    close(fd);
    return path;
}

static void sweep_output(const char *name, struct pk_out *content, const char *expected) {
    sweep(write_file(name, pk_out_text(content)), expected, true);
    pk_out_fini(content);
}

static void sweep_compressed(const char *name, struct pk_text content, const char *expected) {
    struct pk_packer packer = {0};
    struct pk_error err;
    assert_ok(pk_pack(&packer, content, &content, &err));
    sweep(write_file(name, content), expected, false);
    pk_packer_fini(&packer);
}

static void real_files(void **state) {
    (void)state;
    glob_t found;
    require(glob(PK_FIXTURES "/{corpus/{folded/weave*,go-text/*,gperftools/{*.heap,ripple.prof},heaptrack/*.gz,"
                             "jemalloc/*sampled*,massif/*,nim/*mem*,pprof/*{block,cpu,sampled}*,speedscope/*},"
                             "cases/sparse-ids*,memtrace/*,perf/{dwarf,events,flat-*,graph-{bare,untimed}}.perf,"
                             "seeds/*{json,profile,jfr,callgrind},corpus/{pstats,jfr,dhat}/*,misread/"
                             "{*.{json,cpuprofile,raw,perf,txt,ms,massif,zst},comment.pb}}",
                 GLOB_BRACE, NULL, &found) == 0);
    for (size_t i = 0; i < found.gl_pathc; i++)
        sweep(found.gl_pathv[i], NULL, false);
    globfree(&found);
}

static void a_recording_that_has_to_be_copied(void **state) {
    (void)state;
    struct pk_input *input;
    struct pk_text content;
    struct pk_error err;
    assert_ok(pk_input_open(PK_FIXTURES "/compat/v1.pkp", NULL, &input, &err) &&
              pk_input_peek(input, SIZE_MAX, &content, &err));
    sweep_compressed("v1.pkp.zst", content, "cache_entry");
    pk_input_close(input);
}

static void perf_data(void **state) {
    (void)state;
#define RECORD(type, flags, words) ((type) | (uint64_t)(flags) << 32 | (uint64_t)(words)*8 << 48)
    const uint64_t task = 7 | (uint64_t)8 << 32, app = 0x707061, fields = 0x127; /* ip, tid, time, chain, period */
    const uint64_t start[] = {
        0x32454c4946524550, 16, RECORD(64, 0, 10), 1 | (uint64_t)64 << 32, 0, 1, fields, 0, 0, 0, 0, 5};
    const uint64_t name[] = {RECORD(3, 2, 3), task, app}, fork[] = {RECORD(7, 2, 4), 9 | (uint64_t)7 << 32, 9, 0};
    const uint64_t mapping[] = {RECORD(1, 2, 6), task, 0x1000, 0x1000, 0, app << 8 | '/'};
    const uint64_t sample[] = {RECORD(9, 2, 8), 0x1010, task, 1000, 10, 2, 0x1010, 0x5000};
#undef RECORD
    struct pk_out recording = {0};
    pk_out_bytes(&recording, (const char *)start, sizeof start);
    pk_out_bytes(&recording, (const char *)name, sizeof name);
    pk_out_bytes(&recording, (const char *)mapping, sizeof mapping);
    pk_out_bytes(&recording, (const char *)fork, sizeof fork);
    pk_out_bytes(&recording, (const char *)sample, sizeof sample);
    sweep_compressed("piped.data.zst", pk_out_text(&recording), "app (8)");
    pk_out_fini(&recording);
}

static void perf_data_through_perf(void **state) {
    (void)state;
    static const char recording[112] = {'P', 'E', 'R', 'F', 'I', 'L', 'E', '2', 104, [40] = 104, [48] = 8};
    write_file("perf", pk_text_of("#!/bin/sh\necho 'Processed 20 samples and lost 5.00%!' >&2\n"
                                  "echo 'app 7/8 1.000000: 10 cpu-clock: 12 f (/a)'\n"));
    require(setenv("PATH", folder, 1) == 0);
    sweep_compressed("perf.data.zst", (struct pk_text){recording, sizeof recording}, "app (8)");
}

static void texts_with_what_the_real_files_lack(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"labels.txt", "goroutine profile: total 2\n2 @ 0x11\n# labels: {\"sixteen-bytes-ab\":\"sixteen-bytes-cd\"}\n",
         "sixteen-bytes-cd"},
        {"mutex.txt", "--- mutex:\ncycles/second=2000\n600 3 @ 0x11\n#\t0x10\tmain.f+0x1\ta.go:7\n", "main.f"},
        {"places.folded", "libc`write;run (a.py:3);caf\xe9 1\n", "caf\\xe9"},
        {"unnamed.heaptrack", "v 10400 3\ns 2 /a\ni 10 1\nt 1 0\na 8 1\n+ 0\nR 1\nA\n", "a@0x10"},
        {"unnamed.massif",
         "desc:\ntime_unit: ms\nsnapshot=0\ntime=0\nmem_heap_B=8\nheap_tree=peak\nn1: 8 heap\n n0: 8 0x1A: ??? (in "
         "/a)\n",
         "a@0x1A"},
        {"cycle.callgrind",
         "events: Ir\nfn=(1) a\n1 5\ncfn=(2) b\ncalls=1 1\n2 7\nfn=(2)\n3 4\ncfn=(1)\ncalls=1 1\n4 3\n", "calls"},
        {"a.bpftrace", "Lost 2 events\n@[, a]: 1\n@[\n    entry_SYSCALL_64+1\n, \n    _Z1fv+2\n, b]: 3\n", "f()"},
        {"no-maps.heap", "heap profile: 2: 16 [2: 16] @ heapprofile\n1: 8 [1: 8] @ 0x11\n", "0x10"},
    };
    for (size_t i = 0; i < PK_COUNT(cases); i++)
        sweep(write_file(cases[i][0], pk_text_of(cases[i][1])), cases[i][2], true);
}

static void put_message(struct pk_out *out, uint64_t field, const void *body, size_t length) {
    pk_out_varint(out, field << 3 | 2);
    pk_out_varint(out, length);
    pk_out_bytes(out, body, length);
}

#define PUT(out, field, literal) put_message(out, field, literal, sizeof(literal) - 1)

/* It also has a mangled name, a bare address and frames to drop. */
static void pprof_with_a_second_thread(void **state) {
    (void)state;
    struct pk_out file = {0}, sample = {0};
    char locations[200];
    PUT(&file, 1, "\x08\x01");
    for (size_t i = 0; i < 700; i++) {
        memset(locations, 1, sizeof locations);
        locations[i % 3] = 2;
        pk_out_clear(&sample);
        put_message(&sample, 1, locations, sizeof locations);
        PUT(&sample, 2, "\x05");
        put_message(&file, 2, sample.bytes.items, sample.bytes.count);
    }
    pk_out_fini(&sample);
    PUT(&file, 4, "\x08\x01\x22\x02\x08\x01");
    PUT(&file, 4, "\x08\x02\x18\x10");
    PUT(&file, 5, "\x08\x01\x18\x02");
    static const char *const strings[] = {"", "samples", "_ZN4mill5grindEv", "0x\\d+"};
    for (size_t i = 0; i < PK_COUNT(strings); i++)
        put_message(&file, 6, strings[i], strlen(strings[i]));
    pk_out_string(&file, "\x38\x03");
    sweep_output("long.pb", &file, "mill::grind()");
}

static void texts_with_a_second_thread(void **state) {
    (void)state;
    struct pk_out perf = {0}, folded = {0};
    for (int i = 0; i < 3; i++) {
        pk_out_printf(&perf, "app 7 1.00000%d: 10 cpu-clock:\n\t%d [unknown] (/a)\n\n", i, i);
        pk_out_printf(&folded, "main;f%d 1\n", i);
        pk_out_repeat(&perf, ' ', 300000);
        pk_out_repeat(&folded, '#', 600000);
        pk_out_char(&perf, '\n');
        pk_out_char(&folded, '\n');
    }
    for (int i = 0; i < 6000; i++)
        pk_out_printf(&folded, "%d;a;b;c;d;e;f;g;h 1\n", i % 2);
    sweep_output("long.perf", &perf, "a+0x2");
    sweep_compressed("long.folded.zst", pk_out_text(&folded), "f2");
    pk_out_fini(&folded);
}

/* A heap dump whose one stack passes through all the code of a binary. */
static void sweep_binary(const char *path, const char *expected) {
    struct pk_error err;
    ElfW(Ehdr) header;
    ElfW(Phdr) code = {0};
    int fd = open(path, O_RDONLY);
    assert_ok(pk_file_read_at(fd, &header, sizeof header, 0, &err));
    for (size_t i = 0; code.p_type != PT_LOAD || !(code.p_flags & PF_X); i++)
        assert_ok(pk_file_read_at(fd, &code, sizeof code, header.e_phoff + i * sizeof code, &err));
    close(fd);
    size_t start = code.p_offset, end = start + code.p_filesz, page = 4096, base = 0x100000;
    struct pk_out dump = {0};
    pk_out_string(&dump, "heap profile: 1: 8 [1: 8] @ heapprofile\n1: 8 [1: 8] @");
    for (size_t offset = start + 1; offset < end; offset += 8)
        pk_out_printf(&dump, " 0x%zx", base + offset);
    pk_out_printf(&dump, "\nMAPPED_LIBRARIES:\n%zx-%zx r-xp %zx 00:00 1 %s\n", base + (start & -page),
                  base + ((end + page - 1) & -page), start & -page, path);
    sweep_output(pk_base_name(path), &dump, expected);
}

static void binaries(void **state) {
    (void)state;
    sweep_binary(PK_BINARIES "/mill-dwarf4", "grind");
    sweep_binary(PK_BINARIES "/mill-linked", "grind");
    sweep_binary(PK_BINARIES "/mill-split", "grind");
    sweep_binary(PK_BINARIES "/mill-bare", "mill::fill()");
}

static void a_recording_of_compiled_code(void **state) {
    (void)state;
    enum { PAGE = 512 };
    /* Each is a kind, a length, a step of time and the fields. The process is 50, and the stack its address 0x15. */
    /* clang-format off */
    static const char records[] = {
        PKP_IMAGE, 7, 0, 50, 1, 0, 0, 0, 0,
        PKP_THREAD, 2, 0, 50,
        PKP_CONTEXT, 8, 0, 9, 0, 1, 1, 'k', 1, 'v',
        PKP_STACK, 6, 0, 0, 0, 1, 0, 0x15,
        PKP_TICK, 6, 0, 1, 0, 0, 10, 1,
    };
    /* clang-format on */
    struct pkp_header header = {.version = PKP_VERSION, .alignment = PAGE, .end = 2 * PAGE};
    memcpy(header.magic, PKP_MAGIC, sizeof header.magic);
    const uint32_t chunk[sizeof(struct pkp_chunk) / 4] = {PKP_CHUNK_MAGIC, PAGE, 1, 1, sizeof records};
    struct pk_out file = {0};
    pk_out_bytes(&file, &header, sizeof header);
    pk_out_repeat(&file, 0, PAGE - sizeof header);
    pk_out_bytes(&file, chunk, sizeof chunk);
    pk_out_bytes(&file, records, sizeof records);
    write_file("perf-50.map", pk_text_of("10 10 JS:*run\n"));
    sweep_output("jit.pkp", &file, "run");
}

static bool save_and_load(struct pk_run *run, const char *path, uint32_t *hash, enum pk_code *caused,
                          struct pk_error *err) {
    struct pk_store *store = NULL;
    struct pk_run *loaded = NULL;
    int64_t id;
    bool ok = pk_store_open(path, PK_STORE_CREATE, &store, err) && pk_store_begin(store, err) &&
              pk_store_save(store, run, &(int64_t){0}, err) && pk_store_commit(store, err) &&
              pk_store_find(store, NULL, &id, err) && pk_store_load(store, id, &loaded, err);
    for (uint32_t i = 0; ok && i < loaded->measures.count; i++)
        ok = pk_run_read_measure(loaded, i, err);
    *caused = faults_end();
    *hash = ok ? hash_run(loaded) : 0;
    pk_run_free(loaded);
    pk_store_close(store);
    return ok;
}

static void saving_and_loading(void **state) {
    (void)state;
    uint32_t right = 0, hash;
    enum pk_code caused = PK_OK;
    unsigned long call = 0;
    for (; call <= 1 || caused != PK_OK; call++) {
        struct pk_import_options options = {0};
        struct pk_error err;
        struct pk_run *run = import(PK_FIXTURES "/memtrace/orders.ctf", &options, 0, &caused, &err);
        assert_ok(run && pk_run_string(run, pk_text_of("run"), &run->name, &err));
        const char *path = write_file("store.db", pk_text_of(""));
        faults_begin(call);
        bool ok = save_and_load(run, path, call ? &hash : &right, &caused, &err);
        if (ok ? call && hash != right : err.code != caused)
            fail_msg("call %lu: %s", call, ok ? "a wrong result" : err.text);
        pk_run_free(run);
    }
    assert_true(call > 20);
}

static void every_importer_was_swept(void **state) {
    (void)state;
    for (size_t i = 0; pk_importer_at(i); i++)
        if (!(formats_swept >> i & 1))
            fail_msg("no file is in the format %s", pk_importer_at(i)->name);
}

static int make_folder(void **state) {
    (void)state;
    return !mkdtemp(folder);
}

static int remove_folder(void **state) {
    (void)state;
    char pattern[64];
    glob_t found = {0};
    snprintf(pattern, sizeof pattern, "%s/*", folder);
    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        unlink(found.gl_pathv[i]);
    globfree(&found);
    return rmdir(folder);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(real_files),
        cmocka_unit_test(a_recording_that_has_to_be_copied),
        cmocka_unit_test(perf_data),
        cmocka_unit_test(perf_data_through_perf),
        cmocka_unit_test(texts_with_what_the_real_files_lack),
        cmocka_unit_test(pprof_with_a_second_thread),
        cmocka_unit_test(texts_with_a_second_thread),
        cmocka_unit_test(binaries),
        cmocka_unit_test(a_recording_of_compiled_code),
        cmocka_unit_test(saving_and_loading),
        cmocka_unit_test(every_importer_was_swept),
    };
    return cmocka_run_group_tests(tests, make_folder, remove_folder);
}

#include "cli/batches.h"
#include "cli/runs.h"
#include "db/store.h"
#include "model/events/chunks.h"

#include <ctype.h>

/* Whether two names are different only in their digits. */
static bool differ_in_digits(const char *earlier, const char *later) {
    const char *a = earlier, *b = later;
    for (;; a++, b++) {
        a += strspn(a, "0123456789");
        b += strspn(b, "0123456789");
        if (*a != *b || !*a)
            return *a == *b && strcmp(earlier, later) != 0;
    }
}

static bool looks_like_series(const pk_string_list *paths) {
    for (size_t i = 1; i < paths->count; i++)
        if (!differ_in_digits(paths->items[i - 1], paths->items[i]))
            return false;
    return paths->count > 1;
}

static int compare_numbered(const void *left, const void *right) {
    return strverscmp(*(const char *const *)left, *(const char *const *)right);
}

/* As most locales sort: punctuation does not count. */
static bool collates_before(const char *a, const char *b) {
    for (;; a++, b++) {
        while (ispunct((unsigned char)*a))
            a++;
        while (ispunct((unsigned char)*b))
            b++;
        if (*a != *b || !*a)
            return (unsigned char)*a <= (unsigned char)*b;
    }
}

/* A shell's * lists dump.10 before dump.9. Any order but that one is the user's own, and is kept. */
static void put_in_numeric_order(pk_string_list *paths) {
    bool is_bytewise = true, is_collated = true, is_numeric = true;
    for (size_t i = 1; i < paths->count; i++) {
        is_bytewise &= strcmp(paths->items[i - 1], paths->items[i]) < 0;
        is_collated &= collates_before(paths->items[i - 1], paths->items[i]);
        is_numeric &= compare_numbered(&paths->items[i - 1], &paths->items[i]) < 0;
    }
    if ((is_bytewise || is_collated) && !is_numeric) {
        pk_vec_sort(paths, compare_numbered);
        pk_cli_say("Taking the files in the order of their numbers, so %s is the last.",
                   paths->items[paths->count - 1]);
    }
}

static bool holds_heap_dumps(struct pk_cli *cli, const char *name) {
    struct pk_run *run = NULL;
    struct pk_error ignored;
    uint32_t measure;
    struct pk_clock clock;
    bool is_dump = pk_cli_open_run(cli, name, &run, &ignored) && pk_run_find_measure(run, "live", &measure) &&
                   !pk_clock_read(run, 0, &clock);
    pk_run_free(run);
    return is_dump;
}

static bool run_import(struct pk_cli *cli, void *args, struct pk_error *err) {
    const struct pk_destination *destination = args;
    bool is_one_run = destination->name || destination->kind;
    size_t count = is_one_run ? 1 : cli->operands.count;
    if (destination->kind && strcmp(destination->kind, "series") == 0 && looks_like_series(&cli->operands))
        put_in_numeric_order(&cli->operands);
    struct pk_batch *batches;
    if (!pk_array_new(batches, count, err))
        return false;
    for (size_t i = 0; i < count; i++)
        batches[i] = (struct pk_batch){.destination = *destination,
                                       .paths = &cli->operands.items[i],
                                       .path_count = is_one_run ? cli->operands.count : 1};
    bool ok = pk_cli_import(cli, batches, count, err);
    if (ok && !destination->kind && looks_like_series(&cli->operands) && !pk_is_store(cli->operands.items[0]) &&
        holds_heap_dumps(cli, batches[0].stored.text))
        pk_cli_say(
            "These look like successive heap dumps. If one process wrote them, import them with --as=series to get "
            "a timeline, the peak and the growth.");
    free(batches);
    return ok;
}

const struct pk_command pk_command_import = {
    .name = "import",
    .operands = "FILE...",
    .summary = "read profiles into the store",
    .details =
        "The format is recognised by content, and - is standard input. Each file becomes a run named after it; with "
        "--name or --as, the files form one run. A FILE may be another store: its runs are copied whole, unless they "
        "are here already. If any file is refused, nothing is stored.",
    .examples = "profkit import heap.pb.gz\n"
                "perf script | profkit import --name=server -\n"
                "profkit import --measure=bytes allocations.folded\n"
                "profkit import --name=fleet hosts/*.pb.gz              # their sum\n"
                "profkit import --name=v1 --as=repeats bench-*.pb.gz    # their mean, and how they vary\n"
                "profkit import --name=leak --as=series app.*.heap      # one process over time\n"
                "profkit import --tag=bench=parse --tag=commit=1a2b3c cpu.pb.gz\n"
                "profkit import job-17.db                               # another store's runs",
    .min_operands = 1,
    .max_operands = PK_ANY_NUMBER,
    .traits = PK_READS_PROFILES,
    .args_bytes = sizeof(struct pk_destination),
    .options = {{.rows = pk_destination_options}},
    .run = run_import,
};

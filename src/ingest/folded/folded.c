/* Folded stacks: one line a stack, "root;caller;leaf WEIGHT". */
#include "base/containers/map.h"
#include "base/task.h"
#include "ingest/folded/scan.h"
#include "ingest/kit/importer.h"
#include "ingest/kit/lines.h"
#include "ingest/kit/names.h"

static const struct pk_note_kind two_numbers = {
    "folded.two-numbers", PK_NOTE_SERIOUS,
    .wording = "Every line ends in two numbers, as in the output of difffolded.pl. The last was taken as the weight."
               " To compare two profiles, give both files to `profkit diff`."};

enum { NAMES_AHEAD = 16 };

static const struct pk_note_kind bad_note = {"folded.bad-lines", PK_NOTE_SERIOUS,
                                             .wording = "Left out: {count} malformed line{s}, from line {} on."};
static const struct pk_note_kind commented_note = {
    "folded.comments", PK_NOTE_CAUTION,
    .wording = "Left out: {count} stack{s} with # in front, which makes a comment, from line {} on."};

/* Adds one batch to the run, on a second thread while the next is scanned. */
struct builder {
    _Alignas(128) struct pk_run *run; /* so that the two threads share no line of the cache */
    uint32_t measure;
    int64_t factor;
    struct pk_map frames;       /* by the digest of their name */
    PK_VEC(pk_stack_id) stacks; /* of the previous line: up to each of its frames */
    struct pk_folded_batch batch;
};

/* Removes a mark such as "_[j]", which says how the code ran. With it, one method would be several rows. */
static void take_mark(struct pk_text *name, struct pk_frame *frame) {
    enum { LENGTH = 4 };
    struct pk_text mark = name->length > LENGTH ? pk_text_after(*name, name->length - LENGTH) : pk_text_of("");
    if (!pk_text_starts(mark, "_[") || !pk_text_ends(mark, "]") || !mark.at[2] || !strchr("ijk01", mark.at[2]))
        return;
    name->length -= LENGTH;
    frame->inlined = mark.at[2] == 'i';
    if (!frame->inlined)
        frame->kind = mark.at[2] == 'k' ? PK_FRAME_KERNEL : mark.at[2] == '0' ? PK_FRAME_INTERPRETED : PK_FRAME_JIT;
}

/* py-spy and others write "name (file:line)", and DTrace "module`name". The whole text stays the name. */
static bool read_place(struct pk_run *run, struct pk_text name, struct pk_frame *frame, struct pk_error *err) {
    const char *tick = memchr(name.at, '`', name.length);
    if (tick && !memchr(name.at, ' ', (size_t)(tick - name.at)))
        return pk_run_string(run, pk_text_between(name.at, tick), &frame->module, err);
    const char *open = pk_text_ends(name, ")") ? memrchr(name.at, '(', name.length) : NULL;
    const char *colon = open ? memrchr(open, ':', (size_t)(name.at + name.length - open)) : NULL;
    if (!colon || open == name.at || open[-1] != ' ')
        return true;
    struct pk_text digits = pk_text_between(colon + 1, name.at + name.length - 1);
    uint64_t line;
    if (!pk_text_take_decimal(&digits, &line) || digits.length || line > UINT32_MAX)
        return true;
    frame->line = (uint32_t)line;
    return pk_run_string(run, pk_text_between(open + 1, colon), &frame->file, err);
}

static bool find_frame(struct builder *builder, size_t index, pk_frame_id *id, struct pk_error *err) {
    const struct pk_folded_batch *batch = &builder->batch;
    const struct pk_folded_name *entry = &batch->names.items[index];
    if (index + NAMES_AHEAD < batch->names.count)
        pk_map_prefetch_digest(&builder->frames, entry[NAMES_AHEAD].digest);
    if ((*id = pk_map_get_digest(&builder->frames, entry->digest)))
        return true;
    struct pk_text name = {batch->text.items + entry->offset, entry->length};
    struct pk_frame frame = {0};
    take_mark(&name, &frame);
    return pk_run_string(builder->run, name, &frame.function, err) && read_place(builder->run, name, &frame, err) &&
           pk_run_frame(builder->run, frame, id, err) && pk_map_set_digest(&builder->frames, entry->digest, *id, err);
}

static bool add_line(struct builder *builder, const struct pk_folded_line *line, size_t first_name,
                     struct pk_error *err) {
    builder->stacks.count = line->shared;
    pk_stack_id stack = line->shared ? builder->stacks.items[line->shared - 1] : 0;
    for (size_t i = 0; i < line->added; i++) {
        pk_frame_id frame;
        if (!find_frame(builder, first_name + i, &frame, err) || !pk_run_push(builder->run, &stack, frame, err) ||
            !pk_vec_push(&builder->stacks, stack, err))
            return false;
    }
    pk_weight weight = line->weight;
    if (builder->factor > 1)
        weight = weight > PK_WEIGHT_MAX / builder->factor ? PK_WEIGHT_MAX + 1 : weight * builder->factor;
    uint32_t sample;
    return pk_run_sample(builder->run, stack, 0, &sample, err) &&
           pk_run_add(builder->run, sample, builder->measure, weight, PK_NO_NOISE, err);
}

static bool add_batch(void *context, struct pk_error *err) {
    struct builder *builder = context;
    for (size_t i = 0, first_name = 0; i < builder->batch.lines.count; i++) {
        const struct pk_folded_line *line = &builder->batch.lines.items[i];
        if (!add_line(builder, line, first_name, err)) {
            pk_lines_blame(line->number, line->was_cut, err);
            return false;
        }
        first_name += line->added;
    }
    return true;
}

/* Of two faults, the one on the earlier line is reported. */
static bool read_lines(struct builder *builder, struct pk_folded_scanner *scanner, struct pk_error *err) {
    struct pk_folded_batch scanned = {0};
    struct pk_task task = {.work = add_batch, .context = builder};
    bool is_scanned = pk_folded_scan(scanner, &scanned, err), is_added = true;
    for (bool more = true; more && is_added;) {
        struct pk_folded_batch spent = builder->batch;
        builder->batch = scanned;
        scanned = spent;
        more = is_scanned && !scanner->at_end;
        pk_task_start(&task, more);
        if (more)
            is_scanned = pk_folded_scan(scanner, &scanned, err);
        is_added = pk_task_finish(&task, true, err);
    }
    pk_folded_batch_fini(&scanned);
    return is_scanned && is_added;
}

static bool declare_measure(struct builder *builder, const char *option, struct pk_error *err) {
    const char *unit = PK_UNIT_COUNT;
    pk_string_id name;
    return pk_name_measure(builder->run, option ? option : "samples", &name, &unit, &builder->factor, err) &&
           pk_run_measure(builder->run, pk_run_text(builder->run, name), unit, PK_UNKNOWN, &builder->measure, err);
}

static bool note_skipped(struct pk_run *run, const struct pk_note_kind *kind, struct pk_folded_skipped skipped,
                         struct pk_error *err) {
    return !skipped.count ||
           pk_run_add_note(run, kind, PK_NOTE_VALUES(PK_INT(skipped.count), PK_INT(skipped.first_line)), err);
}

static bool load(const struct pk_import *import, struct pk_error *err) {
    struct builder builder = {.run = import->run, .factor = 1};
    struct pk_folded_scanner scanner = {import->input, .skips_bad_lines = import->options->skip_bad_lines};
    bool ok = declare_measure(&builder, import->options->measure, err) && read_lines(&builder, &scanner, err) &&
              note_skipped(import->run, &bad_note, scanner.bad, err) &&
              note_skipped(import->run, &commented_note, scanner.commented, err);
    if (ok && scanner.stacks > 1 && scanner.stacks_with_two_counts == scanner.stacks)
        ok = pk_run_add_note(import->run, &two_numbers, NULL, err);
    pk_folded_scanner_fini(&scanner);
    pk_folded_batch_fini(&builder.batch);
    pk_map_fini(&builder.frames);
    pk_vec_free(&builder.stacks);
    return ok;
}

const struct pk_importer pk_importer_folded = {.name = "folded",
                                               .description = "folded stacks, as flamegraph.pl takes them",
                                               .extensions = "folded collapsed stacks",
                                               .sniff = pk_folded_sniff,
                                               .is_guess = true,
                                               .load = load};

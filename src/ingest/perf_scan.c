#include "ingest/perf_scan.h"

#include "ingest/lines.h"

enum { BATCH_BYTES = 512 * 1024, MOST_IDS = 1 << 19 };

static bool identify(struct pk_digest_map *ids, struct pk_text text, uint32_t *id, struct pk_error *err) {
    struct pk_digest digest = pk_digest_bytes(text.at, text.length);
    if ((*id = pk_digest_map_get(ids, digest)))
        return true;
    *id = (uint32_t)ids->count + 1;
    return pk_digest_map_add(ids, digest, *id, err);
}

static bool keep_text(struct pk_perf_batch *batch, struct pk_text line, struct pk_perf_token *token,
                      struct pk_error *err) {
    if (!pk_vec_reserve(&batch->texts, batch->texts.count + 1, err))
        return false;
    line.at = pk_arena_copy(&batch->memory, line.at, line.length);
    batch->texts.items[batch->texts.count++].line = line;
    token->text = (uint32_t)batch->texts.count;
    return line.at || pk_fail_memory(err);
}

static bool scan_line(struct pk_perf_scanner *scanner, struct pk_text line, struct pk_perf_token *token,
                      struct pk_error *err) {
    struct pk_perf_batch *batch = scanner->filling;
    bool is_blank = !line.length || (pk_is_blank(line.at[line.length - 1]) && !pk_text_trim(line).length);
    if (is_blank && !(batch->ends_cut && pk_text_starts(line, "\t"))) /* which is the padding of an address */
        return true;
    if (line.at[0] == '\t') {
        size_t known = scanner->ids.count;
        return identify(&scanner->ids, line, &token->id, err) &&
               ((token->id <= known && !batch->ends_cut) || keep_text(batch, line, token, err));
    }
    if (!keep_text(batch, line, token, err))
        return false;
    struct pk_perf_text *text = &batch->texts.items[token->text - 1];
    pk_perf_parse_header(text->line, &text->header);
    /* perf ends a header with a space. A tail after a tab must not share its id with a line of a call graph. */
    struct pk_text tail = text->header.tail;
    return tail.length <= 1 || tail.at[0] == '\t' || identify(&scanner->ids, tail, &token->id, err);
}

static bool fill(void *context, struct pk_error *err) {
    struct pk_perf_scanner *scanner = context;
    struct pk_perf_batch *batch = scanner->filling;
    struct pk_input *input = scanner->input;
    batch->tokens.count = batch->texts.count = 0;
    pk_arena_fini(&batch->memory);
    batch->first_line = pk_input_line_number(input) + 1;
    if ((batch->forgets = scanner->ids.count > MOST_IDS))
        pk_digest_map_fini(&scanner->ids);
    for (size_t bytes = 0; bytes < BATCH_BYTES;) {
        struct pk_text line;
        struct pk_perf_token token = {0};
        if (!pk_input_line(input, &line, err))
            return pk_wrap_line(input, err);
        if ((batch->is_last = !line.at))
            break;
        batch->ends_cut = pk_input_line_was_cut(input);
        if (!scan_line(scanner, line, &token, err) || !pk_vec_push(&batch->tokens, token, err))
            return pk_wrap_line(input, err);
        bytes += line.length + 1;
    }
    return true;
}

bool pk_perf_scan(struct pk_perf_scanner *scanner, struct pk_perf_batch *batch, struct pk_error *err) {
    /* A pipe may never answer, so a thread that reads one could not be waited for after an error. */
    bool works_ahead = pk_input_plain_fd(scanner->input) >= 0;
    if (!scanner->filling || !works_ahead) {
        scanner->filling = &scanner->batches[0];
        scanner->task = (struct pk_task){.work = fill, .context = scanner};
        pk_task_start(&scanner->task, false);
    }
    if (!pk_task_finish(&scanner->task, true, err))
        return false;
    *batch = *scanner->filling;
    if (works_ahead && !batch->is_last) {
        scanner->filling = &scanner->batches[scanner->filling == &scanner->batches[0]];
        pk_task_start(&scanner->task, true);
    }
    return true;
}

void pk_perf_scanner_fini(struct pk_perf_scanner *scanner) {
    pk_task_wait(&scanner->task);
    pk_digest_map_fini(&scanner->ids);
    for (size_t i = 0; i < PK_COUNT(scanner->batches); i++) {
        pk_vec_free(&scanner->batches[i].tokens);
        pk_vec_free(&scanner->batches[i].texts);
        pk_arena_fini(&scanner->batches[i].memory);
    }
}

#include "ingest/perf_scan.h"

#include "ingest/lines.h"

/* Batches grow, so that the reader need not wait long for its first. */
enum { FIRST_BATCH_BYTES = 128 * 1024, LARGEST_BATCH_BYTES = 1024 * 1024, MOST_IDS = 1 << 19, SIDE_BY_SIDE = 32 };

static bool keep_text(struct pk_perf_batch *batch, struct pk_text line, struct pk_perf_token *token,
                      struct pk_error *err) {
    if (!pk_vec_reserve(&batch->texts, batch->texts.count + 1, err))
        return false;
    line.at = pk_arena_copy(&batch->memory, line.at, line.length);
    batch->texts.items[batch->texts.count++].line = line;
    token->text = (uint32_t)batch->texts.count;
    return line.at || pk_fail_memory(err);
}

/* Sets `*key` to the part of the line that gets an id, if any. */
static bool scan_line(struct pk_perf_batch *batch, struct pk_text line, struct pk_perf_token *token,
                      struct pk_text *key, struct pk_error *err) {
    *token = (struct pk_perf_token){0};
    *key = (struct pk_text){0};
    bool is_blank = !line.length || (pk_is_blank(line.at[line.length - 1]) && !pk_text_trim(line).length);
    if (is_blank && !(batch->ends_cut && pk_text_starts(line, "\t"))) /* which is the padding of an address */
        return true;
    if (line.at[0] == '\t') {
        *key = line;
        return !batch->ends_cut || keep_text(batch, line, token, err);
    }
    if (!keep_text(batch, line, token, err))
        return false;
    struct pk_perf_text *text = &batch->texts.items[token->text - 1];
    pk_perf_parse_header(text->line, &text->header);
    /* perf ends a header with a space. A tail after a tab must not share its id with a line of a call graph. */
    if (text->header.tail.length > 1 && text->header.tail.at[0] != '\t')
        *key = text->header.tail;
    return true;
}

/* Looking several lines up side by side lets their cache misses overlap. */
static bool scan_lines(struct pk_perf_scanner *scanner, const struct pk_text *lines, size_t count,
                       struct pk_error *err) {
    struct pk_perf_batch *batch = scanner->filling;
    if (!pk_vec_reserve(&batch->tokens, batch->tokens.count + count, err))
        return false;
    struct pk_perf_token *tokens = batch->tokens.items + batch->tokens.count;
    struct {
        struct pk_digest digest;
        size_t line;
    } keys[SIDE_BY_SIDE];
    size_t key_count = 0;
    for (size_t i = 0; i < count; i++) {
        struct pk_text key;
        if (!scan_line(batch, lines[i], &tokens[i], &key, err))
            return false;
        if (!key.length)
            continue;
        keys[key_count].digest = pk_digest_bytes(key.at, key.length);
        pk_digest_map_prefetch(&scanner->ids, keys[key_count].digest);
        keys[key_count++].line = i;
    }
    for (size_t i = 0; i < key_count; i++) {
        struct pk_perf_token *token = &tokens[keys[i].line];
        if ((token->id = pk_digest_map_get(&scanner->ids, keys[i].digest)))
            continue;
        token->id = (uint32_t)scanner->ids.count + 1;
        if (!pk_digest_map_add(&scanner->ids, keys[i].digest, token->id, err) ||
            (!token->text && !keep_text(batch, lines[keys[i].line], token, err)))
            return false;
    }
    batch->tokens.count += count;
    return true;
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
    uint64_t start = pk_input_offset(input), bytes = FIRST_BATCH_BYTES + start / 2;
    bytes = bytes < LARGEST_BATCH_BYTES ? bytes : LARGEST_BATCH_BYTES;
    while (!batch->is_last && pk_input_offset(input) - start < bytes) {
        struct pk_text lines[SIDE_BY_SIDE];
        size_t count;
        if (!pk_input_lines(input, lines, PK_COUNT(lines), &count, err))
            return pk_wrap_line(input, err);
        batch->is_last = !count;
        batch->ends_cut = pk_input_line_was_cut(input);
        if (count && !scan_lines(scanner, lines, count, err))
            return false;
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

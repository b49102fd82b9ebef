#include "ingest/perf/scan.h"

#include "ingest/kit/lines.h"
#include "ingest/perf/line.h"

/* Batches grow, so that the reader need not wait long for its first. */
enum { FIRST_BATCH_BYTES = 128 * 1024, LARGEST_BATCH_BYTES = 1024 * 1024, MOST_IDS = 1 << 19, SIDE_BY_SIDE = 32 };

/* What a line tells before any lookup. */
struct look {
    enum { BLANK, FRAME, TIMED, OTHER } kind;
    bool has_key;
    struct pk_digest key, context;
    int64_t time_ns;
    uint64_t period;
};

static void look_at(struct pk_text line, bool is_cut, struct look *look) {
    struct pk_text key = line;
    bool has_tab = pk_text_starts(line, "\t");
    *look = (struct look){.kind = FRAME};
    if (!line.length || (pk_is_blank(line.at[line.length - 1]) && !pk_text_trim(line).length)) {
        look->kind = has_tab && is_cut ? OTHER : BLANK; /* the former is the padding of an address */
        return;
    }
    if (!has_tab) {
        struct pk_perf_header header;
        pk_perf_parse_header(line, &header);
        look->kind = header.has_time && !header.notice.length ? TIMED : OTHER;
        look->time_ns = header.time_ns;
        look->period = header.period;
        if (look->kind == TIMED) {
            struct pk_digest task = pk_digest_bytes(header.task.at, header.task.length);
            struct pk_digest event = pk_digest_bytes(header.event.at, header.event.length);
            look->context =
                (struct pk_digest){.check = task.check + 3 * event.check, .hash = task.hash + 3 * event.hash};
        }
        key = header.tail;
        if (key.length <= 1) /* perf ends a header with a space */
            return;
    }
    look->has_key = true;
    look->key = pk_digest_bytes(key.at, key.length);
    look->key.check += look->kind; /* each kind of line reads the same text in its own way */
}

static bool identify(struct pk_map *map, struct pk_digest key, uint32_t *id, bool *is_known, struct pk_error *err) {
    if ((*id = pk_map_get_digest(map, key)))
        return true;
    *is_known = false;
    *id = (uint32_t)map->count + 1;
    return pk_map_set_digest(map, key, *id, err);
}

static bool add_token(struct pk_perf_scanner *scanner, struct pk_text line, const struct look *look,
                      struct pk_error *err) {
    struct pk_perf_batch *batch = scanner->filling;
    struct pk_perf_token *token = &batch->tokens.items[batch->tokens.count++];
    *token = (struct pk_perf_token){.kind = PK_PERF_BLANK};
    if (look->kind == BLANK)
        return true;
    uint32_t context = 0;
    bool is_known = look->kind != OTHER && !batch->ends_cut;
    if ((look->has_key && !identify(&scanner->ids, look->key, &token->id, &is_known, err)) ||
        (look->kind == TIMED && !identify(&scanner->contexts, look->context, &context, &is_known, err)))
        return false;
    token->kind = !is_known ? PK_PERF_TEXT : look->kind == TIMED ? PK_PERF_HEADER : PK_PERF_FRAME;
    if (token->kind == PK_PERF_FRAME)
        return true;
    if (token->kind == PK_PERF_HEADER)
        return pk_vec_push(&batch->headers, ((struct pk_perf_known_header){look->time_ns, look->period, context}), err);
    line.at = pk_arena_copy(&batch->memory, line.at, line.length);
    return (line.at || pk_fail_memory(err)) && pk_vec_push(&batch->texts, ((struct pk_perf_text){line, context}), err);
}

/* Looking several lines up side by side lets their cache misses overlap. */
static bool scan_lines(struct pk_perf_scanner *scanner, struct pk_text *lines, size_t count, struct pk_error *err) {
    struct pk_perf_batch *batch = scanner->filling;
    struct look looks[SIDE_BY_SIDE];
    for (size_t i = 0; i < count; i++) {
        if (!pk_perf_messages_remove(&scanner->messages, &lines[i], &batch->memory, err))
            return false;
        look_at(lines[i], batch->ends_cut, &looks[i]);
        pk_map_prefetch_digest(&scanner->ids, looks[i].key);
    }
    bool ok = pk_vec_reserve(&batch->tokens, batch->tokens.count + count, err);
    for (size_t i = 0; ok && i < count; i++)
        ok = add_token(scanner, lines[i], &looks[i], err);
    return ok;
}

static bool fill(void *context, struct pk_error *err) {
    struct pk_perf_scanner *scanner = context;
    struct pk_perf_batch *batch = scanner->filling;
    struct pk_input *input = scanner->input;
    batch->tokens.count = batch->headers.count = batch->texts.count = 0;
    pk_arena_fini(&batch->memory);
    batch->first_line = pk_input_line_number(input) + 1;
    if ((batch->forgets = scanner->ids.count + scanner->contexts.count > MOST_IDS)) {
        pk_map_fini(&scanner->ids);
        pk_map_fini(&scanner->contexts);
    }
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
    pk_perf_messages_fini(&scanner->messages);
    pk_map_fini(&scanner->ids);
    pk_map_fini(&scanner->contexts);
    for (size_t i = 0; i < PK_COUNT(scanner->batches); i++) {
        pk_vec_free(&scanner->batches[i].tokens);
        pk_vec_free(&scanner->batches[i].headers);
        pk_vec_free(&scanner->batches[i].texts);
        pk_arena_fini(&scanner->batches[i].memory);
    }
}

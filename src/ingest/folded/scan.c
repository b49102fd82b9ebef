#include "ingest/folded/scan.h"

#include "base/limits.h"
#include "ingest/kit/importer.h"
#include "ingest/kit/lines.h"

#define SKIP_ADVICE "--skip-bad-lines leaves such lines out"

enum { LINES_SNIFFED = 50, BATCH_ENTRIES = 24 * 1024, BATCH_TEXT_BYTES = 1 << 20 };

/* Ruby's anonymous classes are named "#<Class:...>". */
static bool is_comment(struct pk_text line) {
    return !line.length || (line.at[0] == '#' && !pk_text_starts(line, "#<"));
}

/* Splits a trimmed line at its last field, and tells whether that is a number. */
static bool split_weight(struct pk_text line, struct pk_text *stack, pk_weight *weight) {
    size_t start = line.length;
    while (start && !pk_is_blank(line.at[start - 1]))
        start--;
    struct pk_text field = pk_text_after(line, start);
    *stack = pk_text_trim((struct pk_text){line.at, start});
    return pk_weight_take(&field, weight) && !field.length;
}

bool pk_folded_sniff(struct pk_text head) {
    bool is_cut = head.length == PK_SNIFF_BYTES;
    char newline = pk_text_find(head, "\n") ? '\n' : '\r';
    size_t lines = 0, weighed = 0;
    struct pk_text line, stack;
    while (lines < LINES_SNIFFED && pk_text_split(&head, newline, &line)) {
        line = pk_text_trim(line);
        if (is_comment(line))
            continue;
        pk_weight weight;
        bool has_weight = split_weight(line, &stack, &weight), has_frames = pk_text_find(line, ";") != NULL;
        bool may_be_cut = !lines && !head.length && (is_cut || !stack.length) && !memchr(line.at, 0, line.length);
        if (may_be_cut && is_cut && !strchr("{[<", *line.at))
            return true;
        if (has_frames && (has_weight ? !memchr(head.at, 0, head.length) || weighed : may_be_cut))
            return true;
        lines++;
        weighed += has_weight && stack.length;
    }
    return weighed && weighed * 2 >= lines;
}

static size_t common_prefix(const char *a, const char *b, size_t length) {
    size_t same = 0;
    for (uint64_t x[4], y[4]; same + sizeof x <= length; same += sizeof x) {
        memcpy(x, a + same, sizeof x);
        memcpy(y, b + same, sizeof y);
        if ((x[0] ^ y[0]) | (x[1] ^ y[1]) | (x[2] ^ y[2]) | (x[3] ^ y[3]))
            break;
    }
    while (same < length && a[same] == b[same])
        same++;
    return same;
}

/* Keeps the names that `text` shares with the previous line, and makes it the previous line. */
static bool keep_shared_names(struct pk_folded_scanner *scanner, struct pk_text text, struct pk_error *err) {
    size_t shorter = text.length < scanner->previous.count ? text.length : scanner->previous.count;
    size_t same = common_prefix(text.at, scanner->previous.items, shorter);
    bool at_boundary = same == text.length || text.at[same] == ';';
    while (scanner->ends.count && scanner->ends.items[scanner->ends.count - 1] >= same + at_boundary)
        scanner->ends.count--;
    if (!pk_vec_reserve(&scanner->previous, text.length + 1, err))
        return false;
    memcpy(scanner->previous.items + same, text.at + same, text.length - same);
    scanner->previous.count = text.length;
    return true;
}

static bool add_new_names(struct pk_folded_scanner *scanner, struct pk_text text, struct pk_folded_batch *batch,
                          struct pk_error *err) {
    size_t shared = scanner->ends.count ? scanner->ends.items[scanner->ends.count - 1] : 0, offset = batch->text.count;
    struct pk_text added = pk_text_after(text, shared), rest = added, name;
    if (!pk_vec_reserve(&batch->text, offset + added.length + 1, err))
        return false;
    memcpy(batch->text.items + offset, added.at, added.length);
    batch->text.count += added.length;
    while (pk_text_split(&rest, ';', &name)) {
        uint32_t end = (uint32_t)(name.at + name.length - text.at);
        name = pk_text_trim(name);
        if (!name.length)
            continue;
        if (scanner->ends.count == PK_MAX_DEPTH)
            return pk_fail(err, PK_E_LIMIT, "the stack is deeper than %d frames, which is the limit", PK_MAX_DEPTH);
        struct pk_folded_name entry = {pk_digest_bytes(name.at, name.length),
                                       (uint32_t)(offset + (size_t)(name.at - added.at)), (uint32_t)name.length};
        if (!pk_vec_push(&batch->names, entry, err) || !pk_vec_push(&scanner->ends, end, err))
            return false;
    }
    return true;
}

static bool skip_line(const struct pk_folded_scanner *scanner, struct pk_folded_skipped *skipped) {
    if (!skipped->count++)
        skipped->first_line = pk_input_line_number(scanner->input);
    return true;
}

static bool scan_line(struct pk_folded_scanner *scanner, struct pk_text line, struct pk_folded_batch *batch,
                      struct pk_error *err) {
    struct pk_text text, shorter;
    pk_weight weight, other;
    bool has_weight = split_weight(line, &text, &weight);
    if (is_comment(line))
        return !has_weight || !pk_text_find(line, ";") || skip_line(scanner, &scanner->commented);
    if ((!has_weight || weight < 0) && scanner->skips_bad_lines)
        return skip_line(scanner, &scanner->bad);
    if (!has_weight)
        return pk_fail(err, PK_E_FORMAT, "no weight, such as 12 or 0.5, at the end of '%.*s'. " SKIP_ADVICE,
                       PK_QUOTE(pk_text_after(line, line.length > 60 ? line.length - 60 : 0)));
    if (weight < 0)
        return pk_fail(err, PK_E_FORMAT, "the weight is negative. " SKIP_ADVICE);
    if (scanner->stacks_with_two_counts == scanner->stacks++)
        scanner->stacks_with_two_counts += split_weight(text, &shorter, &other);
    if (!keep_shared_names(scanner, text, err))
        return false;
    uint32_t shared = (uint32_t)scanner->ends.count;
    return add_new_names(scanner, text, batch, err) &&
           pk_vec_push(
               &batch->lines,
               ((struct pk_folded_line){weight, pk_input_line_number(scanner->input), shared,
                                        (uint32_t)scanner->ends.count - shared, pk_input_line_was_cut(scanner->input)}),
               err);
}

bool pk_folded_scan(struct pk_folded_scanner *scanner, struct pk_folded_batch *batch, struct pk_error *err) {
    batch->lines.count = batch->names.count = batch->text.count = 0;
    for (size_t read = 0; read + batch->names.count < BATCH_ENTRIES && batch->text.count < BATCH_TEXT_BYTES; read++) {
        struct pk_text line;
        if (!pk_lines_next(scanner->input, &line, err))
            return pk_wrap_line(scanner->input, err);
        if ((scanner->at_end = !line.at))
            break;
        /* Joining files that each have a byte order mark leaves marks in the middle. */
        pk_text_take(&line, "\xef\xbb\xbf");
        if (!scan_line(scanner, line, batch, err))
            return pk_wrap_line(scanner->input, err);
    }
    return true;
}

void pk_folded_scanner_fini(struct pk_folded_scanner *scanner) {
    pk_vec_free(&scanner->previous);
    pk_vec_free(&scanner->ends);
}

void pk_folded_batch_fini(struct pk_folded_batch *batch) {
    pk_vec_free(&batch->lines);
    pk_vec_free(&batch->names);
    pk_vec_free(&batch->text);
}

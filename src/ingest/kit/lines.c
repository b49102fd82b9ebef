#include "ingest/kit/lines.h"

#include <inttypes.h>

static bool ends_line(char c) {
    return c == '\n' || c == '\r';
}

struct pk_text pk_lines_take(struct pk_text *head) {
    while (head->length && (pk_is_blank(*head->at) || ends_line(*head->at)))
        *head = pk_text_after(*head, 1);
    struct pk_text line = {head->at, 0};
    while (line.length < head->length && !ends_line(head->at[line.length]))
        line.length++;
    *head = pk_text_after(*head, line.length);
    return pk_text_trim(line);
}

bool pk_lines_next(struct pk_input *input, struct pk_text *line, struct pk_error *err) {
    do {
        if (!pk_input_line(input, line, err))
            return false;
    } while (line->at && !(*line = pk_text_trim(*line)).length);
    return true;
}

void pk_lines_blame(uint64_t number, bool was_cut, struct pk_error *err) {
    if (err->code == PK_E_FORMAT && was_cut && !strstr(err->text, "truncated"))
        pk_error_append(err, " (the file ends here, so it may be truncated)");
    pk_error_prepend(err, "line %" PRIu64, number);
}

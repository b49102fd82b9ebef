#include "record/memory/suppressions.h"

#include "base/io/input.h"

#include <inttypes.h>

static bool read_line(struct pk_text line, struct pk_arena *arena, pk_string_list *patterns, struct pk_error *err) {
    struct pk_text pattern = line = pk_text_trim(line);
    if (!line.length || line.at[0] == '#')
        return true;
    if (!pk_text_take(&pattern, "leak:") || !(pattern = pk_text_trim(pattern)).length)
        return pk_fail(err, PK_E_FORMAT, "expected leak:PATTERN, found '%.*s'", PK_QUOTE(line));
    if (pattern.length > PKP_MAX_TEXT)
        return pk_fail(err, PK_E_LIMIT, "a pattern is longer than %d bytes, which is the limit", PKP_MAX_TEXT);
    const char *copy = pk_arena_copy(arena, pattern.at, pattern.length);
    return (copy || pk_fail_memory(err)) && pk_vec_push(patterns, copy, err);
}

bool pk_suppressions_read(const char *path, struct pk_arena *arena, pk_string_list *patterns, struct pk_error *err) {
    struct pk_input *in = NULL;
    bool ok = pk_input_open(path, NULL, &in, err);
    for (struct pk_text line; ok && (ok = pk_input_line(in, &line, err)) && line.at;)
        ok = read_line(line, arena, patterns, err) || pk_wrap(err, "line %" PRIu64, pk_input_line_number(in));
    pk_input_close(in);
    return ok || pk_wrap(err, "%s", path);
}

void pk_suppressions_write(struct pk_monitor *monitor, const pk_string_list *patterns) {
    for (size_t i = 0; i < patterns->count; i++)
        pk_stream_write_named(pk_monitor_stream(monitor, NULL), PKP_SUPPRESSION, NULL, 0, patterns->items[i]);
}

/* What a profile carries beside its samples: notes, properties and chunks. */
#include "model/run.h"

#include "base/io/file.h"

#include <stdarg.h>
#include <stdio.h>

enum { MOST_NOTES_PER_PROFILE = 100 };

static bool add_note(struct pk_run *run, const struct pk_note_kind *kind, struct pk_text values, struct pk_error *err) {
    struct pk_note note = {.profile = pk_run_profile_index(run), .severity = kind->severity};
    if (!pk_run_string(run, pk_text_of(kind->concerns ? kind->concerns : ""), &note.concerns, err) ||
        !pk_run_string(run, pk_text_of(kind->wording), &note.text, err) ||
        !pk_run_string(run, pk_text_of(kind->name), &note.kind, err) || !pk_run_string(run, values, &note.values, err))
        return false;
    for (size_t i = run->notes.count; i-- > 0 && run->notes.items[i].profile == note.profile;)
        if (memcmp(&run->notes.items[i], &note, sizeof note) == 0 || run->notes.count - i == MOST_NOTES_PER_PROFILE)
            return true;
    return pk_vec_push(&run->notes, note, err);
}

bool pk_run_add_note(struct pk_run *run, const struct pk_note_kind *kind, const struct pk_value *values,
                     struct pk_error *err) {
    struct pk_out packed = {0};
    pk_note_pack(values, &packed);
    struct pk_text text = pk_out_text(&packed);
    bool ok = pk_out_flush(&packed, err) && add_note(run, kind, text, err);
    pk_out_fini(&packed);
    return ok;
}

void pk_run_word_note(const struct pk_run *run, const struct pk_note *note, struct pk_out *out) {
    if (note->kind)
        pk_note_word(pk_run_text(run, note->text), pk_text_of(pk_run_text(run, note->values)), out);
    else
        pk_out_string(out, pk_run_text(run, note->text));
}

bool pk_run_note(struct pk_run *run, const char *concerns, struct pk_error *err, const char *format, ...) {
    char text[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    return add_note(run, &(struct pk_note_kind){.name = "", .wording = text, .concerns = concerns}, pk_text_of(""),
                    err);
}

/* Properties are in the order of their profiles. */
static struct pk_property *find_property(const struct pk_run *run, uint32_t profile, const char *key) {
    struct pk_property *properties = run->properties.items;
    size_t first = 0;
    for (size_t end = run->properties.count; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (properties[middle].profile < profile)
            first = middle + 1;
        else
            end = middle;
    }
    for (size_t i = first; i < run->properties.count && properties[i].profile == profile; i++)
        if (strcmp(pk_run_text(run, properties[i].key), key) == 0)
            return &properties[i];
    return NULL;
}

bool pk_run_set_property(struct pk_run *run, const char *key, int64_t value, struct pk_error *err) {
    struct pk_property property = {.profile = pk_run_profile_index(run), .value = value};
    if (!pk_run_string(run, pk_text_of(key), &property.key, err))
        return false;
    struct pk_property *known = find_property(run, property.profile, pk_run_text(run, property.key));
    if (known)
        *known = property;
    return known || pk_vec_push(&run->properties, property, err);
}

bool pk_run_property(const struct pk_run *run, uint32_t profile, const char *key, int64_t *value) {
    const struct pk_property *property = find_property(run, profile, key);
    if (property)
        *value = property->value;
    return property != NULL;
}

bool pk_run_add_chunk(struct pk_run *run, uint32_t kind, int64_t start_ns, int64_t end_ns, struct pk_text bytes,
                      struct pk_error *err) {
    if (run->scratch_fd < 0 && !pk_file_scratch(&run->scratch_fd, err))
        return false;
    if (!pk_file_write_at(run->scratch_fd, bytes.at, bytes.length, run->scratch_bytes, err))
        return pk_wrap(err, "scratch file (TMPDIR chooses its folder)");
    struct pk_chunk chunk = {.profile = pk_run_profile_index(run),
                             .kind = kind,
                             .start_ns = start_ns,
                             .end_ns = end_ns,
                             .bytes = bytes.length,
                             .location = run->scratch_bytes};
    run->scratch_bytes += bytes.length;
    return pk_vec_push(&run->chunks, chunk, err);
}

bool pk_run_read_chunk(const struct pk_run *run, const struct pk_chunk *chunk, struct pk_out *bytes,
                       struct pk_error *err) {
    pk_out_clear(bytes);
    char *room = pk_out_room(bytes, chunk->bytes);
    if (!room)
        return pk_fail_memory(err);
    bytes->bytes.count = chunk->bytes;
    if (chunk->stored)
        return run->backing.read_chunk(run->backing.context, chunk, room, err);
    return pk_file_read_at(run->scratch_fd, room, chunk->bytes, chunk->location, err);
}

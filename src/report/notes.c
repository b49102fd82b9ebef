#include "report/notes.h"

#include <stdarg.h>
#include <stdio.h>

/* Takes over `sentence`. */
static bool put(struct pk_notes *notes, const char *kind, struct pk_note_tag tag, struct pk_out *sentence,
                struct pk_error *err) {
    struct pk_text text = pk_out_text(sentence);
    uint32_t id;
    bool ok = pk_out_flush(sentence, err) && pk_strtab_intern(&notes->kinds, pk_text_of(kind), &tag.kind, err) &&
              pk_strtab_intern(&notes->texts, text, &id, err) &&
              (id <= notes->tags.count || pk_vec_push(&notes->tags, tag, err));
    if (ok && id && id <= notes->tags.count)
        notes->tags.items[id - 1].is_aside &= tag.is_aside;
    pk_out_fini(sentence);
    return ok;
}

bool pk_notes_put(struct pk_notes *notes, const struct pk_note_kind *kind, const struct pk_value *values,
                  struct pk_error *err) {
    struct pk_out packed = {0}, sentence = {0};
    pk_note_pack(values, &packed);
    pk_note_word(kind->wording, pk_out_text(&packed), &sentence);
    bool ok = put(notes, kind->name, (struct pk_note_tag){.severity = kind->severity}, &sentence, err) &&
              pk_out_flush(&packed, err);
    pk_out_fini(&packed);
    return ok;
}

bool pk_notes_put_stored(struct pk_notes *notes, const struct pk_run *run, const struct pk_note *note,
                         struct pk_error *err) {
    struct pk_out sentence = {0};
    pk_run_word_note(run, note, &sentence);
    struct pk_note_tag tag = {.severity = note->severity && note->severity <= PK_NOTE_SERIOUS ? note->severity
                                                                                              : PK_NOTE_CAUTION};
    return put(notes, pk_run_text(run, note->kind), tag, &sentence, err);
}

bool pk_notes_copy(struct pk_notes *notes, const struct pk_notes *from, size_t index, const char *prefix,
                   struct pk_error *err) {
    struct pk_out sentence = {0};
    pk_out_printf(&sentence, "%s%s%s", prefix ? prefix : "", prefix ? ": " : "", pk_notes_get(from, index));
    return put(notes, pk_notes_kind(from, index), from->tags.items[index], &sentence, err);
}

bool pk_notes_add(struct pk_notes *notes, struct pk_error *err, const char *format, ...) {
    char text[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    struct pk_out sentence = {0};
    pk_out_string(&sentence, text);
    return put(notes, "", (struct pk_note_tag){.severity = PK_NOTE_CAUTION}, &sentence, err);
}

/* 0 for a note that is chosen already, or aside. */
static unsigned claim(const struct pk_notes *notes, size_t index, const size_t *chosen, size_t count) {
    struct pk_note_tag tag = notes->tags.items[index];
    bool is_new_kind = true;
    for (size_t i = 0; i < count; i++) {
        if (chosen[i] == index)
            return 0;
        is_new_kind &= !tag.kind || notes->tags.items[chosen[i]].kind != tag.kind;
    }
    return tag.is_aside ? 0 : 2 * tag.severity + is_new_kind;
}

size_t pk_notes_count_relevant(const struct pk_notes *notes) {
    size_t count = 0;
    for (size_t i = 0; i < pk_notes_count(notes); i++)
        count += !notes->tags.items[i].is_aside;
    return count;
}

size_t pk_notes_choose(const struct pk_notes *notes, size_t most, size_t *chosen) {
    size_t count = 0, relevant = pk_notes_count_relevant(notes);
    for (; count < most && count < relevant; count++) {
        unsigned best = 0;
        for (size_t i = 0; i < pk_notes_count(notes); i++) {
            unsigned strength = claim(notes, i, chosen, count);
            if (strength > best) {
                best = strength;
                chosen[count] = i;
            }
        }
    }
    return count;
}

void pk_notes_fini(struct pk_notes *notes) {
    pk_strtab_fini(&notes->texts);
    pk_strtab_fini(&notes->kinds);
    pk_vec_free(&notes->tags);
}

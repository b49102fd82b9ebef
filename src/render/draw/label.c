#include "render/draw/label.h"

#include "base/utf8.h"
#include "render/draw/bare.h"
#include "render/shorten.h"

#include <stdio.h>

enum { WIDEST_FORM = 400, HINT_COLUMNS = 18, NUMBER_COLUMNS = 7 };

/* Bytes of the longest start of `text` that fits. */
static size_t fitting_bytes(struct pk_text text, size_t columns) {
    struct pk_text rest = text;
    for (size_t used = 0, bytes = 0; rest.length; bytes = text.length - rest.length) {
        used += pk_utf8_char_width(pk_utf8_take(&rest));
        if (used > columns)
            return bytes;
    }
    return text.length;
}

static bool fits(struct pk_text text, size_t columns) {
    return fitting_bytes(text, columns) == text.length;
}

struct ladder {
    struct pk_out *forms;
    size_t narrowest;  /* the width of the last form */
    const char *place; /* what follows each form, after a space; or NULL */
};

static void add_form(struct ladder *ladder, const char *form) {
    size_t start = ladder->forms->bytes.count;
    pk_out_string(ladder->forms, form);
    if (ladder->place)
        pk_out_printf(ladder->forms, " %s", ladder->place);
    if (ladder->forms->failure)
        return;
    size_t width = pk_utf8_width(pk_text_after(pk_out_text(ladder->forms), start));
    if (!*form || width >= ladder->narrowest || width > WIDEST_FORM) {
        ladder->forms->bytes.count = start;
        return;
    }
    pk_out_char(ladder->forms, '\0');
    ladder->narrowest = width;
}

static void add_function_forms(struct ladder *ladder, const char *name, struct pk_out *scratch) {
    struct pk_out bared = {0};
    enum pk_abridgement last = strpbrk(name, "(<[") ? PK_WITHOUT_ARGUMENTS : PK_WITHOUT_FOLDERS;
    const char *longest = pk_abridge(scratch, name, PK_WITHOUT_FOLDERS);
    add_form(ladder, longest);
    struct pk_bare_name bare = pk_bare_name_of(&bared, longest);
    for (enum pk_abridgement level = PK_WITHOUT_FOLDERS + 1; level <= last; level++)
        add_form(ladder, pk_abridge(scratch, name, level));
    add_form(ladder, bare.text);
    for (size_t i = 0; i < PK_BARE_STARTS; i++)
        if (bare.starts[i])
            add_form(ladder, bare.text + bare.starts[i]);
    pk_out_absorb(scratch, &bared);
}

void pk_label_forms(struct pk_out *forms, const char *name, enum pk_frame_group group) {
    pk_out_clear(forms);
    if (!strpbrk(name, "/:.(<[ "))
        return;
    struct pk_out scratch = {0}, function = {0};
    struct ladder ladder = {forms, pk_utf8_width(pk_text_of(name)), NULL};
    const char *place = strrchr(name, ' ');
    if (group == PK_BY_LINE && place && pk_is_digit(name[strlen(name) - 1])) {
        pk_out_bytes(&function, name, (size_t)(place - name));
        ladder.place = pk_base_name(place + 1);
        add_function_forms(&ladder, pk_out_text(&function).at, &scratch);
        ladder.place = NULL;
        add_form(&ladder, pk_base_name(place + 1));
    } else if (group == PK_BY_FUNCTION || group == PK_BY_LINE) {
        add_function_forms(&ladder, name, &scratch);
    } else {
        add_form(&ladder, pk_abridge(&scratch, name, PK_WITHOUT_FOLDERS));
    }
    pk_out_absorb(forms, &scratch);
    pk_out_absorb(forms, &function);
}

enum pk_frame_group pk_label_group(const char *groups) {
    for (struct pk_text rest = pk_text_of(groups), group; pk_text_split(&rest, ',', &group);) {
        if (pk_text_is(group, "line"))
            return PK_BY_LINE;
        if (pk_text_is(group, "file") || pk_text_is(group, "package"))
            return PK_BY_FILE;
        if (pk_text_is(group, "module") || pk_text_is(group, "language"))
            return PK_BY_MODULE;
    }
    return PK_BY_FUNCTION;
}

const char *pk_label_fit(struct pk_out *scratch, const char *name, enum pk_frame_group group, size_t columns) {
    struct pk_text form = pk_text_of(name);
    if (fits(form, columns))
        return name;
    pk_label_forms(scratch, name, group);
    for (struct pk_text rest = pk_out_text(scratch); pk_text_split(&rest, '\0', &form);)
        if (fits(form, columns))
            return form.at;
    size_t kept = fitting_bytes(form, columns - 1);
    if (form.at == name) {
        pk_out_bytes(scratch, name, kept);
    } else {
        memmove(scratch->bytes.items, form.at, kept);
        scratch->bytes.count = kept;
    }
    pk_out_string(scratch, "…");
    return pk_out_text(scratch).at;
}

const char *pk_label_function(struct pk_out *scratch, const char *name, size_t columns) {
    return pk_label_fit(scratch, name, PK_BY_FUNCTION, columns);
}

const char *pk_label_line(struct pk_out *scratch, const char *name, size_t columns) {
    return pk_label_fit(scratch, name, PK_BY_LINE, columns);
}

static const char *parting_of(const char *name, const char *twin) {
    const char *at = name;
    while (*at && *at == twin[at - name])
        at++;
    return at;
}

/* The word at which `name` leaves `twin`, or the end of the path that starts there: "Order" for "shop::Order". */
static struct pk_text find_hint(const char *name, const char *twin) {
    const char *at = parting_of(name, twin);
    while (at > name && pk_is_word_byte(at[-1]))
        at--;
    for (;;) {
        while (*at && !pk_is_word_byte(*at))
            at++;
        const char *start = at;
        while (pk_is_word_byte(*at))
            at++;
        if (strncmp(at, "::", 2) != 0 || !memchr(name, '<', (size_t)(at - name)))
            return pk_text_between(start, at);
    }
}

static const char *with_suffix(const struct pk_label_slot *slot, const char *suffix, struct pk_arena *arena,
                               struct pk_out *scratch) {
    size_t columns = slot->columns - pk_utf8_width(pk_text_of(suffix));
    const char *text = pk_arena_printf(arena, "%s%s", pk_label_fit(scratch, slot->name, slot->group, columns), suffix);
    if (!text)
        pk_out_fail_memory(scratch);
    return text ? text : "";
}

static const char *with_hint(const struct pk_label_slot *slot, const char *twin, struct pk_arena *arena,
                             struct pk_out *scratch) {
    enum { WIDEST_HINT = 24 };
    struct pk_text hint = find_hint(slot->name, twin);
    if (slot->columns < HINT_COLUMNS || !hint.length)
        return slot->text;
    size_t room = slot->columns / 3 < WIDEST_HINT ? slot->columns / 3 : WIDEST_HINT;
    /* If the two part too far into the word for that to show, the hint starts shortly before. */
    const char *parting = parting_of(slot->name, twin);
    bool is_late = parting - hint.at >= (ptrdiff_t)room - 1 && hint.length > room && pk_utf8_width(hint) == hint.length;
    if (is_late)
        hint = pk_text_between(parting - room / 2, hint.at + hint.length);
    room -= is_late;
    bool is_whole = fits(hint, room);
    char suffix[8 * WIDEST_HINT];
    snprintf(suffix, sizeof suffix, " ‹%s%.*s%s›", is_late ? "…" : "", (int)fitting_bytes(hint, room - !is_whole),
             hint.at, is_whole ? "" : "…");
    return with_suffix(slot, suffix, arena, scratch);
}

const char *pk_label_under(const struct pk_label_slot *slot, const struct pk_label_slot *caller, struct pk_arena *arena,
                           struct pk_out *scratch) {
    bool is_twin = caller->text && strcmp(caller->text, slot->text) == 0 && strcmp(caller->name, slot->name) != 0;
    return is_twin ? with_hint(slot, caller->name, arena, scratch) : slot->text;
}

/* The first of `count` slots with another name and the same text. */
static const struct pk_label_slot *find_twin(const struct pk_label_slot *slots, size_t count,
                                             const struct pk_label_slot *slot) {
    for (size_t i = 0; *slot->text && i < count; i++)
        if (strcmp(slots[i].text, slot->text) == 0 && strcmp(slots[i].name, slot->name) != 0)
            return &slots[i];
    return NULL;
}

void pk_labels_tell_apart(struct pk_label_slot *slots, size_t count, struct pk_arena *arena, struct pk_out *scratch) {
    struct pk_label_slot *fitted = pk_arena_alloc(arena, count * sizeof *fitted);
    if (!fitted) {
        pk_out_fail_memory(scratch);
        return;
    }
    memcpy(fitted, slots, count * sizeof *fitted);
    for (size_t i = 0, number = 1; i < count; i++) {
        const struct pk_label_slot *twin = find_twin(fitted, count, &fitted[i]);
        if (twin)
            slots[i].text = with_hint(&slots[i], twin->name, arena, scratch);
        if (!find_twin(slots, i, &slots[i]))
            continue;
        char suffix[32];
        snprintf(suffix, sizeof suffix, " #%zu", ++number);
        slots[i].text = slots[i].columns < NUMBER_COLUMNS ? "" : with_suffix(&slots[i], suffix, arena, scratch);
    }
}

#include "report/history/order.h"

enum { HASH_DIGITS = 40, SHORT_HASH_DIGITS = 10 };

static const struct pk_note_kind unordered = {"history.unordered", PK_NOTE_CAUTION,
                                              .wording = "Left out for lack of the tag '{}': {count} run{s}."};

struct entry {
    struct pk_listed_run run;
    const char *value;
    pk_weight number;
    size_t place;
};

static int compare_numbers(const void *left, const void *right) {
    const struct entry *a = left, *b = right;
    return a->number != b->number ? PK_ORDER(a->number, b->number) : PK_ORDER(a->place, b->place);
}

static int compare_versions(const void *left, const void *right) {
    const struct entry *a = left, *b = right;
    int order = strverscmp(a->value, b->value);
    return order ? order : PK_ORDER(a->place, b->place);
}

bool pk_history_sort(struct pk_listing *listing, const char *key, struct pk_notes *notes, struct pk_error *err) {
    struct entry *entries;
    if (!pk_array_new(entries, listing->runs.count, err))
        return false;
    size_t count = 0, before = listing->runs.count;
    bool are_whole_numbers = true;
    for (size_t i = 0; i < before; i++) {
        struct entry entry = {listing->runs.items[i], .place = i};
        if (!(entry.value = pk_listed_tag_value(listing, &entry.run, pk_text_of(key))))
            continue;
        struct pk_text rest = pk_text_of(entry.value);
        are_whole_numbers &= pk_weight_take(&rest, &entry.number) && !rest.length && !strchr(entry.value, '.');
        entries[count++] = entry;
    }
    qsort(entries, count, sizeof *entries, are_whole_numbers ? compare_numbers : compare_versions);
    for (size_t i = 0; i < count; i++)
        listing->runs.items[i] = entries[i].run;
    listing->runs.count = count;
    free(entries);
    if (!count)
        return pk_fail(err, PK_E_USAGE, "--order=%s: no run has such a tag. `profkit runs` shows the tags", key);
    return count == before ||
           pk_notes_put(notes, &unordered, PK_NOTE_VALUES(PK_STRING(key), PK_INT(before - count)), err);
}

/* How often a tag's value differs from that of the point before. */
static size_t count_turns(const struct pk_points *points, const char *key) {
    size_t turns = 0;
    const char *previous = "";
    for (size_t i = 0; i < points->items.count; i++) {
        const char *value = pk_listed_tag_value(points->listing, points->items.items[i].run, pk_text_of(key));
        turns += value && strcmp(value, previous) != 0;
        previous = value ? value : previous;
    }
    return turns;
}

static const char *choose_key(const struct pk_trend *trend) {
    const struct pk_points *points = &trend->points;
    if (count_turns(points, "commit"))
        return "commit";
    const struct pk_listed_run *last = points->items.items[points->items.count - 1].run;
    const char *best = trend->order;
    size_t most = (points->items.count + 1) / 2;
    for (size_t i = last->first_tag; !trend->order && i < last->first_tag + last->tag_count; i++) {
        size_t turns = count_turns(points, points->listing->tags.items[i].key);
        best = turns > most ? points->listing->tags.items[i].key : best;
        most = turns > most ? turns : most;
    }
    return best;
}

bool pk_history_label(struct pk_trend *trend, struct pk_error *err) {
    struct pk_points *points = &trend->points;
    const char *key = trend->label_key = choose_key(trend);
    for (size_t i = 0; i < points->items.count; i++) {
        struct pk_point *point = &points->items.items[i];
        const char *value = key ? pk_listed_tag_value(points->listing, point->run, pk_text_of(key)) : NULL;
        point->label = value ? value : point->run->name;
        if (value && strlen(value) >= HASH_DIGITS && !value[strspn(value, "0123456789abcdef")] &&
            !(point->label = pk_arena_copy(&points->arena, value, SHORT_HASH_DIGITS)))
            return pk_fail_memory(err);
    }
    return true;
}

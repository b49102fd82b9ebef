#include "model/run.h"

static int compare_labels(const void *left, const void *right) {
    const struct pk_label *a = left, *b = right;
    if (a->key != b->key)
        return PK_ORDER(a->key, b->key);
    if (a->number != b->number)
        return PK_ORDER(a->number, b->number);
    return memcmp(a, b, sizeof *a);
}

static bool check_count(size_t count, struct pk_error *err) {
    return count <= PK_MAX_LABELS ||
           pk_fail(err, PK_E_LIMIT, "a sample has more than %d labels, which is the limit", PK_MAX_LABELS);
}

/* A file that profkit exported, and a store of version 1, have only the text of a thread or a process. */
static void recover_id(const struct pk_run *run, struct pk_label *label) {
    if (label->id_length || label->key >= pk_strtab_size(&run->strings) || label->text >= pk_strtab_size(&run->strings))
        return;
    struct pk_text key = pk_strtab_text(&run->strings, label->key), text = pk_strtab_text(&run->strings, label->text);
    if (!pk_text_ends(text, ")") || !(pk_text_is(key, PK_LABEL_THREAD) || pk_text_is(key, PK_LABEL_PROCESS)))
        return;
    const char *open = memrchr(text.at, '(', text.length), *close = text.at + text.length - 1;
    if (open && open > text.at && open[-1] == ' ' && pk_is_digit(close[-1]) && close - open <= UINT16_MAX)
        label->id_length = (uint16_t)(close - open - 1);
}

struct pk_owner pk_label_owner(const struct pk_run *run, const struct pk_label *label) {
    struct pk_text text = pk_strtab_text(&run->strings, label->text);
    size_t suffix = label->id_length + strlen(" ()");
    if (!label->id_length || suffix > text.length)
        return (struct pk_owner){text, {"", 0}};
    return (struct pk_owner){{text.at, text.length - suffix},
                             {text.at + text.length - 1 - label->id_length, label->id_length}};
}

bool pk_run_labels(struct pk_run *run, struct pk_label *labels, size_t count, pk_labels_id *id, struct pk_error *err) {
    *id = 0;
    if (!count)
        return true;
    if (!check_count(count, err))
        return false;
    for (size_t i = 0; i < count; i++)
        recover_id(run, &labels[i]);
    qsort(labels, count, sizeof *labels, compare_labels);
    size_t bytes = count * sizeof *labels;
    uint32_t hash = pk_hash_bytes(labels, bytes);
    struct pk_probe probe = pk_index_probe(&run->label_index, hash);
    while ((*id = pk_index_next(&run->label_index, &probe))) {
        struct pk_labels set = run->label_sets.items[*id];
        if (set.count == count && memcmp(set.items, labels, bytes) == 0)
            return true;
    }
    if (run->label_sets.count > PK_MAX_FRAMES)
        return pk_fail(err, PK_E_LIMIT, "more than %u distinct sets of labels, which is the limit", PK_MAX_FRAMES);
    void *copy = pk_arena_alloc(&run->label_arena, bytes);
    if (!copy)
        return pk_fail_memory(err);
    struct pk_labels set = {memcpy(copy, labels, bytes), count};
    *id = (pk_labels_id)run->label_sets.count;
    return pk_vec_push(&run->label_sets, set, err) && pk_index_add(&run->label_index, hash, *id, err);
}

static bool replace_label(struct pk_run *run, pk_labels_id *id, const char *key, struct pk_label label,
                          struct pk_error *err) {
    if (!pk_run_string(run, pk_text_of(key), &label.key, err))
        return false;
    struct pk_labels set = run->label_sets.items[*id];
    struct pk_label labels[PK_MAX_LABELS + 1];
    size_t count = 0;
    for (size_t i = 0; i < set.count; i++)
        if (set.items[i].key != label.key)
            labels[count++] = set.items[i];
    labels[count++] = label;
    return pk_run_labels(run, labels, count, id, err);
}

bool pk_run_set_label(struct pk_run *run, pk_labels_id *id, const char *key, struct pk_text text,
                      struct pk_error *err) {
    struct pk_label label = {0};
    return pk_run_string(run, text, &label.text, err) && replace_label(run, id, key, label, err);
}

bool pk_run_set_number_label(struct pk_run *run, pk_labels_id *id, const char *key, int64_t number, const char *unit,
                             struct pk_error *err) {
    struct pk_label label = {.is_number = 1, .number = number};
    return pk_run_string(run, pk_text_of(unit), &label.unit, err) && replace_label(run, id, key, label, err);
}

bool pk_run_set_owner_label(struct pk_run *run, pk_labels_id *labels, const char *key, struct pk_text name,
                            struct pk_text id, struct pk_error *err) {
    bool has_both = name.length && id.length;
    struct pk_label label = {.id_length = has_both && id.length <= UINT16_MAX ? (uint16_t)id.length : 0};
    struct pk_out text = {0};
    pk_out_bytes(&text, name.at, name.length);
    pk_out_string(&text, has_both ? " (" : "");
    pk_out_bytes(&text, id.at, id.length);
    pk_out_string(&text, has_both ? ")" : "");
    bool ok = pk_run_string(run, pk_out_text(&text), &label.text, err) && pk_out_flush(&text, err);
    pk_out_fini(&text);
    return ok && (!label.text || replace_label(run, labels, key, label, err));
}

const struct pk_label *pk_run_find_label(const struct pk_run *run, pk_labels_id id, pk_string_id key) {
    struct pk_labels set = run->label_sets.items[id];
    for (size_t i = 0; i < set.count; i++)
        if (set.items[i].key == key)
            return &set.items[i];
    return NULL;
}

#include "report/query/labels.h"

#include "report/time/buckets.h"

pk_string_id pk_label_key(const struct pk_run *run, struct pk_text key) {
    pk_string_id id = pk_strtab_find(&run->strings, key);
    for (pk_labels_id set = 1; id && set < run->label_sets.count; set++)
        if (pk_run_find_label(run, set, id))
            return id;
    return 0;
}

void pk_label_write(struct pk_out *out, const struct pk_run *run, const struct pk_label *label) {
    const char *unit = pk_run_text(run, label->unit);
    if (!label->is_number) {
        pk_out_string(out, label->text ? pk_run_text(run, label->text) : "\"\"");
        return;
    }
    if (strcmp(pk_run_text(run, label->key), PK_LABEL_LIFETIME) == 0 && strcmp(unit, PK_UNIT_NS) == 0) {
        pk_out_string(out, pk_lifetime_bucket_name(label->number).text);
        return;
    }
    pk_out_int(out, label->number);
    if (*unit && strcmp(unit, PK_UNIT_COUNT) != 0)
        pk_out_printf(out, " %s", strcmp(unit, PK_UNIT_BYTES) == 0 ? "B" : unit);
}

bool pk_label_values(const struct pk_run *run, pk_string_id key, struct pk_label_values *out, struct pk_error *err) {
    out->key = pk_run_text(run, key);
    struct pk_out value = {0};
    bool ok = true;
    for (size_t set = 1; set < run->label_sets.count; set++) {
        for (size_t i = 0; ok && i < run->label_sets.items[set].count; i++) {
            const struct pk_label *label = &run->label_sets.items[set].items[i];
            uint32_t id;
            if (label->key != key)
                continue;
            pk_out_clear(&value);
            pk_label_write(&value, run, label);
            ok = pk_strtab_intern(&out->values, pk_out_text(&value), &id, err) && pk_out_flush(&value, err);
        }
    }
    pk_out_fini(&value);
    return ok;
}

void pk_label_write_values(struct pk_out *out, const struct pk_label_values *label, size_t most) {
    size_t count = label->values.texts.count;
    for (size_t i = 0; i < count && i < most; i++)
        pk_out_printf(out, "%s%s", i ? ", " : "", label->values.texts.items[i].at);
    if (count > most)
        pk_out_printf(out, " and %zu more", count - most);
}

static bool is_listed(const char *key) {
    return strcmp(key, PK_LABEL_SIZE) != 0 && strcmp(key, PK_LABEL_LIFETIME) != 0 && strcmp(key, PK_LABEL_PROFILE) != 0;
}

bool pk_label_list_build(const struct pk_run *run, pk_label_list *out, struct pk_error *err) {
    enum { MOST_KEYS = 50 };
    bool *seen, ok = pk_array_new(seen, pk_strtab_size(&run->strings), err);
    for (size_t set = 1; set < run->label_sets.count; set++) {
        for (size_t i = 0; ok && i < run->label_sets.items[set].count && out->count < MOST_KEYS; i++) {
            pk_string_id key = run->label_sets.items[set].items[i].key;
            if (!seen[key] && is_listed(pk_run_text(run, key)))
                ok = pk_vec_extend(out, out->count + 1, err) &&
                     pk_label_values(run, key, &out->items[out->count - 1], err);
            seen[key] = true;
        }
    }
    free(seen);
    return ok;
}

void pk_label_list_fini(pk_label_list *list) {
    for (size_t i = 0; i < list->count; i++)
        pk_strtab_fini(&list->items[i].values);
    pk_vec_free(list);
}

#include "report/query/profile_labels.h"

#include "report/query/group.h"

enum { MOST_SETS = 1000000 };

typedef PK_VEC(pk_labels_id) set_list;

/* `reduced` gets each column's set, which has only the labels that the groups read. */
static bool find_columns(struct pk_profile_labels *out, struct pk_run *run, const char *groups, set_list *reduced,
                         struct pk_error *err) {
    size_t count = run->label_sets.count;
    struct pk_map columns = {0};
    bool ok = pk_array_new(out->columns, count, err);
    for (size_t id = 0; ok && id < count; id++) {
        struct pk_labels set = run->label_sets.items[id];
        struct pk_label kept[PK_MAX_LABELS];
        size_t kept_count = 0;
        for (size_t i = 0; i < set.count; i++) {
            const char *key = pk_run_text(run, set.items[i].key);
            if (strcmp(key, PK_LABEL_PROFILE) != 0 && pk_group_reads(groups, key))
                kept[kept_count++] = set.items[i];
        }
        pk_labels_id labels;
        ok = pk_run_labels(run, kept, kept_count, &labels, err) &&
             (pk_map_get(&columns, labels) ||
              (pk_vec_push(reduced, labels, err) && pk_map_set(&columns, labels, (uint32_t)reduced->count, err)));
        out->columns[id] = pk_map_get(&columns, labels) - 1;
    }
    pk_map_fini(&columns);
    out->column_count = reduced->count;
    return ok;
}

/* A profile goes by its file. If an earlier one has the same, its number follows. */
static bool label_profiles(struct pk_profile_labels *out, struct pk_run *run, const set_list *reduced,
                           struct pk_error *err) {
    struct pk_out name = {0};
    bool *taken, ok = pk_array_new(taken, pk_strtab_size(&run->strings), err);
    for (size_t i = 0; ok && i < run->profiles.count; i++) {
        pk_string_id source = run->profiles.items[i].source;
        pk_out_clear(&name);
        pk_out_string(&name, pk_run_text(run, source));
        if (taken[source])
            pk_out_printf(&name, " #%zu", i + 1);
        taken[source] = true;
        for (size_t column = 0; ok && column < reduced->count; column++) {
            pk_labels_id *set = &out->sets[i * reduced->count + column];
            *set = reduced->items[column];
            ok = pk_run_set_label(run, set, PK_LABEL_PROFILE, pk_out_text(&name), err) && pk_out_flush(&name, err);
        }
    }
    free(taken);
    pk_out_fini(&name);
    return ok;
}

bool pk_profile_labels_init(struct pk_profile_labels *out, struct pk_run *run, const char *groups,
                            struct pk_error *err) {
    *out = (struct pk_profile_labels){0};
    if (!pk_group_has(groups, "profile"))
        return true;
    set_list reduced = {0};
    bool ok = find_columns(out, run, groups, &reduced, err);
    if (ok && run->profiles.count * reduced.count > MOST_SETS)
        ok = pk_fail(err, PK_E_LIMIT, "--group=%s: profiles times labels come to more than %d, which is the limit",
                     groups, MOST_SETS);
    ok = ok && pk_array_new(out->sets, run->profiles.count * reduced.count, err) &&
         label_profiles(out, run, &reduced, err);
    pk_vec_free(&reduced);
    return ok;
}

void pk_profile_labels_fini(struct pk_profile_labels *labels) {
    free(labels->columns);
    free(labels->sets);
    *labels = (struct pk_profile_labels){0};
}

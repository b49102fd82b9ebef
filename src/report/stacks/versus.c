#include "report/stacks/versus.h"

#include "report/query/find_name.h"

void pk_rename_without_line(enum pk_frame_group what, const char *name, struct pk_out *out) {
    const char *colon = what == PK_BY_FUNCTION && strstr(name, " (") ? strrchr(name, ':') : NULL;
    size_t digits = colon ? strspn(colon + 1, "0123456789") : 0;
    if (digits && strcmp(colon + 1 + digits, ")") == 0)
        pk_out_printf(out, "%.*s)", (int)(colon - name), name);
    else
        pk_out_string(out, name);
}

static bool mark_used(const struct pk_selection *selection, const uint32_t *frame_keys, bool *used_keys,
                      struct pk_error *err) {
    const struct pk_tree *stacks = &selection->run->stacks;
    bool *used;
    if (!pk_array_new(used, stacks->nodes.count, err))
        return false;
    for (size_t i = 0; i < selection->items.count; i++)
        used[selection->items.items[i].sample.stack] = true;
    for (uint32_t id = pk_tree_size(stacks) - 1; id > 0; id--) {
        used[stacks->nodes.items[id].parent] |= used[id];
        used_keys[frame_keys[stacks->nodes.items[id].key]] |= used[id];
    }
    free(used);
    return true;
}

bool pk_sides_find_frame(struct pk_sides sides, const char *group, const char *typed, struct pk_grouping *groupings,
                         struct pk_strtab *names, uint32_t *key, struct pk_error *err) {
    bool ok = true, *used = NULL;
    for (uint32_t side = 0; ok && side < sides.count; side++)
        ok = pk_grouping_init(&groupings[side], sides.selections[side].run, group, sides.selections[side].hidden,
                              sides.rename, names, err);
    ok = ok && pk_array_new(used, pk_strtab_size(names), err);
    for (uint32_t side = 0; ok && side < sides.count; side++)
        ok = mark_used(&sides.selections[side], groupings[side].frame_keys, used, err);
    /* A name may be pasted from a report on one run, with a suffix that renaming takes off. */
    struct pk_out renamed = {0};
    if (ok && sides.rename && !pk_strtab_find(names, pk_text_of(typed))) {
        sides.rename(groupings->by_frame, typed, &renamed);
        typed = pk_out_text(&renamed).at;
    }
    ok = ok && pk_out_flush(&renamed, err) && pk_find_name(names, used, typed, key, err);
    pk_out_fini(&renamed);
    free(used);
    return ok;
}

#include "report/stacks/paths.h"

static bool descend(struct pk_paths *paths, uint32_t *node, uint32_t key, struct pk_error *err) {
    struct pk_text name = pk_strtab_text(&paths->pieces, key);
    for (const char *at = name.at, *end = name.at + name.length; at <= end;) {
        struct pk_text piece = pk_text_between(at, strchrnul(at, ';'));
        if ((piece.length < name.length && !pk_strtab_intern(&paths->pieces, piece, &key, err)) ||
            !pk_tree_child(&paths->tree, node, key, err))
            return false;
        at += piece.length + 1;
    }
    return true;
}

bool pk_paths_build(struct pk_calltree *calltree, uint32_t *nodes, struct pk_paths *out, struct pk_error *err) {
    *out = (struct pk_paths){.pieces = calltree->names};
    calltree->names = (struct pk_strtab){0};
    bool ok = pk_tree_init(&out->tree, err);
    nodes[0] = 0;
    for (uint32_t id = 1; ok && id < pk_tree_size(&calltree->tree); id++) {
        struct pk_node node = calltree->tree.nodes.items[id];
        nodes[id] = nodes[node.parent];
        ok = descend(out, &nodes[id], node.key, err);
    }
    pk_tree_shrink(&out->tree);
    return ok;
}

/* A piece, and what follows it: the end of the spelling, or a semicolon. A node's descendants need not come right after
 * it, as "a b" lies between "a" and "a;b". */
struct step {
    struct pk_text piece;
    uint32_t key;
    char next;
};

static unsigned char byte_at(const struct step *step, size_t index) {
    return (unsigned char)(index < step->piece.length ? step->piece.at[index] : step->next);
}

static int compare_steps(const void *left, const void *right) {
    const struct step *a = left, *b = right;
    size_t shorter = a->piece.length < b->piece.length ? a->piece.length : b->piece.length;
    int order = memcmp(a->piece.at, b->piece.at, shorter);
    return order ? order : PK_ORDER(byte_at(a, shorter), byte_at(b, shorter));
}

bool pk_paths_rank(const struct pk_paths *paths, uint32_t *ranks, struct pk_error *err) {
    const struct pk_node *nodes = paths->tree.nodes.items;
    uint32_t size = pk_tree_size(&paths->tree), keys = pk_strtab_size(&paths->pieces);
    struct step *steps = NULL;
    uint32_t *by_key = NULL; /* the nodes. Unlike a list for each key, this lets their cache misses overlap */
    uint32_t *starts = NULL; /* by key: where its nodes begin there */
    uint32_t *below = NULL;  /* by node: how many descendants it has, and then the rank of the first */
    uint32_t *given = NULL;  /* by node: how many of them have a rank */
    bool ok = pk_array_new(steps, 2 * (size_t)keys, err) && pk_array_new(starts, (size_t)keys + 1, err) &&
              pk_array_new(by_key, size, err) && pk_array_new(below, size, err) && pk_array_new(given, size, err);
    if (!ok)
        goto done;
    for (uint32_t i = 0; i < 2 * keys; i++)
        steps[i] = (struct step){pk_strtab_text(&paths->pieces, i / 2), i / 2, i % 2 ? ';' : '\0'};
    qsort(steps, 2 * (size_t)keys, sizeof *steps, compare_steps);
    for (uint32_t id = 1; id < size; id++)
        starts[nodes[id].key]++;
    for (uint32_t key = 1; key <= keys; key++)
        starts[key] += starts[key - 1];
    for (uint32_t id = size - 1; id > 0; id--) {
        below[nodes[id].parent] += below[id] + 1;
        by_key[--starts[nodes[id].key]] = id;
    }
    /* Ranks first count from the parent's first descendant. */
    for (uint32_t i = 0; i < 2 * keys; i++) {
        for (uint32_t at = starts[steps[i].key]; at < starts[steps[i].key + 1]; at++) {
            uint32_t id = by_key[at], rank = given[nodes[id].parent];
            given[nodes[id].parent] += steps[i].next ? below[id] : 1;
            (steps[i].next ? below : ranks)[id] = rank;
        }
    }
    below[0] = 0;
    for (uint32_t id = 1; id < size; id++) {
        ranks[id] += below[nodes[id].parent];
        below[id] += below[nodes[id].parent];
    }
done:
    free(steps);
    free(by_key);
    free(starts);
    free(below);
    free(given);
    return ok;
}

void pk_paths_fini(struct pk_paths *paths) {
    pk_strtab_fini(&paths->pieces);
    pk_tree_fini(&paths->tree);
}

void pk_path_write(struct pk_out *out, const struct pk_tree *tree, const struct pk_strtab *names, uint32_t leaf) {
    const struct pk_node *nodes = tree->nodes.items;
    size_t length = 0;
    for (uint32_t node = leaf; node; node = nodes[node].parent)
        length += (node != leaf) + pk_strtab_text(names, nodes[node].key).length;
    char *at = pk_out_room(out, length);
    if (!at)
        return;
    out->bytes.count += length;
    at += length;
    for (uint32_t node = leaf; node; node = nodes[node].parent) {
        struct pk_text name = pk_strtab_text(names, nodes[node].key);
        if (node != leaf)
            *--at = ';';
        at -= name.length;
        memcpy(at, name.at, name.length);
    }
}

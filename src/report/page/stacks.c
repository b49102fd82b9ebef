#include "report/page/page.h"

#include <math.h>

static const struct pk_note_kind dropped_stacks = {
    "page.dropped-stacks", PK_NOTE_CAUTION,
    .wording = "To keep this file small, the lightest stacks end in " PK_PAGE_DROPPED_NAME
               ", which holds {}% of {}. Totals are exact, but"
               " a function's figures leave out its part of that. --max-nodes={} keeps everything."};

/* Positive floats order as their bits do, so their leading bits are the classes of a logarithmic histogram. */
enum { CLASS_SHIFT = 16, CLASSES = 1 << 15 };

/* All by the run's stack. */
struct numbering {
    const struct pk_node *stacks;
    uint32_t count;
    float *shares;   /* of its subtree, summed over all the lists of entries; 0 if no entry needs it */
    bool *has_stub;  /* some of its children are dropped, and one node stands for them */
    uint32_t *sizes; /* the nodes that its subtree becomes; once it has its id, the id of its next child */
    uint32_t *ids;   /* its node, or the stub that stands for it */
    float least;     /* the smallest share that is kept */
};

static pk_page_entries *list_at(const struct pk_page *page, size_t index) {
    size_t measure = index / PK_PAGE_PARTS;
    return measure < page->measures.count ? &page->measures.items[measure].parts[index % PK_PAGE_PARTS] : NULL;
}

/* Returns the number of stacks in use. */
static size_t find_shares(const struct pk_page *page, struct numbering *n) {
    const pk_page_entries *list;
    for (size_t index = 0; (list = list_at(page, index)); index++) {
        double gross = 1;
        for (size_t i = 0; i < list->count; i++)
            gross += fabs(pk_weight_real(list->items[i].weight));
        for (size_t i = 0; i < list->count; i++)
            n->shares[list->items[i].stack] += (float)(fabs(pk_weight_real(list->items[i].weight)) / gross);
    }
    size_t used = 1;
    for (uint32_t id = n->count - 1; id > 0; id--) {
        n->shares[n->stacks[id].parent] += n->shares[id];
        used += n->shares[id] > 0;
    }
    return used;
}

/* Sets `least` so that fewer than `most` stacks are kept, the root aside. */
static bool choose_least(struct numbering *n, size_t most, struct pk_error *err) {
    uint32_t *classes, bits, lowest = CLASSES - 1;
    if (!pk_array_new(classes, CLASSES, err))
        return false;
    for (uint32_t id = 1; id < n->count; id++) {
        memcpy(&bits, &n->shares[id], sizeof bits);
        classes[bits >> CLASS_SHIFT]++;
    }
    for (size_t kept = 0; lowest > 0 && kept + classes[lowest] < most; lowest--)
        kept += classes[lowest];
    bits = (lowest + 1) << CLASS_SHIFT;
    memcpy(&n->least, &bits, sizeof bits);
    free(classes);
    return true;
}

static bool is_kept(const struct numbering *n, uint32_t id) {
    return !id || (n->shares[id] > 0 && n->shares[id] >= n->least);
}

static void count_nodes(struct numbering *n) {
    for (uint32_t id = n->count - 1; id > 0; id--) {
        if (is_kept(n, id)) {
            n->sizes[id] += 1u + n->has_stub[id];
            n->sizes[n->stacks[id].parent] += n->sizes[id];
        } else if (n->shares[id] > 0) {
            n->has_stub[n->stacks[id].parent] = true;
        }
    }
    n->sizes[0] += 1u + n->has_stub[0];
}

static void place_node(struct pk_page *page, struct numbering *n, uint32_t id, uint32_t at, struct pk_page_node node) {
    page->nodes.items[at] = node;
    if (n->has_stub[id])
        page->nodes.items[at + 1] = (struct pk_page_node){node.depth + 1, PK_PAGE_DROPPED_FRAME};
    n->ids[id] = at;
    n->sizes[id] = at + 1 + n->has_stub[id];
}

static bool place_nodes(struct pk_page *page, struct numbering *n, struct pk_error *err) {
    uint32_t *frame_ids = NULL;
    bool ok = pk_vec_extend(&page->nodes, n->sizes[0], err) && pk_vec_extend(&page->frames, PK_PAGE_FIRST_FRAME, err) &&
              pk_vec_push(&page->frames, page->outside, err) && pk_array_new(frame_ids, page->run->frames.count, err);
    if (ok)
        place_node(page, n, 0, 0, (struct pk_page_node){0, PK_PAGE_NO_FRAME});
    for (uint32_t id = 1; ok && id < n->count; id++) {
        uint32_t parent = n->stacks[id].parent, frame = n->stacks[id].key;
        if (!is_kept(n, id)) {
            n->ids[id] = n->ids[parent] + is_kept(n, parent);
            continue;
        }
        if (!frame_ids[frame]) {
            frame_ids[frame] = (uint32_t)page->frames.count;
            ok = pk_vec_push(&page->frames, frame, err);
        }
        uint32_t at = n->sizes[parent];
        n->sizes[parent] += n->sizes[id];
        place_node(page, n, id, at,
                   (struct pk_page_node){page->nodes.items[n->ids[parent]].depth + 1, frame_ids[frame]});
    }
    free(frame_ids);
    return ok;
}

static bool move_entries(struct pk_page *page, const struct numbering *n, struct pk_error *err) {
    uint32_t *numbers; /* by the run's set of labels: one more than the page's */
    bool ok = pk_array_new(numbers, page->run->label_sets.count, err);
    pk_page_entries *list;
    for (size_t index = 0; ok && (list = list_at(page, index)); index++) {
        for (size_t i = 0; ok && i < list->count; i++) {
            struct pk_page_entry *entry = &list->items[i];
            if (!numbers[entry->labels]) {
                ok = pk_vec_push(&page->label_sets, entry->labels, err);
                numbers[entry->labels] = (uint32_t)page->label_sets.count;
            }
            entry->stack = n->ids[entry->stack];
            entry->labels = numbers[entry->labels] - 1;
        }
        ok = ok && pk_page_merge(list, err);
    }
    free(numbers);
    return ok;
}

static bool note_dropped(struct pk_page *page, size_t used, struct pk_error *err) {
    const pk_page_entries *whole = &page->measures.items[0].parts[PK_PAGE_WHOLE];
    pk_weight dropped = 0, gross = 0;
    for (size_t i = 0; i < whole->count; i++) {
        pk_weight size = pk_weight_abs(whole->items[i].weight);
        gross += size;
        dropped += page->nodes.items[whole->items[i].stack].frame == PK_PAGE_DROPPED_FRAME ? size : 0;
    }
    return pk_notes_put(&page->notes, &dropped_stacks,
                        PK_NOTE_VALUES(PK_REAL(round(10 * pk_weight_percent(dropped, gross)) / 10),
                                       PK_STRING(page->measure), PK_INT(used)),
                        err);
}

bool pk_page_renumber(struct pk_page *page, size_t most_nodes, struct pk_error *err) {
    struct numbering n = {.stacks = page->run->stacks.nodes.items, .count = pk_tree_size(&page->run->stacks)};
    bool ok = pk_array_new(n.shares, n.count, err) && pk_array_new(n.has_stub, n.count, err) &&
              pk_array_new(n.sizes, n.count, err) && pk_array_new(n.ids, n.count, err);
    size_t used = ok ? find_shares(page, &n) : 0;
    /* Each stack that is kept may need a stub. */
    ok = ok && (used <= most_nodes || choose_least(&n, most_nodes / 2, err));
    if (ok)
        count_nodes(&n);
    ok = ok && place_nodes(page, &n, err) && move_entries(page, &n, err) &&
         (used <= most_nodes || note_dropped(page, used, err));
    free(n.shares);
    free(n.has_stub);
    free(n.sizes);
    free(n.ids);
    return ok;
}

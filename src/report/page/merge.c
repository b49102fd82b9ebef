#include "report/page/page.h"

/* An entry's keys, the least significant first. */
enum key { LABELS, STACK, SLICE, KEYS };

static uint32_t key_of(const struct pk_page_entry *entry, enum key key) {
    return key == LABELS ? entry->labels : key == STACK ? entry->stack : entry->slice;
}

/* A stable counting sort, since keys are dense ids. On millions of entries, qsort takes five times as long. */
static bool sort_by(pk_page_entries *entries, enum key key, pk_page_entries *spare, struct pk_error *err) {
    uint32_t highest = 0;
    bool is_ordered = true;
    for (size_t i = 0; i < entries->count; i++) {
        uint32_t id = key_of(&entries->items[i], key);
        is_ordered &= id >= highest;
        highest = id > highest ? id : highest;
    }
    if (is_ordered)
        return true;
    size_t *starts;
    if (!pk_vec_reserve(spare, entries->count, err) || !pk_array_new(starts, (size_t)highest + 2, err))
        return false;
    for (size_t i = 0; i < entries->count; i++)
        starts[key_of(&entries->items[i], key) + 1]++;
    for (uint32_t id = 1; id <= highest; id++)
        starts[id] += starts[id - 1];
    for (size_t i = 0; i < entries->count; i++)
        spare->items[starts[key_of(&entries->items[i], key)]++] = entries->items[i];
    free(starts);
    pk_page_entries sorted = *spare;
    sorted.count = entries->count;
    *spare = *entries;
    *entries = sorted;
    return true;
}

bool pk_page_merge(pk_page_entries *entries, struct pk_error *err) {
    pk_page_entries spare = {0};
    bool ok = true;
    for (enum key key = LABELS; ok && key < KEYS; key++)
        ok = sort_by(entries, key, &spare, err);
    pk_vec_free(&spare);
    if (!ok)
        return false;
    struct pk_page_entry *items = entries->items;
    size_t kept = 0;
    for (size_t i = 0; i < entries->count; i++) {
        struct pk_page_entry *last = kept ? &items[kept - 1] : NULL;
        if (last && last->slice == items[i].slice && last->stack == items[i].stack && last->labels == items[i].labels)
            last->weight += items[i].weight;
        else
            items[kept++] = items[i];
        kept -= !items[kept - 1].weight;
    }
    entries->count = kept;
    return true;
}

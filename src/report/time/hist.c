#include "report/time/hist.h"

#include "model/events/events.h"
#include "report/query/group.h"
#include "report/query/items.h"
#include "report/time/buckets.h"
#include "report/time/window.h"

/* Every set of labels falls in one slot. Those with a range come first, by the exponent of their greatest value. */
enum { RANGES = 65, NEVER_FREED = RANGES, UNLABELLED, SLOTS };
enum { FIRST_DECADE = 3, LAST_DECADE = 19 }; /* lifetimes under 1 µs are not told apart */

struct builder {
    struct pk_hist *hist;
    bool by_size;
    pk_string_id key;
    int64_t resolution;
    struct pk_bucket slots[SLOTS];
    bool used[SLOTS];
};

static int64_t power_of_ten(size_t exponent) {
    int64_t power = 1;
    while (exponent--)
        power *= 10;
    return power;
}

static size_t slot_of_lifetime(int64_t ns) {
    size_t slot = FIRST_DECADE;
    while (slot < LAST_DECADE && ns >= power_of_ten(slot))
        slot++;
    return slot;
}

/* Slot 0 is size 0, and slot N ends at 2^(N - 1). A lifetime that a coarse clock could not resolve has slot 0 too. */
static size_t slot_of(const struct builder *b, pk_labels_id labels) {
    const struct pk_run *run = b->hist->selection.run;
    const struct pk_label *label = pk_run_find_label(run, labels, b->key);
    if (label && label->is_number && !b->by_size)
        return slot_of_lifetime(label->number);
    if (label && label->is_number)
        return label->number <= 1 ? label->number == 1 : 65 - (size_t)__builtin_clzll((uint64_t)label->number - 1);
    if (!label || b->by_size)
        return UNLABELLED;
    return strcmp(pk_run_text(run, label->text), PK_NEVER_FREED) == 0 ? NEVER_FREED : b->resolution ? 0 : UNLABELLED;
}

static void describe_sizes(size_t slot, struct pk_bucket *bucket, struct pk_out *name) {
    bucket->high = !slot ? 0 : slot == RANGES - 1 ? INT64_MAX : (int64_t)1 << (slot - 1);
    bucket->low = slot < 3 ? bucket->high : ((int64_t)1 << (slot - 2)) + 1;
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    if (slot < 3)
        pk_out_printf(name, "%zu B", slot);
    else if (slot < 12)
        pk_out_printf(name, "%d to %d B", (int)bucket->low, (int)bucket->high);
    else
        pk_out_printf(name, "%d to %d %s", 1 << (slot - 2) % 10, 2 << (slot - 2) % 10, units[(slot - 2) / 10]);
}

static void describe_lifetimes(const struct builder *b, size_t slot, struct pk_bucket *bucket, struct pk_out *name) {
    if (!slot) {
        bucket->high = b->resolution - 1;
        pk_out_printf(name, "< %g ms", (double)b->resolution / 1e6);
        return;
    }
    bucket->low = slot > FIRST_DECADE ? power_of_ten(slot - 1) : 0;
    bucket->high = slot < LAST_DECADE ? power_of_ten(slot) - 1 : INT64_MAX;
    pk_out_string(name, pk_lifetime_bucket_name(bucket->low).text);
}

static bool add_bucket(struct builder *b, size_t slot, struct pk_error *err) {
    struct pk_hist *hist = b->hist;
    struct pk_bucket bucket = b->slots[slot];
    struct pk_out name = {0};
    bucket.has_range = slot < RANGES;
    if (!bucket.has_range)
        pk_out_string(&name, slot == NEVER_FREED ? PK_NEVER_FREED : "[none]");
    else if (b->by_size)
        describe_sizes(slot, &bucket, &name);
    else
        describe_lifetimes(b, slot, &bucket, &name);
    struct pk_text text = pk_out_text(&name);
    uint32_t id = 0;
    bool ok = pk_out_flush(&name, err) && pk_strtab_intern(&hist->names, text, &id, err);
    pk_out_fini(&name);
    bucket.name = pk_strtab_get(&hist->names, id);
    bucket.weight = pk_selection_mean(&hist->selection, bucket.weight);
    bucket.noise = pk_selection_mean_noise(&hist->selection, bucket.noise);
    bucket.objects = pk_selection_mean(&hist->selection, bucket.objects);
    bucket.bytes = pk_selection_mean(&hist->selection, bucket.bytes);
    return ok && pk_vec_push(&hist->buckets, bucket, err);
}

static bool add_buckets(struct builder *b, struct pk_error *err) {
    size_t last = 0;
    for (size_t slot = 0; slot < RANGES; slot++)
        last = b->used[slot] ? slot : last;
    /* Slot 0 is apart from the rest, so it opens no run of empty buckets. */
    bool in_run = false;
    for (size_t slot = 0; slot < SLOTS; slot++) {
        in_run = slot <= last && (in_run || (slot && b->used[slot]));
        if ((in_run || b->used[slot]) && !add_bucket(b, slot, err))
            return false;
    }
    return true;
}

static void add_items(struct builder *b, const struct pk_selection *selection) {
    bool is_bytes = strcmp(selection->unit, PK_UNIT_BYTES) == 0;
    for (size_t i = 0; i < selection->items.count; i++) {
        const struct pk_item *item = &selection->items.items[i];
        size_t slot = slot_of(b, item->sample.labels);
        struct pk_bucket *bucket = &b->slots[slot];
        b->used[slot] = true;
        if (b->hist->has_both)
            *(is_bytes ? &bucket->bytes : &bucket->objects) += item->weight;
        if (selection == &b->hist->selection) {
            bucket->weight += item->weight;
            pk_noise_add(&bucket->noise, item->noise);
        }
    }
}

static bool check_group(const struct pk_run *run, struct builder *b, const char *group, struct pk_error *err) {
    b->by_size = strcmp(group, "size") == 0;
    if (!b->by_size && strcmp(group, "lifetime") != 0)
        return pk_fail(err, PK_E_USAGE, "a histogram is by size or lifetime. For '%s', use `profkit top`", group);
    b->key = pk_label_key(run, pk_text_of(b->by_size ? PK_LABEL_SIZE : PK_LABEL_LIFETIME));
    return true;
}

/* Fails if the selection would all fall in the bucket "[none]". */
static bool check_labels(const struct builder *b, struct pk_error *err) {
    const struct pk_selection *selection = &b->hist->selection;
    const char *name = pk_run_text(selection->run, selection->run->name), *what = b->by_size ? "sizes" : "lifetimes";
    if (!b->key && selection->type->counts_blocks && selection->type->blocks == PK_BLOCKS_ALLOCATED &&
        !selection->unfiltered_total)
        return pk_fail(err, PK_E_USAGE,
                       "'%s' holds no allocation. `profkit record --heap=exact` sees those that sampling misses", name);
    if (!b->key)
        return pk_fail(
            err, PK_E_USAGE,
            "'%s' does not know the %s of blocks. Record a run that does with `profkit record --heap -- COMMAND`", name,
            what);
    for (size_t i = 0; i < selection->items.count; i++)
        if (slot_of(b, selection->items.items[i].sample.labels) != UNLABELLED)
            return true;
    return !selection->items.count ||
           pk_fail(err, PK_E_USAGE, "the %s of '%s' has no %s; try --by=bytes", selection->measure, name, what);
}

bool pk_hist_build(struct pk_run *run, const struct pk_query *asked, struct pk_hist *out, struct pk_error *err) {
    *out = (struct pk_hist){0};
    struct builder b = {.hist = out, .resolution = pk_time_axis_of(run).resolution};
    struct pk_query query = *asked;
    const char *group = pk_query_group(run, asked);
    query.group = group ? group : "size";
    if (!query.by || query.by == group) {
        const char *wanted = query.at ? "live-objects" : "allocs";
        query.by = pk_run_offers(run, wanted) ? wanted : NULL;
    }
    if (!check_group(run, &b, query.group, err) || !pk_select(run, &query, &out->selection, err) ||
        !check_labels(&b, err))
        return false;
    out->range_unit = b.by_size ? PK_UNIT_BYTES : PK_UNIT_NS;
    query.by = out->selection.type->partner;
    out->has_both = query.by && pk_run_offers(run, query.by);
    add_items(&b, &out->selection);
    struct pk_selection other = {0};
    bool ok = !out->has_both || pk_select(run, &query, &other, err);
    if (ok && out->has_both)
        add_items(&b, &other);
    pk_selection_fini(&other);
    return ok && add_buckets(&b, err);
}

void pk_hist_fini(struct pk_hist *hist) {
    pk_selection_fini(&hist->selection);
    pk_vec_free(&hist->buckets);
    pk_strtab_fini(&hist->names);
}

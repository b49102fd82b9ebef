#include "ingest/perf_data/order.h"

/* For files without rounds, as simpleperf and `perf inject` write them. */
enum { MAX_ROUND_BYTES = 128 << 20, MAX_HELD = 2 << 20 };

bool pk_perf_order_add(struct pk_perf_order *order, const struct pk_perf_record *record, uint64_t time,
                       struct pk_error *err) {
    if ((order->bytes[order->round].count > MAX_ROUND_BYTES || order->held.count >= MAX_HELD) &&
        !pk_perf_order_end_round(order, err))
        return false;
    __typeof__(order->bytes[0]) *bytes = &order->bytes[order->round];
    const struct pk_perf_held held = {time, order->sequence++, *record, (uint32_t)bytes->count, order->round};
    if (!pk_vec_reserve(bytes, bytes->count + record->fields.length + 1, err) || !pk_vec_push(&order->held, held, err))
        return false;
    memcpy(bytes->items + bytes->count, record->fields.at, record->fields.length);
    bytes->count += record->fields.length;
    if (time > order->newest)
        order->newest = time;
    return true;
}

static int compare_held(const void *a, const void *b) {
    const struct pk_perf_held *first = a, *second = b;
    return first->time != second->time ? PK_ORDER(first->time, second->time)
                                       : PK_ORDER(first->sequence, second->sequence);
}

bool pk_perf_order_end_round(struct pk_perf_order *order, struct pk_error *err) {
    pk_vec_sort(&order->held, compare_held);
    size_t kept = 0;
    for (size_t i = 0; i < order->held.count; i++) {
        struct pk_perf_held *held = &order->held.items[i];
        held->record.fields.at = order->bytes[held->round].items + held->at;
        if (held->time > order->settled)
            order->held.items[kept++] = *held;
        else if (!order->deliver(order->context, &held->record, err))
            return false;
    }
    order->held.count = kept;
    order->settled = order->newest;
    order->round ^= 1;
    order->bytes[order->round].count = 0;
    return true;
}

void pk_perf_order_fini(struct pk_perf_order *order) {
    pk_vec_free(&order->held);
    pk_vec_free(&order->bytes[0]);
    pk_vec_free(&order->bytes[1]);
}

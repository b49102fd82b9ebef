#include "ingest/perf_data/sample.h"

#include <inttypes.h>

enum {
    WORD = 8,
    /* The bits of x86's registers. */
    REGISTER_FP = 6,
    REGISTER_SP = 7,
    REGISTER_IP = 8,
    /* These may be newer than the kernel's header. */
    FORMAT_LOST = 1 << 4,
    BRANCH_HW_INDEX = 1 << 17,
    BRANCH_COUNTERS = 1 << 19,
};

static size_t bytes_of(uint64_t mask, uint64_t fields) {
    return WORD * (size_t)__builtin_popcountll(mask & fields);
}

/* A sample starts with the fields that tell its origin, and any other record ends in them. */
static uint64_t word_of(const struct pk_perf_record *record, size_t from_start, size_t from_end) {
    size_t length = record->fields.length, at = record->type == PERF_RECORD_SAMPLE ? from_start : length - from_end;
    return at < length && length - at >= WORD ? pk_perf_word(record->fields, at) : 0;
}

/* 1 + the index of the record's event, or 0. All events have their id in the same place. */
static uint32_t find_attr(const struct pk_perf_data_header *header, const struct pk_perf_record *record) {
    uint64_t type = header->attrs.items[0].kernel.sample_type, id = 0;
    if (header->attrs.count > 1 && type & PERF_SAMPLE_IDENTIFIER)
        id = word_of(record, 0, WORD);
    else if (header->attrs.count > 1 && type & PERF_SAMPLE_ID)
        id = word_of(record, bytes_of(type, PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR),
                     bytes_of(type, PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU));
    return id ? pk_map_get(&header->attr_ids, id) : 1;
}

uint64_t pk_perf_record_time(const struct pk_perf_data_header *header, const struct pk_perf_record *record) {
    uint32_t found = find_attr(header, record);
    const struct perf_event_attr *attr = &header->attrs.items[found ? found - 1 : 0].kernel;
    if (!(attr->sample_type & PERF_SAMPLE_TIME) || (record->type != PERF_RECORD_SAMPLE && !attr->sample_id_all))
        return 0;
    return word_of(record, bytes_of(attr->sample_type, PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID),
                   bytes_of(attr->sample_type, PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
                                                   PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER));
}

static uint64_t take_word(struct pk_cursor *cur) {
    struct pk_text bytes = pk_cursor_bytes(cur, WORD);
    return bytes.length ? pk_perf_word(bytes, 0) : 0;
}

static struct pk_text take_array(struct pk_cursor *cur, uint64_t count, size_t item_bytes) {
    return pk_cursor_bytes(cur, count > UINT16_MAX ? UINT64_MAX : count * item_bytes);
}

static void take_counters(struct pk_cursor *cur, uint64_t format, struct pk_perf_sample *sample) {
    size_t times = bytes_of(format, PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING);
    bool is_group = format & PERF_FORMAT_GROUP;
    uint64_t count = is_group ? take_word(cur) : 1;
    pk_cursor_bytes(cur, is_group ? times : 0);
    sample->id_at = WORD + (is_group ? 0 : times);
    sample->counter_bytes = sample->id_at + bytes_of(format, PERF_FORMAT_ID | FORMAT_LOST);
    sample->counters = take_array(cur, count, sample->counter_bytes);
    if (!(format & PERF_FORMAT_ID))
        sample->counters.length = 0;
}

static void skip_branches(struct pk_cursor *cur, uint64_t kinds) {
    uint64_t count = take_word(cur);
    pk_cursor_bytes(cur, bytes_of(kinds, BRANCH_HW_INDEX));
    take_array(cur, count, sizeof(struct perf_branch_entry) + bytes_of(kinds, BRANCH_COUNTERS));
}

static void take_registers(struct pk_cursor *cur, uint64_t mask, struct pk_perf_sample *sample) {
    uint64_t abi = take_word(cur);
    struct pk_text all = pk_cursor_bytes(cur, abi == PERF_SAMPLE_REGS_ABI_NONE ? 0 : bytes_of(mask, UINT64_MAX));
    sample->has_registers = all.length && mask >> REGISTER_SP & 1 && mask >> REGISTER_IP & 1;
    if (!sample->has_registers)
        return;
    sample->registers = (struct pk_registers){.pc = pk_perf_word(all, bytes_of(mask, (1 << REGISTER_IP) - 1)),
                                              .sp = pk_perf_word(all, bytes_of(mask, (1 << REGISTER_SP) - 1)),
                                              .fp = pk_perf_word(all, bytes_of(mask, (1 << REGISTER_FP) - 1)),
                                              .has_fp = mask >> REGISTER_FP & 1};
}

static void take_stack(struct pk_cursor *cur, struct pk_perf_sample *sample) {
    sample->stack = pk_cursor_bytes(cur, take_word(cur));
    uint64_t used = sample->stack.length ? take_word(cur) : 0;
    if (used < sample->stack.length)
        sample->stack.length = used;
}

bool pk_perf_sample_read(const struct pk_perf_data_header *header, const struct pk_perf_record *record,
                         struct pk_perf_sample *sample, struct pk_error *err) {
    uint32_t found = find_attr(header, record);
    if (!found)
        return pk_fail(err, PK_E_FORMAT, "a sample belongs to none of the file's events");
    const struct perf_event_attr *attr = &header->attrs.items[found - 1].kernel;
    uint64_t type = attr->sample_type;
    struct pk_cursor cur = pk_cursor_over(record->fields, 0);
    *sample = (struct pk_perf_sample){.attr = found - 1,
                                      .mode = record->flags & PERF_RECORD_MISC_CPUMODE_MASK,
                                      .has_ip = type & PERF_SAMPLE_IP,
                                      .has_task = type & PERF_SAMPLE_TID};
    pk_cursor_bytes(&cur, bytes_of(type, PERF_SAMPLE_IDENTIFIER));
    sample->ip = sample->has_ip ? take_word(&cur) : 0;
    sample->pid = sample->has_task ? pk_cursor_u32(&cur) : 0;
    sample->tid = sample->has_task ? pk_cursor_u32(&cur) : 0;
    sample->time = type & PERF_SAMPLE_TIME ? take_word(&cur) : 0;
    pk_cursor_bytes(&cur, bytes_of(type, PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU));
    sample->period = type & PERF_SAMPLE_PERIOD ? take_word(&cur) : attr->sample_period;
    if (type & PERF_SAMPLE_READ)
        take_counters(&cur, attr->read_format, sample);
    if (type & PERF_SAMPLE_CALLCHAIN)
        sample->chain = take_array(&cur, take_word(&cur), WORD);
    if (type & PERF_SAMPLE_RAW)
        pk_cursor_bytes(&cur, pk_cursor_u32(&cur));
    if (type & PERF_SAMPLE_BRANCH_STACK)
        skip_branches(&cur, attr->branch_sample_type);
    if (type & PERF_SAMPLE_REGS_USER)
        take_registers(&cur, attr->sample_regs_user, sample);
    if (type & PERF_SAMPLE_STACK_USER)
        take_stack(&cur, sample);
    else
        sample->has_registers = false;
    return pk_cursor_ok(&cur) || pk_fail(err, PK_E_FORMAT, "a sample stops short of its fields");
}

#include "model/events/journal.h"

enum { CHUNK_BYTES = 256 * 1024 };

static void write_amount(struct pk_out *out, const struct pk_record *tick) {
    bool is_usual = tick->noise.variance == pk_noise_of_ticks(tick->noise.observations, tick->weight).variance;
    pk_out_varint(out, tick->measure);
    pk_out_weight(out, tick->weight);
    pk_out_varint(out, tick->noise.observations << 1 | !is_usual);
    if (!is_usual)
        pk_out_f64(out, tick->noise.variance);
}

static void write_tick(struct pk_journal_writer *writer, const struct pk_record *tick) {
    struct pk_out *out = &writer->plain;
    pk_out_varint(out, tick->stack);
    pk_out_varint(out, tick->labels);
    struct pk_written_amount *last = &writer->amounts[tick->measure % PK_COUNT(writer->amounts)];
    if (last->length && last->measure == tick->measure && last->weight == tick->weight &&
        last->noise.observations == tick->noise.observations && last->noise.variance == tick->noise.variance) {
        char *room = pk_out_room(out, sizeof last->bytes);
        if (room) {
            memcpy(room, last->bytes, sizeof last->bytes);
            out->bytes.count += last->length;
        }
        return;
    }
    size_t start = out->bytes.count;
    write_amount(out, tick);
    *last = (struct pk_written_amount){tick->weight, tick->noise, tick->measure, out->bytes.count - start, {0}};
    if (last->length)
        memcpy(last->bytes, out->bytes.items + start, last->length);
}

static void read_tick(const struct pk_run *run, struct pk_cursor *cur, struct pk_record *tick) {
    tick->stack = pk_cursor_id(cur, pk_tree_size(&run->stacks));
    tick->labels = pk_cursor_id(cur, run->label_sets.count);
    tick->measure = pk_cursor_id(cur, run->measures.count);
    tick->weight = pk_cursor_weight(cur);
    uint64_t head = pk_cursor_varint(cur);
    tick->noise = pk_noise_of_ticks(head >> 1, tick->weight);
    if (head & 1 && (tick->noise.variance = pk_cursor_variance(cur)) < 0)
        pk_cursor_fail(cur);
}

static void write_reading(struct pk_out *out, const struct pk_record *reading) {
    pk_out_varint(out, reading->name);
    pk_out_varint(out, reading->unit);
    pk_out_zigzag(out, reading->value);
}

static void read_reading(const struct pk_run *run, struct pk_cursor *cur, struct pk_record *reading) {
    reading->name = pk_cursor_id(cur, pk_strtab_size(&run->strings));
    reading->unit = pk_cursor_id(cur, pk_strtab_size(&run->strings));
    reading->value = pk_cursor_zigzag(cur);
}

bool pk_journal_add(struct pk_journal_writer *writer, struct pk_run *run, const struct pk_record *record,
                    struct pk_error *err) {
    bool is_first = !writer->plain.bytes.count;
    if (is_first || record->time < writer->earliest)
        writer->earliest = record->time;
    if (is_first || record->time > writer->latest)
        writer->latest = record->time;
    pk_out_zigzag(&writer->plain, record->time - (is_first ? 0 : writer->previous));
    writer->previous = record->time;
    if (writer->kind != PK_CHUNK_READINGS)
        write_tick(writer, record);
    else
        write_reading(&writer->plain, record);
    return writer->plain.bytes.count < CHUNK_BYTES || pk_journal_flush(writer, run, err);
}

bool pk_journal_flush(struct pk_journal_writer *writer, struct pk_run *run, struct pk_error *err) {
    if (!writer->plain.bytes.count)
        return pk_out_flush(&writer->plain, err);
    return pk_codec_write(&writer->codec, run, writer->kind, writer->earliest, writer->latest, &writer->plain, err);
}

void pk_journal_writer_fini(struct pk_journal_writer *writer) {
    pk_out_fini(&writer->plain);
    pk_codec_fini(&writer->codec);
}

static bool next_chunk(struct pk_journal_reader *reader, struct pk_error *err) {
    while (reader->next_chunk < reader->run->chunks.count) {
        const struct pk_chunk *chunk = &reader->run->chunks.items[reader->next_chunk++];
        if (chunk->profile == reader->profile && chunk->kind == reader->kind && chunk->end_ns >= reader->from &&
            chunk->start_ns < reader->to) {
            reader->record.time = 0;
            return pk_codec_read(&reader->codec, reader->run, chunk, &reader->cur, err);
        }
    }
    reader->at_end = true;
    return true;
}

bool pk_journal_next(struct pk_journal_reader *reader, struct pk_error *err) {
    struct pk_record *record = &reader->record;
    while (!reader->at_end) {
        if (reader->cur.at == reader->cur.end) {
            if (!next_chunk(reader, err))
                return false;
            continue;
        }
        pk_cursor_step(&reader->cur, &record->time);
        (reader->kind != PK_CHUNK_READINGS ? read_tick : read_reading)(reader->run, &reader->cur, record);
        if (!pk_cursor_ok(&reader->cur))
            return pk_fail_damaged(err);
        if (record->time >= reader->from && record->time < reader->to)
            break;
    }
    return true;
}

void pk_journal_reader_fini(struct pk_journal_reader *reader) {
    pk_codec_fini(&reader->codec);
}

bool pk_journal_first_profile(const struct pk_run *run, enum pk_chunk_kind kind, uint32_t *profile) {
    for (size_t i = 0; i < run->chunks.count; i++) {
        *profile = run->chunks.items[i].profile;
        if (run->chunks.items[i].kind == kind)
            return true;
    }
    return false;
}

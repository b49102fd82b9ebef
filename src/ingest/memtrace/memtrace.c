/* OCaml's memtrace, formats 1 to 3: packets of events that allocate, promote and collect sampled blocks. */
#include "ingest/kit/importer.h"
#include "ingest/kit/names.h"
#include "ingest/memtrace/stacks.h"
#include "model/events/events.h"

#include <inttypes.h>

static const struct pk_note_kind has_garbage = {
    "memtrace.has-garbage", PK_NOTE_HINT, .wording = "Live bytes include garbage that OCaml had not yet collected.",
    .concerns = "live"};
static const struct pk_note_kind foreign_packets = {
    "memtrace.foreign-packets", PK_NOTE_CAUTION,
    .wording = "Packets that a forked process wrote into the trace are left out ({})."};
static const struct pk_note_kind undefined_locations = {
    "memtrace.undefined-locations", PK_NOTE_CAUTION,
    .wording = "The trace uses locations that it has not defined. They show as [unknown]."};

#define MAGIC "\xc1\x1f\xfc\xc1"

enum kind { INFO, LOCATION, ALLOC, PROMOTE, COLLECT, SHORT_ALLOC = 100, LAST_SHORT_ALLOC = 116 };
enum source { MINOR, MAJOR, EXTERNAL, SOURCES };

enum {
    VERSION_AT = 28,
    HEADER_BYTES = 66, /* and, from format 3, two more for the domain */
    NEWEST_VERSION = 3,
    TIME_BITS = 25,
    MAX_DOMAINS = 2048,
    /* Each domain fills packets of its own, so time goes back and forth in the file. This many events are held back
     * and sorted. */
    REORDERED_EVENTS = 1 << 19,
};

struct domain {
    struct pk_memtrace_decoder *decoder;
    pk_labels_id labels[SOURCES];
};

struct packet {
    struct pk_cursor cur;
    uint64_t begin_us, end_us, pid, next_id;
    uint16_t version;
    struct domain *domain;
};

struct event {
    int64_t time_ns;
    uint64_t offset, id, words, samples;
    pk_stack_id stack;
    pk_labels_id labels;
    uint8_t kind, source;
};

struct reader {
    struct pk_run *run;
    struct pk_events *events;
    struct pk_memtrace_locations locations;
    PK_VEC(struct domain) domains; /* by id */
    size_t domain_count;
    PK_VEC(struct event) held;

    /* From the first packet. */
    double rate; /* samples per word; 0 until then */
    uint64_t word_bytes, pid, start_us;
    pk_labels_id labels;

    uint64_t foreign_packets;
};

static bool sniff(struct pk_text head) {
    /* Every Common Trace Format stream has this magic. Ours has a small version, and starts with its info event. */
    struct pk_cursor cur = pk_cursor_over(head, 0);
    pk_cursor_bytes(&cur, VERSION_AT);
    uint16_t version = pk_cursor_u16(&cur);
    pk_cursor_bytes(&cur, HEADER_BYTES - VERSION_AT - (version >= 3 ? 0 : 2));
    uint32_t kind = pk_cursor_u32(&cur) >> TIME_BITS;
    return pk_text_starts(head, MAGIC) && (!pk_cursor_ok(&cur) || (version && version < 64 && kind == INFO));
}

static uint64_t read_vint(struct pk_cursor *cur) {
    uint8_t first = pk_cursor_u8(cur);
    return first < 253 ? first : pk_cursor_uint(cur, (size_t)2 << (first - 253));
}

static bool to_ns(uint64_t time_us, int64_t *time_ns, struct pk_error *err) {
    return !__builtin_mul_overflow(time_us, 1000, time_ns) ||
           pk_fail(err, PK_E_LIMIT, "a time in nanoseconds would overflow 64 bits");
}

static bool since_start(const struct reader *reader, uint64_t time_us, int64_t *time_ns, struct pk_error *err) {
    return to_ns(time_us > reader->start_us ? time_us - reader->start_us : 0, time_ns, err);
}

static bool emit(struct reader *reader, const struct event *event, struct pk_error *err) {
    if (event->kind == PROMOTE)
        return pk_events_promote(reader->events, event->time_ns, event->id, err);
    if (event->kind == COLLECT)
        return pk_events_free(reader->events, event->time_ns, event->id, false, err);
    /* Each word is sampled on its own, a block's header too, so the estimate follows from the samples alone. */
    uint64_t words = event->words + (event->source != EXTERNAL);
    double estimated_words = (double)event->samples / reader->rate;
    struct pk_block block = {
        .stack = event->stack,
        .labels = event->labels,
        .size = words * reader->word_bytes,
        .estimate = {.bytes = estimated_words * (double)reader->word_bytes,
                     .objects = estimated_words / (double)(words ? words : 1),
                     .probability = reader->rate,
                     .observations = event->samples},
    };
    return pk_events_alloc(reader->events, event->time_ns, event->id, &block, err);
}

static int compare_events(const void *left, const void *right) {
    const struct event *a = left, *b = right;
    return a->time_ns != b->time_ns ? PK_ORDER(a->time_ns, b->time_ns) : PK_ORDER(a->offset, b->offset);
}

/* Emits the `count` earliest of the events that are held back. */
static bool release(struct reader *reader, size_t count, struct pk_error *err) {
    if (!count)
        return true;
    if (reader->domain_count > 1)
        pk_vec_sort(&reader->held, compare_events);
    for (size_t i = 0; i < count; i++)
        if (!emit(reader, &reader->held.items[i], err))
            return false;
    reader->held.count -= count;
    memmove(reader->held.items, reader->held.items + count, reader->held.count * sizeof *reader->held.items);
    return true;
}

static bool read_info(struct reader *reader, struct packet *packet, struct pk_error *err) {
    struct pk_cursor *cur = &packet->cur;
    struct pk_profile *profile = pk_run_profile(reader->run);
    double rate = pk_cursor_f64(cur);
    unsigned word_bits = pk_cursor_u8(cur);
    struct pk_text executable = pk_cursor_string(cur);
    pk_cursor_string(cur); /* the host */
    pk_cursor_string(cur); /* the runtime's parameters */
    reader->pid = pk_cursor_u64(cur);
    if (packet->version >= 2)
        pk_cursor_string(cur); /* the context */
    if (!pk_cursor_ok(cur))
        return true;
    if (!(rate > 0 && rate <= 1) || (word_bits != 32 && word_bits != 64))
        return pk_fail(err, PK_E_FORMAT, "a sampling rate of %g with words of %u bits makes no sense", rate, word_bits);
    reader->rate = rate;
    reader->word_bytes = word_bits / 8;
    reader->start_us = packet->begin_us;
    if (!to_ns(packet->begin_us, &profile->start_ns, err) ||
        !pk_run_string(reader->run, executable, &profile->command, err))
        return false;
    struct pk_text name = pk_text_of(pk_base_name(pk_run_text(reader->run, profile->command)));
    return pk_name_numbered_owner(reader->run, &reader->labels, PK_LABEL_PROCESS, name, "", reader->pid, err);
}

static bool find_labels(struct reader *reader, const struct packet *packet, struct event *event, struct pk_error *err) {
    static const char *const source_names[SOURCES] = {"minor", "major", "external"};
    pk_labels_id *labels = &packet->domain->labels[event->source];
    if (!*labels) {
        uint64_t domain = (uint64_t)(packet->domain - reader->domains.items);
        *labels = reader->labels;
        if (!pk_run_set_label(reader->run, labels, PK_LABEL_SOURCE, pk_text_of(source_names[event->source]), err) ||
            (packet->version >= 3 &&
             !pk_name_numbered_owner(reader->run, labels, PK_LABEL_THREAD, pk_text_of(""), "domain ", domain, err)))
            return false;
    }
    event->labels = *labels;
    return true;
}

static bool read_alloc(struct reader *reader, struct packet *packet, struct event *event, struct pk_error *err) {
    struct pk_cursor *cur = &packet->cur;
    bool is_short = event->kind != ALLOC;
    event->id = packet->next_id++;
    event->words = is_short ? (uint64_t)(event->kind - SHORT_ALLOC) : read_vint(cur);
    event->samples = is_short ? 1 : read_vint(cur);
    event->source = is_short ? MINOR : pk_cursor_u8(cur);
    uint64_t shared = read_vint(cur);
    uint32_t codewords = is_short ? pk_cursor_u8(cur) : pk_cursor_u16(cur);
    if (!pk_cursor_ok(cur))
        return true;
    if (event->source >= SOURCES || !event->samples || event->words >= INT64_MAX / 8)
        return pk_fail(err, PK_E_FORMAT, "a block of %" PRIu64 " words, with %" PRIu64 " samples and source %u",
                       event->words, event->samples, event->source);
    return find_labels(reader, packet, event, err) &&
           pk_memtrace_read_backtrace(packet->domain->decoder, &reader->locations, cur, shared, codewords,
                                      &event->stack, err);
}

static bool read_event(struct reader *reader, struct packet *packet, struct pk_error *err) {
    struct pk_cursor *cur = &packet->cur;
    struct event event = {.offset = pk_cursor_offset(cur)};
    uint32_t header = pk_cursor_u32(cur);
    if (!pk_cursor_ok(cur))
        return true;
    event.kind = (uint8_t)(header >> TIME_BITS);
    if ((event.kind == INFO) != (reader->rate == 0))
        return pk_fail(err, PK_E_FORMAT, "a trace has one info event, which comes first");
    if (event.kind == INFO)
        return read_info(reader, packet, err);
    if (event.kind == LOCATION)
        return pk_memtrace_read_location(packet->domain->decoder, &reader->locations, cur, err);
    uint64_t elapsed_us = (header - packet->begin_us) & ((1U << TIME_BITS) - 1);
    if (elapsed_us > packet->end_us - packet->begin_us)
        return pk_fail(err, PK_E_FORMAT, "an event is later than the end of its packet");
    if (event.kind == PROMOTE || event.kind == COLLECT)
        event.id = packet->next_id - 1 - read_vint(cur);
    else if (event.kind != ALLOC && (event.kind <= SHORT_ALLOC || event.kind > LAST_SHORT_ALLOC))
        return pk_fail(err, PK_E_FORMAT, "there is no event of kind %u", event.kind);
    else if (!read_alloc(reader, packet, &event, err))
        return false;
    return since_start(reader, packet->begin_us + elapsed_us, &event.time_ns, err) &&
           pk_vec_push(&reader->held, event, err);
}

static bool find_domain(struct reader *reader, uint16_t id, struct domain **domain, struct pk_error *err) {
    if (!pk_vec_extend(&reader->domains, (size_t)id + 1, err))
        return false;
    *domain = &reader->domains.items[id];
    if ((*domain)->decoder)
        return true;
    if (++reader->domain_count > MAX_DOMAINS)
        return pk_fail(err, PK_E_LIMIT, "more than %d domains, which is the limit", MAX_DOMAINS);
    return pk_memtrace_decoder_new(&(*domain)->decoder, err);
}

/* Reads the header up to the domain. */
static bool read_header(struct packet *packet, struct pk_error *err) {
    struct pk_cursor *cur = &packet->cur;
    pk_cursor_u64(cur); /* the magic and the size */
    packet->begin_us = pk_cursor_u64(cur);
    packet->end_us = pk_cursor_u64(cur);
    pk_cursor_u32(cur); /* the time taken to flush */
    packet->version = pk_cursor_u16(cur);
    packet->pid = pk_cursor_u64(cur);
    if (!packet->version || packet->version > NEWEST_VERSION)
        return pk_fail(err, PK_E_FORMAT, "it is in memtrace format %u, and this profkit reads 1 to %d", packet->version,
                       NEWEST_VERSION);
    return packet->begin_us <= packet->end_us || pk_fail(err, PK_E_FORMAT, "a packet ends before it begins");
}

static bool read_packet(struct reader *reader, struct packet *packet, struct pk_error *err) {
    struct pk_cursor *cur = &packet->cur;
    if (!read_header(packet, err))
        return false;
    if (reader->rate > 0 && packet->pid != reader->pid) {
        reader->foreign_packets++;
        return true;
    }
    if (!find_domain(reader, packet->version >= 3 ? pk_cursor_u16(cur) : 0, &packet->domain, err))
        return false;
    if (!pk_memtrace_check_cache(packet->domain->decoder, cur))
        return pk_fail(err, PK_E_FORMAT, "the trace is damaged: a packet's check of the backtraces fails");
    packet->next_id = pk_cursor_u64(cur);
    uint64_t end_id = pk_cursor_u64(cur);
    while (pk_cursor_left(cur))
        if (!read_event(reader, packet, err))
            return false;
    if (!pk_cursor_ok(cur))
        return pk_fail(err, PK_E_FORMAT, "an event runs past the end of its packet");
    if (reader->rate == 0)
        return pk_fail(err, PK_E_FORMAT, "the first packet has no info event");
    if (packet->next_id != end_id)
        return pk_fail(err, PK_E_FORMAT, "the trace is damaged: a packet lacks the allocations that its header counts");
    int64_t end_ns, *duration_ns = &pk_run_profile(reader->run)->duration_ns;
    if (!since_start(reader, packet->end_us, &end_ns, err))
        return false;
    *duration_ns = end_ns > *duration_ns ? end_ns : *duration_ns;
    return reader->held.count < REORDERED_EVENTS || release(reader, reader->held.count - REORDERED_EVENTS / 2, err);
}

/* The next packet's bytes, which are none at the end of the file. */
static bool peek_packet(struct pk_input *input, struct pk_text *bytes, struct pk_error *err) {
    uint64_t offset = pk_input_offset(input);
    if (!pk_input_peek(input, HEADER_BYTES, bytes, err))
        return false;
    if (!bytes->length)
        return true;
    struct pk_cursor cur = pk_cursor_over(*bytes, offset);
    bool has_magic = pk_text_is(pk_cursor_bytes(&cur, 4), MAGIC);
    size_t size = pk_cursor_u32(&cur) / 8;
    if (pk_cursor_ok(&cur) && (!has_magic || size < HEADER_BYTES || size > PK_MAX_RECORD_BYTES))
        return pk_fail(err, PK_E_FORMAT, "byte %" PRIu64 ": expected the header of a packet", offset);
    if (!pk_input_peek(input, size, bytes, err))
        return false;
    if (!pk_cursor_ok(&cur) || bytes->length < size) {
        pk_error_set(err, PK_E_FORMAT, "the file is truncated: it stops inside the packet at byte %" PRIu64, offset);
        if (offset)
            pk_error_append(err, ". For the part before that, use `head -c %" PRIu64 " FILE | profkit import -`",
                            offset);
        return false;
    }
    bytes->length = size;
    return true;
}

static bool read_packets(struct reader *reader, struct pk_input *input, struct pk_error *err) {
    for (struct pk_text bytes; peek_packet(input, &bytes, err); pk_input_skip(input, bytes.length)) {
        if (!bytes.length)
            return release(reader, reader->held.count, err);
        struct packet packet = {.cur = pk_cursor_over(bytes, pk_input_offset(input))};
        if (!read_packet(reader, &packet, err))
            return pk_wrap(err, "byte %" PRIu64, pk_cursor_offset(&packet.cur));
    }
    return false;
}

static bool add_notes(const struct reader *reader, struct pk_error *err) {
    struct pk_run *run = reader->run;
    return pk_run_add_note(run, &has_garbage, NULL, err) &&
           (!reader->foreign_packets ||
            pk_run_add_note(run, &foreign_packets, PK_NOTE_VALUES(PK_INT(reader->foreign_packets)), err)) &&
           (!reader->locations.undefined || pk_run_add_note(run, &undefined_locations, NULL, err));
}

static bool load(const struct pk_import *import, struct pk_error *err) {
    struct reader reader = {.run = import->run, .locations.run = import->run};
    struct pk_events_options options = {
        .heap = true, .accuracy = PK_SAMPLED, .promotions = true, .resolution_ns = 1000};
    bool ok = pk_events_open(reader.run, options, &reader.events, err) && read_packets(&reader, import->input, err) &&
              pk_events_finish(reader.events, err) && add_notes(&reader, err);
    pk_events_close(reader.events);
    pk_memtrace_locations_fini(&reader.locations);
    for (size_t i = 0; i < reader.domains.count; i++)
        pk_memtrace_decoder_free(reader.domains.items[i].decoder);
    pk_vec_free(&reader.domains);
    pk_vec_free(&reader.held);
    return ok;
}

const struct pk_importer pk_importer_memtrace = {
    .name = "memtrace", .description = "OCaml's memtrace (.ctf)", .extensions = "ctf", .sniff = sniff, .load = load};

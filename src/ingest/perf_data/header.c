#include "ingest/perf_data/header.h"

#include "base/io/file.h"
#include "base/limits.h"
#include "ingest/perf_data/format.h"
#include "symbol/elf/file.h"

#include <inttypes.h>
#include <sys/stat.h>

enum { MAX_EVENTS = 1 << 16, MAX_IDS = 1 << 22, SECTION_BYTES = 16 };

struct file {
    int fd;
    uint64_t size;
};

struct section {
    uint64_t offset, bytes;
};

bool pk_perf_data_sniff(struct pk_text head) {
    /* The magic is followed by the header's size, so one of the next two bytes is zero. */
    return (pk_text_starts(head, "PERFILE2") || pk_text_starts(head, "2ELIFREP")) &&
           (head.length < 10 || !head.at[8] || !head.at[9]);
}

static bool check_fields(const struct pk_cursor *cur, const char *what, struct pk_error *err) {
    return pk_cursor_ok(cur) ||
           pk_fail(err, PK_E_FORMAT, "byte %" PRIu64 ": %s stops short", pk_cursor_offset(cur), what);
}

/* Events. */

static bool add_attr(struct pk_perf_data_header *header, struct pk_text bytes, struct pk_error *err) {
    struct pk_perf_attr attr = {0};
    memcpy(&attr.kernel, bytes.at, bytes.length < sizeof attr.kernel ? bytes.length : sizeof attr.kernel);
    if (header->attrs.count == MAX_EVENTS)
        return pk_fail(err, PK_E_LIMIT, "more than %d events, which is the limit", MAX_EVENTS);
    return pk_vec_push(&header->attrs, attr, err);
}

static bool add_ids(struct pk_perf_data_header *header, struct pk_cursor *ids, struct pk_error *err) {
    if (header->attr_ids.count + pk_cursor_left(ids) / sizeof(uint64_t) > MAX_IDS)
        return pk_fail(err, PK_E_LIMIT, "more than %d event ids, which is the limit", MAX_IDS);
    while (pk_cursor_left(ids) >= sizeof(uint64_t))
        if (!pk_map_set(&header->attr_ids, pk_cursor_u64(ids), (uint32_t)header->attrs.count, err))
            return false;
    return true;
}

/* Features. */

static struct pk_text until_nul(struct pk_text text) {
    return (struct pk_text){text.at, strnlen(text.at, text.length)};
}

static struct pk_text take_string(struct pk_cursor *cur) {
    return until_nul(pk_cursor_bytes(cur, pk_cursor_u32(cur)));
}

static bool read_build_id(struct pk_perf_data_header *header, uint16_t flags, struct pk_cursor *fields,
                          struct pk_error *err) {
    enum { HAS_SIZE = 1 << 15, ID_BYTES = 20 };
    pk_cursor_u32(fields);
    struct pk_text id = pk_cursor_bytes(fields, ID_BYTES);
    uint8_t size = (uint8_t)pk_cursor_u32(fields);
    struct pk_text path = until_nul(pk_cursor_bytes(fields, pk_cursor_left(fields)));
    if (flags & HAS_SIZE && size < id.length)
        id.length = size;
    /* Older versions pad the ids that are shorter than a SHA-1. */
    while (!(flags & HAS_SIZE) && id.length >= 4 && !memcmp(id.at + id.length - 4, "\0\0\0", 4))
        id.length -= 4;
    char hex[2 * PK_MAX_BUILD_ID_BYTES + 1];
    pk_build_id_write(hex, id);
    uint32_t path_id, hex_id;
    if (header->texts.bytes > PK_MAX_TEXT_BYTES)
        return pk_fail(err, PK_E_LIMIT, "the paths take more than %zu MiB", PK_MAX_TEXT_BYTES >> 20);
    return !id.length || (pk_strtab_intern(&header->texts, path, &path_id, err) &&
                          pk_strtab_intern(&header->texts, pk_text_of(hex), &hex_id, err) &&
                          pk_map_set(&header->build_ids, path_id, hex_id, err));
}

static bool read_build_ids(struct pk_perf_data_header *header, struct pk_cursor *cur, struct pk_error *err) {
    while (pk_cursor_left(cur)) {
        pk_cursor_u32(cur);
        uint16_t flags = pk_cursor_u16(cur);
        struct pk_cursor fields = pk_cursor_sub(cur, (uint64_t)pk_cursor_u16(cur) - PERF_RECORD_HEADER_BYTES);
        if (!read_build_id(header, flags, &fields, err))
            return false;
    }
    return true;
}

static bool read_names(struct pk_perf_data_header *header, struct pk_cursor *cur, struct pk_error *err) {
    uint32_t count = pk_cursor_u32(cur), attr_bytes = pk_cursor_u32(cur);
    for (size_t i = 0; i < count && i < header->attrs.count; i++) {
        pk_cursor_bytes(cur, attr_bytes);
        uint64_t ids = pk_cursor_u32(cur);
        if (!pk_strtab_intern(&header->texts, take_string(cur), &header->attrs.items[i].name, err))
            return false;
        pk_cursor_bytes(cur, ids * sizeof(uint64_t));
    }
    return true;
}

static bool read_command(struct pk_perf_data_header *header, struct pk_cursor *cur, struct pk_error *err) {
    pk_out_clear(&header->command);
    for (uint32_t count = pk_cursor_u32(cur), i = 0; i < count && pk_cursor_ok(cur); i++) {
        struct pk_text word = take_string(cur);
        if (header->command.bytes.count + word.length >= PK_MAX_NAME_BYTES / 4)
            break;
        pk_out_string(&header->command, i ? " " : "");
        pk_out_bytes(&header->command, word.at, word.length);
    }
    return pk_out_flush(&header->command, err);
}

static bool is_read(uint64_t feature) {
    return feature == PERF_FEATURE_BUILD_ID || feature == PERF_FEATURE_ARCH || feature == PERF_FEATURE_CMDLINE ||
           feature == PERF_FEATURE_EVENT_DESC;
}

static bool read_feature(struct pk_perf_data_header *header, uint64_t feature, struct pk_cursor *cur,
                         struct pk_error *err) {
    if (feature == PERF_FEATURE_ARCH)
        header->is_other_machine = !pk_text_is(take_string(cur), "x86_64");
    return (feature != PERF_FEATURE_BUILD_ID || read_build_ids(header, cur, err)) &&
           (feature != PERF_FEATURE_CMDLINE || read_command(header, cur, err)) &&
           (feature != PERF_FEATURE_EVENT_DESC || read_names(header, cur, err));
}

bool pk_perf_data_learn(struct pk_perf_data_header *header, uint32_t type, uint16_t flags, struct pk_cursor *fields,
                        struct pk_error *err) {
    struct pk_cursor ahead = *fields;
    switch (type) {
    case PERF_OWN_ATTR:
        pk_cursor_u32(&ahead);
        return add_attr(header, pk_cursor_bytes(fields, pk_cursor_u32(&ahead)), err) && add_ids(header, fields, err);
    case PERF_OWN_BUILD_ID:
        return read_build_id(header, flags, fields, err);
    case PERF_OWN_FEATURE:
        return read_feature(header, pk_cursor_u64(fields), fields, err);
    case PERF_OWN_AUXTRACE_INFO:
        header->undecodable = "a hardware trace";
        return true;
    default:
        return true;
    }
}

/* The parts of a file. */

static struct section take_section(struct pk_cursor *cur) {
    uint64_t offset = pk_cursor_u64(cur);
    return (struct section){offset, pk_cursor_u64(cur)};
}

static bool is_there(struct file file, struct section section) {
    return section.offset <= file.size && section.bytes <= file.size - section.offset;
}

/* Free `*bytes`, after a failure too. */
static bool fetch(struct file file, struct section section, char **bytes, struct pk_cursor *cur, struct pk_error *err) {
    *bytes = NULL;
    if (!is_there(file, section))
        return pk_fail(err, PK_E_FORMAT, "the file is truncated: it stops at byte %" PRIu64 ", in its header",
                       file.size);
    if (section.bytes > PK_MAX_RECORD_BYTES)
        return pk_fail(err, PK_E_LIMIT, "byte %" PRIu64 ": a part of the header is larger than %zu MiB", section.offset,
                       PK_MAX_RECORD_BYTES >> 20);
    if (!pk_array_new(*bytes, section.bytes, err) ||
        !pk_file_read_at(file.fd, *bytes, section.bytes, section.offset, err))
        return false;
    *cur = pk_cursor_over((struct pk_text){*bytes, section.bytes}, section.offset);
    return true;
}

static bool read_attrs(struct pk_perf_data_header *header, struct file file, struct section section,
                       uint64_t attr_bytes, struct pk_error *err) {
    char *table;
    struct pk_cursor cur, ids;
    bool ok = fetch(file, section, &table, &cur, err);
    for (uint64_t all_id_bytes = 0; ok && pk_cursor_left(&cur);) {
        struct pk_text attr = pk_cursor_bytes(&cur, attr_bytes - SECTION_BYTES);
        struct section id_section = take_section(&cur);
        char *id_bytes = NULL;
        ok = check_fields(&cur, "the list of events", err) && add_attr(header, attr, err) &&
             fetch(file, id_section, &id_bytes, &ids, err) && add_ids(header, &ids, err) &&
             ((all_id_bytes += id_section.bytes) <= file.size ||
              pk_fail(err, PK_E_FORMAT, "byte %" PRIu64 ": the lists of event ids overlap", id_section.offset));
        free(id_bytes);
    }
    free(table);
    return ok;
}

static bool has_feature(struct pk_text bits, unsigned feature) {
    return bits.at[feature / 8] >> feature % 8 & 1;
}

static bool read_features(struct pk_perf_data_header *header, struct file file, struct pk_text bits,
                          struct pk_error *err) {
    struct section table = {header->records_end, 0};
    for (unsigned feature = 0; feature < PERF_FEATURES; feature++)
        table.bytes += has_feature(bits, feature) ? SECTION_BYTES : 0;
    if ((header->is_cut = !is_there(file, table)))
        return true;
    char *table_bytes;
    struct pk_cursor sections, cur;
    bool ok = fetch(file, table, &table_bytes, &sections, err);
    for (unsigned feature = 0; ok && feature < PERF_FEATURES; feature++) {
        if (!has_feature(bits, feature))
            continue;
        struct section section = take_section(&sections);
        char *bytes = NULL;
        if (!is_there(file, section))
            header->is_cut = true;
        else if (is_read(feature))
            ok = fetch(file, section, &bytes, &cur, err) && read_feature(header, feature, &cur, err) &&
                 check_fields(&cur, "a part of the header", err);
        free(bytes);
    }
    free(table_bytes);
    return ok;
}

bool pk_perf_data_read_header(struct pk_perf_data_header *header, int fd, struct pk_error *err) {
    struct stat status;
    if (fstat(fd, &status) != 0)
        return pk_fail_errno(err, "cannot read");
    const struct file file = {fd, (uint64_t)status.st_size};
    char start[PERF_FILE_HEADER_BYTES];
    struct pk_text bytes = {start, file.size < sizeof start ? file.size : sizeof start};
    if (!pk_file_read_at(fd, start, bytes.length, 0, err))
        return false;
    if (!pk_perf_data_sniff(bytes))
        return pk_fail(err, PK_E_FORMAT, "it does not start like a perf.data file");
    struct pk_cursor cur = pk_cursor_over(bytes, 0);
    if (pk_text_is(pk_cursor_bytes(&cur, 8), "2ELIFREP")) {
        header->undecodable = "big-endian numbers";
        return true;
    }
    header->records_end = file.size;
    header->records_start = pk_cursor_u64(&cur);
    if ((header->is_piped = header->records_start == PERF_PIPE_HEADER_BYTES))
        return true;

    uint64_t attr_bytes = pk_cursor_u64(&cur);
    struct section attrs = take_section(&cur), records = take_section(&cur);
    take_section(&cur);
    struct pk_text bits = pk_cursor_bytes(&cur, PERF_FEATURES / 8);
    if (!pk_cursor_ok(&cur) || records.offset > file.size)
        return pk_fail(err, PK_E_FORMAT, "the file is truncated: it stops at byte %" PRIu64 ", in its header",
                       file.size);
    if (has_feature(bits, PERF_FEATURE_AUXTRACE))
        header->undecodable = "a hardware trace";
    if (has_feature(bits, PERF_FEATURE_DIR_FORMAT))
        header->undecodable = "its records in other files";
    header->records_start = records.offset;
    header->is_cut = !records.bytes || !is_there(file, records); /* perf writes the size when it has finished */
    if (!header->is_cut)
        header->records_end = records.offset + records.bytes;
    return read_attrs(header, file, attrs, attr_bytes, err) &&
           (header->is_cut || read_features(header, file, bits, err));
}

/* A file that is cut short has lost its events' names. */
static bool name_attr(struct pk_perf_data_header *header, struct pk_perf_attr *attr, struct pk_error *err) {
    static const char *const hardware[] = {"cycles",       "instructions", "cache-references",
                                           "cache-misses", "branches",     "branch-misses"};
    static const char *const software[] = {"cpu-clock",      "task-clock",   "page-faults", "context-switches",
                                           "cpu-migrations", "minor-faults", "major-faults"};
    const struct perf_event_attr *kernel = &attr->kernel;
    struct pk_out name = {0};
    if (kernel->type == PERF_TYPE_HARDWARE && (uint32_t)kernel->config < PK_COUNT(hardware))
        pk_out_string(&name, hardware[(uint32_t)kernel->config]); /* the upper half is the kind of core */
    else if (kernel->type == PERF_TYPE_SOFTWARE && kernel->config < PK_COUNT(software))
        pk_out_string(&name, software[kernel->config]);
    else
        pk_out_printf(&name, "event-%" PRIu32 "-0x%llx", kernel->type, kernel->config);
    pk_out_string(&name, kernel->exclude_kernel ? ":u" : kernel->exclude_user ? ":k" : "");
    bool ok = pk_out_flush(&name, err) && pk_strtab_intern(&header->texts, pk_out_text(&name), &attr->name, err);
    pk_out_fini(&name);
    return ok;
}

static const char *undecodable_part(const struct pk_perf_data_header *header, const struct perf_event_attr *attr) {
    enum { FLAGS_AT = 40, DEFERS_CALLCHAINS = 38 }; /* a flag that is newer than the kernel's header may be */
    uint64_t flags;
    memcpy(&flags, (const char *)attr + FLAGS_AT, sizeof flags);
    if (flags >> DEFERS_CALLCHAINS & 1)
        return "deferred call chains";
    if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK && attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK)
        return "LBR call stacks";
    return attr->sample_type & PERF_SAMPLE_STACK_USER && header->is_other_machine
               ? "DWARF stacks of another processor than x86-64"
               : NULL;
}

bool pk_perf_data_settle(struct pk_perf_data_header *header, struct pk_error *err) {
    if (!header->attrs.count && !header->undecodable)
        header->undecodable = "no description of its events";
    for (size_t i = 0; i < header->attrs.count; i++) {
        struct pk_perf_attr *attr = &header->attrs.items[i];
        if (!attr->name && !name_attr(header, attr, err))
            return false;
        if (!header->undecodable)
            header->undecodable = undecodable_part(header, &attr->kernel);
    }
    return true;
}

struct pk_text pk_perf_data_build_id(const struct pk_perf_data_header *header, struct pk_text path) {
    return pk_strtab_text(&header->texts, pk_map_get(&header->build_ids, pk_strtab_find(&header->texts, path)));
}

void pk_perf_data_header_fini(struct pk_perf_data_header *header) {
    pk_out_fini(&header->command);
    pk_vec_free(&header->attrs);
    pk_map_fini(&header->attr_ids);
    pk_map_fini(&header->build_ids);
    pk_strtab_fini(&header->texts);
}

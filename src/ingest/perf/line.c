/* A thread's name can hold anything, so a header is read outwards from its time. Where -F leaves that out, the widths
 * that perf pads its numbers to tell them apart. */
#include "ingest/perf/line.h"

#include "base/error.h"

#include <ctype.h>

enum { ADDRESS_COLUMNS = 17, PERIOD_COLUMNS = 10, TID_COLUMNS = 5 };

#define NOTICE "PERF_RECORD_"

static bool is_decimal(struct pk_text word) {
    for (size_t i = 0; i < word.length; i++)
        if (!pk_is_digit(word.at[i]))
            return false;
    return word.length > 0;
}

static bool is_hex(struct pk_text word) {
    for (size_t i = 0; i < word.length; i++)
        if (!isxdigit((unsigned char)word.at[i]))
            return false;
    return word.length > 0 && word.length <= 16;
}

static const char *end_of(struct pk_text text) {
    return text.at + text.length;
}

/* Removes the last word and the blanks on both sides of it. Returns the columns of the word and its padding. */
static size_t take_last_word(struct pk_text *text, struct pk_text *word) {
    while (text->length && pk_is_blank(text->at[text->length - 1]))
        text->length--;
    const char *end = end_of(*text);
    while (text->length && !pk_is_blank(text->at[text->length - 1]))
        text->length--;
    *word = pk_text_between(end_of(*text), end);
    while (text->length && pk_is_blank(text->at[text->length - 1]))
        text->length--;
    return (size_t)(end - end_of(*text));
}

/* Headers are most of the work of a file without call graphs, so these scan by hand. */

static const char *skip_spaces(const char *at, const char *end) {
    while (end - at >= 4 && memcmp(at, "    ", 4) == 0)
        at += 4;
    while (at < end && pk_is_blank(*at))
        at++;
    return at;
}

/* Reads up to `most` digits that end at `end`, and returns where they begin. */
static const char *read_backwards(const char *start, const char *end, ptrdiff_t most, uint64_t *value) {
    const char *at = end;
    start = end - start > most ? end - most : start;
    uint64_t sum = 0;
    for (uint64_t scale = 1; at > start && pk_is_digit(at[-1]); scale *= 10)
        sum += (uint64_t)(*--at - '0') * scale;
    *value = sum;
    return at;
}

/* If `colon` ends a word like "409.051186:", gives that word; otherwise nothing. */
static struct pk_text parse_time(struct pk_text line, const char *colon, int64_t *time_ns) {
    static const uint32_t ns_by_places[] = {0, 100000000, 10000000, 1000000, 100000, 10000, 1000, 100, 10, 1};
    const uint64_t second_ns = 1000000000;
    uint64_t seconds, fraction;
    const char *decimals = read_backwards(line.at, colon, 9, &fraction);
    if (decimals == colon || decimals == line.at || decimals[-1] != '.' ||
        (colon + 1 < end_of(line) && !pk_is_blank(colon[1])))
        return (struct pk_text){0};
    const char *start = read_backwards(line.at, decimals - 1, 10, &seconds);
    if (start == decimals - 1 || (start > line.at && !pk_is_blank(start[-1])) || seconds >= INT64_MAX / second_ns)
        return (struct pk_text){0};
    *time_ns = (int64_t)(seconds * second_ns + fraction * ns_by_places[colon - decimals]);
    return pk_text_between(start, colon + 1);
}

/* The word at or after `at`, which may be empty. */
static struct pk_text next_word(const char *at, const char *end) {
    at = skip_spaces(at, end);
    const char *space = memchr(at, ' ', (size_t)(end - at));
    return pk_text_between(at, space ? space : end);
}

/* The last word that is padded like an address. With -F +addr, the address of the data comes before it. */
static const char *find_address(struct pk_text rest) {
    const char *found = NULL, *before = rest.at;
    for (struct pk_text word; pk_text_take_word(&rest, &word); before = rest.at)
        if (rest.at - before >= ADDRESS_COLUMNS && is_hex(word))
            found = word.at;
    return found;
}

struct pk_text pk_perf_find_frame(struct pk_text tail) {
    const char *address = find_address(tail);
    if (address)
        return pk_text_between(address, end_of(tail));
    tail = pk_text_trim(tail);
    bool lost_its_padding = pk_text_ends(tail, ")") && is_hex(next_word(tail.at, end_of(tail)));
    return lost_its_padding ? tail : (struct pk_text){0};
}

/* `at` follows the time. */
static void parse_after_time(const char *at, const char *end, struct pk_perf_header *header) {
    struct pk_text word = next_word(at, end);
    uint64_t number;
    bool fits = word.length && read_backwards(word.at, end_of(word), 19, &number) == word.at;
    if (fits || is_decimal(word)) {
        struct pk_text next = next_word(end_of(word), end);
        if (end_of(word) - at < ADDRESS_COLUMNS || pk_text_ends(next, ":")) {
            header->has_period = true;
            header->period = fits ? number : UINT64_MAX; /* which no sum accepts */
            at = end_of(word);
            word = next;
        }
    }
    if (pk_text_starts(word, NOTICE)) {
        header->notice = pk_text_between(word.at, end);
        return;
    }
    if (word.length > 1 && pk_text_ends(word, ":")) {
        header->event = (struct pk_text){word.at, word.length - 1};
        at = end_of(word);
    }
    header->tail = pk_text_between(at, end);
}

static void parse_untimed(struct pk_text line, struct pk_perf_header *header) {
    const char *notice = pk_text_find(line, NOTICE), *address = find_address(line);
    if (notice) {
        header->notice = pk_text_between(notice, end_of(line));
        return;
    }
    while (address && address > line.at && pk_is_blank(address[-1]))
        address--;
    if (address)
        header->tail = pk_text_between(address, end_of(line));
    header->task = pk_text_between(line.at, address ? address : end_of(line));
    /* A word of the thread's name can end in a colon too. An event is the last word, or else a tracepoint. */
    for (struct pk_text rest = pk_text_trim(header->task), word; pk_text_take_word(&rest, &word);) {
        struct pk_text name = {word.at, word.length - 1};
        if (name.length && pk_text_ends(word, ":") && (!rest.length || pk_text_find(name, ":"))) {
            header->event = name;
            header->task = pk_text_between(line.at, word.at);
            break;
        }
    }
    struct pk_text before = header->task, word;
    if (take_last_word(&before, &word) >= PERIOD_COLUMNS && is_decimal(word) &&
        pk_text_take_decimal(&word, &header->period)) {
        header->has_period = true;
        header->task = before;
    }
}

void pk_perf_parse_header(struct pk_text line, struct pk_perf_header *header) {
    *header = (struct pk_perf_header){.period = 1};
    /* perf prints six or nine decimals. A word with fewer may be part of the thread's name, so look on. */
    struct pk_text time = {0};
    for (const char *at = line.at, *colon;
         time.length < strlen("0.000000:") && (colon = memchr(at, ':', (size_t)(end_of(line) - at))); at = colon + 1) {
        struct pk_text found = parse_time(line, colon, &header->time_ns);
        time = found.length ? found : time;
    }
    header->has_time = time.length > 0;
    if (!header->has_time) {
        parse_untimed(line, header);
        return;
    }
    header->task = pk_text_between(line.at, time.at);
    parse_after_time(end_of(time), end_of(line), header);
}

static bool is_cpu(struct pk_text word) {
    return word.length > 2 && word.at[0] == '[' && pk_text_ends(word, "]") &&
           (is_decimal((struct pk_text){word.at + 1, word.length - 2}) || pk_text_is(word, "[-01]"));
}

static bool is_id(struct pk_text word) {
    return is_decimal(word) || pk_text_is(word, "-1");
}

/* The letters of -F +misc, such as "U" for user mode. */
static bool is_mode(struct pk_text word) {
    return word.length == 1 && word.at[0] && strchr("KUHGg", word.at[0]);
}

struct pk_perf_task pk_perf_parse_task(const struct pk_perf_header *header) {
    struct pk_text rest = header->task, word;
    struct pk_perf_task task = {.name = pk_text_trim(rest)};
    size_t columns = take_last_word(&rest, &word);
    if (is_mode(word))
        columns = take_last_word(&rest, &word);
    if (is_cpu(word)) {
        task.name = pk_text_trim(rest);
        columns = take_last_word(&rest, &word);
    }
    struct pk_text tid = word, pid = {0};
    if (pk_text_find(word, "/"))
        pk_text_split(&tid, '/', &pid);
    if (is_id(tid) && (!pid.at || is_id(pid)) && (header->has_time || columns >= TID_COLUMNS))
        task = (struct pk_perf_task){.name = pk_text_trim(rest), .pid = pid, .tid = tid};
    return task;
}

/* Splits "SYMBOL+0x1c (MODULE) ..." at the offset, if there is one. */
static bool split_at_offset(struct pk_text text, struct pk_perf_frame *frame) {
    struct pk_text rest = text;
    for (const char *plus; (plus = pk_text_find(rest, "+0x"));) {
        uint64_t offset;
        rest = pk_text_between(plus + 1, end_of(text));
        if (!pk_text_take_hex(&rest, &offset) || (rest.length && rest.at[0] != ' '))
            continue;
        frame->symbol = pk_text_between(text.at, plus);
        const char *close = pk_text_take(&rest, "(") ? memrchr(rest.at, ')', rest.length) : NULL;
        if (close)
            frame->module = pk_text_between(rest.at, close);
        return true;
    }
    return false;
}

/* Both names can hold parentheses, as in "f<int (*)()> (/tmp/x (deleted))", so match the last one. */
static void split_at_module(struct pk_text text, struct pk_perf_frame *frame) {
    frame->symbol = text;
    if (!pk_text_ends(text, ")"))
        return;
    size_t open = text.length - 1;
    for (size_t depth = 1; depth && open;) {
        char c = text.at[--open];
        depth = depth + (c == ')') - (c == '(');
    }
    if (text.at[open] == '(' && (!open || text.at[open - 1] == ' ')) {
        frame->symbol = pk_text_trim((struct pk_text){text.at, open});
        frame->module = pk_text_between(text.at + open + 1, end_of(text) - 1);
    }
}

/* What -F +insn and +iregs add to a record's last line. */
static struct pk_text strip_trailers(struct pk_text line) {
    static const char *const trailers[] = {" ilen: ", " insn: ", " ABI:"};
    for (size_t i = 0; i < PK_COUNT(trailers); i++) {
        const char *trailer = pk_text_find(line, trailers[i]);
        line = trailer ? pk_text_between(line.at, trailer) : line;
    }
    return pk_text_trim(line);
}

bool pk_perf_parse_frame(struct pk_text line, struct pk_perf_frame *frame) {
    *frame = (struct pk_perf_frame){0};
    if (!pk_text_take_hex(&line, &frame->address) || (line.length && !pk_is_blank(line.at[0])))
        return false;
    line = strip_trailers(line);
    if (!split_at_offset(line, frame))
        split_at_module(line, frame);
    frame->inlined = pk_text_is(frame->module, "inlined");
    if (frame->inlined)
        frame->module.length = 0;
    return true;
}

bool pk_perf_parse_source(struct pk_text line, struct pk_perf_source *source) {
    line = strip_trailers(line);
    *source = (struct pk_perf_source){.inlined = pk_text_ends(line, " (inlined)")};
    if (source->inlined)
        line.length -= strlen(" (inlined)");
    const char *discriminator = pk_text_find(line, " (discriminator ");
    if (discriminator)
        line = pk_text_between(line.at, discriminator);
    struct pk_text file = line;
    while (file.length && pk_is_digit(file.at[file.length - 1]))
        file.length--;
    struct pk_text digits = pk_text_after(line, file.length);
    uint64_t number;
    if (!pk_text_take_decimal(&digits, &number))
        return pk_text_ends(line, ":?") || (pk_text_ends(line, "]") && !pk_text_find(line, " [")); /* "libz[27a]" */
    if (!pk_text_ends(file, ":"))
        return pk_text_ends(file, "+"); /* "memset+50" */
    if (!pk_text_is(file, "??:") && number <= UINT32_MAX) {
        source->file = (struct pk_text){file.at, file.length - 1};
        source->line = (uint32_t)number;
    }
    return true;
}

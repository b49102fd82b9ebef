#include "record/memory/holder.h"

#include "record/proc.h"

#include <unistd.h>

enum { RUNS_PER_RECORD = 64 };

static bool read_usage(struct pk_holder *holder, struct pk_usage *usage) {
    char buffer[4096];
    struct pk_text status =
        pk_proc_read_often(holder->process->proc_fd, "status", &holder->status_fd, buffer, sizeof buffer);
    holder->process->code_bytes = pk_proc_bytes(status, "\nVmExe:") + pk_proc_bytes(status, "\nVmLib:");
    *usage = (struct pk_usage){pk_proc_bytes(status, "\nVmRSS:"), pk_proc_bytes(status, "\nRssAnon:"),
                               pk_proc_bytes(status, "\nRssShmem:"), pk_proc_bytes(status, "\nVmHWM:"), usage->faults};
    return usage->resident;
}

static bool poll_thread(struct pk_holder *holder) {
    struct pk_proc_stat stat;
    struct pk_usage usage = holder->now;
    if (!pk_proc_stat_often(holder->process->proc_fd, "stat", &holder->stat_fd, &stat))
        return false;
    holder->is_at_rest = stat.faults == usage.faults;
    if (holder->is_at_rest && stat.resident_pages && stat.resident_pages == holder->polled_pages)
        return true;
    holder->polled_pages = stat.resident_pages;
    usage.faults = stat.faults;
    if (!read_usage(holder, &usage))
        return false;
    holder->is_at_rest &= usage.resident == holder->now.resident;
    holder->now = usage;
    return true;
}

static void close_files(struct pk_holder *holder) {
    pk_os_close(holder->stat_fd);
    pk_os_close(holder->status_fd);
    holder->stat_fd = holder->status_fd = -1;
}

bool pk_holder_poll(struct pk_holder *holder) {
    if (poll_thread(holder))
        return true;
    close_files(holder);
    holder->polled_pages = 0;
    return pk_process_change_thread(holder->process) && poll_thread(holder);
}

void pk_holder_empty(struct pk_holder *holder) {
    holder->pages.count = 0;
    holder->unfound_bytes = holder->copied_bytes = 0;
    holder->is_scanned = false;
    holder->has_kin = true;
    holder->now = holder->at_scan = (struct pk_usage){0};
}

uint64_t pk_holder_anonymous_share(const struct pk_holder *holder) {
    char buffer[2048];
    return pk_proc_bytes(pk_proc_read(holder->process->proc_fd, "smaps_rollup", buffer, sizeof buffer), "\nPss_Anon:");
}

uint64_t pk_holder_movement(const struct pk_holder *holder) {
    uint64_t now = holder->now.resident, then = holder->at_scan.resident, moved = now > then ? now - then : then - now;
    uint64_t faulted = (holder->now.faults - holder->at_scan.faults) * (uint64_t)getpagesize();
    return moved > faulted ? moved : faulted;
}

static uint64_t present_bytes(const pk_page_words *words) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < words->count; i++)
        bytes += pk_pages_bytes(words->items[i].present);
    return bytes;
}

static uint64_t file_bytes(const pk_page_words *words) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < words->count; i++)
        bytes += pk_pages_bytes(words->items[i].of_file);
    return bytes;
}

/* The page of zeros stands in for what was read and never written. It looks like a page from before a `fork`, but the
 * kernel does not count it. Where the two cannot be told apart both are dropped, and this returns the bytes of the
 * second. */
static uint64_t drop_zero_pages(const struct pk_holder *holder, pk_page_words *words, const struct pk_usage *usage) {
    enum { NOTABLE_BYTES = 2 << 20 };
    uint64_t anonymous = 0, aliased = 0;
    for (size_t i = 0; i < words->count; i++) {
        anonymous += pk_pages_bytes(words->items[i].present & ~words->items[i].of_file);
        aliased += pk_pages_bytes(words->items[i].aliased);
    }
    uint64_t zeros = anonymous > usage->anonymous ? anonymous - usage->anonymous : 0;
    if ((zeros <= aliased / 2 && zeros < NOTABLE_BYTES) ||
        (holder->has_kin && pk_pages_drop_zeros(words, holder->process->proc_fd)))
        return 0;
    for (size_t i = 0; i < words->count; i++) {
        words->items[i].present &= ~words->items[i].aliased;
        words->items[i].aliased = 0;
    }
    return holder->has_kin && aliased > zeros ? aliased - zeros : 0;
}

bool pk_holder_scan(struct pk_holder *holder, struct pk_map *module_bytes) {
    struct pk_areas areas = {0};
    pk_page_words pages = {0};
    struct pk_usage after = holder->now;
    uint64_t found = 0, blurred = 0;
    int proc_fd = holder->process->proc_fd;
    bool ok = pk_areas_read(&areas, proc_fd, module_bytes);
    /* Pages that were there are taken to be as they were, unless that makes more than the kernel counts, in all or of
     * files. A write that ends their sharing with kin changes no count, so a process with kin is read in full. */
    for (bool trusts = holder->is_scanned && !holder->has_kin && after.resident >= holder->at_scan.resident; ok;
         trusts = false) {
        ok = pk_pages_read(&pages, proc_fd, &areas, trusts ? &holder->pages : NULL, holder->has_kin) &&
             read_usage(holder, &after);
        blurred = ok ? drop_zero_pages(holder, &pages, &after) : 0;
        found = present_bytes(&pages) + blurred;
        uint64_t most = after.resident + after.resident / 256;
        if (!trusts || (found <= most && file_bytes(&pages) + after.anonymous <= most))
            break;
    }
    if (!ok) {
        pk_areas_fini(&areas);
        pk_vec_free(&pages);
        return false;
    }
    pk_areas_fini(&holder->areas);
    pk_vec_free(&holder->pages);
    holder->areas = areas;
    holder->pages = pages;
    holder->blurred_bytes = blurred;
    holder->own_bytes = 0;
    for (size_t i = 0; i < pages.count; i++)
        holder->own_bytes += pk_pages_bytes(pages.items[i].present & ~pages.items[i].of_file & ~pages.items[i].aliased);
    /* The process may have run on meanwhile. */
    uint64_t least = after.resident < holder->now.resident ? after.resident : holder->now.resident;
    holder->unfound_bytes = least > found ? least - found : 0;
    holder->at_scan = holder->now;
    holder->at_scan.resident = found + holder->unfound_bytes;
    holder->now = after;
    return holder->is_scanned = true;
}

/* A page of a file is known by its place in that, and one from before a `fork` by its address. */
static uint64_t count_in_area(const struct pk_holder *holder, const struct pk_page_word *word,
                              const struct pk_area *area, struct pk_map *claims) {
    uint64_t mask = area->is_own ? 0 : word->present & pk_pages_within(word->index, area);
    uint64_t page = (uint64_t)getpagesize(), first = word->index * PKP_WORD_PAGES;
    if (claims && area->object)
        mask &= ~pk_pages_claim(claims, area->object, first + area->offset / page - area->start / page,
                                mask & word->of_file);
    return claims ? mask & ~pk_pages_claim(claims, holder->family, first, mask & word->aliased) : mask;
}

void pk_holder_count(struct pk_holder *holder, struct pk_map *claims) {
    struct pk_error ignored;
    const struct pk_area *areas = holder->areas.list.items;
    size_t count = holder->areas.list.count, first = 0;
    uint64_t word_bytes = pk_pages_word_bytes();
    holder->counted.count = 0;
    holder->counted_bytes = holder->unfound_bytes + holder->copied_bytes;
    for (size_t i = 0; i < holder->pages.count; i++) {
        const struct pk_page_word *word = &holder->pages.items[i];
        struct pk_page_word counted = {.index = word->index};
        while (first < count && areas[first].end <= word->index * word_bytes)
            first++;
        for (size_t j = first; j < count && areas[j].start < (word->index + 1) * word_bytes; j++)
            counted.present |= count_in_area(holder, word, &areas[j], claims);
        if (counted.present && pk_vec_push(&holder->counted, counted, &ignored))
            holder->counted_bytes += pk_pages_bytes(counted.present);
    }
}

static void write_area(struct pk_holder *holder, const struct pk_area *area, struct pk_stream *stream) {
    struct pk_error ignored;
    struct pk_extent range = {area->start, area->end, (int64_t)pk_hash(area->name.at, area->name.length), area->kind};
    const struct pk_extent *old = pk_extents_find(&holder->written_areas, area->start);
    if (old && old->end >= range.end && old->time == range.time && old->value == range.value)
        return;
    size_t length = area->name.length < PKP_MAX_TEXT ? area->name.length : PKP_MAX_TEXT;
    unsigned char *at = pk_stream_begin(stream, PKP_AREA, 4 * PK_VARINT_BYTES + length);
    if (!at || !pk_extents_put(&holder->written_areas, range, &ignored))
        return;
    at = pk_put(pk_put(pk_put(at, area->start), area->end - area->start), area->kind);
    pk_stream_commit(stream, pk_put_bytes(at, area->name.at, length));
}

/* Gathers words with the same mask into runs, and runs into records. */
struct run_writer {
    struct pk_stream *stream;
    uint64_t runs[RUNS_PER_RECORD][3]; /* the first word, their number, the mask */
    size_t count;
    bool any;
};

static void flush_runs(struct run_writer *writer) {
    unsigned char *at =
        writer->count ? pk_stream_begin(writer->stream, PKP_PAGES, writer->count * 3 * PK_VARINT_BYTES) : NULL;
    for (uint64_t i = 0, previous = 0; at && i < writer->count; previous = writer->runs[i++][0])
        at = pk_put(pk_put(pk_put(at, writer->runs[i][0] - previous), writer->runs[i][1]), writer->runs[i][2]);
    if (at)
        pk_stream_commit(writer->stream, at);
    writer->count = 0;
}

static void add_word(struct run_writer *writer, uint64_t index, uint64_t mask) {
    enum { LONGEST_RUN = 4096 };
    uint64_t *last = writer->count ? writer->runs[writer->count - 1] : NULL;
    writer->any = true;
    if (last && last[0] + last[1] == index && last[2] == mask && last[1] < LONGEST_RUN) {
        last[1]++;
        return;
    }
    if (writer->count == RUNS_PER_RECORD)
        flush_runs(writer);
    memcpy(writer->runs[writer->count++], (uint64_t[]){index, 1, mask}, sizeof *writer->runs);
}

bool pk_holder_write(struct pk_holder *holder, struct pk_stream *stream) {
    struct pk_error ignored;
    const pk_page_words *now = &holder->counted;
    pk_page_words *old = &holder->written;
    if (!pk_vec_reserve(old, now->count, &ignored))
        return false;
    uint64_t word_bytes = pk_pages_word_bytes();
    for (size_t i = 0, at = 0; i < holder->areas.list.count; i++) {
        const struct pk_area *area = &holder->areas.list.items[i];
        while (at < now->count && (now->items[at].index + 1) * word_bytes <= area->start)
            at++;
        if (!area->is_own && at < now->count && now->items[at].index * word_bytes < area->end)
            write_area(holder, area, stream);
    }
    struct run_writer writer = {.stream = stream};
    for (size_t i = 0, j = 0; i < now->count || j < old->count;) {
        uint64_t of_now = i < now->count ? now->items[i].index : UINT64_MAX;
        uint64_t of_old = j < old->count ? old->items[j].index : UINT64_MAX, index = of_now < of_old ? of_now : of_old;
        uint64_t is = of_now == index ? now->items[i++].present : 0,
                 was = of_old == index ? old->items[j++].present : 0;
        if (is != was)
            add_word(&writer, index, is);
    }
    flush_runs(&writer);
    if ((old->count = now->count))
        memcpy(old->items, now->items, now->count * sizeof *now->items);
    return writer.any;
}

void pk_holder_free(struct pk_holder *holder) {
    close_files(holder);
    pk_areas_fini(&holder->areas);
    pk_vec_free(&holder->pages);
    pk_vec_free(&holder->counted);
    pk_vec_free(&holder->written);
    pk_vec_free(&holder->written_areas);
    free(holder);
}

#include "record/memory/pages.h"

#include "sampler/os.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* Bits of an entry, from the kernel's Documentation/admin-guide/mm/pagemap.rst. */
enum { PRESENT_BIT = 63, SWAPPED_BIT = 62, FILE_BIT = 61, EXCLUSIVE_BIT = 56 };
enum { BATCH_WORDS = 64, HOLE_WORDS = 16 };

/* A kernel before 6.7 cannot skip holes, so there the empty stretch of one area is followed only this far. */
#define LONGEST_HOLE_BYTES (UINT64_C(16) << 30)

/* struct pm_scan_arg of <linux/fs.h>. */
struct scan_request {
    uint64_t size, flags, start, end, walk_end, regions, region_count, max_pages;
    uint64_t inverted, all_of, any_of, returned;
};
#define SCAN_PAGEMAP _IOWR('f', 16, struct scan_request)
enum { SCAN_IS_PRESENT = 1 << 3, SCAN_IS_SWAPPED = 1 << 4, SCAN_IS_ZEROS = 1 << 5 };

struct reader {
    int fd;
    pk_page_words *words;
    const struct pk_page_word *known, *known_end;
    uint64_t next;                          /* the first word that is not done */
    const struct pk_area *area, *areas_end; /* the first that does not lie before that word */
};

uint64_t pk_pages_word_bytes(void) {
    return (uint64_t)getpagesize() * PKP_WORD_PAGES;
}

uint64_t pk_pages_bytes(uint64_t mask) {
    return (uint64_t)__builtin_popcountll(mask) * (uint64_t)getpagesize();
}

uint64_t pk_pages_claim(struct pk_map *claims, uint64_t object, uint64_t first, uint64_t mask) {
    struct pk_error ignored;
    uint64_t taken = 0;
    for (unsigned bit = 0; bit < PKP_WORD_PAGES && mask >> bit;) {
        uint64_t page = first + bit, key = object * UINT64_C(0xd6e8feb86659fd93) + page / 32;
        unsigned shift = page % 32;
        uint32_t wanted = (uint32_t)(mask >> bit << shift), had = wanted ? pk_map_get(claims, key) : 0;
        taken |= (uint64_t)((had & wanted) >> shift) << bit;
        if (wanted & ~had && !pk_map_set(claims, key, had | wanted, &ignored))
            break;
        bit += 32 - shift;
    }
    return taken;
}

uint64_t pk_pages_within(uint64_t index, const struct pk_area *area) {
    uint64_t page = (uint64_t)getpagesize(), start = index * page * PKP_WORD_PAGES, end = start + page * PKP_WORD_PAGES;
    if (area->end <= start || area->start >= end)
        return 0;
    return UINT64_MAX << (area->start > start ? (area->start - start) / page : 0) &
           UINT64_MAX >> (area->end < end ? (end - area->end) / page : 0);
}

/* Moves `*address` on to the next page before `end` that has one of these properties. False if the kernel cannot tell.
 */
static bool skip_to(int fd, uint64_t *address, uint64_t end, uint64_t properties) {
    uint64_t region[3] = {0};
    struct scan_request request = {.size = sizeof request,
                                   .start = *address,
                                   .end = end,
                                   .regions = (uintptr_t)region,
                                   .region_count = 1,
                                   .max_pages = 1,
                                   .any_of = properties,
                                   .returned = properties};
    int found = ioctl(fd, SCAN_PAGEMAP, &request);
    if (found >= 0)
        *address = found ? region[0] : end;
    return found >= 0;
}

static bool skip_hole(struct reader *reader, uint64_t end) {
    uint64_t word_bytes = pk_pages_word_bytes(), address = reader->next * word_bytes;
    bool ok = skip_to(reader->fd, &address, end * word_bytes, SCAN_IS_PRESENT);
    reader->next = address / word_bytes;
    return ok;
}

uint64_t pk_pages_next_used(int pagemap_fd, uint64_t start, uint64_t end, uint64_t *stop) {
    uint64_t page = (uint64_t)getpagesize(), entries[512];
    *stop = end;
    if (start >= end || end - start <= page)
        return start;
    for (uint64_t at = start / page * page; at < end; at += PK_COUNT(entries) * page) {
        if (end - at > PK_COUNT(entries) * page)
            skip_to(pagemap_fd, &at, end, SCAN_IS_PRESENT | SCAN_IS_SWAPPED);
        uint64_t pages = at < end ? (end - at + page - 1) / page : 0, first = 0;
        ssize_t got =
            pread(pagemap_fd, entries, (pages < PK_COUNT(entries) ? pages : PK_COUNT(entries)) * sizeof *entries,
                  (off_t)(at / page * sizeof *entries));
        uint64_t count = got > 0 ? (uint64_t)got / sizeof *entries : 0;
        while (first < count && !(entries[first] >> SWAPPED_BIT))
            first++;
        uint64_t last = first;
        while (last < count && entries[last] >> SWAPPED_BIT)
            last++;
        if (first < last) {
            *stop = at + last * page < end ? at + last * page : end;
            return at + first * page > start ? at + first * page : start;
        }
    }
    return end;
}

/* Fills at most BATCH_WORDS words from the kernel's entries, and returns how many. */
static size_t read_entries(int fd, uint64_t first, uint64_t count, struct pk_page_word *words) {
    uint64_t entries[BATCH_WORDS][PKP_WORD_PAGES];
    ssize_t got = pread(fd, entries, count * sizeof *entries, (off_t)(first * sizeof *entries));
    count = got > 0 ? (size_t)got / sizeof *entries : 0;
    for (size_t i = 0; i < count; i++) {
        struct pk_page_word word = {.index = first + i};
        uint64_t exclusive = 0;
        for (unsigned bit = 0; bit < PKP_WORD_PAGES; bit++) {
            word.present |= entries[i][bit] >> PRESENT_BIT << bit;
            word.of_file |= (entries[i][bit] >> FILE_BIT & 1) << bit;
            exclusive |= (entries[i][bit] >> EXCLUSIVE_BIT & 1) << bit;
        }
        word.of_file &= word.present;
        word.aliased = word.present & ~word.of_file & ~exclusive;
        words[i] = word;
    }
    return count;
}

static bool read_batch(struct reader *reader, uint64_t count) {
    struct pk_page_word batch[BATCH_WORDS];
    struct pk_error ignored;
    size_t got = read_entries(reader->fd, reader->next, count, batch);
    for (size_t i = 0; i < got; i++)
        if (batch[i].present && !pk_vec_push(reader->words, batch[i], &ignored))
            return false;
    reader->next += count;
    return got;
}

static bool add_pages(pk_page_words *words, uint64_t start, uint64_t end) {
    struct pk_error ignored;
    uint64_t word_bytes = pk_pages_word_bytes();
    for (uint64_t index = start / word_bytes; index * word_bytes < end; index++) {
        bool is_new = !words->count || words->items[words->count - 1].index != index;
        if (is_new && !pk_vec_push(words, ((struct pk_page_word){.index = index}), &ignored))
            return false;
        words->items[words->count - 1].present |= pk_pages_within(index, &(struct pk_area){.start = start, .end = end});
    }
    return true;
}

/* Adds the present pages that are, or are not, the page of zeros. This spares the kernel a look at each page's own
 * record, which is most of the cost of reading entries. False if the kernel cannot tell. */
static bool scan(pk_page_words *words, int fd, uint64_t start, uint64_t end, bool are_zeros) {
    enum { MOST_PAGES = 16384 }; /* during a call the process cannot change its mappings */
    uint64_t regions[256][3];
    while (start < end) {
        struct scan_request request = {.size = sizeof request,
                                       .start = start,
                                       .end = end,
                                       .regions = (uintptr_t)regions,
                                       .region_count = PK_COUNT(regions),
                                       .max_pages = MOST_PAGES,
                                       .inverted = are_zeros ? 0 : SCAN_IS_ZEROS,
                                       .all_of = SCAN_IS_PRESENT | SCAN_IS_ZEROS,
                                       .returned = SCAN_IS_PRESENT};
        int found = ioctl(fd, SCAN_PAGEMAP, &request);
        if (found <= 0)
            return found == 0;
        for (int i = 0; i < found; i++)
            if (!add_pages(words, regions[i][0], regions[i][1]))
                return false;
        start = regions[found - 1][1];
    }
    return true;
}

bool pk_pages_drop_zeros(pk_page_words *words, int proc_fd) {
    int fd = openat(proc_fd, "pagemap", O_RDONLY | O_CLOEXEC);
    uint64_t word_bytes = pk_pages_word_bytes();
    pk_page_words zeros = {0};
    bool ok = fd >= 0;
    for (struct pk_page_word *word = words->items; ok && word < words->items + words->count; word++) {
        zeros.count = 0;
        ok = !word->aliased || scan(&zeros, fd, word->index * word_bytes, (word->index + 1) * word_bytes, true);
        word->present &= zeros.count ? ~zeros.items->present : UINT64_MAX;
        word->aliased &= word->present;
    }
    pk_vec_free(&zeros);
    pk_os_close(fd);
    return ok;
}

/* The known word of this index, or NULL. */
static const struct pk_page_word *known_word(struct reader *reader, uint64_t index) {
    while (reader->known != reader->known_end && reader->known->index < index)
        reader->known++;
    return reader->known != reader->known_end && reader->known->index == index ? reader->known : NULL;
}

/* Sets `of_file`, unless only the entries can tell: in a private mapping, a page that was written is anonymous. */
static bool infer_file_pages(struct reader *reader, struct pk_page_word *word) {
    uint64_t word_bytes = pk_pages_word_bytes(), listed = 0, private_pages = 0;
    while (reader->area != reader->areas_end && reader->area->end <= word->index * word_bytes)
        reader->area++;
    for (const struct pk_area *area = reader->area;
         area != reader->areas_end && area->start < (word->index + 1) * word_bytes; area++) {
        uint64_t pages = word->present & pk_pages_within(word->index, area);
        listed |= pages;
        if (area->object && area->is_shared)
            word->of_file |= pages;
        else if (area->object)
            private_pages |= pages;
    }
    word->present = listed; /* the rest was mapped since the areas were read, and is left for the next time */
    const struct pk_page_word *known = known_word(reader, word->index);
    bool is_as_known = known && !(private_pages & ~known->present);
    word->of_file |= is_as_known ? known->of_file & private_pages : 0;
    return !private_pages || is_as_known;
}

/* Reads the entries of `count` scanned words in a row. */
static void read_file_pages(const struct reader *reader, struct pk_page_word *words, size_t count) {
    struct pk_page_word batch[BATCH_WORDS];
    for (size_t i = read_entries(reader->fd, words->index, count, batch); i--;)
        words[i].of_file = batch[i].of_file & words[i].present;
}

static bool scan_range(struct reader *reader, uint64_t start, uint64_t end) {
    size_t first = reader->words->count;
    if (!scan(reader->words, reader->fd, start, end, false))
        return false;
    struct pk_page_word *words = reader->words->items;
    size_t unread = 0;
    for (size_t i = first; i < reader->words->count; i++) {
        if (infer_file_pages(reader, &words[i]))
            continue;
        if (unread && (unread == BATCH_WORDS || words[i].index != words[first].index + unread)) {
            read_file_pages(reader, &words[first], unread);
            unread = 0;
        }
        if (!unread)
            first = i;
        unread++;
    }
    if (unread)
        read_file_pages(reader, &words[first], unread);
    return true;
}

/* For a process that shares its anonymous memory with nobody. Only a long run of full words is worth skipping. */
static bool scan_process(struct reader *reader) {
    struct pk_error ignored;
    uint64_t word_bytes = pk_pages_word_bytes(), start = 0, end = reader->areas_end[-1].end;
    for (const struct pk_page_word *run = reader->known, *after; run != reader->known_end; run = after) {
        after = run + 1;
        while (!~run->present && after != reader->known_end && !~after->present && after->index == after[-1].index + 1)
            after++;
        if (after - run < BATCH_WORDS || (after[-1].index + 1) * word_bytes > end)
            continue;
        if (!scan_range(reader, start, run->index * word_bytes))
            return false;
        for (; run != after; run++)
            if (!pk_vec_push(reader->words, *run, &ignored))
                return false;
        start = (after[-1].index + 1) * word_bytes;
    }
    return scan_range(reader, start, end);
}

/* The first word from `next` on that is known to be full, or NULL. */
static const struct pk_page_word *next_full(struct reader *reader) {
    while (reader->known != reader->known_end && (reader->known->index < reader->next || ~reader->known->present))
        reader->known++;
    return reader->known != reader->known_end ? reader->known : NULL;
}

static bool read_stretch(struct reader *reader, uint64_t start_address, uint64_t end_address) {
    struct pk_error ignored;
    uint64_t word_bytes = pk_pages_word_bytes(), end = (end_address + word_bytes - 1) / word_bytes;
    if (reader->next < start_address / word_bytes)
        reader->next = start_address / word_bytes;
    for (uint64_t last_found = reader->next; reader->next < end;) {
        const struct pk_page_word *full = next_full(reader);
        if (full && full->index == reader->next) {
            last_found = ++reader->next;
            if (!pk_vec_push(reader->words, *full, &ignored))
                return false;
            continue;
        }
        uint64_t stop = full && full->index < end ? full->index : end;
        if (stop - reader->next > HOLE_WORDS && !skip_hole(reader, stop) &&
            (reader->next - last_found) * word_bytes > LONGEST_HOLE_BYTES)
            break;
        size_t before = reader->words->count;
        uint64_t count = stop - reader->next < BATCH_WORDS ? stop - reader->next : BATCH_WORDS;
        if (count && !read_batch(reader, count))
            return false;
        last_found = reader->words->count > before ? reader->next : last_found;
    }
    return true;
}

/* Areas that lie close together are read in one call. */
static bool read_process(struct reader *reader) {
    for (const struct pk_area *first = reader->area, *last = first; first != reader->areas_end; first = ++last) {
        while (last + 1 != reader->areas_end && last[1].start - last->end < pk_pages_word_bytes() &&
               last[1].end - first->start < LONGEST_HOLE_BYTES)
            last++;
        if (!read_stretch(reader, first->start, last->end))
            return false;
    }
    return true;
}

bool pk_pages_read(pk_page_words *words, int proc_fd, const struct pk_areas *areas, const pk_page_words *known,
                   bool has_kin) {
    words->count = 0;
    if (!areas->list.count)
        return true;
    struct reader reader = {.fd = openat(proc_fd, "pagemap", O_RDONLY | O_CLOEXEC),
                            .words = words,
                            .area = areas->list.items,
                            .areas_end = areas->list.items + areas->list.count};
    if (known && known->count) {
        reader.known = known->items;
        reader.known_end = known->items + known->count;
    }
    struct reader scanner = reader;
    bool ok = reader.fd >= 0 && !has_kin && scan_process(&scanner);
    if (reader.fd >= 0 && !ok) {
        words->count = 0;
        ok = read_process(&reader);
    }
    pk_os_close(reader.fd);
    return ok;
}

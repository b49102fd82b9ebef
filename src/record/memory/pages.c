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
    bool may_scan;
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

static bool read_batch(struct reader *reader, uint64_t count) {
    uint64_t entries[BATCH_WORDS][PKP_WORD_PAGES];
    struct pk_error ignored;
    ssize_t got = pread(reader->fd, entries, count * sizeof *entries, (off_t)(reader->next * sizeof *entries));
    for (ssize_t i = 0; i < got / (ssize_t)sizeof *entries; i++) {
        struct pk_page_word word = {.index = reader->next + (uint64_t)i};
        uint64_t exclusive = 0;
        for (unsigned bit = 0; bit < PKP_WORD_PAGES; bit++) {
            word.present |= entries[i][bit] >> PRESENT_BIT << bit;
            word.of_file |= (entries[i][bit] >> FILE_BIT & 1) << bit;
            exclusive |= (entries[i][bit] >> EXCLUSIVE_BIT & 1) << bit;
        }
        word.of_file &= word.present;
        word.aliased = word.present & ~word.of_file & ~exclusive;
        if (word.present && !pk_vec_push(reader->words, word, &ignored))
            return false;
    }
    reader->next += count;
    return got > 0;
}

/* Sets the masks of at most BATCH_WORDS words to their present pages that are, or are not, the page of zeros. False if
 * the kernel cannot tell. */
static bool scan_words(int fd, uint64_t first, uint64_t count, bool are_zeros, uint64_t *masks) {
    uint64_t regions[BATCH_WORDS * PKP_WORD_PAGES / 2][3], word_bytes = pk_pages_word_bytes();
    struct scan_request request = {.size = sizeof request,
                                   .start = first * word_bytes,
                                   .end = (first + count) * word_bytes,
                                   .regions = (uintptr_t)regions,
                                   .region_count = PK_COUNT(regions),
                                   .inverted = are_zeros ? 0 : SCAN_IS_ZEROS,
                                   .all_of = SCAN_IS_PRESENT | SCAN_IS_ZEROS,
                                   .returned = SCAN_IS_PRESENT};
    int found = ioctl(fd, SCAN_PAGEMAP, &request);
    for (int i = 0; i < found; i++) {
        struct pk_area region = {.start = regions[i][0], .end = regions[i][1]};
        for (uint64_t index = region.start / word_bytes; index * word_bytes < region.end; index++)
            masks[index - first] |= pk_pages_within(index, &region);
    }
    return found >= 0;
}

bool pk_pages_drop_zeros(pk_page_words *words, int proc_fd) {
    int fd = openat(proc_fd, "pagemap", O_RDONLY | O_CLOEXEC);
    bool ok = fd >= 0;
    for (size_t i = 0; ok && i < words->count; i++) {
        struct pk_page_word *word = &words->items[i];
        uint64_t zeros = 0;
        ok = !word->aliased || scan_words(fd, word->index, 1, true, &zeros);
        word->present &= ~zeros;
        word->aliased &= ~zeros;
    }
    pk_os_close(fd);
    return ok;
}

/* For anonymous memory that is shared with nobody. This spares the kernel a look at each page's own record, which is
 * most of the cost of reading entries. */
static bool scan_batch(struct reader *reader, uint64_t count) {
    uint64_t present[BATCH_WORDS] = {0};
    struct pk_error ignored;
    if (!(reader->may_scan = scan_words(reader->fd, reader->next, count, false, present)))
        return read_batch(reader, count);
    for (uint64_t i = 0; i < count; i++, reader->next++)
        if (present[i] && !pk_vec_push(reader->words,
                                       ((struct pk_page_word){.index = reader->next, .present = present[i]}), &ignored))
            return false;
    return true;
}

/* Reads at most `count` words, in the cheapest way that their area allows. */
static bool read_words(struct reader *reader, uint64_t count) {
    uint64_t word_bytes = pk_pages_word_bytes(), address = reader->next * word_bytes;
    while (reader->area + 1 < reader->areas_end && reader->area->end <= address)
        reader->area++;
    const struct pk_area *area = reader->area;
    if (!reader->may_scan)
        return read_batch(reader, count);
    uint64_t whole = area->end > address ? (area->end - address) / word_bytes : 0;
    count = whole >= count ? count : whole ? whole : 1;
    return whole && !area->object && area->start <= address ? scan_batch(reader, count) : read_batch(reader, count);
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
        if (count && !read_words(reader, count))
            return false;
        last_found = reader->words->count > before ? reader->next : last_found;
    }
    return true;
}

bool pk_pages_read(pk_page_words *words, int proc_fd, const struct pk_areas *areas, const pk_page_words *known,
                   bool has_kin) {
    struct reader reader = {.fd = openat(proc_fd, "pagemap", O_RDONLY | O_CLOEXEC),
                            .words = words,
                            .area = areas->list.items,
                            .areas_end = areas->list.items + areas->list.count,
                            .may_scan = !has_kin};
    if (known && known->count) {
        reader.known = known->items;
        reader.known_end = known->items + known->count;
    }
    const struct pk_area *list = areas->list.items;
    bool ok = reader.fd >= 0;
    words->count = 0;
    /* Areas that lie close together are read in one call. */
    for (size_t first = 0, last = 0; ok && first < areas->list.count; first = ++last) {
        while (last + 1 < areas->list.count && list[last + 1].start - list[last].end < pk_pages_word_bytes() &&
               list[last + 1].end - list[first].start < LONGEST_HOLE_BYTES)
            last++;
        ok = read_stretch(&reader, list[first].start, list[last].end);
    }
    pk_os_close(reader.fd);
    return ok;
}

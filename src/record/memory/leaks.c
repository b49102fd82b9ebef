/* A conservative search: any aligned word that points into a block keeps it. */
#include "record/memory/leaks.h"

#include "record/memory/pages.h"
#include "record/memory/roots.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum { SMALL_BYTES = 16 * 1024, BUFFER_WORDS = 32 * 1024, LOST_PER_RECORD = 256 };
enum fate { UNREACHED, REACHED, LOST_THROUGH_ANOTHER, LISTED };

struct block {
    uint64_t address, size;
    uint64_t copy; /* of a small block: where in `copies` it is */
    uint8_t fate;
};

struct search {
    int memory_fd, pagemap_fd;
    PK_VEC(struct block) blocks; /* by address */
    PK_VEC(char) copies;
    uint32_t *queue; /* of blocks whose content is yet to be followed; none enters it twice in one pass */
    size_t queued;
    enum fate wanted, given; /* a pointer to a block of the first gives it the second */
    enum pk_root_kind within;
    uint64_t buffer[BUFFER_WORDS];
};

static int compare_blocks(const void *a, const void *b) {
    return PK_ORDER(((const struct block *)a)->address, ((const struct block *)b)->address);
}

/* Each slot is first taken for a block whose size is the slot itself. Sorted, a block's sequels follow it. */
static bool read_blocks(struct search *s, const struct pkp_leak_request *request) {
    struct pk_error ignored;
    for (const struct pkp_array *table = request->tables; table < request->tables + PKP_SLOT_TABLES; table++) {
        for (uint64_t done = 0, count; done < table->count; done += count) {
            count = table->count - done < BUFFER_WORDS ? table->count - done : BUFFER_WORDS;
            if (!pk_mem_file_read(s->memory_fd, table->address + done * sizeof(uint64_t), s->buffer,
                                  count * sizeof(uint64_t)))
                return false;
            for (const uint64_t *slot = s->buffer; slot < s->buffer + count; slot++)
                if (*slot &&
                    !pk_vec_push(&s->blocks, ((struct block){*slot >> PKP_SLOT_KEY_SHIFT, .size = *slot}), &ignored))
                    return false;
        }
    }
    pk_vec_sort(&s->blocks, compare_blocks);
    struct block *blocks = s->blocks.items;
    size_t kept = 0;
    for (size_t i = 0; i < s->blocks.count; i++) {
        uint64_t slot = blocks[i].size, nth = kept ? blocks[i].address - blocks[kept - 1].address : UINT64_MAX;
        if (!(slot & PKP_SLOT_IS_SEQUEL))
            blocks[kept++] = (struct block){blocks[i].address, .size = slot & PKP_SLOT_SIZE_MASK};
        else if (nth <= 64 / PKP_SLOT_SIZE_BITS)
            blocks[kept - 1].size |= (slot & PKP_SLOT_SIZE_MASK) << nth * PKP_SLOT_SIZE_BITS;
    }
    s->blocks.count = kept;
    return kept < UINT32_MAX && pk_array_new(s->queue, kept, &ignored);
}

/* Small blocks that lie together are read in one call. */
static bool copy_small_blocks(struct search *s) {
    struct pk_error ignored;
    struct block *blocks = s->blocks.items;
    for (size_t first = 0, end = 1; first < s->blocks.count; first = end++) {
        if (blocks[first].size > SMALL_BYTES)
            continue;
        uint64_t start = blocks[first].address, reach = start + blocks[first].size;
        for (; end < s->blocks.count && blocks[end].size <= SMALL_BYTES && blocks[end].address - reach < 1024; end++)
            reach = blocks[end].address + blocks[end].size;
        if (!pk_vec_reserve(&s->copies, s->copies.count + reach - start + 1, &ignored) ||
            !pk_mem_file_read(s->memory_fd, start, s->copies.items + s->copies.count, reach - start))
            return false;
        for (size_t i = first; i < end; i++)
            blocks[i].copy = s->copies.count + blocks[i].address - start;
        s->copies.count += reach - start;
    }
    return true;
}

/* The first block that begins after `address`. */
static size_t block_after(const struct search *s, uint64_t address) {
    size_t low = 0, high = s->blocks.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (s->blocks.items[middle].address > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static void follow(struct search *s, uint64_t pointer) {
    size_t after = block_after(s, pointer);
    struct block *block = after ? &s->blocks.items[after - 1] : NULL;
    uint64_t offset = block ? pointer - block->address : 0;
    if (!block || block->fate != s->wanted || (offset && offset >= block->size))
        return;
    /* glibc points to the header of a free chunk, whose first word is the last of the block before it. */
    if (s->within == PK_ROOT_OF_LIBC && offset && pointer % 16 == 0 && block->size - offset <= sizeof pointer)
        return;
    block->fate = (uint8_t)s->given;
    s->queue[s->queued++] = (uint32_t)(after - 1);
}

static void follow_words(struct search *s, const void *words, size_t bytes) {
    const struct block *last = &s->blocks.items[s->blocks.count - 1];
    uint64_t low = s->blocks.items[0].address, span = last->address + last->size - low, word;
    for (size_t at = 0; at + sizeof word <= bytes; at += sizeof word) {
        memcpy(&word, (const char *)words + at, sizeof word);
        if (word - low <= span)
            follow(s, word);
    }
}

/* Pages that were never touched hold nothing, and reading them would make them resident. */
static void follow_memory(struct search *s, uint64_t start, uint64_t end) {
    uint64_t page = (uint64_t)getpagesize();
    start = (start + 7) & ~UINT64_C(7);
    for (uint64_t stop = end; start < end;) {
        start = s->within == PK_ROOT_SHARED ? start : pk_pages_next_used(s->pagemap_fd, start, end, &stop);
        for (uint64_t length; start < stop; start += length) {
            length = stop - start < sizeof s->buffer ? stop - start : sizeof s->buffer;
            ssize_t got = pread(s->memory_fd, s->buffer, length, (off_t)start);
            length = got > 0 ? (uint64_t)got : page - start % page;
            follow_words(s, s->buffer, got > 0 ? length : 0);
        }
    }
}

static void follow_block(struct search *s, const struct block *block) {
    if (block->size > SMALL_BYTES)
        follow_memory(s, block->address, block->address + block->size);
    else
        follow_words(s, s->copies.items + block->copy, block->size);
}

/* Leaves out the blocks that lie in the range. */
static void follow_root(struct search *s, const struct pk_extent *root) {
    uint64_t start = root->start;
    size_t i = block_after(s, start);
    s->within = root->value;
    for (i -= i > 0; i < s->blocks.count && s->blocks.items[i].address < root->end; i++) {
        const struct block *block = &s->blocks.items[i];
        if (block->address > start)
            follow_memory(s, start, block->address);
        start = block->address + block->size > start ? block->address + block->size : start;
    }
    follow_memory(s, start, root->end);
    s->within = PK_ROOT_PLAIN;
}

static void drain(struct search *s) {
    while (s->queued)
        follow_block(s, &s->blocks.items[s->queue[--s->queued]]);
}

/* A lost block heads a structure unless another head reaches it. Of a cycle, the first block becomes the head. */
static void find_heads(struct search *s) {
    s->given = LOST_THROUGH_ANOTHER;
    for (struct block *block = s->blocks.items; block < s->blocks.items + s->blocks.count; block++) {
        if (block->fate != UNREACHED)
            continue;
        block->fate = LISTED;
        follow_block(s, block);
        drain(s);
        block->fate = UNREACHED;
    }
}

struct list_writer {
    struct pk_stream *stream;
    uint64_t flags, entries[LOST_PER_RECORD][2];
    size_t count;
};

static void flush_list(struct list_writer *writer) {
    unsigned char *at = pk_stream_begin(writer->stream, PKP_LOST, (1 + 2 * writer->count) * PK_VARINT_BYTES);
    if (at) {
        at = pk_put(at, writer->flags);
        for (size_t i = 0; i < writer->count; i++)
            at = pk_put(pk_put(at, writer->entries[i][0]), writer->entries[i][1]);
        pk_stream_commit(writer->stream, at);
    }
    writer->count = 0;
}

static void add_to_list(struct list_writer *writer, uint64_t address, uint64_t distance) {
    if (writer->count == LOST_PER_RECORD)
        flush_list(writer);
    writer->entries[writer->count][0] = address;
    writer->entries[writer->count++][1] = distance;
}

/* Each head, then what it holds, every block after the one that points to it. */
static void list_structures(struct search *s, struct list_writer *writer) {
    s->wanted = LOST_THROUGH_ANOTHER;
    s->given = LISTED;
    for (uint32_t head = 0; head < s->blocks.count; head++) {
        if (s->blocks.items[head].fate != UNREACHED)
            continue;
        add_to_list(writer, s->blocks.items[head].address, 0);
        s->queue[0] = head;
        s->queued = 1;
        for (size_t holder = 0, listed = 1; holder < s->queued; holder++) {
            follow_block(s, &s->blocks.items[s->queue[holder]]);
            for (; listed < s->queued; listed++)
                add_to_list(writer, s->blocks.items[s->queue[listed]].address, listed - holder);
        }
    }
}

static void search_from(struct search *s, const struct pk_roots *roots, struct list_writer *writer) {
    s->given = REACHED;
    follow_words(s, roots->registers.items, roots->registers.count * sizeof(uint64_t));
    for (size_t i = 0; i < roots->ranges.count; i++)
        follow_root(s, &roots->ranges.items[i]);
    drain(s);
    find_heads(s);
    list_structures(s, writer);
}

/* The process's own folder has no memory once its first thread has ended, so that of the exiting thread is used. */
static int open_task(const struct pk_process *process, pid_t tid) {
    char name[32];
    snprintf(name, sizeof name, "task/%d", tid);
    return openat(process->proc_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

void pk_leaks_search(struct pk_monitor *monitor, struct pk_process *process, struct pk_map *module_bytes) {
    const struct pkp_header *header = monitor->file->header;
    struct search *s = calloc(1, sizeof *s);
    if (!s)
        return;
    struct pkp_leak_request request;
    struct pk_roots roots = {0};
    int task_fd = open_task(process, (pid_t)header->searched_thread);
    s->memory_fd = openat(task_fd, "mem", O_RDONLY | O_CLOEXEC);
    s->pagemap_fd = openat(task_fd, "pagemap", O_RDONLY | O_CLOEXEC);
    if (s->pagemap_fd >= 0 && pk_mem_file_read(s->memory_fd, header->search_request, &request, sizeof request) &&
        pk_roots_find(&roots, process, task_fd, s->memory_fd, &request, module_bytes) && read_blocks(s, &request) &&
        copy_small_blocks(s)) {
        struct list_writer writer = {pk_monitor_stream(monitor, process), .flags = roots.is_wary ? PKP_LOST_WARY : 0};
        if (s->blocks.count)
            search_from(s, &roots, &writer);
        flush_list(&writer);
    }
    pk_roots_fini(&roots);
    pk_os_close(task_fd);
    pk_os_close(s->memory_fd);
    pk_os_close(s->pagemap_fd);
    pk_vec_free(&s->blocks);
    pk_vec_free(&s->copies);
    free(s->queue);
    free(s);
}

/* `mmap` and its kin. An allocator calls them with its locks held, so they never start the sampler, which allocates. */
#include "sampler/preload/mappings.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <unistd.h>

#include "sampler/heap/looks.h"
#include "sampler/preload/preload.h"
#include "sampler/preload/rebind.h"
#include "sampler/stacks/modules.h"
#include "sampler/thread.h"

enum { MOST_EARLY = 64, MOST_LOGGED = 1 << 20 }; /* the log counts against `ulimit -v` */

struct change {
    uintptr_t address, caller; /* no caller: it was unmapped */
    size_t bytes;
};

static struct change early[MOST_EARLY];
static _Atomic size_t early_count;
static _Atomic bool has_caught_up, has_own_malloc;

static struct pkp_map_event *log_events;
static _Atomic size_t log_count;

/* The time of the newest record. Each is later than that, whichever thread writes it. */
static _Atomic uint64_t newest_ns;

static void order(struct pk_stream *stream) {
    for (uint64_t seen = newest_ns;;) {
        if (stream->now_ns <= seen)
            stream->now_ns = seen + 1;
        if (atomic_compare_exchange_weak(&newest_ns, &seen, stream->now_ns))
            return;
    }
}

static size_t whole_pages(size_t bytes) {
    size_t mask = (size_t)getpagesize() - 1;
    return (bytes + mask) & ~mask;
}

static bool is_own(const void *address) {
    return (uintptr_t)address - PKP_OWN_START < PKP_OWN_BYTES;
}

/* Before the sampler has started, an executable's code has run only as its `malloc`. */
static bool is_of_own_malloc(uintptr_t caller, const struct link_map *module) {
    for (size_t i = 0; has_own_malloc && module && !module->l_name[0] && i < early_count && i < MOST_EARLY; i++)
        if (early[i].caller == caller)
            return true;
    return false;
}

static bool is_allocators(uintptr_t caller) {
    const struct link_map *module = pk_rebind_module((void *)caller);
    return pk_self.nested || is_of_own_malloc(caller, module) || pk_preload_is_inside_allocator() ||
           (module && module->l_name[0] && pk_allocator_is_known(module));
}

static void log_change(const struct change *change, enum pkp_mapper mapper) {
    size_t at = log_events ? log_count++ : MOST_LOGGED;
    if (at < MOST_LOGGED)
        log_events[at] = (struct pkp_map_event){change->address, change->address + change->bytes, mapper};
}

struct pkp_array pk_mappings_log(void) {
    bool is_whole = log_events && log_count <= MOST_LOGGED && early_count <= MOST_EARLY;
    return (struct pkp_array){(uintptr_t)log_events, is_whole ? log_count : UINT64_MAX};
}

/* Without a site, the caller is the whole stack. */
static void write_map(const struct change *change, const struct pk_site *site) {
    bool by_allocator = is_allocators(change->caller);
    /* A runtime's objects are not all recorded blocks, so its arenas stay roots of the search for lost ones. */
    log_change(change, by_allocator && !pk_self.nested ? PKP_MAPPED_BY_ALLOCATOR : PKP_MAPPED_BY_PROGRAM);
    struct pk_thread *thread = pk_thread_enter();
    if (thread && pk_thread_begin_sample(thread)) {
        uint64_t frame = site ? 0 : pk_frame_at(change->caller - 1);
        struct pk_stack alone = {.bytes = &frame, .length = sizeof frame, .depth = 1};
        uint32_t stack = site ? pk_thread_stack_id(thread, site) : pk_stack_id(thread->space, &thread->stream, &alone);
        order(&thread->stream);
        pk_stream_write(
            &thread->stream, PKP_MAP,
            PK_NUMBERS(stack, change->address, change->bytes, change->caller, by_allocator ? PKP_MAP_BY_ALLOCATOR : 0));
    }
    pk_thread_leave(thread);
}

/* Another thread may have mapped the range again since `before_ns`, and what it has stays. */
static void write_unmap(const struct change *change, uint64_t before_ns) {
    struct pk_thread *thread = pk_thread_enter();
    if (thread && pk_thread_stamp(thread)) {
        order(&thread->stream);
        pk_stream_write(&thread->stream, PKP_UNMAP,
                        PK_NUMBERS(change->address, change->bytes, thread->stream.now_ns - before_ns));
    }
    pk_thread_leave(thread);
}

uint32_t pk_mappings_probe(void) {
    has_own_malloc = !pk_preload_sees_malloc();
    if (!has_own_malloc)
        return 0;
    const struct link_map *module = pk_rebind_module(dlsym(RTLD_DEFAULT, "mmap"));
    return PKP_IMAGE_OWN_MALLOC | (module && !module->l_name[0] ? PKP_IMAGE_OWN_MMAP : 0);
}

void pk_mappings_catch_up(void) {
    if (pk_session.on && pk_session.file.header->modes & PKP_MODE_LEAKS)
        log_events = pk_os_map(MOST_LOGGED * sizeof *log_events);
    has_caught_up = true;
    for (size_t i = 0; pk_peek(&pk_session.heap_interval) && i < early_count && i < MOST_EARLY; i++) {
        if (early[i].caller) {
            write_map(&early[i], NULL);
        } else {
            log_change(&early[i], PKP_UNMAPPED);
            write_unmap(&early[i], newest_ns);
        }
    }
}

/* True if the change is to be written now. */
static bool is_due(const struct change *change) {
    size_t at = has_caught_up ? MOST_EARLY : early_count++;
    if (at < MOST_EARLY)
        early[at] = *change;
    return at >= MOST_EARLY && change->bytes && pk_peek(&pk_session.heap_interval);
}

static void mapped(const void *address, size_t bytes, struct pk_site site) {
    int saved_errno = errno;
    struct change change = {(uintptr_t)address, site.pc, bytes};
    if (is_due(&change)) {
        const struct link_map *module = pk_rebind_module((void *)site.pc);
        if (module)
            pk_allocators_adopt_late(module);
        write_map(&change, &site);
    }
    errno = saved_errno;
}

/* Comes before a call that may release pages, and returns what `unmapped` needs. */
static uint64_t releasing(size_t bytes) {
    int saved_errno = errno;
    if (pk_peek(&pk_session.heap_interval))
        pk_look_releasing(bytes, 0);
    errno = saved_errno;
    return newest_ns;
}

static void unmapped(const void *address, size_t bytes, uint64_t before_ns) {
    int saved_errno = errno;
    struct change change = {(uintptr_t)address, 0, bytes};
    if (is_due(&change)) {
        log_change(&change, PKP_UNMAPPED);
        write_unmap(&change, before_ns);
    }
    errno = saved_errno;
}

PK_EXPORT void *mmap(void *addr, size_t len, int prot, int flags, int fd, off_t offset) {
    void *pages = PK_NEXT(mmap)(addr, len, prot, flags, fd, offset);
    if (pages != MAP_FAILED && !is_own(addr))
        mapped(pages, whole_pages(len), PK_CALL_SITE());
    return pages;
}

PK_EXPORT void *mmap64(void *addr, size_t len, int prot, int flags, int fd, off64_t offset)
    __attribute__((alias("mmap")));

PK_EXPORT int munmap(void *addr, size_t len) {
    if (is_own(addr))
        return PK_NEXT(munmap)(addr, len);
    uint64_t before_ns = releasing(len);
    int result = PK_NEXT(munmap)(addr, len);
    if (result == 0)
        unmapped(addr, whole_pages(len), before_ns);
    return result;
}

PK_EXPORT void *mremap(void *addr, size_t old_len, size_t new_len, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    void *wanted = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(rest, void *) : NULL;
    va_end(rest);
    uint64_t before_ns = releasing(old_len > new_len ? old_len - new_len : 0);
    void *pages = PK_NEXT(mremap)(addr, old_len, new_len, flags, wanted);
    if (pages != MAP_FAILED && !(flags & MREMAP_DONTUNMAP))
        unmapped(addr, whole_pages(old_len), before_ns);
    if (pages != MAP_FAILED)
        mapped(pages, whole_pages(new_len), PK_CALL_SITE());
    return pages;
}

/* Which pages are gone is for `record` to see. */
PK_EXPORT int madvise(void *addr, size_t len, int advice) {
    if ((advice == MADV_DONTNEED || advice == MADV_REMOVE || advice == MADV_PAGEOUT) && !is_own(addr))
        releasing(len);
    return PK_NEXT(madvise)(addr, len, advice);
}

static void moved_break(char *from, char *to, uint64_t before_ns, struct pk_site site) {
    if (to > from)
        mapped(from, (size_t)(to - from), site);
    else if (to < from)
        unmapped(to, (size_t)(from - to), before_ns);
}

PK_EXPORT void *sbrk(intptr_t delta) {
    uint64_t before_ns = releasing(delta < 0 ? -(size_t)delta : 0);
    char *from = PK_NEXT(sbrk)(delta);
    if ((intptr_t)from != -1)
        moved_break(from, from + delta, before_ns, PK_CALL_SITE());
    return from;
}

PK_EXPORT int brk(void *addr) {
    char *from = PK_NEXT(sbrk)(0), *to = addr;
    uint64_t before_ns = releasing(to && to < from ? (size_t)(from - to) : 0);
    int result = PK_NEXT(brk)(addr);
    if (result == 0)
        moved_break(from, PK_NEXT(sbrk)(0), before_ns, PK_CALL_SITE());
    return result;
}

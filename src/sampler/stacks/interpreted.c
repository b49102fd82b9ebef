#include "sampler/stacks/interpreted.h"

#include <dlfcn.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "interpreter/merge.h"
#include "sampler/stacks/modules.h"
#include "sampler/stacks/trails.h"

enum { WALKS_PER_CHECK = 16, EXACT_WALKS_PER_CHECK = 4096, ERAS = 1 << 14, KEY_OF_CALLS = PKP_STACK | 1 << 12 };
_Static_assert((int)PK_ADDRESS_BITS == (int)PK_FRAME_ADDRESS_BITS, "frame words are passed as they are");

struct pk_interpreted_space {
    struct pk_host_memory memory;
    unsigned trusted_walks; /* until the known pages are forgotten */
    struct pk_merge merge;
    unsigned char copied[PK_MAX_VIEW_BYTES];
    uint64_t cfas[PKP_MAX_DEPTH + 1];
};

const struct pk_interpreter *_Atomic pk_process_interpreter;
static struct dl_find_object provider;
static _Atomic bool has_eras;
static bool is_plugin;
static _Atomic enum pkp_unread lacking;
static _Atomic uint32_t told_image;
static _Atomic uint32_t eras[ERAS];

static bool is_readable(struct pk_host_memory *memory, uintptr_t address) {
    uint64_t *known_end = pk_known_page(memory, address), end = address | (PK_HOST_PAGE - 1);
    if (*known_end != end && (pk_unwind_known_bytes_above(address) || pk_os_readable(address)))
        *known_end = end;
    return *known_end == end;
}

/* The kernel is asked about each page before it is read. */
static const unsigned char *view_guarded(struct pk_host_memory *memory, uint64_t address, size_t bytes) {
    return is_readable(memory, address) && is_readable(memory, address + bytes - 1) ? (const unsigned char *)address
                                                                                    : NULL;
}

/* For what another thread may unmap at any moment. */
static const unsigned char *view_copied(struct pk_host_memory *memory, uint64_t address, size_t bytes) {
    unsigned char *to = ((struct pk_interpreted_space *)memory)->copied;
    ssize_t got =
        process_vm_readv(gettid(), &(struct iovec){to, bytes}, 1, &(struct iovec){(void *)address, bytes}, 1, 0);
    return got == (ssize_t)bytes ? to : NULL;
}

/* The loader has read these tables, so only an absent one needs care. */
static const unsigned char *view_module(struct pk_host_memory *memory, uint64_t address, size_t bytes) {
    (void)memory, (void)bytes;
    return address < PK_HOST_PAGE ? NULL : (const unsigned char *)address;
}

struct pk_exports pk_own_exports(const struct link_map *module) {
    static struct pk_host_memory memory = {.view = view_module};
    return pk_exports_of(&memory, module->l_addr, (uintptr_t)module->l_ld);
}

void pk_interpreted_lack(enum pkp_unread unread) {
    told_image = 0;
    lacking = unread;
}

bool pk_interpreted_adopt(const struct link_map *module, bool came_late) {
    static struct pk_interpreter adopted;
    static atomic_flag is_taken;
    struct pk_interpreter found;
    struct pk_exports exports = pk_own_exports(module), program = pk_own_exports(pk_modules_first());
    exports.program = &program;
    if (pk_peek(&pk_process_interpreter) || !pk_interpreter_open(&found, &exports) ||
        atomic_flag_test_and_set(&is_taken) || _dl_find_object(module->l_ld, &provider) != 0)
        return false;
    adopted = found;
    is_plugin = came_late;
    pk_interpreted_lack(found.unread);
    pk_process_interpreter = &adopted;
    return !found.unread;
}

static _Atomic uint32_t *era_of(uintptr_t code) {
    return &eras[code / 16 % ERAS];
}

void pk_interpreted_remember_codes(bool promised) {
    has_eras = promised;
}

void pk_interpreted_forget(const void *code) {
    atomic_fetch_add_explicit(era_of((uintptr_t)code), 1, memory_order_relaxed);
}

/* An interpreter that came with a plugin may go with it. */
static PK_OUT_OF_LINE bool is_still_loaded(void) {
    struct dl_find_object found;
    return _dl_find_object(provider.dlfo_eh_frame, &found) == 0 && found.dlfo_map_end == provider.dlfo_map_end &&
           found.dlfo_eh_frame == provider.dlfo_eh_frame;
}

bool pk_interpreted_is_ending(void) {
    const struct pk_interpreter *interpreter = pk_process_interpreter;
    bool settled = true;
    if (interpreter && !interpreter->unread && is_still_loaded())
        interpreter->kind->own_thread(interpreter, &settled);
    return !settled;
}

/* `dlclose` unmaps a plugin before the loader says so, and on any thread. Only a thread that is inside it is sure of
 * it. */
static PK_OUT_OF_LINE bool is_inside_plugin(struct pk_stack_space *space, const struct pk_site *site,
                                            size_t max_depth) {
    for (size_t i = pk_unwind(site, space->captured, max_depth + 1); i--;) {
        uintptr_t address = pk_frame_address(space->captured[i]);
        if (address >= (uintptr_t)provider.dlfo_map_start && address < (uintptr_t)provider.dlfo_map_end)
            return true;
    }
    return false;
}

static PK_OUT_OF_LINE void tell_unread(struct pk_stream *stream) {
    if (pk_peek(&told_image) != stream->image && atomic_exchange(&told_image, stream->image) != stream->image)
        pk_write_unread(stream, pk_process_interpreter, lacking);
}

static bool has_room(struct pk_stack_space *space) {
    return space->interpreted || (space->interpreted = pk_os_map(sizeof *space->interpreted));
}

static inline struct pk_merge *walk_thread(struct pk_interpreted_space *own, struct pk_stream *stream, uint64_t thread,
                                           size_t max_depth, bool with_eras) {
    struct pk_merge *merge = &own->merge;
    merge->interpreter = pk_peek(&pk_process_interpreter);
    merge->memory = &own->memory;
    merge->stream = stream;
    merge->has_eras = with_eras;
    merge->call_count =
        merge->interpreter->kind->walk(merge->interpreter, merge->memory, thread, merge->calls, max_depth + 1);
    return merge->call_count ? merge : NULL;
}

/* A signal can come while the interpreter is half way through changing its stack, with pointers to what it has freed.
 * An allocation cannot, so a quick walk trusts the pages that recent walks have checked. NULL if there are no calls. */
static inline struct pk_merge *walk_calls(struct pk_stack_space *space, struct pk_stream *stream,
                                          const struct pk_site *site, size_t max_depth, bool quick) {
    const struct pk_interpreter *interpreter = pk_process_interpreter;
    if (PK_UNLIKELY(pk_peek(&lacking)))
        tell_unread(stream);
    if (PK_UNLIKELY(interpreter->unread || (is_plugin && !is_inside_plugin(space, site, max_depth))))
        return NULL;
    bool remembers = pk_peek(&has_eras);
    uint64_t thread = remembers || is_still_loaded() ? interpreter->kind->own_thread(interpreter, &quick) : 0;
    if (!thread || !has_room(space))
        return NULL;
    struct pk_interpreted_space *own = space->interpreted;
    if (PK_UNLIKELY(!quick || !own->trusted_walks--)) {
        memset(own->memory.known_ends, 0, sizeof own->memory.known_ends);
        own->memory.view = view_guarded;
        own->trusted_walks = stream->file->header->heap_interval == 1 ? EXACT_WALKS_PER_CHECK : WALKS_PER_CHECK;
    }
    return walk_thread(own, stream, thread, max_depth, remembers && quick);
}

static PK_OUT_OF_LINE struct pk_stack merged_stack(struct pk_stack_space *space, const struct pk_site *site,
                                                   size_t max_depth) {
    struct pk_interpreted_space *own = space->interpreted;
    struct pk_native_stack native = {space->captured, own->cfas,
                                     pk_unwind_with_cfas(site, space->captured, own->cfas, max_depth + 1)};
    struct pk_stack stack = {.bytes = own->merge.words};
    stack.depth = (uint32_t)pk_merge_stacks(&own->merge, &native, max_depth, &stack.cut);
    stack.length = stack.depth * (uint32_t)sizeof *own->merge.words;
    return stack;
}

struct pk_stack pk_interpreted_stack(struct pk_stack_space *space, struct pk_stream *stream, const struct pk_site *site,
                                     size_t max_depth) {
    return walk_calls(space, stream, site, max_depth, false) ? merged_stack(space, site, max_depth)
                                                             : pk_stack_of_site(space, site, max_depth);
}

struct pk_stack pk_interpreted_stack_of(struct pk_stack_space *space, struct pk_stream *stream, pid_t tid,
                                        const struct pk_site *site, size_t max_depth) {
    const struct pk_interpreter *interpreter = pk_process_interpreter;
    uint64_t descriptor = 0, thread = 0;
    size_t bytes;
    if (interpreter && !interpreter->unread && syscall(SYS_get_robust_list, tid, &descriptor, &bytes) == 0 &&
        has_room(space)) {
        struct pk_interpreted_space *own = space->interpreted;
        own->memory = (struct pk_host_memory){.view = view_copied};
        own->trusted_walks = 0;
        thread = interpreter->kind->find_thread(interpreter, &own->memory, descriptor, 0);
    }
    return thread && walk_thread(space->interpreted, stream, thread, max_depth, false)
               ? merged_stack(space, site, max_depth)
               : pk_stack_of_site(space, site, max_depth);
}

/* The id of the native stack and the digest of the calls stand for the whole. */
static PK_OUT_OF_LINE uint32_t merged_id(struct pk_stack_space *space, struct pk_stream *stream,
                                         const struct pk_site *site, size_t max_depth, uint64_t calls) {
    const uint64_t identity[] = {pk_stack_id_of_site(space, stream, site, max_depth), calls};
    struct pk_key key = pk_key_of(KEY_OF_CALLS, identity, sizeof identity);
    uint32_t id = pk_stream_recall(stream, &key);
    if (!id) {
        struct pk_stack stack = merged_stack(space, site, max_depth);
        id = pk_stack_define(space, stream, &stack, &key);
    }
    if (stream->trails)
        pk_trails_add_shortcut(stream->trails, calls, id);
    return id;
}

static inline uint64_t fold(uint64_t a, uint64_t b) {
    unsigned __int128 product =
        (unsigned __int128)(a ^ UINT64_C(0x9e3779b97f4a7c15)) * (b ^ UINT64_C(0xd6e8feb86659fd93));
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint32_t pk_interpreted_stack_id(struct pk_stack_space *space, struct pk_stream *stream, const struct pk_site *site,
                                 size_t max_depth) {
    struct pk_merge *merge = walk_calls(space, stream, site, max_depth, true);
    if (!merge)
        return pk_stack_id_of_site(space, stream, site, max_depth);
    if (PK_UNLIKELY(!merge->has_eras)) {
        struct pk_stack stack = merged_stack(space, site, max_depth);
        return pk_stack_id(space, stream, &stack);
    }
    uint64_t digest = 0;
    for (size_t i = 0; i < merge->call_count; i++) {
        struct pk_call *call = &merge->calls[i];
        call->era = pk_peek(era_of(call->code));
        digest += fold(call->code | i << PK_ADDRESS_BITS, (uint64_t)call->era << 32 | (uint32_t)call->position);
    }
    uint32_t id = stream->trails ? pk_trails_take_shortcut(stream->trails, site, digest) : 0;
    return PK_LIKELY(id) ? id : merged_id(space, stream, site, max_depth, digest);
}

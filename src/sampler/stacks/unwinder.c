#include "sampler/stacks/unwinder.h"

#include <pthread.h>
#include <sys/auxv.h>
#include <unistd.h>
#include <unwind.h>

#include "sampler/os.h"
#include "sampler/stacks/modules.h"
#include "unwind/step.h"

enum {
    CACHE_SLOTS = 1 << 16,
    CACHE_PROBES = 8,
    SLOT_CLAIMED = 1,
    PAGE = 4096,
    MAX_STACK_BYTES = 256 << 20,
    MAX_HIDDEN_FRAMES = 64,
    MAX_TRAIL_BYTES = 8 << (64 - PK_FRAME_ADDRESS_BITS),
};

/* A slot is written once, so readers need no lock. */
static struct {
    _Atomic uint64_t frame;
    struct pk_rule rule;
} cache[CACHE_SLOTS];

/* The part of this thread's stack that is known to be readable. */
static PK_THREAD_LOCAL struct {
    uintptr_t low, high;
    bool whole; /* the page below `low` cannot be read */
} known_stack;

static PK_OUT_OF_LINE struct pk_rule find_rule(const struct pk_module *module, uint64_t frame, size_t slot) {
    for (size_t probe = 0; probe < CACHE_PROBES; probe++, slot = (slot + 1) % CACHE_SLOTS) {
        uint64_t held = atomic_load_explicit(&cache[slot].frame, memory_order_acquire);
        if (held == frame)
            return cache[slot].rule;
        if (held == 0 && atomic_compare_exchange_strong(&cache[slot].frame, &held, SLOT_CLAIMED)) {
            cache[slot].rule = pk_cfi_loaded_rule(module->eh_frame_hdr, pk_frame_address(frame));
            atomic_store_explicit(&cache[slot].frame, frame, memory_order_release);
            return cache[slot].rule;
        }
    }
    return pk_cfi_loaded_rule(module->eh_frame_hdr, pk_frame_address(frame));
}

static struct pk_rule rule_for(const struct pk_module *module, uintptr_t address) {
    size_t slot = address % CACHE_SLOTS;
    if (PK_LIKELY(atomic_load_explicit(&cache[slot].frame, memory_order_acquire) == (address | module->tag)))
        return cache[slot].rule;
    return find_rule(module, address | module->tag, slot);
}

/* The kernel puts the auxiliary vector's bytes above the first thread's stack, and glibc puts each other thread's
 * descriptor above its stack. The readable pages below are the stack, down to its guard page. */
static PK_OUT_OF_LINE void learn_stack(uintptr_t sp) {
    if (!known_stack.high) {
        uintptr_t descriptor = (uintptr_t)pthread_self(), first = getauxval(AT_RANDOM);
        uintptr_t top = first - sp < descriptor - sp ? first : descriptor;
        known_stack.low = known_stack.high = (top | (PAGE - 1)) + 1;
    }
    while (!known_stack.whole && sp < known_stack.low && known_stack.high - sp < MAX_STACK_BYTES) {
        known_stack.whole = !pk_os_readable(known_stack.low - PAGE);
        known_stack.low -= known_stack.whole ? 0 : PAGE;
    }
}

size_t pk_unwind_known_bytes_above(uintptr_t sp) {
    return sp - known_stack.low < known_stack.high - known_stack.low ? known_stack.high - sp : 0;
}

/* A range in which words may be read. On a coroutine's stack it is the page that was checked last. */
struct window {
    uintptr_t low, bytes;
};

PK_READS_ANY_STACK static bool read_word(void *memory, uintptr_t address, uintptr_t *word) {
    struct window *window = memory;
    if (PK_UNLIKELY(address - window->low >= window->bytes)) {
        if (!pk_os_readable(address))
            return false;
        *window = (struct window){address & ~(uintptr_t)(PAGE - 1), PAGE};
    }
    *word = *(const uintptr_t *)(address & ~(uintptr_t)7);
    return true;
}

/* These three accept NULL. */
static void break_trail(struct pk_trail *trail) {
    if (trail)
        trail->whole = false;
}

static void note_word(struct pk_trail *trail, const struct pk_site *site, uintptr_t address, uintptr_t word) {
    if (!trail)
        return;
    uintptr_t offset = address - site->sp;
    if (offset >= MAX_TRAIL_BYTES || offset % 8 || word >> PK_FRAME_ADDRESS_BITS || trail->count == PK_MAX_TRAIL) {
        trail->whole = false;
        return;
    }
    trail->words[trail->count++] = offset / 8 << PK_FRAME_ADDRESS_BITS | word;
    if (offset >= trail->reach)
        trail->reach = (uint32_t)offset + 8;
}

/* Most code keeps data in that register, so its value counts only once it is used. `source` is where it was read. */
static void note_fp(struct pk_trail *trail, const struct pk_site *site, uintptr_t source, uintptr_t fp) {
    if (source)
        note_word(trail, site, source, fp);
    else if (trail)
        trail->uses_fp = true;
}

static size_t ask_libgcc(const struct pk_site *site, uint64_t *frames, uintptr_t *cfas, size_t capacity);

static inline __attribute__((always_inline)) size_t unwind(const struct pk_site *site, uint64_t *frames,
                                                           uintptr_t *cfas, size_t capacity, struct pk_trail *trail) {
    static const struct pk_module nowhere = {0};
    uintptr_t address = site->pc - !site->interrupted, ruled = 0;
    struct pk_step_frame frame = {.sp = site->sp, .fp = site->fp};
    if (PK_UNLIKELY(!pk_unwind_known_bytes_above(frame.sp)))
        learn_stack(frame.sp);
    struct window window = {known_stack.low, known_stack.high - known_stack.low};
    const struct pk_module *module = &nowhere;
    struct pk_rule rule = {0};
    size_t count = 0;
    for (size_t step = 0; count < capacity && step < capacity + MAX_HIDDEN_FRAMES; step++) {
        if (address < PAGE || address >> PK_FRAME_ADDRESS_BITS)
            break;
        if (address != ruled) { /* recursion repeats a rule */
            if (address - module->start >= module->end - module->start) {
                module = pk_module_at(address);
                module = module ? module : &nowhere;
            }
            rule = module->tag ? rule_for(module, address) : (struct pk_rule){.kind = PK_RULE_MISSING};
            ruled = address;
        }
        frames[count] = address | module->tag;
        if (cfas)
            cfas[count] = UINTPTR_MAX;
        count += !module->hidden;
        if (rule.kind == PK_RULE_FROM_FP || rule.kind == PK_RULE_MISSING)
            note_fp(trail, site, frame.fp_source, frame.fp);
        if (PK_UNLIKELY(rule.kind > PK_RULE_FROM_FP)) {
            if (rule.kind >= PK_RULE_COMPLEX) {
                break_trail(trail);
                size_t found = ask_libgcc(site, frames, cfas, capacity);
                return found > count ? found : count;
            }
            if (rule.kind == PK_RULE_OUTERMOST || !pk_step_trusts_fp(&frame))
                break;
            rule = PK_FRAME_POINTER_RULE;
            ruled = 0;
        }
        if (!pk_step(&frame, rule, read_word, &window)) {
            break_trail(trail);
            break;
        }
        if (cfas && !module->hidden)
            cfas[count - 1] = frame.sp;
        note_word(trail, site, frame.sp - 8, frame.pc);
        address = frame.pc - 1;
    }
    return count;
}

size_t pk_unwind(const struct pk_site *site, uint64_t *frames, size_t capacity) {
    return PK_ARCH_HAS_RULES ? unwind(site, frames, NULL, capacity, NULL)
                             : pk_unwind_with_libgcc(site, frames, capacity);
}

size_t pk_unwind_with_cfas(const struct pk_site *site, uint64_t *frames, uintptr_t *cfas, size_t capacity) {
    return PK_ARCH_HAS_RULES ? unwind(site, frames, cfas, capacity, NULL) : ask_libgcc(site, frames, cfas, capacity);
}

size_t pk_unwind_leaving_trail(const struct pk_site *site, uint64_t *frames, size_t capacity, struct pk_trail *trail) {
    trail->whole = trail->uses_fp = false;
    trail->reach = trail->count = 0;
    if (!PK_ARCH_HAS_RULES)
        return pk_unwind_with_libgcc(site, frames, capacity);
    trail->whole = site->sp % 8 == 0;
    size_t count = unwind(site, frames, NULL, capacity, trail);
    /* A coroutine's stack may be unmapped at any time. */
    trail->whole &= trail->reach <= pk_unwind_known_bytes_above(site->sp);
    return count;
}

struct libgcc_walk {
    uintptr_t first_pc; /* frames before this one are the sampler's; 0 once it was met */
    uint64_t *frames;
    uintptr_t *cfas;
    size_t count, capacity, steps;
};

static _Unwind_Reason_Code take_frame(struct _Unwind_Context *context, void *argument) {
    struct libgcc_walk *walk = argument;
    int interrupted = 0;
    uintptr_t pc = _Unwind_GetIPInfo(context, &interrupted);
    /* A context's CFA is that of the frame that it called. */
    if (walk->cfas && walk->count && walk->cfas[walk->count - 1] == UINTPTR_MAX)
        walk->cfas[walk->count - 1] = _Unwind_GetCFA(context);
    if (pc < PAGE || pc >> PK_FRAME_ADDRESS_BITS || walk->count == walk->capacity ||
        walk->steps++ == walk->capacity + MAX_HIDDEN_FRAMES)
        return _URC_END_OF_STACK;
    if (walk->first_pc && pc != walk->first_pc)
        return _URC_NO_REASON;
    walk->first_pc = 0;
    const struct pk_module *module = pk_module_at(pc - !interrupted);
    if (walk->cfas)
        walk->cfas[walk->count] = UINTPTR_MAX;
    if (!module || !module->hidden)
        walk->frames[walk->count++] = (pc - !interrupted) | (module ? module->tag : 0);
    /* Where it finds no table, libgcc reads the code to look for a signal trampoline. */
    return module || pk_os_readable(pc) ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static size_t ask_libgcc(const struct pk_site *site, uint64_t *frames, uintptr_t *cfas, size_t capacity) {
    struct libgcc_walk walk = {.first_pc = site->pc, .frames = frames, .cfas = cfas, .capacity = capacity};
    _Unwind_Backtrace(take_frame, &walk);
    return walk.count;
}

size_t pk_unwind_with_libgcc(const struct pk_site *site, uint64_t *frames, size_t capacity) {
    return ask_libgcc(site, frames, NULL, capacity);
}

void pk_unwind_init(void) {
    pk_modules_init();
    /* libgcc sets itself up through pthread_once. */
    pk_unwind_with_libgcc(&(struct pk_site){0}, NULL, 0);
}

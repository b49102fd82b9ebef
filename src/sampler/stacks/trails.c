#include "sampler/stacks/trails.h"

#include <string.h>

#include "sampler/os.h"
#include "sampler/stacks/modules.h"

enum {
    SLOT_BITS = 14,
    SHORTCUT_BITS = 11,
    MAX_PROBES = 8,
    MAX_SHORTCUT_PROBES = 3,
    SPACE_WORDS = 128 * 1024,
    MAX_UNLOADABLE = 8
};

/* Its words are those of the trail, then a frame word for each visit to a module that may be unloaded. */
struct entry {
    uintptr_t pc, sp, fp;
    uint32_t id;
    uint32_t reach; /* bytes above `sp` that the trail covers */
    uint16_t count, unloadable;
    bool uses_fp;
    uint64_t words[];
};

struct pk_trails {
    uint32_t *vacancy; /* the slot at which the last search gave up */
    uint32_t found;    /* as in `slots`: the entry that it found, or 0 */
    uint32_t used;
    uint32_t slots[1 << SLOT_BITS]; /* 1 + where an entry starts in `space` */
    struct shortcut {
        uint64_t context;
        uint32_t entry, id;
    } * spare_shortcut, shortcuts[1 << SHORTCUT_BITS];
    uint64_t space[SPACE_WORDS];
};

static _Atomic size_t in_use;

struct pk_trails *pk_trails_new(size_t most) {
    struct pk_trails *trails = in_use < most ? pk_os_map(sizeof *trails) : NULL;
    in_use += trails != NULL;
    return trails;
}

void pk_trails_free(struct pk_trails *trails) {
    in_use -= trails != NULL;
    pk_os_unmap(trails, sizeof *trails);
}

static uint64_t mix(uint64_t hash, uint64_t word) {
    return ((hash << 32 | hash >> 32) + word) * UINT64_C(0x9e3779b97f4a7c15);
}

/* Whether the stack still holds the entry's trail. If not, `*other` is the first word that differs. */
PK_READS_ANY_STACK static bool follow(const struct entry *entry, const struct pk_site *site, uint64_t *other) {
    const uintptr_t *stack = (const uintptr_t *)site->sp;
    *other = site->fp;
    if (entry->uses_fp && entry->fp != site->fp)
        return false;
#pragma GCC unroll 4
    for (size_t i = 0; i < entry->count; i++) {
        uintptr_t word = stack[entry->words[i] >> PK_FRAME_ADDRESS_BITS];
        if (PK_UNLIKELY(word != pk_frame_address(entry->words[i]))) {
            *other = word;
            return false;
        }
    }
    return true;
}

static bool modules_remain(const struct entry *entry) {
    for (size_t i = entry->count; i < (size_t)entry->count + entry->unloadable; i++)
        if (pk_module_at(pk_frame_address(entry->words[i])) != pk_module_of_frame(entry->words[i]))
            return false;
    return true;
}

static inline bool fits(const struct entry *entry, const struct pk_site *site, uint64_t *other) {
    return entry->pc == site->pc && entry->sp == site->sp && entry->reach <= pk_unwind_known_bytes_above(site->sp) &&
           follow(entry, site, other);
}

/* Many stacks share a site. Each probe mixes in the word at which the last one parted from this stack, so the search
 * descends as in a trie. */
uint32_t pk_trails_recall(struct pk_trails *trails, const struct pk_site *site) {
    trails->found = 0;
    uint64_t hash = site->pc, turn = site->sp;
    for (size_t probe = 0; probe < MAX_PROBES; probe++) {
        hash = mix(hash, turn);
        trails->vacancy = &trails->slots[hash >> (64 - SLOT_BITS)];
        if (!*trails->vacancy)
            break;
        const struct entry *entry = (const void *)&trails->space[*trails->vacancy - 1];
        if (fits(entry, site, &turn)) {
            trails->found = modules_remain(entry) ? *trails->vacancy : 0;
            return trails->found ? entry->id : 0;
        }
    }
    return 0;
}

/* As above, further probes tell apart the stacks that share a site and a context. */
uint32_t pk_trails_take_shortcut(struct pk_trails *trails, const struct pk_site *site, uint64_t context) {
    uint64_t hash = site->pc + site->sp, turn = context;
    for (size_t probe = 0; probe < MAX_SHORTCUT_PROBES; probe++) {
        hash = mix(hash, turn);
        struct shortcut *shortcut = trails->spare_shortcut = &trails->shortcuts[hash >> (64 - SHORTCUT_BITS)];
        if (!shortcut->entry || shortcut->context != context)
            break;
        const struct entry *entry = (const void *)&trails->space[shortcut->entry - 1];
        if (fits(entry, site, &turn))
            return modules_remain(entry) ? shortcut->id : 0;
    }
    return 0;
}

void pk_trails_add_shortcut(struct pk_trails *trails, uint64_t context, uint32_t id) {
    if (trails->spare_shortcut)
        *trails->spare_shortcut = (struct shortcut){context, trails->found, id};
}

/* False if there are too many, or if some code lies in no module: one may be loaded there. */
static bool list_unloadable(const uint64_t *frames, size_t depth, uint64_t *listed, uint16_t *count) {
    const struct pk_module *last = NULL;
    for (size_t i = 0; i < depth; i++) {
        const struct pk_module *module = pk_module_of_frame(frames[i]);
        if (!module)
            return false;
        if (module->permanent || module == last)
            continue;
        if (*count == MAX_UNLOADABLE)
            return false;
        listed[(*count)++] = frames[i];
        last = module;
    }
    return true;
}

void pk_trails_remember(struct pk_trails *trails, const struct pk_site *site, const struct pk_trail *trail,
                        const uint64_t *frames, size_t depth, uint32_t id) {
    if (!trail->whole)
        return;
    size_t header_words = sizeof(struct entry) / sizeof(uint64_t);
    if (trails->used + header_words + trail->count + MAX_UNLOADABLE > SPACE_WORDS) {
        memset(trails->slots, 0, sizeof trails->slots);
        memset(trails->shortcuts, 0, sizeof trails->shortcuts);
        trails->used = 0;
        return;
    }
    struct entry *entry = (void *)&trails->space[trails->used];
    *entry = (struct entry){site->pc, site->sp, site->fp, id, trail->reach, trail->count, 0, trail->uses_fp};
    if (!list_unloadable(frames, depth, entry->words + trail->count, &entry->unloadable))
        return;
    memcpy(entry->words, trail->words, trail->count * sizeof *trail->words);
    *trails->vacancy = trails->used + 1;
    trails->used += (uint32_t)(header_words + entry->count + entry->unloadable);
}

#include "record/memory/kin.h"

enum { FEWEST_FOR_COPIES = 4 }; /* two pages at one address, each in two processes */

static struct pk_holder *member_at(const struct pk_watch *watch, size_t index, uint64_t family) {
    struct pk_holder *holder = pk_holder_at(watch, index);
    return holder && holder->family == family && holder->is_scanned ? holder : NULL;
}

/* The anonymous bytes that the scans have found, if a page is known by its address. */
static uint64_t count_by_address(const struct pk_watch *watch, size_t first, uint64_t family) {
    struct pk_map claims = {0};
    uint64_t bytes = 0;
    for (size_t i = first; i < watch->monitor->processes.count; i++) {
        const struct pk_holder *member = member_at(watch, i, family);
        bytes += member ? member->own_bytes + member->unfound_bytes : 0;
        for (size_t j = 0; member && j < member->pages.count; j++) {
            const struct pk_page_word *word = &member->pages.items[j];
            uint64_t taken = pk_pages_claim(&claims, family, word->index * PKP_WORD_PAGES, word->aliased);
            bytes += pk_pages_bytes(word->aliased & ~taken);
        }
    }
    pk_map_fini(&claims);
    return bytes;
}

static uint64_t audit_family(const struct pk_watch *watch, size_t first, uint64_t family) {
    size_t count = watch->monitor->processes.count, members = 0;
    bool is_blurred = false;
    for (size_t i = first; i < count; i++) {
        const struct pk_holder *member = member_at(watch, i, family);
        members += member != NULL;
        is_blurred |= member && member->blurred_bytes;
    }
    if (members < FEWEST_FOR_COPIES && !is_blurred)
        return 0;
    uint64_t shares = 0, known = count_by_address(watch, first, family);
    for (size_t i = first; i < count; i++)
        shares += member_at(watch, i, family) ? pk_holder_anonymous_share(member_at(watch, i, family)) : 0;
    /* The share of one that has ended meanwhile was read again in the others'. */
    for (size_t i = first; i < count; i++) {
        struct pk_holder *member = member_at(watch, i, family);
        if (member && !pk_holder_poll(member))
            return 0;
        known += member ? pk_holder_movement(member) : 0;
    }
    return shares > known + known / 32 + (2 << 20) ? shares - known : 0;
}

void pk_kin_audit(const struct pk_watch *watch) {
    struct pk_map seen = {0};
    struct pk_error skipped;
    for (size_t i = 0; i < watch->monitor->processes.count; i++) {
        struct pk_holder *holder = pk_holder_at(watch, i);
        if (!holder || !holder->has_kin || !holder->is_scanned)
            continue;
        bool is_oldest = !pk_map_get(&seen, holder->family) && pk_map_set(&seen, holder->family, 1, &skipped);
        holder->copied_bytes = is_oldest ? audit_family(watch, i, holder->family) : 0;
    }
    pk_map_fini(&seen);
}

void pk_kin_forget_audit(const struct pk_watch *watch, uint64_t family) {
    for (size_t i = 0; i < watch->monitor->processes.count; i++)
        if (member_at(watch, i, family))
            member_at(watch, i, family)->copied_bytes = 0;
}

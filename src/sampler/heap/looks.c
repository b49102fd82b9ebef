#include "sampler/heap/looks.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sampler/session.h"

enum {
    NAP_NS = 50 * 1000 * 1000,
    CHECK_PERIOD_NS = 2 * 1000 * 1000,
    LARGE_BYTES = 4 << 20, /* a smaller process is left to the polls, and a larger release is always checked */
    STEP = 32,             /* a fall, or a new height, counts from this fraction of the resident size */
};

PK_THREAD_LOCAL uint64_t pk_look_released;

static _Atomic uint64_t checked_bytes, next_check_ns, asked_bytes;
static _Atomic uint32_t asked_image;

bool pk_look_ask(uint64_t patience_ns) {
    struct pkp_header *header = pk_session.file.header;
    uint64_t start_ns = pk_os_clock_ns(CLOCK_MONOTONIC);
    if (start_ns >= header->watched_until_ns || !*pk_session.unforked)
        return false;
    uint32_t ticket = ++header->looks_asked;
    syscall(SYS_futex, &header->looks_asked, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
    for (uint32_t done; (int32_t)((done = header->looks_done) - ticket) < 0;) {
        uint64_t now_ns = pk_os_clock_ns(CLOCK_MONOTONIC);
        if (now_ns >= header->watched_until_ns || now_ns - start_ns > patience_ns)
            return false;
        syscall(SYS_futex, &header->looks_done, FUTEX_WAIT, done, &(struct timespec){.tv_nsec = NAP_NS}, NULL, 0);
    }
    return true;
}

static bool is_new_height(uint64_t bytes) {
    uint64_t highest = pk_peek(&asked_image) == pk_session.image ? pk_peek(&asked_bytes) : 0;
    if (bytes < LARGE_BYTES || bytes <= highest + highest / STEP)
        return false;
    pk_poke(&asked_image, pk_session.image);
    pk_poke(&asked_bytes, bytes);
    return true;
}

PK_OUT_OF_LINE bool pk_look_before_fall(uint64_t bytes) {
    if (pk_look_released < pk_peek(&checked_bytes) / STEP)
        return false;
    pk_look_released = 0;
    if (!pk_session.preloaded || !pk_session.on || pk_session.file.header->control & PKP_PAUSED)
        return false;
    uint64_t now_ns = pk_os_clock_ns(CLOCK_MONOTONIC);
    if (bytes < LARGE_BYTES && now_ns < pk_peek(&next_check_ns))
        return false;
    pk_poke(&next_check_ns, now_ns + CHECK_PERIOD_NS);
    uint64_t resident = pk_session_resident_bytes();
    pk_poke(&checked_bytes, resident);
    return is_new_height(resident) && pk_look_ask(PK_NS_PER_S);
}

void pk_look_at_exit(void) {
    is_new_height(pk_session_resident_bytes()); /* so that the fall from here needs no other */
    pk_look_ask(PK_NS_PER_S);
}

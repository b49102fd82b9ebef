/* The kernel's totals are cheap, and are polled. Pages are scanned when those have moved, as far as a budget allows. */
#include "record/memory/watcher.h"

#include "record/memory/kin.h"
#include "record/memory/leaks.h"
#include "record/memory/round.h"
#include "record/proc.h"

enum { POLL_SHARE = 400, AUDIT_SHARE = 300 }; /* each takes one part in so many of the time */

static const struct {
    uint64_t first_ns, share;
} budgets[REASONS] = {[ROUTINE] = {MS / 2, 1000},
                      [HAS_SETTLED] = {40 * MS, 300},
                      [HAS_JUMPED] = {40 * MS, 100},
                      [IS_ASKED] = {100 * MS, 50}};

static bool start(struct pk_watch *watch, struct pk_error *err) {
    struct pkp_header *header = watch->monitor->file->header;
    struct state *state;
    if (!pk_array_new(state, 1, err))
        return false;
    if (!pk_bell_open(&state->bell, header, err)) {
        free(state);
        return false;
    }
    header->first_pid = (uint32_t)watch->monitor->pid;
    watch->state = state;
    watch->fd = state->bell.fd;
    return true;
}

static void add(struct pk_watch *watch, struct pk_process *process) {
    struct pk_holder *holder = process->own[watch->index] = calloc(1, sizeof *holder);
    struct pk_proc_stat stat;
    if (!holder)
        return;
    holder->process = process;
    holder->stat_fd = holder->status_fd = -1;
    holder->family = process->image;
    holder->added_ns = pk_monitor_now_ns(watch->monitor);
    holder->inherited_bytes = UINT64_MAX;
    holder->has_kin = process->flags & PKP_IMAGE_FORKED; /* even if its parent is gone already */
    /* Of a process that was not seen to begin, it is not known whether it has called `exec`. Addresses tell. */
    bool is_adopted = !watch->monitor->launched || watch->monitor->file->header->modes & PKP_MODE_OUTSIDE;
    const struct pk_process *parent =
        (is_adopted || process->flags & PKP_IMAGE_FORKED) && pk_proc_stat(process->proc_fd, &stat)
            ? pk_monitor_find(watch->monitor, stat.parent)
            : NULL;
    struct pk_holder *elder = parent ? parent->own[watch->index] : NULL;
    if (elder) {
        holder->family = elder->family;
        holder->has_kin = elder->has_kin = true;
        holder->inherited_bytes = pk_holder_poll(elder) ? elder->now.anonymous : UINT64_MAX;
    }
    if (!watch->monitor->launched && pk_holder_poll(holder))
        holder->highest_written = holder->now.highest;
}

static enum reason reason_for(const struct round *round, const struct pk_holder *holder) {
    uint64_t size = holder->at_scan.resident, moved = distance(holder->now.resident, size);
    if (round->is_asked)
        return IS_ASKED;
    if (round->state->writes_pages && moved > size / (round->is_racing ? 50 : 8) + 3 * MIB)
        return HAS_JUMPED;
    return holder->is_at_rest && holder->now.resident > 4 * MIB ? HAS_SETTLED : ROUTINE;
}

/* The strongest reason up to that one whose budget is not spent, or REASONS. */
static enum reason find_budget(const struct round *round, enum reason strongest) {
    for (int reason = (int)strongest; reason >= 0; reason--)
        if (round->state->spent_ns[reason] < budgets[reason].first_ns + round->now_ns / budgets[reason].share)
            return (enum reason)reason;
    return REASONS;
}

static uint64_t cpu_ns(void) {
    return pk_os_clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

static void poll_all(struct round *round) {
    uint64_t grown = 0, moved = 1, total = 0, elapsed_ns = round->now_ns - round->state->polled_ns;
    round->state->polled_ns = round->now_ns;
    for (size_t i = 0; i < round->watch->monitor->processes.count; i++) {
        struct pk_holder *holder = pk_holder_at(round->watch, i);
        uint64_t before = holder ? holder->now.resident : 0;
        if (!holder || !pk_holder_poll(holder))
            continue;
        moved += distance(holder->now.resident, before);
        total += holder->now.resident;
        grown += before ? excess(holder->now.resident, before) : 0;
        if (holder->now.highest > holder->now.resident + holder->now.resident / 32)
            pk_figures_write_missed_peak(round, holder, holder->now.highest);
    }
    round->calm_ns = elapsed_ns * least((total / 16 + MIB) / moved, 2);
    /* At this pace, 250 MB/s, a program may soon be killed, and scans cost little beside its page faults. */
    round->is_racing = round->state->writes_pages && grown > elapsed_ns / 4 && grown > MIB;
}

/* The pages that a process shared with one that has just died look like its own, and must not count for both. An
 * orphan has a new parent, so its family may be unknown. */
static void drop_dead_kin(const struct round *round, const struct pk_holder *heir) {
    for (size_t i = 0; i < round->watch->monitor->processes.count; i++) {
        struct pk_holder *kin = pk_holder_at(round->watch, i);
        if (kin && kin != heir && kin->now.resident && !pk_holder_poll(kin))
            pk_holder_empty(kin);
    }
}

/* The budget that pays for a scan of it now, or REASONS for none. One that has lived a while gets one scan whatever the
 * budgets say, which costs about what its `fork` did, or a large pool of workers would wait for minutes. */
static enum reason admit(struct round *round, struct pk_holder *holder) {
    /* A process that is alone and asks may be at its peak, which is worth knowing to the page. */
    bool is_alone_and_asks = round->is_asked && round->watch->monitor->processes.count == 1;
    bool is_due = !is_current(holder) || (is_alone_and_asks && pk_holder_movement(holder));
    enum reason wanted = reason_for(round, holder), reason = is_due ? find_budget(round, wanted) : REASONS;
    holder->is_starved = reason == REASONS && wanted != ROUTINE && !is_current(holder);
    if (!holder->is_starved || holder->has_had_turn || !holder->is_at_rest ||
        round->now_ns < holder->added_ns + 200 * MS ||
        pk_monitor_now_ns(round->watch->monitor) > round->now_ns + 50 * MS)
        return reason;
    holder->has_had_turn = true;
    holder->is_starved = false;
    return HAS_A_TURN;
}

static void audit(struct round *round) {
    struct state *state = round->state;
    state->must_audit |= state->must_count;
    if (!state->must_audit || state->audited_ns > 20 * MS + round->now_ns / AUDIT_SHARE || round->is_racing)
        return;
    uint64_t start_ns = cpu_ns();
    pk_kin_audit(round->watch);
    state->audited_ns += cpu_ns() - start_ns;
    state->must_audit = false;
    state->must_count = true;
}

static void scan_all(struct round *round) {
    const struct pk_monitor *monitor = round->watch->monitor;
    for (size_t n = 0; n < monitor->processes.count; n++) {
        /* Each has its turn to be first, should the budget not reach them all. */
        size_t i = (n + round->state->rounds) % monitor->processes.count;
        struct pk_holder *holder = pk_holder_at(round->watch, i);
        enum reason reason = holder ? admit(round, holder) : REASONS;
        if (reason == REASONS)
            continue;
        uint64_t start_ns = cpu_ns(), own_bytes = holder->own_bytes;
        round->state->last_reason = reason;
        round->state->must_count |= pk_holder_scan(holder, &round->state->module_bytes);
        /* Which pages are shared is only known of kin that were scanned since the `fork`. */
        for (size_t j = 0; holder->has_kin && !holder->written.count && j < i; j++) {
            struct pk_holder *elder = pk_holder_at(round->watch, j);
            if (elder && elder->family == holder->family && elder->youngest_kin < holder->process->image) {
                elder->youngest_kin = monitor->file->header->images;
                if (!pk_holder_scan(elder, &round->state->module_bytes) && !pk_holder_poll(elder))
                    pk_holder_empty(elder);
            }
        }
        /* Only a gain in pages of its own can come from that. */
        if (holder->has_kin && holder->own_bytes > own_bytes + MIB)
            drop_dead_kin(round, holder);
        round->state->spent_ns[reason] += cpu_ns() - start_ns;
    }
    round->state->rounds++;
}

/* Returns how long to wait for the next. */
static uint64_t take_round(struct pk_watch *watch, bool is_asked) {
    const struct pkp_header *header = watch->monitor->file->header;
    struct round round = {watch, watch->state, pk_monitor_now_ns(watch->monitor), is_asked, false, 0};
    round.state->writes_pages = header->heap_interval || header->modes & (PKP_MODE_OUTSIDE | PKP_MODE_ATTACHED);
    uint64_t start_ns = cpu_ns();
    poll_all(&round);
    uint64_t polled_ns = cpu_ns();
    scan_all(&round);
    if (watch->monitor->processes.count > 1)
        audit(&round);
    uint64_t counting_ns = round.state->must_count ? cpu_ns() : 0;
    round.now_ns = pk_monitor_now_ns(watch->monitor);
    pk_figures_write_all(&round);
    round.state->spent_ns[round.state->last_reason] += counting_ns ? cpu_ns() - counting_ns : 0;
    if (round.is_racing)
        return 5 * MS;
    uint64_t affordable_ns = least((polled_ns - start_ns) * POLL_SHARE, 500 * MS);
    uint64_t wanted_ns = least(least(round.calm_ns, round.now_ns / 4), 100 * MS);
    uint64_t shortest_ns = round.now_ns < 20 * MS ? 5 * MS : 25 * MS;
    wanted_ns = wanted_ns > shortest_ns ? wanted_ns : shortest_ns;
    return pk_monitor_on_beat(wanted_ns > affordable_ns ? wanted_ns : affordable_ns);
}

static void serve_search(struct pk_watch *watch) {
    struct pkp_header *header = watch->monitor->file->header;
    struct pk_process *process = NULL;
    uint32_t image = header->searched_image;
    for (size_t i = 0; i < watch->monitor->processes.count; i++)
        if (watch->monitor->processes.items[i]->image == image)
            process = watch->monitor->processes.items[i];
    if (!image || (process && !header->search_request))
        return;
    if (process)
        pk_leaks_search(watch->monitor, process, &((struct state *)watch->state)->module_bytes);
    header->search_request = 0;
    header->searched_image = 0;
}

static uint64_t look(struct pk_watch *watch) {
    struct state *state = watch->state;
    uint32_t ticket;
    bool is_asked = pk_bell_has_rung(&state->bell, &ticket);
    if (is_asked)
        pk_monitor_call_roll(watch->monitor);
    uint64_t pause_ns = pk_monitor_is_paused(watch->monitor) ? 20 * MS : take_round(watch, is_asked);
    if (is_asked) {
        serve_search(watch);
        pk_bell_answer(&state->bell, ticket);
    }
    return pause_ns;
}

static void remove_process(struct pk_watch *watch, struct pk_process *process) {
    struct pk_holder *holder = process->own[watch->index];
    struct round round = {.watch = watch, .state = watch->state, .now_ns = pk_monitor_now_ns(watch->monitor)};
    if (!holder)
        return;
    pk_figures_write_last(&round, holder);
    round.state->must_count |= holder->is_scanned;
    pk_kin_forget_audit(watch, holder->family);
    pk_holder_free(holder);
    process->own[watch->index] = NULL;
}

static void finish(struct pk_watch *watch) {
    if (watch->monitor->processes.count && !pk_monitor_is_paused(watch->monitor))
        take_round(watch, true);
}

static void stop(struct pk_watch *watch) {
    struct state *state = watch->state;
    pk_bell_close(&state->bell);
    pk_map_fini(&state->module_bytes);
    free(state);
}

const struct pk_watcher pk_memory_watcher = {
    .start = start, .add = add, .look = look, .remove = remove_process, .finish = finish, .stop = stop};

/* The records of resident memory: what the scans have found, and what the kernel's counts add to that. */
#include "record/memory/round.h"

#include "record/proc.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static struct pk_stream *stream_of(const struct round *round, const struct pk_holder *holder) {
    struct pk_stream *stream = pk_monitor_stream(round->watch->monitor, holder->process);
    stream->now_ns = round->now_ns > stream->written_ns ? round->now_ns : stream->written_ns;
    return stream;
}

static void write_rss(const struct round *round, struct pk_holder *holder, uint64_t bytes) {
    if (bytes == holder->written_rss)
        return;
    /* Readers add the processes up record by record, so a round's falls go before its rises. */
    struct pk_stream *stream = stream_of(round, holder);
    stream->now_ns += bytes > holder->written_rss;
    pk_stream_write(stream, PKP_RSS, PK_NUMBERS(holder->written_rss = bytes));
}

void pk_figures_write_missed_peak(const struct round *round, struct pk_holder *holder, uint64_t highest) {
    bool may_be_anothers = holder->now.shared && round->watch->monitor->processes.count > 1;
    if (highest <= holder->highest_written + holder->highest_written / 32 + MIB || may_be_anothers ||
        (!holder->is_scanned && holder->has_kin))
        return;
    uint64_t missed = excess(highest, holder->at_scan.resident);
    holder->highest_written = highest;
    write_rss(round, holder, holder->counted_bytes + missed);
    if (round->state->writes_pages)
        pk_stream_write(stream_of(round, holder), PKP_LOOK,
                        PK_NUMBERS((uint64_t)getpagesize(), missed, PKP_LOOK_MISSED));
}

/* What the process counts for, going by its last scan and by how it has changed since. */
static uint64_t estimate(const struct round *round, const struct pk_holder *holder) {
    const struct pk_usage *now = &holder->now, *then = &holder->at_scan;
    if (round->watch->monitor->processes.count == 1)
        return excess(holder->counted_bytes + now->resident, then->resident);
    if (!holder->is_scanned && holder->has_kin)
        return least(excess(now->anonymous, holder->inherited_bytes), now->faults * (uint64_t)getpagesize());
    return excess(holder->counted_bytes + now->anonymous, then->anonymous);
}

static void write_look(const struct round *round, struct pk_holder *holder) {
    holder->written_copies = holder->copied_bytes;
    holder->written_growth = 0;
    pk_stream_write(stream_of(round, holder), PKP_LOOK,
                    PK_NUMBERS((uint64_t)getpagesize(), holder->unfound_bytes + holder->copied_bytes,
                               holder->copied_bytes ? PKP_LOOK_COPIES : 0));
}

/* Says what a process has gained that waits for a scan, a little low so that the scan's figure is the peak. */
static void write_growth(const struct round *round, struct pk_holder *holder) {
    uint64_t growth = holder->is_starved ? excess(estimate(round, holder), holder->counted_bytes) / 16 * 15 : 0;
    if (distance(growth, holder->written_growth) < MIB + holder->written_growth / 16)
        return;
    if (growth < holder->written_growth)
        write_look(round, holder);
    if ((holder->written_growth = growth))
        pk_stream_write(stream_of(round, holder), PKP_LOOK,
                        PK_NUMBERS((uint64_t)getpagesize(), growth, PKP_LOOK_MISSED));
}

void pk_figures_write_all(struct round *round) {
    struct state *state = round->state;
    size_t count = round->watch->monitor->processes.count;
    struct pk_map claims = {0};
    uint64_t total = 0;
    /* Blocks come and go in pages that stay, so the reader is told to look again now and then. */
    bool reviews = round->is_asked || round->now_ns >= state->next_review_ns;
    if (reviews)
        state->next_review_ns = round->now_ns + 30 * MS + round->now_ns / 100;
    for (size_t i = 0; i < count; i++) {
        struct pk_holder *holder = pk_holder_at(round->watch, i);
        if (!holder)
            continue;
        if (state->must_count)
            pk_holder_count(holder, count > 1 ? &claims : NULL);
        bool has_changed =
            state->must_count && state->writes_pages && pk_holder_write(holder, stream_of(round, holder));
        has_changed |= holder->copied_bytes != holder->written_copies;
        if (state->writes_pages && (has_changed || (reviews && is_current(holder))))
            write_look(round, holder);
        if (state->writes_pages && (count > 1 || holder->written_growth))
            write_growth(round, holder);
        if (holder->at_scan.resident > holder->highest_written)
            holder->highest_written = holder->at_scan.resident;
        write_rss(round, holder, estimate(round, holder));
        total += holder->written_rss;
    }
    state->highest_total = total > state->highest_total ? total : state->highest_total;
    pk_map_fini(&claims);
    state->must_count = false;
}

/* The kernel tells the parent the high-water mark of a command that was killed, but mixes in its children's, and that
 * of this program, which it was before `exec`. A child's counts only if it is far above all that was seen. */
static uint64_t final_high_water(const struct pk_watch *watch, const struct pk_process *process) {
    const struct pk_monitor *monitor = watch->monitor;
    const struct state *state = watch->state;
    siginfo_t info = {0};
    struct rusage usage = {0};
    if (!monitor->launched || process->pid != monitor->pid ||
        syscall(SYS_waitid, P_PID, process->pid, &info, WEXITED | WNOHANG | WNOWAIT, &usage) != 0 || !info.si_pid)
        return 0;
    /* Its own `ru_maxrss` would include the program that started it. */
    char buffer[4096];
    uint64_t own = pk_proc_bytes(pk_proc_read(AT_FDCWD, "/proc/self/status", buffer, sizeof buffer), "\nVmHWM:");
    uint64_t bytes = (uint64_t)usage.ru_maxrss * 1024;
    bool is_news = monitor->file->header->images == 1 ||
                   (bytes > state->highest_total / 2 * 3 && bytes > state->highest_single / 2 * 3);
    return is_news && own && bytes > own ? bytes : 0;
}

void pk_figures_write_last(const struct round *round, struct pk_holder *holder) {
    if (holder->now.highest > round->state->highest_single)
        round->state->highest_single = holder->now.highest;
    uint64_t highest = final_high_water(round->watch, holder->process);
    if (!pk_monitor_is_paused(round->watch->monitor))
        pk_figures_write_missed_peak(round, holder, highest > holder->now.highest ? highest : holder->now.highest);
    /* A reader takes an image to have ended with its last record. */
    if (holder->written_rss)
        pk_stream_write(stream_of(round, holder), PKP_RSS, PK_NUMBERS(holder->written_rss));
}

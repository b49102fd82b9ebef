/* Checks the ticks against the kernel's CPU clocks. What they have missed becomes a row of its own. */
#include "ingest/pkp/pkp.h"

#include "ingest/kit/names.h"

#include <math.h>

enum { KERNEL_TICK_NS = 5 * 1000 * 1000, MANY_THREADS = 50, NOTED_PERIODS = 5, NOTED_PERCENT = 5 };

#define MISSING "{ns} of the kernel's {ns} of CPU time was seen by no tick, and is shown as [unseen]. "
static const struct pk_note_kind absent_note = {
    "unseen.absent", PK_NOTE_SERIOUS, MISSING "Most likely, processes that could not be recorded used it.", "cpu"};
static const struct pk_note_kind processes_note = {
    "unseen.processes", PK_NOTE_CAUTION,
    MISSING "Most likely it went into starting and ending processes, or into children that were not started through "
            "libc. `profkit record --outside` sees more of both.",
    "cpu"};
static const struct pk_note_kind churn_note = {
    "unseen.thread-churn", PK_NOTE_CAUTION, MISSING "Most likely the kernel spent it on starting and ending threads.",
    "cpu"};
static const struct pk_note_kind threads_note = {
    "unseen.threads", PK_NOTE_SERIOUS,
    MISSING "Most likely a thread was started, or blocked signal 63, by a raw system call, or the kernel spent it on "
            "tearing down a large process. `profkit record --outside` sees every thread.",
    "cpu"};

static bool account_of(struct pkp_import *pkp, const struct pkp_stream *stream, struct pkp_account **account,
                       struct pk_error *err) {
    struct pkp_unseen *state = &pkp->unseen;
    struct pkp_image *image = &pkp->images.items[stream->image];
    uint64_t process = pk_pair(image->pid, (uint32_t)image->started);
    if (!image->account)
        image->account = pk_map_get(&state->account_numbers, process);
    if (!image->account) {
        image->account = (uint32_t)state->accounts.count + 1;
        if (!pk_vec_push(&state->accounts, (struct pkp_account){.image = stream->image}, err) ||
            !pk_map_set(&state->account_numbers, process, image->account, err))
            return false;
    }
    *account = &state->accounts.items[image->account - 1];
    return true;
}

bool pkp_unseen_see_tick(struct pkp_import *pkp, struct pkp_stream *stream, uint64_t ns, uint64_t flags, bool surveying,
                         struct pk_error *err) {
    struct pkp_account *account;
    if (!account_of(pkp, stream, &account, err))
        return false;
    (surveying ? &account->whole : &account->so_far)->ticked_ns += (double)ns;
    account->threads += surveying && account->last_stream != stream->id;
    account->last_stream = stream->id;
    pkp->unseen.missed_ns += surveying && flags & PKP_TICK_MISSED ? (double)ns : 0;
    return true;
}

static void read_clock(struct pk_cursor *fields, struct pkp_cpu *cpu) {
    double ns = (double)pk_cursor_varint(fields);
    double *sum = pk_cursor_varint(fields) & PKP_KERNEL_CPU_TOTAL ? &cpu->total_ns : &cpu->added_ns;
    *sum = sum == &cpu->total_ns ? ns : *sum + ns;
}

static double deficit_ns(const struct pkp_cpu *cpu) {
    return fmax(cpu->added_ns, cpu->total_ns) - cpu->ticked_ns;
}

/* Each thread's ticks are up to a period off, either way, and the newest are still to come. */
static double slack_ns(const struct pkp_import *pkp, uint32_t threads) {
    return (double)pkp->reader.header.cpu_period_ns * sqrt(threads ? threads : 1) + KERNEL_TICK_NS;
}

bool pkp_survey_kernel_cpu(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    struct pkp_account *account;
    if (!account_of(pkp, stream, &account, err))
        return false;
    read_clock(&stream->position.fields, &account->whole);
    return true;
}

bool pkp_survey_tree_cpu(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    (void)err;
    pkp->unseen.tree_ns = (double)pk_cursor_varint(&stream->position.fields);
    pkp->unseen.tree_time_ns = stream->position.time_ns;
    return true;
}

/* `account` is NULL for time that no process can be named for. */
static bool add_unseen(struct pkp_import *pkp, struct pkp_account *account, int64_t time_ns, double ns,
                       struct pk_error *err) {
    const struct pkp_image *image = account ? &pkp->images.items[account->image] : NULL;
    pk_weight weight = pk_weight_of((int64_t)fmin(ns, 0x1p62));
    uint64_t periods = 1 + (uint64_t)(fmin(ns, 0x1p62) / (double)pkp->reader.header.cpu_period_ns);
    struct pk_tick tick = {pkp->clock_measures[PKP_CLOCK_CPU], weight, pk_noise_of_ticks(periods, weight)};
    pk_stack_id stack;
    pk_labels_id labels = 0;
    if (account)
        account->shown_ns += ns;
    return pkp_synthetic_stack(pkp, PKP_UNSEEN_NAME, &stack, err) &&
           (!image || pk_name_numbered_owner(pkp->run, &labels, PK_LABEL_PROCESS,
                                             pk_text_of(pk_run_text(pkp->run, image->name)), "", image->pid, err)) &&
           pk_events_tick(pkp->events, time_ns, stack, labels, &tick, 1, err);
}

/* A recording that broke off has fewer ticks for that reason alone, and says so. */
static bool can_check(const struct pkp_import *pkp) {
    return pkp->reader.header.cpu_period_ns && !pkp->reader.header.failure && !pkp->reader.cut;
}

static double owed_ns(const struct pkp_import *pkp, const struct pkp_account *account) {
    double ns = deficit_ns(&account->whole);
    return can_check(pkp) && ns > slack_ns(pkp, account->threads) ? ns - account->shown_ns : 0;
}

/* Shows the time as it goes missing, as far as later ticks will not make up for it. */
bool pkp_replay_kernel_cpu(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    struct pkp_account *account;
    if (!account_of(pkp, stream, &account, err))
        return false;
    read_clock(&stream->position.fields, &account->so_far);
    account->image = stream->image;
    account->time_ns = stream->position.time_ns;
    double ns =
        fmin(deficit_ns(&account->so_far) - slack_ns(pkp, account->threads) - account->shown_ns, owed_ns(pkp, account));
    return ns < 1 || add_unseen(pkp, account, account->time_ns, ns, err);
}

static bool finish(struct pkp_import *pkp, struct pk_error *err) {
    struct pkp_unseen *state = &pkp->unseen;
    double ticked_ns = 0, in_processes_ns = 0;
    if (!can_check(pkp))
        return true;
    for (size_t i = 0; i < state->accounts.count; i++) {
        struct pkp_account *account = &state->accounts.items[i];
        double ns = owed_ns(pkp, account);
        if (ns >= 1 && !add_unseen(pkp, account, account->time_ns, ns, err))
            return false;
        ticked_ns += account->whole.ticked_ns;
        in_processes_ns += account->shown_ns;
    }
    double elsewhere_ns = state->tree_ns - ticked_ns - in_processes_ns;
    if (elsewhere_ns <= slack_ns(pkp, state->accounts.count == 1 ? state->accounts.items[0].threads : 1))
        elsewhere_ns = 0;
    else if (!add_unseen(pkp, NULL, state->tree_time_ns, elsewhere_ns, err))
        return false;
    double total_ns = fmin(ticked_ns + in_processes_ns + elsewhere_ns, 0x1p62);
    double unseen_ns = fmin(in_processes_ns + elsewhere_ns + state->missed_ns, total_ns);
    if (unseen_ns < NOTED_PERIODS * (double)pkp->reader.header.cpu_period_ns ||
        unseen_ns < total_ns * NOTED_PERCENT / 100)
        return true;
    bool churns = pkp->thread_names.count > MANY_THREADS * pkp->images.count && state->missed_ns < unseen_ns / 2;
    const struct pk_note_kind *kind = churns ? &churn_note : &threads_note;
    if (pkp->reader.absentee_count)
        kind = state->missed_ns < unseen_ns / 2 ? &absent_note : kind;
    else if (elsewhere_ns > unseen_ns / 2 && !churns)
        kind = &processes_note;
    return pk_run_add_note(pkp->run, kind, PK_NOTE_VALUES(PK_INT((int64_t)unseen_ns), PK_INT((int64_t)total_ns)), err);
}

static void fini(struct pkp_import *pkp) {
    pk_vec_free(&pkp->unseen.accounts);
    pk_map_fini(&pkp->unseen.account_numbers);
}

const struct pkp_part pkp_unseen_part = {.finish = finish, .fini = fini};

/* Elapsed time: the WAIT records, which say what a thread was doing when it was looked at. */
#include "ingest/pkp/pkp.h"

enum { NAMING_FRAMES = 6, PYTHON_FRAMES = 32 };

static const struct {
    const char *name;
    bool idle; /* the thread has nothing to do, where in other waits it is held up */
} waits[PKP_WAITS] = {
    [PKP_WAIT_RUNNING] = {"running", false},
    [PKP_WAIT_LOCK] = {"lock", false},
    [PKP_WAIT_CONDITION] = {"condition", true},
    [PKP_WAIT_SLEEP] = {"sleep", true},
    [PKP_WAIT_IO] = {"io", false},
    [PKP_WAIT_CHILD] = {"child", true},
    [PKP_WAIT_OTHER] = {"other", false},
    [PKP_WAIT_EVENT] = {"io", true},
};

/* All of these wait on a futex, and its arguments only hint at which. */
static const struct {
    const char *part_of_name;
    enum pkp_wait kind;
} futex_users[] = {
    {"take_gil", PKP_WAIT_LOCK},
    {"pthread_mutex_", PKP_WAIT_LOCK},
    {"pthread_rwlock_", PKP_WAIT_LOCK},
    {"_contended", PKP_WAIT_LOCK},
    {"runtime.lock2", PKP_WAIT_LOCK},
    {"pthread_cond_", PKP_WAIT_CONDITION},
    {"pthread_barrier_", PKP_WAIT_CONDITION},
    {"Condvar::", PKP_WAIT_CONDITION},
    {"pthread_clockjoin", PKP_WAIT_CHILD},
};

static const struct pk_note_kind closed_note = {
    "wall.closed", PK_NOTE_CAUTION,
    "The stacks of {ns} of waiting could not be read, and it is shown as [blocked]: /proc is closed for a process that "
    "is not dumpable, has changed user or is shielded by Yama. Record as root to see them.",
    "wall"};

/* Python builds its conditions, queues and joins on its locks, so only the Python code that waits tells them apart. */
static bool is_at_python_lock(const struct pk_run *run, pk_stack_id stack) {
    static const char *const lockers[] = {"PyThread_acquire_lock", "_PySemaphore_Wait", "_PyParkingLot_Park"};
    static const char *const idlers[] = {"/threading.py", "/queue.py", "/concurrent/", "/multiprocessing/", "/_queue."};
    bool is_locking = false;
    for (size_t depth = 0; stack && depth < PYTHON_FRAMES; depth++, stack = pk_run_parent(run, stack)) {
        const struct pk_frame *frame = pk_run_leaf(run, stack);
        bool is_python = frame->kind == PK_FRAME_INTERPRETED;
        for (size_t i = 0; i < PK_COUNT(lockers); i++)
            is_locking |= strstr(pk_run_text(run, frame->function), lockers[i]) != NULL;
        for (size_t i = 0; i < PK_COUNT(idlers); i++)
            if (strstr(pk_run_text(run, is_python ? frame->file : frame->module), idlers[i]))
                return false;
        if (is_python)
            return is_locking;
    }
    return false;
}

static enum pkp_wait refine(const struct pk_run *run, pk_stack_id leaf, enum pkp_wait kind) {
    pk_stack_id stack = leaf;
    size_t best = PK_COUNT(futex_users);
    for (size_t depth = 0; stack && depth < NAMING_FRAMES; depth++, stack = pk_run_parent(run, stack))
        for (size_t i = 0; i < best; i++)
            if (strstr(pk_run_text(run, pk_run_leaf(run, stack)->function), futex_users[i].part_of_name))
                best = i;
    return best < PK_COUNT(futex_users) ? futex_users[best].kind : is_at_python_lock(run, leaf) ? PKP_WAIT_LOCK : kind;
}

static bool kind_of(struct pkp_import *pkp, pk_stack_id stack, uint64_t written, enum pkp_wait *kind,
                    struct pk_error *err) {
    *kind = written < PKP_WAITS ? (enum pkp_wait)written : PKP_WAIT_OTHER;
    if (*kind != PKP_WAIT_LOCK && *kind != PKP_WAIT_CONDITION && *kind != PKP_WAIT_CHILD)
        return true;
    uint64_t key = pk_pair(stack, *kind);
    uint32_t known = pk_map_get(&pkp->waits.kinds, key);
    *kind = known ? (enum pkp_wait)known : refine(pkp->run, stack, *kind);
    return known || pk_map_set(&pkp->waits.kinds, key, *kind, err);
}

static bool add_wall(struct pkp_import *pkp, int64_t time_ns, pk_stack_id stack, pk_labels_id labels,
                     enum pkp_wait kind, uint64_t ns, struct pk_error *err) {
    uint64_t key = pk_pair(labels, kind + 1);
    pk_labels_id all = pk_map_get(&pkp->waits.labels, key);
    if (!all) {
        all = labels;
        if (!pk_run_set_label(pkp->run, &all, PK_LABEL_WAIT, pk_text_of(waits[kind].name), err) ||
            !pk_run_set_label(pkp->run, &all, PK_LABEL_IDLE, pk_text_of(waits[kind].idle ? "yes" : "no"), err) ||
            !pk_map_set(&pkp->waits.labels, key, all, err))
            return false;
    }
    pk_weight weight = pk_weight_of_unsigned(ns);
    const struct pk_tick ticks[] = {{pkp->clock_measures[PKP_CLOCK_WALL], weight, pk_noise_of_ticks(1, weight)},
                                    {pkp->samples_measure, PK_WEIGHT_ONE, pk_noise_of_ticks(1, PK_WEIGHT_ONE)}};
    return pk_events_tick(pkp->events, time_ns, stack, all, ticks, pkp->counted_clock == PKP_CLOCK_WALL ? 2 : 1, err);
}

static bool runner_of(struct pkp_import *pkp, const struct pkp_stream *stream, struct pkp_runner **runner,
                      struct pk_error *err) {
    struct pkp_waits *state = &pkp->waits;
    uint64_t key = pk_pair(stream->image, stream->tid);
    uint32_t number = pk_map_get(&state->runner_numbers, key);
    if (!number && !(pk_vec_push(&state->runners, (struct pkp_runner){0}, err) &&
                     pk_map_set(&state->runner_numbers, key, (uint32_t)state->runners.count, err)))
        return false;
    *runner = &state->runners.items[number ? number - 1 : state->runners.count - 1];
    return true;
}

static bool settle(struct pkp_import *pkp, struct pkp_runner *runner, struct pk_error *err) {
    bool ok = true;
    for (size_t i = 0; ok && i < runner->owed.count; i++)
        ok = add_wall(pkp, runner->owed.items[i].time_ns, runner->stack, runner->labels, PKP_WAIT_RUNNING,
                      runner->owed.items[i].ns, err);
    runner->owed.count = 0;
    return ok;
}

bool pkp_waits_see_tick(struct pkp_import *pkp, const struct pkp_stream *stream, pk_stack_id stack, pk_labels_id labels,
                        struct pk_error *err) {
    struct pkp_runner *runner;
    if (!pkp->waits.any)
        return true;
    if (!runner_of(pkp, stream, &runner, err))
        return false;
    runner->stack = stack;
    runner->labels = labels;
    runner->has_ticked = true;
    return settle(pkp, runner, err);
}

/* A thread that is seen running is where its next CPU tick finds it, or else where its last one did. One that never
 * gets a tick has mostly stood in the queue for a CPU, where it was woken. */
static bool add_running(struct pkp_import *pkp, const struct pkp_stream *stream, pk_labels_id labels, uint64_t ns,
                        struct pk_error *err) {
    enum { MAX_OWED = 1024 };
    struct pkp_runner *runner;
    if (!runner_of(pkp, stream, &runner, err) ||
        !pk_vec_push(&runner->owed, ((struct pkp_owed){stream->position.time_ns, ns}), err))
        return false;
    if (!runner->has_ticked) {
        runner->labels = labels;
        if (!runner->stack && !pkp_synthetic_stack(pkp, PKP_UNSEEN_NAME, &runner->stack, err))
            return false;
    }
    return runner->owed.count < MAX_OWED || settle(pkp, runner, err);
}

bool pkp_survey_wait(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    (void)err;
    pk_cursor_varint(&stream->position.fields); /* the stack */
    pkp->has_states |= pk_cursor_varint(&stream->position.fields) != 0;
    pkp->has_clock[PKP_CLOCK_WALL] = pkp->waits.any = true;
    return true;
}

bool pkp_replay_wait(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    struct pk_cursor *fields = &stream->position.fields;
    uint64_t stack_id = pk_cursor_varint(fields), state = pk_cursor_varint(fields), written = pk_cursor_varint(fields);
    uint64_t ns = pk_cursor_varint(fields), flags = pk_cursor_varint(fields);
    struct pkp_image *image = &pkp->images.items[stream->image];
    image->watches_itself |= (flags & PKP_WAIT_INSIDE) != 0;
    if (!ns || (image->watches_itself && !(flags & PKP_WAIT_INSIDE)))
        return true;
    pk_stack_id stack;
    pk_labels_id labels;
    enum pkp_wait kind;
    if (!pkp_stack_of(pkp, stream, stack_id, false, &stack, err) ||
        !pkp_labels_of(pkp, stream, 0, state, &labels, err) || !kind_of(pkp, stack, written, &kind, err))
        return false;
    if (kind == PKP_WAIT_RUNNING && !stack)
        return add_running(pkp, stream, labels, ns, err);
    struct pkp_runner *runner;
    if (!runner_of(pkp, stream, &runner, err))
        return false;
    runner->stack = runner->has_ticked || !stack ? runner->stack : stack;
    pkp->waits.closed_ns += flags & PKP_WAIT_CLOSED ? (double)ns : 0;
    return (stack || pkp_synthetic_stack(pkp, "[blocked]", &stack, err)) &&
           add_wall(pkp, stream->position.time_ns, stack, labels, kind, ns, err);
}

static bool finish(struct pkp_import *pkp, struct pk_error *err) {
    struct pkp_waits *state = &pkp->waits;
    for (size_t i = 0; i < state->runners.count; i++)
        if (!settle(pkp, &state->runners.items[i], err))
            return false;
    /* A process that is ending is closed for a moment too. */
    return state->closed_ns <= 4 * (double)pkp->reader.header.wall_period_ns * (double)pkp->images.count ||
           pk_run_add_note(pkp->run, &closed_note, PK_NOTE_VALUES(PK_INT((int64_t)state->closed_ns)), err);
}

static void fini(struct pkp_import *pkp) {
    struct pkp_waits *state = &pkp->waits;
    for (size_t i = 0; i < state->runners.count; i++)
        pk_vec_free(&state->runners.items[i].owed);
    pk_vec_free(&state->runners);
    pk_map_fini(&state->runner_numbers);
    pk_map_fini(&state->kinds);
    pk_map_fini(&state->labels);
}

const struct pkp_part pkp_waits_part = {.finish = finish, .fini = fini};

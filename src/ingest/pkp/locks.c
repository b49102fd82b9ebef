/* lock-wait and lock-blame. Each point in time that a wait passes is blamed on the lock's next release. */
#include "ingest/pkp/pkp.h"

#include <inttypes.h>

enum { MAX_INLINED = 64 };
#define MAX_POINT (INT64_MAX / PKP_LOCK_PERIOD_NS / 2)

/* C++'s locks are layers of small functions over libc's. */
static pk_stack_id without_layers(const struct pk_run *run, pk_stack_id stack) {
    static const char *const prefixes[] = {"std::", "__gthread_", "void std::", "bool std::"};
    for (pk_stack_id at = stack; at; at = pk_run_parent(run, at)) {
        struct pk_text name = pk_text_of(pk_run_text(run, pk_run_leaf(run, at)->function));
        bool is_layer = false;
        for (size_t i = 0; i < PK_COUNT(prefixes); i++)
            is_layer |= pk_text_starts(name, prefixes[i]);
        if (!is_layer)
            return at;
    }
    return stack;
}

/* Reads the address with which each of the records begins. */
static bool read_lock(struct pkp_import *pkp, struct pkp_stream *stream, struct pkp_lock **lock, struct pk_error *err) {
    struct pkp_locks *state = &pkp->locks;
    uint64_t address = pk_cursor_varint(&stream->position.fields);
    uint64_t key = address + (stream->image + 1) * UINT64_C(0x9e3779b97f4a7c15);
    uint32_t number = pk_map_get(&state->numbers, key);
    if (!number && !(pk_vec_push(&state->all, (struct pkp_lock){.address = address}, err) &&
                     pk_map_set(&state->numbers, key, (uint32_t)state->all.count, err)))
        return false;
    *lock = &state->all.items[number ? number - 1 : state->all.count - 1];
    return true;
}

bool pkp_replay_lock(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    struct pk_cursor *fields = &stream->position.fields;
    struct pkp_lock *lock;
    struct pkp_definition *module;
    if (!read_lock(pkp, stream, &lock, err))
        return false;
    uint64_t stack = pk_cursor_varint(fields), module_id = pk_cursor_varint(fields), offset = pk_cursor_varint(fields);
    if (lock->first_stack || lock->module)
        return true;
    if (module_id) {
        if (!pkp_find(stream, module_id, PKP_MODULE, &module, err))
            return false;
        lock->module = module->id;
        lock->link_address = module->address + offset;
    }
    return pkp_stack_of(pkp, stream, stack, false, &lock->first_stack, err);
}

static bool name_lock(struct pkp_import *pkp, struct pkp_lock *lock, struct pk_error *err) {
    struct pk_out name = {0};
    pk_stack_id stack = without_layers(pkp->run, lock->first_stack);
    bool ok = !lock->module || pk_resolver_name_variable(pkp->resolver, lock->module, lock->link_address, &name, err);
    if (!name.bytes.count && stack) {
        const struct pk_frame *frame = pk_run_leaf(pkp->run, stack);
        pk_out_printf(&name, "first taken in %s", pk_run_text(pkp->run, frame->function));
        if (frame->line)
            pk_out_printf(&name, " %s:%" PRIu32, pk_base_name(pk_run_text(pkp->run, frame->file)), frame->line);
    } else if (!name.bytes.count) {
        pk_out_printf(&name, "0x%" PRIx64, lock->address);
    }
    ok = ok && pk_out_flush(&name, err) && pk_run_string(pkp->run, pk_out_text(&name), &lock->name, err);
    pk_out_fini(&name);
    return ok;
}

static bool add(struct pkp_import *pkp, struct pkp_lock *lock, uint32_t measure, struct pkp_party party,
                struct pkp_points points, struct pk_error *err) {
    if (!lock->name && !name_lock(pkp, lock, err))
        return false;
    uint64_t key = pk_pair(party.labels, lock->name);
    pk_labels_id labels = pk_map_get(&pkp->locks.labels, key);
    if (!labels) {
        labels = party.labels;
        if (!pk_run_set_label(pkp->run, &labels, PK_LABEL_LOCK, pk_text_of(pk_run_text(pkp->run, lock->name)), err) ||
            !pk_map_set(&pkp->locks.labels, key, labels, err))
            return false;
    }
    pk_weight weight = pk_weight_of_unsigned(points.count * PKP_LOCK_PERIOD_NS);
    struct pk_tick tick = {measure, weight, pk_noise_of_ticks(points.count, weight)};
    int64_t time_ns = (int64_t)((points.first + points.count - 1) * PKP_LOCK_PERIOD_NS);
    return pk_events_tick(pkp->events, time_ns, party.stack, labels, &tick, 1, err);
}

static bool blame_unclaimed(struct pkp_import *pkp, struct pkp_lock *lock, struct pkp_party holder,
                            struct pk_error *err) {
    bool ok = true;
    for (size_t i = 0; ok && i < lock->unclaimed.count; i++)
        ok = add(pkp, lock, pkp->locks.blame_measure, holder, lock->unclaimed.items[i], err);
    lock->unclaimed.count = 0;
    return ok;
}

static bool read_party(struct pkp_import *pkp, struct pkp_stream *stream, struct pkp_party *party,
                       struct pk_error *err) {
    return pkp_stack_of(pkp, stream, pk_cursor_varint(&stream->position.fields), false, &party->stack, err) &&
           pkp_labels_of(pkp, stream, 0, 0, &party->labels, err);
}

static bool append_frames(struct pk_run *run, pk_stack_id frames, pk_stack_id *stack, struct pk_error *err) {
    pk_frame_id inner[MAX_INLINED];
    size_t count = 0;
    for (; frames && count < MAX_INLINED; frames = pk_run_parent(run, frames))
        inner[count++] = run->stacks.nodes.items[frames].key;
    while (count)
        if (!pk_run_push(run, stack, inner[--count], err))
            return false;
    return true;
}

static bool add_release(struct pkp_lock *lock, struct pkp_release release, struct pk_error *err) {
    if (lock->releases.count) {
        struct pkp_release *last = &lock->releases.items[lock->releases.count - 1];
        if (release.point <= last->point)
            return true;
        if (last->holder.stack == release.holder.stack && last->holder.labels == release.holder.labels) {
            last->point = release.point;
            return true;
        }
    }
    return pk_vec_push(&lock->releases, release, err);
}

bool pkp_replay_lock_release(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    struct pk_cursor *fields = &stream->position.fields;
    struct pkp_lock *lock;
    struct pkp_release release;
    pk_stack_id lost;
    if (!pkp->locks.on)
        return true;
    if (!read_lock(pkp, stream, &lock, err) || !read_party(pkp, stream, &release.holder, err))
        return false;
    release.point = pk_cursor_varint(fields);
    if (!pkp_stack_of(pkp, stream, pk_cursor_varint(fields), false, &lost, err) ||
        !append_frames(pkp->run, lost, &release.holder.stack, err))
        return false;
    release.holder.stack = without_layers(pkp->run, release.holder.stack);
    return add_release(lock, release, err) && blame_unclaimed(pkp, lock, release.holder, err);
}

/* What follows the last release is the time that the waiter took to wake, unless it has given up waiting. */
static bool blame(struct pkp_import *pkp, struct pkp_lock *lock, struct pkp_points points, bool was_released,
                  struct pk_error *err) {
    size_t at = lock->releases.count;
    while (at && lock->releases.items[at - 1].point >= points.first)
        at--;
    for (at -= at && at == lock->releases.count && was_released; points.count && at < lock->releases.count; at++) {
        const struct pkp_release *release = &lock->releases.items[at];
        bool takes_rest =
            (was_released && at + 1 == lock->releases.count) || release->point - points.first >= points.count;
        struct pkp_points part = {points.first, takes_rest ? points.count : release->point - points.first + 1};
        if (!add(pkp, lock, pkp->locks.blame_measure, release->holder, part, err))
            return false;
        points = (struct pkp_points){points.first + part.count, points.count - part.count};
    }
    return !points.count || pk_vec_push(&lock->unclaimed, points, err);
}

static bool read_wait(struct pkp_import *pkp, struct pkp_stream *stream, struct pkp_lock_wait *wait,
                      struct pk_error *err) {
    struct pkp_lock *lock;
    if (!read_lock(pkp, stream, &lock, err) || !read_party(pkp, stream, &wait->waiter, err))
        return false;
    wait->lock = (uint32_t)(lock - pkp->locks.all.items) + 1;
    wait->first_point = pk_cursor_varint(&stream->position.fields);
    wait->waiter.stack = without_layers(pkp->run, wait->waiter.stack);
    lock->first_stack = lock->first_stack ? lock->first_stack : wait->waiter.stack;
    return true;
}

static bool close_wait(struct pkp_import *pkp, struct pkp_lock_wait *wait, uint64_t count, bool was_released,
                       struct pk_error *err) {
    uint32_t number = wait->lock;
    wait->lock = 0;
    if (!number || !count)
        return true;
    if (wait->first_point > MAX_POINT || count > MAX_POINT)
        return pk_fail(err, PK_E_FORMAT, "a wait for a lock has an impossible time");
    struct pkp_lock *lock = &pkp->locks.all.items[number - 1];
    struct pkp_points points = {wait->first_point, count};
    return add(pkp, lock, pkp->locks.wait_measure, wait->waiter, points, err) &&
           blame(pkp, lock, points, was_released, err);
}

static bool read_end(struct pkp_import *pkp, struct pkp_stream *stream, struct pkp_lock_wait *wait,
                     struct pk_error *err) {
    uint64_t count = pk_cursor_varint(&stream->position.fields), flags = pk_cursor_varint(&stream->position.fields);
    return close_wait(pkp, wait, count, !(flags & PKP_LOCK_NOT_RELEASED), err);
}

bool pkp_replay_lock_wait(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    struct pkp_lock_wait wait;
    return !pkp->locks.on || (read_wait(pkp, stream, &wait, err) && read_end(pkp, stream, &wait, err));
}

bool pkp_replay_lock_begin(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    return !pkp->locks.on || read_wait(pkp, stream, &pkp->locks.open[stream - pkp->streams.items], err);
}

bool pkp_replay_lock_end(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    return !pkp->locks.on || read_end(pkp, stream, &pkp->locks.open[stream - pkp->streams.items], err);
}

/* A wait without an end lasts as long as its image. */
static bool close_open_waits(struct pkp_import *pkp, struct pk_error *err) {
    uint64_t *last_points;
    bool ok = pk_array_new(last_points, pkp->images.count, err);
    for (size_t i = 0; ok && i < pkp->streams.count; i++) {
        const struct pkp_stream *stream = &pkp->streams.items[i];
        uint64_t point = (uint64_t)stream->position.time_ns / PKP_LOCK_PERIOD_NS;
        if (stream->image != PKP_NO_IMAGE && point > last_points[stream->image])
            last_points[stream->image] = point;
    }
    for (size_t i = 0; ok && i < pkp->streams.count; i++) {
        struct pkp_lock_wait *wait = &pkp->locks.open[i];
        uint64_t last = wait->lock ? last_points[pkp->streams.items[i].image] : 0;
        ok = last < wait->first_point || close_wait(pkp, wait, last - wait->first_point + 1, false, err);
    }
    free(last_points);
    return ok;
}

static bool begin(struct pkp_import *pkp, struct pk_error *err) {
    struct pkp_locks *state = &pkp->locks;
    state->on = pkp->reader.header.modes & PKP_MODE_LOCKS;
    return !state->on || (pk_array_new(state->open, pkp->streams.count, err) &&
                          pk_run_measure(pkp->run, "lock-wait", PK_UNIT_NS, PK_SAMPLED, &state->wait_measure, err) &&
                          pk_run_measure(pkp->run, "lock-blame", PK_UNIT_NS, PK_SAMPLED, &state->blame_measure, err));
}

static bool has_python(const struct pk_run *run) {
    for (size_t i = 1; i < run->frames.count; i++)
        if (run->frames.items[i].language == PK_LANGUAGE_PYTHON)
            return true;
    return false;
}

static bool finish(struct pkp_import *pkp, struct pk_error *err) {
    static const struct pk_note_kind python_note = {
        "locks.python", PK_NOTE_SERIOUS,
        "Python's own locks are not seen. Record with --wall: --by=wall --label=wait=lock shows who waits for them.",
        "lock-wait"};
    static const struct pk_note_kind unknown_note = {
        "locks.unknown-holder", PK_NOTE_HINT,
        "[unknown holder] stands for one that was in another process, died, or never let go.", "lock-blame"};
    struct pkp_party unknown = {0};
    if (pkp->locks.on && !pkp->reader.header.failure && !close_open_waits(pkp, err))
        return false;
    for (size_t i = 0; i < pkp->locks.all.count; i++) {
        struct pkp_lock *lock = &pkp->locks.all.items[i];
        if (lock->unclaimed.count && !unknown.stack &&
            !(pkp_synthetic_stack(pkp, "[unknown holder]", &unknown.stack, err) &&
              pk_run_add_note(pkp->run, &unknown_note, NULL, err)))
            return false;
        if (!blame_unclaimed(pkp, lock, unknown, err))
            return false;
    }
    return !pkp->locks.on || !has_python(pkp->run) || pk_run_add_note(pkp->run, &python_note, NULL, err);
}

static void fini(struct pkp_import *pkp) {
    struct pkp_locks *state = &pkp->locks;
    for (size_t i = 0; i < state->all.count; i++) {
        pk_vec_free(&state->all.items[i].releases);
        pk_vec_free(&state->all.items[i].unclaimed);
    }
    free(state->open);
    pk_vec_free(&state->all);
    pk_map_fini(&state->numbers);
    pk_map_fini(&state->labels);
}

const struct pkp_part pkp_locks_part = {.begin = begin, .finish = finish, .fini = fini};

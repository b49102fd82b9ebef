/* A chunk is a measure's index, then for each figure the two frames and the weight. */
#include "model/calls.h"

#include "model/events/chunks.h"

bool pk_calls_write(struct pk_run *run, uint32_t measure, const struct pk_call_figure *figures, size_t count,
                    struct pk_error *err) {
    struct pk_packer packer = {0};
    struct pk_out plain = {0};
    pk_out_varint(&plain, measure);
    for (size_t i = 0; i < count; i++) {
        pk_out_varint(&plain, figures[i].caller);
        pk_out_varint(&plain, figures[i].callee);
        pk_out_weight(&plain, figures[i].weight);
    }
    struct pk_text text = pk_out_text(&plain), packed;
    bool ok = pk_out_flush(&plain, err) && pk_pack(&packer, text, &packed, err) &&
              pk_run_add_chunk(run, PK_CHUNK_CALLS, 0, 0, packed, err);
    pk_out_fini(&plain);
    pk_packer_fini(&packer);
    return ok;
}

static bool read_figures(const struct pk_run *run, struct pk_cursor *cur, struct pk_call_figures *out,
                         struct pk_error *err) {
    while (pk_cursor_left(cur)) {
        struct pk_call_figure figure = {.caller = pk_cursor_id(cur, run->frames.count)};
        figure.callee = pk_cursor_id(cur, run->frames.count);
        figure.weight = pk_cursor_weight(cur);
        out->has_cums |= !figure.caller;
        if (!pk_cursor_ok(cur) || !figure.callee)
            return pk_fail_damaged(err);
        if (!pk_vec_push(&out->list, figure, err))
            return false;
    }
    return true;
}

bool pk_calls_read(const struct pk_run *run, uint32_t measure, struct pk_scope scope, struct pk_call_figures *out,
                   struct pk_error *err) {
    *out = (struct pk_call_figures){0};
    struct pk_codec codec = {0};
    size_t wanted = 0, found = 0;
    for (size_t i = 0; i < run->profiles.count; i++)
        wanted += run->profiles.items[i].measures >> measure & 1;
    bool ok = true;
    for (size_t i = 0; ok && i < run->chunks.count; i++) {
        const struct pk_chunk *chunk = &run->chunks.items[i];
        struct pk_text plain = {"", 0};
        if (chunk->kind != PK_CHUNK_CALLS || (scope.one_profile && chunk->profile != scope.profile))
            continue;
        ok = pk_run_read_chunk(run, chunk, &codec.bytes, err) &&
             pk_unpack(&codec.packer, pk_out_text(&codec.bytes), &plain, err);
        struct pk_cursor cur = pk_cursor_over(plain, 0);
        if (ok && pk_cursor_varint(&cur) == measure) {
            found++;
            ok = read_figures(run, &cur, out, err);
        }
    }
    out->has_estimates = found > 0;
    out->is_whole = found && found == (scope.one_profile ? 1 : wanted);
    out->has_cums &= out->is_whole;
    pk_codec_fini(&codec);
    return ok;
}

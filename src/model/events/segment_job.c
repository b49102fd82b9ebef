#include "model/events/segment_job.h"

static bool pack_chunk(struct pk_segment_job *job, enum pk_chunk_kind kind, struct pk_error *err) {
    struct pk_text plain = pk_out_text(&job->plain), packed;
    if (!pk_out_flush(&job->plain, err) || !pk_pack(&job->packer, plain, &packed, err))
        return false;
    pk_out_clear(&job->plain);
    struct pk_out *chunk = &job->chunks[kind - PK_CHUNK_HEAP_EVENTS];
    pk_out_bytes(chunk, packed.at, packed.length);
    return pk_out_flush(chunk, err);
}

static bool write_tally(struct pk_segment_job *job, enum pk_flow flow, size_t from, size_t to, struct pk_error *err) {
    if (!pk_segment_sum(&job->segment, flow, from, to, &job->tally, err))
        return false;
    pk_tally_write(&job->tally, &job->scratch, &job->plain);
    return true;
}

static bool pack_checkpoints(struct pk_segment_job *job, size_t count, struct pk_error *err) {
    bool ok = pk_tally_reserve(&job->tally, job->bytes.count, err) &&
              write_tally(job, PK_FLOW_LIVE, 0, job->swing.rise_end, err) &&
              write_tally(job, PK_FLOW_LIVE, job->swing.rise_end, count, err) &&
              pack_chunk(job, PK_CHUNK_HEAP_LIVE, err);
    uint32_t flows = pk_segment_flows(&job->segment);
    for (enum pk_flow flow = PK_FLOW_ALLOCATED; ok && flow < PK_FLOW_COUNT; flow++)
        ok = write_tally(job, flow, 0, flows >> flow & 1 ? count : 0, err);
    return ok && pack_chunk(job, PK_CHUNK_HEAP_FLOWS, err);
}

static bool work(void *context, struct pk_error *err) {
    struct pk_segment_job *job = context;
    size_t count = job->segment.codes.count;
    job->swing = pk_segment_swing(&job->segment, (struct pk_level){.weights = job->bytes.items}, 0, count);
    pk_segment_write(&job->segment, &job->plain);
    return pack_chunk(job, PK_CHUNK_HEAP_EVENTS, err) &&
           (count < PK_FEWEST_CHECKPOINTED || pack_checkpoints(job, count, err));
}

bool pk_segment_job_start(struct pk_segment_job *job, struct pk_segment *segment, const struct pk_heap_index *index,
                          struct pk_error *err) {
    for (size_t cell = job->bytes.count; cell < index->bytes.count; cell++)
        if (!pk_vec_push(&job->bytes, index->bytes.items[cell], err))
            return false;
    struct pk_segment empty = job->segment;
    job->segment = *segment;
    *segment = empty;
    job->task = (struct pk_task){.work = work, .context = job};
    pk_task_start(&job->task, job->segment.codes.count >= PK_FEWEST_CHECKPOINTED);
    return true;
}

bool pk_segment_job_finish(struct pk_segment_job *job, struct pk_run *run, struct pk_heap_index *index,
                           struct pk_error *err) {
    pk_task_wait(&job->task);
    const struct pk_segment *segment = &job->segment;
    struct pk_segment_entry entry = {.count = segment->codes.count, .swing = job->swing};
    if (!entry.count)
        return true;
    if (!pk_task_finish(&job->task, true, err))
        return false;
    int64_t first = segment->moments.items[0].time, last = segment->moments.items[segment->moments.count - 1].time;
    for (uint32_t i = 0; i < PK_COUNT(job->chunks); i++) {
        struct pk_text bytes = {job->chunks[i].bytes.items, job->chunks[i].bytes.count};
        if (bytes.length && !pk_run_add_chunk(run, PK_CHUNK_HEAP_EVENTS + i, first, last, bytes, err))
            return false;
        pk_out_clear(&job->chunks[i]);
    }
    pk_segment_clear(&job->segment);
    return pk_vec_push(&index->segments, entry, err);
}

void pk_segment_job_fini(struct pk_segment_job *job) {
    pk_task_wait(&job->task);
    pk_segment_fini(&job->segment);
    pk_vec_free(&job->bytes);
    for (size_t i = 0; i < PK_COUNT(job->chunks); i++)
        pk_out_fini(&job->chunks[i]);
    pk_tally_fini(&job->tally);
    pk_packer_fini(&job->packer);
    pk_out_fini(&job->plain);
    pk_out_fini(&job->scratch);
}

/* The first byte picks a fixture. Each edit after it is a chunk's number, an offset in two bytes, the number of bytes
 * to remove and to insert in four bits each, and the bytes to insert. */
#include "support/exercise.h"

#include "ingest/import.h"
#include "model/events/chunks.h"

enum { MOST_CHUNKS = 16, MOST_EDITS = 16 };

static const char *const fixtures[] = {
    PK_FIXTURES "/memtrace/orders.ctf",
    PK_FIXTURES "/memory/story.heaptrack.zst",
    PK_FIXTURES "/memory/story.massif.out",
    PK_FIXTURES "/perf/graph.perf",
    PK_FIXTURES "/seeds/small.pkp",
    PK_FIXTURES "/corpus/heaptrack/pantry.heaptrack.gz", /* the only one long enough for checkpoints */
};

/* A fixture is imported once, and its chunks are served from `packed` as if a store had them. */
static struct specimen {
    struct pk_run *run;
    struct pk_out whole[MOST_CHUNKS];
    struct pk_out packed[MOST_CHUNKS];
} specimens[PK_COUNT(fixtures)];

static void append(struct pk_out *out, struct pk_text text) {
    pk_out_bytes(out, text.at, text.length);
}

static bool serve_chunk(void *context, const struct pk_chunk *chunk, void *bytes, struct pk_error *err) {
    (void)err;
    memcpy(bytes, pk_out_text(&((struct specimen *)context)->packed[chunk->location]).at, chunk->bytes);
    return true;
}

static void load(struct specimen *specimen, const char *path) {
    struct pk_error err;
    struct pk_import_options options = {0};
    struct pk_codec codec = {0};
    exercise_insist(pk_run_new(PK_RUN_PARTS, &specimen->run, &err) &&
                        pk_import_file(specimen->run, path, &options, &err) && specimen->run->chunks.count &&
                        specimen->run->chunks.count <= MOST_CHUNKS,
                    "a fixture has a few chunks");
    for (size_t i = 0; i < specimen->run->chunks.count; i++) {
        struct pk_chunk *chunk = &specimen->run->chunks.items[i];
        struct pk_cursor cur;
        exercise_insist(pk_codec_read(&codec, specimen->run, chunk, &cur, &err), "a fixture's chunk can be read");
        append(&specimen->whole[i], pk_cursor_bytes(&cur, pk_cursor_left(&cur)));
        chunk->stored = true;
        chunk->location = i;
    }
    specimen->run->backing = (struct pk_backing){.read_chunk = serve_chunk, .context = specimen};
    pk_codec_fini(&codec);
    pk_import_options_fini(&options);
}

static void splice(struct pk_out *bytes, size_t offset, size_t removed, struct pk_text inserted) {
    struct pk_text old = pk_out_text(bytes);
    struct pk_out edited = {0};
    offset %= old.length + 1;
    size_t rest = offset + removed < old.length ? offset + removed : old.length;
    append(&edited, (struct pk_text){old.at, offset});
    append(&edited, inserted);
    append(&edited, (struct pk_text){old.at + rest, old.length - rest});
    pk_out_fini(bytes);
    *bytes = edited;
}

static void edit_chunk(struct specimen *specimen, size_t chunk, struct pk_cursor edits) {
    static struct pk_packer packer;
    struct pk_out plain = {0};
    append(&plain, pk_out_text(&specimen->whole[chunk]));
    for (size_t i = 0; i < MOST_EDITS; i++) {
        size_t which = pk_cursor_u8(&edits), offset = pk_cursor_u16(&edits), counts = pk_cursor_u8(&edits);
        struct pk_text inserted = pk_cursor_bytes(&edits, counts % 16);
        if (pk_cursor_ok(&edits) && which % specimen->run->chunks.count == chunk)
            splice(&plain, offset, counts / 16, inserted);
    }
    struct pk_error err;
    struct pk_text packed;
    exercise_insist(pk_pack(&packer, pk_out_text(&plain), &packed, &err), "a chunk can be compressed");
    pk_out_clear(&specimen->packed[chunk]);
    append(&specimen->packed[chunk], packed);
    specimen->run->chunks.items[chunk].bytes = packed.length;
    pk_out_fini(&plain);
}

bool exercise_events(struct pk_text bytes) {
    struct pk_cursor edits = pk_cursor_over(bytes, 0);
    size_t fixture = pk_cursor_u8(&edits) % PK_COUNT(fixtures);
    struct specimen *specimen = &specimens[fixture];
    if (!specimen->run)
        load(specimen, fixtures[fixture]);
    for (size_t chunk = 0; chunk < specimen->run->chunks.count; chunk++)
        edit_chunk(specimen, chunk, edits);
    return exercise_reports(specimen->run) == 0;
}

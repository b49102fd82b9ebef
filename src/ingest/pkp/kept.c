/* The files that `record` has copied into a .pkp file. They may come last, so the survey gathers them. */
#include "ingest/pkp/pkp.h"

#include <inttypes.h>

struct pkp_kept_piece {
    size_t end;
    uint64_t since_ns;
};

struct pkp_kept_file {
    uint64_t type, pid;
    char *path;
    PK_VEC(char) bytes;
    PK_VEC(struct pkp_kept_piece) pieces;
};

struct pkp_code_copy {
    uint32_t pid;
    struct pk_jit_copy code;
};

bool pkp_survey_code_copy(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    struct pk_cursor *fields = &stream->position.fields;
    struct pkp_code_copy copy = {.pid = (uint32_t)pk_cursor_varint(fields)};
    copy.code.start = pk_cursor_varint(fields);
    copy.code.bytes = pk_cursor_varint(fields);
    copy.code.original = pk_cursor_varint(fields);
    return pk_vec_push(&pkp->code_copies, copy, err);
}

bool pkp_survey_kept_file(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    struct pk_cursor *fields = &stream->position.fields;
    if (!pk_vec_extend(&pkp->kept, pkp->kept.count + 1, err))
        return false;
    struct pkp_kept_file *file = &pkp->kept.items[pkp->kept.count - 1];
    file->type = pk_cursor_varint(fields);
    file->pid = pk_cursor_varint(fields);
    struct pk_text path = pkp_text(fields);
    return (file->path = strndup(path.length ? path.at : "", path.length)) || pk_fail_memory(err);
}

bool pkp_survey_kept_piece(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    struct pk_cursor *fields = &stream->position.fields;
    uint64_t number = pk_cursor_varint(fields), since_ns = pk_cursor_varint(fields);
    struct pk_text bytes = pkp_text(fields);
    if (number - 1 >= pkp->kept.count)
        return pk_fail(err, PK_E_FORMAT, "a piece belongs to file %" PRIu64 ", which has not begun", number);
    struct pkp_kept_file *file = &pkp->kept.items[number - 1];
    if (!bytes.length)
        return true;
    if (!pk_vec_reserve(&file->bytes, file->bytes.count + bytes.length, err))
        return false;
    memcpy(file->bytes.items + file->bytes.count, bytes.at, bytes.length);
    file->bytes.count += bytes.length;
    return pk_vec_push(&file->pieces, ((struct pkp_kept_piece){file->bytes.count, since_ns}), err);
}

/* A line of a perf map has the time of the piece that completes it. */
static bool offer_jit_names(struct pkp_import *pkp, const struct pkp_kept_file *file, struct pk_error *err) {
    struct pk_text rest = {file->bytes.items, file->bytes.count};
    pk_module_id module;
    if (!pk_resolver_add_jit(pkp->resolver, (uint32_t)file->pid, &module, err))
        return false;
    struct pk_jit_map *map = pk_resolver_jit_map(pkp->resolver, module);
    if (pk_jit_is_dump(rest))
        return pk_jit_map_add(map, rest, 0, err);
    for (size_t i = 0, start = 0; i < file->pieces.count; start = file->pieces.items[i++].end) {
        const struct pkp_kept_piece *piece = &file->pieces.items[i];
        const char *newline = memrchr(file->bytes.items + start, '\n', piece->end - start);
        const char *end = i + 1 == file->pieces.count ? file->bytes.items + piece->end
                          : newline                   ? newline + 1
                                                      : rest.at;
        if (!pk_jit_map_add(map, pk_text_between(rest.at, end), pkp_monotonic_ns(pkp, piece->since_ns), err))
            return false;
        rest.at = end;
    }
    return true;
}

static void release(struct pkp_import *pkp) {
    for (size_t i = 0; i < pkp->kept.count; i++) {
        free(pkp->kept.items[i].path);
        pk_vec_free(&pkp->kept.items[i].bytes);
        pk_vec_free(&pkp->kept.items[i].pieces);
    }
    pk_vec_free(&pkp->kept);
    pk_vec_free(&pkp->code_copies);
}

static bool offer(struct pkp_import *pkp, struct pk_error *err) {
    for (size_t i = 0; i < pkp->kept.count; i++) {
        const struct pkp_kept_file *file = &pkp->kept.items[i];
        struct pk_text bytes = {file->bytes.items, file->bytes.count};
        if ((file->type == PKP_KEPT_BINARY && !pk_resolver_offer_binary(pkp->resolver, file->path, bytes, err)) ||
            (file->type == PKP_KEPT_JIT_NAMES && !offer_jit_names(pkp, file, err)))
            return false;
    }
    for (size_t i = 0; i < pkp->code_copies.count; i++) {
        pk_module_id module;
        if (!pk_resolver_add_jit(pkp->resolver, pkp->code_copies.items[i].pid, &module, err))
            return false;
        pk_resolver_jit_map(pkp->resolver, module)->copy = pkp->code_copies.items[i].code;
    }
    release(pkp);
    return true;
}

const struct pkp_part pkp_part_kept = {.begin = offer, .fini = release};

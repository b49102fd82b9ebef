#include "record/stack_writer.h"

static const struct pk_placed defined;

struct pk_walked_frame pk_defined_frame(uint32_t id) {
    return (struct pk_walked_frame){id, &defined};
}

static unsigned char *put_build_id(unsigned char *at, const char *hex) {
    at = pk_put(at, strlen(hex) / 2);
    for (; *hex; hex += 2)
        *at++ = (unsigned char)strtoul((const char[]){hex[0], hex[1], '\0'}, NULL, 16);
    return at;
}

static uint32_t module_id(struct pk_stream *stream, const struct pk_placed *placed) {
    struct pk_key key = pk_key_of(PKP_MODULE, &placed->id, sizeof placed->id);
    uint32_t id = pk_stream_recall(stream, &key);
    if (id)
        return id;
    id = pk_stream_define(stream, &key);
    const struct pk_mapped_binary *binary = placed->binary;
    unsigned char *at =
        pk_stream_begin(stream, PKP_MODULE, 5 * PK_VARINT_BYTES + PK_MAX_BUILD_ID_BYTES + pk_text_bytes(binary->path));
    if (at) {
        at = pk_put(pk_put(pk_put(at, placed->start), placed->end - placed->start), placed->link_start);
        at = pk_put_text(put_build_id(at, binary->elf ? binary->elf->build_id : ""), binary->path);
        pk_stream_commit(stream, pk_put(at, placed->is_program ? PKP_MODULE_PROGRAM : 0));
    }
    return id;
}

uint32_t pk_stack_writer_id(struct pk_stack_writer *writer, const struct pk_walked_frame *frames, size_t count,
                            bool cut) {
    struct pk_stream *stream = writer->stream;
    struct pk_error unrecorded;
    if (!count || !pk_vec_reserve(&writer->previous, count, &unrecorded))
        return 0;
    struct pk_key key = pk_key_of(PKP_STACK | (uint32_t)cut << 8, frames, count * sizeof *frames);
    uint32_t id = pk_stream_recall(stream, &key), definitions[PKP_MAX_DEPTH];
    if (id)
        return id;
    struct pk_walked_frame *path = writer->previous.items;
    size_t shared = 0;
    while (shared < count && shared < writer->previous.count &&
           memcmp(&path[shared], &frames[count - 1 - shared], sizeof *path) == 0)
        shared++;
    writer->previous.count = count;
    for (size_t i = shared; i < count; i++) {
        path[i] = frames[count - 1 - i];
        definitions[i] = path[i].placed == &defined ? (uint32_t)path[i].address
                         : path[i].placed           ? module_id(stream, path[i].placed)
                                                    : 0;
    }
    id = pk_stream_define(stream, &key);
    unsigned char *at = pk_stream_begin(stream, PKP_STACK, (3 + 2 * (count - shared)) * PK_VARINT_BYTES);
    if (!at)
        return id;
    at = pk_put(pk_put(pk_put(at, cut ? PKP_STACK_CUT : 0), shared), count - shared);
    for (size_t i = shared; i < count; i++) {
        uint64_t offset = path[i].address - (path[i].placed ? path[i].placed->start : 0);
        at = pk_put(pk_put(at, definitions[i]), path[i].placed == &defined ? 0 : offset);
    }
    pk_stream_commit(stream, at);
    return id;
}

void pk_stack_writer_fini(struct pk_stack_writer *writer) {
    pk_vec_free(&writer->previous);
}

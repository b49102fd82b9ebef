#include "interpreter/merge.h"

enum { KEY_OF_PLACE = PKP_FRAME | 1 << 8, KEY_OF_CALL = PKP_FRAME | 2 << 8 };

/* 0 for a call that is not shown. */
static uint32_t frame_id(struct pk_merge *merge, const struct pk_call *call) {
    const struct pk_interpreter_kind *kind = merge->interpreter->kind;
    const struct pk_source_place *place = &merge->place;
    struct pk_key key = pk_key_of(KEY_OF_CALL, call, offsetof(struct pk_call, anchor));
    uint32_t id = merge->has_eras ? pk_stream_recall(merge->stream, &key) : 0;
    if (id || !kind->describe(merge->interpreter, merge->memory, call, &merge->place))
        return id;
    const char *file = place->text + strlen(place->text) + 1;
    size_t bytes = (size_t)(file + strlen(file) - (const char *)place);
    if (!merge->has_eras) {
        key = pk_key_of(KEY_OF_PLACE, place, bytes);
        if ((id = pk_stream_recall(merge->stream, &key)))
            return id;
    }
    id = pk_stream_define(merge->stream, &key);
    unsigned char *at = pk_stream_begin(merge->stream, PKP_FRAME, 5 * PK_VARINT_BYTES + bytes);
    if (at) {
        at = pk_put_text(pk_put_text(pk_put(at, place->line), place->text), file);
        pk_stream_commit(merge->stream, pk_put(pk_put(at, kind->language), place->first_line));
    }
    return id;
}

size_t pk_merge_stacks(struct pk_merge *merge, const struct pk_native_stack *native, size_t max_depth, bool *cut) {
    merge->interpreter->kind->anchor(merge->interpreter, native, merge->calls, merge->call_count);
    size_t natives = native->count < max_depth ? native->count : max_depth, passed = 0, count = 0;
    size_t calls = merge->call_count < max_depth ? merge->call_count : max_depth, taken = 0;
    uint32_t id = 0;
    while (count < PKP_MAX_DEPTH && (passed < natives || taken < calls)) {
        const struct pk_call *call = &merge->calls[taken];
        if (taken == calls ||
            (passed < natives && (native->cfas[passed] == UINT64_MAX || native->cfas[passed] <= call->anchor))) {
            merge->words[count++] = native->words[passed++];
            continue;
        }
        if (!taken++ || call->code != call[-1].code || call->position != call[-1].position)
            id = frame_id(merge, call);
        if (id)
            merge->words[count++] = PK_DEFINED_FRAME | id;
        if (taken == calls && calls < merge->call_count) /* what lies beyond would seem to call this */
            break;
    }
    *cut |= passed < native->count || taken < merge->call_count;
    return count;
}

void pk_write_unread(struct pk_stream *stream, const struct pk_interpreter *interpreter, enum pkp_unread unread) {
    pk_stream_write(stream, PKP_UNREAD_INTERPRETER,
                    PK_NUMBERS(interpreter->kind->language, unread, interpreter->major, interpreter->minor));
}

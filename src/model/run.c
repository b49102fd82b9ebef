/* A run's life, its strings and frames, and its validation. */
#include "model/run.h"

#include "base/utf8.h"

#include <unistd.h>

const char *const pk_run_kind_names[3] = {"parts", "repeats", "series"};
const char *const pk_accuracy_names[3] = {"exact", "sampled", "unknown"};
const char *const pk_ending_names[3] = {"unknown", "clean", "unclean"};
const char *const pk_frame_kind_names[6] = {"native", "interpreted", "jit", "kernel", "synthetic", "runtime"};
const char *const pk_language_names[PK_LANGUAGES] = {"native",     "kernel", "python", "java",
                                                     "javascript", "ruby",   "php",    "dotnet"};

bool pk_run_new(enum pk_run_kind kind, struct pk_run **out, struct pk_error *err) {
    struct pk_run *run;
    if (!pk_array_new(run, 1, err))
        return false;
    run->kind = kind;
    run->scratch_fd = -1;
    if (!pk_tree_init(&run->stacks, err) || !pk_vec_extend(&run->frames, 1, err) ||
        !pk_vec_extend(&run->label_sets, 1, err)) {
        pk_run_free(run);
        return false;
    }
    *out = run;
    return true;
}

void pk_run_free(struct pk_run *run) {
    if (!run)
        return;
    if (run->backing.release)
        run->backing.release(run->backing.context);
    if (run->scratch_fd >= 0)
        close(run->scratch_fd);
    for (size_t i = 0; i < run->measures.count; i++) {
        pk_vec_free(&run->measures.items[i].weights);
        pk_vec_free(&run->measures.items[i].noise);
        pk_vec_free(&run->measures.items[i].shares);
        pk_vec_free(&run->measures.items[i].share_ids);
    }
    pk_strtab_fini(&run->strings);
    pk_vec_free(&run->frames);
    pk_tree_fini(&run->stacks);
    pk_vec_free(&run->label_sets);
    pk_vec_free(&run->samples);
    pk_vec_free(&run->measures);
    pk_vec_free(&run->profiles);
    pk_vec_free(&run->notes);
    pk_vec_free(&run->properties);
    pk_vec_free(&run->chunks);
    pk_vec_free(&run->tags);
    pk_arena_fini(&run->label_arena);
    pk_index_fini(&run->frame_index);
    pk_index_fini(&run->label_index);
    pk_index_fini(&run->sample_index);
    free(run);
}

bool pk_run_begin_profile(struct pk_run *run, const char *source, const char *format, struct pk_error *err) {
    struct pk_profile profile = {0};
    run->recorded_frames = run->recorded_stacks = 0;
    return pk_run_string(run, pk_text_of(source), &profile.source, err) &&
           pk_run_string(run, pk_text_of(format), &profile.format, err) && pk_vec_push(&run->profiles, profile, err);
}

void pk_run_seal(struct pk_run *run) {
    if (run->recorded_frames)
        return;
    run->recorded_frames = (uint32_t)run->frames.count;
    run->recorded_stacks = pk_tree_size(&run->stacks);
}

static bool is_plain_ascii(struct pk_text text) {
    const uint64_t ones = 0x0101010101010101;
    uint64_t odd = 0; /* the top bit of a byte is set by NUL and by anything above 127 */
    size_t i = 0;
    for (uint64_t word; i + sizeof word <= text.length; i += sizeof word) {
        memcpy(&word, text.at + i, sizeof word);
        odd |= word | (word - ones);
    }
    for (; i < text.length; i++)
        odd |= (unsigned char)(text.at[i] | (text.at[i] - 1));
    return !(odd & ones * 0x80);
}

static bool intern_repaired(struct pk_run *run, struct pk_text text, pk_string_id *id, struct pk_error *err) {
    struct pk_out repaired = {0};
    while (text.length) {
        uint32_t character = pk_utf8_take(&text);
        char bytes[8];
        bool valid = character && character < PK_UTF8_BAD;
        pk_out_bytes(&repaired, bytes, valid ? pk_utf8_encode(character, bytes) : pk_utf8_escape(character, bytes));
    }
    text = pk_out_text(&repaired);
    bool ok = pk_out_flush(&repaired, err) && pk_strtab_intern(&run->strings, text, id, err);
    pk_out_fini(&repaired);
    return ok;
}

bool pk_run_string(struct pk_run *run, struct pk_text text, pk_string_id *id, struct pk_error *err) {
    if (text.length > PK_MAX_NAME_BYTES)
        return pk_fail(err, PK_E_LIMIT, "a name is longer than %zu MiB, which is the limit", PK_MAX_NAME_BYTES >> 20);
    if (run->strings.bytes > PK_MAX_TEXT_BYTES || run->strings.texts.count > 2 * PK_MAX_FRAMES)
        return pk_fail(err, PK_E_LIMIT, "more than %u names or %zu MiB of them, which is the limit", 2 * PK_MAX_FRAMES,
                       PK_MAX_TEXT_BYTES >> 20);
    return is_plain_ascii(text) ? pk_strtab_intern(&run->strings, text, id, err) : intern_repaired(run, text, id, err);
}

bool pk_run_frame(struct pk_run *run, struct pk_frame frame, pk_frame_id *id, struct pk_error *err) {
    if (!frame.function && !pk_run_string(run, pk_text_of("[unknown]"), &frame.function, err))
        return false;
    for (uint32_t next; (next = run->frame_index.count + 1) < run->frames.count;)
        if (!pk_index_add(&run->frame_index, pk_hash_bytes(&run->frames.items[next], sizeof frame), next, err))
            return false;
    struct pk_probe probe = pk_index_probe(&run->frame_index, pk_hash_bytes(&frame, sizeof frame));
    while ((*id = pk_index_next(&run->frame_index, &probe)))
        if (memcmp(&run->frames.items[*id], &frame, sizeof frame) == 0)
            return true;
    if (run->frames.count > PK_MAX_FRAMES)
        return pk_fail(err, PK_E_LIMIT, "more than %u distinct frames, which is the limit", PK_MAX_FRAMES);
    *id = (pk_frame_id)run->frames.count;
    return pk_vec_push(&run->frames, frame, err);
}

bool pk_run_named_frame(struct pk_run *run, struct pk_text name, pk_frame_id *id, struct pk_error *err) {
    struct pk_frame frame = {0};
    return pk_run_string(run, name, &frame.function, err) && pk_run_frame(run, frame, id, err);
}

static bool strings_exist(const struct pk_run *run) {
    uint32_t size = pk_strtab_size(&run->strings);
    bool ok = run->name < size && run->default_measure < size;
    for (size_t i = 1; i < run->frames.count; i++) {
        const struct pk_frame *frame = &run->frames.items[i];
        ok &= frame->function && frame->function < size && frame->file < size && frame->module < size &&
              frame->build_id < size && frame->kind < PK_COUNT(pk_frame_kind_names) && frame->language < PK_LANGUAGES;
    }
    for (size_t i = 0; i < run->label_sets.count; i++) {
        struct pk_labels set = run->label_sets.items[i];
        for (size_t j = 0; j < set.count; j++)
            ok &= set.items[j].key < size && set.items[j].text < size && set.items[j].unit < size;
    }
    return ok;
}

static bool owners_exist(const struct pk_run *run) {
    size_t profiles = run->profiles.count;
    bool ok = profiles > 0;
    for (size_t i = 0; i < run->samples.count; i++) {
        struct pk_sample sample = run->samples.items[i];
        ok &= sample.profile < profiles && sample.stack < run->stacks.nodes.count &&
              sample.labels < run->label_sets.count;
    }
    for (size_t i = 0; i < run->notes.count; i++)
        ok &= run->notes.items[i].profile < profiles;
    for (size_t i = 0; i < run->chunks.count; i++)
        ok &= run->chunks.items[i].profile < profiles;
    return ok;
}

static bool stacks_are_sound(const struct pk_run *run) {
    const struct pk_node *nodes = run->stacks.nodes.items;
    bool ok = true;
    for (uint32_t id = 1; id < run->stacks.nodes.count; id++)
        ok &= nodes[id].parent < id && nodes[id].key && nodes[id].key < run->frames.count;
    return ok;
}

static bool check_depth(const struct pk_run *run, struct pk_error *err) {
    uint32_t size = pk_tree_size(&run->stacks), *depth, deepest = 0;
    if (size <= PK_MAX_DEPTH)
        return true;
    if (!pk_array_new(depth, size, err))
        return false;
    for (uint32_t id = 1; id < size; id++) {
        depth[id] = depth[pk_run_parent(run, id)] + 1;
        deepest = depth[id] > deepest ? depth[id] : deepest;
    }
    free(depth);
    return deepest <= PK_MAX_DEPTH ||
           pk_fail(err, PK_E_LIMIT, "a stack is deeper than %d frames, which is the limit", PK_MAX_DEPTH);
}

bool pk_run_validate(const struct pk_run *run, struct pk_error *err) {
    if (!strings_exist(run) || !stacks_are_sound(run) || !owners_exist(run))
        return pk_fail(err, PK_E_FORMAT, "it refers to a name, frame, stack or profile that it does not have");
    return check_depth(run, err);
}

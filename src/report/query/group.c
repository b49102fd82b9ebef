#include "report/query/group.h"

#include "report/query/spelling.h"

enum { MOST_LABEL_GROUPS = 8 };
#define JOINER " | "

#define BLOCKS .measure = "bytes", .divides = "allocations"

static const struct pk_group groups[] = {
    {"function", .by_frame = PK_BY_FUNCTION},
    {"line", PK_BY_LINE, .instead = "function"},
    {"file", PK_BY_FILE, .instead = "module"},
    {"module", PK_BY_MODULE, .instead = "file"},
    {"package", PK_BY_PACKAGE, .instead = "module"},
    {"language", PK_BY_LANGUAGE, .instead = "module"},
    {"stack", .by_frame = PK_BY_STACK},
    {"size", .label = PK_LABEL_SIZE, .instead = "function", BLOCKS},
    {"lifetime", .label = PK_LABEL_LIFETIME, .instead = "size", BLOCKS},
    {"source", .label = PK_LABEL_SOURCE, .instead = "line", BLOCKS},
    {"pool", .label = PK_LABEL_POOL, .instead = "source", BLOCKS},
    {"memory", .label = PK_LABEL_MEMORY, .instead = "function", .measure = "resident", .divides = "resident memory"},
    {"state", .label = PK_LABEL_STATE, .instead = "thread"},
    {"wait", .label = PK_LABEL_WAIT, .instead = "state", .measure = "wall", .divides = "elapsed time"},
    {"lock", .label = PK_LABEL_LOCK, .instead = "wait", .measure = "lock-wait", .divides = "waits for locks"},
    {"thread", .label = PK_LABEL_THREAD, .instead = "process"},
    {"process", .label = PK_LABEL_PROCESS, .instead = "thread"},
    {"profile", .label = PK_LABEL_PROFILE, .instead = "function"},
};

struct spec {
    pk_string_id label_keys[MOST_LABEL_GROUPS];
    size_t label_count;
};

static const struct pk_group *find_group(struct pk_text name) {
    for (size_t i = 0; i < PK_COUNT(groups); i++)
        if (pk_text_is(name, groups[i].name))
            return &groups[i];
    return NULL;
}

bool pk_group_exists(const char *group) {
    struct pk_text first = {group, strcspn(group, ",")};
    return find_group(first) || pk_text_starts(first, "label:");
}

const struct pk_group *pk_group_at(size_t index) {
    return index < PK_COUNT(groups) ? &groups[index] : NULL;
}

bool pk_group_has(const char *typed, const char *name) {
    struct pk_text rest = pk_text_of(typed ? typed : ""), part;
    while (pk_text_split(&rest, ',', &part))
        if (pk_text_is(part, name))
            return true;
    return false;
}

const struct pk_group *pk_group_of_measure(const char *typed) {
    struct pk_text rest = pk_text_of(typed ? typed : ""), part;
    for (const struct pk_group *group; pk_text_split(&rest, ',', &part);)
        if ((group = find_group(part)) && group->measure)
            return group;
    return NULL;
}

const struct pk_group *pk_group_that_merges(const char *typed) {
    for (size_t i = 0; i < PK_COUNT(groups); i++)
        if (groups[i].by_frame >= PK_BY_FILE && pk_group_has(typed, groups[i].name))
            return &groups[i];
    return NULL;
}

struct pk_text pk_group_label(struct pk_text name) {
    const struct pk_group *group = find_group(name);
    return group && group->label ? pk_text_of(group->label) : name;
}

bool pk_group_reads(const char *typed, const char *key) {
    struct pk_text rest = pk_text_of(typed ? typed : ""), part;
    while (pk_text_split(&rest, ',', &part)) {
        bool is_label = pk_text_take(&part, "label:");
        if (pk_text_is(is_label ? part : pk_group_label(part), key))
            return true;
    }
    return false;
}

static bool frame_feeds(const struct pk_run *run, const struct pk_frame *frame, enum pk_frame_group by_frame,
                        struct pk_out *scratch) {
    if (by_frame == PK_BY_PACKAGE) {
        pk_spell_package(scratch, run, frame);
        return scratch->bytes.count > 0;
    }
    if (by_frame == PK_BY_LANGUAGE)
        return pk_frame_language(frame) != PK_LANGUAGE_NATIVE;
    return by_frame == PK_BY_LINE ? frame->line : by_frame == PK_BY_FILE ? frame->file : frame->module;
}

/* Whether a group would tell anything apart. */
static bool can_feed(const struct pk_run *run, const struct pk_group *group) {
    if (group->label)
        return strcmp(group->label, PK_LABEL_PROFILE) == 0 ? run->profiles.count > 1
                                                           : pk_label_key(run, pk_text_of(group->label)) != 0;
    struct pk_out scratch = {0};
    bool any = group->by_frame == PK_BY_FUNCTION || group->by_frame == PK_BY_STACK;
    for (size_t i = 1; !any && i < run->frames.count; i++)
        any = frame_feeds(run, &run->frames.items[i], group->by_frame, &scratch);
    pk_out_fini(&scratch);
    return any;
}

/* All native, all in one profile, or no wait for any lock, is a true answer too. */
static bool can_answer(const struct pk_run *run, const struct pk_group *group) {
    uint32_t measure;
    if (group->measure && !pk_measure_type(group->measure)->blocks &&
        pk_run_find_measure(run, group->measure, &measure) && pk_measure_is_empty(&run->measures.items[measure]))
        return true;
    return group->label ? pk_label_key(run, pk_text_of(group->label)) != 0
                        : group->by_frame == PK_BY_LANGUAGE || can_feed(run, group);
}

static bool has_own_group(const char *key) {
    for (size_t i = 0; i < PK_COUNT(groups); i++)
        if (groups[i].label && strcmp(groups[i].label, key) == 0)
            return true;
    return false;
}

static bool intern_written(struct pk_strtab *names, struct pk_out *name, uint32_t *id, struct pk_error *err) {
    struct pk_text text = pk_out_text(name);
    pk_out_clear(name);
    return pk_out_flush(name, err) && pk_strtab_intern(names, text, id, err);
}

bool pk_group_list(const struct pk_run *run, struct pk_strtab *list, struct pk_error *err) {
    uint32_t id;
    bool *seen = NULL, ok = pk_array_new(seen, pk_strtab_size(&run->strings), err);
    for (size_t i = 0; ok && i < PK_COUNT(groups); i++)
        ok = !can_feed(run, &groups[i]) || pk_strtab_intern(list, pk_text_of(groups[i].name), &id, err);
    struct pk_out name = {0};
    for (size_t set = 1; ok && set < run->label_sets.count; set++) {
        for (size_t i = 0; ok && i < run->label_sets.items[set].count; i++) {
            pk_string_id key = run->label_sets.items[set].items[i].key;
            if (key && !seen[key] && !has_own_group(pk_run_text(run, key))) {
                pk_out_printf(&name, "label:%s", pk_run_text(run, key));
                ok = intern_written(list, &name, &id, err);
            }
            seen[key] = true;
        }
    }
    pk_out_fini(&name);
    free(seen);
    return ok;
}

void pk_group_append_list(const struct pk_run *run, struct pk_error *err) {
    struct pk_strtab list = {0};
    struct pk_error ignored;
    if (pk_group_list(run, &list, &ignored))
        for (uint32_t id = 1; id < pk_strtab_size(&list); id++)
            pk_error_append(err, "%s %s", id == 1 ? ". Its groups are" : ",", pk_strtab_get(&list, id));
    pk_strtab_fini(&list);
}

static bool fail_for_group(const struct pk_run *run, struct pk_text typed, struct pk_error *err) {
    const struct pk_group *group = find_group(typed);
    char word[64] = "";
    memcpy(word, typed.at, typed.length < sizeof word ? typed.length : sizeof word - 1);
    struct pk_suggestion suggestion = {.typed = word};
    if (group) {
        const struct pk_group *instead = find_group(pk_text_of(group->instead));
        suggestion.best = can_feed(run, instead) ? instead->name : "function";
    }
    for (size_t i = 0; !group && i < PK_COUNT(groups); i++)
        pk_suggestion_offer(&suggestion, groups[i].name);
    pk_error_set(err, PK_E_USAGE, "'%s' cannot be grouped by '%s'", pk_run_text(run, run->name), word);
    if (suggestion.best)
        pk_error_append(err, "; try --group=%s", suggestion.best);
    pk_group_append_list(run, err);
    uint32_t stored;
    if (group && group->measure && !pk_run_find_measure(run, group->measure, &stored))
        pk_error_append(err, ". %s", pk_measure_type(group->measure)->how_to_record);
    return false;
}

static bool parse_groups(struct pk_grouping *out, const struct pk_run *run, const char *text, struct spec *spec,
                         struct pk_error *err) {
    struct pk_text rest = pk_text_of(*text ? text : "function"), part;
    while (pk_text_split(&rest, ',', &part)) {
        const struct pk_group *group = find_group(part);
        struct pk_text key = part;
        bool is_label = pk_text_take(&key, "label:");
        if (is_label ? !pk_label_key(run, key) : !group || !can_answer(run, group))
            return fail_for_group(run, part, err);
        if (is_label || group->label) {
            if (spec->label_count == MOST_LABEL_GROUPS)
                return pk_fail(err, PK_E_USAGE, "at most %d groups can be combined", MOST_LABEL_GROUPS);
            out->labels_first |= !out->by_frame;
            out->by_label = true;
            spec->label_keys[spec->label_count++] = pk_label_key(run, is_label ? key : pk_text_of(group->label));
        } else if (out->by_frame) {
            return pk_fail(err, PK_E_USAGE,
                           "--group=%s: choose one of function, line, file, module, package, language and stack", text);
        } else {
            out->by_frame = group->by_frame;
        }
    }
    return true;
}

static void write_renamed(struct pk_out *out, pk_rename_fn *rename, enum pk_frame_group what, const char *name) {
    size_t before = out->bytes.count;
    if (rename && *name)
        rename(what, name, out);
    if (out->bytes.count == before)
        pk_out_string(out, *name ? name : "[unknown]");
}

static void write_frame(struct pk_out *out, const struct pk_run *run, const struct pk_frame *frame,
                        enum pk_frame_group by_frame, pk_rename_fn *rename) {
    const char *function = pk_run_text(run, frame->function), *file = pk_run_text(run, frame->file);
    size_t before = out->bytes.count;
    if (by_frame == PK_BY_PACKAGE) {
        pk_spell_package(out, run, frame);
        pk_out_string(out, out->bytes.count == before ? "[no package]" : "");
    } else if (by_frame == PK_BY_LANGUAGE)
        pk_out_string(out, pk_language_names[pk_frame_language(frame)]);
    else if (by_frame == PK_BY_FILE)
        write_renamed(out, rename, by_frame, file);
    else if (by_frame == PK_BY_MODULE)
        write_renamed(out, rename, by_frame, pk_base_name(pk_run_text(run, frame->module)));
    else
        write_renamed(out, rename, PK_BY_FUNCTION, function);
    if (by_frame != PK_BY_LINE || !frame->line)
        return;
    /* A folded frame, "name (file:line)", has its place in its name. */
    const char *place = strrchr(function, '(');
    if (place && *file && strncmp(place + 1, file, strlen(file)) == 0 && place[1 + strlen(file)] == ':') {
        /* Renaming took the line out. */
        if (rename && out->bytes.count && out->bytes.items[out->bytes.count - 1] == ')') {
            out->bytes.count--;
            pk_out_printf(out, ":%u)", frame->line);
        }
        return;
    }
    pk_out_char(out, ' ');
    write_renamed(out, rename, PK_BY_FILE, file);
    pk_out_printf(out, ":%u", frame->line);
}

static void write_labels(struct pk_out *out, const struct pk_run *run, struct pk_labels set, const struct spec *spec,
                         pk_rename_fn *rename) {
    for (size_t k = 0; k < spec->label_count; k++) {
        pk_out_string(out, k ? JOINER : "");
        size_t found = 0;
        for (size_t i = 0; i < set.count; i++) {
            if (set.items[i].key == spec->label_keys[k]) {
                pk_out_string(out, found++ ? ", " : "");
                struct pk_owner owner = pk_label_owner(run, &set.items[i]);
                if (rename && owner.id.length)
                    pk_out_bytes(out, owner.name.at, owner.name.length);
                else
                    pk_label_write(out, run, &set.items[i]);
            }
        }
        pk_out_string(out, found ? "" : "[none]");
    }
}

bool pk_grouping_init(struct pk_grouping *out, const struct pk_run *run, const char *group, const bool *hidden,
                      pk_rename_fn *rename, struct pk_strtab *names, struct pk_error *err) {
    *out = (struct pk_grouping){0};
    struct spec spec = {0};
    struct pk_out name = {0};
    bool ok = parse_groups(out, run, group, &spec, err) && pk_array_new(out->frame_keys, run->frames.count, err) &&
              pk_array_new(out->label_keys, run->label_sets.count, err) &&
              pk_strtab_intern(names, pk_text_of(PK_NO_FRAMES_NAME), &out->no_frames, err);
    for (size_t id = 1; ok && id < run->frames.count; id++) {
        if (hidden && hidden[id])
            continue;
        write_frame(&name, run, &run->frames.items[id], out->by_frame, rename);
        ok = intern_written(names, &name, &out->frame_keys[id], err);
    }
    for (size_t id = 0; ok && out->by_label && id < run->label_sets.count; id++) {
        write_labels(&name, run, run->label_sets.items[id], &spec, rename);
        ok = intern_written(names, &name, &out->label_keys[id], err);
    }
    pk_out_fini(&name);
    return ok;
}

bool pk_grouping_key(struct pk_grouping *grouping, uint32_t frame_key, pk_labels_id labels, struct pk_strtab *names,
                     uint32_t *key, struct pk_error *err) {
    uint32_t label_key = grouping->label_keys[labels];
    *key = grouping->by_label ? pk_map_get(&grouping->pairs, pk_pair(frame_key, label_key)) : frame_key;
    if (*key)
        return true;
    bool labels_first = grouping->labels_first && grouping->by_frame;
    struct pk_out name = {0};
    pk_out_printf(&name, "%s" JOINER "%s", pk_strtab_get(names, labels_first ? label_key : frame_key),
                  pk_strtab_get(names, labels_first ? frame_key : label_key));
    bool ok = intern_written(names, &name, key, err) &&
              pk_map_set(&grouping->pairs, pk_pair(frame_key, label_key), *key, err);
    pk_out_fini(&name);
    return ok;
}

void pk_grouping_fini(struct pk_grouping *grouping) {
    free(grouping->frame_keys);
    free(grouping->label_keys);
    pk_map_fini(&grouping->pairs);
    *grouping = (struct pk_grouping){0};
}

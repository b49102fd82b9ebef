/* The format of callgrind, for KCachegrind. It holds calls, so a stack counts once in each call that it has. As in
 * callgrind's own files, the deeper levels of a recursion are a function of their own, "f'2". */
#include "base/escape.h"
#include "render/export/export.h"

struct function {
    pk_string_id name, module, file;
    bool is_inner, is_named;
};

/* A line's own weight or, with a callee, that of its calls. Hashed as bytes. */
struct cost {
    uint32_t function, callee;
    pk_string_id file;
    uint32_t line, id;
};

struct writer {
    const struct pk_export *exported;
    const struct pk_run *run;
    struct pk_out *out;
    PK_VEC(size_t) columns;            /* measures of the export */
    PK_VEC(struct function) functions; /* from 2, each followed by its inner levels */
    PK_VEC(struct cost) costs;         /* from 1 */
    struct pk_map function_ids, cost_ids;
    uint32_t *own_costs, *call_costs; /* by node */
    int64_t *weights;                 /* by cost, then by column */
    int64_t totals[PK_MAX_MEASURES + 1];
    uint8_t *spelled; /* by string: a bit for each table that has it */
};

enum table { OBJECTS = 1, FILES = 2 };

static bool choose_columns(struct writer *writer, struct pk_error *err) {
    const struct pk_export *exported = writer->exported;
    bool ok = true;
    for (size_t i = 0; ok && i < exported->measures.count; i++) {
        size_t index = (exported->chosen + i) % exported->measures.count;
        const struct pk_export_measure *measure = &exported->measures.items[index];
        bool is_negative = false;
        for (size_t row = 0; row < exported->rows.count; row++)
            is_negative |= measure->weights.items[row] < 0;
        if (is_negative && !i)
            return pk_fail(err, PK_E_USAGE, "'%s' has negative weights, which the callgrind format cannot hold",
                           measure->name);
        ok = is_negative || pk_vec_push(&writer->columns, index, err);
    }
    return ok;
}

static bool find_function(struct writer *writer, const struct pk_frame *frame, uint32_t *id, struct pk_error *err) {
    uint64_t key = pk_pair(frame->function, frame->module);
    if ((*id = pk_map_get(&writer->function_ids, key)))
        return true;
    struct function outer = {frame->function, frame->module, .file = frame->file}, inner = outer;
    inner.is_inner = true;
    *id = (uint32_t)writer->functions.count;
    return pk_vec_push(&writer->functions, outer, err) && pk_vec_push(&writer->functions, inner, err) &&
           pk_map_set(&writer->function_ids, key, *id, err);
}

static bool find_cost(struct writer *writer, struct cost cost, uint32_t *id, struct pk_error *err) {
    struct pk_digest key = pk_digest_bytes(&cost, sizeof cost);
    if ((*id = pk_map_get_digest(&writer->cost_ids, key)))
        return true;
    cost.id = *id = (uint32_t)writer->costs.count;
    return pk_vec_push(&writer->costs, cost, err) && pk_map_set_digest(&writer->cost_ids, key, *id, err);
}

/* Sets `*functions`, by node. */
static bool find_functions(struct writer *writer, uint32_t **functions, struct pk_error *err) {
    const struct pk_tree *stacks = &writer->exported->stacks;
    const struct pk_run *run = writer->run;
    uint32_t *by_frame = NULL;
    bool ok = pk_array_new(by_frame, run->frames.count, err) && pk_vec_extend(&writer->functions, 2, err);
    for (size_t id = 1; ok && id < run->frames.count; id++)
        ok = find_function(writer, &run->frames.items[id], &by_frame[id], err);
    ok = ok && pk_tree_outermost(stacks, by_frame, (uint32_t)writer->functions.count, functions, err);
    for (uint32_t id = 1; ok && id < pk_tree_size(stacks); id++)
        (*functions)[id] = by_frame[stacks->nodes.items[id].key] + !(*functions)[id];
    free(by_frame);
    return ok;
}

static bool find_costs(struct writer *writer, struct pk_error *err) {
    const struct pk_export *exported = writer->exported;
    const struct pk_node *nodes = exported->stacks.nodes.items;
    const struct pk_frame *frames = writer->run->frames.items;
    uint32_t size = pk_tree_size(&exported->stacks), *functions = NULL, nameless = 0;
    struct pk_tree calls = {0}; /* the same tree, whose keys are costs */
    bool ok = find_functions(writer, &functions, err) && pk_vec_extend(&writer->costs, 1, err) &&
              pk_vec_extend(&calls.nodes, size, err) && pk_array_new(writer->own_costs, size, err) &&
              find_function(writer, &(struct pk_frame){0}, &nameless, err);
    for (uint32_t id = 1; ok && id < size; id++) {
        uint32_t parent = calls.nodes.items[id].parent = nodes[id].parent;
        const struct pk_frame *site = &frames[nodes[parent].key];
        ok = !parent ||
             find_cost(writer, (struct cost){functions[parent], functions[id], site->file, .line = site->line},
                       &calls.nodes.items[id].key, err);
    }
    for (size_t i = 0; ok && i < exported->rows.count; i++) {
        uint32_t node = exported->rows.items[i].node;
        const struct pk_frame *leaf = &frames[nodes[node].key];
        ok = find_cost(writer, (struct cost){node ? functions[node] : nameless, 0, leaf->file, .line = leaf->line},
                       &writer->own_costs[node], err);
    }
    ok = ok && pk_tree_outermost(&calls, NULL, (uint32_t)writer->costs.count, &writer->call_costs, err);
    pk_tree_fini(&calls);
    free(functions);
    return ok;
}

/* Costs are integers. Rounding the running sum instead of each weight keeps the total. */
static bool weigh_column(struct writer *writer, size_t column, struct pk_error *err) {
    const struct pk_export *exported = writer->exported;
    const pk_weight *weights = exported->measures.items[writer->columns.items[column]].weights.items;
    size_t width = writer->columns.count;
    int64_t *subtrees;
    pk_weight sum = 0;
    if (!pk_array_new(subtrees, pk_tree_size(&exported->stacks), err))
        return false;
    for (size_t i = 0; i < exported->rows.count; i++) {
        uint32_t node = exported->rows.items[i].node;
        int64_t weight = pk_weight_round(sum += weights[i]) - writer->totals[column];
        writer->totals[column] += weight;
        writer->weights[writer->own_costs[node] * width + column] += weight;
        subtrees[node] += weight;
    }
    for (uint32_t id = pk_tree_size(&exported->stacks) - 1; id > 0; id--) {
        subtrees[exported->stacks.nodes.items[id].parent] += subtrees[id];
        if (writer->call_costs[id])
            writer->weights[writer->call_costs[id] * width + column] += subtrees[id];
    }
    free(subtrees);
    return true;
}

static void write_path(struct writer *writer, const char *key, enum table table, pk_string_id path) {
    pk_out_printf(writer->out, "%s=(%u)", key, path + 1);
    if (!(writer->spelled[path] & table)) {
        pk_out_char(writer->out, ' ');
        pk_escape_plain(writer->out, path ? pk_run_text(writer->run, path) : "???");
    }
    writer->spelled[path] |= (uint8_t)table;
    pk_out_char(writer->out, '\n');
}

static void write_function(struct writer *writer, uint32_t id, bool is_callee) {
    struct function *function = &writer->functions.items[id];
    write_path(writer, is_callee ? "cob" : "\nob", OBJECTS, function->module);
    write_path(writer, is_callee ? "cfi" : "fl", FILES, function->file);
    pk_out_printf(writer->out, "%s=(%u)", is_callee ? "cfn" : "fn", id);
    if (!function->is_named) {
        const char *name = pk_run_text(writer->run, function->name);
        pk_out_char(writer->out, ' ');
        pk_escape_plain(writer->out, pk_text_trim(pk_text_of(name)).length ? name : PK_NO_FRAMES_NAME);
        pk_out_string(writer->out, function->is_inner ? "'2" : "");
    }
    function->is_named = true;
    pk_out_char(writer->out, '\n');
}

static void write_weights(const struct writer *writer, const int64_t *weights) {
    for (size_t i = 0; i < writer->columns.count; i++) {
        pk_out_char(writer->out, ' ');
        pk_out_int(writer->out, weights[i]);
    }
    pk_out_char(writer->out, '\n');
}

static void write_event(struct pk_out *out, const struct pk_export_measure *measure) {
    pk_out_char(out, ' ');
    for (const char *c = measure->name; *c; c++)
        pk_out_bytes(out, *c > ' ' && *c <= '~' ? c : "_", 1);
    if (strcmp(measure->unit, PK_UNIT_NS) == 0 || strcmp(measure->unit, PK_UNIT_BYTES) == 0)
        pk_out_printf(out, "_(%s)", measure->unit);
}

static void write_header(struct writer *writer) {
    const struct pk_export *exported = writer->exported;
    struct pk_out *out = writer->out;
    pk_string_id command = writer->run->profiles.items[0].command;
    pk_out_string(out, "# callgrind format\nversion: 1\ncreator: profkit " PK_VERSION "\ncmd: ");
    pk_escape_plain(out, pk_run_text(writer->run, command ? command : writer->run->name));
    pk_out_string(out, "\ndesc: Calls: not counted\n");
    for (size_t i = 0; i < pk_notes_count(&exported->notes); i++) {
        pk_out_string(out, "desc: Note: ");
        pk_escape_plain(out, pk_notes_get(&exported->notes, i));
        pk_out_char(out, '\n');
    }
    pk_out_string(out, "positions: line\nevents:");
    for (size_t i = 0; i < writer->columns.count; i++)
        write_event(out, &exported->measures.items[writer->columns.items[i]]);
    pk_out_string(out, "\nsummary:");
    write_weights(writer, writer->totals);
}

static int compare_costs(const void *left, const void *right) {
    const struct cost *a = left, *b = right;
    return PK_ORDER(pk_pair(a->function, a->id), pk_pair(b->function, b->id));
}

static void write_costs(struct writer *writer) {
    static const int64_t nothing[PK_MAX_MEASURES + 1];
    struct cost last = {0};
    pk_vec_sort(&writer->costs, compare_costs);
    for (size_t i = 1; i < writer->costs.count; i++) {
        struct cost cost = writer->costs.items[i];
        const int64_t *weights = &writer->weights[cost.id * writer->columns.count];
        if (memcmp(weights, nothing, writer->columns.count * sizeof *weights) == 0)
            continue;
        if (cost.function != last.function) {
            write_function(writer, cost.function, false);
            last.file = writer->functions.items[cost.function].file;
        }
        if (cost.file != last.file)
            write_path(writer, "fi", FILES, cost.file);
        if (cost.callee) {
            write_function(writer, cost.callee, true);
            pk_out_string(writer->out, "calls=1 0\n"); /* readers skip a call that was made 0 times */
        }
        pk_out_uint(writer->out, cost.line);
        write_weights(writer, weights);
        last = cost;
    }
    pk_out_string(writer->out, "\ntotals:");
    write_weights(writer, writer->totals);
}

bool pk_render_callgrind(struct pk_out *out, const struct pk_export *exported, struct pk_error *err) {
    struct writer writer = {.exported = exported, .run = exported->run, .out = out};
    bool ok = choose_columns(&writer, err) && find_costs(&writer, err) &&
              pk_array_new(writer.weights, writer.costs.count * writer.columns.count, err) &&
              pk_array_new(writer.spelled, pk_strtab_size(&writer.run->strings), err);
    for (size_t column = 0; ok && column < writer.columns.count; column++)
        ok = weigh_column(&writer, column, err);
    if (ok) {
        write_header(&writer);
        write_costs(&writer);
    }
    pk_vec_free(&writer.columns);
    pk_vec_free(&writer.functions);
    pk_vec_free(&writer.costs);
    pk_map_fini(&writer.function_ids);
    pk_map_fini(&writer.cost_ids);
    free(writer.own_costs);
    free(writer.call_costs);
    free(writer.weights);
    free(writer.spelled);
    return ok;
}

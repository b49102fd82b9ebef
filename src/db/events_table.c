#include "db/events_table.h"

#include "base/escape.h"
#include "db/sql.h"
#include "model/events/replay.h"

#include <math.h>

enum column {
    RUN,
    PROFILE,
    TIME,
    KIND,
    NAME,
    WEIGHT,
    UNIT,
    OBJECTS,
    SIZE,
    TEMPORARY,
    THREAD,
    FUNCTION,
    STACK,
    LABELS,
    STACK_ID,
    LABELS_ID,
};

static const char schema[] =
    "CREATE TABLE events(run TEXT, profile INTEGER, time_ns INTEGER, kind TEXT, name TEXT, weight, unit TEXT, objects,"
    " size INTEGER, temporary INTEGER, thread TEXT, function TEXT, stack TEXT, labels TEXT, stack_id INTEGER,"
    " labels_id INTEGER)";

/* The conditions that spare work, in the order of their values. SQLite still checks each of them on every row. */
enum hint { OF_RUN, OF_KIND, AT_TIME, NOT_BEFORE, NOT_AFTER, HINT_COUNT };

struct table {
    sqlite3_vtab base;
    struct pk_store *store;
};

struct cursor {
    sqlite3_vtab_cursor base;
    struct pk_store *store;
    PK_VEC(int64_t) run_ids;
    size_t next_run;
    struct pk_run *run; /* NULL at the end */
    struct pk_replay wanted, replay;
    int64_t row;
    struct pk_out text;
};

static int connect_table(sqlite3 *db, void *store, int argc, const char *const *argv, sqlite3_vtab **out, char **why) {
    (void)argc, (void)argv, (void)why;
    int status = sqlite3_declare_vtab(db, schema);
    if (status != SQLITE_OK)
        return status;
    struct table *table = calloc(1, sizeof *table);
    if (!table)
        return SQLITE_NOMEM;
    table->store = store;
    *out = &table->base;
    return SQLITE_OK;
}

static int disconnect_table(sqlite3_vtab *table) {
    free(table);
    return SQLITE_OK;
}

static bool gives_hint(sqlite3_index_info *info, int index, enum hint hint) {
    int column = info->aConstraint[index].iColumn, op = info->aConstraint[index].op;
    if (hint == OF_RUN || hint == OF_KIND)
        return column == (hint == OF_RUN ? RUN : KIND) && op == SQLITE_INDEX_CONSTRAINT_EQ &&
               sqlite3_stricmp(sqlite3_vtab_collation(info, index), "BINARY") == 0;
    if (column != TIME)
        return false;
    if (hint == AT_TIME)
        return op == SQLITE_INDEX_CONSTRAINT_EQ;
    return hint == NOT_BEFORE ? op == SQLITE_INDEX_CONSTRAINT_GE || op == SQLITE_INDEX_CONSTRAINT_GT
                              : op == SQLITE_INDEX_CONSTRAINT_LE || op == SQLITE_INDEX_CONSTRAINT_LT;
}

static int plan(sqlite3_vtab *table, sqlite3_index_info *info) {
    (void)table;
    int values = 0;
    for (enum hint hint = OF_RUN; hint < HINT_COUNT; hint++) {
        for (int i = 0; i < info->nConstraint && !(info->idxNum >> hint & 1); i++) {
            if (info->aConstraint[i].usable && gives_hint(info, i, hint)) {
                info->aConstraintUsage[i].argvIndex = ++values;
                info->idxNum |= 1 << hint;
            }
        }
    }
    /* A hint saves little beside starting over, so in a join this table belongs in the outer loop. */
    info->estimatedCost = 1e12 - values * 1e10;
    info->estimatedRows = 1000000;
    return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *table, sqlite3_vtab_cursor **out) {
    struct cursor *cursor = calloc(1, sizeof *cursor);
    if (!cursor)
        return SQLITE_NOMEM;
    cursor->store = ((struct table *)table)->store;
    *out = &cursor->base;
    return SQLITE_OK;
}

static void leave_run(struct cursor *cursor) {
    pk_replay_fini(&cursor->replay);
    pk_run_free(cursor->run);
    cursor->run = NULL;
}

static int close_cursor(sqlite3_vtab_cursor *base) {
    struct cursor *cursor = (struct cursor *)base;
    leave_run(cursor);
    pk_vec_free(&cursor->run_ids);
    pk_out_fini(&cursor->text);
    free(cursor);
    return SQLITE_OK;
}

static int report(struct cursor *cursor, const struct pk_error *err) {
    sqlite3_free(cursor->base.pVtab->zErrMsg);
    cursor->base.pVtab->zErrMsg = sqlite3_mprintf("%s", err->text);
    return SQLITE_ERROR;
}

static int next_row(sqlite3_vtab_cursor *base) {
    struct cursor *cursor = (struct cursor *)base;
    struct pk_error err;
    cursor->row++;
    for (;;) {
        if (cursor->run && !pk_replay_next(&cursor->replay, &err))
            return report(cursor, &err);
        if (cursor->run && !cursor->replay.at_end)
            return SQLITE_OK;
        leave_run(cursor);
        if (cursor->next_run == cursor->run_ids.count)
            return SQLITE_OK;
        if (!pk_store_load(cursor->store, cursor->run_ids.items[cursor->next_run++], &cursor->run, &err))
            return report(cursor, &err);
        cursor->replay = cursor->wanted;
        cursor->replay.run = cursor->run;
    }
}

static bool add_run_id(void *context, sqlite3_stmt *row, struct pk_error *err) {
    struct cursor *cursor = context;
    return pk_vec_push(&cursor->run_ids, sqlite3_column_int64(row, 0), err);
}

/* A bound that is not a number, or has lost digits as a double, is only made wider. */
static int64_t time_bound(sqlite3_value *value, int direction) {
    int type = value ? sqlite3_value_type(value) : SQLITE_NULL;
    if (type != SQLITE_INTEGER && type != SQLITE_FLOAT)
        return direction * INT64_MAX;
    return (int64_t)fmax(-0x1p62, fmin(0x1p62, sqlite3_value_double(value))) + direction * (int64_t)1024;
}

static const char *text_hint(sqlite3_value *value) {
    return value && sqlite3_value_type(value) == SQLITE_TEXT ? (const char *)sqlite3_value_text(value) : NULL;
}

static int start(sqlite3_vtab_cursor *base, int given, const char *unused, int argc, sqlite3_value **argv) {
    (void)unused, (void)argc;
    struct cursor *cursor = (struct cursor *)base;
    sqlite3_value *hints[HINT_COUNT] = {0};
    for (enum hint hint = OF_RUN; hint < HINT_COUNT; hint++)
        hints[hint] = given >> hint & 1 ? *argv++ : NULL;
    if (hints[AT_TIME])
        hints[NOT_BEFORE] = hints[NOT_AFTER] = hints[AT_TIME];
    const char *run = text_hint(hints[OF_RUN]), *kind = text_hint(hints[OF_KIND]);
    leave_run(cursor);
    cursor->run_ids.count = cursor->next_run = 0;
    cursor->wanted = (struct pk_replay){.from = time_bound(hints[NOT_BEFORE], -1),
                                        .to = time_bound(hints[NOT_AFTER], 1),
                                        .streams = kind ? 1u << pk_stream_of(kind) : ~0u};
    struct pk_error err;
    if (!pk_sql_each(cursor->store,
                     "SELECT id FROM pk_runs r WHERE (?1 IS NULL OR name = ?1)"
                     " AND EXISTS (SELECT 1 FROM pk_chunks WHERE run = r.id) ORDER BY sequence",
                     PK_VALUES(run ? PK_STRING(run) : PK_NULL), add_run_id, cursor, &err))
        return report(cursor, &err);
    return next_row(base);
}

static int is_at_end(sqlite3_vtab_cursor *base) {
    return !((struct cursor *)base)->run;
}

static struct pk_value label_value(const struct pk_run *run, pk_labels_id labels, const char *key) {
    pk_string_id id = pk_strtab_find(&run->strings, pk_text_of(key));
    const struct pk_label *label = id ? pk_run_find_label(run, labels, id) : NULL;
    return !label ? PK_NULL : label->is_number ? PK_INT(label->number) : PK_STRING(pk_run_text(run, label->text));
}

static struct pk_value labels_value(const struct pk_run *run, pk_labels_id id, struct pk_out *json) {
    struct pk_labels labels = run->label_sets.items[id];
    pk_out_char(json, '{');
    for (size_t i = 0; i < labels.count; i++) {
        pk_out_string(json, i ? "," : "");
        pk_escape_json(json, pk_run_text(run, labels.items[i].key));
        pk_out_char(json, ':');
        if (labels.items[i].is_number)
            pk_out_int(json, labels.items[i].number);
        else
            pk_escape_json(json, pk_run_text(run, labels.items[i].text));
    }
    pk_out_char(json, '}');
    return PK_TEXT(pk_out_text(json));
}

/* The names from the root to the leaf, joined by semicolons. */
static struct pk_value stack_value(const struct pk_run *run, pk_stack_id leaf, struct pk_out *text) {
    size_t length = 0;
    for (pk_stack_id stack = leaf; stack; stack = pk_run_parent(run, stack))
        length += 1 + pk_strtab_text(&run->strings, pk_run_leaf(run, stack)->function).length;
    char *room = length ? pk_out_room(text, length) : NULL;
    if (!room)
        return PK_STRING("");
    char *at = room + length;
    for (pk_stack_id stack = leaf; stack; stack = pk_run_parent(run, stack)) {
        struct pk_text name = pk_strtab_text(&run->strings, pk_run_leaf(run, stack)->function);
        at -= name.length;
        memcpy(at, name.at, name.length);
        *--at = ';';
    }
    return PK_TEXT(pk_text_between(room + 1, room + length));
}

static struct pk_value column_value(struct cursor *cursor, enum column column) {
    const struct pk_run *run = cursor->run;
    const struct pk_event *event = &cursor->replay.event;
    if (column >= SIZE && !event->has_stack)
        return PK_NULL;
    switch (column) {
    case RUN:
        return PK_STRING(pk_run_text(run, run->name));
    case PROFILE:
        return PK_INT(event->profile);
    case TIME:
        return PK_INT(event->time);
    case KIND:
        return PK_STRING(event->kind);
    case NAME:
        return event->name ? PK_STRING(event->name) : PK_NULL;
    case WEIGHT:
        return event->unit ? pk_value_of_weight(event->weight) : PK_NULL;
    case UNIT:
        return event->unit ? PK_STRING(event->unit) : PK_NULL;
    case OBJECTS:
        return event->has_objects ? pk_value_of_weight(event->objects) : PK_NULL;
    case SIZE:
        return label_value(run, event->labels, PK_LABEL_SIZE);
    case TEMPORARY:
        return strcmp(event->kind, "free") == 0 ? PK_INT(event->is_temporary) : PK_NULL;
    case THREAD:
        return label_value(run, event->labels, PK_LABEL_THREAD);
    case FUNCTION:
        return event->stack ? PK_STRING(pk_run_text(run, pk_run_leaf(run, event->stack)->function)) : PK_NULL;
    case STACK:
        return stack_value(run, event->stack, &cursor->text);
    case LABELS:
        return labels_value(run, event->labels, &cursor->text);
    default:
        return PK_INT(column == STACK_ID ? event->stack : event->labels);
    }
}

static int read_column(sqlite3_vtab_cursor *base, sqlite3_context *result, int column) {
    struct cursor *cursor = (struct cursor *)base;
    pk_out_clear(&cursor->text);
    struct pk_value value = column_value(cursor, (enum column)column);
    if (value.type == PK_VALUE_INT)
        sqlite3_result_int64(result, value.whole);
    else if (value.type == PK_VALUE_REAL)
        sqlite3_result_double(result, value.real);
    else if (value.type == PK_VALUE_TEXT)
        sqlite3_result_text64(result, value.bytes.at, value.bytes.length, SQLITE_TRANSIENT, SQLITE_UTF8);
    return cursor->text.failure ? SQLITE_NOMEM : SQLITE_OK;
}

static int read_row_id(sqlite3_vtab_cursor *base, sqlite3_int64 *id) {
    *id = ((struct cursor *)base)->row;
    return SQLITE_OK;
}

bool pk_events_table_register(struct pk_store *store, struct pk_error *err) {
    /* Without xCreate, the module is itself a table. */
    static const sqlite3_module module = {
        .xConnect = connect_table,
        .xBestIndex = plan,
        .xDisconnect = disconnect_table,
        .xOpen = open_cursor,
        .xClose = close_cursor,
        .xFilter = start,
        .xNext = next_row,
        .xEof = is_at_end,
        .xColumn = read_column,
        .xRowid = read_row_id,
    };
    return sqlite3_create_module(store->db, "events", &module, store) == SQLITE_OK || pk_fail_sql(store, err);
}

/* CPython 3.9 to 3.14, as built by default for a 64-bit machine. The offsets are those of its headers. */
#include "interpreter/interpreter.h"

enum { OLDEST = 9, NEWEST = 14, MAX_THREADS = 1 << 16, MAX_LINE_TABLE_BYTES = 8 << 20 };

/* The same in all versions. */
enum { OBJECT_TYPE = 8, OBJECT_LENGTH = 16, BYTES_DATA = 32, STRING_FLAGS = 32 };

struct layout {
    uint16_t first_interpreter, next_interpreter, first_thread;
    uint16_t next_thread, thread_id, thread_frame;
    uint16_t previous, code, position, owner;
    uint16_t file, name, first_line, line_table, bytecode;
    uint16_t ascii_data, other_data;
};

// clang-format off
static const struct layout layouts[NEWEST - OLDEST + 1] = {
    /* runtime          thread       frame             code                     string */
    {32,     0,    8,   8, 176, 24,  24, 32, 104,  0,  104, 112, 40, 120,   0,  48, 72}, /* 3.9 */
    {32,     0,    8,   8, 176, 24,  24, 32,  96,  0,  104, 112, 40, 120,   0,  48, 72},
    {40,     0,   16,   8, 152, 56,  48, 32,  56, 68,  112, 128, 72, 136, 184,  48, 72},
    {40,     0,   72,   8, 136, 56,   8,  0,  56, 70,  112, 128, 68, 136, 192,  40, 56},
    {632, 7264, 7344,   8, 152, 72,   8,  0,  56, 70,  112, 128, 68, 136, 200,  40, 56},
    {808, 7272, 7344,   8, 152, 72,   8,  0,  56, 74,  112, 128, 68, 136, 208,  40, 56}, /* 3.14 */
};

/* From 3.13 the runtime starts with a table of offsets, which holds where a patch release or a distribution has moved a
 * field. These say where in that table each one is. */
static const struct layout listed_at[] = {
    {40, 64, 72,  168, 192, 184,  232, 240, 248, 264,  280, 296, 312, 304, 344,  0, 0}, /* 3.13 */
    {40, 64, 72,  192, 216, 208,  256, 264, 272, 288,  320, 336, 352, 344, 384,  0, 0},
};
// clang-format on

struct __attribute__((may_alias)) cpython {
    struct layout at;
    uint64_t runtime, code_type;
    uint64_t (*this_thread)(void);
    int (*is_finalizing)(void);
    struct pk_export evaluate;
};
_Static_assert(sizeof(struct cpython) <= sizeof((struct pk_interpreter *)0)->own, "it has to fit");

static const struct cpython *own(const struct pk_interpreter *interpreter) {
    return (const struct cpython *)interpreter->own;
}

static bool has(const struct pk_exports *exports, const char *function) {
    return pk_exported(exports, function).address;
}

/* Before 3.11 only a call gives the version, but each added functions. */
static enum pkp_unread read_version(struct pk_interpreter *interpreter, const struct pk_exports *exports) {
    enum { RELEASE_CANDIDATE = 0xc };
    uint64_t version = pk_host_word(exports->memory, pk_exported(exports, "Py_Version").address);
    if (!version)
        version = has(exports, "Py_NewRef") ? 0x030a00f0 : has(exports, "PyFrame_GetCode") ? 0x030900f0 : 0;
    interpreter->major = version >> 24 & 0xff;
    interpreter->minor = version >> 16 & 0xff;
    if (interpreter->major != 3 || interpreter->minor < OLDEST || interpreter->minor > NEWEST)
        return PKP_UNREAD_VERSION;
    if ((version >> 4 & 0xf) < RELEASE_CANDIDATE)
        return PKP_UNREAD_PREVIEW;
    if (has(exports, "_Py_NegativeRefcount"))
        return PKP_UNREAD_DEBUG;
    return has(exports, "_Py_MergeZeroLocalRefcount") ? PKP_UNREAD_FREE_THREADED : 0;
}

static void take_listed_offsets(struct cpython *python, const struct pk_exports *exports, const struct layout *places) {
    struct pk_host_memory *memory = exports->memory;
    uint64_t table = pk_exported(exports, "_PyRuntime").address;
    uint16_t offsets[sizeof *places / sizeof(uint16_t)], listed[sizeof *places / sizeof(uint16_t)];
    if (pk_host_word(memory, table) != pk_word_in((const unsigned char *)"xdebugpy", 0))
        return;
    memcpy(offsets, &python->at, sizeof offsets);
    memcpy(listed, places, sizeof listed);
    for (size_t i = 0; i < sizeof listed / sizeof *listed; i++)
        if (listed[i])
            offsets[i] = (uint16_t)pk_host_word(memory, table + listed[i]);
    memcpy(&python->at, offsets, sizeof offsets);
}

static bool is_within(size_t bytes, const uint16_t *words, size_t count) {
    while (count && words[count - 1] + sizeof(uint64_t) <= bytes)
        count--;
    return !count;
}

static size_t frame_bytes_of(const struct layout *at) {
    return at->owner ? at->owner + 1U : at->position + sizeof(uint64_t);
}

/* Before 3.11 a code's fields end with its line table. */
static size_t code_bytes(const struct layout *at) {
    return at->bytecode ? at->bytecode : at->line_table + sizeof(uint64_t);
}

static bool open_cpython(struct pk_interpreter *interpreter, const struct pk_exports *exports) {
    struct cpython *python = (struct cpython *)interpreter->own;
    if (!has(exports, "PyGILState_GetThisThreadState"))
        return false;
    if ((interpreter->unread = read_version(interpreter, exports)))
        return true;
    const char *is_finalizing = interpreter->minor >= 13 ? "Py_IsFinalizing" : "_Py_IsFinalizing";
    *python = (struct cpython){.at = layouts[interpreter->minor - OLDEST],
                               .runtime = pk_exported_variable(exports, "_PyRuntime"),
                               .code_type = pk_exported_variable(exports, "PyCode_Type"),
                               .this_thread =
                                   (uint64_t(*)(void))pk_exported(exports, "PyGILState_GetThisThreadState").address,
                               .is_finalizing = (int (*)(void))pk_exported(exports, is_finalizing).address,
                               .evaluate = pk_exported(exports, "_PyEval_EvalFrameDefault")};
    if (interpreter->minor >= 13)
        take_listed_offsets(python, exports, &listed_at[interpreter->minor - 13]);
    const struct layout *at = &python->at;
    if (!python->runtime || !python->code_type || !python->is_finalizing || frame_bytes_of(at) > PK_MAX_VIEW_BYTES ||
        code_bytes(at) > PK_MAX_VIEW_BYTES ||
        !is_within(frame_bytes_of(at), (const uint16_t[]){at->previous, at->code, at->position}, 3) ||
        !is_within(code_bytes(at), (const uint16_t[]){at->file, at->name, at->first_line, at->line_table}, 4))
        interpreter->unread = PKP_UNREAD_BUILD;
    return true;
}

/* At its end the interpreter frees the states of the threads that still run. */
static uint64_t own_thread(const struct pk_interpreter *interpreter, bool *settled) {
    *settled &= !own(interpreter)->is_finalizing();
    return own(interpreter)->this_thread();
}

static bool has_cframes(unsigned minor) {
    return minor == 11 || minor == 12;
}

/* A _PyCFrame holds its innermost frame and then the _PyCFrame before it. */
static uint64_t frame_in_cframe(unsigned minor, uint64_t cframe) {
    return cframe + (minor == 11 ? 8 : 0);
}

/* A new thread's state has its creator's id until it runs, and a thread has one state in each interpreter. */
static bool is_running_as(const struct pk_interpreter *interpreter, struct pk_host_memory *memory, uint64_t thread,
                          uint64_t descriptor) {
    const struct layout *at = &own(interpreter)->at;
    if (descriptor - pk_host_word(memory, thread + at->thread_id) >= PK_HOST_PAGE)
        return false;
    uint64_t frame = pk_host_word(memory, thread + at->thread_frame);
    return has_cframes(interpreter->minor) ? pk_host_word(memory, frame_in_cframe(interpreter->minor, frame)) : frame;
}

static uint64_t find_thread(const struct pk_interpreter *interpreter, struct pk_host_memory *memory,
                            uint64_t descriptor, uint64_t last) {
    const struct layout *at = &own(interpreter)->at;
    if (last && is_running_as(interpreter, memory, last, descriptor))
        return last;
    size_t steps = 0;
    for (uint64_t each = pk_host_word(memory, own(interpreter)->runtime + at->first_interpreter);
         each && steps++ < MAX_THREADS; each = pk_host_word(memory, each + at->next_interpreter))
        for (uint64_t thread = pk_host_word(memory, each + at->first_thread); thread && steps++ < MAX_THREADS;
             thread = pk_host_word(memory, thread + at->next_thread))
            if (is_running_as(interpreter, memory, thread, descriptor))
                return thread;
    return 0;
}

/* Each native call of the evaluation loop runs some frames. Up to 3.10 it is one. In 3.11 the first is marked, and the
 * call's _PyCFrame is on the native stack. Later a frame of the interpreter's own comes first, and is there itself.
 * Returns 0 if the chain is broken, as it is for a few instructions when such a call begins. */
static inline __attribute__((always_inline)) size_t walk_frames(const struct pk_interpreter *interpreter,
                                                                unsigned minor, struct pk_host_memory *memory,
                                                                uint64_t frame, uint64_t cframe, struct pk_call *calls,
                                                                size_t capacity) {
    enum { OWNED_BY_INTERPRETER = 3, LAST_OWNER = 4, REFERENCE_TAGS = 3 };
    const struct layout at = minor < 13 ? layouts[minor - OLDEST] : own(interpreter)->at;
    size_t frame_bytes = frame_bytes_of(&at), count = 0, anchored = 0;
    for (size_t step = 0; frame && count < capacity && step < 2 * capacity; step++) {
        const unsigned char *fields = frame % 8 ? NULL : pk_host_view(memory, frame, frame_bytes);
        unsigned owner = fields && minor >= 11 ? fields[at.owner] : 0;
        if (!fields || owner > LAST_OWNER)
            return 0;
        uint64_t code = pk_word_in(fields, at.code) & ~(uint64_t)REFERENCE_TAGS, anchor = 0;
        uint64_t previous = pk_word_in(fields, at.previous);
        int32_t position =
            minor >= 11 ? (int32_t)(pk_word_in(fields, at.position) - code) : pk_int_in(fields, at.position);
        if (minor >= 12 && owner >= OWNED_BY_INTERPRETER)
            anchor = frame;
        else
            calls[count++] = (struct pk_call){code, position, 0, PK_NO_ANCHOR};
        if (minor == 11 && owner) {
            anchor = cframe;
            cframe = pk_host_word(memory, frame_in_cframe(minor, cframe) + 8);
        }
        while (anchor && anchored < count)
            calls[anchored++].anchor = anchor;
        frame = previous;
    }
    /* Of a stack that is cut, the rest belong to one more native call, wherever that is. */
    for (uint64_t anchor = anchored ? calls[anchored - 1].anchor : 0; frame && minor >= 11 && anchored < count;)
        calls[anchored++].anchor = minor == 11 ? cframe : anchor ? PK_NO_ANCHOR : 0;
    return count;
}

static bool is_code(const struct pk_interpreter *interpreter, struct pk_host_memory *memory, uint64_t object) {
    return pk_host_word(memory, object + OBJECT_TYPE) == own(interpreter)->code_type;
}

static inline __attribute__((always_inline)) size_t walk_version(const struct pk_interpreter *interpreter,
                                                                 unsigned minor, struct pk_host_memory *memory,
                                                                 uint64_t thread, struct pk_call *calls,
                                                                 size_t capacity) {
    uint64_t current = pk_host_word(memory, thread + own(interpreter)->at.thread_frame);
    if (!has_cframes(minor))
        return walk_frames(interpreter, minor, memory, current, 0, calls, capacity);
    /* A new _PyCFrame is linked before it is filled. */
    for (int attempt = 0; attempt < 2; attempt++) {
        uint64_t slot = frame_in_cframe(minor, current);
        size_t count = walk_frames(interpreter, minor, memory, pk_host_word(memory, slot), current, calls, capacity);
        if (count && is_code(interpreter, memory, calls->code))
            return count;
        current = pk_host_word(memory, slot + 8);
    }
    return 0;
}

/* Exact mode comes here for every object, so each kind of frame gets its own copy of the loop. */
static size_t walk(const struct pk_interpreter *interpreter, struct pk_host_memory *memory, uint64_t thread,
                   struct pk_call *calls, size_t capacity) {
    switch (interpreter->minor) {
    case 9:
        return walk_version(interpreter, 9, memory, thread, calls, capacity);
    case 10:
        return walk_version(interpreter, 10, memory, thread, calls, capacity);
    case 11:
        return walk_version(interpreter, 11, memory, thread, calls, capacity);
    case 12:
        return walk_version(interpreter, 12, memory, thread, calls, capacity);
    default:
        return walk_version(interpreter, 13, memory, thread, calls, capacity);
    }
}

static uint64_t frame_size(const struct pk_native_stack *native, size_t i) {
    return i && native->cfas[i] != UINT64_MAX ? native->cfas[i] - native->cfas[i - 1] : 0;
}

/* The compiler may have moved part of the loop out of its symbol. There it is known by the size of its frame. */
static bool evaluates(const struct cpython *python, const struct pk_native_stack *native, size_t i, uint64_t size) {
    uint64_t address = native->words[i] & ((UINT64_C(1) << PK_ADDRESS_BITS) - 1);
    return address - python->evaluate.address < python->evaluate.size || (size && frame_size(native, i) == size);
}

static size_t count_loops(const struct cpython *python, const struct pk_native_stack *native, uint64_t size) {
    size_t loops = 0;
    for (size_t i = 0; i < native->count; i++)
        loops += evaluates(python, native, i, size);
    return loops;
}

/* Up to 3.10, the frames pair off with the native calls of the loop. */
static void anchor(const struct pk_interpreter *interpreter, const struct pk_native_stack *native,
                   struct pk_call *calls, size_t count) {
    const struct cpython *python = own(interpreter);
    if (interpreter->minor > 10)
        return;
    uint64_t size = 0;
    size_t loops = count_loops(python, native, 0), paired = 0;
    for (size_t i = native->count; loops < count && !size && i--;)
        size = evaluates(python, native, i, 0) ? frame_size(native, i) : 0;
    loops = count_loops(python, native, size);
    /* A call that has just begun has no frame yet. */
    size_t spare = loops == count + 1;
    for (size_t i = 0; i < native->count && paired < count + spare; i++)
        if (evaluates(python, native, i, size) && paired++ >= spare)
            calls[paired - spare - 1].anchor = native->cfas[i] - 1;
}

static char *put_utf8(char *to, uint32_t point) {
    /* Python holds the bytes of a file's name that are no UTF-8 as surrogates. */
    if (point < 0x80 || point - 0xdc80 < 0x80) {
        *to++ = (char)(point ? point & 0xff : '?');
        return to;
    }
    unsigned tail = point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    *to++ = (char)(0xff80 >> tail | (point >> 6 * tail & 0x3f));
    while (tail--)
        *to++ = (char)(0x80 | (point >> 6 * tail & 0x3f));
    return to;
}

/* Writes at most PKP_MAX_TEXT bytes, the last a NUL, and returns their end, or NULL. */
static char *copy_string(const struct layout *at, struct pk_host_memory *memory, uint64_t string, char *to) {
    enum { COMPACT = 0x20, ASCII = 0x40, LONGEST_CHARACTER = 4 };
    const unsigned char *fields = pk_host_view(memory, string, STRING_FLAGS + 1);
    unsigned flags = fields ? fields[STRING_FLAGS] : 0, width = flags >> 2 & 7;
    if (!(flags & COMPACT) || (width != 1 && width != 2 && width != 4))
        return NULL;
    uint64_t length = pk_word_in(fields, OBJECT_LENGTH);
    length = length < PK_MAX_VIEW_BYTES / width ? length : PK_MAX_VIEW_BYTES / width;
    const unsigned char *data =
        pk_host_view(memory, string + (flags & ASCII ? at->ascii_data : at->other_data), (length ? length : 1) * width);
    if (!data)
        return NULL;
    const char *last = to + PKP_MAX_TEXT - LONGEST_CHARACTER - 1;
    for (; length && to <= last; length--, data += width)
        to = put_utf8(to, width == 1   ? *data
                          : width == 2 ? (uint32_t)(*data | data[1] << 8)
                                       : (uint32_t)pk_int_in(data, 0));
    *to = '\0';
    return to + 1;
}

/* The bytes of a line table, a view at a time. */
struct table {
    struct pk_host_memory *memory;
    uint64_t address, left;
    const unsigned char *at, *end;
};

static bool has_more(struct table *table) {
    if (table->at != table->end)
        return true;
    size_t bytes = table->left < PK_MAX_VIEW_BYTES ? table->left : PK_MAX_VIEW_BYTES;
    table->at = bytes ? pk_host_view(table->memory, table->address, bytes) : NULL;
    table->end = table->at ? table->at + bytes : NULL;
    table->address += bytes;
    table->left = table->at ? table->left - bytes : 0;
    return table->at;
}

static unsigned next_byte(struct table *table) {
    return has_more(table) ? *table->at++ : 0;
}

/* These return how many lines after the first the code at `offset` is. A pair is a step in bytes and one in lines. */

static int64_t lines_in_3_9(struct table *table, int64_t offset) {
    int64_t lines = 0;
    while (has_more(table) && (offset -= next_byte(table)) >= 0)
        lines += (int8_t)next_byte(table);
    return lines;
}

static int64_t lines_in_3_10(struct table *table, int64_t offset) {
    enum { NO_LINE = 0x80 };
    int64_t lines = 0;
    while (offset >= 0 && has_more(table)) {
        offset -= next_byte(table);
        unsigned step = next_byte(table);
        lines += step == NO_LINE ? 0 : (int8_t)step;
    }
    return lines;
}

/* Six bits a byte, and the sign in the lowest. */
static int64_t next_signed(struct table *table) {
    uint64_t value = 0;
    for (unsigned shift = 0, byte = 0x40; byte & 0x40 && shift < 36; shift += 6) {
        byte = next_byte(table);
        value |= (uint64_t)(byte & 0x3f) << shift;
    }
    return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* Only an entry's first byte has the top bit, above its form and its length in code units. */
static int64_t lines_in_locations(struct table *table, int64_t offset) {
    enum { ONE_LINE = 10, NO_COLUMNS = 13, NO_LOCATION = 15 };
    int64_t lines = 0;
    while (offset >= 0 && has_more(table)) {
        unsigned byte = next_byte(table), form = byte >> 3 & 0xf;
        if (!(byte & 0x80))
            continue;
        offset -= 2 * (int64_t)((byte & 7) + 1);
        if (form >= ONE_LINE && form != NO_LOCATION)
            lines += form < NO_COLUMNS ? form - ONE_LINE : next_signed(table);
    }
    return lines;
}

static bool describe(const struct pk_interpreter *interpreter, struct pk_host_memory *memory,
                     const struct pk_call *call, struct pk_source_place *place) {
    enum { FIRST_TRACEABLE_TO_BYTECODE = 16 };
    const struct layout *at = &own(interpreter)->at;
    const unsigned char *code = pk_host_view(memory, call->code, code_bytes(at));
    if (!code || pk_word_in(code, OBJECT_TYPE) != own(interpreter)->code_type)
        return false;
    int64_t offset = interpreter->minor == 10 ? 2 * (int64_t)call->position : (int64_t)call->position - at->bytecode;
    /* The call is still being set up, or is a shim of the interpreter's. */
    if (at->bytecode && offset < 2 * (int64_t)pk_int_in(code, at->bytecode - FIRST_TRACEABLE_TO_BYTECODE))
        return false;
    uint64_t name = pk_word_in(code, at->name), file = pk_word_in(code, at->file);
    uint64_t lines = pk_word_in(code, at->line_table);
    int64_t first_line = pk_int_in(code, at->first_line);
    char *end = copy_string(at, memory, name, place->text);
    struct table table = {memory, lines + BYTES_DATA, pk_host_word(memory, lines + OBJECT_LENGTH), NULL, NULL};
    if (!end || !*place->text || !copy_string(at, memory, file, end) || table.left > MAX_LINE_TABLE_BYTES)
        return false;
    int64_t line = first_line + (interpreter->minor == 9    ? lines_in_3_9(&table, offset)
                                 : interpreter->minor == 10 ? lines_in_3_10(&table, offset)
                                                            : lines_in_locations(&table, offset));
    place->line = (uint32_t)(line > 0 ? line : first_line);
    place->first_line = interpreter->minor <= 10 ? (uint32_t)first_line : 0;
    return true;
}

const struct pk_interpreter_kind pk_cpython = {.language = PKP_LANGUAGE_PYTHON,
                                               .open = open_cpython,
                                               .own_thread = own_thread,
                                               .find_thread = find_thread,
                                               .walk = walk,
                                               .anchor = anchor,
                                               .describe = describe};

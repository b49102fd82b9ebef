#include "model/measures.h"

#define RECORD(option) "Record it with `profkit record " option " -- COMMAND`."
#define RECORD_HEAP RECORD("--heap")
#define SAMPLE_MORE "Record a longer run, or sample more often."

static const struct pk_measure_type types[] = {
    {.name = "cpu",
     .unit = PK_UNIT_NS,
     .help = "time spent running",
     .heading = "CPU time",
     .noun = "CPU time",
     .how_to_record = RECORD("--cpu"),
     .if_empty = SAMPLE_MORE,
     .clock = PK_TIMES_CPU,
     .preference = 1},
    {.name = "wall",
     .is_waiting = true,
     .unit = PK_UNIT_NS,
     .help = "elapsed time, running or waiting",
     .heading = "Wall time",
     .noun = "elapsed time",
     .how_to_record = RECORD("--wall"),
     .if_empty = SAMPLE_MORE,
     .clock = PK_TIMES_WALL,
     .preference = 2},
    {.name = "samples",
     .unit = PK_UNIT_COUNT,
     .help = "the number of samples",
     .heading = "Samples",
     .noun = "the number of samples",
     .counts_samples = true,
     .preference = 5},
    {.name = "bytes",
     .unit = PK_UNIT_BYTES,
     .help = "bytes allocated on the heap",
     .heading = "Bytes allocated",
     .noun = "allocated memory",
     .pprof_name = "alloc_space",
     .if_empty = "`profkit record --heap=exact` sees every block.",
     .blocks = PK_BLOCKS_ALLOCATED,
     .partner = "allocs",
     .preference = 3,
     .is_heap = true,
     .how_to_record = RECORD_HEAP},
    {.name = "allocs",
     .unit = PK_UNIT_COUNT,
     .help = "blocks allocated on the heap",
     .heading = "Allocations",
     .noun = "the number of allocations",
     .pprof_name = "alloc_objects",
     .blocks = PK_BLOCKS_ALLOCATED,
     .counts_blocks = true,
     .is_steady = true,
     .partner = "bytes",
     .is_heap = true,
     .how_to_record = RECORD_HEAP},
    {.name = "live",
     .unit = PK_UNIT_BYTES,
     .help = "heap bytes not yet freed, at the end or at --at",
     .heading = "Live bytes",
     .noun = "memory in use",
     .pprof_name = "inuse_space",
     .form = PK_FORM_LEVEL,
     .blocks = PK_BLOCKS_LIVE,
     .partner = "live-objects",
     .preference = 4,
     .is_heap = true,
     .how_to_record = RECORD_HEAP},
    {.name = "live-objects",
     .unit = PK_UNIT_COUNT,
     .help = "heap blocks not yet freed, at the end or at --at",
     .heading = "Live objects",
     .noun = "the number of live objects",
     .pprof_name = "inuse_objects",
     .form = PK_FORM_LEVEL,
     .blocks = PK_BLOCKS_LIVE,
     .counts_blocks = true,
     .is_steady = true,
     .partner = "live",
     .is_heap = true,
     .how_to_record = RECORD_HEAP},
    {.name = "peak",
     .unit = PK_UNIT_BYTES,
     .help = "heap bytes that were live when the heap was largest",
     .heading = "Bytes live at the peak",
     .noun = "peak memory",
     .form = PK_FORM_PEAK,
     .derived_from = "live",
     .blocks = PK_BLOCKS_LIVE,
     .is_heap = true,
     .how_to_record = RECORD_HEAP},
    {.name = "growth",
     .unit = PK_UNIT_BYTES,
     .help = "live bytes at the end, less those at the start",
     .heading = "Growth",
     .noun = "memory growth",
     .form = PK_FORM_GROWTH,
     .derived_from = "live",
     .is_heap = true,
     .how_to_record = RECORD_HEAP},
    {.name = "leaked",
     .unit = PK_UNIT_BYTES,
     .help = "heap bytes still live at a clean exit",
     .heading = "Leaked bytes",
     .noun = "leaked memory",
     .form = PK_FORM_FINAL,
     .derived_from = "live",
     .heeds = "live",
     .is_heap = true,
     .how_to_record = RECORD_HEAP},
    {.name = "temporary",
     .unit = PK_UNIT_COUNT,
     .help = "blocks freed before the next allocation",
     .heading = "Temporary allocations",
     .noun = "the number of temporary allocations",
     .section_title = "Freed right away",
     .blocks = PK_BLOCKS_TEMPORARY,
     .counts_blocks = true,
     .is_steady = true,
     .is_heap = true,
     .how_to_record = RECORD_HEAP},
    {.name = "promoted",
     .unit = PK_UNIT_BYTES,
     .help = "bytes that survived a minor collection",
     .heading = "Bytes promoted",
     .noun = "promoted memory",
     .how_to_record = "OCaml's memtrace records it.",
     .blocks = PK_BLOCKS_PROMOTED,
     .is_heap = true},
    {.name = "lost",
     .unit = PK_UNIT_BYTES,
     .help = "the part of leaked that no pointer reaches",
     .heading = "Lost bytes",
     .noun = "lost memory",
     .how_to_record = RECORD("--leaks"),
     .form = PK_FORM_FINAL,
     .is_heap = true,
     .heeds = "live"},
    {.name = "resident",
     .unit = PK_UNIT_BYTES,
     .help = "bytes in RAM, at --at or else when they were most",
     .heading = "Resident bytes",
     .noun = "resident memory",
     .how_to_record = RECORD_HEAP " From outside, a program has to last some milliseconds.",
     .form = PK_FORM_LEVEL,
     .moment = PK_MOMENT_HIGHEST,
     .is_heap = true},
    {.name = "pinned",
     .unit = PK_UNIT_BYTES,
     .help = "free memory that the allocator cannot give back, on the blocks that lie between",
     .heading = "Free bytes pinned",
     .noun = "pinned free memory",
     .section_title = "Survivors that pin free memory",
     .how_to_record = "`profkit record` gives it where live blocks pin more than 4 MiB.",
     .is_heap = true},
    {.name = "mapped",
     .unit = PK_UNIT_BYTES,
     .help = "address space that the program mapped itself and still holds",
     .heading = "Mapped bytes",
     .noun = "mapped memory",
     .how_to_record = RECORD_HEAP,
     .form = PK_FORM_LEVEL,
     .moment = PK_MOMENT_LAST},
    {.name = "touched",
     .unit = PK_UNIT_BYTES,
     .help = "memory brought into RAM, by the stack that first touched it",
     .heading = "Bytes touched",
     .noun = "touched memory",
     .how_to_record = RECORD("--faults")},
    {.name = "lock-wait",
     .is_waiting = true,
     .unit = PK_UNIT_NS,
     .help = "time spent waiting for a held lock, on the waiter's stack",
     .heading = "Time waiting for locks",
     .noun = "time waiting for locks",
     .how_to_record = RECORD("--locks")},
    {.name = "lock-blame",
     .is_waiting = true,
     .unit = PK_UNIT_NS,
     .help = "time spent waiting for a held lock, on the holder's stack",
     .heading = "Time that held locks cost others",
     .noun = "time that held locks cost others",
     .how_to_record = RECORD("--locks"),
     .heeds = "lock-wait"},
    {.name = "calls",
     .unit = PK_UNIT_COUNT,
     .help = "the number of calls",
     .heading = "Calls",
     .noun = "the number of calls",
     .is_steady = true,
     .how_to_record = "Import a profile that counts them, such as that of cProfile or callgrind."},
    {.name = "instructions",
     .unit = PK_UNIT_COUNT,
     .is_steady = true,
     .help = "instructions executed",
     .heading = "Instructions",
     .noun = "the number of instructions",
     .how_to_record = "Import a profile of callgrind, or of `perf record -e instructions`."},
};

const struct pk_measure_type *pk_measure_type_at(size_t index) {
    return index < PK_COUNT(types) ? &types[index] : NULL;
}

const struct pk_measure_type *pk_measure_type(const char *name) {
    static const struct pk_measure_type other = {.form = PK_FORM_FLOW};
    for (size_t i = 0; i < PK_COUNT(types); i++)
        if (strcmp(name, types[i].name) == 0)
            return &types[i];
    return &other;
}

static bool is_among(const char *name, const char *words) {
    struct pk_text rest = pk_text_of(words ? words : ""), word;
    while (pk_text_take_word(&rest, &word))
        if (pk_text_is(word, name))
            return true;
    return false;
}

const char *pk_measure_own_name(const char *name) {
    for (size_t i = 0; i < PK_COUNT(types); i++)
        if (is_among(name, types[i].pprof_name) || is_among(name, types[i].aliases))
            return types[i].name;
    return name;
}

const char *pk_preferred_measure(size_t index) {
    for (size_t i = 0; i < PK_COUNT(types); i++)
        if (types[i].preference == index + 1)
            return types[i].name;
    return NULL;
}

bool pk_measure_heeds(const char *name, const char *unit, const char *concerns) {
    const struct pk_measure_type *type = pk_measure_type(name);
    if (strcmp(concerns, PK_CONCERNS_BLOCKS) == 0)
        return (type->blocks || type->derived_from) && !type->counts_blocks;
    return !*concerns || strcmp(concerns, name) == 0 || strcmp(concerns, unit) == 0 ||
           is_among(concerns, type->heeds) || (type->is_heap && strcmp(concerns, PK_CONCERNS_HEAP) == 0);
}

#include "record/kept/kept.h"

#include "record/kept/binaries.h"
#include "record/kept/jit.h"
#include "unwind/remote/memory.h"

#include <elf.h>

enum {
    SHORTEST_PAUSE_NS = 5 * 1000 * 1000,
    LONGEST_PAUSE_NS = 200 * 1000 * 1000, /* unless looking is costly */
    PAUSE_PER_COST = 500,                 /* so that reading mappings takes a fifth of a percent of a core */
    YOUNG_PAUSE_PER_COST = 50,
    YOUTH_NS = 2000 * 1000 * 1000,
    TRUST_NS = 2000 * 1000 * 1000, /* mappings of the same total size are taken to be the same for this long */
};

struct keeper {
    struct pk_copier copier;
    struct pk_held_binaries binaries;
    struct pk_maps maps;
    uint64_t newest_ns; /* when the last process was added: most libraries are loaded soon after */
    uint64_t mappings_due_ns, reading_ns;
    uint64_t code_hash, read_ns; /* when the mappings were last read */
};

static bool start(struct pk_watch *watch, struct pk_error *err) {
    struct keeper *keeper;
    if (!pk_array_new(keeper, 1, err))
        return false;
    keeper->copier.monitor = watch->monitor;
    watch->state = keeper;
    return true;
}

/* A JIT compiler may map a large file in memory that is no binary. */
static bool starts_as_binary(const struct pk_process *process, const struct pk_maps *maps,
                             const struct pk_maps_line *line) {
    char magic[SELFMAG];
    while (line->offset && line > maps->lines.items && line[-1].inode == line->inode)
        line--;
    return pk_process_read(process->living_tid, line->start, magic, SELFMAG) == SELFMAG &&
           memcmp(magic, ELFMAG, SELFMAG) == 0;
}

static void read_mappings(struct pk_watch *watch, const struct pk_process *process) {
    struct keeper *keeper = watch->state;
    struct pk_maps *maps = &keeper->maps;
    struct pk_error gone;
    uint64_t began_ns = pk_os_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    if (!pk_maps_read(maps, process->living_tid, &gone))
        return;
    keeper->reading_ns += pk_os_clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
    if (process->own[watch->index])
        pk_jit_files_find_copy(process->own[watch->index], maps, &keeper->copier);
    for (const struct pk_maps_line *line = maps->lines.items; line < maps->lines.items + maps->lines.count; line++) {
        if (!line->executable || *line->path != '/')
            continue;
        if (process->own[watch->index])
            pk_jit_files_offer(process->own[watch->index], line->path);
        if (!line->deleted || starts_as_binary(process, maps, line))
            pk_held_binaries_add(&keeper->binaries, watch->monitor, process, line);
    }
}

static uint64_t larger(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

static void add(struct pk_watch *watch, struct pk_process *process) {
    struct keeper *keeper = watch->state;
    process->own[watch->index] = pk_jit_files_new(process);
    keeper->newest_ns = pk_monitor_now_ns(watch->monitor);
    watch->due_ns = 0;
    read_mappings(watch, process);
}

/* 0 if a size is not known. */
static uint64_t hash_code_sizes(const struct pk_monitor *monitor) {
    uint64_t hash = 1;
    for (size_t i = 0; hash && i < monitor->processes.count; i++) {
        uint64_t bytes = monitor->processes.items[i]->code_bytes;
        hash = bytes ? pk_hash_number(hash + bytes) : 0;
    }
    return hash;
}

static uint64_t look(struct pk_watch *watch) {
    struct keeper *keeper = watch->state;
    const struct pk_monitor *monitor = watch->monitor;
    uint64_t now_ns = pk_monitor_now_ns(monitor);
    uint64_t pause_ns = larger(SHORTEST_PAUSE_NS, (now_ns - keeper->newest_ns) / 4);
    pause_ns = pause_ns < LONGEST_PAUSE_NS ? pause_ns : LONGEST_PAUSE_NS;
    uint64_t code_hash = hash_code_sizes(monitor);
    bool may_differ = !code_hash || code_hash != keeper->code_hash || now_ns - keeper->read_ns > TRUST_NS;
    if (may_differ && now_ns >= keeper->mappings_due_ns) {
        keeper->code_hash = code_hash;
        keeper->read_ns = now_ns;
        keeper->reading_ns = 0;
        for (size_t i = 0; i < monitor->processes.count; i++)
            read_mappings(watch, monitor->processes.items[i]);
        uint64_t patience = now_ns < YOUTH_NS ? YOUNG_PAUSE_PER_COST : PAUSE_PER_COST;
        keeper->mappings_due_ns = now_ns + larger(pause_ns, keeper->reading_ns * patience);
    }
    for (size_t i = 0; i < monitor->processes.count; i++) {
        struct pk_jit_files *files = monitor->processes.items[i]->own[watch->index];
        if (files && pk_jit_files_copy(files, &keeper->copier))
            pause_ns = SHORTEST_PAUSE_NS;
    }
    return pause_ns > SHORTEST_PAUSE_NS ? pk_monitor_on_beat(pause_ns) : pause_ns;
}

static void remove_process(struct pk_watch *watch, struct pk_process *process) {
    struct keeper *keeper = watch->state;
    struct pk_jit_files *files = process->own[watch->index];
    read_mappings(watch, process);
    if (files)
        pk_jit_files_copy(files, &keeper->copier);
    pk_jit_files_free(files);
}

static void stop(struct pk_watch *watch) {
    struct keeper *keeper = watch->state;
    pk_held_binaries_finish(&keeper->binaries, &keeper->copier);
    pk_maps_fini(&keeper->maps);
    free(keeper);
}

const struct pk_watcher pk_watcher_kept = {
    .start = start, .add = add, .look = look, .remove = remove_process, .stop = stop};

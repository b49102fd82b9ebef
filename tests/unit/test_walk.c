/* A child process blocks in an awkward place. Its stack as seen from here must be what backtrace(3) told it. */
#include "support/check.h"
#include "unwind/remote/walk.h"

#include <execinfo.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CAPACITY = 128 };

static struct truth {
    void *frames[CAPACITY];
    _Atomic int count; /* from the caller of `block` on */
} * truth;

static volatile size_t some_bytes = 4000;

__attribute__((noinline)) static void block(void) {
    void *frames[CAPACITY];
    int count = backtrace(frames, CAPACITY), first = 0;
    while (first < count && frames[first] != __builtin_return_address(0))
        first++;
    memcpy(truth->frames, frames + first, (size_t)(count - first) * sizeof *frames);
    truth->count = count - first;
    syscall(SYS_pause);
    _exit(1);
}

/* Each calls through this, so that no compiler sees that the call never returns. */
static void (*volatile blocker)(void) = block;

static int compare_and_block(const void *a, const void *b) {
    blocker();
    return a < b;
}

static void in_a_callback(void) {
    int numbers[] = {3, 2, 1};
    qsort(numbers, PK_COUNT(numbers), sizeof *numbers, compare_and_block);
}

static void in_a_realigned_frame(void) {
    _Alignas(128) volatile char aligned[128] = {0};
    volatile char *variable = __builtin_alloca(some_bytes);
    blocker();
    *variable = aligned[0];
}

static void on_signal(int signo) {
    blocker(); /* NOLINT(bugprone-signal-handler): it is raised by the thread itself */
    some_bytes = (size_t)signo;
}

static void in_a_signal_handler(void) {
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
}

static struct pk_registers wait_until_paused(pid_t pid) {
    char path[64], line[256];
    snprintf(path, sizeof path, "/proc/%d/syscall", pid);
    for (;; usleep(1000)) {
        FILE *file = fopen(path, "re");
        require(file && fgets(line, sizeof line, file));
        fclose(file);
        char *at = line;
        uint64_t fields[9];
        for (size_t i = 0; i < PK_COUNT(fields); i++)
            fields[i] = strtoull(at, &at, 0);
        if (fields[0] == SYS_pause)
            return (struct pk_registers){.pc = fields[8], .sp = fields[7]};
    }
}

static void check_blocked(void (*scenario)(void)) {
    pid_t child = fork();
    require(child >= 0);
    if (!child)
        scenario();
    struct pk_registers registers = wait_until_paused(child);
    struct pk_error err;
    struct pk_binaries binaries = {0};
    struct pk_space space = {.binaries = &binaries, .pid = child};
    bool loaded = pk_space_load(&space, &err);
    struct pk_walked_frame frames[CAPACITY], few[CAPACITY];
    struct pk_walk walk = {.frames = frames, .capacity = CAPACITY}, cut = {.frames = few, .capacity = CAPACITY};
    pk_walk_stack(&walk, &space, &(struct pk_memory){.pid = child}, registers);
    char top[8];
    struct pk_text copy = {top, pk_process_read(child, registers.sp, top, sizeof top)};
    pk_walk_stack(&cut, &space, &(struct pk_memory){.copy_start = registers.sp, .copy = copy}, registers);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);

    assert_ok(loaded);
    assert_int_equal(walk.end, PK_WALK_WHOLE);
    require(walk.count == (size_t)truth->count + 2); /* `syscall` and `block` */
    for (size_t i = 2; i < walk.count; i++)
        assert_in_range((uintptr_t)truth->frames[i - 2] - frames[i].address, 0, 1);
    assert_true(frames[1].placed->is_program && !frames[0].placed->is_program);
    assert_int_equal(cut.count, 2);
    assert_int_not_equal(cut.end, PK_WALK_WHOLE);
    pk_space_fini(&space);
    pk_binaries_fini(&binaries);
}

static void blocked_stacks_equal_backtraces(void **state) {
    (void)state;
    truth = mmap(NULL, sizeof *truth, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    check_blocked(in_a_callback);
    check_blocked(in_a_realigned_frame);
    check_blocked(in_a_signal_handler);
}

static void the_vdso_is_read_from_memory(void **state) {
    (void)state;
    struct pk_error err;
    struct pk_binaries binaries = {0};
    struct pk_space space = {.binaries = &binaries, .pid = getpid()};
    assert_ok(pk_space_load(&space, &err));
    size_t ruled = 0;
    for (size_t i = 0; i < binaries.opened.count; i++)
        for (uint64_t address = 0; address < 8192 && !strcmp(binaries.opened.items[i]->path, "[vdso]"); address++)
            ruled += pk_mapped_binary_rule(binaries.opened.items[i], address).kind <= PK_RULE_FROM_FP;
    assert_true(ruled > 100);
    pk_space_fini(&space);
    pk_binaries_fini(&binaries);
}

static void a_mapping_replaces_what_it_covers(void **state) {
    (void)state;
    enum { BYTES = 64 };
    struct pk_error err;
    for (uint64_t seed = 1; seed <= 100; seed++) {
        struct pk_binaries binaries = {0};
        struct pk_space space = {.binaries = &binaries};
        uint64_t random = seed, owners[BYTES] = {0};
        for (uint64_t inode = 1; inode <= 12; inode++) {
            struct pk_maps_line line = {.start = test_below(&random, BYTES), .inode = inode, .path = "/absent"};
            line.end = line.start + 1 + test_below(&random, (uint32_t)(BYTES - line.start));
            assert_ok(pk_space_map(&space, &line, NULL, &err));
            for (uint64_t at = line.start; at < line.end; at++)
                owners[at] = inode;
        }
        for (uint64_t at = 0; at < BYTES; at++) {
            const struct pk_code_range *range = pk_space_find(&space, at);
            if ((range ? range->placed->binary->inode : 0) != owners[at])
                fail_msg("seed %" PRIu64, seed);
        }
        pk_space_fini(&space);
        pk_binaries_fini(&binaries);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocked_stacks_equal_backtraces),
        cmocka_unit_test(the_vdso_is_read_from_memory),
        cmocka_unit_test(a_mapping_replaces_what_it_covers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

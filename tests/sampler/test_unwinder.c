/* The cached unwinder against libgcc's, wherever a timer happens to interrupt real code. */
#include "sampler/stacks/modules.h"
#include "sampler/stacks/unwinder.h"
#include "support/check.h"
#include "unwind/cfi.h"

#include <signal.h>
#include <sqlite3.h>
#include <string.h>
#include <sys/time.h>

enum { CAPACITY = 256, WANTED = 3000 };

static volatile sig_atomic_t compared, differing, by_rules;

static void compare(const struct pk_site *site) {
    static uint64_t ours[CAPACITY], theirs[CAPACITY];
    size_t depth = pk_unwind(site, ours, CAPACITY), expected = pk_unwind_with_libgcc(site, theirs, CAPACITY);
    bool simple = true;
    for (size_t i = 0; i < expected; i++) {
        const struct pk_module *module = pk_module_of_frame(theirs[i]);
        unsigned kind =
            module ? pk_cfi_loaded_rule(module->eh_frame_hdr, pk_frame_address(theirs[i])).kind : PK_RULE_MISSING;
        if (kind == PK_RULE_MISSING) /* libgcc stops there, and ours tries the frame pointer */
            depth = depth < expected ? depth : expected;
        simple &= kind <= PK_RULE_OUTERMOST;
    }
    compared++;
    by_rules += simple && depth > 3;
    differing += depth != expected || memcmp(ours, theirs, depth * sizeof *ours) != 0;
}

static void on_alarm(int signo, siginfo_t *info, void *context) {
    (void)signo, (void)info;
    int saved_errno = errno;
    struct pk_site site = pk_arch_interrupted_site(context);
    compare(&site);
    errno = saved_errno;
}

__attribute__((unused)) static void interrupted_stacks_equal_libgccs(void **state) {
    (void)state;
    sqlite3 *db;
    assert_int_equal(sqlite3_open(":memory:", &db), SQLITE_OK);
    sigaction(SIGALRM, &(struct sigaction){.sa_sigaction = on_alarm, .sa_flags = SA_SIGINFO | SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 250}, {0, 250}}, NULL);
    while (compared < WANTED)
        sqlite3_exec(db,
                     "with recursive n(i) as (select 1 union all select i + 1 from n limit 200) "
                     "select printf('%f', i), count(distinct hex(randomblob(9))) from n group by i % 7 order by 1",
                     NULL, NULL, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
    sqlite3_close(db);
    assert_int_equal(differing, 0);
    assert_true(!PK_ARCH_HAS_RULES || by_rules > WANTED / 2);
}

__attribute__((noinline)) static void compare_from_caller(void) {
    struct pk_site site = PK_CALL_SITE();
    compare(&site);
}

__attribute__((noinline)) static void with_realigned_stack(size_t bytes) {
    _Alignas(128) volatile char aligned[128] = {0};
    volatile char *variable = __builtin_alloca(bytes);
    compare_from_caller();
    *variable = aligned[0];
}

static void called_stacks_equal_libgccs(void **state) {
    (void)state;
    compared = differing = 0;
    compare_from_caller();
    with_realigned_stack(100 + (size_t)compared);
    assert_int_equal(compared, 2);
    assert_int_equal(differing, 0);
}

int main(void) {
    pk_unwind_init();
    const struct CMUnitTest tests[] = {
#ifndef __SANITIZE_THREAD__ /* which calls a handler later, when the interrupted stack is gone */
        cmocka_unit_test(interrupted_stacks_equal_libgccs),
#endif
        cmocka_unit_test(called_stacks_equal_libgccs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

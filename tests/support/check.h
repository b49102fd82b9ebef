/* What every unit test includes: cmocka with the headers that it needs first, and a seeded generator. */
#ifndef PK_TESTS_CHECK_H
#define PK_TESTS_CHECK_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* Fails the test with the text of the `struct pk_error err` in scope unless `call` returns true. */
#define assert_ok(call) ((call) ? (void)0 : test_abort(__FILE__, __LINE__, err.text))

/* Like assert_true, but the analyzer can see that the test ends here. */
#define require(condition) ((condition) ? (void)0 : test_abort(__FILE__, __LINE__, #condition))

_Noreturn void test_abort(const char *file, int line, const char *why);

/* The next number of the sequence that `*state` was seeded with (SplitMix64). */
uint64_t test_random(uint64_t *state);

/* A number in [0, bound). */
uint32_t test_below(uint64_t *state, uint32_t bound);

#endif

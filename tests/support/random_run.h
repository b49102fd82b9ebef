/* Random runs for property tests. */
#ifndef PK_TESTS_RANDOM_RUN_H
#define PK_TESTS_RANDOM_RUN_H

#include "model/run.h"

/* A run named "random" of any kind, with recursion, empty stacks, inlined frames, labels ("thread", "bytes", "zone"),
 * the exact measure "bytes" and the sampled, fractional measure "cpu". Functions are "f0" to "f7". Free it. */
struct pk_run *test_random_run(uint64_t seed);

#endif

/* libFuzzer's entry point for every target of support/exercise.h. PROFKIT_FUZZ_TARGET picks one. Without it, the
 * program lists them. */
#include "support/exercise.h"

#include <stdio.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char *target;

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    target = getenv("PROFKIT_FUZZ_TARGET");
    if (!target) {
        for (size_t i = 0; exercise_target_at(i); i++)
            puts(exercise_target_at(i));
        exit(0);
    }
    exercise_prepare();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    exercise(target, (struct pk_text){(const char *)data, size});
    return 0;
}

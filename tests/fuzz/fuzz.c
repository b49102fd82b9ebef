/* libFuzzer's entry point for every row of the importer table, and for the store. PROFKIT_FUZZ_TARGET picks one:
 * an importer's name, "any" for the recognition of formats, or "store". Without it, the program lists the targets. */
#include "ingest/import.h"
#include "support/exercise.h"

#include <stdio.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char *target;

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    target = getenv("PROFKIT_FUZZ_TARGET");
    if (!target) {
        for (size_t i = 0; pk_importer_at(i); i++)
            puts(pk_importer_at(i)->name);
        puts("any\nstore");
        exit(0);
    }
    exercise_prepare();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct pk_text bytes = {(const char *)data, size};
    if (strcmp(target, "store") == 0)
        exercise_store(bytes);
    else
        exercise_import(bytes, strcmp(target, "any") == 0 ? NULL : target);
    return 0;
}

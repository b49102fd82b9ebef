/* Writing the records of a .pkp. */
#include "sampler/file/stream.h"
#include "support/check.h"

#include <stdlib.h>
#include <unistd.h>

/* Several watchers share a stream, and the end of a recording's duration can lie before the last one's time. */
static void time_never_steps_back(void **state) {
    (void)state;
    char path[] = "/tmp/profkit-stream-XXXXXX";
    static struct pk_pkp_file file;
    struct pk_stream stream = {0};
    assert_int_equal(close(mkstemp(path)), 0);
    assert_int_equal(pk_pkp_file_create(&file, path, &(struct pkp_header){.max_depth = 1}), 0);
    unlink(path);
    pk_stream_init(&stream, &file, 1);
    static const uint64_t times_ns[] = {100, 90, 105};
    for (size_t i = 0; i < 3; i++) {
        stream.now_ns = times_ns[i];
        pk_stream_write(&stream, PKP_RSS, PK_NUMBERS(7));
    }
    static const unsigned char expected[] = {PKP_RSS, 2, 100, 7, PKP_RSS, 2, 0, 7, PKP_RSS, 2, 5, 7};
    assert_int_equal(stream.chunk->used, sizeof expected);
    assert_memory_equal(stream.chunk + 1, expected, sizeof expected);
    pk_stream_fini(&stream);
    pk_pkp_file_close(&file);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(time_never_steps_back)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

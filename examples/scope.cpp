// Profiles one region of a C++ program, however that region ends.
//
//     scope scope.pkp && profkit top scope.pkp
#include <profkit/profkit.h>

#include <cstdio>
#include <cstring>
#include <ctime>
#include <stdexcept>
#include <thread>

namespace {

__attribute__((always_inline)) inline void compute_for_ms(long milliseconds) {
    timespec start{}, now{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do {
        for (int i = 0; i < 50000; i++)
            __asm__ volatile("");
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while ((now.tv_sec - start.tv_sec) * 1000 + (now.tv_nsec - start.tv_nsec) / 1000000 < milliseconds);
}

__attribute__((noinline)) void warm_up() {
    compute_for_ms(100);
}

__attribute__((noinline)) void index_documents() {
    compute_for_ms(300);
}

__attribute__((noinline)) void answer_queries() {
    compute_for_ms(200);
}

void profiled_region(const char *path) {
    profkit::scope recording(path);
    if (recording.error())
        std::fprintf(stderr, "not recording: %s\n", std::strerror(recording.error()));
    std::thread indexer(index_documents);
    profkit_set_label("phase", "queries");
    answer_queries();
    indexer.join();
    throw std::runtime_error("out of queries");
}

} // namespace

int main(int argc, char **argv) {
    warm_up();
    try {
        profiled_region(argc > 1 ? argv[1] : "scope.pkp");
    } catch (const std::exception &error) {
        std::puts(error.what());
    }
    warm_up();
}

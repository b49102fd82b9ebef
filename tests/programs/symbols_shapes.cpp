// Functions of every kind of linkage, for the tests of names, lines and inlined calls.
#include <algorithm>
#include <cstdio>
#include <map>
#include <string>
#include <vector>

#define KEPT __attribute__((noinline))
#define INLINED __attribute__((always_inline)) inline

static volatile long sink;

namespace geometry {
struct Point {
    long x, y;
};

KEPT long scale(int value) {
    return sink = value * 3L;
}

KEPT long scale(double value) {
    return sink = static_cast<long>(value * 5);
}

template <typename T> KEPT T twice(T value) {
    sink = sink + 1;
    return value + value;
}

namespace {
INLINED void nudge(const Point &point, unsigned long by) {
    sink = sink + point.x + static_cast<long>(by);
}

INLINED void nudge(const char *text) {
    sink = sink + text[sink & 1];
}

struct Counter {
    INLINED void bump() const {
        sink = sink + 7;
    }
};
} // namespace
} // namespace geometry

static KEPT void local_helper(long value) {
    sink = sink ^ value;
}

extern "C" KEPT void plain_c(long value) {
    sink = sink - value;
}

int main(int argc, char **argv) {
    std::map<std::string, std::vector<long>> table;
    for (int i = 0; i < argc * 50; i++)
        table[std::to_string(i % 7)].push_back(geometry::scale(i) + geometry::scale(i * 0.5));
    for (auto &entry : table)
        std::sort(entry.second.begin(), entry.second.end(), [](long a, long b) { return a % 11 < b % 11; });
    geometry::nudge(geometry::Point{argc, 2}, table.size());
    geometry::nudge(argv[0]);
    geometry::Counter{}.bump();
    local_helper(geometry::twice<long>(argc));
    plain_c(argc);
    std::printf("%ld\n", sink);
}

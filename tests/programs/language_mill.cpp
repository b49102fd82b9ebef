// Spends its CPU time in one function, and keeps memory in another.
#include <ctime>
#include <string>
#include <vector>

static volatile long sink;

[[gnu::noinline]] void grind() {
    while (std::clock() < CLOCKS_PER_SEC * 3 / 10)
        for (long i = 0; i < 1000000; i++)
            sink = sink * 31 % 1009 + i;
}

[[gnu::noinline]] std::vector<std::string> fill_sacks() {
    return {512, std::string(1 << 16, 'f')};
}

int main() {
    const auto sacks = fill_sacks();
    grind();
    return sacks.empty() ? 1 : 0;
}

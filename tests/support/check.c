#include "support/check.h"

#include <stdlib.h>

void test_abort(const char *file, int line, const char *why) {
    print_error("%s\n", why);
    _fail(file, line);
    abort();
}

uint64_t test_random(uint64_t *state) {
    uint64_t z = *state += 0x9e3779b97f4a7c15;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
}

uint32_t test_below(uint64_t *state, uint32_t bound) {
    return (uint32_t)(test_random(state) % bound);
}

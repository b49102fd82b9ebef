// A plugin that allocates from its first moment. With -DOWN_NEW it has its own operators, and checks that they ran.
#include "scenario.h"

#include <new>

#ifdef OWN_NEW
static volatile int calls;

KEPT void *operator new(size_t size) {
    calls = calls + 1;
    return malloc(size);
}

KEPT void operator delete(void *block) noexcept {
    calls = calls + 1;
    free(block);
}
#endif

extern "C" {

__attribute__((constructor)) KEPT void plugin_loads() {
    use(calloc(11, 100));
} // NOLINT(clang-analyzer-unix.Malloc): it is meant to stay

KEPT void plugin_works() {
    for (int i = 0; i < 20; i++)
        operator delete(use(operator new(2500)));
    use(realloc(use(malloc(10)), 6000));
#ifdef OWN_NEW
    CHECK(calls == 40);
#endif
}

void plugin_frees(void *block) {
    free(block);
}

KEPT void *made_by_plugin() {
    return use(malloc(333));
}
}

// A C++ program, and also a plugin for a C one.
#include "scenario.h"

#include <new>
#include <stdexcept>

namespace {

struct alignas(64) Wide {
    char bytes[512];
};

class Counted {
  public:
    explicit Counted(int *destroyed) : destroyed_(destroyed) {
    }
    ~Counted() {
        ++*destroyed_;
    }

  private:
    int *destroyed_;
};

KEPT void thrower(int *destroyed) {
    Counted counted{destroyed};
    throw std::runtime_error("expected");
}

KEPT void *leaves_thread(void *destroyed) {
    Counted counted{static_cast<int *>(destroyed)};
    pthread_exit(nullptr);
}

void *throw_for_a_while(void *unused) {
    int thrown = 0, destroyed = 0;
    while (thrown < 100 || before(0.1)) {
        try {
            thrower(&destroyed);
        } catch (const std::runtime_error &) {
            thrown++;
        }
    }
    CHECK(destroyed == thrown);
    return unused;
}

void exceptions() {
    run_threads(3, throw_for_a_while);
    int destroyed = 0;
    pthread_t thread;
    CHECK(pthread_create(&thread, nullptr, leaves_thread, &destroyed) == 0 && pthread_join(thread, nullptr) == 0);
    CHECK(destroyed == 1);
    size_t too_much = opaque(1UL << 60);
    CHECK(!use(operator new(too_much, std::nothrow)));
    try {
        CHECK(!use(operator new(too_much)));
    } catch (const std::bad_alloc &) {
        return;
    }
    abort();
}

} // namespace

extern "C" KEPT void by_new() {
    delete static_cast<long *>(use(new long));
    delete[] static_cast<char *>(use(new char[100]));
    delete static_cast<int *>(use(new (std::nothrow) int));
    Wide *wide = static_cast<Wide *>(use(new Wide));
    CHECK(opaque(reinterpret_cast<size_t>(wide)) % alignof(Wide) == 0);
    delete wide;
    delete[] static_cast<Wide *>(use(new (std::nothrow) Wide[2]));
    use(nullptr);
}

static void operators() {
    by_new();
}

extern "C" void plugin_throws() {
    by_new();
    exceptions();
}

SCENARIOS(SCENARIO(exceptions), SCENARIO(operators))

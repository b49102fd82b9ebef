/* C++ `new` and `delete`, by their mangled names. Which of three things they do depends on the next definition:
 *  - The C++ library's calls `malloc`, where the block is counted, so ours only passes the call on.
 *  - That of jemalloc or tcmalloc does not, so ours counts the block.
 *  - There is none when a C program later loads a C++ plugin, so ours does what the C++ library's would. */
#include <stdlib.h>

#include "sampler/preload/preload.h"
#include "sampler/session.h"

/* Every form takes at most three arguments in integer registers, so one type can pass any of them on. */
typedef void *operator_function(uintptr_t first, uintptr_t second, uintptr_t third);

enum form { PLAIN = 0, ALIGNED = 1, NOTHROW = 2 };

#define NEW_OPERATORS(X)                                                                                               \
    X(_Znwm, PLAIN)                                                                                                    \
    X(_Znam, PLAIN)                                                                                                    \
    X(_ZnwmRKSt9nothrow_t, NOTHROW)                                                                                    \
    X(_ZnamRKSt9nothrow_t, NOTHROW)                                                                                    \
    X(_ZnwmSt11align_val_t, ALIGNED)                                                                                   \
    X(_ZnamSt11align_val_t, ALIGNED)                                                                                   \
    X(_ZnwmSt11align_val_tRKSt9nothrow_t, ALIGNED | NOTHROW)                                                           \
    X(_ZnamSt11align_val_tRKSt9nothrow_t, ALIGNED | NOTHROW)

#define DELETE_OPERATORS(X)                                                                                            \
    X(_ZdlPv, PLAIN)                                                                                                   \
    X(_ZdaPv, PLAIN)                                                                                                   \
    X(_ZdlPvm, PLAIN)                                                                                                  \
    X(_ZdaPvm, PLAIN)                                                                                                  \
    X(_ZdlPvRKSt9nothrow_t, NOTHROW)                                                                                   \
    X(_ZdaPvRKSt9nothrow_t, NOTHROW)                                                                                   \
    X(_ZdlPvSt11align_val_t, ALIGNED)                                                                                  \
    X(_ZdaPvSt11align_val_t, ALIGNED)                                                                                  \
    X(_ZdlPvmSt11align_val_t, ALIGNED)                                                                                 \
    X(_ZdaPvmSt11align_val_t, ALIGNED)                                                                                 \
    X(_ZdlPvSt11align_val_tRKSt9nothrow_t, ALIGNED | NOTHROW)                                                          \
    X(_ZdaPvSt11align_val_tRKSt9nothrow_t, ALIGNED | NOTHROW)

struct next_operator {
    const char *name;
    operator_function *function;
    bool bypasses_malloc;
};

#define AS_INDEX(name, form) INDEX##name,
#define AS_ROW(name, form) {#name, NULL, false},

enum { NEW_OPERATORS(AS_INDEX) DELETE_OPERATORS(AS_INDEX) OPERATORS };

static struct next_operator next_operators[OPERATORS] = {NEW_OPERATORS(AS_ROW) DELETE_OPERATORS(AS_ROW)};
static _Atomic bool found;

static bool in_same_module(void *a, void *b) {
    struct dl_find_object first, second;
    return _dl_find_object(a, &first) == 0 && _dl_find_object(b, &second) == 0 &&
           first.dlfo_link_map == second.dlfo_link_map;
}

void pk_preload_find_operators(void) {
    if (found)
        return;
    pk_preload_find_allocator();
    for (struct next_operator *next = next_operators; next < next_operators + OPERATORS; next++) {
        void *function = dlsym(RTLD_NEXT, next->name);
        if (!function)
            dlerror();
        if (!next_operators[0].function && !function)
            break;
        next->bypasses_malloc = function && in_same_module(function, (void *)pk_real.malloc);
        next->function = (operator_function *)function;
    }
    found = true;
}

static const struct next_operator *next_of(size_t index) {
    if (PK_UNLIKELY(!found) && !pk_preload_ready())
        pk_preload_find_operators();
    return &next_operators[index];
}

/* Only the C++ library can run the new-handler and throw, so it gets to try again. */
static void *fail_in_caller_library(const char *name, uintptr_t caller, uintptr_t size, uintptr_t second,
                                    uintptr_t third, enum form form) {
    Dl_info info;
    void *library = dladdr((void *)caller, &info) ? dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    operator_function *function = library ? (operator_function *)dlsym(library, name) : NULL;
    if (library)
        dlclose(library);
    if (!function && !(form & NOTHROW))
        abort();
    return function ? function(size, second, third) : NULL;
}

static __attribute__((noinline)) void *counted_new(uintptr_t size, uintptr_t second, uintptr_t third,
                                                   const struct next_operator *next, enum form form) {
    struct pk_site site = PK_CALL_SITE();
    void *block = pk_preload_last_block = NULL;
    uint64_t left_before = profkit_thread_.bytes_left;
    if (next->function)
        block = next->function(size, second, third);
    else if (form & ALIGNED)
        block = pk_real.memalign(second, size ? size : 1);
    else
        block = pk_real.malloc(size ? size : 1);
    if (!block && !next->function)
        return fail_in_caller_library(next->name, site.pc, size, second, third, form);
    /* Some forms do come back through a wrapper, as jemalloc's aligned ones do, and were counted there. */
    if (block == pk_preload_last_block || (size && left_before - profkit_thread_.bytes_left == size))
        return block;
    if (PK_UNLIKELY(size >= profkit_thread_.bytes_left))
        return pk_preload_allocated(block, size, site);
    profkit_thread_.bytes_left -= size;
    return block;
}

#define DEFINE_NEW(name, form)                                                                                         \
    PK_EXPORT operator_function name;                                                                                  \
    void *name(uintptr_t size, uintptr_t second, uintptr_t third) {                                                    \
        const struct next_operator *next = next_of(INDEX##name);                                                       \
        if (next->function && !next->bypasses_malloc)                                                                  \
            return next->function(size, second, third);                                                                \
        return counted_new(size, second, third, next, form);                                                           \
    }

static void *counted_delete(uintptr_t block, uintptr_t second, uintptr_t third, const struct next_operator *next) {
    pk_preload_freeing((void *)block);
    if (next->function)
        return next->function(block, second, third);
    pk_real.free((void *)block);
    return NULL;
}

#define DEFINE_DELETE(name, form)                                                                                      \
    PK_EXPORT operator_function name;                                                                                  \
    void *name(uintptr_t block, uintptr_t second, uintptr_t third) {                                                   \
        const struct next_operator *next = next_of(INDEX##name);                                                       \
        if (next->function && !next->bypasses_malloc)                                                                  \
            return next->function(block, second, third);                                                               \
        return counted_delete(block, second, third, next);                                                             \
    }

NEW_OPERATORS(DEFINE_NEW)
DELETE_OPERATORS(DEFINE_DELETE)

/* __gnu_cxx::__freeres, which libstdc++ offers to leak checkers. */
void free_cxx_reserve(void) __asm__("_ZN9__gnu_cxx9__freeresEv") __attribute__((weak));

static void keep_block(void *block) {
    (void)block;
}

/* libstdc++ never frees its reserve for exceptions, which would be a leak in every C++ program. The free is recorded
 * and not carried out, since other threads and later destructors may still throw. */
__attribute__((destructor)) static void excuse_cxx_reserve(void) {
    if (!free_cxx_reserve || !pk_session.heap_interval)
        return;
    void (*release)(void *block) = pk_real.free;
    pk_real.free = keep_block;
    free_cxx_reserve();
    pk_real.free = release;
}

#include "support/faults.h"

#include "base/containers/arena.h"
#include "base/containers/index.h"
#include "base/containers/map.h"

#include <errno.h>
#include <execinfo.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { STACK_SLOTS = 1 << 12, FRAMES_COMPARED = 10 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct faults {
    unsigned long calls_left;
    enum pk_code caused;
    uint32_t stacks[STACK_SLOTS]; /* hashes */
} faults;

void faults_begin(unsigned long call) {
    faults = (struct faults){.calls_left = call};
}

enum pk_code faults_end(void) {
    faults.calls_left = 0;
    return faults.caused;
}

static bool is_new_stack(void) {
    void *callers[FRAMES_COMPARED] = {0};
    backtrace(callers, FRAMES_COMPARED);
    uint32_t hash = pk_hash_bytes(callers, sizeof callers) | 1, at = hash / 2 % STACK_SLOTS;
    for (size_t tries = 0; faults.stacks[at] && faults.stacks[at] != hash && tries < STACK_SLOTS; tries++)
        at = (at + 1) % STACK_SLOTS;
    bool is_new = faults.stacks[at] != hash;
    faults.stacks[at] = hash;
    return is_new;
}

static bool fails(enum pk_code code, bool once_a_stack) {
    pthread_mutex_lock(&lock);
    bool is_chosen = faults.calls_left && (!once_a_stack || is_new_stack()) && !--faults.calls_left;
    if (is_chosen)
        faults.caused = code;
    pthread_mutex_unlock(&lock);
    if (is_chosen)
        errno = code == PK_E_MEMORY ? ENOMEM : ENOSPC;
    return is_chosen;
}

#define ALLOCATION fails(PK_E_MEMORY, false)
#define INSERTION fails(PK_E_MEMORY, true)
#define WRITE fails(PK_E_IO, false)

/* NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses): the linker chooses the names */
#define WRAP(type, name, parameters, arguments, kind, failure)                                                         \
    type __real_##name parameters;                                                                                     \
    type __wrap_##name parameters;                                                                                     \
    type __wrap_##name parameters {                                                                                    \
        return kind ? failure : __real_##name arguments;                                                               \
    }

/* clang-format off */
WRAP(void *, malloc, (size_t size), (size), ALLOCATION, NULL)
WRAP(void *, calloc, (size_t count, size_t size), (count, size), ALLOCATION, NULL)
WRAP(void *, realloc, (void *block, size_t size), (block, size), ALLOCATION, NULL)
WRAP(void *, reallocarray, (void *block, size_t count, size_t size), (block, count, size), ALLOCATION, NULL)
WRAP(char *, strdup, (const char *text), (text), ALLOCATION, NULL)
WRAP(char *, realpath, (const char *path, char *resolved), (path, resolved), ALLOCATION, NULL)
WRAP(void *, pk_arena_alloc, (struct pk_arena *arena, size_t size), (arena, size), INSERTION, NULL)
WRAP(char *, pk_arena_copy, (struct pk_arena *arena, const char *text, size_t length), (arena, text, length),
     INSERTION, NULL)
WRAP(bool, pk_index_add, (struct pk_index *index, uint32_t hash, uint32_t id, struct pk_error *err),
     (index, hash, id, err), INSERTION, pk_fail_memory(err))
WRAP(bool, pk_map_set, (struct pk_map *map, uint64_t key, uint32_t id, struct pk_error *err), (map, key, id, err),
     INSERTION, pk_fail_memory(err))
WRAP(bool, pk_map_set_digest, (struct pk_map *map, struct pk_digest key, uint32_t id, struct pk_error *err),
     (map, key, id, err), INSERTION, pk_fail_memory(err))
WRAP(int, mkostemp, (char *pattern, int flags), (pattern, flags), WRITE, -1)
WRAP(ssize_t, pwrite, (int fd, const void *bytes, size_t length, off_t offset), (fd, bytes, length, offset), WRITE, -1)
/* clang-format on */
/* NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses) */

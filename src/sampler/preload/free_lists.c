#include "sampler/preload/free_lists.h"

#include "sampler/os.h"

struct object;
typedef void destructor(struct object *object);

/* As much of PyTypeObject as all versions have. */
struct type {
    uintptr_t before[6];
    destructor *_Atomic dealloc;
    uintptr_t after[44];
};

struct object {
    uintptr_t references;
    struct type *type;
    uintptr_t length;
    uint8_t watchers; /* of a dict, from 3.12 */
};

/* A destructor keeps only objects of its own type. So a dying one is given a twin of that, which also has the original
 * destructor: Python guards against deep nesting only if that is what the object's type names. */
struct kind {
    const char *name;
    destructor *wrapper;
    struct type *type, twin;
};

static destructor destroy_list, destroy_dict;
static bool has_watchers;
static _Atomic bool is_wanted;
enum { LIST, DICT, KINDS };
static struct kind kinds[KINDS] = {[LIST] = {.name = "PyList_Type", .wrapper = destroy_list},
                                   [DICT] = {.name = "PyDict_Type", .wrapper = destroy_dict}};

static void put_wrapper(struct kind *kind) {
    destructor *original = kind->twin.dealloc;
    atomic_compare_exchange_strong(&kind->type->dealloc, &original, kind->wrapper);
}

static void take_wrapper(struct kind *kind) {
    destructor *wrapper = kind->wrapper;
    atomic_compare_exchange_strong(&kind->type->dealloc, &wrapper, kind->twin.dealloc);
}

static inline void destroy(struct kind *kind, struct object *object) {
    destructor *original = kind->twin.dealloc;
    if (object->type == kind->type)
        object->type = &kind->twin;
    else if (object->type->dealloc == kind->wrapper) /* a subclass in C has inherited it, and needs that guard too */
        object->type->dealloc = original;
    original(object);
}

static void destroy_list(struct object *object) {
    destroy(&kinds[LIST], object);
}

/* A watcher can revive it, so it keeps its type, which for the guard's sake has the original destructor meanwhile. */
static PK_OUT_OF_LINE void destroy_watched(struct kind *kind, struct object *object) {
    take_wrapper(kind);
    kind->twin.dealloc(object);
    put_wrapper(kind);
    if (!is_wanted)
        take_wrapper(kind);
}

static void destroy_dict(struct object *object) {
    if (has_watchers && object->watchers && object->type == kinds[DICT].type)
        destroy_watched(&kinds[DICT], object);
    else
        destroy(&kinds[DICT], object);
}

void pk_free_lists_bypass(const struct pk_exports *exports) {
    has_watchers = pk_exported(exports, "PyDict_Watch").address;
    is_wanted = true;
    for (struct kind *kind = kinds; kind < kinds + KINDS; kind++) {
        if (!kind->type && (kind->type = (struct type *)pk_exported_variable(exports, kind->name)))
            memcpy(&kind->twin, kind->type, sizeof kind->twin);
        if (kind->type)
            put_wrapper(kind);
    }
}

void pk_free_lists_restore(void) {
    is_wanted = false;
    for (struct kind *kind = kinds; kind < kinds + KINDS; kind++)
        if (kind->type)
            take_wrapper(kind);
}

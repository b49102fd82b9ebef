#include "sampler/preload/free_lists.h"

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
enum { LIST, DICT, KINDS };
static struct kind kinds[KINDS] = {[LIST] = {.name = "PyList_Type", .wrapper = destroy_list},
                                   [DICT] = {.name = "PyDict_Type", .wrapper = destroy_dict}};

static inline void destroy(struct kind *kind, struct object *object, bool may_be_revived) {
    destructor *original = kind->twin.dealloc;
    if (object->type == kind->type)
        object->type = may_be_revived ? kind->type : &kind->twin;
    else if (object->type->dealloc == kind->wrapper) /* a subclass in C has inherited it, and needs that guard too */
        object->type->dealloc = original;
    original(object);
}

static void destroy_list(struct object *object) {
    destroy(&kinds[LIST], object, false);
}

static void destroy_dict(struct object *object) {
    destroy(&kinds[DICT], object, has_watchers && object->watchers);
}

void pk_free_lists_bypass(const struct pk_exports *exports) {
    has_watchers = pk_exported(exports, "PyDict_Watch").address;
    for (struct kind *kind = kinds; kind < kinds + KINDS; kind++) {
        if (!kind->type && (kind->type = (struct type *)pk_exported_variable(exports, kind->name)))
            memcpy(&kind->twin, kind->type, sizeof kind->twin);
        if (kind->type && kind->type->dealloc == kind->twin.dealloc)
            kind->type->dealloc = kind->wrapper;
    }
}

void pk_free_lists_restore(void) {
    for (struct kind *kind = kinds; kind < kinds + KINDS; kind++)
        if (kind->type && kind->type->dealloc == kind->wrapper)
            kind->type->dealloc = kind->twin.dealloc;
}

/* Finds the process's interpreter: as the program starts, or when a stack first passes through one that came later. */
#include "sampler/preload/preload.h"
#include "sampler/preload/python.h"
#include "sampler/session.h"
#include "sampler/stacks/interpreted.h"
#include "sampler/stacks/modules.h"

static bool needs_wrappers;

static bool adopt_python(const struct link_map *module, bool came_late) {
    return pk_interpreted_adopt(module, came_late) && pk_process_interpreter->kind == &pk_cpython &&
           pk_session.file.header->heap_interval;
}

static void adopt_late(const struct link_map *module) {
    if (adopt_python(module, true) && needs_wrappers)
        pk_interpreted_lack(PKP_UNREAD_OBJECTS);
}

__attribute__((constructor)) static void find_interpreter(void) {
    int saved_errno = errno;
    if (!pk_preload_ready() || !pk_session.on)
        return;
    needs_wrappers = pk_python_has_own_heap();
    for (const struct link_map *module = pk_modules_first(); module && !pk_process_interpreter; module = module->l_next)
        if (adopt_python(module, false) && !pk_python_count_objects(module) && needs_wrappers)
            pk_interpreted_lack(PKP_UNREAD_OBJECTS);
    pk_modules_on_new(adopt_late);
    errno = saved_errno;
}

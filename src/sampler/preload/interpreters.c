/* Finds the process's interpreter: as the program starts, or when a stack first passes through one that came later. */
#include "sampler/preload/preload.h"
#include "sampler/preload/python.h"
#include "sampler/session.h"
#include "sampler/stacks/interpreted.h"
#include "sampler/stacks/modules.h"

__attribute__((constructor)) static void find_interpreter(void) {
    int saved_errno = errno;
    if (!pk_preload_ready() || !pk_session.on)
        return;
    for (const struct link_map *module = _r_debug.r_map; module && !pk_process_interpreter; module = module->l_next) {
        pk_interpreted_adopt(module);
        const struct pk_interpreter *found = pk_process_interpreter;
        if (found && found->kind == &pk_cpython && !found->unread && pk_session.file.header->heap_interval)
            pk_python_count_objects(module);
    }
    pk_modules_on_new(pk_interpreted_adopt);
    errno = saved_errno;
}

#include "sampler/attach/interpreters.h"

#include "interpreter/merge.h"
#include "sampler/preload/python.h"
#include "sampler/preload/rebind.h"
#include "sampler/stacks/interpreted.h"
#include "sampler/stacks/modules.h"
#include "sampler/thread.h"

static const struct link_map *permanent_python;

static int adopt(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size, (void)context;
    const struct link_map *module = pk_rebind_module(info->dlpi_phdr);
    const struct pk_module *known = pk_module_at((uintptr_t)info->dlpi_phdr);
    bool is_permanent = known && known->permanent;
    if (module && pk_interpreted_adopt(module, !is_permanent) && pk_process_interpreter->kind == &pk_cpython)
        permanent_python = is_permanent ? module : NULL;
    return pk_process_interpreter != NULL;
}

void pk_interpreters_set(void) {
    if (!dl_iterate_phdr(adopt, NULL))
        return;
    enum pkp_unread unread = pk_process_interpreter->unread;
    bool counts_objects = permanent_python && pk_python_attach(permanent_python);
    pk_interpreted_lack(unread || counts_objects || !pk_python_has_own_heap() ? unread : PKP_UNREAD_OBJECTS);
}

void pk_interpreters_clear(void) {
    struct pk_thread *thread = pk_python_detach() ? NULL : pk_thread_enter();
    if (thread)
        pk_write_unread(&thread->stream, pk_process_interpreter, PKP_UNREAD_OBJECTS);
    pk_thread_leave(thread);
}

#include "record/outside/interpreters.h"

#include "interpreter/merge.h"
#include "record/refusal.h"

static void begin_stopping(const struct pk_tasks *tasks, struct pk_task *task) {
    struct pk_interpreter *interpreter = &task->stacks.interpreter.interpreter;
    struct pk_error refused;
    task->is_interpreted = pk_refusal_check_tracing(task->pid, 0, &refused);
    if (!task->is_interpreted) {
        interpreter->unread = PKP_UNREAD_CLOSED;
        pk_write_unread(&task->stream, interpreter, PKP_UNREAD_CLOSED);
        return;
    }
    if (pk_tasks_header(tasks)->modes & PKP_MODE_FAULTS)
        pk_write_unread(&task->stream, interpreter, PKP_UNREAD_AT_FAULTS);
    for (size_t i = 0; tasks->sees_kernel && i < task->threads.count; i++)
        task->threads.items[i].owed.kernel_ns = 0; /* the samples so far have had it */
}

bool pk_task_defers(struct pk_tasks *tasks, struct pk_task *task, struct pk_task_thread *thread,
                    const struct pk_walk *walk, enum pk_debt debt) {
    if (!task->is_interpreted &&
        pk_remote_interpreter_find(&task->stacks.interpreter, &task->stacks.space, walk, &task->stream))
        begin_stopping(tasks, task);
    if (task->is_interpreted)
        thread->due |= debt;
    return task->is_interpreted;
}
